"""The command that marks a folder of saved experiments."""

import runpy
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import nblab as nl
from nblab.cli import common_options, results, table_options
from nblab.cli.results import say

if TYPE_CHECKING:
    import pandas as pd

_GOALS = ("error", "accuracy")
_LIMITS = ("hidden_units", "hidden_layers", "weights", "block", "epochs", "epoch_size")
Most = Annotated[int | None, Option(min=0, help="The most allowed.")]


@common_options.reads_tables
def grade(
    context: typer.Context,
    folder: Annotated[Path, Argument(help="The students' saved experiments.")],
    *,
    test: Annotated[str | None, Option(help="The held-out table to score them on.")] = None,
    target: Annotated[list[str] | None, Option(help="Its column to predict. Repeatable.")] = None,
    ignore: Annotated[list[str] | None, Option(help="A column to withhold. Repeatable.")] = None,
    error: Annotated[str | None, Option(help="An RMSE to get under, or 5% for rows wrong.")] = None,
    accuracy: Annotated[str | None, Option(help="To reach, such as 0.95 or 95%.")] = None,
    hidden_units: Most = None,
    hidden_layers: Most = None,
    weights: Most = None,
    epochs: Most = None,
    epoch_size: Annotated[
        int | None, Option(min=1, help="The rows in an epoch: those of the table you handed out.")
    ] = None,
    block: Annotated[list[str] | None, Option(help="One allowed, as Tanh. Repeatable.")] = None,
    exercise: Annotated[
        Path | None, Option(help="Your own Python file that defines `exercise`. It is run.")
    ] = None,
    output: Annotated[Path | None, Option(help="Write the marks here (.csv or .xlsx).")] = None,
    time_limit: Annotated[float, Option(help="Seconds for each file of a folder.")] = 30,
    trust: common_options.Trust = False,
) -> None:
    """Mark a folder of saved experiments on held-out rows, without running their code."""
    results.refuse_bad_place("--output", output, [test])
    if output and output.resolve().is_relative_to(folder.resolve()):
        raise ValueError(f"--output {output} is among the students' files. Put it elsewhere.")
    requirements = {name: context.params[name] for name in (*_GOALS, *_LIMITS)}
    requirements = {name: v for name, v in requirements.items() if v not in (None, (), [])}
    if exercise and (requirements or test):
        raise ValueError("--exercise states the rows, the goal and the limits. Leave the rest out.")
    if epoch_size is not None and epochs is None:
        raise typer.BadParameter("it needs --epochs too.", param_hint="--epoch-size")
    if exercise:
        stated = _defined_in(exercise)
    elif test:
        rows = table_options.read(test, table_options.arguments(context.params))
        stated = nl.Exercise("", _withholding(rows, target, ignore), **_as_keywords(requirements))
    else:
        raise ValueError("Give the held-out rows with --test and --target, or give --exercise.")
    marks = stated.grade(folder, trust=trust, time_limit=time_limit)
    _report(marks, stated.asked)
    if output:
        nl.write(marks, output)
        say(f"Wrote the marks to {output}.")


def _withholding(rows: Any, target: list[str] | None, ignore: list[str] | None) -> Any:
    rows = table_options.chosen(rows, target, None, None)
    if not ignore:
        return rows
    withheld = table_options.chosen(rows, None, ignore, None).inputs
    return rows.choose(inputs=[name for name in rows.inputs if name not in withheld])


def _as_keywords(requirements: dict[str, Any]) -> dict[str, Any]:
    def number(typed: str) -> float | str:
        try:
            return float(typed)
        except ValueError:
            return typed

    keywords = {name: number(v) if isinstance(v, str) else v for name, v in requirements.items()}
    kinds = [getattr(nl, name, name) for name in requirements.get("block", ())]
    keywords.pop("block", None)
    return keywords | {"blocks": kinds or None}


def _defined_in(file: Path) -> "nl.Exercise":
    if not isinstance(exercise := runpy.run_path(str(file)).get("exercise"), nl.Exercise):
        raise ValueError(f"{file} must define exercise = nl.Exercise(…), and it does not.")
    return exercise


def _report(marks: "pd.DataFrame", asked: dict[str, str]) -> None:
    import pandas as pd

    def written(cell: Any, name: str) -> str:
        if pd.isna(cell):
            return "-"
        return format(cell, {"accuracy": ".1%", "rmse": ".4g"}.get(name, ""))

    columns = [
        [name, *(written(cell, name) for cell in marks[name].astype(object))]
        for name in marks.columns.drop("notes")
    ]
    widths = [max(map(len, column)) for column in columns]
    say(f"Asked for {', '.join(asked.values()) or 'nothing but a net that fits the rows'}.\n")
    for *cells, notes in zip(*columns, ["notes", *marks["notes"]], strict=True):
        say("  ".join([*map(str.ljust, cells, widths), notes]).rstrip())
    counts = marks["verdict"].value_counts()
    say("\n" + ", ".join(f"{verdict}: {count}" for verdict, count in counts.items()))
