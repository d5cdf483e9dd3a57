"""Reads tables, splits them, and prepares their rows for a net."""

from nblab.data import samples, texts
from nblab.data.dataset import Data

__all__ = ["Data", "samples", "texts"]
