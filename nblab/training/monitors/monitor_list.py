"""The monitor plugins attached to one experiment."""

from collections.abc import Iterator, Sequence
from typing import Any

from nblab.training.engine.driver import Engine
from nblab.training.monitors.monitor import Monitor
from nblab.training.state import MonitorState


def _key(plugin: Monitor) -> tuple[str, str | None]:
    """By the class's name, since running its cell again makes a new class."""
    return type(plugin).__name__, plugin.name


class MonitorList:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: dict[tuple[str, str | None], Monitor] = {}

    def __iter__(self) -> Iterator[Monitor]:
        return iter(list(self._engine.monitors))

    def attach(self, plugin: Monitor, experiment: Any) -> None:
        before = plugin.since, plugin.state
        plugin.since, plugin.state = experiment.epoch, None
        others = [other for other in self if _key(other) != _key(plugin)]
        try:
            plugin.take_up(experiment, others)
        except ValueError:
            plugin.since, plugin.state = before
            raise
        for replaced in self:
            if replaced not in others:
                replaced.experiment = replaced._owner = None
        plugin.experiment = plugin._owner = experiment
        self._engine.watch([*others, plugin])

    def take_up(self, saved: Sequence[MonitorState], experiment: Any) -> None:
        """Have just these. One that the user has met before comes back as the same object."""
        self._known |= {_key(plugin): plugin for plugin in self}
        for plugin in self:
            plugin.experiment = plugin._owner = None
        plugins = []
        for each in saved:
            known, settings = self._known.get(_key(each.plugin)), each.plugin.settings()
            free = known is not None and type(known) is type(each.plugin) and not known.experiment
            plugin = known if known and free else each.plugin.portable()
            plugin.assign(
                {n: value for n, value in settings.items() if n not in plugin.stays_behind}
            )
            each.put_into(plugin)
            plugin.experiment = plugin._owner = experiment
            plugins.append(plugin)
        self._engine.watch(plugins)

    def detach(self, plugin: Monitor) -> None:
        self._known[_key(plugin)] = plugin
        plugin.experiment = plugin._owner = None
        self._engine.watch([other for other in self if other is not plugin])

    def take_up_change(self, plugin: Monitor) -> None:
        others = [other for other in self if other is not plugin]
        if _key(plugin) in map(_key, others):
            raise ValueError(f"Another {_key(plugin)[0]} is named {plugin.name!r}. Choose another.")
        plugin.take_up(plugin.experiment, others)

    def forget(self) -> None:
        for plugin in self:
            plugin.forget()

    def call_those_due(self) -> None:
        for plugin in sorted(self, key=lambda plugin: plugin.goes_last):
            if plugin.state["due"][0] and plugin.experiment is not None:
                plugin.state["due"] = False
                plugin.on_epoch(plugin.experiment)
