"""A line of a worksheet: symbol = formula = formula with numbers = result."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nblab.teaching.worksheet.expressions import Expression, named
from nblab.teaching.worksheet.typesetting import Pieces, Typesetter, format_number, usual_places

STAGES = ("given", "forward", "loss", "backward", "gradients", "update")

UnitNumbers = tuple[int, ...]
"""A unit's number, the numbers of a wire's two ends, or nothing."""

_MORE_PLACES = range(10)


@dataclass(frozen=True, eq=False, repr=False)
class WorksheetLine:
    """`value` is not rounded. A line that is given has no `term`."""

    name: str
    symbol: str
    meaning: str
    stage: str
    group: str
    """What it belongs to within its stage, such as a layer."""
    place: UnitNumbers
    value: float
    term: Expression | None = None
    operands: Mapping[str, "WorksheetLine"] = field(default_factory=dict)
    """The lines that its formula and the formula's conditions refer to."""

    @cached_property
    def exact(self) -> dict[str, float]:
        return {name: line.value for name, line in self.operands.items()}

    @cached_property
    def places(self) -> int:
        """The decimals shown: fewer than usual if the rest would be float32 rounding error."""
        usual = usual_places(self.value)
        if self.term is None:
            return usual
        worked = self.term.compute(self.exact)
        return next((p for p in range(usual, -40, -1) if self._rounds_alike(worked, p)), usual)

    def _rounds_alike(self, worked: float, places: int) -> bool:
        return abs(worked - round(self.value, places)) <= 0.500001 * 10.0**-places

    @property
    def shown(self) -> float:
        return round(self.value, self.places)

    @cached_property
    def rounded(self) -> dict[str, float]:
        """The operands, with as few digits as give the shown result."""
        assert self.term is not None
        for more in _MORE_PLACES:
            some = {name: round(v, usual_places(v) + more) for name, v in self.exact.items()}
            close = self._rounds_alike(self.term.compute(some), self.places)
            if close and all(reason.compute(some) for reason in self.term.reasons):
                return some
        return self.exact

    @cached_property
    def symbols(self) -> dict[str, str]:
        return {name: line.symbol for name, line in self.operands.items()}

    def sides(self, unknown: Container[str] = (), stacked: bool = False) -> list[Pieces]:
        """The sides of its equation: symbol, formula, formula with numbers, and result.

        A number that is `unknown` stays a symbol. A side that repeats the one before is left out.
        """
        own = Typesetter({self.name: self.symbol}, stacked=stacked).pieces(named(self.name))
        sides = [own]
        if self.term is not None:
            numbers = {k: format_number(v) for k, v in self.rounded.items() if k not in unknown}
            sides.append(Typesetter(self.symbols, stacked=stacked).pieces(self.term))
            if numbers and self.term.operands:
                sides.append(Typesetter(self.symbols | numbers, "×", stacked).pieces(self.term))
        if self.name not in unknown and sides[-1] != (result := [format_number(self.shown)]):
            sides.append(result)
        return sides

    def since(self) -> str:
        """Why this case of its formula holds, if there are several."""
        setter, reasons = Typesetter(self.symbols), self.term.reasons if self.term else ()
        claims = ["".join(setter.claim(reason)) for reason in reasons]
        return f"since {' and '.join(claims)}" if claims else ""

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        whole = " = ".join("".join(side) for side in self.sides())
        return ", ".join(filter(None, [whole, self.since()]))
