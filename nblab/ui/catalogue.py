"""Every view of an experiment, by title, for the Lab to offer."""

from collections.abc import Callable
from dataclasses import dataclass

from nblab.training.experiment import Experiment
from nblab.ui.frames import View
from nblab.ui.histograms import Histograms
from nblab.ui.views.arm_view import ArmView
from nblab.ui.views.boundary import Boundary
from nblab.ui.views.confusion import Confusion
from nblab.ui.views.doctor_view import DoctorView
from nblab.ui.views.error_plot import ErrorPlot
from nblab.ui.views.hidden_units import HiddenUnits
from nblab.ui.views.importance_view import ImportanceView
from nblab.ui.views.net.net_view import NetView
from nblab.ui.views.net.try_a_row import TryARow
from nblab.ui.views.perceptron_view import PerceptronView
from nblab.ui.views.predicted import Forecast, Predicted
from nblab.ui.views.surface_view import SurfaceView
from nblab.ui.views.text.attention_view import AttentionView
from nblab.ui.views.text.embedding_view import EmbeddingView
from nblab.ui.views.text.next_token import NextToken
from nblab.ui.views.text.text_sample import TextSample
from nblab.ui.views.unsupervised.belief_views import Filters, Reconstructions, Samples
from nblab.ui.views.unsupervised.code_space import CodeSpace
from nblab.ui.views.unsupervised.piano_roll import Improviser
from nblab.ui.views.unsupervised.som_views import ComponentPlanes, Hits, MapView, UMatrix
from nblab.ui.views.worksheet.worksheet_view import WorksheetView
from nblab.ui.views.world_views import Animation, Rewards

NARROW, MEDIUM, WIDE, COLUMNS = 3, 4, 7, 10
"""Widths in the grid of `widgets/lab/lab.css`."""


@dataclass(frozen=True)
class Entry:
    """How to make a view, and whether it has anything to show of an experiment."""

    make: Callable[[Experiment], View]
    suits: Callable[[Experiment], bool] = lambda experiment: True
    width: int = NARROW
    """How many of the Lab's columns it takes."""
    first: bool = False
    """Whether a new Lab opens it, where it suits and the first row has room."""
    below: bool = False
    """Whether a new Lab opens it under the first row, where it suits."""


VIEWS = {
    "World": Entry(Animation, Animation.suits, width=MEDIUM, first=True),
    "Arm": Entry(ArmView, ArmView.suits, width=MEDIUM, first=True),
    "Reward": Entry(Rewards, Rewards.suits, first=True),
    "Sample text": Entry(TextSample, TextSample.suits, width=MEDIUM, first=True),
    "Next token": Entry(NextToken, NextToken.suits, first=True),
    "Net": Entry(NetView, width=MEDIUM, first=True),
    "Perceptron": Entry(PerceptronView, PerceptronView.suits, first=True),
    "Boundary": Entry(Boundary, Boundary.suits, first=True),
    "Forecast": Entry(Forecast, Forecast.suits, first=True),
    "Map": Entry(MapView, MapView.suits, first=True),
    "U-matrix": Entry(UMatrix, UMatrix.suits, first=True),
    "Improvisation": Entry(Improviser, Improviser.suits, width=MEDIUM, first=True),
    "Samples": Entry(Samples, Samples.suits, first=True),
    "Code space": Entry(CodeSpace, CodeSpace.suits, first=True),
    "Error": Entry(ErrorPlot, lambda experiment: not Rewards.suits(experiment), first=True),
    "Attention maps": Entry(AttentionView, AttentionView.suits, width=WIDE, below=True),
    "Embeddings": Entry(EmbeddingView, EmbeddingView.suits, below=True),
    "Hidden units": Entry(HiddenUnits, HiddenUnits.suits, width=MEDIUM),
    "Confusion": Entry(Confusion, Confusion.suits, width=WIDE),
    "Predicted": Entry(Predicted, Predicted.suits),
    "Hits": Entry(Hits, Hits.suits),
    "Component planes": Entry(ComponentPlanes, ComponentPlanes.suits),
    "Filters": Entry(Filters, Filters.suits),
    "Reconstructions": Entry(Reconstructions, Reconstructions.suits),
    "Histograms": Entry(Histograms),
    "Doctor": Entry(DoctorView, DoctorView.suits, width=WIDE),
    "Importance": Entry(ImportanceView, ImportanceView.suits),
    "Error surface": Entry(SurfaceView, SurfaceView.suits, width=WIDE),
    "Try a row": Entry(TryARow, TryARow.suits, width=WIDE),
    "Worksheet": Entry(WorksheetView, WorksheetView.suits, width=COLUMNS),
}
"""The most telling come first."""
