"""Tables in, prepared numbers out: reading, plugins, streams and samples."""

from nblab.data import samples
from nblab.data.dataset import Data

__all__ = ["Data", "samples"]
