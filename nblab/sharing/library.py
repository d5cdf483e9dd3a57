"""A user's own collection of reusable blocks: one saved file each, in one folder.

The folder is `$NBLAB_LIBRARY`, or else `~/.nblab/library`.
"""

import os
import re
from pathlib import Path
from typing import Any

from nblab import atomic
from nblab.blocks.nodes import Node
from nblab.nets.nested import Nested
from nblab.nets.net import Net
from nblab.sharing import saving
from nblab.training.experiment import Experiment

__all__ = ["folder", "load", "names", "remove", "save"]


def folder() -> Path:
    return Path(os.environ.get("NBLAB_LIBRARY") or "~/.nblab/library").expanduser()


def _file(name: str) -> Path:
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w .+()-]{0,79}", name)):
        raise ValueError(
            "A block's name in the library is up to 80 letters, digits, spaces and .+()-_, "
            f"but this one is {name!r:.100}."
        )
    return folder() / f"{name}.nblab"


def save(block: Any, name: str) -> None:
    """Keep a layer under a name. A net or a trained experiment is kept as a `Nested` layer."""
    file = _file(name)
    block = Nested(block) if isinstance(block, Net | Experiment) else block
    if not isinstance(block, Node):
        raise ValueError(f"The library keeps layers, nets and experiments, not {block!r:.80}.")
    with atomic.explaining_failure(file):
        file.parent.mkdir(parents=True, exist_ok=True)
    saving.save(block, file)


def names() -> list[str]:
    return sorted(file.stem for file in folder().glob("*.nblab"))


def load(name: str, trust: bool = False) -> Node:
    """A fresh copy of a block. One that is written in Python needs `trust=True`, as any file."""
    block = saving.load(_existing(name), trust)
    if not isinstance(block, Node):
        raise ValueError(f"{_file(name)} holds no layer. Put it in with library.save.")
    return block


def remove(name: str) -> None:
    _existing(name).unlink()


def _existing(name: str) -> Path:
    if not _file(name).is_file():
        raise ValueError(f"The library has no block {name!r}. It has {names()}.")
    return _file(name)
