"""Training on more rows than fit in memory."""

from nblab.data.streams.stream import Stream

__all__ = ["Stream"]
