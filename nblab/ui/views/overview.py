"""An experiment at a glance: what it shows at the end of a cell, and while `train` runs."""

from typing import Any

from nblab.training.experiment import Experiment
from nblab.ui.core import theme
from nblab.ui.core.pace import training_rows
from nblab.ui.core.panels import Panel
from nblab.ui.core.passages import Document, Paragraph
from nblab.ui.frames import View
from nblab.ui.views.error_plot import ErrorPlot
from nblab.ui.views.net.net_view import NetView
from nblab.ui.views.score_bar import ScoreBar
from nblab.ui.views.world_views import Rewards


class Facts(View):
    """The set-up in one line: rows, optimizer, loss and plugins."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self.text = Document()
        self.fill(self.text)
        self.watch(experiment)

    def draw(self) -> None:
        experiment = self.experiment
        rows, held_out = training_rows(experiment), experiment.prepared.validation
        counts = f"{rows:,} training rows" if rows else "a stream of rows"
        if held_out is not None:
            counts += f", {len(held_out):,} for validation"
        method = type(experiment.optimizer).__name__
        if not experiment.trainer.engine.model.plan.learners:  # Those have no loss.
            method += f" · {type(experiment.loss).__name__}"
        plugins = "".join(f" · `{each!r}`" for each in experiment.plugins)
        self.text.show(Paragraph(f"{counts} · {method}{plugins}", has_code=True))


def _progress(experiment: Experiment, **size: Any) -> View:
    return Rewards(experiment) if Rewards.suits(experiment) else ErrorPlot(experiment, **size)


class Overview(Panel):
    """The scores, the net and the error plot, live but with no controls."""

    def __init__(self, experiment: Experiment) -> None:
        pictures = theme.box("columns", NetView(experiment), _progress(experiment))
        super().__init__(ScoreBar(experiment), pictures, Facts(experiment))


class TrainingProgress(Panel):
    """The small plot that `train` puts under its cell when no other view is in sight."""

    def __init__(self, experiment: Experiment) -> None:
        self._views = ScoreBar(experiment), _progress(experiment, height=170)
        super().__init__(*self._views)
        self.add_class("nblab-small")

    def watch(self, experiment: Experiment) -> None:
        """Show another experiment instead."""
        for view in self._views:
            view.watch(experiment)
