"""The worksheet: one step of learning, written out with its numbers."""

from nblab.teaching.worksheet.sheet import Worksheet
from nblab.teaching.worksheet.wiring import unsuited

__all__ = ["Worksheet", "unsuited"]
