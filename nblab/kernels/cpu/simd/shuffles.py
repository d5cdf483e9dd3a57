"""Moving numbers between lanes: sums across a vector, and transposition.

The 16 partial sums of a sum are always added in one order: i with i + 8, and then neighbours with
neighbours. They are held in parts, each a vector. Parts that hold only zeros may be left off the
end, if just one remains.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from nblab.kernels.cpu.simd.vectors import LANES, Vec

_LEVELS = LANES.bit_length() - 1


def _alternate(a: Vec, b: Vec, level: int, odd: int) -> Vec:
    """Every other piece of `a`, then of `b`.

    The first two levels take single floats within each group of four, which processors do
    fastest. Later levels take whole groups. After all levels, lane i comes from vector i.
    """
    if level < 2:
        picks = (odd, odd + 2, LANES + odd, LANES + odd + 2)
        return a.shuffled(b, [group + pick for group in range(0, LANES, 4) for pick in picks])
    return a.shuffled(b, [group + i for group in range(4 * odd, 2 * LANES, 8) for i in range(4)])


def _pairs(vectors: Sequence[Vec]) -> list[tuple[Vec, Vec]]:
    even = [*vectors, Vec(0)] if len(vectors) % 2 else vectors
    return list(zip(even[::2], even[1::2], strict=True))


def _folded(parts: Sequence[Vec], combine: Callable[[Vec, Vec], Vec]) -> list[Vec]:
    """Partial sums i and i + 8 combined, where they lie in different vectors."""
    half = len(parts) // 2
    return [combine(parts[i], parts[i + half]) for i in range(half)] or [*parts]


def _folded_within(vectors: Sequence[Vec]) -> list[Vec]:
    """The same for vectors of 16. Each result holds vector i, and then vector i + 4."""
    low, folded = [*range(8), *range(16, 24)], []
    for i, a in enumerate(vectors):
        if i % 8 < 4:
            b = vectors[i + 4] if i + 4 < len(vectors) else Vec(0)
            folded.append(a.shuffled(b, low) + a.shuffled(b, [lane + 8 for lane in low]))
    return folded


def sums(totals: Sequence[Sequence[Vec]], used: int = LANES) -> Vec:
    """Lane i holds the sum of the parts `totals[i]`. Lanes with no total hold 0.

    Up to four totals that have only zeros past their first `used` lanes, 4 or 8, take less time.
    """

    def by_neighbours(vectors: Sequence[Vec]) -> Vec:
        vectors = _folded_within(vectors) if used == 16 else vectors
        for level in range(min(used, 8).bit_length() - 1):
            vectors = [
                _alternate(a, b, level, 0) + _alternate(a, b, level, 1) for a, b in _pairs(vectors)
            ]
        return vectors[0]

    folded = [_folded(parts, Vec.__add__) for parts in totals]
    return reduce(Vec.__add__, map(by_neighbours, zip(*folded, strict=True)))


def transposed(vectors: Sequence[Vec]) -> list[Vec]:
    """Lane i of result j is lane j of `vectors[i]`."""
    groups = [list(vectors)]
    for level in range(_LEVELS):
        groups = [
            [_alternate(a, b, level, odd) for a, b in _pairs(group)]
            for odd in (0, 1)
            for group in groups
        ]
    return [group[0] for group in groups]


def across(parts: Sequence[Vec], combine: Callable[[Vec, Vec], Vec]) -> Vec:
    """All lanes of these parts combined, in every lane."""

    def within(vector: Vec) -> Vec:
        for distance in (8, 1, 2, 4):
            if distance < LANES:
                partners = [lane ^ distance for lane in range(LANES)]
                vector = combine(vector, vector.shuffled(vector, partners))
        return vector

    return reduce(combine, map(within, _folded(parts, combine)))
