"""New, open and save, and the Python for what is on the draft."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Optimizer
from nblab.data.protocols import DataSource
from nblab.nets.net import Net
from nblab.sharing import autosave, saving, versions
from nblab.sharing.codegen.script import Script
from nblab.sharing.codegen.to_code import to_code
from nblab.training.experiment import Experiment
from nblab.training.monitors.monitor import Monitor
from nblab.ui.editor import net_edits
from nblab.ui.editor.actions import outputs
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import Drawing
from nblab.ui.editor.gestures import offered, undoable
from nblab.ui.editor.training_setup import Setup

SUFFIX = ".nblab"
_UNFINISHED = "unfinished"
"""Under this key a saved drawing holds the part of a draft that no experiment has yet."""
_PANEL = "panel"
"""And under this, the Lab's own settings."""


def own_file(draft: Draft) -> Path | None:
    """Where it is autosaved: `draft.file`, unless something else has taken that over."""
    return draft.file and autosave.destination(draft, draft.file)


def is_up_to_date(draft: Draft, file: Path) -> bool:
    """Whether the draft autosaves to `file`, and nothing else has written that meanwhile."""
    return file == own_file(draft) and autosave.is_own(file, draft, draft.experiment)


def write_own_file(draft: Draft) -> str:
    """Returns what the user must be told, if anything."""
    if draft.file is None:
        return ""
    with _contents(draft) as (thing, data):
        return autosave.save(draft, thing, draft.file, data, branches=True)


@contextmanager
def _contents(draft: Draft) -> Iterator[tuple[Experiment | Net, bool | str]]:
    """What `nl.save` is to be given: the experiment, or else the net, and its `data`."""
    experiment = draft.experiment
    rest = draft.setup.changes_from(Setup.of(experiment) if experiment else Setup())
    if "monitors" in rest:
        rest["monitors"] = list(rest["monitors"])
    panel = {_PANEL: dict(draft.panel)} if draft.panel else {}
    if experiment is None:
        net = draft.net.copy()
        net.drawing |= panel | ({_UNFINISHED: rest} if rest else {})
        yield net, "always"
        return
    if net_edits.structure(draft.net) != net_edits.structure(experiment.net):
        rest["net"] = draft.net.copy()
    drawing = experiment.net.drawing
    experiment.net.drawing = drawing | panel | ({_UNFINISHED: rest} if rest else {})
    try:
        yield experiment, "always" if rest.get("data") is not None else True
    finally:
        experiment.net.drawing = drawing


def draft_on(file: Path, trust: bool) -> Draft:
    """One that autosaves to `file`, and starts from it if it exists."""
    draft, contents = Draft(), versions.fingerprint(file)
    with draft.doing("open"):
        if file.exists():
            _read(draft, file, trust)
        draft.file = file
    draft.undoable.clear()
    autosave.adopt(draft, draft.experiment, file, contents)
    return draft


def _read(draft: Draft, path: Path, trust: bool = False) -> str:
    """Put what a file holds on the draft, in place of what is there. Returns as `_leave` does."""
    thing = saving.load(path, trust)
    if not isinstance(thing, Experiment | Net):
        raise ValueError(f"{path} holds a single block. A Lab opens a net or an experiment.")
    net = thing if isinstance(thing, Net) else thing.net
    rest, panel = net.drawing.pop(_UNFINISHED, {}), net.drawing.pop(_PANEL, {})
    if not (isinstance(rest, dict) and all(_fits(*item) for item in rest.items())):
        raise ValueError(f"The unfinished work in {path} is damaged. nl.load opens the rest.")
    news = _leave(draft)
    draft.panel = panel if isinstance(panel, dict) else {}
    draft.adopt(thing if isinstance(thing, Experiment) else None)
    net_edits.become(draft.net, rest.pop("net", net))
    draft.change(**rest | ({"monitors": tuple(rest["monitors"])} if "monitors" in rest else {}))
    return news


def _fits(name: str, value: Any) -> bool:
    if name == "monitors":
        return isinstance(value, list) and all(isinstance(each, Monitor) for each in value)
    if name in ("data", "validation"):
        plain = type(None) if name == "data" else str | float | int
        return isinstance(value, (plain, DataSource))
    return isinstance(
        value, {"net": Net, "loss": Loss | None, "optimizer": Optimizer}.get(name, ())
    )


def _path(typed: str) -> Path:
    path = Path(typed.strip()).expanduser()
    return path if path.suffix == SUFFIX else path.with_name(path.name + SUFFIX)


def _leave(draft: Draft) -> str:
    """End the autosaving, since other work comes next. Returns what the user must be told."""
    if draft.experiment is not None:
        draft.experiment.stop()
    news, draft.file = write_own_file(draft), None
    return news


@undoable
def new(draft: Draft) -> dict[str, Any]:
    """Clear the draft."""
    news = _leave(draft)
    draft.adopt(None)
    return {"select": [], "fit": True} | ({"said": news} if news else {})


@undoable
def open_file(draft: Draft, path: str) -> dict[str, Any]:
    news = _read(draft, Path(path) if Path(path).is_file() else _path(path))
    return {"select": [], "fit": True, "said": f"Opened {path}. {news}".strip()}


@offered
def save(draft: Draft, path: str, replace: bool = False) -> dict[str, str]:
    file = _path(path)
    said = f"Saved. nl.Lab({str(file)!r}) opens it, and keeps it up to date."
    if is_up_to_date(draft, resolved := file.resolve()):
        return {"said": write_own_file(draft) or said}
    if file.exists() and not replace:
        return {"confirm": f"{file} is there already. Replace it?"}
    with _contents(draft) as (thing, data):
        autosave.write(thing, resolved, data, branches=True)
        autosave.adopt(draft, thing, resolved, versions.fingerprint(resolved))
    return {"said": said}


@offered
def files(draft: Draft) -> dict[str, Any]:
    """Saved files in the working folder, and the name to propose for saving."""
    nearby = sorted(path.name for path in islice(Path().glob(f"*{SUFFIX}"), 200))
    return {"files": nearby, "usual": str(own_file(draft) or f"lab{SUFFIX}")}


def code(draft: Draft) -> str:
    """Python that makes the experiment, and after it whatever is not whole yet."""
    experiment = draft.experiment
    text = to_code(experiment) if experiment else ""
    text += outputs.code(draft)
    if not draft.problems:
        return text
    script, setup = Script(vars(sys.modules["__main__"]).copy()), draft.setup
    rest = setup.changes_from(Setup.of(experiment) if experiment else Setup())
    if rest.pop("data", None) is not None:
        script.data(setup.data, "data")
    script.net(draft.net)
    for name, value in rest.items():
        plain = list(value) if name == "monitors" else value
        script.lines.append(f"{name} = {script.typed(plain)}")
    why = " ".join(draft.problems[0].text.split())
    unfinished = f"{script.text()}# Not whole yet: {why}\n"
    return (
        f"{text}\n{unfinished.removeprefix('import nblab as nl').lstrip()}" if text else unfinished
    )


@offered
def whole_code(draft: Draft, for_cell: bool = False) -> dict[str, str]:
    """For a cell, it also keeps the labels and shapes, and ends in a Lab."""
    text = code(draft)
    if for_cell:
        net, thing = ("net", "net") if draft.problems else ("exp.net", "exp")
        if (drawing := Drawing(draft.net)).extras or drawing.groups:
            text += f"{net}.drawing = {drawing.written()!r}\n"
        text += f"nl.Lab({thing})"
    return {"code": text}
