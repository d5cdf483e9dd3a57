"""Looks after a draft for all the Labs that show it: follows Python, autosaves, writes outputs."""

import atexit
import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from nblab.events import Observable
from nblab.nets.net import Net
from nblab.training.experiment import Experiment
from nblab.ui.core import polling
from nblab.ui.core.formatting import error_text
from nblab.ui.core.timers import Debouncer
from nblab.ui.editor.actions import documents, outputs
from nblab.ui.editor.draft import Draft

_FOLLOW_S = 0.04
_SAVE_S = 0.5
_SAVE_IN_A_RUN_S = 2.0
_TRAINING_PER_SAVING = 50
_NOT_SAVED = "The work could not be saved."


class SharedDraft(Observable):
    """Emits "draw" when the draft should be shown anew, and "trouble" when `trouble` is news."""

    _open: ClassVar[list["SharedDraft"]] = []

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.trouble = ""
        self._users = 0
        self._ran = self._unsaved = False
        self._follow = Debouncer("editor", self.catch_up)
        self._save = Debouncer("editor", self._autosave)
        self._save_in_a_run = Debouncer("editor", self._autosave)
        self._cancel = draft.observe(self._on_event)
        self._open.append(self)
        atexit.register(self._finish)

    @classmethod
    def of(cls, thing: Any, trust: bool = False) -> "SharedDraft":
        """The shared that all Labs on `thing` share. Call `release` when done with it."""
        file = None
        if isinstance(thing, str | os.PathLike):
            thing = file = Path(thing).expanduser().resolve()
            if file.suffix != documents.SUFFIX or not file.parent.is_dir():
                raise ValueError(
                    f'A Lab keeps its work in a file such as "work.nblab", in a folder that '
                    f"exists, but it was given {str(file)!r}. Choose a table inside the Lab."
                )
        elif not isinstance(thing, Experiment | Net | None):
            raise ValueError(
                f"Lab needs an Experiment, a Net, the path of a .nblab file or nothing, but it "
                f"was given {thing!r:.60}. Write nl.Lab(nl.Experiment(net, data))."
            )
        others = (shared for shared in cls._open if shared._shows(thing))
        shared = None if thing is None else next(others, None)
        shared = shared or cls(documents.draft_on(file, trust) if file else Draft(thing))
        shared._users += 1
        return shared

    def _shows(self, thing: Any) -> bool:
        if isinstance(thing, Path):  # A newer file is opened afresh.
            return documents.is_up_to_date(self.draft, thing)
        return thing in (self.draft.experiment, self.draft.net)

    def release(self) -> None:
        self._users -= 1
        if not self._users:
            self._finish()
            self._cancel()
            self.draft.close()
            self._open.remove(self)
            atexit.unregister(self._finish)

    @polling.delivered
    def emit(self, event: str) -> None:
        """Its observers change widgets, and timers call this too."""
        with self.draft.lock:
            super().emit(event)

    def catch_up(self) -> None:
        """Take up what Python has done, and have it shown."""
        self._follow.cancel()
        self._guarded(self.draft.follow, "A change made in Python could not be shown.")
        ran, self._ran = self._ran, False
        if ran:
            self._guarded(lambda: outputs.write_after_run(self.draft), "")
        self._guarded(lambda: self.emit("draw"), "The Lab could not be drawn.")

    def _on_event(self, event: str) -> None:
        if event == "edited":
            self.emit("draw")
        else:
            self._ran |= event == "stopped"
            self._follow.ask(_FOLLOW_S)
        self._save_soon()

    def keep_panel(self, panel: dict[str, Any]) -> None:
        """Have the draft's file keep these settings of a Lab."""
        if panel != self.draft.panel:
            self.draft.panel.update(panel)
            self._save_soon()

    def _save_soon(self) -> None:
        if self.draft.file is not None:
            self._unsaved = True
            self._save.ask(_SAVE_S)

    def _autosave(self) -> None:
        """A run is saved as it goes, as often as costs it next to no time."""
        began = time.perf_counter()
        self._guarded(self._write, _NOT_SAVED)
        if self._users and (experiment := self.draft.experiment) is not None and experiment.running:
            cost = time.perf_counter() - began
            self._save_in_a_run.ask(max(_SAVE_IN_A_RUN_S, _TRAINING_PER_SAVING * cost))

    def _write(self) -> None:
        self.draft.follow()
        self._unsaved = False  # First, since a run may go on meanwhile.
        try:
            news = documents.write_own_file(self.draft)
        except BaseException:
            self._unsaved = True
            raise
        if news:
            self.trouble = news
            self.emit("trouble")
            self._follow.ask(_FOLLOW_S)
            warnings.warn(news, stacklevel=1)  # The Lab may be closing, or out of sight.

    def _finish(self) -> None:
        experiment = self.draft.experiment
        with self.draft.lock:  # A save that is under way ends first.
            if self._unsaved or (self.draft.file and experiment and experiment.running):
                self._guarded(self._write, _NOT_SAVED)
                if self._unsaved and self.trouble.startswith(_NOT_SAVED):
                    warnings.warn(self.trouble, stacklevel=1)
            for waiting in (self._save, self._save_in_a_run, self._follow):
                waiting.cancel()

    def _guarded(self, job: Callable[[], None], preface: str) -> None:
        try:
            with self.draft.lock:
                job()
        except Exception as problem:  # noqa: BLE001 (on a timer's thread, nobody would hear of it)
            self.trouble = f"{preface} {error_text(problem)}".strip()
            self.emit("trouble")
