"""Macros: plain Python functions that a run calls."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from nblab.options import REQUIRED, Option
from nblab.training.monitors.monitor import Monitor

_OCCASIONS = ("epoch", "error", "start", "stop", "hand")


def _function(value: Any) -> Callable[[Any], Any]:
    value = value.function if isinstance(value, Macro) else value
    if not callable(value):
        raise ValueError("a function that takes the experiment")
    return value  # type: ignore[no-any-return]


class Macro(Monitor):
    """Calls `function(exp)`, which may change any setting or call `exp.stop()`.

    If the function raises, the run ends there with that exception and loses nothing. Calling
    the macro runs it by hand. It is named after its function, so defining that again replaces it.
    """

    function: Option[Callable[[Any], Any]] = Option(
        REQUIRED, convert=_function, help="What to call, with the experiment."
    )
    on = Option(
        "epoch",
        choices=_OCCASIONS,
        help='When: after epochs, on a change of "error", as a run starts or stops, or by "hand".',
    )
    change = Option(
        0.1, range=(0, None), help="The share by which the error must differ from its last call."
    )

    remembers: ClassVar = {"last_error": math.nan}

    def __init__(self, *values: Any, **options: Any) -> None:
        super().__init__(*values, **options)
        self.assign({"name": self.name or self._usual_name()})

    def _usual_name(self) -> str | None:
        name = getattr(self.function, "__name__", None)
        return f"lambda on {self.on} every {self.every}" if name == "<lambda>" else name

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({"name": None} if self.name == self._usual_name() else {})

    def __call__(self) -> Any:
        if self.experiment is None:
            raise ValueError(f"{self!r} is not attached. Call exp.use(macro) first.")
        return self.function(self.experiment)

    def told(self) -> dict[str, float]:
        return super().told() | {"on": _OCCASIONS.index(self.on), "change": self.change}

    def rule(self: Any, run: Any) -> None:
        if self.on < 2 and (run.epoch - self.since) % self.every == 0:
            if math.isnan(self.last_error):
                self.last_error = run.error
            if self.on == 0 or abs(run.error - self.last_error) > self.change * self.last_error:
                self.last_error = run.error
                self.due = run.pause = True

    def on_start(self, experiment: Any) -> None:
        if self.on == "start":
            self.function(experiment)

    def on_epoch(self, experiment: Any) -> None:
        self.function(experiment)

    def on_stop(self, experiment: Any) -> None:
        if self.on == "stop":
            self.function(experiment)

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", "function")
        return super().__repr__().replace(repr(self.function), name)
