"""The files that keep points painted by hand."""

import re
from pathlib import Path

from nblab.data.dataset import Data
from nblab.data.file_source import Source

CLASSES = "ABCD"
COLUMNS = ["x", "y", "class"]
FILE_NAME = "painted.csv"


def painting_file(data: Data) -> Path | None:
    """The file of `data`, if it is named as a painting is and holds nothing that one could not."""
    path = data.source.location.path if isinstance(data.source, Source) else None
    if path is None or not re.fullmatch(r"painted(-\d+)*\.csv", path.name):
        return None
    frame = data.frame
    if data.header != COLUMNS or any(dtype.kind not in "if" for dtype in frame.dtypes.iloc[:2]):
        return None
    inside = (frame[COLUMNS[:2]].abs() <= 1).all(axis=None)
    return path if inside and frame["class"].isin([*CLASSES]).all() else None
