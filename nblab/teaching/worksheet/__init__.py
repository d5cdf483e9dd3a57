"""The worksheet: one step of learning, written out with its numbers."""

from nblab.teaching.worksheet.wiring import unsuited
from nblab.teaching.worksheet.worksheet import Worksheet

__all__ = ["Worksheet", "unsuited"]
