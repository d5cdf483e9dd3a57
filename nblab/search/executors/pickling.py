"""Pickles initial states and runs for a cluster, with the user's own classes and functions.

These are pickles, as all that Dask sends is. They never go to a file.
"""

import io
import pickle
import sys
import types
from contextlib import ExitStack
from typing import Any

import cloudpickle

from nblab.options import Part
from nblab.search.members import Run
from nblab.search.shared_references import shared_by, with_rows, without_rows
from nblab.sharing.definitions import is_installed
from nblab.training.reuse import InitialState


def _unchecked(name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> type:
    """cloudpickle makes a class empty and then fills it, and an empty block would be refused."""
    return type(name, bases, namespace, abstract=True)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends by value all code that is not installed: a notebook's, and that of files beside it."""

    def __init__(self, file: io.BytesIO, undo: ExitStack) -> None:
        super().__init__(file)
        self.code: list[Any] = []
        self._undo = undo

    def reducer_override(self, thing: Any) -> Any:
        if not isinstance(thing, type | types.FunctionType):
            return NotImplemented
        module = sys.modules.get(thing.__module__)
        if own := not is_installed(thing.__module__):
            self.code.append(thing)
            if module and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                self._undo.callback(cloudpickle.unregister_pickle_by_value, module)
        reduced = super().reducer_override(thing)
        if own and isinstance(thing, type) and issubclass(thing, Part):
            make, (_, *arguments), *rest = reduced
            return make, (_unchecked, *arguments), *rest
        return reduced


class _RunPickler(_Pickler):
    names: dict[int, str]

    def persistent_id(self, thing: Any) -> str | None:
        return self.names.get(id(thing))


class _RunUnpickler(pickle.Unpickler):
    things: dict[str, Any]

    def persistent_load(self, name: str) -> Any:
        return self.things[name]


class SharedState:
    """All that members have in common: initial states, by settings and fold, and the code."""

    def __init__(self, roots: list[list[InitialState]], code: list[Any] | None = None) -> None:
        self.roots, self.code = roots, code or []

    def packed(self) -> bytes:
        with io.BytesIO() as file, ExitStack() as undo:
            pickler = _Pickler(file, undo)
            try:
                pickler.dump(self.roots)
            except (pickle.PicklingError, TypeError) as problem:
                raise ValueError(
                    f"This experiment cannot be sent to a cluster: {problem}. Its data, macros "
                    "and plugins must not hold an open file, a generator, a lock or a widget."
                ) from problem
            self.code = list(pickler.code)
            pickler.dump(self.code)
            return file.getvalue()

    @classmethod
    def unpacked(cls, packed: bytes) -> "SharedState":
        load = pickle.Unpickler(io.BytesIO(packed)).load  # noqa: S301
        return cls(load(), load())

    def pack(self, run: Run, start: InitialState) -> bytes:
        with io.BytesIO() as file, ExitStack() as undo:
            pickler = _RunPickler(file, undo)
            pickler.names = {id(each): name for name, each in shared_by(start, self.code).items()}
            pickler.dump(without_rows(run))
            return file.getvalue()

    def unpack(self, packed: bytes, start: InitialState) -> Run:
        unpickler = _RunUnpickler(io.BytesIO(packed))
        unpickler.things = shared_by(start, self.code)
        return with_rows(unpickler.load(), start)
