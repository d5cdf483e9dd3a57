"""An error that names a row, and is renumbered if the rows were sampled or shuffled."""

from collections.abc import Iterator
from contextlib import contextmanager

from nblab.data.tables.feature_table import Array


class RowError(ValueError):
    """`row` is a position among the rows that were being read.

    >>> str(RowError("Column 'a' holds inf", 1200, ". Correct it."))
    "Column 'a' holds inf in row 1,200 (counting from 0). Correct it."
    """

    def __init__(self, fault: str, row: int, rest: str) -> None:
        super().__init__(fault, row, rest)
        self.fault, self.row, self.rest = fault, int(row), rest
        self.in_validation = False

    def __str__(self) -> str:
        whose = " of the validation data" if self.in_validation else ""
        return f"{self.fault} in row {self.row:,}{whose} (counting from 0){self.rest}"


@contextmanager
def rows_are(positions: Array | range, validation: Array | None = None) -> Iterator[None]:
    """Renumbers a `RowError` from i to `positions[i]`, or for a held-out row `validation[i]`."""
    try:
        yield
    except RowError as problem:
        if not problem.in_validation:
            problem.row = int(positions[problem.row])
        elif validation is not None:
            problem.row, problem.in_validation = int(validation[problem.row]), False
        raise


@contextmanager
def rows_are_for_validation() -> Iterator[None]:
    try:
        yield
    except RowError as problem:
        problem.in_validation = True
        raise
    except ValueError as problem:
        raise ValueError(
            f"The validation data does not fit the training data. {problem}"
        ) from problem
