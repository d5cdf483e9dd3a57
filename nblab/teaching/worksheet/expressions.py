"""Expression trees over a worksheet's named numbers, simplified as a person would write them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce

from nblab.kernels.symbols import ACROSS_UNITS, Graph, Symbol

_LONGEST, _SHORT = 32, 6
"""Sizes in nodes. Repeated parts, and parts of a long expression, get a line unless short."""

_OPPOSITES = {"less": "greater_equal", "greater": "less_equal", "equal": "not_equal"}
_OPPOSITES |= {opposite: test for test, opposite in _OPPOSITES.items()}
_JOINED = ("bitwise_and", "bitwise_or", "invert")


@dataclass(frozen=True)
class Expression:
    """A node of an expression tree. `operation` is named as in `kernels.symbols`.

    >>> term = named("w") + constant(-2) * named("g") * constant(1)
    >>> term.operation, term.names, term.compute({"w": 1.0, "g": 0.25})
    ('subtract', ('w', 'g'), 0.5)
    """

    operation: str
    operands: tuple["Expression", ...] = ()
    name: str = ""
    number: float = 0.0
    reasons: tuple["Expression", ...] = field(default=(), compare=False)
    """For a piecewise formula, the conditions under which this case applies."""

    @cached_property
    def size(self) -> int:
        return 1 + sum(operand.size for operand in self.operands)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The named numbers that it uses, in the order in which they are written."""
        inner = (name for operand in self.operands for name in operand.names)
        return (self.name,) if self.name else tuple(dict.fromkeys(inner))

    @cached_property
    def _symbol(self) -> Symbol:
        leaf = {"input": self.name, "constant": self.number}.get(self.operation)
        operands = (operand._symbol for operand in self.operands)
        return Symbol(self.operation, *(operands if leaf is None else [leaf]))

    @cached_property
    def _graph(self) -> Graph:
        return Graph.of({"": self._symbol})

    def compute(self, values: Mapping[str, float]) -> float:
        return float(self._graph.compute(values)[""])

    def since(self, reasons: Iterable["Expression"]) -> "Expression":
        every = tuple(dict.fromkeys((*reasons, *self.reasons)))
        return self if every == self.reasons else replace(self, reasons=every)

    def __add__(self, other: "Expression") -> "Expression":
        return simplify("add", self, other)

    def __sub__(self, other: "Expression") -> "Expression":
        return simplify("subtract", self, other)

    def __mul__(self, other: "Expression") -> "Expression":
        return simplify("multiply", self, other)

    def __truediv__(self, other: "Expression") -> "Expression":
        return simplify("divide", self, other)

    def __neg__(self) -> "Expression":
        return simplify("negative", self)


def named(name: str) -> Expression:
    return Expression("input", name=name)


def constant(number: float) -> Expression:
    return Expression("constant", number=float(number))


ZERO, ONE, TWO = map(constant, (0, 1, 2))
_EPSILON = 1e-6


def summed(terms: Iterable[Expression]) -> Expression:
    return reduce(Expression.__add__, terms, ZERO)


def simplify(operation: str, *operands: Expression) -> Expression:
    """Build an expression. Constants are folded, and 1 * x, x + -y and x * x are rewritten."""
    term = Expression(operation, operands)
    if all(operand.operation == "constant" for operand in operands):
        term = constant(term.compute({}))
    elif operation in _SIMPLIFICATIONS:
        term = _SIMPLIFICATIONS[operation](*operands) or term
    return term.since(reason for operand in operands for reason in operand.reasons)


def is_epsilon(term: Expression) -> bool:
    """Whether it is a tiny constant, such as keeps a logarithm or a divisor away from 0."""
    return term.operation == "constant" and 0 < abs(term.number) <= _EPSILON


def _without_minus(term: Expression) -> Expression | None:
    if term.operation == "constant" and term.number < 0:
        return constant(-term.number)
    return term.operands[0] if term.operation == "negative" else None


def _add(a: Expression, b: Expression) -> Expression | None:
    if ZERO in (a, b):
        return b if a == ZERO else a
    if b.operation in ("add", "subtract") and _without_minus(b.operands[0]):
        return simplify(b.operation, a + b.operands[0], b.operands[1])
    return a - rest if (rest := _without_minus(b)) else None


def _subtract(a: Expression, b: Expression) -> Expression | None:
    if ZERO in (a, b):
        return -b if a == ZERO else a
    return a + rest if (rest := _without_minus(b)) else None


def _multiply(a: Expression, b: Expression) -> Expression | None:
    if ZERO in (a, b):
        return ZERO
    if ONE in (a, b):
        return b if a == ONE else a
    if rest := _without_minus(a):
        return -(rest * b)
    if rest := _without_minus(b):
        return -(a * rest)
    if b.operation == "divide" and b.operands[0] == ONE:
        return a / b.operands[1]
    if a.operation == "power" and a.operands[0] == b:
        return Expression("power", (b, a.operands[1] + ONE))
    if a == b:
        return Expression("power", (a, TWO))
    return Expression("multiply", (b, a)) if b.operation == "constant" else None


def _divide(a: Expression, b: Expression) -> Expression | None:
    if a == ZERO or b == ONE:
        return a
    if rest := _without_minus(a):
        return -(rest / b)
    if a.operation == "multiply" and a.operands[0].operation == "divide":
        return a.operands[0] * (a.operands[1] / b)  # (a/b) · (c/d), not a nested fraction.
    return None


_SIMPLIFICATIONS: dict[str, Callable[..., Expression | None]] = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": _divide,
    "negative": _without_minus,
    "log1p": lambda a: Expression("log", (ONE + a,)),
}


class FormulaExpansion:
    """Expands a kernel's formula graph into an expression for each unit.

    `units` maps the graph's inputs to expressions, for each unit. Of a piecewise formula, only the
    case that holds for `values` is kept. `intermediate(term, what)` gives a subexpression its own
    line and returns its name; `what` is "total", "largest" or "part".
    """

    def __init__(
        self,
        graph: Graph,
        units: Sequence[Mapping[str, Expression]],
        values: Mapping[str, float],
        intermediate: Callable[[Expression, str], Expression],
    ) -> None:
        self._graph, self._units, self._values = graph, units, values
        self._intermediate = intermediate
        self._results = dict(graph.results)
        self._uses = Counter(place for step in graph.steps for place in set(step.operands))
        self._known: dict[tuple[int, int], Expression] = {}

    def result(self, name: str, unit: int = 0) -> Expression:
        return self._term(self._results[name], unit)

    def call(self, name: str, term: Expression) -> None:
        """From now on, write `term` wherever the first unit's result of this name is used."""
        self._known[self._results[name], 0] = term

    def _term(self, place: int, unit: int) -> Expression:
        key = place, 0 if self._graph.steps[place].operation in ACROSS_UNITS else unit
        if key not in self._known:
            term = self._made(place, unit)
            is_test = term.operation in (*_OPPOSITES, *_JOINED)
            repeated = self._uses[place] > 1 and term.size > _SHORT and not is_test
            self._known[key] = self._intermediate(term, "part") if repeated else term
        return self._known[key]

    def _made(self, place: int, unit: int) -> Expression:
        operation, places, value = self._graph.steps[place]
        if not places:
            return self._units[unit][value] if operation == "input" else constant(value)
        if operation in ACROSS_UNITS:
            row = [self._term(places[0], other) for other in range(len(self._units))]
            larger = partial(simplify, "maximum")
            whole = summed(row) if operation == "total" else reduce(larger, row)
            return self._intermediate(whole, operation)
        if operation == "where":
            test = self._term(places[0], unit)
            holds = bool(test.compute(self._values))
            return self._term(places[2 - holds], unit).since(_reasons(test, holds))
        term = simplify(operation, *(self._term(each, unit) for each in places))
        term = self._without_epsilon(term)
        if term.size <= _LONGEST:
            return term
        for each in places:
            if (part := self._term(each, unit)).size > _SHORT:
                self._known[each, unit] = self._intermediate(part, "part")
        return simplify(operation, *(self._term(each, unit) for each in places))

    def _without_epsilon(self, term: Expression) -> Expression:
        """Drop a `max(x, epsilon)` that has no effect, since it would only distract."""
        if term.operation == "maximum" and is_epsilon(term.operands[1]):
            value, floor = term.operands
            return value if value.compute(self._values) > floor.number else term
        return term


def _reasons(test: Expression, holds: bool) -> list[Expression]:
    """The condition to show for a case. An inequality such as x ≠ 0 is not worth showing."""
    if test.operation not in (*_OPPOSITES, *_JOINED):
        test = Expression("not_equal", (test, ZERO))
    if not holds:
        opposite = _OPPOSITES.get(test.operation)
        test = Expression(opposite, test.operands) if opposite else Expression("invert", (test,))
    return [test] if test.names and test.operation != "not_equal" else []
