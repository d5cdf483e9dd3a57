"""`nblab train`: a new net on a table, or more epochs for a saved experiment."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import nblab as nl
from nblab.cli import common_options, results, saved_commands, table_options
from nblab.cli.common_options import TargetKind
from nblab.cli.results import say

if TYPE_CHECKING:
    from nblab.data import Data
    from nblab.training.experiment import Experiment

_FOR_TABLES = ("target", "inputs", "ignore", "task", "hidden", "validation", "seed")
_TO_SCORE = {"empty_rows": "skip"}


@common_options.reads_tables
@common_options.trains(before="test")
def train(
    context: typer.Context,
    file: Annotated[str, Argument(help="A table, by path or URL, or a saved experiment.")],
    *,
    test: Annotated[str | None, Option(help="A second table to score.")] = None,
    predict: Annotated[str | None, Option(help="The table to predict. [default: FILE]")] = None,
    output: common_options.Output = None,
    save: Annotated[Path | None, Option(help="Save the experiment here (.nblab).")] = None,
    checkpoint: Annotated[
        int | None, Option(min=1, help="Also save after every so many epochs.")
    ] = None,
    trust: common_options.Trust = False,
    data: common_options.LeftOutRows = None,
) -> None:
    """Train a net on a table, or a saved one further, and print its scores."""
    for name, needed in (("predict", "output"), ("checkpoint", "save")):
        if _was_typed(context, name) and not _was_typed(context, needed):
            raise typer.BadParameter(f"it needs --{needed} too.", param_hint=f"--{name}")
    read = [not saved_commands.is_saved(file) and file, test, predict, data, output]
    results.refuse_bad_place("--output", output, [file, test, predict, data])
    results.refuse_bad_place("--save", save, read)
    experiment, how = described_by(context), table_options.arguments(context.params)
    asked = table_options.read(predict, how, like=experiment) if predict else _rows_of(experiment)
    if predict:  # A column that it lacks is refused now, not after a long run.
        experiment.prepared.preparation.layout.table(asked.frame, labelled=False)
    if checkpoint:
        experiment.use(nl.Checkpoint(save, every=checkpoint, data=data is None))
    saved_commands.run(experiment, context.params["epochs"], save, with_rows=data is None)
    if output:
        results.write_predictions(experiment.predict(asked.with_empty_rows().frame), output)


def described_by(context: typer.Context) -> "Experiment":
    """Build or load the experiment that the command's file and options describe."""
    given = context.params
    typed = {name for name in given if _was_typed(context, name)}
    is_saved = saved_commands.is_saved(given["file"])
    unsuited = _FOR_TABLES if is_saved else ("trust", "data")
    for option in (each for each in context.command.params if each.name in typed & {*unsuited}):
        raise typer.BadParameter(f"it is not for {given['file']}.", param_hint=option.opts[0])
    experiment = _from_a_file(given, typed) if is_saved else _on_a_table(given)
    if "patience" in typed or not is_saved:
        _stop_early(experiment, given["patience"])
    return experiment


def _from_a_file(given: dict[str, Any], typed: set[str]) -> "Experiment":
    experiment = saved_commands.experiment_in(Path(given["file"]), given["trust"], given["data"])
    for plugin in experiment.plugins:  # Only --save says where this run is written.
        plugin.assign(dict.fromkeys(plugin.stays_behind))
    if "learning_rate" in typed:
        experiment.learning_rate = given["learning_rate"]
    experiment.batch_size = given["batch_size"] or experiment.batch_size
    if given["test"]:
        how = table_options.arguments(given) | _TO_SCORE
        rows = table_options.read(given["test"], how, like=experiment)
        experiment.test = rows.choose(target=_rows_of(experiment).targets)
    return experiment


def _on_a_table(given: dict[str, Any]) -> "Experiment":
    layers, how = _whole_numbers(given["hidden"]), table_options.arguments(given)
    columns = (given[name] for name in ("target", "inputs", "ignore"))
    table = table_options.chosen(table_options.read(given["file"], how), *columns)
    task, test = TargetKind(given["task"]), given["test"]
    auto = task is TargetKind.auto
    classes = table_options.holds_classes(table) if auto else task is TargetKind.classes
    if test:
        test = table_options.read(test, how | _TO_SCORE, like=table).choose(target=table.targets)
    # They are printed as notes.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        experiment = nl.Experiment(
            nl.Net(nl.Input(), *map(nl.Tanh, layers), _output_layer(table, classes)),
            table,
            optimizer=nl.Adam(given["learning_rate"]),
            batch_size=given["batch_size"] or "auto",
            validation="auto" if given["validation"] is None else given["validation"],
            test=test,
            seed=given["seed"],
        )
    _describe(experiment, table)
    return experiment


def _was_typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def _rows_of(experiment: "Experiment") -> Any:
    from nblab.training.sources import current

    return current(experiment.data)


def _output_layer(data: "Data", classes: bool) -> Any:
    if not classes and any(data.frame[name].dtype.kind not in "biuf" for name in data.targets):
        raise ValueError(f"The target {data.targets} is not all numbers. Use --task classes.")
    return nl.Softmax() if classes else nl.Linear()


def _stop_early(experiment: "Experiment", patience: int) -> None:
    for plugin in experiment.plugins:
        if isinstance(plugin, nl.EarlyStopping):
            experiment.remove(plugin)
    if patience and experiment.prepared.validation is not None:
        experiment.use(nl.EarlyStopping(patience))


def _whole_numbers(sizes: str) -> list[int]:
    if not re.fullmatch(r"none|0|[1-9]\d*(, *[1-9]\d*)*", sizes):
        raise typer.BadParameter(f"write 32, 64,32 or none, not {sizes}.", param_hint="--hidden")
    return [] if sizes in ("none", "0") else [int(size) for size in sizes.split(",")]


def _describe(experiment: "Experiment", data: "Data") -> None:
    from nblab.data.target_leakage import leaking_inputs

    source: Any = data.source
    say(f"data     {source.name}: {len(data):,} rows, {len(data.header):,} columns")
    for note in experiment.notes:
        brief = re.sub(r"^Column '(.*)' is not learned from: it is", r"\1 is left out:", note)
        say(f"         {table_options.as_options(brief)}")
    labels = experiment.prepared.preparation.classes
    kind = "numbers" if labels is None else f"{len(labels):,} classes"
    say(f"target   {', '.join(map(str, data.targets))}, as {kind} (--task changes this)")
    for line in leaking_inputs(data, experiment.prepared.preparation):
        say(f"beware   {line}")
    sizes = "-".join(map(str, experiment.net.sizes().values()))
    say(f"net      {sizes}, {sum(array.size for array in experiment.weights.values()):,} weights")
