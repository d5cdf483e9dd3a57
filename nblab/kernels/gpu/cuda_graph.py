"""Launches as one CUDA graph, and the few instructions with which the training loop starts it.

The training loop calls the driver itself, so a step needs neither Python nor its lock, and does not
wait for the card.
"""

import inspect
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from nblab.kernels.cpu.simd.kernel import END, Kernel
from nblab.kernels.cpu.simd.vectors import I32, I64, Int, Writing
from nblab.kernels.gpu.card import Card
from nblab.kernels.gpu.cuda_terms import DeviceMatrix, Launch

_NODE = np.dtype(  # The driver's CUDA_KERNEL_NODE_PARAMS_v2.
    [
        ("function", np.uint64),
        ("blocks", np.uint32, 3),
        ("threads", np.uint32, 3),
        ("shared", np.uint32),
        ("arguments", np.uint64),
        ("unused", np.uint64, 3),
    ],
    align=True,
)
MOST_SIDE_BY_SIDE = 64
"""A graph of more kernels than this is played in order: finding what may overlap takes too long."""


def _ask(_: None, status: Int, function: Int, first: Int, second: Int, third: Int) -> None:
    """Call a function of the driver, and keep the first status that is not 0."""
    code, kind = Writing.code, ir.FunctionType(I32, [I64] * 3)
    called = code.inttoptr(function.value, kind.as_pointer())
    new = code.call(called, [first.value, second.value, third.value])
    cell = code.inttoptr(status.value, I32.as_pointer())
    old = code.load(cell)
    code.store(code.select(code.icmp_signed("==", old, I32(0)), new, old), cell)


_ASK = Kernel(_ask, [None], key=inspect.getsource(_ask))


def _word(argument: Any) -> int:
    if isinstance(argument, float):
        with np.errstate(over="ignore"):
            return int(np.float32(argument).view(np.uint32))
    return argument.at if isinstance(argument, DeviceMatrix) else int(argument)


def _needs(launches: Sequence[Launch]) -> list[list[int]]:
    """For each launch, the earlier ones that it waits for. The rest may run beside it."""
    if len(launches) > MOST_SIDE_BY_SIDE:
        return [[], *([place] for place in range(len(launches) - 1))]
    needs: list[list[int]] = []
    behind: list[set[int]] = []
    for place, launch in enumerate(launches):
        needs.append([])
        behind.append(set())
        for earlier in reversed(range(place)):
            if earlier not in behind[place] and launch.must_follow(launches[earlier]):
                needs[place].append(earlier)
                behind[place] |= {earlier, *behind[earlier]}
    return needs


class CudaGraph:
    """Instructions at `address` that start the launches, valid while this object lives.

    `news` are arrays in the computer's memory: what they hold at each start is passed by value,
    after its own arguments, to the first launch. With `waits`, the instructions also wait for the
    end. They leave any failure in `status`.
    """

    def __init__(
        self,
        card: Card,
        launches: Sequence[Launch],
        status: np.ndarray,
        *,
        news: Sequence[np.ndarray] = (),
        waits: bool = False,
        holds: Any = None,
    ) -> None:
        self._card, self._held = card, [status, news, holds]
        kernels = card.kernels([launch.source for launch in launches])
        with card.using():
            graph = card.make("cuGraphCreate", 0)
            weakref.finalize(self, card.call, "cuGraphDestroy", graph).atexit = False
            nodes: list[tuple[int, int]] = []
            for launch, needs in zip(launches, _needs(launches), strict=True):
                node = self._node(kernels[launch.source], launch, () if nodes else news)
                after = self._hold(np.array([nodes[place][0] for place in needs], np.uint64))
                added = card.make("cuGraphAddKernelNode_v2", graph, after, len(needs), node)
                nodes.append((added, node))
            self._ready = card.make("cuGraphInstantiateWithFlags", graph, 0)
            weakref.finalize(self, card.call, "cuGraphExecDestroy", self._ready).atexit = False

        calls = [("cuGraphExecKernelNodeSetParams_v2", self._ready, *nodes[0])] if news else []
        calls += [("cuGraphLaunch", self._ready, 0, 0), *[("cuStreamSynchronize", 0, 0, 0)] * waits]
        ask = _ASK.address(None), status.ctypes.data
        words = [word for name, *rest in calls for word in (*ask, card.function(name), *rest)]
        self.address = self._hold(np.array([*words, END.address(None)], np.int64))

    def play(self) -> None:
        """From Python, and to the end."""
        with self._card.using():
            self._card.call("cuGraphLaunch", self._ready, 0)

    def _node(self, kernel: int, launch: Launch, news: Sequence[np.ndarray]) -> int:
        words = np.array([*map(_word, launch.arguments)], np.int64)
        places = [*(self._hold(words) + 8 * np.arange(len(words))), *map(self._hold, news)]
        arguments = self._hold(np.array(places, np.uint64))
        fields = kernel, (*launch.blocks, 1), (launch.threads, 1, 1), 0, arguments, (0, 0, 0)
        return self._hold(np.array([fields], _NODE))

    def _hold(self, array: np.ndarray) -> int:
        self._held.append(array)
        return int(array.ctypes.data)
