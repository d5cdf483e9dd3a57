"""The part of an experiment that takes it down and puts it back: for files, copies, rewinding."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

from nblab.training.bound import Bound
from nblab.training.data_binding import current
from nblab.training.engine.data_loader import UNKNOWN
from nblab.training.journal import Entry
from nblab.training.sources import pinned
from nblab.training.state import ExperimentConfig, RunRecord, Snapshot


class Restoring(Bound):
    name: str | None = None
    """What plots and reports call it."""

    def record(self) -> RunRecord:
        """All that it is and has been, as values that nothing will change. Safe during a run."""
        with self._turn:
            self._close_the_epoch()
            self._engine.take_back()
            if (state := self._last_whole if self._stale else None) is None:
                _ = self._model
                state = self._state()
            return RunRecord(
                state,
                self._origin or self._recipe(),
                self.journal.up_to(len(self.journal), self.epoch),
                self._engine.history.rows.copy(),
                copy.deepcopy(self._net.drawing),
                self.name,
                self.epoch + self.epochs_left,
                self._looking.what_was_fed() if self._looks and not self._stale else {},
                self._out_of_fold,
            )

    @classmethod
    def from_record(cls, record: RunRecord, device: str | None = None) -> Self:
        """A new experiment that goes on from `life`."""
        config, twin = record.state.config, cls.__new__(cls)
        Bound.__init__(twin, config.net, {}, config.optimizer, config.loss, config.seed)
        twin._pinned_net, twin._complete = config.net, True
        vars(twin).update(pace=None, device=device or cls._at_hand(config.settings["device"]))
        twin._take_up(record)
        twin.name, twin._net.drawing = record.name, copy.deepcopy(record.drawing)
        return twin

    def _take_up(self, record: RunRecord) -> None:
        """Become `life`. Where they can, the net, optimizer and plugins stay the same objects."""
        self._origin = record.origin
        self._restore(record.state, record.history)
        self._out_of_fold = record.out_of_fold
        if record.fed:
            self._looking.take_fed(record.fed)
        self.journal = record.journal.up_to(record.state.entries, record.state.epoch)
        with self.replaying():
            for entry in record.journal[record.state.entries :]:
                self._redo(entry)
        self._span = self.position, max(record.goal, self.epoch)
        self._ending = None

    def _restore(self, state: Snapshot, history: Any) -> None:
        self._take_parts(state.config)
        self._draws, self._learned = state.draws, state.learned
        self._bind(state)
        self._plugins.take_up(state.plugins, self)
        state.train_state.put_into(self._engine, history)

    def _take_parts(self, config: ExperimentConfig) -> None:
        self._seed, self._data_seed = config.seed, config.data_seed
        if config.net is not self._pinned_net:
            drawing = self._net.drawing
            self._hold_net(config.net)
            self._net.drawing, self._pinned_net = drawing, config.net
        if type(config.optimizer) is type(self._optimizer):
            self._optimizer.assign(config.optimizer.settings())
        else:
            self._hold_optimizer(config.optimizer)
        self._loss = config.loss and config.loss.copy()
        for role, source in config.sources.items():
            self._show_source(role, source)
        self._pinned = dict(config.sources)
        self._take_settings(config.settings | {"device": self.device})

    def _show_source(self, role: str, source: Any) -> None:
        """The user's own switch stays wired in, if it is the same but for its position."""
        was = self._pinned.get(role)
        if was is source and role in self._sources:
            return
        switches = all(each is not current(each) for each in (was, source))
        if switches and [was[n] for n in was] == [source[n] for n in source]:  # type: ignore[index, union-attr]
            self._sources[role].select(source.selected)
        else:
            self._sources[role] = pinned(source)

    @contextmanager
    def replaying(self) -> Iterator[None]:
        """Within this, plugins are not told that runs start and stop, and no checkpoint is saved.

        What they did at those moments is in the journal, and must not be done twice.
        """
        before, self.is_replaying = self.is_replaying, True
        try:
            yield
        finally:
            self.is_replaying = before

    def _redo(self, entry: Entry) -> None:
        before = len(self.journal)
        change = entry.change
        if not change.path and "device" in change.options:
            device = self._at_hand(change.options["device"])
            change = replace(change, options=change.options | {"device": device})
        if change.verb == "use":
            change = replace(change, values=(change.values[0].portable(),))
        if change.path and change.path[0][0] == "plugin":
            local = list(self._plugins)[change.path[0][1]].stays_behind
            options = {name: value for name, value in change.options.items() if name not in local}
            change = replace(change, options=options)
        self._recorded = entry.split
        try:
            change.make(self)
        finally:
            self._recorded = None
        self.journal.cut(before)
        self.journal.enter(entry)

    def _replay(self, entries: Sequence[Entry], epoch: int) -> None:
        """Train to the end of `epoch`, and make each change at its step. Epoch 0 has its own."""
        with self._turn, self.replaying():
            for entry in entries[len(self.journal) :]:
                self._go_on(epoch, entry.step)
                if self.epoch >= epoch and (epoch or entry.step):
                    break
                self._redo(entry)
            self._go_on(epoch, UNKNOWN)

    def _go_on(self, epoch: int, step: int) -> None:
        if self.epoch < epoch and self.steps < step:
            self._prepare_to_run()
        while self.epoch < epoch and (self.steps < step or self._engine.closing):
            self._advance(epoch, step)

    def __deepcopy__(self, _: Any) -> Self:
        """The rows are shared, since nothing changes them."""
        return self.from_record(self.record(), self.device)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_record, (self.record().without_rows(),)
