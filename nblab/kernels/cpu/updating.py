"""Writes the instructions that move the weights, fused with their gradients where that pays."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from nblab.kernels.cpu.listing import Listing
from nblab.kernels.cpu.multiplying import WORTH_A_FORK, multiply, oriented, work
from nblab.kernels.cpu.sweeping import sweep
from nblab.kernels.cpu.sweeps import outer_rule
from nblab.kernels.cpu.team import CORES
from nblab.kernels.cpu.vectors import LANES
from nblab.kernels.cpu.views import View, as_views, cuts
from nblab.kernels.memory import Parameter, Store
from nblab.kernels.tape import Operation, Product, Update

_WORTH_A_FORK = 1 << 15  # Weights.
_FITS_NEAR_CACHE = 6 << 10  # Floats.
_FITS_CACHE = 1 << 16


def _views(product: Product) -> tuple[View, View, View]:
    return oriented(View.of(product.out), View.of(product.a), View.of(product.b))


def _only_deep(operations: Sequence[Operation]) -> bool:
    return all(each.a.shape[1] > 1 for each in operations if isinstance(each, Product))


def fusable(operations: Sequence[Operation], store: Store) -> dict[Parameter, Product]:
    """Products that alone make a gradient, and are best done as part of the closing update.

    The gradient of a single row is never stored. A large one is made a block at a time, and each
    block is used while it is still in the nearest cache.
    """
    if not operations or not isinstance(update := operations[-1], Update):
        return {}
    if update.gradients_are_read or (store.size < _WORTH_A_FORK and _only_deep(operations)):
        return {}
    uses = Counter(
        value.ctypes.data
        for operation in operations[:-1]
        for value in getattr(operation, "operands", vars(operation)).values()
        if isinstance(value, np.ndarray)
    )
    owners = {store.gradients[0][p.start :].ctypes.data: p for p in update.parameters}
    found = {}
    for product in operations:
        if isinstance(product, Product) and not product.add:
            out, _, b = _views(product)
            large = out.rows * out.pitch >= _WORTH_A_FORK and b.rows * b.pitch <= _FITS_CACHE
            if out.at in owners and uses[out.at] == 1 and b.by_row and (b.rows == 1 or large):
                found[owners[out.at]] = product
    return found


class Updating:
    def __init__(self, update: Update, store: Store) -> None:
        self.update = update
        planes = {"weight": store.weights, "gradient": store.gradients[0], **store.moments}
        self.planes = {name: plane.ctypes.data for name, plane in planes.items()}
        self.scalars = as_views(update.scalars)

    def write(self, listing: Listing, fused: dict[Parameter, Product]) -> None:
        parameters = self.update.parameters
        shared = listing.seat is not None and (
            sum(p.stop - p.start for p in parameters) >= _WORTH_A_FORK
            or any(work(*_views(product)[1:]) >= WORTH_A_FORK for product in fused.values())
        )
        parts = listing.parts(CORES) if shared else [listing]
        spans: list[list[tuple[int, int, bool]]] = [[] for _ in parts]
        biases_differ = any(self.scalars[name] for name in self.update.not_for_biases)
        for p in parameters:
            lines = cuts(p.shape[p.by_column], len(parts), LANES)
            for part, own, run in zip(parts, spans, lines, strict=False):
                start, stop = p.start + run.start * p.pitch, p.start + run.stop * p.pitch
                as_bias = p.is_bias and biases_differ
                if p in fused:
                    self._fused(part, start, as_bias, run, *_views(fused[p]))
                elif own and own[-1][1:] == (start, as_bias):
                    own[-1] = (own[-1][0], stop, as_bias)
                else:
                    own.append((start, stop, as_bias))
        for part, own in zip(parts, spans, strict=True):
            for start, stop, as_bias in own:
                operands = self._operands(start, as_bias, 1, stop - start, stop - start)
                sweep(part, self.update.rule, operands)
        if shared:
            listing.fork(parts)

    def _operands(
        self, start: int, as_bias: bool, rows: int, columns: int, pitch: int
    ) -> dict[str, Any]:
        off = dict.fromkeys(self.update.not_for_biases if as_bias else (), 0.0)
        planes = {n: View(at + 4 * start, rows, columns, pitch, 1) for n, at in self.planes.items()}
        return self.scalars | off | planes

    def _fused(
        self, listing: Listing, start: int, as_bias: bool, run: slice, out: View, a: View, b: View
    ) -> None:
        a = a.part(run)
        if a.columns == 1 and (a.rows == 1 or a.row_step == 1):
            operands = self._operands(start, as_bias, a.rows, out.columns, out.pitch)
            operands |= {"_column": a, "_row": b}
            sweep(listing, outer_rule(self.update.rule), operands)
            return
        height = max(1, _FITS_NEAR_CACHE // out.pitch // 6) * 6
        block = listing.scratch(height, out.columns)
        for top in range(0, a.rows, height):
            left = a.part(slice(top, top + height))
            multiply(listing, block.part(slice(left.rows)), left, b)
            count = left.rows * out.pitch
            operands = self._operands(start + top * out.pitch, as_bias, 1, count, count)
            operands["gradient"] = View(block.at, 1, count, count, 1)
            sweep(listing, self.update.rule, operands)
