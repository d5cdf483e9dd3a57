"""Drives the compiled training loop in short time slices, and serves its requests in between."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from nblab.kernels.devices import LoopBinding, Program
from nblab.kernels.memory import SUM_LANES
from nblab.kernels.train_loop import PLAY, RUN, SETUP, Pass, Reason
from nblab.training.engine.data_loader import UNKNOWN, DataLoader
from nblab.training.engine.divergence import Backup, explained
from nblab.training.engine.history import History
from nblab.training.engine.model import Model
from nblab.training.monitors.monitor import Monitor

SLICE = 0.01
"""Seconds. A kernel cannot be interrupted, so it comes back to Python this often."""

_MOST_PROGRAMS = 8
_SECONDS_PER_FLOAT = 5e-8  # Train this long between copies of the state, and they cost little.


class Engine:
    """Holds a run's counters and history. Its model and its rows can be replaced mid-run."""

    model: Model
    loader: DataLoader
    _binding: LoopBinding
    alone = False
    """Whether it uses one thread only, as in a search. The result is the same."""

    def __init__(self) -> None:
        self._run, self._setup = np.zeros(1, RUN), np.zeros(1, SETUP)
        self._addresses = self._run.ctypes.data, self._setup.ctypes.data
        self.run: Any = self._run[0]
        self.setup: Any = self._setup[0]
        self.history = History(self.run)
        self.monitors: list[Monitor] = []
        self._programs: dict[int, Program] = {}
        self._held: dict[str, Any] = {}
        self._backups: list[Backup] = []
        self.passes = 1
        """How many passes make a time slice."""
        self._played = 0.0
        self._point_at_history()

    def load(self, model: Model) -> None:
        """Use this model, or take up a change to its optimizer or loss."""
        store, setup = model.store, self.setup
        # A GPU may be full, and must say so now. Many a small run needs no auxiliary program.
        binding = model.device.bind(store)
        self._point_at_auxiliaries({} if model.device.name == "cpu" else model.auxiliaries())
        self.model, self._binding = model, binding
        setup["cursor"], setup["knobs"] = model.device.cursor.ctypes.data, binding.knobs
        setup["tallies"], setup["shards"] = binding.tallies, len(store.tallies)
        setup["fetch_tallies"] = binding.fetch_tallies.address if binding.fetch_tallies else 0
        setup["chunk"], setup["outputs"] = model.chunk, model.supervision.columns.output_width
        setup["warm_up"], setup["draws_noise"] = (
            model.supervision.warm_up,
            model.plan.schedule.draws_noise,
        )
        traits = model.plan.schedule.traits
        setup["least_shard"] = 1 if traits.lines else SUM_LANES
        setup["whole_batches"] = traits.whole_batches
        self._programs, setup["tape_count"] = {}, 0
        self.slow_down()

    def _point_at_auxiliaries(self, auxiliaries: dict[str, Program]) -> None:
        self._held["auxiliaries"] = {}  # So that an interrupt in here has them made again.
        for name, program in auxiliaries.items():
            self.setup[name] = program.address
        self._held["auxiliaries"] = auxiliaries

    def slow_down(self) -> None:
        """Start again with short slices, since a pass may now take much longer."""
        self.passes = 1

    def wipe(self) -> None:
        """Reset the counters, weights and optimizer state, but keep the programs."""
        model = self.model
        self.loader.close()
        for memory in (model.store.state, model.store.tallies, model.recall.plane):
            model.device.write(memory, 0)
        self._run[...], self.setup["reviewed"], self._backups = 0, False, []

    def watch(self, monitors: Sequence[Monitor]) -> None:
        code = [m.machine_code().address for m in monitors]
        table = np.array([code, [m.state.ctypes.data for m in monitors]], np.int64).T.copy()
        self.monitors, self._held["monitors"] = list(monitors), table
        self.setup["monitors"], self.setup["monitor_count"] = table.ctypes.data, len(table)

    def settle(self) -> None:
        """Ahead of a change: drop the backups, since a replay from one would not include it."""
        self.take_back()
        self._backups = []

    def take_back(self) -> None:
        """Undo an unfinished batch or validation."""
        run = self.run
        if run["row"] != run["batch_start"]:
            run["row"] = run["batch_start"]
            self.model.device.write(self.model.store.tallies, 0)
            for plane, before in self.model.before_batch:
                plane[...] = before
        run["checked"] = run["checked_warming"] = run["checked_loss_sum"] = 0
        run["checked_squares_sum"] = run["checked_correct_sum"] = 0
        self.loader.settle(int(run["row"]))

    @property
    def has_rows(self) -> bool:
        return "loader" in vars(self)

    @property
    def closing(self) -> bool:
        """Whether the epoch has taken its last step, and only its bookkeeping is left."""
        return bool(0 < self.setup["rows"] <= self.run["row"])

    @property
    def resting(self) -> bool:
        """Whether it is between two steps, with nothing left to do for the first."""
        return bool(self.run["row"] == self.run["batch_start"]) and not self.closing

    @property
    def _at_a_blocks_end(self) -> bool:
        return bool(0 < self.run["row"] == self.setup["table_stop"] < self.setup["rows"])

    def first_row(self) -> None:
        for name in ("row", "batch_start", "warming", "loss_sum", "squares_sum", "correct_sum"):
            self.run[name] = 0
        self.model.device.write(self.model.store.tallies, 0)
        self.loader.close()
        self.loader.take_unreviewed({})

    def advance(self, until_epoch: int, until_step: int = UNKNOWN) -> Reason:
        """Train for a slice. Returns PAUSED, ARRIVED or STOPPED, or raises a DivergenceError."""
        if self.loader.streams:
            until_epoch = min(until_epoch, int(self.run["epoch"]) + 1)
        self._back_up()
        began = time.perf_counter()
        reason = self._play(until_epoch, until_step, self.passes)
        took = time.perf_counter() - began
        self._played += took
        if (passes := self.passes - int(self.setup["passes_left"])) > 0:
            fitting = int(passes * SLICE / took) + 1
            if passes == self.passes or (fitting < self.passes and took > SLICE):
                self.passes = min(fitting, 16 * self.passes)
        if not self._is_healthy(reason):
            raise self._roll_back()

        if reason is Reason.NEEDS_ROWS or (self.loader.open_ended and self._at_a_blocks_end):
            backups, self._backups = self._backups, []
            self.loader.next_block(int(self.run["epoch"]), int(self.run["row"]))
            if self.closing:  # There was none, so the last one can still be replayed.
                self._backups = backups
            return Reason.PAUSED
        if self.loader.streams and self.run["epoch"] >= until_epoch:
            self._backups = []
            self.loader.close()
        return reason

    def _play(self, until_epoch: int, until_step: int, passes: int) -> Reason:
        setup, play = self.setup, PLAY.call
        setup["until_epoch"], setup["until_step"] = until_epoch, until_step
        setup["passes_left"] = passes
        in_parts = min(setup["batch_size"], setup["table_stop"]) > setup["chunk"]
        if (in_parts or self.monitors) and not self._held["auxiliaries"]:
            self._point_at_auxiliaries(self.model.auxiliaries())
        while True:
            programs = *self._programs.values(), *self._held["auxiliaries"].values()
            with nullcontext() if self.alone else self.model.device.executing(*programs):
                play(*self._addresses)
            reason = Reason(setup["reason"])
            if reason is Reason.NEEDS_TAPE:
                self._add_program(int(setup["wanted"]))
                setup["passes_left"] += 1
            elif reason is Reason.NEEDS_ROOM:
                self.history.grow()
                self._point_at_history()
            elif reason is Reason.NEEDS_REVIEW:
                squares = self.loader.squares(int(self.run["row"]))
                self.run["squares_sum"], self.run["checked_squares_sum"] = squares
                setup["reviewed"] = True
            else:
                return reason

    def _add_program(self, key: int) -> None:
        rows, kind = divmod(key, 4)
        programs = dict(list(self._programs.items())[1 - _MOST_PROGRAMS :])
        programs[key] = self.model.program(rows, Pass(kind))
        table = np.array([(key, program.address) for key, program in programs.items()], np.int64)
        self.setup["tape_count"] = 0  # An interrupt must not leave it pointing at freed tapes.
        self._programs, self._held["tapes"] = programs, table
        self.setup["tapes"], self.setup["tape_count"] = table.ctypes.data, len(table)

    def take_history(self, rows: np.ndarray) -> None:
        """Go on from these rows, which the run record counts already."""
        self.history.room = np.concatenate([rows, np.zeros((256, rows.shape[1]))])
        self.history.repair()
        self._point_at_history()

    def _point_at_history(self) -> None:
        room = self._held["history"] = self.history.room
        self.setup["history"], self.setup["history_room"] = room.ctypes.data, len(room)

    def _is_healthy(self, reason: Reason) -> bool:
        # Tallies are emptied into the sums now and then, and an overflow must still count.
        sums = self.run["loss_sum"] + self.run["squares_sum"]
        return reason is not Reason.DIVERGED and math.isfinite(sums) and self._binding.all_finite()

    def _back_up(self) -> None:
        """Keep two backups, so that there is one from before the last finite step.

        A step is known to be finite only once the validation that follows it is.
        """
        store, steps = self.model.store, int(self.run["steps"])
        large = [store.state, *self.loader.written]
        due = self._played > _SECONDS_PER_FLOAT * sum(array.size for array in large)
        if not self._backups or (due and self.resting and steps > self._backups[-1].steps):
            arrays = [*large, store.tallies, self.model.recall.plane, self._run]
            arrays += [*(m.state for m in self.monitors)]
            spare = self._backups.pop(0) if len(self._backups) > 1 else None
            self._backups.append(Backup(steps, arrays, self.model.device, spare))
            self._played = 0

    def _replay(self, steps: int) -> bool:
        """Go to just after a step, from the latest backup before it. True if all is finite."""
        [backup for backup in self._backups if backup.steps <= steps][-1].restore()
        self.setup["shuffled_for"], self.setup["reviewed"] = -1, False
        while (reason := self._play(UNKNOWN, steps, UNKNOWN)) in (Reason.PAUSED, Reason.STOPPED):
            self.setup["halt"] = False
        return self._is_healthy(reason)

    def _roll_back(self) -> Exception:
        """End at the last weights whose error was finite."""
        unfinished = self.run["row"] != self.run["batch_start"]  # Then that step is the bad one.
        good, bad = self._backups[-1].steps, int(self.run["steps"] + unfinished)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if self._replay(middle) else (good, middle)
        self._replay(good)
        epoch, rate = int(self.run["epoch"]) + 1, float(self.run["learning_rate"])
        # The error of step `good` was measured on the weights from before that step.
        self._replay(max(good - 1, self._backups[0].steps))
        self.history.repair()
        self.settle()
        for monitor in self.monitors:  # It was called when these epochs first went by.
            monitor.state["due"] = False
        if self.closing:  # Or every later call would try to end this epoch, and diverge again.
            self.first_row()
        return explained(epoch, rate, *self.loader.extremes())
