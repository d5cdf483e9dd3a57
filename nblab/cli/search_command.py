"""`nblab search`: many nets on a table, here or on a cluster, and the best of them."""

import re
from contextlib import nullcontext, suppress
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import nblab as nl
from nblab.cli import common_options, results, train_command
from nblab.cli.results import say

if TYPE_CHECKING:
    from nblab.search.population import Population

_SHOWN = 10
_SECONDS_TO_CONNECT = 10
_WORDS = {"none": None, "true": True, "false": False}


@common_options.reads_tables
@common_options.trains(before="trust")
def search(
    context: typer.Context,
    file: Annotated[str, Argument(help="A table, by path or URL, or a saved experiment.")],
    *,
    vary: Annotated[
        list[str] | None,
        Option(help="NAME=A,B,C or NAME=LOW:HIGH or NAME=LOW:HIGH:log. Repeatable."),
    ] = None,
    samples: Annotated[int | None, Option(min=1, help="Try only so many settings.")] = None,
    seeds: Annotated[int | None, Option(min=1, help="Runs of each setting.")] = None,
    folds: Annotated[int | None, Option(min=2, help="Cross-validate on so many folds.")] = None,
    halve: Annotated[bool, Option("--halve", help="Drop the worse half again and again.")] = False,
    workers: Annotated[int | None, Option(min=1, help="Threads. [default: one a core]")] = None,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address.")] = None,
    folder: Annotated[
        Path | None, Option(help="Keep progress here, so that the same command resumes.")
    ] = None,
    table: Annotated[
        Path | None, Option("--results", help="Write every member's scores (.csv or .xlsx).")
    ] = None,
    save: Annotated[Path | None, Option(help="Save the best experiment here (.nblab).")] = None,
    test: Annotated[str | None, Option(help="A second table, to score the best on.")] = None,
    trust: common_options.Trust = False,
    data: common_options.LeftOutRows = None,
) -> None:
    """Train many nets with other settings or seeds, and rank them by validation error."""
    space, epochs = dict(map(varied, vary or ())), context.params["epochs"]
    if len(space) < len(vary or ()):
        raise typer.BadParameter("a name is given twice.", param_hint="--vary")
    if folds and context.params["validation"] is not None:
        raise typer.BadParameter("--folds takes its place.", param_hint="--validation")
    results.refuse_bad_place("--results", table, [file, test, data])
    results.refuse_bad_place("--save", save, [file, test, data, table])
    experiment = train_command.described_by(context)
    with _client(scheduler) as executor:
        where = {"workers": workers, "executor": executor, "folder": folder}
        population = nl.Population(
            experiment, space, seeds=seeds, samples=samples, folds=folds, **where
        )
        say(f"search   {len(population):,} members{f', {folds} folds each' * bool(folds)}")
        if population.score == "error" and experiment.predictor.has_target:
            say(
                "note     With no validation rows, the training error ranks, and it rewards "
                "overfitting. Give --folds 5."
            )
        try:
            population.halve(epochs) if halve else population.train(epochs)
        except KeyboardInterrupt:
            _show(population)
            say("The same command goes on from here." if folder else "--folder would keep this.")
            raise
    _show(population)
    if table:
        nl.write(population.results.reset_index(), table)
        say(f"Wrote {len(population):,} rows to {table}.\n")
    if not population.ranking:
        raise nl.DivergenceError(f"No member has a score. {population.results['note'].iloc[0]}")
    if folds:
        _show_baselines(population)
    results.keep_the_best(best := population.best)
    if save:
        nl.save(best, save, data is None)
    say(f"best     {best.name}{', trained again on all the rows' * bool(folds)}\n")
    results.report(best)
    if save:
        say(f"\nSaved it to {save}.")


def _client(address: str | None) -> Any:
    if not address:
        return nullcontext()
    from nblab.search.executors.dask_executor import client_class

    return client_class()(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)


def _show(population: "Population") -> None:
    table = population.results.drop(columns="note")
    say(f"training {population.status}\n")
    say(table.head(_SHOWN).reset_index().to_string(index=False, float_format="{:.4g}".format))
    say(f"and {len(table) - _SHOWN:,} more\n" if len(table) > _SHOWN else "")


def _show_baselines(population: "Population") -> None:
    from nblab.search.baselines import quick_baselines

    folds = list(map(quick_baselines, population.splits()))
    errors = {name: fmean(fold[name]["rmse"] for fold in folds) for name in folds[0]}
    if said := ", ".join(f"{name} {error:.4g}" for name, error in errors.items()):
        say(f"The baselines' validation error on the same folds: {said}.\n")


def varied(typed: str) -> tuple[str, Any]:
    """
    >>> varied("hidden=none,8,16-16"), varied("optimizer=adam,sgd")
    (('hidden', [(), (8,), (16, 16)]), ('optimizer', [Adam(), SGD()]))
    >>> varied("learning-rate=1e-4:0.1:log"), varied("batch_size=16,none")
    (('learning_rate', Between(0.0001, 0.1, log=True)), ('batch_size', [16, None]))
    """
    name, _, values = (part.strip() for part in typed.partition("="))
    name = name if "." in name else name.replace("-", "_")
    if found := re.fullmatch(r"([^:,]+):([^:,]+)(:log)?", values):
        return name, nl.Between(_value("", found[1]), _value("", found[2]), log=bool(found[3]))
    if not (name and values) or ":" in values:
        advice = f"write hidden=8,32 or learning_rate=0.001:0.1:log, not {typed}."
        raise typer.BadParameter(advice, param_hint="--vary")
    return name, [_value(name, word.strip()) for word in values.split(",")]


def _value(name: str, word: str) -> Any:
    if name == "hidden" and re.fullmatch(r"none|\d+(-\d+)*", word):
        return tuple(map(int, re.findall(r"\d+", word)))
    if name in ("optimizer", "loss"):
        base, parts = getattr(nl, name.title()), nl.Optimizer.registry.items()
        kinds = {n.lower(): kind for n, kind in parts if issubclass(kind, base)}
        if word.lower() not in kinds:
            raise typer.BadParameter(f"{word} is not one of {', '.join(kinds)}.", param_hint=name)
        return kinds[word.lower()]()
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    return _WORDS.get(word.lower(), word)
