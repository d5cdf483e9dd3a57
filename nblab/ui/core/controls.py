"""Controls as plain values, and the control that suits an `Option`.

`widgets/core/controls.js` draws them for sheets, the editor and the explorer. `forms` draws them
with ipywidgets.
"""

import ast
from collections.abc import Iterable, Sequence
from typing import Any

from nblab.options import Option
from nblab.ui.core.typed_numbers import typed_number

Control = dict[str, Any]
"""It has a "kind", a "name", a "label" and a "value", and may have a "tip" or be "disabled"."""


def control(kind: str, name: str, label: str, value: Any = None, **more: Any) -> Control:
    """A "button", "switch", "text", "prompt", "number", "slider" or "stepper"."""
    return {"kind": kind, "name": name, "label": label, "value": value, **more}


def button(name: str, label: str, **more: Any) -> Control:
    """A button that calls the view's method `name`."""
    return control("button", name, label, **more)


def menu(name: str, label: str, choices: Sequence[Any], chosen: Any, **more: Any) -> Control:
    """A menu that sends the position of a choice, which can therefore be any value."""
    options = [str(choice)[:60] for choice in choices]
    return control("menu", name, label, list(choices).index(chosen), options=options, **more)


def value_menu(
    name: str, label: str, pairs: Iterable[Sequence[Any]], chosen: Any, **more: Any
) -> Control:
    """A menu of (value, text) pairs, which sends the value."""
    pairs = list(pairs)
    sends, options = [value for value, _ in pairs], [text for _, text in pairs]
    place = sends.index(chosen) if chosen in sends else -1
    return control("menu", name, label, place, options=options, sends=sends, **more)


def for_option(option: Option[Any], value: Any, label: str = "") -> Control:
    """The control that shows `value` and sets this option. Read its text with `parsed`."""
    name, label = option.name, label or _label_of(option)
    if option.kind is bool and not option.optional:
        return control("switch", name, label, value, tip=option.help)
    choices = option.choices or (True, False) * (option.kind is bool)
    if choices and not callable(value):
        pairs = [(None, "automatic")] * option.optional + [(each, str(each)) for each in choices]
        return value_menu(name, label, pairs, value, tip=option.help)
    text, hint = typed(value, option), "none" * option.optional
    if _is_number(option):
        return control("number", name, label, value, tip=option.help, hint=hint)
    # A function or a net cannot be typed in, so its field only shows it.
    fixed = typed(_literal(text, option), option) != text or callable(value)
    return control("text", name, label, text, tip=option.help, hint=hint, disabled=fixed)


def typed(value: Any, option: Option[Any]) -> str:
    """What a user would type for `value`."""
    if value is None:
        return ""
    if option.kind is str:
        return str(value)
    pair = isinstance(value, tuple) and len(value) > 1
    return ", ".join(map(repr, value)) if pair else getattr(value, "__name__", repr(value))


def parsed(text: str, option: Option[Any], label: str = "") -> Any:
    """The value that typed text stands for. What a number's field cannot read is a ValueError.

    >>> parsed("0,5", Option(1.0)), parsed("0,5", Option((0, 1)))
    (0.5, (0, 5))
    """
    if not _is_number(option):
        return _literal(text, option)
    if option.optional and text.strip().lower() in ("", "none"):
        return None
    return typed_number(text, label or _label_of(option), option.kind, "empty" * option.optional)


def _label_of(option: Option[Any]) -> str:
    return option.name.replace("_", " ").capitalize()


def _is_number(option: Option[Any]) -> bool:
    return option.kind in (int, float) and not option.convert


def _literal(text: str, option: Option[Any]) -> Any:
    """A Python literal, or else words, split at commas."""
    if not text.strip() and option.optional:
        return None
    if option.kind is str:
        return text
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError):
        words = [word.strip() for word in text.split(",")]
        return words if len(words) > 1 else words[0]
