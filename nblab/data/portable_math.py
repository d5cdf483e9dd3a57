"""exp, log, sin and cos that give the same bits on every machine.

NumPy's own differ in the last place between processors and systems. These are made of additions,
multiplications and divisions, which IEEE 754 rounds in only one way.

>>> exp(log(np.array([0.5, 3.0]))).round(14).tolist()
[0.5, 3.0]
"""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

# ln 2 in two parts. The first has few enough bits that its multiples are exact.
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_CELLS = 2**14  # At a time, so that the steps of a series stay in the cache.


def _portable(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Numbers become float64. What an export traces in their place gets NumPy's function."""

    @wraps(function)
    def call(x: Any) -> Any:
        if not isinstance(x, np.ndarray | np.generic):
            return getattr(np, function.__name__)(x)
        flat, result = np.ravel(x), np.empty(x.size)
        with np.errstate(all="ignore"):
            for start in range(0, x.size, _CELLS):
                piece = slice(start, start + _CELLS)
                result[piece] = function(flat[piece].astype(np.float64))
        return result.reshape(x.shape)

    return call


def _series(x: Any, coefficients: Sequence[float]) -> Any:
    total = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total *= x
        total += coefficient
    return total


_EXP = [1 / math.factorial(n) for n in range(14)]
_ATANH = [2 / n for n in range(1, 23, 2)]
_SIN = [(-1) ** n / math.factorial(2 * n + 1) for n in range(12)]


@_portable
def exp(x: Any) -> Any:
    x = np.clip(x, -800, 800)
    n = np.rint(x / (_LN2_HIGH + _LN2_LOW))
    return np.ldexp(_series(x - n * _LN2_HIGH - n * _LN2_LOW, _EXP), n.astype(np.int32))


@_portable
def log(x: Any) -> Any:
    """log(2ⁿ m) = n ln 2 + 2 atanh((m - 1) / (m + 1)), with m between √½ and √2."""
    m, n = np.frexp(x)
    low = m < math.sqrt(0.5)
    m, n = m + m * low, n - low
    s = (m - 1) / (m + 1)
    result = n * _LN2_HIGH + (s * _series(s * s, _ATANH) + n * _LN2_LOW)
    special = ~((x > 0) & (x < math.inf))
    result[special] = np.log(x[special])  # Infinities and NaN are the same everywhere.
    return result


def _wave(x: Any, quarter_turns: int) -> Any:
    x = np.fmod(x, 2 * math.pi)
    n = np.rint(x / math.pi + quarter_turns / 2)
    r = x - (n - quarter_turns / 2) * math.pi
    return np.clip(r * _series(r * r, _SIN) * (1 - 2 * (n % 2)), -1, 1)


@_portable
def sin(x: Any) -> Any:
    return _wave(x, 0)


@_portable
def cos(x: Any) -> Any:
    return _wave(x, 1)


def on_circle(angle: Any) -> Any:
    """exp(i angle)."""
    return cos(angle) + 1j * sin(angle)
