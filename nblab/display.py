"""The one hook through which lower rooms reach the screen.

The views are named here as text and imported on first use, so no lower room depends on them.
"""

import sys
from importlib import import_module
from typing import Any

_VIEWS = "nblab.ui.default_views"


def in_notebook() -> bool:
    """Whether this process is a Jupyter kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def follow(experiment: Any) -> None:
    """Let the user see the run that `train` is about to start in a notebook cell."""
    import_module(_VIEWS).follow(experiment)


class Shown:
    """Something that shows its own panel or picture as the last line of a cell."""

    def _ipython_display_(self) -> None:
        if in_notebook():
            import_module(_VIEWS).show(self)
        else:
            print(repr(self))
