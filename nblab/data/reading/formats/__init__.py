"""Formats that state their own columns, so that no table has to be found in them.

Each module gives None for a file of another format. Where values have types it gives a DataFrame,
and where text may hold dates and numbers it gives `Records`.
"""

import pandas as pd

from nblab.data.reading.context import ReadContext
from nblab.data.reading.formats import (
    arff,
    arrays,
    arrow,
    json_tables,
    libsvm,
    matlab,
    sqlite,
    statistical,
)
from nblab.data.reading.grid import Records

_BINARY = (
    arrow.table,
    arrays.numpy_table,
    matlab.table,
    statistical.stata_table,
    statistical.spss_table,
    sqlite.table,
)
_TEXT = (arff.table, json_tables.table, libsvm.table, arrays.training_table)


def binary_table(content: bytes, context: ReadContext) -> pd.DataFrame | Records | None:
    return next((found for read in _BINARY if (found := read(content, context)) is not None), None)


def text_table(text: bytes, context: ReadContext) -> pd.DataFrame | Records | None:
    """`text` is in UTF-8."""
    return next((found for read in _TEXT if (found := read(text, context)) is not None), None)
