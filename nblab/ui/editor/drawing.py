"""`net.drawing` as the editor keeps it: places, groups, the order from back to front, extras.

Everything on the canvas has an id: "data", "step:0", "layer:tanh", "wire:input -> tanh",
"teacher", "optimizer", "monitor:Class:name" or "extra:1".
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, ClassVar

from nblab.nets.net import Net
from nblab.options import Option, Part

COLOURS = ("ink", "grey", "blue", "orange", "green", "pink", "red")
_FAR = (-100_000, 100_000)


class Extra(Part, abstract=True):
    role: ClassVar[str] = "note"
    on: Option[str | None] = Option(
        None, kind=str, keyword_only=True, help="The block that it belongs to and moves with."
    )


class Label(Extra, abstract=True):
    """Words on the canvas. Drop it on a block to attach it there."""

    text = Option("Label", help="What it says.")
    colour = Option("ink", choices=COLOURS, help="The colour of the text.")
    font = Option("sans", choices=("sans", "serif", "mono"), help="The typeface.")
    font_size = Option(14, range=(6, 96), help="In pixels.")
    bold = Option(False, help="Whether the text is bold.")
    italic = Option(False, help="Whether the text is in italics.")


class Outline(Extra, abstract=True):
    colour = Option("blue", choices=COLOURS, help="The colour of the outline.")
    width = Option(180, range=(10, _FAR[1]), help="In pixels. Or drag its corner.")
    height = Option(110, range=(10, _FAR[1]), help="In pixels. Or drag its corner.")
    dashed = Option(False, help="Whether the outline is dashed.")


class Box(Outline, abstract=True):
    """A rectangle, to frame part of a net."""

    filled = Option(True, help="Whether it is tinted inside.")


class Ellipse(Box, abstract=True):
    """An ellipse, to ring part of a net."""


class Line(Outline, abstract=True):
    """A straight line or an arrow."""

    width = Option(120, range=_FAR, help="How far to the right it ends. Or drag its end.")
    height = Option(0, range=_FAR, help="How far down it ends. Or drag its end.")
    arrow = Option(False, help="Whether it ends in an arrowhead.")


class Chart(Extra, abstract=True):
    """A live chart of one block. Drop it on that block; it appears among the views."""

    role = "chart"


class Output(Extra, abstract=True):
    """Writes results to a CSV file or a workbook after each run.

    Predictions are for every row, beside its own columns. A forecast adds rows to those. A file
    that was there before is replaced only once you have pressed Write now, and the data never.
    """

    role = "output"
    what = Option(
        "predictions",
        choices=("predictions", "forecast", "history", "scores"),
        help="What it writes.",
    )
    file = Option("results.csv", help="A .csv, .tsv, .txt or .xlsx file.")
    rows: Option[str | None] = Option(
        None, kind=str, help="A second file, whose rows are predicted in place of the data's."
    )
    reading = Option("", help="Arguments of nl.read, for what the second file leaves open.")
    steps = Option(12, range=(1, 100_000), help="How many rows a forecast adds.")


EXTRAS: dict[str, type[Extra]] = {
    kind.__name__: kind for kind in (Label, Line, Box, Ellipse, Chart, Output)
}


Place = tuple[float, float]


def as_place(value: Any) -> Place:
    """
    >>> as_place([10.4, 20])
    (10, 20)
    """
    pair = isinstance(value, list | tuple) and len(value) == 2
    if not (pair and all(isinstance(v, int | float) and abs(v) < 1e7 for v in value)):
        raise ValueError(f"A place on the canvas is a pair of numbers, not {value!r:.60}.")
    return round(value[0]), round(value[1])


def _ids(value: Any) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


class Drawing:
    """A net's drawing, read. It may come from a file, so what makes no sense is passed over."""

    def __init__(self, net: Net) -> None:
        def part(name: str, kind: type) -> Any:
            return found if isinstance(found := net.drawing.get(name), kind) else kind()

        self.places: dict[str, Place] = {}
        self.extras: dict[str, Extra] = {}
        self.order = _ids(part("order", list))
        self.groups = [_ids(group) for group in part("groups", list)]
        for key, place in part("places", dict).items():
            with suppress(ValueError):
                self.places[key] = as_place(place)
        for key, kept in part("extras", dict).items():
            with suppress(ValueError, TypeError, KeyError):
                self.extras[f"extra:{int(key[6:])}"] = EXTRAS[kept["kind"]](**kept["options"])

    def written(self) -> dict[str, Any]:
        extras = {
            key: {"kind": type(extra).__name__, "options": extra.settings()}
            for key, extra in self.extras.items()
        }
        return {
            "places": {key: list(place) for key, place in self.places.items()},
            "groups": [group for group in self.groups if len(group) > 1],
            "order": self.order,
            "extras": extras,
        }

    def add(self, extra: Extra, place: Place | None) -> str:
        key = next(f"extra:{n}" for n in count(1) if f"extra:{n}" not in self.extras)
        self.extras[key] = extra
        self.places |= {key: place} if place else {}
        return key

    def move(self, places: dict[str, Place], before: dict[str, Place]) -> None:
        """What is attached to a block goes along with it."""
        for key, extra in self.extras.items():
            if extra.on in places and extra.on in before and key not in places and key in before:
                (x, y), (from_x, from_y), (to_x, to_y) = (
                    before[key],
                    before[extra.on],
                    places[extra.on],
                )
                self.places[key] = x + to_x - from_x, y + to_y - from_y
        self.places |= places

    def forget(self, keys: Collection[str]) -> None:
        """What is attached to them goes too."""
        gone = {*keys, *(key for key, extra in self.extras.items() if extra.on in keys)}
        self.places = {key: place for key, place in self.places.items() if key not in gone}
        self.extras = {key: extra for key, extra in self.extras.items() if key not in gone}
        self.order = [key for key in self.order if key not in gone]
        self.groups = [[key for key in group if key not in gone] for group in self.groups]

    def rename(self, names: dict[str, str]) -> None:
        self.places = {names.get(key, key): place for key, place in self.places.items()}
        self.order = [names.get(key, key) for key in self.order]
        self.groups = [[names.get(key, key) for key in group] for group in self.groups]
        for extra in self.extras.values():
            extra.on = names.get(str(extra.on), extra.on)


@contextmanager
def redrawing(net: Net) -> Iterator[Drawing]:
    """The net's drawing, to change. It is written back at the end."""
    drawing = Drawing(net)
    yield drawing
    written = drawing.written()
    kept = net.drawing | written
    net.drawing = {key: value for key, value in kept.items() if value or key not in written}
