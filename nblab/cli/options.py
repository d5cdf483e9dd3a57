"""The options that several commands have."""

from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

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

_READING: dict[str, Any] = {
    "sheet": Annotated[str | None, Option(help="A sheet, table or variable, by name.")],
    "header": Annotated[str | None, Option(help="yes, no, or the line that holds the names.")],
    "lines": Annotated[str | None, Option(help="The table's lines, such as 5:120 or 5:.")],
    "separator": Annotated[str | None, Option(help="One character, tab or whitespace.")],
    "decimal": Annotated[str | None, Option(help="The decimal mark: . or ,")],
    "dayfirst": Annotated[
        bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")
    ],
    "yearfirst": Annotated[
        bool | None, Option("--yearfirst/--yearlast", help="How to read 24/01/29.")
    ],
    "first_year": Annotated[int | None, Option(help="The earliest year that two digits can mean.")],
    "percent": Annotated[
        bool | None, Option("--percent/--fractions", help="Whether 5% is written 5 or 0.05.")
    ],
    "missing": Annotated[list[str] | None, Option(help="A mark for a gap. Repeatable.")],
    "text": Annotated[list[str] | None, Option(help="Keep this column as text. Repeatable.")],
    "ragged": Annotated[str | None, Option(help="skip or pad rows of the wrong length.")],
    "encoding": Annotated[str | None, Option(help="Such as cp1251.")],
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `nl.read`. It finds their values in its context."""

    @wraps(command)
    def reading(**given: Any) -> None:
        command(**{name: value for name, value in given.items() if name not in _READING})

    more = (
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READING.items()
    )
    vars(reading)["__signature__"] = Signature([*signature(command).parameters.values(), *more])
    return reading
