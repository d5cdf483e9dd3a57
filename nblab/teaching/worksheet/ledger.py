"""Where the lines of a sheet are written down, each under a name of its own."""

import math
from collections.abc import Mapping, Sequence
from itertools import count

from nblab.compiler.formula import OWN
from nblab.kernels.symbols import Graph
from nblab.teaching.worksheet.figures import LOWERED
from nblab.teaching.worksheet.lines import STAGES, Line, Place
from nblab.teaching.worksheet.terms import Term, constant, named
from nblab.teaching.worksheet.transcribing import Transcription

_GREEK = {"learning_rate": "η", "momentum": "μ", "epsilon": "ε", "beta": "β", "weight_decay": "λ"}
_ASIDES = {
    "total": ("S", "a sum that they share"),
    "largest": ("m", "the largest of them"),
    "part": ("u", "a part of what follows"),
}


class Ledger:
    """A line is entered under the present `stage` and `group`."""

    def __init__(self) -> None:
        self.stage, self.group = STAGES[0], ""
        self.values: dict[str, float] = {}
        self._lines: dict[str, Line] = {}
        self._optional: set[str] = set()
        self._settings: dict[tuple[str, float], Term] = {}

    def line(
        self,
        name: str,
        symbol: str,
        meaning: str,
        place: Place,
        term: Term,
        value: float | None = None,
    ) -> Term:
        """`value` is the engine's. Of a number that no kernel keeps, the term's own is taken."""
        names = [name for each in (term, *term.reasons) for name in each.names]
        operands = {name: self._lines[name] for name in names}
        value = term.compute(self.values) if value is None else float(value)
        name, symbol = self._free(name, symbol)
        where = self.stage, self.group, place
        return self._enter(Line(name, symbol, meaning, *where, value, term, operands))

    def given(
        self, name: str, symbol: str, meaning: str, group: str, place: Place, value: float
    ) -> Term:
        name, symbol = self._free(name, symbol)
        stage = self.stage if self.stage == "update" else STAGES[0]  # The optimizer's can wait.
        return self._enter(Line(name, symbol, meaning, stage, group, place, float(value)))

    def if_used(self, term: Term) -> Term:
        """Leave this line out, unless another turns out to need it."""
        self._optional.add(term.name)
        return term

    def settings(self, scalars: Mapping[str, float]) -> dict[str, Term]:
        """A block's options. One that is 0 or 1 is written as that, and so mostly drops out."""
        return {name: self._setting(name.removeprefix(OWN), v) for name, v in scalars.items()}

    def _setting(self, name: str, value: float) -> Term:
        if value in (0, 1) and name not in ("learning_rate", "clip"):
            return constant(value)
        if (name, value) not in self._settings:
            words = name.replace("_", " ")
            term = self.given(name, _GREEK.get(name, words), words, "settings", (), value)
            self._settings[name, value] = self.if_used(term)
        return self._settings[name, value]

    def transcribe(self, graph: Graph, units: Sequence[Mapping[str, Term]]) -> Transcription:
        def aside(term: Term, what: str) -> Term:
            letter, meaning = _ASIDES[what]
            return (
                self.if_used(self.line(letter, letter, meaning, (), term))
                if term.operands
                else term
            )

        return Transcription(graph, units, self.values, aside)

    def lines(self) -> dict[str, Line]:
        """By name, in the order of the page."""
        used = self._lines.keys() - self._optional
        for line in reversed(self._lines.values()):
            used |= line.operands.keys() if line.name in used else set()
        kept = [line for name, line in self._lines.items() if name in used]
        if lost := next((line for line in kept if not math.isfinite(line.value)), None):
            raise ValueError(
                f"On this row, {lost.symbol} overflows, so the step cannot be written out. "
                "Scale the data, or start from smaller weights."
            )
        kept.sort(key=lambda line: (STAGES.index(line.stage), line.term is not None))
        return {line.name: line for line in kept}

    def _free(self, name: str, symbol: str) -> tuple[str, str]:
        if name not in self._lines:
            return name, symbol
        number = str(next(n for n in count(2) if f"{name}_{n}" not in self._lines))
        return f"{name}_{number}", symbol + number.translate(LOWERED)

    def _enter(self, line: Line) -> Term:
        self._lines[line.name], self.values[line.name] = line, line.value
        return named(line.name)
