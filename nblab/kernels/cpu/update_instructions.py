"""Writes the instructions that move the weights, fused with their gradients where that pays."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from nblab.kernels.cpu.cost_model import work
from nblab.kernels.cpu.instruction_list import InstructionList
from nblab.kernels.cpu.product_instructions import (
    DEEPEST,
    WORTH_A_FORK,
    by_tiles,
    strips,
)
from nblab.kernels.cpu.product_kernels import Tile
from nblab.kernels.cpu.simd.vectors import LANES
from nblab.kernels.cpu.strided_matrix import StridedMatrix, as_views, cuts, oriented, vectors_in
from nblab.kernels.cpu.sweep_instructions import addresses, sweep
from nblab.kernels.cpu.sweep_kernels import outer_rule
from nblab.kernels.cpu.update_kernels import SHAPES, learning_kernel
from nblab.kernels.cpu.worker_pool import CORES
from nblab.kernels.memory import SUM_LANES, Parameter, ParameterStore, padded
from nblab.kernels.tape import ApplyRule, Operation, Product, Update

_WORTH_A_FORK = 1 << 15  # Weights.
_WORTH_TILES = 1 << 10  # Weights.
_LEAST_LINES = 8


def _views(product: Product) -> tuple[StridedMatrix, StridedMatrix, StridedMatrix]:
    return oriented(
        StridedMatrix.of(product.out), StridedMatrix.of(product.a), StridedMatrix.of(product.b)
    )


def _only_deep(operations: Sequence[Operation]) -> bool:
    return all(each.a.shape[1] > 1 for each in operations if isinstance(each, Product))


def _is_outer(a: StridedMatrix, b: StridedMatrix) -> bool:
    return a.columns == 1 and b.by_row and (a.rows == 1 or a.row_step == 1)


def fusable(operations: Sequence[Operation], store: ParameterStore) -> dict[Parameter, Product]:
    """Products that alone make a gradient, and are best done as part of the closing update.

    The gradient of a single row is never stored. Any but a small one is made and used a tile
    at a time. Fusing changes the rounding, so only shapes may decide.
    """
    if not operations or not isinstance(update := operations[-1], Update):
        return {}
    if update.gradients_are_read or (store.nominal_size < _WORTH_TILES and _only_deep(operations)):
        return {}
    uses = Counter(
        value.ctypes.data
        for operation in operations[:-1]
        for value in (
            operation.operands if isinstance(operation, ApplyRule) else vars(operation)
        ).values()
        if isinstance(value, np.ndarray)
    )
    owners = {store.gradients[0][p.start :].ctypes.data: p for p in update.parameters}
    found = {}
    for product in operations:
        if isinstance(product, Product) and not product.add:
            out, a, b = _views(product)
            size = out.rows * padded(out.columns, SUM_LANES)
            large = size >= _WORTH_TILES and out.rows >= _LEAST_LINES
            worth = _is_outer(a, b) or (large and out.columns > SUM_LANES and b.rows <= DEEPEST)
            owner = owners.get(out.at)
            if worth and owner and owner.shape == product.out.shape and uses[out.at] == 1:
                found[owner] = product
    return found


def get_ready(instructions: InstructionList, postponed: Product) -> None:
    """Turn its right side now, since the product for a bias is quicker with that copy too."""
    *_, b = _views(postponed)
    if not instructions.may_fork and not b.by_row:
        instructions.by_row(b, kept=True)


@lru_cache(maxsize=256)
def _places(tile: Tile, pitch: int, depth: int) -> np.ndarray:
    """A tile's vectors, spread evenly over the first steps of its product."""
    count = tile.height * tile.width
    vectors = np.minimum(np.arange(depth) * count // max(count, depth * 3 // 4), count - 1)
    return np.array(vectors // tile.width * pitch + vectors % tile.width * LANES, np.int32)


class FusedUpdate:
    def __init__(self, update: Update, store: ParameterStore) -> None:
        self.update = update
        planes = {"weight": store.weights, "gradient": store.gradients[0], **store.moments}
        self.planes = {name: plane.ctypes.data for name, plane in planes.items()}
        self.scalars = as_views(update.scalars)

    def write(self, instructions: InstructionList, fused: dict[Parameter, Product]) -> None:
        parameters = self.update.parameters
        shared = instructions.may_fork and (
            sum(p.stop - p.start for p in parameters) >= _WORTH_A_FORK
            or any(work(*_views(product)[1:]) >= WORTH_A_FORK for product in fused.values())
        )
        parts = instructions.parts(CORES) if shared else [instructions]
        spans: list[list[tuple[int, int, bool]]] = [[] for _ in parts]
        biases_differ = any(self.scalars[name] for name in self.update.not_for_biases)
        for p in parameters:
            as_bias = p.is_bias and biases_differ
            if p in fused:
                self._share(parts, as_bias, *_views(fused[p]))
                continue
            for own, run in zip(spans, cuts(p.shape[p.by_column], len(parts), LANES), strict=False):
                start, stop = p.start + run.start * p.pitch, p.start + run.stop * p.pitch
                if own and own[-1][1:] == (start, as_bias):
                    own[-1] = (own[-1][0], stop, as_bias)
                else:
                    own.append((start, stop, as_bias))
        for part, own in zip(parts, spans, strict=True):
            for start, stop, as_bias in own:
                span = StridedMatrix(
                    self.planes["gradient"] + 4 * start, 1, stop - start, stop - start, 1
                )
                sweep(part, self.update.rule, self._operands(span, as_bias))
        if shared:
            instructions.fork(parts)

    def _operands(self, gradient: StridedMatrix, as_bias: bool) -> dict[str, Any]:
        """The scalars, and this part of every plane."""
        off = dict.fromkeys(self.update.not_for_biases if as_bias else (), 0.0)
        offset = gradient.at - self.planes["gradient"]
        planes = {name: gradient._replace(at=at + offset) for name, at in self.planes.items()}
        return self.scalars | off | planes

    def _share(
        self,
        parts: list[InstructionList],
        as_bias: bool,
        out: StridedMatrix,
        a: StridedMatrix,
        b: StridedMatrix,
    ) -> None:
        """Cut as the forward product is, so that each thread keeps to its own weights."""
        deep = out.rows > 2 * out.columns
        down = len(parts) if _is_outer(a, b) or (deep and len(parts) % 2) else 1 + deep
        across = len(parts) // down
        if deep and out.columns < 2 * LANES * across:  # The strips would be too narrow.
            down, across = len(parts), 1
        pieces = [
            (out.part(rows, columns), a.part(rows), b.part(columns=columns))
            for rows in cuts(out.rows, down, SUM_LANES)
            for columns in cuts(out.columns, across, LANES)
        ]
        for part, piece in zip(parts, pieces, strict=False):
            self._fused(part, as_bias, *piece)

    def _fused(
        self,
        instructions: InstructionList,
        as_bias: bool,
        out: StridedMatrix,
        a: StridedMatrix,
        b: StridedMatrix,
    ) -> None:
        rule = self.update.rule
        if _is_outer(a, b):
            operands = self._operands(out, as_bias) | {"_column": a, "_row": b}
            sweep(instructions, outer_rule(rule), operands)
            return
        for columns, strip in strips(instructions, out.rows, b):
            tile = SHAPES.get(vectors_in(strip.columns))
            edge = out.rows - out.rows % tile.height if tile else 0
            if tile and edge:
                whole = out.part(slice(edge), columns)
                places = out.pitch, a.at, a.row_step, a.column_step, strip.at, strip.pitch
                sizes = edge, a.columns, instructions.hold(_places(tile, out.pitch, a.columns))
                at = addresses(instructions, rule, self._operands(whole, as_bias))
                instructions.emit(learning_kernel(rule), tile, *places, *sizes, *at)
            if edge < out.rows:
                rest = out.part(slice(edge, None), columns)
                by_tiles(instructions, rest, a.part(slice(edge, None)), strip)
                sweep(instructions, rule, self._operands(rest, as_bias))
