"""Derives a traced formula, for blocks that leave their derivative to nblab."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nblab.compiler.formula import total
from nblab.kernels.symbols import Number, Symbol, as_symbol

# From the gradient `g` at an operation's result `y`, the gradient at each operand.
DERIVATIVES: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda g, y, a, b: (g, g),
    "subtract": lambda g, y, a, b: (g, -g),
    "multiply": lambda g, y, a, b: (g * b, g * a),
    "divide": lambda g, y, a, b: (g / b, -g * y / b),
    "negative": lambda g, y, a: (-g,),
    "power": lambda g, y, a, b: (g * b * a ** (b - 1), g * y * np.log(a)),
    "absolute": lambda g, y, a: (g * np.sign(a),),
    "exp": lambda g, y, a: (np.where(g == 0, 0, g * y),),  # As in 1 / (1 + exp(100)), which is 0.
    "log": lambda g, y, a: (g / a,),
    "log1p": lambda g, y, a: (g / (1 + a),),
    "tanh": lambda g, y, a: (g * (1 - y * y),),
    "sin": lambda g, y, a: (g * np.cos(a),),
    "cos": lambda g, y, a: (-g * np.sin(a),),
    "sqrt": lambda g, y, a: (0.5 * g / y,),
    "maximum": lambda g, y, a, b: (np.where(a > b, g, 0), np.where(a > b, 0, g)),
    "minimum": lambda g, y, a, b: (np.where(a < b, g, 0), np.where(a < b, 0, g)),
    "where": lambda g, y, test, a, b: (None, np.where(test, g, 0), np.where(test, 0, g)),
    "total": lambda g, y, a: (total(g),),
    "largest": lambda g, y, a: ((a == y) * total(g) / total(a == y),),
}


def gradients(result: Number, gradient: Number, inputs: Sequence[Symbol]) -> list[Number]:
    """Backpropagate `gradient` from `result` to each of `inputs`."""
    order: dict[int, Symbol] = {}
    stops = set(map(id, inputs))

    def visit(symbol: Symbol) -> None:
        if id(symbol) not in order:
            if symbol.operation in DERIVATIVES and id(symbol) not in stops:
                for operand in symbol.operands:
                    visit(operand)
            order[id(symbol)] = symbol

    visit(result := as_symbol(result))
    branches = any(symbol.operation == "where" for symbol in order.values())
    found: dict[int, Number] = {id(result): as_symbol(gradient)}
    for key, symbol in reversed(order.items()):
        if key in found and key not in stops and symbol.operation in DERIVATIVES:
            parts = DERIVATIVES[symbol.operation](found[key], symbol, *symbol.operands)
            for operand, part in zip(symbol.operands, parts, strict=True):
                if part is not None:
                    # The branch not taken may hold infinity or NaN, and 0 times those is not 0.
                    safe = np.where(found[key] == 0, 0, part) if branches else part
                    found[id(operand)] = found[id(operand)] + safe if id(operand) in found else safe
    return [found.get(id(symbol), 0) for symbol in inputs]


def last_step(value: Symbol, y: Number) -> tuple[Symbol, Number | None]:
    """If a formula ends in tanh(u) or in c / (1 + exp(u)): u, and the slope in u from `y` alone.

    This lets a derived slope reuse the value that the forward pass kept, as a written one would.
    """
    if value.operation == "tanh":
        return value.operands[0], 1 - y * y
    if value.operation == "divide":
        top, bottom = value.operands
        if top.operation == "constant" and top.operands[0] and bottom.operation == "add":
            one, power = sorted(bottom.operands, key=lambda term: term.operation)
            if (one.operation, power.operation) == ("constant", "exp") and one.operands[0] == 1:
                return power.operands[0], y * (y * (1 / top.operands[0]) - 1)
    return value, None
