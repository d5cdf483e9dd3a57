"""Marks a student's answer, allowing for rounding, and identifies likely mistakes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from nblab.teaching.worksheet.expressions import Expression, constant, named
from nblab.teaching.worksheet.lines import WorksheetLine
from nblab.teaching.worksheet.typesetting import Typesetter, format_number, magnitude, places_in

_SLACK = 3  # In the last digit shown. Each product along the way may have been rounded too.
_OTHER_SIGN = {"add": "subtract", "subtract": "add"}


@dataclass(frozen=True)
class AnswerMark:
    """True if the answer is right."""

    name: str
    answer: float | None
    right: bool = False
    hint: str = ""

    def __bool__(self) -> bool:
        return self.right

    def __repr__(self) -> str:
        if self.answer is None:
            return f"· {self.name} is still blank. {self.hint}".rstrip()
        tick = "✓" if self else "✗"
        return f"{tick} {self.name} = {format_number(self.answer)}  {self.hint}".rstrip()


class AnswerMarks(dict[str, AnswerMark]):
    """By the line's name. True if there are answers, and all are right."""

    def __bool__(self) -> bool:
        return len(self) > 0 and all(self.values())

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))

    def __repr__(self) -> str:
        right = sum(map(bool, self.values()))
        return "\n".join([*map(repr, self.values()), f"{right} of {len(self)} right."])


def mark(
    line: WorksheetLine,
    answer: float,
    earlier: Mapping[str, AnswerMark],
    lines: Mapping[str, WorksheetLine],
) -> AnswerMark:
    """`earlier` are the student's other answers, which this one may have been worked from."""
    assert line.term is not None
    term, shown = line.term, {name: each.shown for name, each in line.operands.items()}
    own = {n: m.answer for n, m in earlier.items() if n in shown and m.answer is not None}
    accepted = shown | {name: value for name, value in own.items() if earlier[name]}
    fair = [line.value, *(term.compute(each) for each in (line.rounded, shown, accepted))]
    fair = list(filter(math.isfinite, fair))
    miss, unit = min(abs(answer - each) for each in fair), 10.0**-line.places
    if any(abs(answer - each) <= _rounding(answer, each) + unit for each in fair):
        return AnswerMark(line.name, answer, right=True)

    def gives(value: float) -> bool:
        allowed = _SLACK * unit + _rounding(answer, value) if math.isfinite(value) else 0
        return abs(answer - value) <= allowed

    everything = {name: each.shown for name, each in lines.items()} | accepted
    mistakes = [(mistaken.compute(everything), hint) for mistaken, hint in _mistakes(line, lines)]
    if wrong := [lines[name].symbol for name in own if not earlier[name]]:
        hint = f"That follows from your {' and '.join(wrong)}. Put that right first."
        mistakes.insert(0, (term.compute(shown | own), hint))
    # A small update lies within the tolerance, so first look for a mistake that fits better.
    likely = (hint for v, hint in mistakes if gives(v) and abs(answer - v) < miss - unit)
    if hint := next(likely, ""):
        return AnswerMark(line.name, answer, hint=hint)
    if miss <= _SLACK * unit:
        return AnswerMark(line.name, answer, right=True)
    if miss < 0.03 * abs(line.value):
        return AnswerMark(line.name, answer, hint="Close. Keep more digits along the way.")
    return AnswerMark(line.name, answer, hint="Not yet. Put each number into the formula again.")


def _rounding(answer: float, value: float) -> float:
    """The rounding allowed: to three significant figures, or to two if that is three decimals."""
    fewest = min(2 - magnitude(value), max(3, 1 - magnitude(value)))
    return 0.5 * 10.0 ** -max(places_in(answer), fewest)


def _mistakes(
    line: WorksheetLine, lines: Mapping[str, WorksheetLine]
) -> Iterator[tuple[Expression, str]]:
    """Variants of the line's formula with one mistake each, and the hint for it."""
    assert line.term is not None
    yield Expression("negative", (line.term,)), "The size is right, but not the sign."
    setter = Typesetter(line.symbols)

    def called(term: Expression) -> str:
        own = line.operands.get(term.name)
        return (
            f"the {own.meaning} {own.symbol}"
            if own and own.meaning != own.symbol
            else setter.text(term)
        )

    if line.meaning == "output" and (own := f"z{line.name[1:]}") in line.operands:
        yield named(own), "That is the sum. It has yet to go through the unit's function."
    for name, output in line.operands.items():
        if output.meaning == "output" and (summed := lines.get(f"z{name[1:]}")):
            hint = f"Use the output {output.symbol}, not the sum {summed.symbol}."
            yield _swapped(line.term, named(name), named(summed.name)), hint
    for part in _parts(line.term):
        for mistaken, hint in _mistakes_in(part, [called(each) for each in part.operands]):
            yield _swapped(line.term, part, mistaken), hint


def _mistakes_in(part: Expression, words: list[str]) -> Iterator[tuple[Expression, str]]:
    operation, operands = part.operation, part.operands
    if operation in _OTHER_SIGN:
        sign = "added" if operation == "add" else "taken away"
        yield (
            replace(part, operation=_OTHER_SIGN[operation]),
            f"Mind the sign: {words[1]} is {sign}.",
        )
        yield operands[0], f"You left out {words[1]}."
        yield operands[1] if operation == "add" else -operands[1], f"You left out {words[0]}."
    elif operation == "multiply":
        yield operands[0], f"You forgot to multiply by {words[1]}."
        yield operands[1], f"You forgot to multiply by {words[0]}."
    elif operation == "negative":
        yield operands[0], f"Mind the minus before {words[0]}."
    elif operation == "log":
        yield part / constant(math.log(10)), "That is the logarithm to base 10. Use ln."
    elif operation == "power":
        yield operands[0], f"You left out the power of {words[0]}."
    elif operation in ("sin", "cos"):
        yield Expression(operation, (operands[0] * constant(math.pi / 180),)), "Use radians."


def _parts(term: Expression) -> Iterator[Expression]:
    """Every subexpression that has operands, the outermost first."""
    waiting = [term]
    for part in waiting:
        if part.operands:
            waiting += part.operands
            yield part


def _swapped(term: Expression, old: Expression, new: Expression) -> Expression:
    if term == old:
        return new
    return replace(term, operands=tuple(_swapped(each, old, new) for each in term.operands))
