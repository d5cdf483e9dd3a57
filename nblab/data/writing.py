"""Writes predictions, errors and history to text files, workbook sheets or memory."""

import gzip
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nblab import atomic
from nblab.data.switch import Selector

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t", ".dat": "\t"}
_FORMULA = re.compile(r"(?=[\t\r]|\s*[-=+@])(?![-+]?[\d.]*$)")
"""Where a spreadsheet would start to compute. A signed number or a lone sign is harmless."""


def write(
    results: Any,
    destination: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str = ".",
) -> None:
    """Write a DataFrame, Series, array or dict of scores to delimited text or an xlsx sheet.

    The suffix chooses the format. A text file is replaced; in a workbook only `sheet` is
    ("Results" by default). If writing fails, the old file stays as it was. The index is written
    unless it merely counts the rows from 0. Text that a spreadsheet would take for a formula
    stays text: in a text file it gets an apostrophe in front, which `nl.read` takes off again.
    """
    table = _as_table(results)
    path = Path(destination).expanduser().resolve()
    suffix = Path(str(destination).lower().removesuffix(".gz")).suffix
    packed = str(destination).lower().endswith(".gz")
    if suffix in (".xlsx", ".xlsm") and not packed:
        from nblab.data.workbook import with_sheet

        with atomic.explaining_failure(path):  # openpyxl writes temporary files.
            content = with_sheet(path, "Results" if sheet is None else sheet, table)
    elif suffix in _SEPARATORS and sheet is None:
        usual = ";" if (suffix, decimal) == (".csv", ",") else _SEPARATORS[suffix]
        content = _as_text(table, separator or usual, decimal)
    else:
        allowed = ".xlsx" if sheet is not None else f"{', '.join(_SEPARATORS)} or .xlsx"
        what = "a table" if sheet is None else "a sheet"
        raise ValueError(f"Cannot write {what} to {path.name}: the name must end in {allowed}.")
    atomic.write_bytes(path, gzip.compress(content, mtime=0) if packed else content)


def as_csv(results: Any) -> str:
    """What `write` would put in a .csv file."""
    return _as_text(_as_table(results), ",", ".").decode("utf-8-sig").replace("\r\n", "\n")


def _as_table(results: Any) -> pd.DataFrame:
    if isinstance(results, Mapping):
        scores = all(np.ndim(value) == 0 for value in results.values())
        results = pd.DataFrame([results] if scores else dict(results))
    elif isinstance(results, np.ndarray | list | tuple) and np.ndim(results) in (1, 2):
        flat = np.ndim(results) == 1
        results = pd.Series(results) if flat else pd.DataFrame(results).add_prefix("value")
    if isinstance(results, pd.Series):
        results = results.to_frame("value" if results.name is None else results.name)
    if not isinstance(results, pd.DataFrame):
        raise ValueError(
            "Expected a DataFrame, a Series, a dict or an array of one or two dimensions to write, "
            f"such as exp.history or data.frame, but got {type(results).__name__}."
        )
    names = [" ".join(map(str, c)).strip() if isinstance(c, tuple) else str(c) for c in results]
    table = results.set_axis(names, axis=1)
    if not any(table.index.names) and table.index.equals(pd.RangeIndex(len(table))):
        return table
    return table.reset_index(allow_duplicates=True)


def _as_text(table: pd.DataFrame, separator: str, decimal: str) -> bytes:
    if decimal not in (".", ",") or len(separator) != 1 or separator in f'"\r\n{decimal}':
        raise ValueError(
            'decimal must be "." or ",", and separator one other character, but they are '
            f"{decimal!r} and {separator!r}."
        )
    safe = table.rename(columns=_escaped)
    for i, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            cells = table.iloc[:, i].astype(object).map(_escaped, na_action="ignore")
            safe.isetitem(i, cells.to_numpy())
    # With this line end, a lone carriage return inside a text gets quoted too.
    text = safe.to_csv(index=False, sep=separator, decimal=decimal, lineterminator="\r\n")
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark.


def _escaped(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


class Outputs(Selector[Any]):
    """A switch between named destinations: None for memory, a path, or (workbook, sheet).

    >>> outputs = Outputs(screen=None, file="errors.csv", book=("results.xlsx", "Run 1"))
    >>> outputs.write({"rmse": 0.25})
    >>> outputs.frame
       rmse
    0  0.25
    >>> outputs.select("book")
    >>> outputs
    Outputs(screen, file, [book])
    """

    def __init__(self, destinations: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        super().__init__(destinations, named)
        self.frames: dict[str, pd.DataFrame] = {}
        """What was last written to each destination in memory."""
        for name in self:
            place = self[name]
            is_sheet = isinstance(place, tuple) and len(place) == 2 and isinstance(place[1], str)
            if place is not None and not isinstance(
                place[0] if is_sheet else place, str | os.PathLike
            ):
                raise ValueError(
                    f"Outputs' destination {name!r} must be None (memory), a path, or a pair "
                    f"(workbook, sheet), but it is {place!r:.80}."
                )

    def write(self, results: Any) -> None:
        """Send `results` to the selected destination, in place of what was there."""
        if self.current is None:
            self.frames[self.selected] = _as_table(results).copy()
        elif isinstance(self.current, tuple):
            write(results, self.current[0], sheet=self.current[1])
        else:
            write(results, self.current)

    @property
    def frame(self) -> pd.DataFrame:
        """What the selected destination holds in memory."""
        if self.selected not in self.frames:
            raise ValueError(
                f"Nothing is in memory under {self.selected!r}. Select a destination that is None "
                "and write to it, or read a file back with nl.read."
            )
        return self.frames[self.selected]
