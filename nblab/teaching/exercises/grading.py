"""A folder of saved experiments to a table of marks. Whatever a file holds, it gets a row."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from nblab.sharing.decoding import NeedsTrust
from nblab.sharing.saving import load
from nblab.teaching.exercises import doubts
from nblab.teaching.exercises.verdict import Finding
from nblab.training.experiment import Experiment

MOST_BYTES = 100_000_000
MOST_FILES = 10_000

Judge = Callable[[Experiment], Iterable[Finding]]
Doubt = Callable[[Experiment, Path], dict[str, str]]


def marks(
    folder: Any, judge: Judge, columns: Sequence[str], *, asked_rows: int, trust: bool
) -> pd.DataFrame:
    """The file, its verdict and mark, what was measured, and notes. One file may stand alone.

    `asked_rows` is how many rows `judge` has a net answer.
    """
    files = _handed_in(folder)

    def doubt(experiment: Experiment, path: Path) -> dict[str, str]:
        if len(files) > 1 and (said := doubts.too_slow(experiment, asked_rows)):
            return {"verdict": "too large", "notes": said}
        if "epochs" in columns and (said := doubts.miscounted(experiment, path)):
            return {"verdict": "inconsistent", "notes": said}
        return {}

    rows = [{"file": name} | _row(path, judge, doubt, trust) for name, path in files.items()]
    rows = [{name: _printable(cell) for name, cell in row.items()} for row in rows]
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


def _row(path: Path, judge: Judge, doubt: Doubt, trust: bool) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They would not say which file they are about.
        try:
            experiment = _opened(path, trust)
            if unmarked := doubt(experiment, path):
                return unmarked
        except Exception as problem:  # noqa: BLE001 (one file must not cost a class its marks)
            if isinstance(reason := problem.__context__, NeedsTrust):
                said = f"It holds {reason.names}. If you trust it, grade it alone with --trust."
                return {"verdict": "needs its code", "notes": said}
            said = str(problem).removeprefix(f"Cannot load {path.name}: ")
            return {"verdict": "unreadable", "notes": re.sub(r"^it\b", "It", said)[:400]}
        findings = list(judge(experiment))
    unmet = [finding for finding in findings if not finding.met]
    notes = (each.hint if each.value is None else f"Asked for {each.asked}." for each in unmet)
    return {finding.name: finding.value for finding in findings} | {
        "verdict": "failed" if unmet else "passed",
        "mark": int(not unmet),
        "notes": " ".join(dict.fromkeys(notes)),
    }


def _opened(path: Path, trust: bool) -> Experiment:
    if path.is_symlink() or not path.is_file():
        raise ValueError("it is a link, or something else that is not a plain file.")
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ValueError(
            f"it has {size:,} bytes, and the limit is {MOST_BYTES:,}. Save it with data=False."
        )
    with path.open("rb") as file:
        if file.read(2) != b"PK":  # As every zip begins, even one that was cut short.
            what = "a notebook" if path.suffix == ".ipynb" else "no saved experiment"
            raise ValueError(f"it is {what if size else 'empty'}. Ask for what nl.save writes.")
    if not isinstance(thing := load(path, trust, device="cpu"), Experiment):
        raise ValueError(f"it holds a {type(thing).__name__} with no experiment around it.")
    return thing


def _printable(cell: Any) -> Any:
    """A name may hold what no terminal should obey and no workbook can store."""
    if not isinstance(cell, str):
        return cell
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in cell)
