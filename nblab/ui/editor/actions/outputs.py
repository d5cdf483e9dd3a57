"""Output blocks: results written to a file after each run."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from nblab.data import Data
from nblab.data.file_source import Source, read
from nblab.data.reading.location import locate
from nblab.data.switch import Switch
from nblab.data.writing import write
from nblab.training.experiment import Experiment
from nblab.training.sources import current
from nblab.ui.core.queries import source_of
from nblab.ui.core.reading_options import parsed_options
from nblab.ui.editor.actions.data_choice import asking
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import Drawing, Output, redrawing
from nblab.ui.editor.gestures import Ids, offered, part_of, split, undoable

_WORKBOOKS = (".xlsx", ".xlsm")
_written: WeakKeyDictionary[Draft, set[Path]] = WeakKeyDictionary()


def outputs_of(draft: Draft) -> dict[str, Output]:
    """By id."""
    extras = Drawing(draft.net).extras.items()
    return {key: extra for key, extra in extras if isinstance(extra, Output)}


# Where they go


def _path(file: str) -> Path:
    return Path(file).expanduser().resolve()


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one == other


def _files_read(draft: Draft) -> Iterator[Path]:
    """The files that the Lab takes rows from, now or at the flip of a switch."""
    held = [draft.setup.data, draft.setup.validation]
    if (experiment := draft.experiment) is not None:
        held += [experiment.data, experiment.validation, experiment.test]
    held += [each[name] for each in held if isinstance(each, Switch) for name in each]
    sources = [source for source in map(source_of, held) if isinstance(source, Source)]
    sources += [s.arguments["target_file"] for s in sources if "target_file" in s.arguments]
    yield from (source.location.path.resolve() for source in sources if source.location.path)
    yield from (_path(output.rows) for output in outputs_of(draft).values() if output.rows)


def _sharing(draft: Draft, block: str) -> list[Output]:
    """The outputs ahead of this one that have its file."""
    outputs = outputs_of(draft)
    ahead = list(outputs.values())[: list(outputs).index(block)]
    return [each for each in ahead if _same_file(_path(each.file), _path(outputs[block].file))]


def _sheet(draft: Draft, block: str) -> str | None:
    """Outputs that share a workbook have a sheet each."""
    output = outputs_of(draft)[block]
    if Path(output.file).suffix.lower() not in _WORKBOOKS:
        return None
    alike = sum(each.what == output.what for each in _sharing(draft, block))
    return output.what.title() + f" {alike + 1}" * bool(alike)


def obstacle(draft: Draft, block: str) -> str:
    """A sentence on why this output may not write its file, or "" if it may."""
    file = outputs_of(draft)[block].file
    try:
        holds_data = any(_same_file(_path(file), each) for each in _files_read(draft))
        shared = _sharing(draft, block) and _sheet(draft, block) is None
    except (OSError, RuntimeError, ValueError) as problem:
        return f"An output names a file that cannot exist ({problem!s:.100}). Give it another."
    if holds_data:
        return f"{file} holds the data, so it is never replaced. Give the output another file."
    if shared:
        return (
            f"Two outputs cannot both write to {file}. Give one another file, or give both an "
            ".xlsx workbook, where each gets a sheet."
        )
    return ""


def unused_file(draft: Draft, what: str) -> str:
    """A name for these results that no output has, and no file unless this Lab wrote it."""
    taken = {_path(output.file) for output in outputs_of(draft).values()}
    names = (f"{what}{f'-{number}' * (number > 1)}.csv" for number in count(1))
    return next(name for name in names if _path(name) not in taken and _is_free(draft, name))


def _is_free(draft: Draft, file: str) -> bool:
    return not _path(file).exists() or _path(file) in _written.get(draft, ())


def change(draft: Draft, block: str, changes: dict[str, Any]) -> None:
    """Set an output's options. A file that is named after its results follows them."""
    before = {key: obstacle(draft, key) for key in outputs_of(draft)}
    output = outputs_of(draft)[block]
    named_for_it = output.file.removesuffix(".csv").rstrip("-0123456789") == output.what
    if named_for_it and changes.get("what", output.what) != output.what:
        changes = {"file": unused_file(draft, str(changes["what"]))} | changes
    with redrawing(draft.net) as drawing:
        drawing.extras[block].set(**changes)
    for key, was in before.items():
        if (refusal := obstacle(draft, key)) not in ("", was):
            raise ValueError(refusal)


# What they hold


def _rows(experiment: Experiment, file: str, options: str) -> Data:
    arguments: dict[str, Any] = {"like": experiment} | parsed_options(options)
    return read(file, **arguments)


def _is_a_table(experiment: Experiment, output: Output) -> bool:
    """A stream or a world has no table to list, only the errors of the rows that are scored."""
    return bool(output.rows) or isinstance(current(experiment.data), Data)


def _results(experiment: Experiment, output: Output) -> Any:
    if output.what == "history":
        return experiment.history
    if output.what == "scores":
        return experiment.evaluate()
    if output.what == "predictions" and not _is_a_table(experiment, output):
        return experiment.errors()
    rows = _rows(experiment, output.rows, output.reading) if output.rows else None
    return experiment.predictions(rows, ahead=output.steps * (output.what == "forecast"))


def _results_code(experiment: Experiment, output: Output) -> str:
    if output.what in ("history", "scores"):
        return "exp.history" if output.what == "history" else "exp.evaluate()"
    if output.what == "predictions" and not _is_a_table(experiment, output):
        return "exp.errors()"
    arguments = [f"ahead={output.steps}"] * (output.what == "forecast")
    if output.rows:
        # A drawing may come from a file, so its text goes into code only as plain values.
        given = {name: repr(value) for name, value in parsed_options(output.reading).items()}
        named = ", ".join(f"{name}={code}" for name, code in ({"like": "exp"} | given).items())
        arguments.insert(0, f"nl.read({locate(output.rows)!r}, {named})")
    return f"exp.predictions({', '.join(arguments)})"


def code(draft: Draft) -> str:
    """A line for each output that may write its file."""
    lines = ""
    for block, output in outputs_of(draft).items():
        if draft.experiment is not None and not obstacle(draft, block):
            sheet = f", sheet={name!r}" if (name := _sheet(draft, block)) else ""
            results = _results_code(draft.experiment, output)
            lines += f"nl.write({results}, {output.file!r}{sheet})\n"
    return lines


def _write(draft: Draft, block: str) -> None:
    if draft.experiment is None:
        raise ValueError("There are no results yet. Finish the net first.")
    output = outputs_of(draft)[block]
    write(_results(draft.experiment, output), output.file, sheet=_sheet(draft, block))
    _written.setdefault(draft, set()).add(_path(output.file))


# Gestures


def _output(draft: Draft, block: str) -> Output:
    if not isinstance(output := part_of(draft, block), Output):
        raise ValueError(f"{block!r:.40} is not an output.")
    return output


@undoable
def choose_rows(draft: Draft, block: str, source: str, options: str = "") -> Ids:
    """Have an output predict the rows of "file:path or URL", or with "" those of the data."""
    _output(draft, block)
    file = split(source)[1]
    if file and draft.experiment is not None:
        with asking(options, "choose_rows", "options", block=block, source=source):
            _rows(draft.experiment, file, options)
    change(draft, block, {"rows": file or None, "reading": options if file else ""})
    return [block]


@offered
def write_output(draft: Draft, block: str, replace: bool = False) -> dict[str, str]:
    output = _output(draft, block)
    if refusal := obstacle(draft, block):
        raise ValueError(refusal)
    if not (replace or _is_free(draft, output.file)):
        what = f"any sheet {sheet!r} in it" if (sheet := _sheet(draft, block)) else "it"
        return {"confirm": f"{output.file} is there already. Replace {what}?"}
    _write(draft, block)
    return {"said": f"Wrote the {output.what} to {output.file}."}


def write_after_run(draft: Draft) -> None:
    """One output that fails does not hold up the others."""
    refusals = []
    for block, output in outputs_of(draft).items():
        try:
            _refuse_unasked(draft, block, output)
            _write(draft, block)
        except ValueError as refusal:
            refusals.append(str(refusal))
    if refusals:
        raise ValueError(" ".join(refusals))


def _refuse_unasked(draft: Draft, block: str, output: Output) -> None:
    """A drawing may come from a stranger, so nothing is replaced, fetched or made afar unasked."""
    if refusal := obstacle(draft, block):
        raise ValueError(refusal)
    if _path(output.file) in _written.get(draft, ()):
        return
    here = Path.cwd().resolve()
    if _path(output.file).exists() or not _path(output.file).is_relative_to(here):
        why = "it was there before or lies outside this folder"
    elif output.rows and (
        locate(output.rows).is_url or not _path(output.rows).is_relative_to(here)
    ):
        why = "its rows come from outside this folder"
    else:
        return
    raise ValueError(
        f"{output.file} was not written, since {why}. Select the output and press Write now, or "
        "give it another file."
    )
