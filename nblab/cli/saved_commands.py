"""The commands for saved files: `show`, `predict` and `resume`."""

import warnings
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import nblab as nl
from nblab.cli import common_options, results, table_options
from nblab.cli.results import say

if TYPE_CHECKING:
    from nblab.training.experiment import Experiment

_AS_OPTIONS = {
    "load it with trust=True": "add --trust",
    "Open it with nl.load(path, data=…) to go on from where it was, or set exp.data.": (
        "Give them with --data."
    ),
}


def is_saved(file: str) -> bool:
    """Whether it is a saved experiment: by its suffix, or by the members of the zip."""
    if file.lower().endswith(".nblab"):
        return True
    try:
        with zipfile.ZipFile(Path(file).expanduser()) as archive:
            return "nblab.json" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def with_option_names(refusal: object) -> str:
    text = str(refusal)
    for python, option in _AS_OPTIONS.items():
        text = text.replace(python, option)
    return text


def experiment_in(file: Path, trust: bool, data: str | None = None) -> "Experiment":
    if not isinstance(thing := nl.load(file, trust, data=data), nl.Experiment):
        raise ValueError(f"{file} holds a {type(thing).__name__} with no experiment around it.")
    return thing


def run(experiment: "Experiment", epochs: int, save: Path | None, *, with_rows: bool) -> None:
    """Train, save and score. An interrupted run is saved too, so that it can be resumed."""
    try:
        experiment.train(epochs)
    except KeyboardInterrupt:
        if save:
            save = _save(experiment, save, with_rows)
            say(f"{experiment.status} To go on: nblab resume {save}")
        raise
    results.keep_the_best(experiment)
    if save:
        save = _save(experiment, save, with_rows)
    say(f"training {experiment.status}\n")
    results.report(experiment)
    if save:
        say(f"\nSaved the experiment to {save}.")


def _save(experiment: "Experiment", file: Path, with_rows: bool) -> Path:
    """Save, and return the path used. With checkpoints, their backup and conflict rules apply."""
    from nblab.sharing import autosave

    if not any(isinstance(each, nl.Checkpoint) and each.path for each in experiment.plugins):
        nl.save(experiment, file, with_rows)
        return file
    if message := autosave.save(experiment, experiment, file, with_rows):
        warnings.warn(message, stacklevel=1)
    used = autosave.destination(experiment, file)
    return file if used == file.expanduser().resolve() else used


def resume(
    file: common_options.Saved,
    *,
    trust: common_options.Trust = False,
    data: common_options.LeftOutRows = None,
) -> None:
    """Finish a run that was interrupted or killed, and save it in the same file."""
    experiment = experiment_in(file, trust, data)
    if not experiment.epochs_left:
        say(f"The run ended at epoch {experiment.epoch:,}. To train on, use nblab train {file}.")
        return
    say(f"resuming after epoch {experiment.epoch:,}, with {experiment.epochs_left:,} to go")
    run(experiment, experiment.epochs_left, file, with_rows=data is None)


@common_options.reads_tables
def predict(
    context: typer.Context,
    file: common_options.Saved,
    table: Annotated[str, Argument(help="The rows to predict: a path or a URL.")],
    *,
    output: common_options.Output = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Give each class's probability.")
    ] = False,
    trust: common_options.Trust = False,
) -> None:
    """Predict each row of a table. Without --output, the answers are printed as CSV."""
    results.refuse_bad_place("--output", output, [file, table])
    experiment = experiment_in(file, trust)
    rows = table_options.read(table, table_options.arguments(context.params), like=experiment)
    answers = experiment.predict(rows.frame, probabilities)
    if output:
        results.write_predictions(answers, output)
    else:
        from nblab.data.writing import as_csv

        say(as_csv(answers).rstrip("\n"))


def show(
    file: common_options.Saved,
    *,
    code: Annotated[bool, Option("--code", help="Print the Python that makes it again.")] = False,
    trust: common_options.Trust = False,
) -> None:
    """Say what a saved file holds."""
    thing = nl.load(file, trust)
    if code:
        from nblab.blocks.nodes import Node

        say(nl.to_code(nl.Net(thing) if isinstance(thing, Node) else thing).rstrip("\n"))
    elif not isinstance(thing, nl.Experiment):
        say(repr(thing))
    else:
        left = f", {thing.epochs_left:,} short of its goal" if thing.epochs_left else ""
        say(f"data      {thing.data!r}\nnet       {thing.net!r}")
        say(f"optimizer {thing.optimizer!r}, batches of {thing.batch_size or 'all rows'}")
        say(f"plugins   {', '.join(map(repr, thing.plugins)) or 'none'}")
        say(f"run       epoch {thing.epoch:,}{left}; {len(thing.journal):,} changes in the journal")
        shown = [
            f"{name.replace('_', ' ') if '_' in name else f'training {name}'} {value:.4g}"
            for name, value in thing.latest.items()
            if name.endswith(("error", "accuracy")) and value == value
        ]
        say(f"latest    {', '.join(shown) or 'none'}")
