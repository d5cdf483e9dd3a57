"""What a student is told, as text and as HTML."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any

# Each can be read on white and on black. The styles are inline and plain, since JupyterLab
# strips any others from a notebook that it has not run.
GREEN, ORANGE, GREY = "#2e9148", "#c96a12", "#888888"


@dataclass(frozen=True)
class CheckResult:
    """The result of checking one requirement."""

    name: str
    """Its column in a table of marks."""
    asked: str
    met: bool
    found: str = ""
    value: Any = None
    """What was measured, or None if it could not be."""
    hint: str = ""
    note: str = ""
    """What a teacher is told if it is not met."""
    inconclusive: bool = False
    """True if the file cannot show whether it is met."""


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if all that was asked is met."""

    task: str
    findings: tuple[CheckResult, ...]
    hints: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return all(result.met for result in self.findings)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def _word(self) -> str:
        return "Passed" if self.passed else "Not yet"

    def __repr__(self) -> str:
        lines = [
            f"{'✓' if each.met else '✗'} {each.asked}{each.found and f': {each.found}'}"
            for each in self.findings
        ]
        hints = [f"Hint: {hint}" for hint in self.hints]
        return "\n  ".join([f"{self._word}. {self.task}".strip(), *lines, *hints])

    def _repr_html_(self) -> str:
        marks = {True: _bold("✓", GREEN), False: _bold("✗", ORANGE)}
        lines = [
            f"{marks[each.met]}&ensp;{escape(each.asked)}"
            + (each.found and f": <b>{escape(each.found)}</b>")
            for each in self.findings
        ]
        hints = [f"<b>Hint.</b> {escape(' '.join(self.hints))}"] if self.hints else []
        return card(self._word, GREEN if self.passed else ORANGE, self.task, lines, hints)


def _bold(text: str, colour: str) -> str:
    return f'<b style="color:{colour}">{text}</b>'


def card(word: str, colour: str, task: str, *paragraphs: Iterable[str]) -> str:
    """`task` is plain text, and each paragraph is lines of HTML."""
    parts = [f"{_bold(f'{word}.', colour)} {escape(task)}", *map("<br>".join, paragraphs)]
    body = "".join(f'<div style="padding:3px">{part}</div>' for part in parts if part)
    return (
        f'<div class="nblab-verdict" style="border-left:4px solid {colour};padding:4px 12px;'
        f'max-width:720px;line-height:1.6">{body}</div>'
    )
