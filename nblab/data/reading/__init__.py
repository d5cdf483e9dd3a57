"""Any table in."""

from typing import Any

import pandas as pd

from nblab.data import Data
from nblab.data.source import Source


def read(location: Any, target: Any = None, *, inputs: Any = None, scale: Any = "auto") -> Data:
    """Read a clean CSV file."""
    source = Source(location, {"target": target, "inputs": inputs, "scale": scale})
    return Data(pd.read_csv(location), target=target, inputs=inputs, scale=scale, source=source)
