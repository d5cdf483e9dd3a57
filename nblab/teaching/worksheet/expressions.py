"""Terms: arithmetic on a sheet's named numbers, tidied as a person would write it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce

from nblab.kernels.symbols import ACROSS_UNITS, Graph, Symbol

_LONGEST, _SHORT = 32, 6
"""In operations. A part of a longer term, or a repeated one, gets a line unless it is short."""

_OPPOSITES = {"less": "greater_equal", "greater": "less_equal", "equal": "not_equal"}
_OPPOSITES |= {opposite: test for test, opposite in _OPPOSITES.items()}
_JOINED = ("bitwise_and", "bitwise_or", "invert")


@dataclass(frozen=True)
class Term:
    """One operation of a formula, by the name that `kernels.symbols` has for it.

    >>> term = named("w") + constant(-2) * named("g") * constant(1)
    >>> term.operation, term.names, term.compute({"w": 1.0, "g": 0.25})
    ('subtract', ('w', 'g'), 0.5)
    """

    operation: str
    operands: tuple["Term", ...] = ()
    name: str = ""
    number: float = 0.0
    reasons: tuple["Term", ...] = field(default=(), compare=False)
    """The comparisons that chose it, of a formula that has several cases."""

    @cached_property
    def size(self) -> int:
        return 1 + sum(operand.size for operand in self.operands)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the numbers that it is made from, in the order in which they are written."""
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

    def since(self, reasons: Iterable["Term"]) -> "Term":
        every = tuple(dict.fromkeys((*reasons, *self.reasons)))
        return self if every == self.reasons else replace(self, reasons=every)

    def __add__(self, other: "Term") -> "Term":
        return tidy("add", self, other)

    def __sub__(self, other: "Term") -> "Term":
        return tidy("subtract", self, other)

    def __mul__(self, other: "Term") -> "Term":
        return tidy("multiply", self, other)

    def __truediv__(self, other: "Term") -> "Term":
        return tidy("divide", self, other)

    def __neg__(self) -> "Term":
        return tidy("negative", self)


def named(name: str) -> Term:
    return Term("input", name=name)


def constant(number: float) -> Term:
    return Term("constant", number=float(number))


ZERO, ONE, TWO = map(constant, (0, 1, 2))
_GUARD = 1e-6


def summed(terms: Iterable[Term]) -> Term:
    return reduce(Term.__add__, terms, ZERO)


def tidy(operation: str, *operands: Term) -> Term:
    """The term for an operation, less what only a machine would write: 1 * x, x + -y, x * x."""
    term = Term(operation, operands)
    if all(operand.operation == "constant" for operand in operands):
        term = constant(term.compute({}))
    elif operation in _TIDIER:
        term = _TIDIER[operation](*operands) or term
    return term.since(reason for operand in operands for reason in operand.reasons)


def is_guard(term: Term) -> bool:
    """Whether it is a tiny constant, such as keeps a logarithm or a divisor away from 0."""
    return term.operation == "constant" and 0 < abs(term.number) <= _GUARD


def _without_minus(term: Term) -> Term | None:
    if term.operation == "constant" and term.number < 0:
        return constant(-term.number)
    return term.operands[0] if term.operation == "negative" else None


def _add(a: Term, b: Term) -> Term | None:
    if ZERO in (a, b):
        return b if a == ZERO else a
    if b.operation in ("add", "subtract") and _without_minus(b.operands[0]):
        return tidy(b.operation, a + b.operands[0], b.operands[1])
    return a - rest if (rest := _without_minus(b)) else None


def _subtract(a: Term, b: Term) -> Term | None:
    if ZERO in (a, b):
        return -b if a == ZERO else a
    return a + rest if (rest := _without_minus(b)) else None


def _multiply(a: Term, b: Term) -> Term | None:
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
        return Term("power", (b, a.operands[1] + ONE))
    if a == b:
        return Term("power", (a, TWO))
    return Term("multiply", (b, a)) if b.operation == "constant" else None


def _divide(a: Term, b: Term) -> Term | None:
    if a == ZERO or b == ONE:
        return a
    if rest := _without_minus(a):
        return -(rest / b)
    if a.operation == "multiply" and a.operands[0].operation == "divide":
        return a.operands[0] * (a.operands[1] / b)  # Two fractions side by side, not three storeys.
    return None


_TIDIER: dict[str, Callable[..., Term | None]] = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": _divide,
    "negative": _without_minus,
    "log1p": lambda a: Term("log", (ONE + a,)),
}


class Transcription:
    """`units` says, for each unit, what each of the graph's inputs stands for.

    Of a formula with cases, only the one that holds for `values` is written. `aside(term, what)`
    gives a part a line of its own, and returns its name. `what` is "total", "largest" or "part".
    """

    def __init__(
        self,
        graph: Graph,
        units: Sequence[Mapping[str, Term]],
        values: Mapping[str, float],
        aside: Callable[[Term, str], Term],
    ) -> None:
        self._graph, self._units, self._values, self._aside = graph, units, values, aside
        self._results = dict(graph.results)
        self._uses = Counter(place for step in graph.steps for place in set(step.operands))
        self._known: dict[tuple[int, int], Term] = {}

    def result(self, name: str, unit: int = 0) -> Term:
        return self._term(self._results[name], unit)

    def call(self, name: str, term: Term) -> None:
        """From now on, write `term` wherever the first unit's result of this name is used."""
        self._known[self._results[name], 0] = term

    def _term(self, place: int, unit: int) -> Term:
        key = place, 0 if self._graph.steps[place].operation in ACROSS_UNITS else unit
        if key not in self._known:
            term = self._made(place, unit)
            is_test = term.operation in (*_OPPOSITES, *_JOINED)
            repeated = self._uses[place] > 1 and term.size > _SHORT and not is_test
            self._known[key] = self._aside(term, "part") if repeated else term
        return self._known[key]

    def _made(self, place: int, unit: int) -> Term:
        operation, places, value = self._graph.steps[place]
        if not places:
            return self._units[unit][value] if operation == "input" else constant(value)
        if operation in ACROSS_UNITS:
            row = [self._term(places[0], other) for other in range(len(self._units))]
            whole = summed(row) if operation == "total" else reduce(partial(tidy, "maximum"), row)
            return self._aside(whole, operation)
        if operation == "where":
            test = self._term(places[0], unit)
            holds = bool(test.compute(self._values))
            return self._term(places[2 - holds], unit).since(_reasons(test, holds))
        term = self._unguarded(tidy(operation, *(self._term(each, unit) for each in places)))
        if term.size <= _LONGEST:
            return term
        for each in places:
            if (part := self._term(each, unit)).size > _SHORT:
                self._known[each, unit] = self._aside(part, "part")
        return tidy(operation, *(self._term(each, unit) for each in places))

    def _unguarded(self, term: Term) -> Term:
        """A floor that the value is nowhere near would only distract."""
        if term.operation == "maximum" and is_guard(term.operands[1]):
            value, floor = term.operands
            return value if value.compute(self._values) > floor.number else term
        return term


def _reasons(test: Term, holds: bool) -> list[Term]:
    """That a number is not exactly some other goes without saying."""
    if test.operation not in (*_OPPOSITES, *_JOINED):
        test = Term("not_equal", (test, ZERO))
    if not holds:
        opposite = _OPPOSITES.get(test.operation)
        test = Term(opposite, test.operands) if opposite else Term("invert", (test,))
    return [test] if test.names and test.operation != "not_equal" else []
