"""The way from an experiment's net, optimizer and loss back to the experiment."""

import weakref
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from nblab.changes import Change
from nblab.options import Part


class WeakOwner:
    """Passes edits on to an experiment without keeping it alive.

    So one that is dropped frees its rows and weights at once, not at some later collection.
    """

    def __init__(self, experiment: Any) -> None:
        self._find = weakref.ref(experiment)

    def edit(self, part: Part, changes: dict[str, Any]) -> None:
        if (experiment := self._find()) is None:
            part.assign(changes)
        else:
            experiment.edit(part, changes)

    def guard(self, change: Change) -> AbstractContextManager[None]:
        experiment = self._find()
        return nullcontext() if experiment is None else experiment._editing_the_net(change)
