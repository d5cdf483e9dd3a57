"""New, open and save, and the Python for what is on the bench."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Optimizer
from nblab.nets.net import Net
from nblab.sharing import autosave, saving, versions
from nblab.sharing.codegen.script import Script
from nblab.sharing.codegen.to_code import to_code
from nblab.training.experiment import Experiment
from nblab.training.monitors.monitor import Monitor
from nblab.ui.editor import net_edits
from nblab.ui.editor.actions import outputs
from nblab.ui.editor.draft import Bench
from nblab.ui.editor.drawing import Drawing
from nblab.ui.editor.gestures import offered, undoable
from nblab.ui.editor.training_setup import Setup

SUFFIX = ".nblab"
_UNFINISHED = "unfinished"
"""Under this key a saved drawing holds the part of a draft that no experiment has yet."""


def own_file(bench: Bench) -> Path | None:
    """Where it is autosaved: `bench.file`, unless something else has taken that over."""
    return bench.file and autosave.destination(bench, bench.file)


def is_up_to_date(bench: Bench, file: Path) -> bool:
    """Whether the bench autosaves to `file`, and nothing else has written that meanwhile."""
    return file == own_file(bench) and autosave.is_own(file, bench, bench.experiment)


def write_own_file(bench: Bench) -> str:
    """Returns what the user must be told, if anything."""
    if bench.file is None:
        return ""
    with _contents(bench) as (thing, data):
        return autosave.save(bench, thing, bench.file, data)


@contextmanager
def _contents(bench: Bench) -> Iterator[tuple[Experiment | Net, bool | str]]:
    """What `nl.save` is to be given: the experiment, or else the net, and its `data`."""
    experiment = bench.experiment
    rest = bench.setup.changes_from(Setup.of(experiment) if experiment else Setup())
    if "monitors" in rest:
        rest["monitors"] = list(rest["monitors"])
    if experiment is None:
        net = bench.net.copy()
        net.drawing |= {_UNFINISHED: rest} if rest else {}
        yield net, "always"
        return
    if net_edits.structure(bench.net) != net_edits.structure(experiment.net):
        rest["net"] = bench.net.copy()
    drawing = experiment.net.drawing
    experiment.net.drawing = drawing | ({_UNFINISHED: rest} if rest else {})
    try:
        yield experiment, "always" if rest.get("data") is not None else True
    finally:
        experiment.net.drawing = drawing


def bench_on(file: Path, trust: bool) -> Bench:
    """One that autosaves to `file`, and starts from it if it exists."""
    bench, contents = Bench(), versions.fingerprint(file)
    with bench.doing("open"):
        if file.exists():
            _read(bench, file, trust)
        bench.file = file
    bench.undoable.clear()
    autosave.adopt(bench, bench.experiment, file, contents)
    return bench


def _read(bench: Bench, path: Path, trust: bool = False) -> str:
    """Put what a file holds on the bench, in place of what is there. Returns as `_leave` does."""
    thing = saving.load(path, trust)
    if not isinstance(thing, Experiment | Net):
        raise ValueError(f"{path} holds a single block. A Lab opens a net or an experiment.")
    net = thing if isinstance(thing, Net) else thing.net
    rest = net.drawing.pop(_UNFINISHED, {})
    if not (isinstance(rest, dict) and all(_fits(*item) for item in rest.items())):
        raise ValueError(f"The unfinished work in {path} is damaged. nl.load opens the rest.")
    news = _leave(bench)
    bench.adopt(thing if isinstance(thing, Experiment) else None)
    net_edits.become(bench.net, rest.pop("net", net))
    bench.change(**rest | ({"monitors": tuple(rest["monitors"])} if "monitors" in rest else {}))
    return news


def _fits(name: str, value: Any) -> bool:
    if name == "monitors":
        return isinstance(value, list) and all(isinstance(each, Monitor) for each in value)
    if name in ("data", "validation"):
        plain = type(None) if name == "data" else str | float | int
        return isinstance(value, plain) or hasattr(value, "prepare")
    return isinstance(
        value, {"net": Net, "loss": Loss | None, "optimizer": Optimizer}.get(name, ())
    )


def _path(typed: str) -> Path:
    path = Path(typed.strip()).expanduser()
    return path if path.suffix == SUFFIX else path.with_name(path.name + SUFFIX)


def _leave(bench: Bench) -> str:
    """End the autosaving, since other work comes next. Returns what the user must be told."""
    if bench.experiment is not None:
        bench.experiment.stop()
    news, bench.file = write_own_file(bench), None
    return news


@undoable
def new(bench: Bench) -> dict[str, Any]:
    """Clear the bench."""
    news = _leave(bench)
    bench.adopt(None)
    return {"select": [], "fit": True} | ({"said": news} if news else {})


@undoable
def open_file(bench: Bench, path: str) -> dict[str, Any]:
    news = _read(bench, Path(path) if Path(path).is_file() else _path(path))
    return {"select": [], "fit": True, "said": f"Opened {path}. {news}".strip()}


@offered
def save(bench: Bench, path: str, replace: bool = False) -> dict[str, str]:
    file = _path(path)
    said = f"Saved. nl.Lab({str(file)!r}) opens it, and keeps it up to date."
    if is_up_to_date(bench, resolved := file.resolve()):
        return {"said": write_own_file(bench) or said}
    if file.exists() and not replace:
        return {"confirm": f"{file} is there already. Replace it?"}
    with _contents(bench) as (thing, data):
        saving.save(thing, file, data)
        autosave.adopt(bench, thing, resolved, versions.fingerprint(resolved))
    return {"said": said}


@offered
def files(bench: Bench) -> dict[str, Any]:
    """Saved files in the working folder, and the name to propose for saving."""
    nearby = sorted(path.name for path in islice(Path().glob(f"*{SUFFIX}"), 200))
    return {"files": nearby, "usual": str(own_file(bench) or f"lab{SUFFIX}")}


def code(bench: Bench) -> str:
    """Python that makes the experiment, and after it whatever is not whole yet."""
    experiment = bench.experiment
    text = to_code(experiment) if experiment else ""
    if experiment:
        text += "".join(f"{outputs.code_of(each)}\n" for each in outputs.outputs_of(bench))
    if not bench.problems:
        return text
    script, setup = Script(vars(sys.modules["__main__"]).copy()), bench.setup
    rest = setup.changes_from(Setup.of(experiment) if experiment else Setup())
    if rest.pop("data", None) is not None:
        script.data(setup.data, "data")
    script.net(bench.net)
    for name, value in rest.items():
        plain = list(value) if name == "monitors" else value
        script.lines.append(f"{name} = {script.typed(plain)}")
    why = " ".join(bench.problems[0].text.split())
    unfinished = f"{script.text()}# Not whole yet: {why}\n"
    return (
        f"{text}\n{unfinished.removeprefix('import nblab as nl').lstrip()}" if text else unfinished
    )


@offered
def whole_code(bench: Bench, for_cell: bool = False) -> dict[str, str]:
    """For a cell, it also keeps the labels and shapes, and ends in a Lab."""
    text = code(bench)
    if for_cell:
        net, thing = ("net", "net") if bench.problems else ("exp.net", "exp")
        if (drawing := Drawing(bench.net)).extras or drawing.groups:
            text += f"{net}.drawing = {drawing.written()!r}\n"
        text += f"nl.Lab({thing})"
    return {"code": text}
