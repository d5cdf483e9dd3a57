"""Where a table came from, and how to read it again."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nblab.data import Data


@dataclass(frozen=True)
class Source:
    location: Any
    arguments: dict[str, Any] = field(default_factory=dict)

    def read(self) -> "Data":
        from nblab.data.reading import read

        return read(self.location, **self.arguments)

    def code(self) -> str:
        named = "".join(f", {name}={value!r}" for name, value in self.arguments.items())
        return f"nl.read({str(self.location)!r}{named})"
