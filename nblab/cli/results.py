"""What the commands print and write."""

import tempfile
from collections.abc import Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any

import nblab as nl

if TYPE_CHECKING:
    from nblab.training.experiment import Experiment


def say(text: str = "") -> None:
    """Print text with control characters escaped, since names come from other people's files."""
    from nblab.data.messages import printable

    print("\n".join(map(printable, text.split("\n"))))


def refuse_bad_place(option: str, place: Path | None, read: list[Any]) -> None:
    """Check an output path before a long run, rather than fail after it."""
    if place is None:
        return
    files = [Path(file).expanduser() for file in read if file]
    if any(file.resolve() == place.resolve() or _same(file, place) for file in files):
        raise ValueError(f"{option} {place} would replace a table being read. Use another name.")
    if not place.parent.is_dir():
        raise ValueError(f"{option} {place} is in a folder that does not exist. Make it.")
    if option in ("--output", "--results"):
        with tempfile.TemporaryDirectory() as trial:
            nl.write([0], Path(trial) / place.name)
    elif place.is_dir():
        raise ValueError(f"{option} {place} is a folder. Name a file, such as run.nblab.")


def _same(a: Path, b: Path) -> bool:
    return a.exists() and b.exists() and a.samefile(b)


def write_predictions(predictions: Any, output: Path) -> None:
    nl.write(predictions, output)
    say(f"Wrote {len(predictions):,} predictions to {output}, in the order of the rows.")


def keep_the_best(experiment: "Experiment") -> None:
    """Restore the best weights, in case the epochs ran out before early stopping did so."""
    if any(isinstance(plugin, nl.EarlyStopping) for plugin in experiment.plugins):
        experiment.restore_best()


def report(experiment: "Experiment") -> None:
    from nblab.search.baselines import quick_baselines
    from nblab.training.sources import current

    prepared, test = experiment.prepared, current(experiment.test)
    parts: dict[str, Any] = {"train": prepared.train, "validation": prepared.validation}
    if isinstance(test, nl.Data | nl.Stream):
        parts["test"] = experiment.rows("test") if isinstance(test, nl.Data) else test
    scores = {part: experiment.evaluate(part) for part, rows in parts.items() if rows is not None}
    usual: list[str] = [
        name for name in ("accuracy", "rmse", "mae", "r2") if name in scores["train"]
    ]
    names = usual or list(scores["train"])

    def say_scores(lead: str, score: dict[str, float]) -> None:
        figures = (format(score[name], ".1%" if name == "accuracy" else ".5g") for name in names)
        say(f"{lead:20}" + "".join(f"{figure:>12}" for figure in figures))

    say(f"{'rows':>20}" + "".join(f"{name:>12}" for name in names))
    for part, score in scores.items():
        rows = len(parts[part]) if isinstance(parts[part], Sized) else parts[part].rows or 0
        name = "test=train" if (part, score.rows) == ("test", "training") else part
        say_scores(f"{name:10}{rows:>10,}", score)
    if experiment.predictor.usual_rows == "out-of-fold":
        say_scores("out-of-fold", experiment.evaluate())
    part = list(scores)[-1]
    # On the training rows, the model with the most weights would merely look the best.
    if baselines := {} if part == "train" else quick_baselines(experiment, part):
        say(f"\nbaselines, on the {part} rows")
    for name, found in baselines.items():
        say_scores(f"  {name}", found)
