"""A change to a net or an experiment, as data: it can be made again, or typed as Python."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from nblab.options import Part, chosen_settings

Path = tuple[tuple[str, Any], ...]

WAYS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "net": (".net", lambda at, _: at.net),
    "optimizer": (".optimizer", lambda at, _: at.optimizer),
    "loss": (".loss", lambda at, _: at.loss),
    "plugin": (".plugins[{!r}]", lambda at, place: at.plugins[place]),
    "layer": ("[{!r}]", lambda at, name: at[name]),
    "synapse": (".link({!r}).synapse", lambda at, name: at.link(name).synapse),
}
"""The steps of a path: how each is typed, and how it is taken."""

WEIGHT_VERBS = {"weights": "weights set", "restore_weights": "weights restored"}
"""With their labels. The second brings back weights that this run had, and an edit dropped."""

VERBS = (
    dict.fromkeys(("set", "reload", "first_row", "randomize", "restore_best"), 0)
    | dict.fromkeys(("add", "remove", "outputs", "use", "detach", "add_noise"), 1)
    | dict.fromkeys(("connect", "disconnect", "replace", *WEIGHT_VERBS), 2)
    | {"select": 3, "lost": 1}
)
"""With the fewest values that each takes. "lost" stands for a change that could not be saved."""

RATES = ("learning_rate", "momentum")


class AbstractNet(ABC):
    """What a change needs of a net that it holds."""

    @property
    @abstractmethod
    def layers(self) -> tuple[Any, ...]: ...

    @abstractmethod
    def copy(self) -> "AbstractNet": ...

    @abstractmethod
    def is_chain(self) -> bool: ...


@runtime_checkable
class HasCode(Protocol):
    def code(self) -> str:
        """The Python that makes it."""


@dataclass(frozen=True, eq=False)
class Change:
    """`verb(*values, **options)`, done to whatever `path` leads to.

    >>> Change("set", options={"size": 4}).within("layer", "tanh").within("net").code()
    "exp.net['tanh'].size = 4"
    """

    verb: str
    values: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    path: Path = ()

    def __post_init__(self) -> None:
        """Changes are read from files, so none may name anything beyond the public calls."""
        names = all(name.isidentifier() and name[0] != "_" for name in self.options)
        ways = all(way in WAYS and isinstance(key, str | int | None) for way, key in self.path)
        names = names and isinstance(self.options, dict) and isinstance(self.values, tuple)
        if not (self.verb in VERBS and len(self.values) >= VERBS[self.verb] and names and ways):
            raise ValueError(f"{self.verb!r:.40} with {[*self.options]!r:.80} is not a change.")

    @classmethod
    def of(cls, verb: str, /, *values: Any, **options: Any) -> "Change":
        """With its own copies of the parts and nets, which their owners may go on to edit."""
        return cls(verb, tuple(map(frozen, values)), {n: frozen(v) for n, v in options.items()})

    def within(self, way: str, key: Any = None) -> "Change":
        return replace(self, path=((way, key), *self.path))

    @property
    def only_turns_a_knob(self) -> bool:
        """Whether setting the same options again, before the next step, leaves no trace of it."""
        if self.verb != "set" or any(way == "net" for way, _ in self.path):
            return False
        if self.path:
            return None not in self.options.values()
        return self.options.keys() <= {"batch_size", "validating"}

    @property
    def alters_scores(self) -> bool:
        """Whether the net's answers, or the rows that it is scored on, may differ after it."""
        if self.path:
            return self.path[0][0] in ("net", "loss")
        if self.verb == "set":
            return not self.options.keys().isdisjoint(
                ("net", "data", "validation", "loss", "warm_up")
            )
        return self.verb not in ("use", "detach", "first_row")

    def make(self, experiment: Any) -> None:
        """Do it again."""
        if self.verb == "lost":
            raise ValueError(f"The run cannot be replayed: {self.values[0]!s:.300}")
        at, values = experiment, list(map(frozen, self.values))
        for way, key in self.path:
            at = WAYS[way][1](at, key)
        if self.verb == "outputs":
            at.outputs = values[0]
        elif self.verb in WEIGHT_VERBS:
            at.editor.set_weights(values[0], values[1], self.verb)
        elif self.verb == "detach":
            at.remove(at.plugins[values[0]])
        elif self.verb == "select":
            at.set(**{values[0]: values[2]})
        else:
            verb = "set" if self.verb == "reload" else self.verb
            getattr(at, verb)(*values, **{n: frozen(v) for n, v in self.options.items()})

    def code(self, writer: "CodeWriter | None" = None) -> str:
        """Its line of Python, for an experiment called `exp`."""
        writer, values, options = writer or CodeWriter(), self.values, self.options
        at = "exp" + "".join(WAYS[way][0].format(key) for way, key in self.path)
        if self.verb == "set" and len(options) == 1:
            ((name, value),) = options.items()
            at = "exp" if at == "exp.optimizer" and name in RATES else at
            return f"{at}.{name} = {writer.typed(value)}"
        if self.verb == "outputs":
            return f"{at}.outputs = {writer.typed(values[0])}"
        if self.verb in WEIGHT_VERBS:
            return f"{at}.weights[{writer.typed(values[0])}] = {writer.typed(values[1])}"
        if self.verb == "detach":
            return f"{at}.remove({at}.plugins[{writer.typed(values[0])}])"
        if self.verb == "select":
            role = "data" if values[0] == "data" else "validation"
            return f"{at}.{role}.select({writer.typed(values[1])})"
        if self.verb == "reload":
            return f"{at}.reload()"
        if self.verb == "lost":
            return writer.call("raise ValueError", *values)
        return writer.call(f"{at}.{self.verb}", *values, **options)


def frozen(value: Any) -> Any:
    """A copy of a part, a net or an array. Other values never change."""
    if isinstance(value, Part):
        return type(value)(**{name: getattr(value, name) for name in value.options})
    return value.copy() if isinstance(value, AbstractNet) or type(value) is np.ndarray else value


def is_ours(thing: Any) -> bool:
    """Whether nblab defines this class or function."""
    return str(getattr(thing, "__module__", "")).startswith("nblab.")


class CodeWriter:
    """Writes values as Python expressions, in which any text is only ever a literal.

    >>> CodeWriter().typed({"it's": (1.5, math.inf), "b": np.float32([0.1])})
    '{"it\\'s": (1.5, float("inf")), \\'b\\': [0.1]}'
    """

    def call(self, function: str, /, *values: Any, **options: Any) -> str:
        named = (f"{name}={self.typed(value)}" for name, value in options.items())
        return f"{function}({', '.join([*map(self.typed, values), *named])})"

    def typed(self, value: Any) -> str:
        if isinstance(value, np.ndarray | np.generic):
            # Through text, a float32 keeps its bits and loses the digits that mean nothing.
            short = value.astype(str).astype(float) if value.dtype == np.float32 else value
            return self.typed(short.tolist())
        if isinstance(value, float) and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or isinstance(value, str | int | float | range | slice | bytes):
            return repr(value)
        if isinstance(value, list | tuple):
            items = ", ".join(map(self.typed, value))
            return (
                f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
            )
        if isinstance(value, Mapping):
            return f"{{{', '.join(f'{self.typed(k)}: {self.typed(v)}' for k, v in value.items())}}}"
        return self.part(value) if isinstance(value, Part) else self.other(value)

    def part(self, part: Part, **more: Any) -> str:
        options = chosen_settings(part) | more
        first = next(iter(part.options.values()), None)
        bare = [options.pop(first.name)] if first and first.name in options else []
        if first and bare and first.keyword_only:
            options[first.name] = bare.pop()
        return self.call(self.other(type(part)), *bare, **options)

    def other(self, value: Any) -> str:
        """A net, data, a class or a function, in brief. `to_code` spells these out."""
        if isinstance(value, AbstractNet):
            return self.call("nl.Net", *value.layers) if value.is_chain() else "net"
        if issubclass(type(value), HasCode):
            return str(value.code())
        name = str(getattr(value, "__name__", type(value).__name__.lower()))
        return f"nl.{name}" if is_ours(value) and hasattr(value, "__name__") else name
