"""The one hook through which lower layers reach the screen.

The views are named here as text and imported on first use, so no lower layer depends on them.
"""

import sys
from importlib import import_module
from typing import Any

_VIEWS = "nblab.ui.default_views"
_LAB = "nblab.ui.lab.lab"


def in_notebook() -> bool:
    """Whether this process is a Jupyter kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def follow(experiment: Any) -> None:
    """Let the user see the run that `train` is about to start in a notebook cell."""
    import_module(_VIEWS).follow(experiment)


def lab_for(experiment: Any) -> Any:
    """A new Lab. The views of a population, which a Lab itself holds, open a member in one."""
    return import_module(_LAB).Lab(experiment)


class Shown:
    """Something that shows its own panel or picture as the last line of a cell."""

    def _ipython_display_(self) -> None:
        if in_notebook():
            import_module(_VIEWS).show(self)
        else:
            print(repr(self))
