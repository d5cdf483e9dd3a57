"""What a table's rows look like, against which titles, headers and notes stand out."""

from collections import Counter

from nblab.data.reading.cell_kinds import CellKind, cell_kind
from nblab.data.reading.context import ReadContext
from nblab.data.reading.grid import GridRow


class RowProfile:
    """What the rows of the table mostly look like, and so which rows are unlike them.

    `typed` are the columns that hold numbers or dates; `usual` is how many cells a row fills.
    """

    def __init__(self, rows: list[GridRow], context: ReadContext) -> None:
        self._marks = {str(mark) for mark in context.missing}
        self.usual = _commonest([row.filled for row in rows if row.filled])
        wide = [row for row in rows if self.is_wide(row)]
        self.width = _commonest([len(row.cells) for row in wide])
        context.check_size(1, self.width)
        sample = [row for row in wide if len(row.cells) == self.width]
        self.sample = sample[len(sample) // 3 :: 1 + len(sample) // 40]
        self.typed = []
        for i in range(self.width):
            kinds = Counter(self.kind(row.cells[i]) for row in self.sample)
            if kinds[CellKind.VALUE] >= max(1, kinds[CellKind.WORD]):
                self.typed.append(i)

    def kind(self, cell: str) -> CellKind:
        return CellKind.MARK if cell and cell in self._marks else cell_kind(cell)

    def in_typed(self, row: GridRow) -> Counter[CellKind]:
        """What `row` holds where numbers and dates belong."""
        return Counter(self.kind(row.cells[i]) for i in self.typed if i < len(row.cells))

    def is_wide(self, row: GridRow) -> bool:
        return row.filled > self.usual / 2 or (row.filled >= 2 and row.filled == self.usual / 2)

    def is_wordy(self, row: GridRow) -> bool:
        kinds = self.in_typed(row)
        return kinds[CellKind.WORD] > kinds[CellKind.VALUE]

    def is_data(self, row: GridRow) -> bool:
        kinds = self.in_typed(row)
        fits = kinds[CellKind.VALUE] + kinds[CellKind.MARK] >= max(1, kinds[CellKind.WORD])
        return self.is_wide(row) and (fits or not self.typed)


def _commonest(sizes: list[int]) -> int:
    """The size that accounts for most cells, so that many short titles do not outvote a table."""
    counts = Counter(sizes)
    return max(counts, key=lambda size: (counts[size] * min(size, 4), size), default=1)
