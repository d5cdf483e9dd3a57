"""Estimates of time, for every choice that changes the order of a sum.

They are all for one reference processor, with 32 registers of `SUM_LANES` floats, and read only
shapes. So every machine makes the same choices, and gets the same bits.
"""

from functools import lru_cache
from typing import NamedTuple

from nblab.kernels.cpu.strided_matrix import StridedMatrix, oriented
from nblab.kernels.memory import SUM_LANES, ParameterStore
from nblab.kernels.tape import (
    ApplyRule,
    Copy,
    Gather,
    OperandKind,
    Operation,
    Product,
    Rule,
    Scatter,
    Tape,
    Traits,
)

MOST_SHARDS = 8

BUSY = 8
"""How many multiply-adds must be under way at once to keep a core busy."""

_CYCLES_PER_INSTRUCTION = 20
_CYCLES_TO_TRANSPOSE_A_BLOCK = 45
_CYCLES_TO_MOVE_A_WEIGHT = 6
_WORTH_A_SHARD = 8000  # Cycles.
_LEAST_SHARD = 32  # Rows.
_WORTH_TRYING_BOTH = 12_000  # Vector operations in a pass.
_SLOW = {"exp": 8, "tanh": 10, "log": 14, "log1p": 20, "power": 22, "sqrt": 5, "divide": 3}
_SLOW |= {"sin": 10, "cos": 10, "noise": 6}


def reference_vectors(length: int) -> int:
    return -(-length // SUM_LANES)


def work(a: StridedMatrix, b: StridedMatrix) -> int:
    """The vector multiply-adds in `a @ b`."""
    return a.rows * a.columns * reference_vectors(b.columns)


class Summing(NamedTuple):
    """How each number of a product is added up: term k goes to partial sum k % `chains`.

    With `SUM_LANES` chains, those are the lanes of a dot product.
    """

    chains: int
    cycles: float


def summing(a: StridedMatrix, b: StridedMatrix) -> Summing:
    """The quickest way to `a @ b`, for a result that lies by row."""
    rows, depth, across = a.rows, a.columns, reference_vectors(b.columns)
    # A small result has too few sums to keep a core busy, so a deep product splits each of them.
    chains = min(4, max(1, BUSY // (rows * across)))
    chains = chains if depth >= 2 * chains else 1
    strips = -(-across // (8 if rows == 1 else 4))
    tiles = strips * -(-rows // (8 if across < 4 else 6))
    tall, wide = rows * strips / tiles, across / strips
    step = max(tall * wide / 2, (tall + wide) / 2, 4 / chains)
    by_tiles = tiles * (depth * step + tall * wide + 10)
    if b.by_row:
        return Summing(chains, by_tiles)
    by_tiles += _transposing(b)
    adding_up = 1.1 * b.columns + 4 * across
    each_row = reference_vectors(depth) * (b.columns + across) * 0.6 + adding_up
    by_dots = rows * each_row + 10 * across
    dots = a.by_row and by_dots < by_tiles
    return Summing(SUM_LANES, by_dots) if dots else Summing(chains, by_tiles)


def _transposing(view: StridedMatrix) -> float:
    blocks = reference_vectors(view.rows) * reference_vectors(view.columns)
    return _CYCLES_PER_INSTRUCTION + _CYCLES_TO_TRANSPOSE_A_BLOCK * blocks


@lru_cache(maxsize=256)
def _costs(rule: Rule) -> tuple[float, float]:
    """Cycles for each vector, and for each row's sums across lanes."""
    fifths = sum(5 * _SLOW[s.operation] if s.operation in _SLOW else 2 for s in rule.graph.steps)
    return 1 + fifths / 5, 8 * len([*rule.graph.reductions()])


def sweep_cycles(rule: Rule, shape: StridedMatrix) -> float:
    each, across = _costs(rule)
    if not shape.by_row:
        return each * reference_vectors(shape.rows) * shape.columns
    return shape.rows * (each * reference_vectors(shape.columns) + across)


def _cycles(operation: Operation) -> float:
    match operation:
        case Product(out, a, b):
            return summing(*oriented(*map(StridedMatrix.of, (out, a, b)))[1:]).cycles
        case ApplyRule(rule, operands):
            name = next(n for n, kind in rule.operands.items() if kind is OperandKind.MATRIX)
            return sweep_cycles(rule, StridedMatrix.of(operands[name]))
        case Copy(out):
            view = StridedMatrix.of(out)
            view = view if view.by_row else view.flipped
            return 2 * view.rows * reference_vectors(view.columns)
        case Gather(rows) | Scatter(rows):
            view = StridedMatrix.of(rows)
            return 3 * view.rows * (1 if view.by_row else reference_vectors(view.columns))
    raise AssertionError("Images and updates are cut without an estimate.")


def tape_cycles(tape: Tape) -> int:
    """Whole numbers are added, since Python's `sum` of floats differs between versions."""
    return sum(int(_cycles(each)) + _CYCLES_PER_INSTRUCTION for each in tape.operations)


def likely_layouts(store: ParameterStore, rows: int) -> list[bool]:
    """Whether matrices should lie by column. Both answers, if only their tapes can tell."""
    shapes = [p.shape for p in store.parameters.values() if not p.is_bias]
    by_row = rows * sum((3 * a + 20) * reference_vectors(b) for a, b in shapes)
    each_vector = sum((3 * a + 20) * b + 5 * (a + b) + 100 for a, b in shapes)
    by_column = reference_vectors(rows) * each_vector
    if rows <= 2 or by_row < 0.6 * by_column:
        return [False]
    if by_row < _WORTH_TRYING_BOTH:
        return [by_column < by_row]
    return [True] if by_column < 0.9 * by_row else [False, True]


def shards_for(tape: Tape, *, updates: bool) -> int:
    """How many shards its rows are worth: a power of two, which most core counts divide."""
    most = min(len(tape.store.gradients), tape.rows // _LEAST_SHARD)
    return _worth(tape_cycles(tape) if most > 1 else 0, most, tape.store, updates)


def shards_for_modules(traits: Traits, store: ParameterStore, rows: int, *, updates: bool) -> int:
    """The same from the net's size alone, since the tape of a module takes long to make."""
    most = min(len(store.gradients), rows, rows * traits.lines // _LEAST_SHARD)
    products = 3 * traits.lines * store.nominal_size // (2 * SUM_LANES)
    return _worth(rows * (products + 2 * traits.units), most, store, updates)


def _worth(cycles: int, most: int, store: ParameterStore, updates: bool) -> int:
    # An update makes the weights and each shard's gradient cross between caches, one at a time.
    shards, moving = 1, _CYCLES_TO_MOVE_A_WEIGHT * store.nominal_size * updates
    while 2 * shards <= most and cycles >= 2 * shards * (_WORTH_A_SHARD + shards * moving):
        shards *= 2
    return shards
