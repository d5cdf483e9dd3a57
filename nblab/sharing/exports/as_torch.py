"""Runs an export graph as a PyTorch module."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from nblab.compiler.arrays.elementwise import Elementwise, Max, Softmax, Sum
from nblab.compiler.arrays.graph import Array, Constant
from nblab.compiler.arrays.operations import (
    Broadcast,
    Concatenate,
    MatMul,
    Reshape,
    Slice,
    Take,
    Transpose,
)
from nblab.sharing.exports import readers
from nblab.sharing.exports.export_graph import ExportGraph
from nblab.sharing.exports.names import Names
from nblab.sharing.exports.operations import (
    ROWS,
    Ages,
    Cast,
    Columns,
    Convolution,
    Earlier,
    Loop,
    Pooling,
    Read,
    Weights,
    open_shape,
)

_DTYPES = {"float64": torch.float64, "bool": torch.bool, "int64": torch.int64}
_FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    "equal": torch.eq,
    "invert": torch.logical_not,
    "power": torch.pow,
    "gelu": functional.gelu,
}
"""Any other element-wise function has NumPy's name."""


def _elementwise(operation: Elementwise, *operands: torch.Tensor) -> torch.Tensor:
    return (_FUNCTIONS.get(operation.name) or getattr(torch, operation.name))(*operands)


def _slice(operation: Slice, x: torch.Tensor) -> torch.Tensor:
    """PyTorch has no negative steps."""
    for axis, (kept, cut) in enumerate(zip(operation.places, operation.index, strict=True)):
        if kept is not None:
            x = x[(*[slice(None)] * axis, [*kept] if kept.step < 0 else cut)]
    return x


def _ages(operation: Ages, x: torch.Tensor) -> torch.Tensor:
    ages = torch.arange(len(x), device=x.device)[:, None]
    return ages % operation.length if operation.length else ages


def _convolution(operation: Convolution, x: torch.Tensor, *weights: Any) -> torch.Tensor:
    window, (filters, bias) = operation.window, weights
    images = x.reshape(-1, window.channels, window.height, window.width)
    return functional.conv2d(images, filters, bias, window.stride, window.padding).flatten(1)


def _pooling(operation: Pooling, x: torch.Tensor) -> torch.Tensor:
    window = operation.window
    pool: Any = functional.max_pool2d if operation.largest else functional.avg_pool2d
    images = x.reshape(-1, window.channels, window.height, window.width)
    return pool(images, window.size, window.stride).flatten(1)  # type: ignore[no-any-return]


_OPERATIONS: dict[type, Callable[..., torch.Tensor]] = {
    Elementwise: _elementwise,
    Sum: lambda _, x: x.sum(-1, keepdim=True),
    Max: lambda _, x: x.amax(-1, keepdim=True),
    Softmax: lambda _, x: x.softmax(-1),
    Transpose: lambda operation, x: x.permute(operation.order),
    Slice: _slice,
    Concatenate: lambda operation, *parts: torch.cat(parts, operation.axis),
    MatMul: lambda _, a, b: a @ b,
    Take: lambda _, table, numbers: table[numbers],
    Cast: lambda _, x: x,  # Every result is given its dtype.
    Columns: lambda operation, x: x[:, list(operation.places)],
    Earlier: lambda operation, x: x.roll(operation.lag, 0),
    Ages: _ages,
    Convolution: _convolution,
    Pooling: _pooling,
}
"""Those that need nothing but their operands."""


def _is_text(rows: Any) -> bool:
    return not isinstance(rows, torch.Tensor) and np.asarray(rows).dtype.kind in "OUST"


class Exported(torch.nn.Module):
    """Takes raw rows. `weights` holds the parameters; the scaling is fixed.

    `columns`, `outputs` and `labels` name what goes in and what comes out, and `vocabularies` has
    the tokens of each column of text.
    """

    def __init__(self, graph: ExportGraph) -> None:
        super().__init__()
        self.columns, self.outputs, self.labels = graph.columns, graph.outputs, graph.labels
        self.vocabularies = graph.vocabularies
        self.weights = torch.nn.ParameterDict()
        self._graph, self._held = graph, {}
        self._like: torch.Tensor
        self.register_buffer("_like", torch.zeros((), dtype=torch.float32), persistent=False)
        name = Names([*dir(self), *dir(self.weights)])
        for x in graph.arrays:
            if isinstance(operation := x.operation, Constant) and x.shape:
                values = torch.tensor(operation.values.astype(x.dtype))
                key = self._held[x] = name(x.name)
                if isinstance(operation, Weights):
                    self.weights[key] = torch.nn.Parameter(values, operation.learns)
                else:
                    self.register_buffer(key, values)

    def forward(self, rows: Any) -> torch.Tensor:
        graph = self._graph
        if graph.takes_prompts and _is_text(rows):
            x, last = readers.prompts(rows, *self.vocabularies.values())
            chances = self.forward(x)[range(len(x)), last]
            return chances[0] if isinstance(rows, str) else chances
        if graph.takes_one_text and not (isinstance(rows, dict) or hasattr(rows, "columns")):
            rows = {self.columns[0]: rows}
        if hasattr(rows, "keys") and graph.named:
            rows = {str(name): rows[name] for name in list(rows.keys())}
        known: dict[Array, torch.Tensor] = {}
        self._compute(None, rows, known)
        answers = known[graph.result]
        return answers[:, 0] if graph.flat else answers

    def extra_repr(self) -> str:
        return f"{len(self.columns)} columns in, {self._graph.result.shape[-1]} out"

    def _compute(self, loop: Loop | None, rows: Any, known: dict[Array, torch.Tensor]) -> None:
        for x in self._graph.bodies[loop]:
            known[x] = self._tensor(self._one(x, rows, known), x)

    def _tensor(self, numbers: Any, x: Array) -> torch.Tensor:
        dtype = _DTYPES.get(x.dtype.name, self._like.dtype)
        return torch.as_tensor(numbers, dtype=dtype, device=self._like.device)

    def _one(self, x: Array, rows: Any, known: dict[Array, torch.Tensor]) -> Any:
        match operation := x.operation:
            case Weights():
                return self.weights[self._held[x]]
            case Constant(values):
                return getattr(self, self._held[x]) if x.shape else values.astype(x.dtype)
            case Read():
                return self._input(operation, x.shape[1], rows).reshape(open_shape(x))
            case Loop():
                return self._loop(operation, x, known)
            case Reshape():
                return known[x.operands[0]].reshape(open_shape(x))
            case Broadcast(to):
                count = len(known[self._graph.first_input])
                return known[x.operands[0]].expand([n % ROWS or n // ROWS * count for n in to])
        return _OPERATIONS[type(operation)](operation, *(known[each] for each in x.operands))

    def _loop(self, loop: Loop, x: Array, known: dict[Array, torch.Tensor]) -> torch.Tensor:
        wholes, result, following = loop.split(x.operands)
        parts = [
            known[w].chunk(loop.steps, 1) if loop.steps else torch.split(known[w], 1)
            for w in wholes
        ]
        kept = [self._tensor(torch.zeros(len(parts[0][0]), m.shape[1]), m) for m in loop.memories]
        results = []
        for now in zip(*parts, strict=True):
            known.update(zip([*loop.parts, *loop.memories], [*now, *kept], strict=True))
            self._compute(loop, None, known)
            results.append(known[result])
            kept = [known[each] for each in following]
        return results[-1] if loop.steps else torch.cat(results)

    def _input(self, read: Read, width: int, rows: Any) -> Any:
        if read.column is None:
            if isinstance(rows, dict):
                rows = np.column_stack([readers.numbers(rows[name]) for name in self.columns])
            x = rows if isinstance(rows, torch.Tensor) else torch.tensor(readers.numbers(rows))
            if width not in (x.numel(), x.shape[1:].numel()):
                raise ValueError(
                    f"Each row needs {width} numbers, but the shape is {tuple(x.shape)}."
                )
            return x
        cells = rows[read.column]
        if read.kind == "text":
            return readers.coded(cells, read.codes)
        if read.kind == "dates":
            return readers.seconds(cells)
        if isinstance(cells, torch.Tensor):
            return cells
        if read.kind == "tokens":
            return readers.tokens(cells, self.vocabularies[read.column])
        return readers.numbers(cells)
