"""What the page needs to draw one page of column cards, and one page of rows."""

import math
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.messages import counted, written
from nblab.ui.core.formatting import cell_text
from nblab.ui.explorer.exploration import CARDS_A_PAGE, Exploration
from nblab.ui.explorer.plot_columns import PlotColumn, Positions

ROWS_A_PAGE = 8


def _pages(page: int, size: int, total: int) -> dict[str, Any]:
    caption = f"{page * size + 1:,}–{min((page + 1) * size, total):,} of {total:,}"
    return {"page": page, "pages": math.ceil(total / size), "caption": caption}


def cards(exploration: Exploration) -> dict[str, Any]:
    choice, selection = exploration.choice, exploration.selection
    described = [
        {
            "position": column.position,
            "name": column.name,
            "kind": column.kind,
            "gaps": counted(column.gaps, "gap") if column.gaps else "",
            "counts": column.counts,
            "selected": selection and selection.counts(column),
            "bins": column.bin_names,
            "ends": column.ends,
            "treatment": choice.treatments.get(column.name, ""),
            "role": choice.role(column),
        }
        for column in exploration.cards
    ]
    total = len(exploration.table.columns)
    return {"columns": described} | _pages(exploration.card_page, CARDS_A_PAGE, total)


def rows(exploration: Exploration) -> dict[str, Any]:
    frame, selection = exploration.table.frame, exploration.selection
    listed = np.arange(len(frame)) if selection is None else selection.rows
    title = "Rows" if selection is None else f"{len(listed):,} of {len(frame):,} rows selected"
    start, columns = exploration.row_page * ROWS_A_PAGE, exploration.cards
    if exploration.error and exploration.worst_first:
        listed = listed[~np.isnan(exploration.error.values[listed])]
        shown = _worst(exploration.error, listed, start, start + ROWS_A_PAGE)
    else:
        shown = listed[start : start + ROWS_A_PAGE]

    fields: list[tuple[str, bool, list[str | None]]] = [("row", True, list(map(str, shown)))]
    if not frame.index.equals(pd.RangeIndex(len(frame))):
        labels = list(map(cell_text, frame.index[shown]))
        fields.append((str(frame.index.name or "index"), frame.index.dtype.kind in "iuf", labels))
    for name, series in () if exploration.verdicts is None else exploration.verdicts.items():
        numeric = series.dtype.kind == "f"
        texts = [
            written(v, 4) if numeric and pd.notna(v) else cell_text(v) for v in series.iloc[shown]
        ]
        fields.append((str(name), numeric, texts))
    fields += [(c.name, c.is_number, list(map(cell_text, c.series.array[shown]))) for c in columns]
    header, numeric_fields, cells = zip(*fields, strict=True)
    return {
        "title": title,
        "header": list(header),
        "numeric": list(numeric_fields),
        "rows": [list(row) for row in zip(*cells, strict=True)],
        "brushed": selection is not None,
        "worst": exploration.worst_first if exploration.error else None,
    } | _pages(exploration.row_page, ROWS_A_PAGE, len(listed))


def _worst(error: PlotColumn, rows: Positions, start: int, stop: int) -> Positions:
    """Those of `rows` whose errors rank from `start` to `stop`, found without sorting them all."""
    if not len(rows):
        return rows
    badness = -error.values[rows]
    ends = [min(end, len(rows) - 1) for end in (start, stop)]
    first, last = np.partition(badness, ends)[ends]
    near = np.flatnonzero((badness >= first) & (badness <= last))
    ranked = near[np.argsort(badness[near], kind="stable")]
    return rows[ranked[start - np.count_nonzero(badness < first) :][: stop - start]]
