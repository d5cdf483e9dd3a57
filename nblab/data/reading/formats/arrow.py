"""Parquet and Feather files."""

from typing import Any

import pandas as pd
import pyarrow as pa

from nblab.data.reading.context import ReadContext


def table(content: bytes, context: ReadContext) -> pd.DataFrame | None:
    if content.startswith(b"PAR1") and (content.endswith(b"PAR1") or b"\0" in content[:200]):
        kind, read = "Parquet", _parquet
    elif content.startswith((b"ARROW1\0\0", b"FEA1\0")) or content[:4] == content[-4:] == b"FEA1":
        kind, read = "Feather", _feather
    else:
        return None
    with context.parsing(kind):
        found = read(content, context)
        # Feather's buffers are used as they are, so wrong offsets would lead out of them.
        found.validate(full=kind == "Feather")
        for i, column in reversed([*enumerate(found.schema)]):
            if pa.types.is_nested(column.type):
                context.leave_out_column(column.name, str(column.type))
                found = found.remove_column(i)
            elif pa.types.is_decimal(column.type):
                found = found.set_column(i, column.name, found[i].cast(pa.float64()))
        frame: pd.DataFrame = found.to_pandas(date_as_object=False)
        meaningful = any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex)
        return frame.reset_index(drop=not meaningful).rename(columns=str)


def _parquet(content: bytes, context: ReadContext) -> Any:
    from pyarrow import parquet

    file = parquet.ParquetFile(pa.BufferReader(content))
    context.check_size(file.metadata.num_rows, file.metadata.num_columns)
    return file.read()


def _feather(content: bytes, context: ReadContext) -> Any:
    from pyarrow import dataset, feather

    if content.startswith(b"FEA1"):  # The first version has no compression.
        return feather.read_table(pa.BufferReader(content))
    file = dataset.IpcFileFormat().make_fragment(pa.py_buffer(content))
    context.check_size(file.count_rows(), len(file.physical_schema))
    return pa.ipc.open_file(pa.BufferReader(content)).read_all()
