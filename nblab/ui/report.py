"""Files for people who have no notebook: a picture of anything, and a report of an experiment."""

import base64
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ipywidgets import Widget

from nblab import atomic
from nblab.data import Data
from nblab.data.plugins import Tokens
from nblab.data.streams.stream import Stream
from nblab.data.target_leakage import leaking_inputs
from nblab.search.baselines import quick_baselines
from nblab.sharing.codegen.to_code import to_code
from nblab.sharing.pictures import Montage, shortened
from nblab.training.experiment import Experiment
from nblab.training.sources import current
from nblab.ui import catalogue, default_views
from nblab.ui.core import bundler, cell_widgets, queries
from nblab.ui.core.passages import TextTable
from nblab.ui.core.saved_pictures import montage_of

MOST_ROWS = 60
"""Of each table in a report."""

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_FOR_PLAYING = {"Doctor", "Error surface", "Try a row", "Worksheet"}
_SCORES = {"accuracy": "accuracy", "rmse": "error (RMSE)", "mae": "mean error", "r2": "R²"}


def picture(thing: Any, path: str | os.PathLike[str], view: str | None = None) -> None:
    """Write a ".png" or ".svg" of a view, or of anything that shows one: a net, data, a layer.

    Of an experiment, `view` chooses one by its title in the Lab, such as "Net" or "Error".
    """
    path = Path(path)
    if path.suffix.lower() not in (".png", ".svg"):
        raise ValueError(f"A picture's file ends in .png or .svg, but this one is {path.name!r}.")
    with _widget_for(thing, view) as widget:
        montage = montage_of(widget)
    atomic.write_bytes(
        path, montage.png() if path.suffix.lower() == ".png" else montage.svg().encode()
    )


@contextmanager
def _widget_for(thing: Any, title: str | None) -> Iterator[Any]:
    if title is None and isinstance(thing, Widget):
        yield thing
        return
    if title is None:
        widget = default_views.view(thing)
    elif not isinstance(thing, Experiment):
        raise ValueError(f"view= chooses among an experiment's views, but this is {thing!r:.60}.")
    elif title not in (titles := _titles(thing)):
        raise ValueError(f"This experiment has no view {title!r}. It has {', '.join(titles)}.")
    else:
        widget = catalogue.VIEWS[title].make(thing)
    if widget is None:
        raise ValueError(
            "A picture can be made of a view, an experiment, a net, data, a block or a plugin, "
            f"but this is {thing!r:.60}."
        )
    try:
        yield widget
    finally:
        cell_widgets.discard(widget)


def _titles(experiment: Experiment) -> list[str]:
    return [title for title, entry in catalogue.VIEWS.items() if entry.suits(experiment)]


def report(experiment: Experiment, path: str | os.PathLike[str], title: str | None = None) -> None:
    """Write one HTML file that needs no other: scores, plots, the net, the data and the code."""
    if not isinstance(experiment, Experiment):
        raise ValueError(f"A report is of an Experiment, but this is {experiment!r:.60}.")
    targets = experiment.prepared.preparation.layout.targets
    if experiment.prepared.preparation.tokens.predicts_next:
        targets = ("the next token",)
    title = title or shortened(f"Predicting {', '.join(targets)}" if targets else "Experiment", 80)
    sections = {
        "Scores": _scores(experiment),
        "Pictures": "".join(_images(experiment)),
        "Net": _layers(experiment),
        "Training": _training(experiment),
        "Data": _data(experiment),
        "Code": f"<pre>{escape(to_code(experiment))}</pre>",
    }
    body = "".join(f"<h2>{name}</h2>\n{html}\n" for name, html in sections.items() if html)
    status = f"Epoch {experiment.epoch:,}, after {experiment.steps:,} steps."
    page = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{bundler.style('report.css')}</style>\n"
        f"<h1>{escape(title)}</h1>\n<p>{status}</p>\n{body}"
        f"<footer>Made with nblab {version('nblab-notebook')}.</footer>\n</html>\n"
    )
    atomic.write_bytes(path, page.encode(errors="replace"))


def _table(header: Sequence[Any], rows: Iterable[Sequence[Any]], look: str = "") -> str:
    titles, *lines = ([shortened(each, 200) for each in row] for row in (header, *rows))
    more = f"<p>and {len(lines) - MOST_ROWS:,} more</p>" * (len(lines) > MOST_ROWS)
    return TextTable(titles, lines[:MOST_ROWS], look).html() + more


def _scores(experiment: Experiment) -> str:
    parts = {"training": "train"}
    parts |= {"validation": "validation"} if experiment.prepared.validation is not None else {}
    parts |= {"test": "test"} if experiment.test is not None else {}
    try:
        scores = {caption: experiment.evaluate(part) for caption, part in parts.items()}
        if experiment.predictor.usual_rows == "out-of-fold":
            scores["out-of-fold"] = experiment.evaluate()
        last = list(parts)[-1]
        unmatched = last == "training" or queries.answers_by_step(experiment)
        baselines = {} if unmatched else quick_baselines(experiment, parts[last])
    except ValueError as problem:
        return f"<p>{escape(str(problem))}</p>"
    if "test" in scores and scores["test"].rows == "training":
        scores[last := "test, all trained on"] = scores.pop("test")
    scores |= {f"{last}, by the baseline “{name}”": found for name, found in baselines.items()}
    leaks = leaking_inputs(current(experiment.data), experiment.prepared.preparation)
    names = list(scores["training"])
    rows = [
        [part, *(format(found[name], ".1%" if name == "accuracy" else ".4g") for name in names)]
        for part, found in scores.items()
    ]
    table = _table(["rows", *(_SCORES.get(name, name) for name in names)], rows, "figures")
    return table + "".join(f"<p>{escape(line)}</p>" for line in leaks)


def _images(experiment: Experiment) -> Iterator[str]:
    """The plots of each view that suits, without the settings and remarks around them."""
    for title in (title for title in _titles(experiment) if title not in _FOR_PLAYING):
        with _widget_for(experiment, title) as widget:
            figures = montage_of(widget).figures
        plots = [figure for figure in figures if figure.axes or title == "Sample text"]
        for montage in (Montage([plot]) for plot in plots):
            source = f"data:image/png;base64,{base64.b64encode(montage.png()).decode()}"
            yield f'<img alt="{escape(title)}" width="{montage.width}" src="{source}">\n'


def _layers(experiment: Experiment) -> str:
    net, sizes = experiment.net, experiment.net.sizes()
    rows = [
        (
            layer.name,
            repr(layer),
            sizes[str(layer.name)],
            ", ".join(
                f"{link.source.name} by {link.synapse!r}"
                for link in net.links
                if link.target is layer
            ),
        )
        for layer in net.layers
    ]
    return _table(["layer", "block", "units", "fed from"], rows)


def _training(experiment: Experiment) -> str:
    facts = [
        ("optimizer", repr(experiment.optimizer)),
        ("learning rate now", f"{experiment.learning_rate:.4g}"),
        *([] if experiment.predictor.plan.learners else [("loss", repr(experiment.loss))]),
        ("batch size", experiment.batch_size or "all rows"),
        *(("plugin", repr(plugin)) for plugin in experiment.plugins),
        *((f"epoch {e.epoch:,.6g}", e.label) for e in experiment.journal if e.step and e.label),
    ]
    return _table([], facts)


def _data(experiment: Experiment) -> str:
    """How each column was treated."""
    data, prepared = current(experiment.data), experiment.prepared
    notes = "".join(f"<p>{escape(note)}</p>" for note in experiment.notes[:MOST_ROWS])
    if not isinstance(data, Data | Stream):
        return f"<p>{escape(repr(data))}</p>{notes}"
    columns = ["role", "kind", "gaps", "treatment"]
    held_out = 0 if prepared.validation is None else len(prepared.validation)
    size = f"<p>{len(data):,} rows, with {held_out:,} for validation.</p>"
    if queries.takes_tokens(experiment) and not any(isinstance(p, Tokens) for p in data.plugins):
        data = data | Tokens()  # The net asked for these, which the data alone does not know.
    return size + _table(["column", *columns], data.treatment()[columns].itertuples()) + notes
