"""What a drawing holds besides the net: labels, shapes, charts and outputs."""

from typing import ClassVar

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

    A file that was there before is replaced only once you have pressed Write now.
    """

    role = "output"
    what = Option(
        "predictions", choices=("predictions", "history", "scores"), help="What it writes."
    )
    file = Option("results.csv", help="A .csv, .tsv, .txt or .xlsx file.")


EXTRAS: dict[str, type[Extra]] = {
    kind.__name__: kind for kind in (Label, Line, Box, Ellipse, Chart, Output)
}
