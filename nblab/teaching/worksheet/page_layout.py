"""The layout of a worksheet, shared by its text, browser and picture forms."""

import textwrap
from dataclasses import dataclass
from itertools import groupby

from nblab.teaching.worksheet.lines import WorksheetLine
from nblab.teaching.worksheet.marking import AnswerMark
from nblab.teaching.worksheet.typesetting import Pieces, format_number

_WIDTH = 100
_LEADS = {
    "forward": "Each unit adds up what its wires bring, and passes the sum through its function.",
    "loss": "One number says how far the outputs are from the targets.",
    "backward": "The error goes back along the same wires. δ is ∂L/∂z: how L changes with a sum.",
    "gradients": "A weight's gradient is the δ at its end times what came along it.",
    "update": "The optimizer turns each gradient into a step.",
}


@dataclass(frozen=True)
class ShownLine:
    """A line with its `unknown` numbers hidden. If it is `open`, the student gives its result."""

    line: WorksheetLine
    unknown: frozenset[str]
    open: bool
    mark: AnswerMark | None
    revealed: bool = False
    """Whether it is a blank whose answer was shown, and has not been given since."""

    def sides(self, stacked: bool = False) -> list[Pieces]:
        """The equation's sides to show. A blank's numbers appear only after a first attempt."""
        sides = self.line.sides(self.unknown, stacked)
        if not self.open:
            return sides
        assert self.line.term is not None
        if not self.line.term.names:  # Its formula would be its answer.
            return sides[:1]
        return sides if self.mark is not None else sides[:2]

    def texts(self) -> list[str]:
        return ["".join(side) for side in self.sides()] + ["______"] * self.open

    def remark(self) -> str:
        """The line's case and its mark as text, for forms that have no input fields or colours."""
        return ", ".join(
            filter(None, [self.line.since(), "" if self.mark is None else repr(self.mark)])
        )

    def given(self) -> str:
        """A given value as text. A Greek letter is followed by what it stands for."""
        return " = ".join(self.texts()) + f" ({self.line.meaning})" * self.is_explained

    @property
    def is_explained(self) -> bool:
        return self.line.group == "settings" and self.line.symbol != self.line.meaning

    @property
    def known(self) -> bool:
        return self.line.name not in self.unknown

    def tag(self) -> str:
        """A short label for the diagram."""
        return f"{self.line.symbol} = {format_number(self.line.shown) if self.known else '?'}"


@dataclass(frozen=True)
class Section:
    stage: str
    lead: str
    groups: list[tuple[str, list[ShownLine]]]

    @property
    def title(self) -> str:
        return self.stage.capitalize()


@dataclass(frozen=True)
class WorksheetPage:
    title: str
    sections: list[Section]
    closing: str

    @classmethod
    def of(
        cls, title: str, rows: list[ShownLine], remarks: dict[str, str], closing: str
    ) -> "WorksheetPage":
        """Group rows into sections. `remarks` are added to each stage's standard introduction."""
        sections = []
        for stage, within in groupby(rows, lambda row: row.line.stage):
            groups: dict[str, list[ShownLine]] = {}
            for row in within:
                groups.setdefault(row.line.group, []).append(row)
            lead = " ".join(filter(None, [_LEADS.get(stage), remarks.get(stage)]))
            if any("[" in text for each in groups.values() for r in each for text in r.texts()):
                lead += " A test in square brackets counts as 1 if it holds, and 0 if not."
            sections.append(Section(stage, lead, list(groups.items())))
        return cls(title, sections, closing)

    def text(self) -> str:
        out = [self.title]
        for section in self.sections:
            out += ["", section.title.upper(), *textwrap.wrap(section.lead, _WIDTH)]
            for group, rows in section.groups:
                if rows[0].line.term is None:
                    out += _listed(group, rows)
                else:
                    out += [f"  {group}"] * bool(group)
                    room = max(len(row.line.name) for row in rows)
                    out += [text for row in rows for text in _worked(row, room)]
        return "\n".join([*out, "", *textwrap.wrap(self.closing, _WIDTH)])


def _listed(group: str, rows: list[ShownLine]) -> list[str]:
    out = [f"  {group:<10}"]
    for text in (f"  {row.given()} " for row in rows):
        if len(out[-1] + text) > _WIDTH:
            out.append(" " * 12)
        out[-1] += text
    return [line.rstrip() for line in out]


def _worked(row: ShownLine, room: int) -> list[str]:
    """A computed line as text, wrapped before an equals sign if it is too long."""
    symbol, *sides = row.texts()
    out = [f"    {row.line.name:<{room}}   {symbol}"]
    indent = " " * len(out[0])
    for number, side in enumerate(sides):
        if number and len(out[-1] + side) + 3 > _WIDTH:
            out.append(indent)
        out[-1] += f" = {side}"
    return out + [f"{indent} {row.remark()}"] * bool(row.remark())
