"""Frozen copies of an experiment's data sources, and a placeholder for data that was not saved."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nblab.data.dataset import Data, chained_code
from nblab.data.preparation.pipeline import Preparation, Prepared
from nblab.data.protocols import RowSource
from nblab.data.switch import Switch
from nblab.data.tables.rows import Rows
from nblab.options import Part

ROLES = ("data", "validation", "test")


def current(source: Any) -> Any:
    """What a switch is set to. Anything else is itself."""
    return source.current if isinstance(source, Switch) else source


def plugins_of(source: Any) -> tuple[Any, ...]:
    """Its chain of pre-processing plugins. A world or a validation share has none."""
    return tuple(source.plugins) if isinstance(source, RowSource) else ()  # type: ignore[attr-defined]


def pinned(source: Any) -> Any:
    """A copy that shares the rows, and ignores later changes to a switch or a plugin."""
    if isinstance(source, Switch):
        twin = Switch({name: pinned(source[name]) for name in source})
        twin.select(source.selected)
        return twin
    if isinstance(source, Part):  # A world.
        return source.copy()
    if not (plugins := plugins_of(source)):
        return source
    chained = copy.copy(source)
    chained.plugins = tuple(plugin.copy() for plugin in plugins)
    return chained


def parts_of(source: Any) -> list[Part]:
    """Its plugins, those of a switch's choices, or itself if it is a world or a fold."""
    if isinstance(source, Switch):
        return [part for name in source for part in parts_of(source[name])]
    return [source] if isinstance(source, Part) else list(plugins_of(source))


def own(source: Any) -> Any:
    """As the experiment holds it for the user to edit: a world is copied, as a net is."""
    return source.copy() if isinstance(source, Part) else source


def shown_after(
    shown: dict[str, Any], old: dict[str, Any], new: dict[str, Any], held: Iterable[Part] = ()
) -> dict[str, Any]:
    """The sources that the user sees once the pinned ones go from `old` to `new`, as in a rewind.

    The user's own switch stays in use, if it differs only in which source is selected. So does any
    of the plugins that the user has `held`, if its settings are right.
    """
    after = dict(shown)
    for role, source in new.items():
        if role in shown and (was := old[role]) is source:
            continue
        switches = role in shown and isinstance(was, Switch) and isinstance(source, Switch)
        if switches and [was[name] for name in was] == [source[name] for name in source]:
            after[role].select(source.selected)
        else:
            after[role] = pinned(source)
            if plugins := plugins_of(after[role]):
                after[role].plugins = _held_in_place_of(plugins, list(held))
    return after


def _held_in_place_of(plugins: tuple[Part, ...], held: list[Part]) -> tuple[Part, ...]:
    found = []
    for plugin in plugins:
        alike = (p for p in held if type(p) is type(plugin) and p.settings() == plugin.settings())
        found.append(next((each for each in alike if each not in found), plugin))
    return tuple(found)


def flipped(switch: Switch, name: str) -> Switch:
    twin = copy.copy(switch)
    twin.select(name)
    return twin


@dataclass(eq=False)
class AbsentData:
    """Stands for data that was left out of a file. It is enough to predict with."""

    checksum: str | None
    targets: list[Hashable]
    inputs: list[Hashable] | None
    """None unless they were chosen."""
    scale: str | None
    plugins: Sequence[Any] = ()
    source: Any = None
    rows: int | None = field(default=None, init=False)

    @property
    def target_names(self) -> list[str]:
        return list(dict.fromkeys(str(name).partition("[")[0] for name in self.targets))

    def refusal(self) -> ValueError:
        origin = f" They came from {self.source.name}." if self.source else ""
        return ValueError(
            f"This experiment was saved without its rows, so it can only predict.{origin} Open "
            "it with nl.load(path, data=…) to go on from where it was, or set exp.data."
        )

    def filled(self, data: Any) -> Any:
        """The rows of `data`, with this one's target, inputs and chain."""
        if isinstance(data, Data):
            data = data.choose(target=self.targets or None, inputs=self.inputs)
            data.scale = self.scale
        return data.with_plugins(*self.plugins)

    def reload(self) -> Any:
        if self.source is None:
            raise self.refusal()
        return self.filled(self.source.read())

    def prepare(self, *_: Any, keep: Preparation | None = None, split: Any = None) -> Prepared:
        if keep is None:
            raise self.refusal()
        return Prepared(self, None, keep, [], keep.layout.series, split)

    def blocks(self, *_: Any, **named: Any) -> Iterator[Rows]:
        raise self.refusal()

    def for_scoring(self) -> Any:
        raise self.refusal()

    def __getattr__(self, name: str) -> Any:
        if name in ("frame", "held"):
            raise self.refusal()
        raise AttributeError(name)

    def with_plugins(self, *plugins: Any) -> "AbsentData":
        return replace(self, plugins=plugins)

    def __or__(self, plugin: Any) -> "AbsentData":
        return self.with_plugins(*self.plugins, plugin)

    def code(self) -> str:
        return chained_code(self.source.code() if self.source else "data", self.plugins)

    def __repr__(self) -> str:
        return f"<Data left out{f' of the file: {self.source.name}' if self.source else ''}>"
