"""How lower layers tell views what happened without knowing of them."""

from collections.abc import Callable
from typing import Any

Observer = Callable[[str], None]


class Observable:
    """Calls its observers with the name of each event, on the thread where it happened."""

    _observers: tuple[Observer, ...] = ()

    def observe(self, observer: Observer) -> Callable[[], None]:
        """Call `observer(event)` from now on. Returns the function that ends this."""
        self._observers = (*self._observers, observer)

        def cancel() -> None:
            self._observers = tuple(o for o in self._observers if o is not observer)

        return cancel

    @property
    def is_observed(self) -> bool:
        return bool(self._observers)

    def emit(self, event: str) -> None:
        for observer in self._observers:
            observer(event)

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts with nobody watching it."""
        return {name: value for name, value in vars(self).items() if name != "_observers"}
