"""Output blocks: results written to a file after each run."""

from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from nblab.data.writing import write
from nblab.training.experiment import Experiment
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import Drawing, Output
from nblab.ui.editor.gestures import offered, part_of

_CODE = {"predictions": "exp.errors()", "history": "exp.history", "scores": "exp.evaluate()"}
_written: WeakKeyDictionary[Draft, set[Path]] = WeakKeyDictionary()


def outputs_of(draft: Draft) -> list[Output]:
    return [extra for extra in Drawing(draft.net).extras.values() if isinstance(extra, Output)]


def code_of(output: Output) -> str:
    return f"nl.write({_CODE[output.what]}, {output.file!r})"


def _results(experiment: Experiment, what: str) -> Any:
    if what == "history":
        return experiment.history
    return experiment.errors() if what == "predictions" else experiment.evaluate()


def _write(draft: Draft, output: Output) -> None:
    if draft.experiment is None:
        raise ValueError("There are no results yet. Finish the net first.")
    write(_results(draft.experiment, output.what), output.file)
    _written.setdefault(draft, set()).add(Path(output.file).resolve())


@offered
def write_output(draft: Draft, block: str) -> dict[str, str]:
    output = part_of(draft, block)
    if not isinstance(output, Output):
        raise ValueError(f"{block!r:.40} is not an output.")
    _write(draft, output)
    return {"said": f"Wrote the {output.what} to {output.file}."}


def write_after_run(draft: Draft) -> None:
    """A drawing may come from a stranger, so nothing is replaced, or made elsewhere, unasked."""
    for output in outputs_of(draft):
        path = Path(output.file).resolve()
        harmless = not path.exists() and path.is_relative_to(Path.cwd())
        if not (harmless or path in _written.get(draft, ())):
            raise ValueError(
                f"{output.file} was not written, since it was there before or lies outside this "
                "folder. Select the output and press Write now, or give it another file."
            )
        _write(draft, output)
