"""Formats numbers and expressions: as one line of text, or with stacked fractions and powers."""

import math
from collections.abc import Mapping
from decimal import Decimal
from enum import IntEnum
from typing import Any

from nblab.teaching.worksheet.expressions import Expression

RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
LOWERED = str.maketrans("0123456789_", "₀₁₂₃₄₅₆₇₈₉,")

Pieces = list[Any]
"""A list of strings and ["over", top, bottom], ["raised", x], ["root", x] or ["tall", x].

Each argument is itself `Pieces`. "tall" is a pair of brackets round a fraction.
"""

_FUNCTIONS = {"log": "ln", "maximum": "max", "minimum": "min"}
_TESTS = {"less": "<", "less_equal": "≤", "greater": ">", "greater_equal": "≥", "equal": "="}
_TESTS |= {"not_equal": "≠", "bitwise_and": "and", "bitwise_or": "or"}


def magnitude(value: float) -> int:
    """The power of ten of its first digit."""
    return math.floor(math.log10(abs(value))) if value else 0


def usual_places(value: float) -> int:
    """Four decimals, but at least three significant figures and at most six."""
    return min(max(4, 2 - magnitude(value)), 5 - magnitude(value))


def places_in(value: float) -> int:
    """The decimals that a number was typed with, not counting zeros at the end."""
    return -int(Decimal(repr(value)).normalize().as_tuple().exponent)


def format_number(value: float) -> str:
    """A number that is already rounded, with all its digits.

    >>> format_number(-0.25), format_number(3.0), format_number(0.0000123)
    ('−0.25', '3', '1.23×10⁻⁵')
    """
    exact = Decimal(repr(value + 0.0)).normalize()  # Adding 0 takes the sign off a zero.
    if -4 <= exact.adjusted() < 7:
        return f"{exact:f}".replace("-", "−")
    digits, power = f"{exact:e}".split("e")
    return f"{digits.replace('-', '−')}×10{str(int(power)).translate(RAISED)}"


class Precedence(IntEnum):
    """Operator precedence. An operand is bracketed if it binds more loosely than its context."""

    SUM = 0
    QUOTIENT = 1
    PRODUCT = 2
    POWER = 3
    WHOLE = 4


Written = tuple[Pieces, Precedence]


class Typesetter:
    """`texts` has what to write for each name: its symbol, or its number.

    >>> from nblab.teaching.worksheet.expressions import ONE, named
    >>> term = named("w") / (ONE + named("x") * named("x"))
    >>> Typesetter({"w": "2", "x": "−3"}).text(term)
    '2 / (1 + (−3)²)'
    >>> Typesetter({"w": "w", "x": "x"}, stacked=True).pieces(term)
    [['over', ['w'], ['1 + x', ['raised', ['2']]]]]
    """

    def __init__(self, texts: Mapping[str, str], times: str = "·", stacked: bool = False) -> None:
        self._texts, self._times, self._stacked = texts, times, stacked

    def pieces(self, term: Expression) -> Pieces:
        return self._written(term)[0]

    def text(self, term: Expression) -> str:
        return "".join(Typesetter(self._texts, self._times).pieces(term))

    def claim(self, test: Expression) -> Pieces:
        """A comparison as a statement. Used as a number, 1 or 0, it gets square brackets."""
        if test.operation == "invert":
            return _joined("not (", self.claim(test.operands[0]), ")")
        if test.operation not in _TESTS:
            return self.pieces(test)
        left, right = map(self.pieces, test.operands)
        return _joined(left, f" {_TESTS[test.operation]} ", right)

    def _within(self, term: Expression, needed: Precedence) -> Pieces:
        pieces, precedence = self._written(term)
        return pieces if precedence >= needed else _bracketed(pieces)

    def _written(self, term: Expression) -> Written:
        operation, operands = term.operation, term.operands
        if not operands:
            text = self._texts.get(term.name) or format_number(float(f"{term.number:.8g}"))
            return self._leaf(text)
        if operation in _TESTS or operation == "invert":
            return _joined("[", self.claim(term), "]"), Precedence.WHOLE
        if own := getattr(self, f"_{operation}", None):
            return own(*operands)  # type: ignore[no-any-return]
        return self._function(operation, *operands)

    def _function(self, operation: str, *operands: Expression) -> Written:
        while operation in ("maximum", "minimum") and operands[0].operation == operation:
            operands = (*operands[0].operands, *operands[1:])
        listed = _joined(*(part for each in operands for part in (", ", self.pieces(each))))
        listed[0] = listed[0].removeprefix(", ")
        return _joined(_FUNCTIONS.get(operation, operation), _bracketed(listed)), Precedence.WHOLE

    def _leaf(self, text: str) -> Written:
        top, _, bottom = text.partition("/")
        if bottom:
            return [["over", [top], [bottom]] if self._stacked else text], Precedence.PRODUCT
        loose = Precedence.SUM if text[0] == "−" else Precedence.QUOTIENT
        return [text], loose if text[0] == "−" or "×" in text else Precedence.WHOLE

    def _add(self, a: Expression, b: Expression, sign: str = " + ") -> Written:
        return _joined(self.pieces(a), sign, self._within(b, Precedence.QUOTIENT)), Precedence.SUM

    def _subtract(self, a: Expression, b: Expression) -> Written:
        return self._add(a, b, " − ")

    def _negative(self, a: Expression) -> Written:
        return _joined("−", self._within(a, Precedence.QUOTIENT)), Precedence.SUM

    def _multiply(self, a: Expression, b: Expression) -> Written:
        left, right = (self._within(each, Precedence.PRODUCT) for each in (a, b))
        return _joined(left, f" {self._times} ", right), Precedence.PRODUCT

    def _divide(self, a: Expression, b: Expression) -> Written:
        if self._stacked:
            return [["over", self.pieces(a), self.pieces(b)]], Precedence.PRODUCT
        top, bottom = self._within(a, Precedence.PRODUCT), self._within(b, Precedence.POWER)
        return _joined(top, " / ", bottom), Precedence.QUOTIENT

    def _power(self, a: Expression, b: Expression) -> Written:
        base, power = self._within(a, Precedence.WHOLE), self.text(b)
        if self._stacked:
            return [*base, ["raised", [power]]], Precedence.POWER
        if power.isdecimal():
            return _joined(base, power.translate(RAISED)), Precedence.POWER
        return _joined(base, "^", self._within(b, Precedence.WHOLE)), Precedence.POWER

    def _exp(self, a: Expression) -> Written:
        if self._stacked and not any(mark in self.text(a) for mark in ("/", "exp", "^")):
            return ["e", ["raised", self.pieces(a)]], Precedence.POWER
        return self._function("exp", a)

    def _sqrt(self, a: Expression) -> Written:
        if self._stacked:
            return [["root", self.pieces(a)]], Precedence.POWER
        return _joined("√(", self.pieces(a), ")"), Precedence.POWER

    def _absolute(self, a: Expression) -> Written:
        if "|" in self.text(a):
            return _joined("abs", _bracketed(self.pieces(a))), Precedence.WHOLE
        return _joined("|", self.pieces(a), "|"), Precedence.WHOLE


def _bracketed(pieces: Pieces) -> Pieces:
    if any(isinstance(piece, list) and piece[0] in ("over", "tall") for piece in pieces):
        return [["tall", pieces]]
    return _joined("(", pieces, ")")


def _joined(*parts: str | Pieces) -> Pieces:
    joined: Pieces = []
    for part in parts:
        for piece in [part] if isinstance(part, str) else part:
            if joined and isinstance(piece, str) and isinstance(joined[-1], str):
                joined[-1] += piece
            else:
                joined.append(piece)
    return joined
