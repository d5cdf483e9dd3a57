"""How many digits of a number are shown, and how they are written."""

import math
from decimal import Decimal

RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
LOWERED = str.maketrans("0123456789_", "₀₁₂₃₄₅₆₇₈₉,")


def magnitude(value: float) -> int:
    """The power of ten of its first digit."""
    return math.floor(math.log10(abs(value))) if value else 0


def usual_places(value: float) -> int:
    """Four decimals, but at least three significant figures and at most six."""
    return min(max(4, 2 - magnitude(value)), 5 - magnitude(value))


def places_in(value: float) -> int:
    """The decimals that a number was typed with, not counting zeros at the end."""
    return -int(Decimal(repr(value)).normalize().as_tuple().exponent)


def figure(value: float) -> str:
    """A number that is already rounded, with all its digits.

    >>> figure(-0.25), figure(3.0), figure(0.0000123)
    ('−0.25', '3', '1.23×10⁻⁵')
    """
    exact = Decimal(repr(value + 0.0)).normalize()  # Adding 0 takes the sign off a zero.
    if -4 <= exact.adjusted() < 7:
        return f"{exact:f}".replace("-", "−")
    digits, power = f"{exact:e}".split("e")
    return f"{digits.replace('-', '−')}×10{str(int(power)).translate(RAISED)}"
