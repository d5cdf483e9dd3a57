"""Weak references from an experiment's parts to the experiment, which edits must go through."""

import weakref
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from nblab.changes import Change
from nblab.options import Part, owner_of, set_owner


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


class SharedOwner:
    """Passes an edit of a pre-processing plugin on to every experiment whose data has it."""

    def __init__(self) -> None:
        self._owners = weakref.WeakKeyDictionary[WeakOwner, None]()

    @classmethod
    def join(cls, part: Part, owner: WeakOwner) -> None:
        if not isinstance(shared := owner_of(part), cls):
            set_owner(part, shared := cls())
        shared._owners[owner] = None

    def edit(self, part: Part, changes: dict[str, Any]) -> None:
        """If one experiment refuses it, none is left with it."""
        editors = [each.editor for owner in list(self._owners) if (each := owner.experiment)]
        before, done = {name: getattr(part, name) for name in changes}, []
        if changes == before:
            return
        part.assign(changes)
        try:
            for editor in editors:
                editor.take_up_data_part(part, changes)
                done.append(editor)
        except ValueError:
            part.assign(before)
            for editor in done:
                editor.take_up_data_part(part, before)
            raise
