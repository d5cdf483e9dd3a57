"""Runs an export graph as a PyTorch module."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from nblab.sharing.exports import readers
from nblab.sharing.exports.export_graph import ExportGraph
from nblab.sharing.exports.values import Loop, Names, Value


def _images(x: torch.Tensor, window: Any) -> torch.Tensor:
    return x.reshape(-1, window.channels, window.height, window.width)


def _pooling(pool: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    return lambda _, x, window: pool(_images(x, window), window.size, window.stride).flatten(1)


def _is_text(rows: Any) -> bool:
    return not isinstance(rows, torch.Tensor) and np.asarray(rows).dtype.kind in "OUST"


def _ages(value: Value, x: torch.Tensor, length: int | None) -> torch.Tensor:
    ages = torch.arange(len(x), device=x.device)[:, None]
    return ages % length if length else ages


def _part(_: Value, x: torch.Tensor, index: tuple[slice, ...]) -> torch.Tensor:
    """PyTorch has no negative steps."""
    for axis, cut in enumerate(index):
        kept = [*range(x.shape[axis])[cut]] if (cut.step or 1) < 0 else cut
        x = x[(*[slice(None)] * axis, kept)]
    return x


_OPERATIONS: dict[str, Callable[..., torch.Tensor]] = {
    "equal": lambda _, a, b: a == b,
    "invert": lambda _, x: ~x,
    "power": lambda _, a, b: a**b,
    "number": lambda _, x: x,
    "cast": lambda _, x: x,
    "total": lambda _, x: x.sum(-1, keepdim=True),
    "largest": lambda _, x: x.amax(-1, keepdim=True),
    "zeros": lambda value, x: x.new_zeros(x.shape[0], value.width),
    "slice": lambda _, x, start, stop: x[:, start:stop],
    "columns": lambda _, x, places: x[:, places],
    "beside": lambda _, *parts: torch.cat(parts, 1),
    "matrix": lambda value, x: x.reshape(-1, value.width),
    "reshape": lambda _, x, to: x.reshape(to),
    "transpose": lambda _, x, order: x.permute(order),
    "broadcast": lambda _, x, like, to: x.expand([-n * len(like) if n < 0 else n for n in to]),
    "part": _part,
    "join": lambda _, *parts, axis: torch.cat(parts, axis),
    "take": lambda _, table, x: table[x.long()],
    "softmax": lambda _, x: x.softmax(-1),
    "gelu": lambda _, x: functional.gelu(x),
    "earlier": lambda _, x, lag: x.roll(lag, 0),
    "ages": _ages,
    "convolve": lambda _, x, filters, bias, window: functional.conv2d(
        _images(x, window), filters, bias, window.stride, window.padding
    ).flatten(1),
    "max_pool": _pooling(functional.max_pool2d),
    "average_pool": _pooling(functional.avg_pool2d),
}
"""Any other operation is PyTorch's function of that name."""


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
        name = Names([*dir(self), *dir(self.weights)])
        for value in graph.values:
            if value.operation == "constant":
                array = torch.tensor(value.options["array"])
                key = self._held[value.serial] = name(value.name)
                if "learns" in value.options:
                    self.weights[key] = torch.nn.Parameter(array, value.options["learns"])
                else:
                    self.register_buffer(key, array.double() if value.double else array.float())
        self._like: torch.Tensor
        self.register_buffer("_like", torch.zeros((), dtype=torch.float32), persistent=False)

    def forward(self, rows: Any) -> torch.Tensor:
        if self._graph.takes_prompts and _is_text(rows):
            x, last = readers.prompts(rows, *self.vocabularies.values())
            chances = self.forward(x)[range(len(x)), last]
            return chances[0] if isinstance(rows, str) else chances
        one_text = [*self.vocabularies] == self.columns and not self._graph.takes_a_matrix
        if one_text and not (isinstance(rows, dict) or hasattr(rows, "columns")):
            rows = {self.columns[0]: rows}
        if hasattr(rows, "keys") and self._graph.named:
            rows = {str(name): rows[name] for name in list(rows.keys())}
        known: dict[int, torch.Tensor] = {}
        self._compute(None, rows, known)
        answers = known[self._graph.result.serial]
        return answers[:, 0] if self._graph.flat else answers

    def extra_repr(self) -> str:
        return f"{len(self.columns)} columns in, {self._graph.result.width} out"

    def _compute(self, loop: Loop | None, rows: Any, known: dict[int, torch.Tensor]) -> None:
        for value in self._graph.values:
            if value.loop is loop and value.operation != "given":
                result = self._one(value, rows, known)
                known[value.serial] = result if value.truth else self._tensor(result, value)

    def _tensor(self, numbers: Any, value: Value) -> torch.Tensor:
        kind = torch.float64 if value.double else self._like.dtype
        return torch.as_tensor(numbers, dtype=kind, device=self._like.device)

    def _one(self, value: Value, rows: Any, known: dict[int, torch.Tensor]) -> Any:
        operation = value.operation
        if operation == "constant":
            owner = self.weights if "learns" in value.options else self
            return getattr(owner, self._held[value.serial])
        if operation == "loop":
            return self._loop(value.options["loop"], known)
        if not value.operands:
            return self._input(value, rows).reshape(-1, value.width)
        operands = [
            known[each.serial] if isinstance(each, Value) else self._tensor(each, value)
            for each in value.operands
        ]
        if operation in _OPERATIONS:
            return _OPERATIONS[operation](value, *operands, **value.options)
        return getattr(torch, operation)(*operands)

    def _loop(self, loop: Loop, known: dict[int, torch.Tensor]) -> torch.Tensor:
        wholes = [known[whole.serial] for whole, _ in loop.read]
        parts = [w.chunk(loop.steps, 1) if loop.steps else torch.split(w, 1) for w in wholes]
        kept = [self._tensor(torch.zeros(len(parts[0][0]), m.width), m) for m in loop.memories]
        given, results = [*(part for _, part in loop.read), *loop.memories], []
        for now in zip(*parts, strict=True):
            known |= {v.serial: tensor for v, tensor in zip(given, [*now, *kept], strict=True)}
            self._compute(loop, None, known)
            results.append(known[loop.result.serial])
            kept = [known[each.serial] for each in loop.following]
        return results[-1] if loop.steps else torch.cat(results)

    def _input(self, value: Value, rows: Any) -> Any:
        if value.operation == "rows":
            if isinstance(rows, dict):
                rows = np.column_stack([readers.numbers(rows[name]) for name in self.columns])
            x = rows if isinstance(rows, torch.Tensor) else torch.tensor(readers.numbers(rows))
            if value.width not in (x.numel(), x.shape[1:].numel()):
                raise ValueError(
                    f"Each row needs {value.width} numbers, but the shape is {tuple(x.shape)}."
                )
            return x
        cells = rows[value.options["column"]]
        if value.operation == "text":
            return readers.coded(cells, value.options["codes"])
        if value.operation == "tokens" and not isinstance(cells, torch.Tensor):
            return readers.tokens(cells, self.vocabularies[value.options["column"]])
        if value.operation == "dates":
            return readers.seconds(cells)
        return cells if isinstance(cells, torch.Tensor) else readers.numbers(cells)
