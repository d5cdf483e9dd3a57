"""Starts a second Python process that imports what this one would."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def start(function: Callable[[], object], **streams: Any) -> "subprocess.Popen[bytes]":
    """The process calls `function`, which must be at the top of a module, and ends."""
    # The working folder may be the students', so no module is imported from there by default.
    folders = [*filter(None, sys.path), str(Path(__file__).parents[1])]
    code = f"import {function.__module__} as module; module.{function.__name__}()"
    return subprocess.Popen(  # noqa: S603
        [sys.executable, "-P", "-c", code],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
        **streams,
    )
