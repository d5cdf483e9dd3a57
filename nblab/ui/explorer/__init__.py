"""The data explorer: look at a table, and choose what to learn from it."""

from nblab.ui.explorer.explorer import Explorer

__all__ = ["Explorer"]
