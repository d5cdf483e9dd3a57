"""Controls that stay in step with Python, and whole forms built from a part's options."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets
import traitlets

from nblab.options import Option, Part
from nblab.ui.core import theme
from nblab.ui.core.controls import for_option, parsed, typed
from nblab.ui.core.panels import Panel
from nblab.ui.core.typed_numbers import typed_number


class Binding:
    """Joins a control to a value in Python, both ways.

    A gesture calls `write`. If that is refused, `panel` says why and the control goes back.
    """

    def __init__(
        self, panel: Panel, control: Any, read: Callable[[], Any], write: Callable[[Any], object]
    ) -> None:
        self.control = control
        self._panel, self._read, self._write = panel, read, write
        # Per thread: a gesture can arrive while the training thread is moving the control.
        self._refreshing = threading.local()
        self.refresh()
        control.observe(self._moved, "value")

    def refresh(self) -> None:
        """Show the value that Python has, without taking that for a gesture."""
        self._refreshing.now = True
        try:
            self.control.value = self._read()
        finally:
            self._refreshing.now = False

    def _moved(self, change: Any) -> None:
        if not getattr(self._refreshing, "now", False):
            self._panel.attempt(partial(self._write, change.new))
            self.refresh()


class SliderBinding(Binding):
    """A binding for a slider whose value Python also moves.

    In the page, a slider that reports continuously also reports each value that it is given,
    rounded to its own step, and merely watching would then change a run. So it reports
    continuously only while it is held, and meanwhile it is given nothing.
    """

    def __init__(
        self, panel: Panel, control: Any, read: Callable[[], Any], write: Callable[[Any], object]
    ) -> None:
        control.continuous_update = False
        super().__init__(panel, control, read, write)
        panel.sensor.observe(self._held, "held")

    def refresh(self) -> None:
        if not self.control.continuous_update:
            super().refresh()

    def _held(self, change: Any) -> None:
        self.control.continuous_update = change.new == self.control.description
        self.refresh()


def _as_text(value: Any, widget: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else "" if value is None else str(value)


class NumberField(ipywidgets.Text):
    """Its `value` is a number or None, or else the text that was just typed, for `number` to read.

    The browser's own number field drops a comma, and ipywidgets' clamps and rounds in silence.
    """

    value = traitlets.Any("").tag(sync=True, to_json=_as_text)
    continuous_update = traitlets.Bool(False).tag(sync=True)

    def number(self, kind: type = float, empty: str = "") -> Any:
        """If it may be left empty, which gives None, then `empty` says what that stands for."""
        text = _as_text(self.value, self).strip().lower()
        if empty and text in ("", empty, empty.partition(" ")[0]):
            return None
        return typed_number(self.value, self.description, kind, empty and f"empty for {empty}")


def labelled(kind: Any, label: str, tip: str, **traits: Any) -> Any:
    """An ipywidgets control of class `kind`, with a label and a tooltip."""
    tooltip = "tooltip" if kind.class_traits().get("tooltip") else "description_tooltip"
    return kind(description=label, **{tooltip: tip}, **traits)


class Form(Panel):
    """One control for each option of a part, by name in `controls`."""

    def __init__(self, part: Part) -> None:
        super().__init__()
        self._bindings = {name: self._bind(part, option) for name, option in part.options.items()}
        self.controls = {name: binding.control for name, binding in self._bindings.items()}
        self.fill(theme.box("fields", *self.controls.values()))
        self.on_close(part.observe(self._refresh))

    def _refresh(self, event: str) -> None:
        for binding in self._bindings.values():
            binding.refresh()

    def _bind(self, part: Part, option: Option[Any]) -> Binding:
        read, write = partial(getattr, part, option.name), partial(setattr, part, option.name)
        control = for_option(option, read())
        make = partial(labelled, label=control["label"], tip=control["tip"])
        if control["kind"] == "menu":
            # Wrapped in tuples, since to a Dropdown None means that nothing is chosen.
            pairs = zip(control["options"], zip(control["sends"]), strict=True)
            menu = make(ipywidgets.Dropdown, options=list(pairs))

            def shown() -> tuple[Any] | None:
                return (read(),) if read() in control["sends"] else None

            return Binding(self, menu, shown, lambda chosen: write(*chosen))
        if control["kind"] == "switch":
            return Binding(self, make(ipywidgets.Checkbox, indent=False), read, write)
        if control["kind"] == "number":
            empty = control["hint"]
            field = make(NumberField, placeholder=empty)
            return Binding(self, field, read, lambda _: write(field.number(option.kind, empty)))
        text = make(ipywidgets.Text, continuous_update=False, placeholder=control["hint"])
        text.disabled = control["disabled"]
        return Binding(
            self, text, lambda: typed(read(), option), lambda words: write(parsed(words, option))
        )
