"""A weak reference from an experiment's net, optimizer, loss and monitors to the experiment."""

import weakref
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from nblab.changes import Change
from nblab.options import Part


class WeakOwner:
    """Passes edits on to an experiment's editor, without keeping the experiment alive.

    With no reference cycle, a deleted experiment frees its rows and weights at once.
    """

    def __init__(self, experiment: Any) -> None:
        self._reference = weakref.ref(experiment)

    @property
    def experiment(self) -> Any:
        return self._reference()

    def edit(self, part: Part, changes: dict[str, Any]) -> None:
        if (experiment := self.experiment) is None:
            part.assign(changes)
        else:
            experiment.editor.set_options(part, changes)

    def guard(self, change: Change) -> AbstractContextManager[None]:
        experiment = self.experiment
        return nullcontext() if experiment is None else experiment.editor.editing_the_net(change)
