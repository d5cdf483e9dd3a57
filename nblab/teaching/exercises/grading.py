"""A folder of saved experiments to a table of marks. Whatever a file holds, it gets a row."""

import math
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from nblab.data.messages import printable
from nblab.sharing.format.decoder import NeedsTrust
from nblab.teaching.exercises import limited_process, net_size, submission
from nblab.teaching.exercises.epoch_count import miscounted
from nblab.teaching.exercises.limited_process import LimitedProcess
from nblab.teaching.exercises.submission import MOST_BYTES
from nblab.teaching.exercises.verdict import CheckResult
from nblab.training.experiment import Experiment

MOST_FILES = 10_000
MOST_MEMORY = 500_000_000
"""Bytes allowed for one file of a folder, plus `_COPIES` times its size and the test rows'."""
_COPIES = 10

MarksRow = dict[str, Any]


@dataclass(frozen=True)
class FileGrader:
    """Marks one file. It is pickled and sent to the process that opens the files."""

    judge: Callable[[Experiment], Iterable[CheckResult]] | None
    """Checks an experiment. With None, files are only opened."""
    conditions: Collection[str]
    """The names of the teacher's own conditions, which may read a file's rows."""
    counts_epochs: bool
    predicted_rows: int
    """How many rows `judge` makes a net predict."""
    trust: bool
    most_work: float = math.inf

    def row(self, path: Path) -> MarksRow:
        """Its verdict and mark, what was measured, and notes."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They would not say which file they are about.
            try:
                submission.refuse_other_files(path)
                if self.judge is None:
                    return self._row(path, "always" if self.conditions else "if few and plain")
                return self._row(path, "if few" if self.conditions else "if few and plain")
            except Exception as problem:  # noqa: BLE001 (one file must not cost a class its marks)
                if isinstance(reason := problem.__context__, NeedsTrust):
                    note = f"It holds {reason.names}. If you trust it, grade it alone with --trust."
                    return {"verdict": "needs its code", "notes": note}
                note = str(problem).removeprefix(f"Cannot load {path.name}: ")
                return {"verdict": "unreadable", "notes": re.sub(r"^it\b", "It", note)[:400]}

    def _row(self, path: Path, rows: str) -> MarksRow:
        handed_in = submission.opened(path, trust=self.trust, rows=rows)
        experiment = handed_in.experiment
        if note := net_size.too_slow(experiment, self.predicted_rows, self.most_work):
            return {"verdict": "too large", "notes": note}
        if self.counts_epochs and (note := miscounted(experiment, handed_in.recorded_epochs)):
            return {"verdict": "inconsistent", "notes": note}
        results = [] if self.judge is None else list(self.judge(experiment))
        unmet = [result for result in results if not result.met]
        if handed_in.rows_skipped and any(each.name in self.conditions for each in unmet):
            return self._row(path, "always")
        notes = " ".join(dict.fromkeys(each.note for each in unmet))
        row: MarksRow = {result.name: result.value for result in results} | {"notes": notes}
        if unmet and all(each.inconclusive for each in unmet):
            return row | {"verdict": "inconsistent"}
        return row | {"verdict": "failed" if unmet else "passed", "mark": int(not unmet)}


def marks(
    folder: Any, grader: FileGrader, columns: Sequence[str], *, rows_size: int, seconds: float
) -> pd.DataFrame:
    """A row for each file. `rows_size` is the bytes that the teacher's rows take.

    A single file's only limit is half the free memory.
    """
    files = _handed_in(folder)
    if Path(folder).expanduser().is_dir():
        grader = replace(grader, most_work=net_size.MOST_WORK)
        memory = MOST_MEMORY + _COPIES * rows_size
    else:
        memory, seconds = psutil.virtual_memory().available // 2, math.inf
    found = _rows(files.values(), grader, memory, seconds)
    rows = [{"file": name} | row for name, row in zip(files, found, strict=True)]
    for row in rows:
        row.update({name: printable(cell) for name, cell in row.items() if isinstance(cell, str)})
    table = pd.DataFrame(rows, columns=["file", "verdict", "mark", *columns, "notes"])
    kinds = {name: {type(row.get(name)) for row in rows} for name in ("mark", *columns)}
    counts = [name for name in kinds if kinds[name] <= {int, type(None)}]
    return table.astype(dict.fromkeys(counts, "Int64"))


def _handed_in(folder: Any) -> dict[str, Path]:
    top = Path(folder).expanduser() if isinstance(folder, str | os.PathLike) else None
    if top is None or not top.exists():
        raise ValueError(f"grade needs a folder of saved experiments, but there is no {folder}.")
    if not top.is_dir():
        return {top.name: top}
    found: list[Path] = []
    for place, folders, names in os.walk(top, onerror=lambda e: found.append(Path(e.filename))):
        # What Jupyter and archivers leave behind was not handed in.
        folders[:] = [name for name in folders if name[0] != "." and name != "__MACOSX"]
        found.extend(Path(place, name) for name in names if name[0] != ".")
        if len(found) > MOST_FILES:
            raise ValueError(f"{top} has over {MOST_FILES:,} files. Grade a folder within it.")
    if not found:
        raise ValueError(f"{top} has no files. Put the students' .nblab files in it.")
    return {path.relative_to(top).as_posix(): path for path in sorted(found)}


def _rows(paths: Iterable[Path], grader: FileGrader, memory: int, seconds: float) -> list[MarksRow]:
    """If `grader` cannot be pickled, the child only opens each file, and it is marked here."""
    try:
        process, sent = LimitedProcess(grader.row), True
    except limited_process.UnsendableError:
        process, sent = LimitedProcess(replace(grader, judge=None).row), False
    rows = []
    with closing(process):
        for path in paths:
            try:
                row = process.call(path, memory=memory + _COPIES * _size(path), seconds=seconds)
            except limited_process.OverLimitError as limit:
                advice = " Grade it alone." * math.isfinite(seconds)
                row = {"verdict": "too large", "notes": f"It takes over {limit}.{advice}"}
            except limited_process.CrashError:
                row = {"verdict": "unreadable", "notes": "It ended the process that opened it."}
            rows.append(row if sent or "mark" not in row else grader.row(path))
    return rows


def _size(path: Path) -> int:
    with suppress(OSError):
        return min(path.lstat().st_size, MOST_BYTES)
    return 0
