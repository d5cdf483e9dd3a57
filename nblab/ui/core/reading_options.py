"""The arguments of `nl.read` as the Lab and the Explorer show and change them."""

import ast
from typing import Any

from nblab.data import Data
from nblab.data.file_source import Source, read
from nblab.data.reading.context import Choices
from nblab.ui.core.controls import Control, value_menu

_CHOSEN_BY_CLICKS = ("target", "inputs")
_OF_ONE_SHEET = ("header", "lines", "rows", "columns", "text")


def parsed_options(typed: str) -> dict[str, Any]:
    """Keyword arguments as typed, with plain values only. Nothing is run.

    >>> parsed_options('decimal=",", rows=(0, 10)')
    {'decimal': ',', 'rows': (0, 10)}
    """
    try:
        match ast.parse(f"read({typed})", mode="eval").body:
            case ast.Call(func=ast.Name(), args=[], keywords=given) if all(k.arg for k in given):
                return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in given}
    except (SyntaxError, ValueError, TypeError):
        pass
    raise ValueError(f'Write reading options as in decimal=",", sheet="2024", not as {typed}.')


def typed_options(arguments: dict[str, Any]) -> str:
    """The reverse of `parsed_options`, for those that are typed rather than clicked."""
    shown = (name for name in arguments if name not in _CHOSEN_BY_CLICKS)
    return ", ".join(f"{n}={arguments[n]!r}" for n in shown if _can_be_typed(arguments[n]))


def _can_be_typed(value: Any) -> bool:
    try:
        ast.literal_eval(repr(value))
    except (SyntaxError, ValueError):
        return False
    return True


def offers(typed: str, choices: Choices) -> list[tuple[str, str]]:
    """For each choice: its words, and the options to type for it on top of those `typed`.

    >>> offers("sheet=1", {"Day first": {"dayfirst": True}})
    [('Day first', 'sheet=1, dayfirst=True')]
    """
    given = parsed_options(typed)
    return [(words, typed_options(given | more)) for words, more in choices.items()]


def sheet_menu(source: Source) -> Control | None:
    """A menu that sends the options to type for each of a file's sheets, if it has several."""
    if len(source.sheets) < 2:
        return None
    shared = {name: v for name, v in source.arguments.items() if name not in _OF_ONE_SHEET}
    typed = {sheet: typed_options(shared | {"sheet": sheet}) for sheet in source.sheets}
    pairs = [(options, sheet) for sheet, options in typed.items()]
    tip = "Which of the file's tables is read."
    return value_menu("reading", "Sheet", pairs, typed.get(str(source.sheet)), tip=tip)


def read_again(data: Data, typed: str) -> Data:
    """The file of `data` with other options, and as far as can be the same columns and plugins."""
    source, given = data.source, parsed_options(typed)
    assert isinstance(source, Source)
    untyped = {name: v for name, v in source.arguments.items() if not _can_be_typed(v)}
    arguments = {name: v for name, v in untyped.items() if name not in _CHOSEN_BY_CLICKS}
    fresh = read(source.location, **arguments | given)
    assert isinstance(fresh.source, Source)
    names = {name: name for name in fresh.header}
    if fresh.source.sheet == source.sheet and len(fresh.header) == len(data.header):
        # Another header or encoding may have given a column another name.
        pairs = zip(data.header, fresh.header, strict=True)
        names |= {old: new for old, new in pairs if old not in names and new not in data.header}
    targets, inputs = ([names[n] for n in old if n in names] for old in (data.targets, data.inputs))
    if targets and "target" not in given:
        fresh = fresh.choose(target=targets)
    alike = inputs or (targets and not data.inputs)
    if data.inputs_were_chosen and alike and "inputs" not in given:
        fresh = fresh.choose(inputs=[name for name in inputs if name not in fresh.targets])
    return fresh.with_plugins(*data.plugins)
