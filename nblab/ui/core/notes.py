"""What preparation left out or finds doubtful, as a few lines under what it is about."""

from collections.abc import Sequence
from html import escape

from nblab.data.preparation.notes import briefly


def notes_html(notes: Sequence[str]) -> str:
    """The first is in sight, and the others fold out. Empty if there are none."""
    if not (lines := list(map(escape, briefly(notes)))):
        return ""
    if len(lines) == 1:
        return f'<p class="nblab-notes">{lines[0]}</p>'
    rest = "".join(f"<p>{line}</p>" for line in lines[1:])
    summary = f"<summary>{lines[0]} <b>and {len(lines) - 1} more</b></summary>"
    return f'<details class="nblab-notes">{summary}{rest}</details>'
