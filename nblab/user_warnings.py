"""Warnings that point at the user's own line, however deep in nblab the cause was found."""

import contextlib
import os
import sys
import warnings
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack


def warn(note: str) -> None:
    within = str(Path(__file__).parent) + os.sep, contextlib.__file__
    frames = (frame for frame, _ in walk_stack(sys._getframe()))
    ours = takewhile(lambda frame: frame.f_code.co_filename.startswith(within), frames)
    warnings.warn(note, stacklevel=1 + sum(1 for _ in ours))
