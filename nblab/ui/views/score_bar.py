"""Where a run stands: its latest figures, a progress bar, and why it last stopped."""

import math
from html import escape
from typing import Any

import ipywidgets

from nblab.training.experiment import Experiment
from nblab.training.inference.epoch_sums import epoch_sums
from nblab.ui.core.formatting import error_text, notes_html
from nblab.ui.frames import View
from nblab.ui.views.error_plot import usual_measure


class ScoreBar(View):
    """The epoch, the errors or losses, and the accuracy, in figures."""

    readout = True

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self.text = ipywidgets.HTML()  # one widget, bar included, makes one message a frame
        self.notes = ipywidgets.HTML()  # Apart, so that a frame does not fold them up again.
        self.fill(self.text, self.notes)
        self.watch(experiment)

    def draw(self) -> None:
        experiment = self.experiment
        failure = None if experiment.running else experiment.failure
        self.say(error_text(failure) if failure else "")
        figures = "".join(
            f"<div><span>{name}</span><b>{value}</b></div>"
            for name, value in self.figures().items()
        )
        self.notes.value = notes_html(self._notes())
        done = round(100 * experiment.progress, 1)
        self.text.value = (
            f'<div class="nblab-scores">{figures}'
            f'<p class="nblab-status">{"" if failure else escape(self._status())}</p></div>'
            f'<div class="nblab-bar" role="progressbar" aria-label="Progress of the run" '
            f'aria-valuenow="{done}"><div style="width:{done}%"></div></div>'
        )

    def _notes(self) -> list[str]:
        return self.experiment.notes

    def picture(self) -> Any:
        from nblab.sharing.pictures import tiles

        failure = None if self.experiment.running else self.experiment.failure
        return tiles(self.figures(), error_text(failure) if failure else self._status())

    def figures(self) -> dict[str, str]:
        """Each figure as it is shown, by its caption."""
        experiment, latest = self.experiment, self.experiment.latest
        validated = experiment.prepared.validation is not None

        def written(column: str, form: str) -> str:
            value = latest.get(column, math.nan)
            return format(value, form).rstrip(".") if math.isfinite(value) else "–"

        if experiment.prepared.from_rewards:
            return {"Epoch": f"{experiment.epoch:,}", "Reward": written("reward", ",.4g")}
        epoch, measure = f"{experiment.epoch:,}", usual_measure(experiment)
        if measure == "loss":  # An epoch of text is long, so its progress is shown too.
            with experiment.lock:
                sums, position = epoch_sums(experiment.trainer), experiment.position
            if sums.rows:
                epoch = f"{math.floor(100 * position) / 100:,.2f}"
            if sums.rows and not latest:
                latest = {"loss": sums.loss / sums.rows, "accuracy": sums.correct / sums.rows}
        shown = {"Epoch": epoch, f"Training {measure}": written(measure, "#.4g")}
        if validated:
            shown[f"Validation {measure}"] = written(f"validation_{measure}", "#.4g")
        if "accuracy" in experiment.curves(2):
            if validated and experiment.validating:
                shown["Validation accuracy"] = written("validation_accuracy", ".1%")
            else:
                shown["Training accuracy"] = written("accuracy", ".1%")
        return shown

    def _status(self) -> str:
        experiment = self.experiment
        if experiment.running:
            return "Learning…" if experiment.learning else "Predicting, with learning off…"
        if not (experiment.steps or experiment.epoch or experiment.row):
            return "Not trained yet."
        if (best := experiment.restored_epoch) and f"epoch {best:,}" not in experiment.status:
            return f"These are the weights of epoch {best:,}, the best."
        if experiment.row:
            return f"Stopped in epoch {experiment.epoch + 1:,}, before row {experiment.row + 1:,}."
        return experiment.status
