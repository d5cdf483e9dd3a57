"""The small panels of parts shown in a cell."""

import inspect
from html import escape
from typing import Any

import ipywidgets

from nblab.options import Part
from nblab.ui import theme
from nblab.ui.forms import form
from nblab.ui.panels import Panel


def part_panel(part: Part, *pictures: Any) -> Panel:
    """What a part does, controls for its options, any `pictures`, and the code that makes it."""
    summary = (inspect.getdoc(part) or "").split("\n\n")[0].replace("`", "")
    title = ipywidgets.HTML(theme.heading(type(part).__name__) + f"<p>{escape(summary)}</p>")
    code = ipywidgets.HTML()
    panel = Panel(title, form(part), *pictures, code)
    panel.add_class("nblab-small")

    def write_code(event: str = "") -> None:
        code.value = f"<code>{escape(repr(part))}</code>"

    write_code()
    panel.on_close(part.observe(write_code))
    return panel
