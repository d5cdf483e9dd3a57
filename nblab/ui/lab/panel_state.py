"""What belongs to a Lab's panel rather than to its experiment."""

from contextlib import suppress
from typing import Any

from nblab.events import Observable
from nblab.options import Option
from nblab.training.experiment import Experiment
from nblab.ui.core.pace import enough_epochs, training_rows, watchable
from nblab.ui.frames import FASTEST


def _titles(value: Any) -> list[str]:
    if not (isinstance(value, list) and all(isinstance(title, str) for title in value)):
        raise ValueError("a list of titles")
    return list(dict.fromkeys(value))


OPTIONS: dict[str, Option[Any]] = {
    "epochs": Option(100, range=(1, None), help="How many epochs Run and Continue train for."),
    "pace": Experiment.pace,
    "noise": Option(0.2, range=(0, 10**6), help="The most that Add noise moves a weight by."),
    "refresh_rate": Option(FASTEST, range=(1, FASTEST), help="Frames drawn a second, at most."),
    "views": Option([], convert=_titles, help="The views that were opened, in order."),
    "closed": Option([], convert=_titles, help="Views that stay closed, though they come first."),
    "editing": Option(False, help="Whether the editor is open."),
}
_AUTOMATIC = ("epochs", "pace")

for _name, _option in OPTIONS.items():
    _option.name = _name


class PanelState(Observable):
    """`values` is a dict that JSON can hold, and `PanelState(**values)` makes the state again.

    In it, "epochs" and "pace" may be "auto". It emits "changed".
    """

    def __init__(self, **values: Any) -> None:
        usual = {name: "auto" if name in _AUTOMATIC else o.default for name, o in OPTIONS.items()}
        self.values = checked_state(usual | values)
        self._suitable: dict[str, Any] = {}
        self._rows: int | None = None

    def __getitem__(self, name: str) -> Any:
        """The value in force, with "auto" as `suit` last worked it out."""
        return self._suitable[name] if self.values[name] == "auto" else self.values[name]

    def set(self, **changes: Any) -> None:
        before, self.values = self.values, self.values | checked_state(changes)
        if self.values != before:
            self.emit("changed")

    def suit(self, experiment: Experiment, *, afresh: bool = False) -> None:
        """What was chosen for XOR's four rows does not suit a real table, nor the other way."""
        before, self._rows = self._rows, training_rows(experiment)
        if afresh or before != self._rows:
            self._suitable["epochs"] = enough_epochs(experiment)
            self._suitable["pace"] = watchable(experiment, self["epochs"])


def checked_state(values: dict[str, Any]) -> dict[str, Any]:
    """Some of a panel's values, or a ValueError."""
    return {
        name: value
        if name in _AUTOMATIC and value == "auto"
        else OPTIONS[name].checked(value, "The Lab")
        for name, value in values.items()
    }


def usable_state(saved: dict[str, Any]) -> dict[str, Any]:
    """Those of a file's values that a panel can take. The others are no reason to refuse a file."""
    usable: dict[str, Any] = {}
    for name in saved.keys() & OPTIONS.keys():
        with suppress(ValueError):
            usable |= checked_state({name: saved[name]})
    return usable
