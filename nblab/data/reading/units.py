"""A second file's numbers in the unit of the training rows."""

import numpy as np

from nblab.data.reading.column_types import TypedColumn, units_of
from nblab.data.reading.context import ReadContext
from nblab.data.reading.number_parsing import Floats, ParsedNumbers
from nblab.data.tables.column_formats import MULTIPLES, ColumnFormat

_SLACK = 2
"""New rows may lie this factor outside the span of the training rows."""


def span_of(values: Floats) -> ColumnFormat:
    """Rounded, since it is saved even where the rows are not."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)].astype(np.float64))
    return {"span": [float(f"{s:.2g}") for s in (sizes.min(), sizes.max())]} if len(sizes) else {}


def in_training_unit(
    column: TypedColumn, values: Floats, like: ColumnFormat, context: ReadContext
) -> Floats:
    """The values as the training rows would have had them. Another unit is refused."""
    had, name = like.get("unit", ""), column.name
    # Words among the training numbers may have been other units, and became gaps there too.
    units = units_of(column)[: 1 if like.get("slips") else None]
    multiples = isinstance(column.parsed, ParsedNumbers) and column.parsed.multiples
    if {had, *units} == {"", "%"} and len(set(units)) == 1:
        return _per_cents(name, values, like, context)
    if {had, *units} == {"", "%"}:
        raise context.refusal(
            f"column {name!r} mixes per cents and bare numbers. Write them alike."
        )
    if multiples and had[-1:] in MULTIPLES:
        raise context.refusal(
            f"column {name!r} has letters for thousands and millions, but in the training rows "
            f"every number was in {had}, which was taken for a unit. Convert them to {had}."
        )
    for unit in filter(None, units):
        if had and unit != had:
            raise context.refusal(
                f"column {name!r} holds numbers in {unit}, but in the training rows it was in "
                f"{had}. Convert them to {had}."
            )
        if not had and unit[-1] in MULTIPLES:
            raise context.refusal(
                f"the {unit[-1]} in column {name!r} may be a unit or a multiple, and the training "
                "rows had neither. Write the numbers without it, as they were in training."
            )
        if not had:
            context.warn(
                f"Column {name!r} is in {unit}, but the training rows named no unit. Check that "
                "they had the same."
            )
    return values


def _per_cents(name: str, values: Floats, like: ColumnFormat, context: ReadContext) -> Floats:
    """One file has 5% where the other has a bare number, which may be 5 or 0.05."""
    if not (own := span_of(values)):
        return values
    bare_here = like.get("unit") == "%"
    readings = {False: values, True: values / 100 if bare_here else np.round(values * 100, 10)}
    percent = context.percent
    if percent is None and "span" in like:
        (low, high), (least, most) = like["span"], own["span"]
        factors = {False: 1.0, True: 0.01 if bare_here else 100.0}
        fitting = [
            p for p, f in factors.items() if low / _SLACK <= least * f <= most * f <= high * _SLACK
        ]
        percent = fitting[0] if len(fitting) == 1 else None
    if percent is None:
        here, there = ("bare numbers", "per cents")[:: 1 if bare_here else -1]
        raise context.refusal(
            f"column {name!r} holds {here}, but the training rows had {there}. Pass percent=True "
            "if a bare 5 means 5%, or percent=False if 0.05 does."
        )
    context.note(f"Column {name!r}: a bare {5 if percent else 0.05} was taken to mean 5%.")
    return readings[percent]
