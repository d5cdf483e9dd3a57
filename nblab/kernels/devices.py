"""The interface of a device that executes tapes: the CPU, or a GPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from nblab.kernels.memory import Memory, ParameterStore
from nblab.kernels.tape import RowTable, Tape

DEVICES = ("cpu", "cuda")

ORDER = len(RowTable)
"""The cursor's cell for the address of the current rows' numbers. Each table has one before it."""


class Program(Protocol):
    """Instructions at `address`, valid while this object lives."""

    address: int


class DeviceTable(NamedTuple):
    """A table where the device's kernels can reach it."""

    array: Any
    address: int


class LoopBinding(NamedTuple):
    """The addresses at which the training loop finds a store's knobs and tallies.

    If it has to ask for the tallies first, `fetch_tallies` is the program that moves them there.
    """

    knobs: int
    tallies: int
    all_finite: Callable[[], bool]
    """Whether the weights and the tallies are."""
    fetch_tallies: Program | None = None


class Device(Memory, Protocol):
    """One experiment's use of the processor or of a GPU."""

    name: str
    cursor: np.ndarray

    def chunk(self, store: ParameterStore) -> int:
        """The most rows in one pass."""

    def copy(self, array: Any) -> Any:
        """A copy in the same memory, whether that is the device's or the computer's."""

    def send(self, table: np.ndarray) -> DeviceTable:
        """The processor uses the table itself. Any other device gets a copy."""

    def receive(self, sent: DeviceTable) -> np.ndarray:
        """A table as kernels have left it."""

    def executing(self, *programs: Any) -> AbstractContextManager[None]:
        """Wrap the playing of these programs in this. At its end, all their work is done."""

    def bind(self, store: ParameterStore) -> LoopBinding:
        """Make this the store that the training loop trains."""

    def program(
        self,
        store: ParameterStore,
        rows: int,
        record: Callable[[Tape], None],
        then: Callable[[Tape, int], None] | None = None,
    ) -> Program:
        """What `record` puts on a tape of `rows` rows, followed by `then(tape, shards)`."""

    def shuffler(
        self, listed: DeviceTable, order: int, count: int, starts: DeviceTable | None
    ) -> Program | None:
        """If the device cannot see the training loop's order, a program that draws the same one.

        Its seed is the cursor's first cell. With `starts`, what is listed are whole sequences.
        """
