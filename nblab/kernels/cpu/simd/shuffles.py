"""Moving numbers between lanes: sums across a vector, and transposition."""

from collections.abc import Callable, Sequence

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


def sums(vectors: Sequence[Vec], used: int = LANES) -> Vec:
    """Lane i holds the sum of `vectors[i]`. Lanes with no vector hold 0.

    Up to four vectors that have only zeros past their first `used` lanes, 4 or 8, take less time.
    """
    for level in range(used.bit_length() - 1):
        vectors = [
            _alternate(a, b, level, 0) + _alternate(a, b, level, 1) for a, b in _pairs(vectors)
        ]
    return vectors[0]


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


def across(vector: Vec, combine: Callable[[Vec, Vec], Vec]) -> Vec:
    """All lanes combined, in every lane."""
    for level in range(_LEVELS):
        partners = [lane ^ (1 << level) for lane in range(LANES)]
        vector = combine(vector, vector.shuffled(vector, partners))
    return vector
