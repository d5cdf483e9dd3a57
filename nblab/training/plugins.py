"""The monitor plugins attached to one experiment."""

from collections.abc import Iterator
from typing import Any

from nblab.training.engine import Engine
from nblab.training.feeding import UNKNOWN
from nblab.training.monitors import CompiledMonitor, Monitor


class Plugins:
    """Compiled ones go to the engine. The rest are called from here, at their exact epochs."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._attached: dict[tuple[str, str | None], Monitor] = {}
        self._called_at: dict[Monitor, int] = {}

    def __iter__(self) -> Iterator[Monitor]:
        return iter(list(self._attached.values()))

    def attach(self, plugin: Monitor, experiment: Any) -> None:
        before = plugin.since
        plugin.since = experiment.epoch
        if isinstance(plugin, CompiledMonitor):
            plugin.state = None
        try:
            plugin.attached(experiment)
        except ValueError:
            plugin.since = before
            raise
        # By the class's name, since running its cell again makes a new class.
        key = type(plugin).__name__, plugin.name
        if key in self._attached:
            self.detach(self._attached[key])
        plugin.experiment = plugin._owner = experiment
        self._attached[key] = plugin
        self._called_at[plugin] = plugin.since
        self.refresh()

    def detach(self, plugin: Monitor) -> None:
        self._attached = {
            key: other for key, other in self._attached.items() if other is not plugin
        }
        del self._called_at[plugin]
        plugin.experiment = plugin._owner = None
        self.refresh()

    def refresh(self) -> None:
        self._attached = {(type(plugin).__name__, plugin.name): plugin for plugin in self}
        self._engine.watch([plugin for plugin in self if isinstance(plugin, CompiledMonitor)])

    def forget(self) -> None:
        for plugin in self:
            plugin.forget()

    def _due(self, plugin: Monitor) -> int:
        done = self._called_at[plugin] - plugin.since
        return plugin.since + (done // plugin.every + 1) * plugin.every

    def next_due(self) -> int:
        """The next epoch after which Python is needed."""
        due = (self._due(plugin) for plugin in self if not isinstance(plugin, CompiledMonitor))
        return min(due, default=UNKNOWN)

    def call_those_due(self, experiment: Any) -> None:
        for plugin in self:
            if plugin in self._called_at and not isinstance(plugin, CompiledMonitor):
                if self._due(plugin) <= experiment.epoch:
                    self._called_at[plugin] = experiment.epoch
                    plugin.on_epoch(experiment)
