"""Gestures on the data: where it comes from, its target and inputs, and its chain of plugins."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nblab.data import Data
from nblab.data.file_source import Source, read
from nblab.data.plugins import Tokens
from nblab.data.protocols import RowSource
from nblab.data.reading.context import FileError
from nblab.data.samples import Sample
from nblab.data.text import Text
from nblab.options import Option, check
from nblab.ui.core.controls import parsed
from nblab.ui.core.queries import plugins_of, source_of
from nblab.ui.core.reading_options import offers, parsed_options, read_again
from nblab.ui.editor import palette
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import redrawing
from nblab.ui.editor.gestures import Ids, split, undoable

_SHARE: Option[Any] = Option(None, kind=float)


class ReadingError(ValueError):
    """A refused file. `retry` tells the page how to ask for it again with other options."""

    def __init__(self, message: str, retry: dict[str, Any]) -> None:
        super().__init__(message)
        self.retry = retry


@contextmanager
def asking(typed: str, gesture: str, gives: str, /, **values: Any) -> Iterator[None]:
    """If a file is refused inside, `gesture` may be tried with other options than those `typed`.

    It takes `values`, and the options under the name `gives`.
    """
    try:
        yield
    except FileError as refusal:
        call = {"gesture": gesture, "values": values, "gives": gives}
        retry = call | {"typed": typed, "offers": offers(typed, refusal.choices)}
        raise ReadingError(str(refusal), retry) from None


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


def is_text(data: Any) -> bool:
    """A `Text`, or the table and plugin that one comes back from a file as."""
    return any(isinstance(plugin, Tokens) and plugin.running for plugin in plugins_of(data))


def take_text(draft: Draft, name: str) -> str:
    make, context, _ = palette.TEXTS[check("The text", "name", name, choices=[*palette.TEXTS])]
    return _take(draft, Text(make(), context))


def _take(draft: Draft, data: Data) -> str:
    """Other rows, with the plugins that the last ones had."""
    if draft.path:
        raise ValueError("The data belongs to the whole net. Step out first.")
    if not (is_text(data) or is_text(draft.setup.data)):  # A text and a table share none.
        data = data.with_plugins(*plugins_of(draft.setup.data))
    draft.change(data=data)
    return "data"


def take_sample(draft: Draft, name: str, **arguments: Any) -> str:
    if name not in (makers := palette.sample_makers()):
        raise ValueError(f"There is no sample {name!r:.40}. There are {', '.join(makers)}.")
    return _take(draft, makers[name](**arguments))


@undoable
def choose_data(draft: Draft, source: str, options: str = "") -> Ids:
    """Take "sample:iris", "text:prose" or "file:path or URL".

    A file's last column is the target at first.
    """
    kind, name = split(source)
    if kind == "sample":
        return [take_sample(draft, name)]
    if kind == "text":
        return [take_text(draft, name)]
    with asking(options, "choose_data", "options", source=source):
        return [_take(draft, _with_a_target(read(name, **parsed_options(options))))]


def _with_a_target(data: Data) -> Data:
    return data if data.targets else data.choose(target=data.header[-1])


def sample_arguments(source: Sample) -> dict[str, Any]:
    """All of them, with the defaults."""
    declared = inspect.signature(palette.sample_makers()[source.name]).parameters
    return {name: each.default for name, each in declared.items()} | source.arguments


def set_option(draft: Draft, name: str, value: Any) -> Ids:
    """Columns are given by their positions."""
    data = draft.setup.data
    source = source_of(data)
    if name == "validation":
        share = (
            parsed(value.replace("auto", ""), _SHARE, "Held out")
            if isinstance(value, str)
            else value
        )
        if share is not None:
            share = check("The data", name, share, kind=float, range=(0, 1), without=[1])
        draft.change(validation="auto" if share is None else share)
    elif name == "context" and isinstance(data, Text) and is_text(data):
        context = (
            parsed(value, Option(data.context), "Context") if isinstance(value, str) else value
        )
        vocabulary = next(p.vocabulary for p in data.plugins if isinstance(p, Tokens))
        same = {"tokens": data.tokens, "encoding": data.encoding}
        _take(draft, Text(data.given, context, vocabulary=vocabulary, **same))
    elif name == "targets":
        draft.change(data=data.choose(target=[data.header[number] for number in value]))
    elif name == "inputs":
        draft.change(data=data.choose(inputs=[data.header[number] for number in value]))
    elif name == "reading" and isinstance(source, Source):
        with asking(value, "set_option", "value", block="data", name=name):
            _take(draft, _with_a_target(read_again(data, value)))
    elif isinstance(source, Sample) and name in sample_arguments(source):
        like = Option(sample_arguments(source)[name])
        typed = parsed(value, like, name.capitalize()) if isinstance(value, str) else value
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
