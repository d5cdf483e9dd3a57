"""The macro editor's side in Python: typed text becomes a `Macro`, and back."""

import ast
import hashlib
import inspect
import linecache
import textwrap
from collections.abc import Callable
from typing import Any

import nblab
from nblab.training.monitors.macro import Macro
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.gestures import Ids, offered, part_of, undoable
from nblab.ui.editor.training_setup import monitor_id

EXAMPLE = """def slow_down(exp):
    if exp.epoch % 50 == 0:
        exp.learning_rate *= 0.5
"""


def function_from(text: str) -> Callable[..., Any]:
    """The one function that `text` defines. Its source can be had from `inspect`.

    >>> function_from("def double(exp):\\n    return 2 * exp")(4)
    8
    """
    try:
        body = ast.parse(text).body
    except SyntaxError as fault:
        raise ValueError(f"Line {fault.lineno} of the macro is not Python: {fault.msg}.") from None
    if len(body) != 1 or not isinstance(body[0], ast.FunctionDef) or not body[0].args.args:
        raise ValueError(
            "A macro is one function that takes the experiment, as in def nudge(exp): … "
            "Put any imports inside it."
        )
    name = f"<macro {hashlib.sha256(text.encode()).hexdigest()[:12]}>"
    linecache.cache[name] = len(text), None, f"{text}\n".splitlines(keepends=True), name
    namespace: dict[str, Any] = {"nl": nblab, "__name__": "__main__"}
    exec(compile(text, name, "exec"), namespace)  # noqa: S102 (the user typed it, as in a cell)
    return namespace[body[0].name]  # type: ignore[no-any-return]


def text_of(macro: Macro) -> str | None:
    try:
        text = textwrap.dedent(inspect.getsource(macro.function))
    except (OSError, TypeError):
        return None
    _, found, rest = text.partition("def ")  # What comes before is the decorator that attached it.
    return found + rest if found else None


@undoable
def write_macro(draft: Draft, text: str, block: str | None = None) -> Ids:
    """Attach the function in `text`, in place of the macro `block` if one is given."""
    old = part_of(draft, block) if block else None
    settings = old.settings() if isinstance(old, Macro) else {}
    macro = Macro(**settings | {"function": function_from(text), "name": None})
    gone = (block, monitor_id(macro))
    draft.change(monitors=(*(m for m in draft.setup.monitors if monitor_id(m) not in gone), macro))
    return [monitor_id(macro)]


@offered
def call_macro(draft: Draft, block: str) -> dict[str, str]:
    attached = draft.experiment.plugins if draft.experiment else ()
    macro = next((each for each in attached if monitor_id(each) == block), None)
    if not isinstance(macro, Macro):
        raise ValueError("A macro is called with the experiment, so finish the net first.")
    result = macro()
    return {
        "said": f"{macro.name} " + ("was called." if result is None else f"gave {result!r:.200}.")
    }
