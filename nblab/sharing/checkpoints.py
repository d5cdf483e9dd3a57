"""Saving as the run goes on, so that a killed process loses little."""

import os
import warnings
from pathlib import Path
from typing import Any

from nblab.options import REQUIRED, Option
from nblab.sharing import autosave
from nblab.training.monitors.monitor import Monitor


def _file(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise ValueError('a path such as "run.nblab"')
    return os.fsdecode(value)


class Checkpoint(Monitor):
    """Saves the experiment every so many epochs, and when a run ends.

    `nl.load(path)` or `nblab resume` goes on from there to the same result, and keeps saving to
    that file. In a branch, a copy or any other file, a checkpoint has no path and does nothing.

    It destroys no other work. What the file held before is kept under another name, and a warning
    gives that name. If something else writes the file later, this run moves to a file of its own.
    """

    path: Option[str | None] = Option(
        REQUIRED,
        kind=str,
        optional=True,
        convert=_file,
        help="The file that it replaces each time.",
    )
    every = Option(10, range=(1, None), help="Epochs between saves.")
    data = Option(True, keyword_only=True, help="Whether the rows are saved too.")

    stays_behind = ("path",)
    goes_last = True

    def attached(self, experiment: Any) -> None:
        if self.path is not None and not experiment.is_replaying:
            folder = Path(self.path).expanduser().parent
            if not folder.is_dir():
                raise ValueError(f"Checkpoint cannot write {self.path}: there is no {folder}.")
            autosave.start_afresh(experiment, self.path)

    def on_start(self, experiment: Any) -> None:
        """Find out now, and not after a night's run, that it cannot be saved."""
        from nblab.sharing.saving import refuse_if_unsavable

        if self.path is not None:
            refuse_if_unsavable(experiment.record(), self.data)

    def on_epoch(self, experiment: Any) -> None:
        if self.path is not None and not experiment.is_replaying:
            try:
                news = autosave.save(experiment, experiment, self.path, self.data)
            except ValueError as problem:  # A full disk should not end a night's run as well.
                news = f"No checkpoint was saved. {problem}"
            if news:
                warnings.warn(news, stacklevel=1)

    on_stop = on_epoch

    def writes(self, file: Path) -> bool:
        return self.path is not None and autosave.destination(self.experiment, self.path) == file
