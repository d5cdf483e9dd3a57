"""Reads a worksheet as a student would, and does its arithmetic in plain Python."""

import math
import re

RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
CALCULATOR = {name: getattr(math, name) for name in ("tanh", "sin", "cos", "sqrt")} | {
    "exp": lambda x: math.exp(min(x, 700)),
    "ln": math.log,
    "sign": lambda x: (x > 0) - (x < 0),
}


def flattened(pieces):
    """A stacked formula on one line, with brackets round everything that was stacked."""
    forms = {"over": "(({})/({}))", "raised": "^({})", "root": "√({})", "tall": "({})"}
    return "".join(
        piece if isinstance(piece, str) else forms[piece[0]].format(*map(flattened, piece[1:]))
        for piece in pieces
    )


def calculated(text):
    text = re.sub("[⁰¹²³⁴-⁹⁻]+", lambda power: f"**({power[0].translate(RAISED)})", text)
    text = text.replace("e^", "exp")
    text = re.sub(r"\|([^|]+)\|", r"abs(\1)", text)
    marks = {"−": "-", "×": "*", "·": "*", "^": "**", "√": "sqrt", "[": "(", "]": ")"}
    marks |= {"≤": "<=", "≥": ">=", "≠": "!=", "=": "=="}
    return float(eval(text.translate(str.maketrans(marks)), dict(CALCULATOR)))


def assert_adds_up(sheet):
    """Each line's working rounds to its result, which has all the digits that float32 allows."""
    for line in sheet.lines.values():
        if line.term is None:
            continue
        digit = 10.0**-line.places
        for stacked in (False, True):
            _, formula, *numbers = map(flattened, line.sides(stacked=stacked))
            working, result = (numbers or [formula])[0], (numbers or [formula])[-1]
            assert abs(calculated(working) - calculated(result)) <= 0.5001 * digit, line
            assert abs(calculated(result) - line.value) <= 0.5001 * digit, line
        worked = line.term.compute(line.exact)
        assert abs(worked - line.value) <= 2e-6 + 1e-4 * abs(line.value), line
