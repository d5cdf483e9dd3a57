"""The `nblab` command. Libraries are imported inside the commands, so that --help is instant."""

import ast
import os
import re
import secrets
import shlex
import sys
import tempfile
import warnings
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import nblab as nl

if TYPE_CHECKING:
    from nblab.data import Data
    from nblab.training.experiment import Experiment

TOUR = "00-tour.ipynb"
REFUSED, DIVERGED = 1, 3  # 2 is for a command line that cannot be parsed.
MOST_CLASSES = 20

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


class Task(StrEnum):
    auto = "auto"
    classes = "classes"
    numbers = "numbers"


@app.callback(invoke_without_command=True)
def open_the_tour(
    context: typer.Context,
    folder: Annotated[Path, Option(help="Where the notebooks go.")] = Path("nblab-notebooks"),
    port: Annotated[int, Option(min=1, max=65535, help="The first port to try.")] = 8888,
    browser: Annotated[bool, Option(help="Open a browser, or only print the link.")] = True,
) -> None:
    """A neural-network lab inside Jupyter.

    Alone, nblab copies its notebooks to a folder and opens JupyterLab on the tour.
    Notebooks that are there already are left as they are.
    """
    if context.invoked_subcommand is None:
        copy_notebooks(folder)
        serve(folder, port, browser)


def copy_notebooks(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in files("nblab.notebooks").iterdir():
        if notebook.name.endswith(".ipynb") and not os.path.lexists(folder / notebook.name):
            (folder / notebook.name).write_bytes(notebook.read_bytes())


def serve(folder: Path, port: int, browser: bool) -> None:
    """Run JupyterLab until it is stopped: on loopback and with a token, whatever its settings."""
    from jupyterlab.labapp import LabApp

    settings = {
        "Application.log_level": "WARN",
        "IdentityProvider.token": os.environ.get("JUPYTER_TOKEN") or secrets.token_hex(24),
        "LabApp.default_url": f"/lab/tree/{TOUR}",
        "LabApp.open_browser": browser,
        "ServerApp.allow_root": True,
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.port": port,
        "ServerApp.root_dir": folder.resolve(),
    }
    server = LabApp.initialize_server([f"--{name}={value}" for name, value in settings.items()])
    server.identity_provider.token_generated = True  # Or the printed link would hide the token.
    print(f"Your notebooks are in {folder.resolve()}. Ctrl-C stops JupyterLab.", flush=True)
    server.start()


@app.command()
def train(
    file: Annotated[str, Argument(help="A table: a path or a URL.")],
    *,
    target: Annotated[
        list[str] | None, Option(help="The column to predict, by name or position. Repeatable.")
    ] = None,
    inputs: Annotated[
        list[str] | None, Option("--input", help="Learn from this column only. Repeatable.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(help="Leave this column out. Repeatable.")] = None,
    task: Annotated[Task, Option(help="What the target holds.")] = Task.auto,
    hidden: Annotated[str, Option(help="Hidden layer sizes, such as 64,32, or none.")] = "32",
    epochs: Annotated[int, Option(min=1, help="The most epochs to train.")] = 500,
    patience: Annotated[
        int, Option(min=0, help="Stop after this many epochs with no gain. 0: never.")
    ] = 30,
    learning_rate: Annotated[float, Option(help="Adam's learning rate.")] = 0.01,
    batch_size: Annotated[int | None, Option(min=1, help="Rows a step. [default: auto]")] = None,
    validation: Annotated[
        float | None, Option(help="The share of rows held out. [default: 0.2; 0 under 50 rows]")
    ] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same result.")] = 0,
    test: Annotated[str | None, Option(help="A second table to score.")] = None,
    predict: Annotated[str | None, Option(help="The table to predict. [default: FILE]")] = None,
    output: Annotated[Path | None, Option(help="Write predictions here (.csv or .xlsx).")] = None,
    sheet: Annotated[str | None, Option(help="A workbook's sheet, by name.")] = None,
    header: Annotated[str | None, Option(help="yes, no, or the line that holds the names.")] = None,
    lines: Annotated[str | None, Option(help="The table's lines, such as 5:120 or 5:.")] = None,
    separator: Annotated[str | None, Option(help="One character, tab or whitespace.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: . or ,")] = None,
    dayfirst: Annotated[
        bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")
    ] = None,
    missing: Annotated[list[str] | None, Option(help="A mark for a gap. Repeatable.")] = None,
    text: Annotated[list[str] | None, Option(help="Keep this column as text. Repeatable.")] = None,
    ragged: Annotated[str | None, Option(help="skip or pad rows of the wrong length.")] = None,
    encoding: Annotated[str | None, Option(help="Such as cp1251.")] = None,
) -> None:
    """Train a net on a table and print its scores."""
    layers = [nl.Tanh(size) for size in _whole_numbers(hidden)]
    _refuse_bad_output(output, predict, [file, test, predict])
    reading: dict[str, Any] = {"sheet": sheet, "header": _header(header), "lines": _lines(lines)}
    reading |= {"separator": "\t" if separator == "tab" else separator, "decimal": decimal}
    reading |= {"dayfirst": dayfirst, "missing": missing or None, "text": text or None}
    reading |= {"ragged": ragged, "encoding": encoding}
    data = _chosen(_read(file, reading), target, inputs, ignore)
    tested = _read(test, reading).choose(target=data.targets) if test else None
    asked = _read(predict, reading) if predict else data

    classes = holds_classes(data) if task is Task.auto else task is Task.classes
    if not classes and any(data.frame[name].dtype.kind not in "biuf" for name in data.targets):
        raise ValueError(f"The target {data.targets} is not all numbers. Use --task classes.")
    experiment = nl.Experiment(
        nl.Net(nl.Input(), *layers, nl.Softmax() if classes else nl.Linear()),
        data,
        optimizer=nl.Adam(learning_rate),
        batch_size=batch_size or "auto",
        validation="auto" if validation is None else validation,
        test=tested,
        seed=seed,
    )
    if patience and experiment.prepared.validation is not None:
        experiment.use(nl.EarlyStopping(patience))
    _describe(experiment, data, classes)
    experiment.train(epochs)
    _report(experiment, tested)
    if output:
        nl.write(experiment.predict(asked.frame), output)
        print(f"\nWrote {len(asked):,} predictions to {output}, in the order of the rows.")


def holds_classes(data: "Data") -> bool:
    """Whether the target is text, one-hot, two values, or a few whole numbers that recur.

    >>> [holds_classes(nl.Data(range(20), y)) for y in (["a", "b"] * 10, [1, 2, 3, 4] * 5)]
    [True, True]
    >>> [holds_classes(nl.Data(range(20), y)) for y in (range(20), [0.5, 1, 2, 3] * 5)]
    [False, False]
    """
    targets = data.frame[data.targets].dropna()
    if any(dtype.kind not in "iuf" for dtype in targets.dtypes):
        return True
    if len(data.targets) > 1:
        return bool(targets.isin([0, 1]).all(axis=None) and (targets.sum(axis=1) == 1).all())
    values = targets.iloc[:, 0].unique()
    few = 2 <= len(values) <= max(2, min(MOST_CLASSES, len(targets) // 5))
    return bool(few and (values % 1 == 0).all())


def _read(file: str, reading: dict[str, Any]) -> "Data":
    try:
        return nl.read(file, **reading)
    except ValueError as refusal:
        raise ValueError(as_options(str(refusal))) from None


_ADVICE = re.compile(
    r"\b(sheet|header|lines|separator|decimal|dayfirst|missing|text|ragged|encoding)="
    r"""("[^"]*"|'[^']*'|\(\w+, \w+\)|\[.*?\](?!['"])|True|False|-?\d+)?"""
)


def as_options(advice: str) -> str:
    """The reader's advice, with its Python arguments spelt as options of this command.

    >>> as_options('Pass decimal=",", lines=(3, None), dayfirst=False or text=["a b"].')
    "Pass --decimal ,, --lines 3:, --monthfirst or --text 'a b'."
    """

    def spelt(found: re.Match[str]) -> str:
        try:
            name, value = found[1], ast.literal_eval(found[2])
        except (ValueError, SyntaxError):
            return f"--{found[1]}{f' {found[2]}' if found[2] else ''}"
        if name == "dayfirst":
            return "--dayfirst" if value else "--monthfirst"
        if isinstance(value, bool):
            value = "yes" if value else "no"
        elif isinstance(value, tuple):
            value = f"{value[0]}:{value[1] or ''}"
        values = value if isinstance(value, list) else ["tab" if value == "\t" else value]
        return " ".join(f"--{name} {shlex.quote(str(each))}" for each in values)

    return _ADVICE.sub(spelt, advice)


def _whole_numbers(sizes: str) -> list[int]:
    if not re.fullmatch(r"none|0|[1-9]\d*(, *[1-9]\d*)*", sizes):
        raise typer.BadParameter(f"write 32, 64,32 or none, not {sizes}.", param_hint="--hidden")
    return [] if sizes in ("none", "0") else [int(size) for size in sizes.split(",")]


def _header(typed: str | None) -> bool | int | None:
    if typed is not None and not re.fullmatch(r"yes|no|\d+", typed):
        raise typer.BadParameter(f"write yes, no or a line, not {typed}.", param_hint="--header")
    return None if typed is None else int(typed) if typed.isdigit() else typed == "yes"


def _lines(typed: str | None) -> tuple[int, int | None] | None:
    if typed is None:
        return None
    if not (found := re.fullmatch(r"(\d+):(\d*)", typed)):
        raise typer.BadParameter(f"write 5:120 or 5:, not {typed}.", param_hint="--lines")
    return int(found[1]), int(found[2]) if found[2] else None


def _refuse_bad_output(output: Path | None, predict: str | None, read: list[str | None]) -> None:
    """Find out before a long run, not after it, that its predictions have nowhere to go."""
    if output is None:
        if predict:
            raise typer.BadParameter("it needs --output too.", param_hint="--predict")
        return
    tables = [Path(file).expanduser() for file in read if file]
    if output.exists() and any(table.exists() and output.samefile(table) for table in tables):
        raise ValueError(f"--output {output} would replace a table being read. Use another name.")
    if not output.parent.is_dir():
        raise ValueError(f"--output {output} is in a folder that does not exist. Make it.")
    with tempfile.TemporaryDirectory() as trial:
        nl.write([0], Path(trial) / output.name)


def _chosen(
    data: "Data", target: list[str] | None, inputs: list[str] | None, ignore: list[str] | None
) -> "Data":
    from nblab.data.given import find_columns
    from nblab.data.table import listed

    def found(words: list[str], option: str) -> list[Any]:
        keys = [int(word) if re.fullmatch(r"0|-?[1-9]\d*", word) else word for word in words]
        return find_columns(data.header, keys, option)

    if target:
        data = data.choose(target=found(target, "--target"))
    if not data.targets:
        raise ValueError(f"Say which column to predict with --target: {listed(data.header, 20)}.")
    if inputs:
        data = data.choose(inputs=found(inputs, "--input"))
    if ignore:
        # Naming the other columns as inputs would have the net learn from identifiers too.
        data = data | nl.Select(found(ignore, "--ignore"), drop=True)
    return data


def _describe(experiment: "Experiment", data: "Data", classes: bool) -> None:
    source: Any = data.source
    print(f"data     {source.name}: {len(data):,} rows, {len(data.header):,} columns")
    for remark in str(source).split("\n  ")[1:]:
        print(f"         {remark}")
    for name, row in data.treatment(classes=classes).iterrows():
        if row["treatment"].startswith("left out"):
            print(f"         {name} is {row['treatment']}")
    labels = experiment.prepared.preparation.classes
    kind = "numbers" if labels is None else f"{len(labels):,} classes"
    print(f"target   {', '.join(map(str, data.targets))}, as {kind} (--task changes this)")
    sizes = "-".join(map(str, experiment.net.sizes().values()))
    print(f"net      {sizes}, {sum(w.size for w in experiment.weights.values()):,} weights")


def _report(experiment: "Experiment", tested: "Data | None") -> None:
    prepared: Any = experiment.prepared
    print(f"training {experiment.status}\n")
    parts = {"train": prepared.train, "validation": prepared.validation, "test": tested}
    scores = {part: experiment.evaluate(part) for part, rows in parts.items() if rows is not None}
    names = [name for name in ("accuracy", "rmse", "mae", "r2") if name in scores["train"]]
    print(f"{'':10}{'rows':>10}" + "".join(f"{name:>12}" for name in names))
    for part, score in scores.items():
        figures = (format(score[name], ".1%" if name == "accuracy" else ".5g") for name in names)
        print(f"{part:10}{len(parts[part]):>10,}" + "".join(f"{f:>12}" for f in figures))


def _say(message: object, *_: Any) -> None:
    print("nblab:", *str(message).split(), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run the command. A refusal is one line on standard error, and the exit code says which."""
    with warnings.catch_warnings():
        warnings.showwarning = _say  # type: ignore[assignment]
        try:
            app(arguments, prog_name="nblab")
        except (ValueError, OSError, ArithmeticError) as problem:
            _say(problem)
            sys.exit(DIVERGED if isinstance(problem, nl.DivergenceError) else REFUSED)
