"""The options that several commands have."""

from collections.abc import Callable
from enum import StrEnum
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Command = Callable[..., None]


class TargetKind(StrEnum):
    auto = "auto"
    classes = "classes"
    numbers = "numbers"


Saved = Annotated[Path, Argument(help="A file that nl.save, --save or a checkpoint wrote.")]
Trust = Annotated[bool, Option("--trust", help="Run the Python code that a saved file holds.")]
LeftOutRows = Annotated[str | None, Option(help="The table that a saved file left out.")]
Output = Annotated[Path | None, Option(help="Write predictions here (.csv or .xlsx).")]

_TRAINING: dict[str, Any] = {
    "target": Annotated[
        list[str] | None, Option(help="The column to predict, by name or position. Repeatable.")
    ],
    "inputs": Annotated[
        list[str] | None, Option("--input", help="Learn from this column only. Repeatable.")
    ],
    "ignore": Annotated[list[str] | None, Option(help="Leave this column out. Repeatable.")],
    "task": Annotated[TargetKind, Option(help="What the target holds.")],
    "hidden": Annotated[str, Option(help="Hidden layer sizes, such as 64,32, or none.")],
    "epochs": Annotated[int, Option(min=1, help="The most epochs to train.")],
    "patience": Annotated[
        int, Option(min=0, help="Stop after this many epochs with no gain. 0: never.")
    ],
    "learning_rate": Annotated[float, Option(help="Adam's learning rate.")],
    "batch_size": Annotated[int | None, Option(min=1, help="Rows a step. [default: auto]")],
    "validation": Annotated[
        float | None, Option(help="The share of rows held out. [default: 0.2; 0 under 50 rows]")
    ],
    "seed": Annotated[int, Option(min=0, help="The same seed gives the same result.")],
}
_DEFAULTS = {"task": TargetKind.auto, "hidden": "32", "epochs": 500, "patience": 30}
_DEFAULTS |= {"learning_rate": 0.01, "seed": 0}

READING: dict[str, Any] = {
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


def _adding(group: dict[str, Any], command: Command, before: str | None = None) -> Command:
    """Gives a command a group of options. It finds their values in `context.params`."""

    @wraps(command)
    def wrapper(**given: Any) -> None:
        command(**{name: value for name, value in given.items() if name not in group})

    own = signature(command).parameters
    listed, place = list(own.values()), [*own, None].index(before)
    listed[place:place] = (
        Parameter(name, Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind)
        for name, kind in group.items()
    )
    vars(wrapper)["__signature__"] = Signature(listed)
    return wrapper


def reads_tables(command: Command) -> Command:
    """Adds the options of `nl.read`."""
    return _adding(READING, command)


def trains(*, before: str) -> Callable[[Command], Command]:
    """Adds the options for the columns, the net and training, ahead of `before` in the help."""
    return partial(_adding, _TRAINING, before=before)
