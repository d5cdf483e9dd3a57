"""Gestures on the data: where it comes from, its target and inputs, and its chain of plugins."""

import inspect
from typing import Any

from nblab.data import Data
from nblab.data.file_source import Source, read
from nblab.data.protocols import RowSource
from nblab.data.samples import Sample
from nblab.options import Option, check
from nblab.ui.core.controls import parsed
from nblab.ui.core.queries import plugins_of, source_of
from nblab.ui.core.uploads import reading_options
from nblab.ui.editor import palette
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import redrawing
from nblab.ui.editor.gestures import Ids, split, undoable

_PLAIN: Option[Any] = Option(None, help="Reads any literal.")


def chain(draft: Draft) -> list[Any]:
    data = draft.setup.data
    if data is None:
        raise ValueError("A pre-processing plugin works on data. Add a sample or a file first.")
    if not isinstance(data, RowSource):
        raise ValueError(f"A {type(data).__name__} takes no pre-processing plugins here.")
    return list(plugins_of(data))


def rechain(draft: Draft, plugins: list[Any], *, keep_places: bool = False) -> None:
    draft.change(data=draft.setup.data.with_plugins(*plugins))
    if not keep_places:  # A step is known by its position, so the row is laid out anew.
        with redrawing(draft.net) as drawing:
            drawing.places = {k: v for k, v in drawing.places.items() if split(k)[0] != "step"}


def _take(draft: Draft, data: Data) -> str:
    """Other rows, with the plugins that the last ones had."""
    if draft.path:
        raise ValueError("The data belongs to the whole net. Step out first.")
    draft.change(data=data.with_plugins(*plugins_of(draft.setup.data)))
    return "data"


def take_sample(draft: Draft, name: str, **arguments: Any) -> str:
    if name not in (makers := palette.sample_makers()):
        raise ValueError(f"There is no sample {name!r:.40}. There are {', '.join(makers)}.")
    return _take(draft, makers[name](**arguments))


@undoable
def choose_data(draft: Draft, source: str, options: str = "") -> Ids:
    """Take "sample:iris" or "file:path or URL". A file's last column is the target at first."""
    kind, name = split(source)
    if kind == "sample":
        return [take_sample(draft, name)]
    data = read(name, **reading_options(options))
    return [_take(draft, data if data.targets else data.choose(target=data.header[-1]))]


def sample_arguments(source: Sample) -> dict[str, Any]:
    """All of them, with the defaults."""
    declared = inspect.signature(palette.sample_makers()[source.name]).parameters
    return {name: each.default for name, each in declared.items()} | source.arguments


def set_option(draft: Draft, name: str, value: Any) -> Ids:
    """Columns are given by their positions."""
    data = draft.setup.data
    source = source_of(data)
    if name == "validation":
        share = parsed(value, _PLAIN) if isinstance(value, str) else value
        if share not in (None, "auto"):
            share = check("The data", name, share, kind=float, range=(0, 1), without=[1])
        draft.change(validation="auto" if share is None else share)
    elif name == "targets":
        draft.change(data=data.choose(target=[data.header[number] for number in value]))
    elif name == "inputs":
        draft.change(data=data.choose(inputs=[data.header[number] for number in value]))
    elif name == "reading" and isinstance(source, Source):
        fresh = read(source.location, **reading_options(value))
        kept = [name for name in data.targets if name in fresh.header] or fresh.header[-1]
        _take(draft, fresh if fresh.targets else fresh.choose(target=kept))
    elif isinstance(source, Sample) and name in sample_arguments(source):
        typed = parsed(value, _PLAIN) if isinstance(value, str) else value
        take_sample(draft, source.name, **source.arguments | {name: typed})
        if source.choice:
            draft.change(data=draft.setup.data.choose(**source.choice))
    else:
        raise ValueError(f"This data has no setting {name!r:.40}.")
    return ["data"]


@undoable
def move_plugin(draft: Draft, block: str, by: int) -> Ids:
    """Make a pre-processing plugin act earlier (-1) or later (1)."""
    plugins, position = chain(draft), int(split(block)[1])
    wanted = min(max(position + by, 0), len(plugins) - 1)
    plugins.insert(wanted, plugins.pop(position))
    rechain(draft, plugins, keep_places=True)
    return [f"step:{wanted}"]
