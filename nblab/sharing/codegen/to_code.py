"""`nl.to_code`: the Python source that reproduces an experiment."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from nblab.changes import Change, is_ours
from nblab.data.protocols import DataSource
from nblab.data.switch import Switch
from nblab.nets.net import Net
from nblab.options import Part
from nblab.sharing.codegen.script import Script
from nblab.sharing.format import checksums
from nblab.training.config import ExperimentConfig, usual_batch, usual_optimizer
from nblab.training.experiment import Experiment
from nblab.training.journal import Journal, JournalEntry
from nblab.training.monitors.monitor import CompiledMonitor
from nblab.training.state import RunRecord

_DEFAULTS = {"validation": "auto", "test": None, "shuffle": None, "warm_up": None, "seed": 0}
_DEFAULTS |= {"data_seed": None, "device": "cpu"}
_SET_LATER = {"training_rows": None, "learning": True, "validating": True}


def to_code(thing: Experiment | Net) -> str:
    """A script that rebuilds the experiment as `exp`, or the net as `net`.

    Each change is made at the step where it took effect, so the run has the same bits. Files are
    read again by path. Rows held in memory go by your variable's name, or else by `x, y` or
    `frame`. Both are verified against a checksum.

    >>> import nblab as nl
    >>> exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), nl.samples.moons())
    >>> exp.train(20)
    >>> exp.learning_rate = 0.001
    >>> exp.step(3)
    >>> print(to_code(exp))
    import nblab as nl
    <BLANKLINE>
    data = nl.samples.moons()
    net = nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax())
    exp = nl.Experiment(net, data)
    exp.train(epochs=20)
    exp.learning_rate = 0.001
    exp.step(3)
    <BLANKLINE>
    """
    caller = sys._getframe(1)
    variables = vars(sys.modules["__main__"]).copy()
    if not caller.f_globals.get("__name__", "").startswith("nblab."):
        variables = caller.f_globals | dict(caller.f_locals)
    script = Script(variables)
    if isinstance(thing, Net):
        if (name := script.net(thing)) != "net":  # A net inside it came first.
            script.lines.append(f"net = {name}")
    elif isinstance(thing, Experiment):
        with thing.lock:
            record, into = thing.record(), thing.trainer.steps_into_epoch
        record = replace(record, journal=_nets_first(record.journal))
        config, folded = record.opening()
        _construct(script, config)
        _RunWriter(script, record, config).write(record.journal[folded:], into)
    else:
        raise ValueError(f"to_code takes an Experiment or a Net, not {thing!r:.80}.")
    return script.text()


def _nets_first(journal: Journal) -> Journal:
    """Move net changes at step 0 ahead of built-in monitors, to fold into the constructor."""
    entries = list(journal)
    for place in range(1, len(entries)):
        change = entries[place].change
        if entries[place].step:
            break
        if change.verb == "set" and not change.path and change.options.keys() <= {"net", "loss"}:
            to = place
            while to and _attaches_builtin_monitor(entries[to - 1].change):
                to -= 1
            entries.insert(to, entries.pop(place))
    return Journal(entries, journal.stops)


def _attaches_builtin_monitor(change: Change) -> bool:
    plugin = change.values[0] if change.verb == "use" else None
    return isinstance(plugin, CompiledMonitor) and is_ours(type(plugin))


def _construct(script: Script, config: ExperimentConfig) -> None:
    sources, settings, optimizer = config.sources, config.settings, config.optimizer
    named = {
        role: script.data(source, role) if isinstance(source, DataSource) else script.typed(source)
        for role, source in sources.items()
    }
    net = script.net(config.net)
    options: dict[str, Any] = {}
    usual = usual_optimizer(config.net)
    if (type(optimizer), optimizer.settings()) != (type(usual), usual.settings()):
        options["optimizer"] = script.part(optimizer)
    if config.loss is not None:
        options["loss"] = script.part(config.loss)
    if settings["batch_size"] != usual_batch(config.net, optimizer):
        options["batch_size"] = script.typed(settings["batch_size"])
    seeds = {"seed": config.seed, "data_seed": config.data_seed}
    typed = {n: script.typed(v) for n, v in (settings | seeds).items()} | named
    options |= {name: typed[name] for name, v in _DEFAULTS.items() if typed[name] != repr(v)}
    words = (f"{name}={code}" for name, code in options.items())
    script.lines.append(f"exp = {script.wrapped_call('nl.Experiment', net, named['data'], *words)}")
    if later := {name: settings[name] for name, v in _SET_LATER.items() if settings[name] != v}:
        script.lines.append(Change("set", options=later).code(script))


class _RunWriter:
    """Writes the changes, with the training between them."""

    def __init__(self, script: Script, record: RunRecord, config: ExperimentConfig) -> None:
        self._script, self._record, self._sources = script, record, dict(config.sources)
        self._epoch = self._step = 0
        self._replaying = any(entry.by_plugin for entry in record.journal)

    def write(self, entries: Sequence[JournalEntry], into: int) -> None:
        for entry in _without_overwritten(entries):
            self._train_to(entry.finished, entry.step, entry.into)
            change = entry.change
            if change.verb == "reload" and not self._reads_the_same(change.options):
                change = Change("set", options=change.options)
            if not change.path and change.verb in ("set", "reload"):
                self._sources |= change.options
            self._script.lines.append(change.code(self._script))
            self._epoch += bool(entry.ended_epoch)
        self._train_to(self._record.state.epoch, self._record.state.steps, into)

    def _reads_the_same(self, fresh: dict[str, Any]) -> bool:
        def identity(data: Any) -> Any:
            if isinstance(data, Part):  # A world.
                return repr(data)
            return checksums.checksum(data), isinstance(data, Switch) or repr(data.plugins)

        return all(identity(data) == identity(self._sources[role]) for role, data in fresh.items())

    def _train_to(self, epoch: int, step: int, into: int) -> None:
        """Write `train` and `step` calls. Where a monitor stopped the run, a new `train` starts."""
        calls = []
        stops = {stop for stop in self._record.journal.stops if self._epoch < stop < epoch}
        steps = into if epoch > self._epoch else step - self._step
        for stop in sorted(stops | {epoch}) if epoch > self._epoch else ():
            calls.append(f"exp.train(epochs={stop - self._epoch})")
            self._epoch = stop
        calls += [f"exp.step({steps})"] if steps > 0 else []
        self._step = step
        if self._replaying and calls:
            calls = ["with exp.replaying():", *(f"    {call}" for call in calls)]
        self._script.lines += calls


def _without_overwritten(entries: Sequence[JournalEntry]) -> Iterator[JournalEntry]:
    """Drop settings that were overwritten before any step used them, as by dragging a slider."""
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        overwritten = (
            following is not None
            and (entry.step, entry.finished) == (following.step, following.finished)
            and entry.change.only_turns_a_knob
            and following.change.only_turns_a_knob
            and entry.change.path == following.change.path
            and entry.change.options.keys() <= following.change.options.keys()
        )
        if not overwritten:
            yield entry
