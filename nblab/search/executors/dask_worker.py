"""What runs on a Dask worker: it keeps the stock of a few searches, and gives runs their turns."""

import threading
import time
from collections import OrderedDict
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from nblab.blocks.block import Block
from nblab.data.tables.rows import Rows
from nblab.kernels.cpu.device import compile_rules
from nblab.search.executors.pickling import Stock
from nblab.search.executors.thread_executor import ExperimentPool
from nblab.training.engine.precompile import precompile

MOST_STOCKS = 4
"""A client that vanishes cannot take its rows back, so the longest unused make way."""


class Order(NamedTuple):
    root: int
    fold: int
    seed: int
    run: bytes


class Report(NamedTuple):
    runs: list[bytes]
    """Of the first so many orders."""
    seconds: float
    lacking: str | None = None
    """The worker's address, if it does not have the stock."""


class _Outpost:
    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._stock: Stock | None = None
        self.pool, self.lock = ExperimentPool(), threading.Lock()

    def stock(self) -> Stock:
        """Opened by the first task, since compiling would hold up the worker's event loop."""
        with _compiling:
            if self._stock is None:
                stock = Stock.unpacked(self._packed)
                precompile()
                kinds = [each for each in stock.code if isinstance(each, type)]
                blocks = [k for k in kinds if issubclass(k, Block) and _is_complete(k)]
                compile_rules(rule for kind in blocks for rule in kind.rules())
                self._packed, self._stock = b"", stock
            return self._stock


def _is_complete(kind: type[Block]) -> bool:
    return all(hasattr(kind, name) for name in kind.formulas[:1])


_outposts: OrderedDict[str, _Outpost] = OrderedDict()
_compiling, _listing = threading.Lock(), threading.Lock()


def receive(search: str, packed: bytes) -> None:
    with _listing:
        _outposts.setdefault(search, _Outpost(packed))
        while len(_outposts) > MOST_STOCKS:
            _outposts.popitem(last=False)


def forget(search: str) -> None:
    with _listing:
        _outposts.pop(search, None)


@dataclass(frozen=True)
class Task:
    search: str
    orders: list[Order]
    goal: int
    seconds: float

    def train(self) -> Report:
        """Take the runs towards `goal`, one after another, until `seconds` are spent."""
        with _listing:
            if outpost := _outposts.get(self.search):
                _outposts.move_to_end(self.search)
        if outpost is None:
            from distributed import get_worker

            return Report([], 0.0, get_worker().address)
        stock, runs = outpost.stock(), list[bytes]()
        began = time.perf_counter()
        for order in self.orders:
            if (left := began + self.seconds - time.perf_counter()) <= 0 and runs:
                break
            start = stock.roots[order.root][order.fold].seeded(order.seed)
            # A stream's file or a world serves one run at a time.
            with nullcontext() if isinstance(start.prepared.train, Rows) else outpost.lock:
                run = outpost.pool.turn(start, stock.unpack(order.run, start), self.goal, left)
            runs.append(stock.pack(run, start))
        return Report(runs, time.perf_counter() - began)
