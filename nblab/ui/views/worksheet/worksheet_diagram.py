"""Where a worksheet's units and wires lie, in pixels, for the page and the picture alike."""

from collections import defaultdict
from typing import Any

from nblab.teaching.worksheet.step_values import StepValues
from nblab.teaching.worksheet.wiring import Weight
from nblab.ui.core import theme

_STRIDE, _GAP, _TALLEST, _RADIUS, _MARGIN = 164, 116, 480, 16, 52
_CROWDED = 80  # With a smaller gap, there is no room above and below a unit for words.
_NAME, _LETTER = 16, 6.2

Point = tuple[float, float]


def diagram(seen: StepValues) -> dict[str, Any]:
    """Its size, its `units` and its `wires`."""
    wiring, names = seen.wiring, _names(seen)
    columns: dict[int, list[int]] = defaultdict(list)
    for layer, numbers in wiring.units.items():
        columns[wiring.depths[layer]] += numbers
    most = max(map(len, columns.values()))
    gap = min(_GAP, _TALLEST / most)
    crowded, radius = gap < _CROWDED, min(_RADIUS, 0.42 * gap)
    side = max(_MARGIN, crowded * (24 + _LETTER * max(map(len, names.values()))))
    height = gap * (most - 1) + 2 * _MARGIN + 12
    middle = height / 2 - 6
    places = {
        unit: (side + _STRIDE * depth, middle + gap * (row - (len(units) - 1) / 2))
        for depth, units in columns.items()
        for row, unit in enumerate(units)
    }

    def beside(x: float, y: float) -> tuple[float, float, str]:
        if not crowded:
            return x, y - radius - 9, "middle"
        return (x - radius - 6, y, "end") if x == side else (x + radius + 6, y, "start")

    return {
        "width": 2 * side + _STRIDE * max(columns),
        "height": height,
        "radius": radius,
        "crowded": crowded,
        "units": [
            {"number": unit, "x": x, "y": y, "name": names.get(unit, ""), "beside": beside(x, y)}
            for unit, (x, y) in places.items()
        ],
        "wires": [
            {"ends": (a, b), "points": _course(places[a], places[b], middle)} | _look(seen, weight)
            for (a, b), weight in wiring.wires.items()
        ],
    }


def _course(start: Point, end: Point, middle: float) -> list[Point]:
    """A wire's ends, and between them a point that it bends towards if it passes a layer by."""
    x, y = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
    passes = end[0] - start[0] > 1.5 * _STRIDE
    return [start, (x, y + passes * 0.7 * (_GAP if y > middle else -_GAP)), end]


def _look(seen: StepValues, weight: Weight | None) -> dict[str, Any]:
    value = float(seen.before.weights[weight.array][weight.index]) if weight else 0.0
    colour = (theme.NEGATIVE, theme.POSITIVE)[value > 0] if value else theme.GREY
    return {"colour": colour, "width": round(1 + 1.3 * min(abs(value), 2.5), 2)}


def _names(seen: StepValues) -> dict[int, str]:
    """The column of the data that each input and output unit stands for."""
    columns, preparation = seen.model.supervision.columns, seen.preparation
    ends = (columns.inputs, preparation.input_names), (columns.outputs, preparation.output_names)
    return {
        unit: _short(names[column])
        for layer, units in seen.wiring.units.items()
        for places, names in ends
        for unit, column in zip(units, places.get(str(layer.name), ()), strict=False)
    }


def _short(name: str) -> str:
    """Of a long "species=versicolor", the class is what tells it from its neighbours."""
    name = name if len(name) < _NAME - 2 else name.rpartition("=")[2]
    return name if len(name) <= _NAME else f"{name[: _NAME - 1]}…"
