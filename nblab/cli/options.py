"""The options that several commands have."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Task(StrEnum):
    auto = "auto"
    classes = "classes"
    numbers = "numbers"


Target = Annotated[
    list[str] | None, Option(help="The column to predict, by name or position. Repeatable.")
]
Inputs = Annotated[
    list[str] | None, Option("--input", help="Learn from this column only. Repeatable.")
]
Ignore = Annotated[list[str] | None, Option(help="Leave this column out. Repeatable.")]
Holds = Annotated[Task, Option(help="What the target holds.")]
Hidden = Annotated[str, Option(help="Hidden layer sizes, such as 64,32, or none.")]
Epochs = Annotated[int, Option(min=1, help="The most epochs to train.")]
Patience = Annotated[int, Option(min=0, help="Stop after this many epochs with no gain. 0: never.")]
LearningRate = Annotated[float, Option(help="Adam's learning rate.")]
BatchSize = Annotated[int | None, Option(min=1, help="Rows a step. [default: auto]")]
Validation = Annotated[
    float | None, Option(help="The share of rows held out. [default: 0.2; 0 under 50 rows]")
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]

Saved = Annotated[Path, Argument(help="A file that nl.save, --save or a checkpoint wrote.")]
Trust = Annotated[bool, Option("--trust", help="Run the Python code that a saved file holds.")]
Rows = Annotated[str | None, Option(help="The table that a saved file left out.")]
Output = Annotated[Path | None, Option(help="Write predictions here (.csv or .xlsx).")]

Sheet = Annotated[str | None, Option(help="A workbook's sheet, by name.")]
Header = Annotated[str | None, Option(help="yes, no, or the line that holds the names.")]
Lines = Annotated[str | None, Option(help="The table's lines, such as 5:120 or 5:.")]
Separator = Annotated[str | None, Option(help="One character, tab or whitespace.")]
Decimal = Annotated[str | None, Option(help="The decimal mark: . or ,")]
DayFirst = Annotated[bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")]
Missing = Annotated[list[str] | None, Option(help="A mark for a gap. Repeatable.")]
Text = Annotated[list[str] | None, Option(help="Keep this column as text. Repeatable.")]
Ragged = Annotated[str | None, Option(help="skip or pad rows of the wrong length.")]
Encoding = Annotated[str | None, Option(help="Such as cp1251.")]
