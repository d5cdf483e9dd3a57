"""The monitor plugins attached to one experiment."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nblab.options import set_owner
from nblab.training.engine.driver import Engine
from nblab.training.monitors.monitor import Monitor
from nblab.training.owner import WeakOwner
from nblab.training.state import MonitorState


def _key(plugin: Monitor) -> tuple[str, str | None]:
    """By the class's name, since running its cell again makes a new class."""
    return type(plugin).__name__, plugin.name


class MonitorList:
    def __init__(self, engine: Engine, owner: WeakOwner) -> None:
        self._engine, self._owner = engine, owner
        self._known: dict[tuple[str, str | None], Monitor] = {}
        self.calling: str | None = None
        """The monitor hook that is running: "on_epoch", "on_start" or "on_stop"."""

    def __iter__(self) -> Iterator[Monitor]:
        return iter(list(self._engine.monitors))

    def attach(self, plugin: Monitor) -> None:
        experiment, before = self._owner.experiment, (plugin.since, plugin.state)
        plugin.since, plugin.state = experiment.epoch, None
        others = [other for other in self if _key(other) != _key(plugin)]
        try:
            plugin.take_up(experiment, others)
        except ValueError:
            plugin.since, plugin.state = before
            raise
        self._keep_only([*others, plugin])

    def restore(self, saved: Sequence[MonitorState]) -> None:
        """Replace the monitors with these. Any that was attached before keeps its identity."""
        self._known |= {_key(plugin): plugin for plugin in self}
        self._keep_only([])
        plugins = []
        for each in saved:
            known, settings = self._known.get(_key(each.plugin)), each.plugin.settings()
            free = known is not None and type(known) is type(each.plugin) and not known.experiment
            plugin = known if known and free else each.plugin.portable()
            plugin.assign({n: v for n, v in settings.items() if n not in plugin.stays_behind})
            each.put_into(plugin)
            plugins.append(plugin)
        self._keep_only(plugins)

    def detach(self, plugin: Monitor) -> None:
        self._known[_key(plugin)] = plugin
        self._keep_only([other for other in self if other is not plugin])

    def clear(self) -> None:
        """Detach all. They refer to the experiment, and that cycle delays freeing it."""
        self._known = {}
        self._keep_only([])

    def _keep_only(self, plugins: list[Monitor]) -> None:
        for plugin in self:
            plugin.experiment = None
            set_owner(plugin, None)
        for plugin in plugins:
            plugin.experiment = self._owner.experiment
            set_owner(plugin, self._owner)
        self._engine.watch(plugins)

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
                with self._while_calling("on_epoch"):
                    plugin.on_epoch(plugin.experiment)

    def call_all(self, method: str) -> None:
        """Call "on_start" or "on_stop" on every monitor."""
        with self._while_calling(method):
            for plugin in self:
                getattr(plugin, method)(self._owner.experiment)

    @contextmanager
    def _while_calling(self, method: str) -> Iterator[None]:
        before, self.calling = self.calling, method
        try:
            yield
        finally:
            self.calling = before
