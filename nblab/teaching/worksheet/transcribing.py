"""Turns the rule that a kernel is compiled from into terms, unit by unit."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce

from nblab.kernels.symbols import ACROSS_UNITS, Graph
from nblab.teaching.worksheet.terms import ZERO, Term, constant, is_guard, summed, tidy

_LONGEST, _SHORT = 32, 6
"""In operations. A part of a longer term, or a repeated one, gets a line unless it is short."""

_OPPOSITES = {"less": "greater_equal", "greater": "less_equal", "equal": "not_equal"}
_OPPOSITES |= {opposite: test for test, opposite in _OPPOSITES.items()}
_JOINED = ("bitwise_and", "bitwise_or", "invert")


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
