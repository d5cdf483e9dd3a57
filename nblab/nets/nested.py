"""Nets inside nets."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from nblab.blocks.block import Learning
from nblab.blocks.nodes import Node
from nblab.changes import Change
from nblab.compiler.circuit import WeightArray
from nblab.nets.net import Net
from nblab.nets.plan import Plan
from nblab.options import REQUIRED, Option, owner_of

DEEPEST = 32


class Nesting(Node, abstract=True):
    """A layer that stands for a net with one Input and one output."""

    learning = Option(True, keyword_only=True, help="Whether the weights inside may change.")
    shares = Learning.shares

    def given(self) -> Mapping[str, np.ndarray]:
        """First weights for the net inside, by name."""
        return {}

    def check(self) -> None:
        if self.inner.depth >= DEEPEST:
            raise ValueError(f"Nets can be nested {DEEPEST} deep at most.")
        self.inner.guard = self._guard

    def _guard(self, change: Change) -> AbstractContextManager[Any]:
        outer, change = owner_of(self), change.within("net").within("layer", self.name)
        return outer.changing(change) if isinstance(outer, Net) else nullcontext()


class Given(dict[str, np.ndarray]):
    def __repr__(self) -> str:
        return f"<{len(self)} arrays>"


def _own_net(net: Any) -> Net:
    if not isinstance(net, Net):
        raise ValueError("a Net or an Experiment")
    return net.copy()


def _arrays(weights: Any) -> Given:
    if not isinstance(weights, Mapping):
        raise ValueError("a mapping from names to arrays, as exp.weights is")
    return Given({str(name): np.array(array, np.float32) for name, array in weights.items()})


@runtime_checkable
class TrainedNet(Protocol):
    """An experiment, as `Nested` sees it."""

    net: Net
    weights: Mapping[str, np.ndarray]

    def predict(self, rows: Any) -> Any: ...


class Nested(Nesting):
    """A copy of a net, or of a trained experiment with its weights, as one layer.

    It takes the numbers that the layer before it gives: an experiment's scaling stays behind.
    Edit the copy through `.net`.
    """

    net: Option[Net] = Option(REQUIRED, kind=Net, convert=_own_net, help="The net inside.")
    weights: Option[Given | None] = Option(
        None, kind=dict, keyword_only=True, convert=_arrays, help="First weights, by name."
    )

    def __init__(self, net: Any = REQUIRED, *values: Any, **options: Any) -> None:
        if isinstance(net, TrainedNet):
            options, net = {"weights": net.weights} | options, net.net.settled()
        super().__init__(net, *values, **options)

    @property
    def inner(self) -> Net:
        return self.net

    def given(self) -> Mapping[str, np.ndarray]:
        return self.weights or {}

    def assign(self, values: dict[str, Any]) -> None:
        super().assign(values)
        if "net" in values:
            self.net.guard = self._guard

    def check(self) -> None:
        if self.net.guard is nullcontext or self.net.depth >= DEEPEST:  # Not on a trial copy.
            super().check()

    def derive(self, **parts: Node) -> Self:
        """Another like it, with the named layers replaced."""
        twin = type(self)(**self.settings() | {"name": None})
        for name, part in parts.items():
            twin.net.replace(name, part)
        return twin

    @contextmanager
    def _guard(self, change: Change) -> Iterator[None]:
        """Through an edit, the first weights follow a renamed block and leave a resized one."""
        with super()._guard(change):
            earlier = {array.identity: array.name for array in self._arrays()}
            yield
            weights = Given(self.given())
            for array in self._arrays():
                values = weights.pop(earlier.get(array.identity, array.name), None)
                if values is not None and values.shape == array.shape:
                    weights[array.name] = values
            self.assign({"weights": weights or None})

    def _arrays(self) -> list[WeightArray]:
        try:
            return list(Plan(self.net.configure()).arrays.values()) if self.weights else []
        except ValueError:  # It is half built, or has open sizes.
            return []


class Composite(Nesting, abstract=True):
    """A reusable block: declare its options and write `net`. Override methods to derive another.

    >>> import nblab as nl
    >>> class Funnel(nl.Composite):
    ...     width = nl.Option(8, help="Units in the first layer.")
    ...     def last(self):
    ...         return nl.Tanh(self.width // 2)
    ...     def net(self):
    ...         return nl.Net(nl.Input(), nl.Tanh(self.width), self.last())
    >>> class SharpFunnel(Funnel):
    ...     def last(self):
    ...         return nl.ReLU(2)
    >>> nl.Net(nl.Input(3), Funnel(12), SharpFunnel()).sizes()
    {'input': 3, 'funnel': 6, 'sharpfunnel': 2}
    """

    def net(self) -> Net:
        raise ValueError(f"{type(self).__name__} needs a method net(self) that returns a Net.")

    @classmethod
    def numbers(cls) -> dict[str, float]:
        return {}

    @cached_property
    def inner(self) -> Net:
        try:
            made = self.net()
        except RecursionError:
            raise ValueError(f"{type(self).__name__} holds itself without end.") from None
        if not isinstance(made, Net):
            raise ValueError(f"{type(self).__name__}.net must return a Net, not {made!r:.60}.")
        made = made.copy()
        made.guard = self._guard
        return made

    def assign(self, values: dict[str, Any]) -> None:
        super().assign(values)
        if values.keys() - Composite.options.keys():
            vars(self).pop("inner", None)

    def _guard(self, change: Change) -> AbstractContextManager[Any]:
        raise ValueError(
            f"The inside of {self!r} follows from its options. Change those, or use "
            "Nested(composite.net()) for a copy that can be edited."
        )
