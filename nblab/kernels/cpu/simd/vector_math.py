"""What each operation of a formula means on vectors.

`exp`, `tanh` and `log` are good to four units in the last place, and all pass NaN on, since
that is how a diverging run is noticed.
"""

import math
import operator
from collections.abc import Callable

from nblab.kernels.cpu.simd.vectors import BITS, FLOATS, LANES, Vec, Writing, intrinsic
from nblab.kernels.symbols import NOISE_MIXERS, NOISE_STEP

# ln 2 in two parts. The first has few enough bits that its multiples are exact.
_LN2_HIGH = 22713 / 32768
_LN2_LOW = math.log(2) - _LN2_HIGH

# (exp(r) - 1 - r) / r² for |r| <= ln(2) / 2, interpolated at five Chebyshev nodes.
_EXP_TAIL = (0.5, 0.166665767, 0.0416665542, 0.00836323288, 0.00139262508)

# Adding this to a small number rounds it to a whole one, which is left in the low bits.
_ROUNDER = 1.5 * 2**23


def _each(number: int) -> object:
    return BITS([(number + 2**31) % 2**32 - 2**31] * LANES)


def maximum(x: Vec, floor: Vec | float) -> Vec:
    return x.compare("<", floor).choose(floor, x)


def minimum(x: Vec, ceiling: Vec | float) -> Vec:
    return x.compare(">", ceiling).choose(ceiling, x)


def _doublings(x: Vec, shift: int = 0) -> tuple[Vec, Vec]:
    """The whole number n nearest to x / ln 2, and 2 ** (n + shift)."""
    rounder = _ROUNDER + 127 + shift  # 127 is the bias of a float's exponent.
    rounded = x * (1 / math.log(2)) + rounder
    return rounded - rounder, Vec.from_bits(Writing.code.shl(rounded.bits, _each(23)))


def _exp_tail(r: Vec, scale: float = 1) -> Vec:
    """`scale` * (exp(r) - 1 - r) / r², in pairs so that fewer steps wait on each other."""
    c0, c1, c2, c3, c4 = (scale * c for c in _EXP_TAIL)
    square = r * r
    return (r * c1 + c0) + square * (square * c4 + (r * c3 + c2))


def exp(x: Vec) -> Vec:
    """exp(x) = 2ⁿ exp(r), with a small r. Results under 1.7e-38 are 0."""
    x = minimum(maximum(x, -87.5), 89)
    n, half_power = _doublings(x, shift=-1)  # 2 ** 128 itself would not fit.
    r = x - n * _LN2_HIGH
    # The low part of ln 2 is so small that it can be a factor, which nothing has to wait for.
    return (half_power * (n * -_LN2_LOW + 1)) * ((r * r) * _exp_tail(r, 2) + (r * 2 + 2))


def tanh(x: Vec) -> Vec:
    """tanh(x) = m / (m + 2), where m = exp(2x) - 1 is found without subtracting near-equals."""
    x = minimum(maximum(x + x, -20), 20)
    n, power = _doublings(x)
    r = x - n * math.log(2)
    m = power * ((r * r) * _exp_tail(r) + r) + (power - 1)
    return m / (m + 2)


def log(x: Vec) -> Vec:
    """log(2ⁿ m) = n ln 2 + 2 atanh((m - 1) / (m + 1)), with m between √½ and √2."""
    code = Writing.code
    root_half = 0x3F3504F3
    n = code.ashr(code.sub(x.bits, _each(root_half)), _each(23))
    m = Vec.from_bits(code.sub(x.bits, code.shl(n, _each(23))))
    s = (m - 1) / (m + 1)
    z = s * s
    tail = (z * (2 / 5) + 2 / 3) + (z * z) * (z * (2 / 9) + 2 / 7)
    result = Vec(code.sitofp(n, FLOATS)) * math.log(2) + ((s * z) * tail + (s + s))
    result = x.compare("<", math.inf).choose(result, x)
    return x.compare(">", 0).choose(result, x.compare("==", 0).choose(-math.inf, math.nan))


def log1p(x: Vec) -> Vec:
    """log(1 + x), corrected for what rounding 1 + x loses."""
    whole = x + 1
    lost = x - (whole - 1)
    return log(whole) + absolute(lost).compare(">", 0).choose(lost / whole, 0)


def _wave(x: Vec, quarter_turns: int) -> Vec:
    """sin(x + quarter_turns π / 2), from the series for the distance r to its nearest zero."""
    rounded = (x * (1 / math.pi) + quarter_turns / 2) + _ROUNDER
    n = (rounded - _ROUNDER) - quarter_turns / 2
    # π in three parts. The first two have few enough bits that their multiples are exact.
    r = x - n * 3.140625 - n * 9.67502593994140625e-4 - n * 1.509957990978376e-7
    r = minimum(maximum(r, -1.6), 1.6)  # Beyond a million or so, float32 has lost the phase.
    z, tail = r * r, Vec(0)
    for power in range(13, 1, -2):
        tail = tail * z + (-1) ** (power // 2) / math.factorial(power)
    odd_half_turns = Writing.code.shl(rounded.bits, _each(31))
    return Vec.from_bits(Writing.code.xor(((r * z) * tail + r).bits, odd_half_turns))


def noise(*counters: Vec) -> Vec:
    code, state = Writing.code, _each(0)
    for counter in counters:
        state = code.add(code.add(state, code.fptosi(counter.floats, BITS)), _each(NOISE_STEP))
        for shift, mixer in zip((16, 15), NOISE_MIXERS, strict=True):
            state = code.mul(code.xor(state, code.lshr(state, _each(shift))), _each(mixer))
        state = code.xor(state, code.lshr(state, _each(16)))
    return Vec(code.sitofp(code.lshr(state, _each(8)), FLOATS)) * 2**-24


def absolute(x: Vec) -> Vec:
    return Vec(intrinsic(f"fabs.v{LANES}f32", FLOATS, x.floats))


def _compare(how: str) -> Callable[[Vec, Vec], Vec]:
    return lambda a, b: a.compare(how, b)


OPERATIONS: dict[str, Callable[..., Vec]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "power": lambda base, exponent: exp(exponent * log(base)),
    "absolute": absolute,
    "sign": lambda x: x.compare(">", 0).choose(1, x.compare("<", 0).choose(-1, x)),
    "exp": exp,
    "log": log,
    "log1p": log1p,
    "tanh": tanh,
    "sin": lambda x: _wave(x, 0),
    "cos": lambda x: _wave(x, 1),
    "noise": noise,
    "sqrt": lambda x: Vec(intrinsic(f"sqrt.v{LANES}f32", FLOATS, x.floats)),
    "maximum": maximum,
    "minimum": minimum,
    "where": Vec.choose,
    "less": _compare("<"),
    "less_equal": _compare("<="),
    "greater": _compare(">"),
    "greater_equal": _compare(">="),
    "equal": _compare("=="),
    "not_equal": _compare("!="),
    "bitwise_and": lambda a, b: Vec(Writing.code.and_(a.truths, b.truths)),
    "bitwise_or": lambda a, b: Vec(Writing.code.or_(a.truths, b.truths)),
    "invert": lambda a: Vec(Writing.code.not_(a.truths)),
}
