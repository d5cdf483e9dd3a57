"""A view's settings. Each is declared once, and is both an attribute and a control in the page."""

from collections.abc import Callable, Sequence
from typing import Any

from nblab.options import Option
from nblab.ui.core.controls import Control, for_option, menu, parsed


class Setting:
    """A field to type in, or a switch if it is a bool. Keywords are those of `Option`."""

    def __init__(self, label: str, default: Any = None, **allowed: Any) -> None:
        self.label, self.option = label, Option(default, **allowed)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = self.option.name = name

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        return self if view is None else self.read(view)

    def __set__(self, view: Any, value: Any) -> None:
        view.set(**{self.name: value})

    def read(self, view: Any) -> Any:
        return view.chosen.get(self.name, self.option.default)

    def checked(self, view: Any, value: Any) -> Any:
        return self.option.checked(value, type(view).__name__)

    def received(self, view: Any, sent: Any) -> Any:
        """The value that the page means by `sent`."""
        return parsed(sent, self.option, self.label) if isinstance(sent, str) else sent

    def control(self, view: Any) -> Control | None:
        return for_option(self.option, self.read(view), self.label) | {"hint": "auto"}


class Slider(Setting):
    """A number within `range`."""

    def __init__(self, label: str, default: Any, *, step: float = 1, **allowed: Any) -> None:
        super().__init__(label, default, **allowed)
        self.step = step

    def control(self, view: Any) -> Control:
        low, high = self.option.range
        slider = {"kind": "slider", "low": low, "high": high, "step": self.step}
        return (super().control(view) or {}) | slider


class Menu(Setting):
    """One of some `choices`, or of those that a function of the view gives.

    While what was chosen is not among them, as after a change of data, the default stands in, or
    else the first.
    """

    def __init__(
        self,
        label: str,
        choices: Sequence[Any] | Callable[[Any], Sequence[Any]],
        default: Any = None,
    ) -> None:
        super().__init__(label, default)
        self._choices = choices

    def choices(self, view: Any) -> list[Any]:
        return list(self._choices(view) if callable(self._choices) else self._choices)

    def read(self, view: Any) -> Any:
        choices = self.choices(view)
        wanted = (super().read(view), self.option.default, *choices[:1])
        return next((each for each in wanted if each in choices), None)

    def checked(self, view: Any, value: Any) -> Any:
        choices = self.choices(view)
        if value not in choices:
            listed = ", ".join(map(repr, choices[:20])) + ", …" * (len(choices) > 20)
            raise ValueError(
                f"{type(view).__name__}'s {self.name} must be one of {listed or 'nothing'}, "
                f"but it is {value!r:.80}."
            )
        return choices[choices.index(value)]

    def received(self, view: Any, sent: Any) -> Any:
        return self.choices(view)[sent]

    def control(self, view: Any) -> Control | None:
        choices = self.choices(view)
        return menu(self.name, self.label, choices, self.read(view)) if len(choices) > 1 else None
