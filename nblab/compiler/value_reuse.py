"""Lets a derived slope use the value that the forward pass kept, as a written one would."""

from nblab.compiler.formula import Number
from nblab.kernels.symbols import Symbol


def last_step(value: Symbol, y: Number) -> tuple[Symbol, Number | None]:
    """If a formula ends in tanh(u) or in c / (1 + exp(u)): u, and the slope in u from `y` alone."""
    if value.operation == "tanh":
        return value.operands[0], 1 - y * y
    if value.operation == "divide":
        top, bottom = value.operands
        if top.operation == "constant" and top.operands[0] and bottom.operation == "add":
            one, power = sorted(bottom.operands, key=lambda term: term.operation)
            if (one.operation, power.operation) == ("constant", "exp") and one.operands[0] == 1:
                return power.operands[0], y * (y * (1 / top.operands[0]) - 1)
    return value, None
