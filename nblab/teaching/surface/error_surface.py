"""`ErrorSurface`: a 2-D slice of the loss landscape, with optimizers compared on it."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from nblab.blocks.optimizers import Optimizer
from nblab.options import Option, Part, check
from nblab.teaching.surface import planes
from nblab.teaching.surface.landscape import LossLandscape
from nblab.teaching.surface.planes import Coordinates, WeightPlane
from nblab.teaching.surface.trajectories import Track, default_start, names_of, run, usual_racers
from nblab.training.experiment import Experiment

T = TypeVar("T")

PLANES = ("weights", "random", "path")
MOST_RACERS = 6


def _coordinates(value: Any) -> Coordinates:
    try:
        across, up = (check("", "", each, kind=float) for each in value)
    except (TypeError, ValueError):
        raise ValueError("a pair of numbers, such as (-1, 2)") from None
    return across, up


def _racers(value: Any) -> tuple[Optimizer, ...]:
    listed = value if isinstance(value, list | tuple) else [value]
    if len(listed) > MOST_RACERS or not all(isinstance(each, Optimizer) for each in listed):
        raise ValueError(f"up to {MOST_RACERS} optimizers, such as [nl.SGD(0.1), nl.Adam(0.1)]")
    return tuple(each.copy() for each in listed)


def why_no_surface(experiment: Experiment) -> str:
    """A sentence on why this experiment has no error surface, or "" if it has one."""
    arrays = experiment.trainer.engine.model.plan.arrays.values()
    if sum(math.prod(array.shape) for array in arrays if array.learns) < 2:
        return "An error surface needs a net with two weights or more that learn."
    if not experiment.predictor.has_target:
        return "This net does not go downhill on a loss of fixed rows, so it has no error surface."
    return ""


class ErrorSurface(Part, abstract=True):
    """The mean training loss at each point of a plane in weight space.

    `racers` are optimizers that descend it from `start`. Each option is a keyword and an attribute.
    The surface is that of the experiment's current weights or, during a run, of those at its last
    measurement. It never changes them.

    >>> import nblab as nl
    >>> line = nl.Data([0, 1, 2, 3], [1, 3, 5, 7], scale=None)
    >>> exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), line, validation=0)
    >>> surface = nl.ErrorSurface(exp, racers=[nl.SGD(0.4), nl.SGD(0.5)], start=(0, 0))
    >>> surface.height(2, 1)
    0.0
    >>> surface.results["outcome"].to_dict()
    {'SGD': 'on the map', 'SGD 2': 'diverged'}
    """

    across: Option[str | None] = Option(
        None, kind=str, help="A weight, such as 'input -> tanh[0, 1]'. By default the first."
    )
    up: Option[str | None] = Option(None, kind=str, help="Another weight. By default the next.")
    plane = Option(
        "weights",
        choices=PLANES,
        keyword_only=True,
        help="That of the two weights, one in random directions, or that of the run's own path.",
    )
    racers: Option[tuple[Optimizer, ...] | None] = Option(
        None,
        convert=_racers,
        keyword_only=True,
        help="The optimizers. By default SGD with and without momentum, and Adam, at fit rates.",
    )
    start: Option[Coordinates | None] = Option(
        None, convert=_coordinates, keyword_only=True, help="Where they start. By default, high up."
    )
    steps = Option(100, range=(1, 2000), keyword_only=True, help="How many steps each takes.")
    centre: Option[Coordinates | None] = Option(
        None, convert=_coordinates, keyword_only=True, help="The middle of the map."
    )
    reach: Option[float | None] = Option(
        None, kind=float, range=(1e-4, 1e9), keyword_only=True, help="From there to each edge."
    )
    points = Option(41, range=(5, 201), keyword_only=True, help="Heights along each side.")
    rows: Option[int | None] = Option(
        None,
        kind=int,
        range=(1, None),
        keyword_only=True,
        help="The most rows to measure on. By default all, or fewer if that would be slow.",
    )
    seed = Option(0, range=(0, None), keyword_only=True, help="Of the random directions.")

    def __init__(self, experiment: Experiment, *values: Any, **options: Any) -> None:
        self.experiment: Experiment = check(
            "ErrorSurface", "experiment", experiment, kind=Experiment
        )
        self._cache: dict[Hashable, tuple[object, Any]] = {}
        super().__init__(*values, **options)
        self._refuse_if_none()
        self._observe_racers()

    def check(self) -> None:
        if self.plane == "weights" and (self.across or self.up):
            self._two_weights()

    def set(self, **changes: Any) -> None:
        """Change several options at once. A new plane resets `start`, `centre` and `reach`."""
        if changes.get("across") or changes.get("up"):
            changes = {"plane": "weights"} | changes
        axes = changes.keys() & {"plane", "across", "up"}
        with self.experiment.lock:
            if any(changes[name] != getattr(self, name) for name in axes):
                changes = dict.fromkeys(("start", "centre", "reach")) | changes
            super().set(**changes)
            if "racers" in changes:
                self._observe_racers()

    def copy(self) -> Self:
        return type(self)(self.experiment, **self.settings())

    def _observe_racers(self) -> None:
        for racer in self.racers or ():
            racer.observe(self.emit)

    @property
    def optimizers(self) -> dict[str, Optimizer]:
        """Copies of the optimizers by name: `racers`, or else the defaults."""
        with self.experiment.lock:
            racers = self.racers
            if racers is None:
                cut, own = self.cut, self.experiment.optimizer
                racers = self._cached(
                    "usual", (cut, own), lambda: usual_racers(own, self._heights(), cut)
                )
        return dict(zip(names_of(racers), (each.copy() for each in racers), strict=True))

    def set_rate(self, name: str, learning_rate: float) -> None:
        """Set one optimizer's learning rate, as its slider does. The others' rates become fixed."""
        racers = self.optimizers
        check("set_rate", "name", name, choices=list(racers) or [None])
        racers[name].learning_rate = learning_rate
        self.racers = tuple(racers.values())

    @property
    def heights(self) -> pd.DataFrame:
        """The loss, with a column for each value across and a row for each value up."""
        with self.experiment.lock:
            named = zip(self._sides(), self.cut.names, strict=True)
            across, up = (pd.Index(side, name=name) for side, name in named)
            return pd.DataFrame(self._heights(), up, across, copy=True)

    def height(self, across: float, up: float) -> float:
        """The loss at one point of the plane."""
        with self.experiment.lock:
            return self.landscape.loss(self._point(across, up))

    def weights_at(self, across: float, up: float) -> dict[str, np.ndarray]:
        """All the net's weights at a place, named as in `exp.weights`."""
        with self.experiment.lock:
            return self.landscape.weights(self._point(across, up))

    @property
    def here(self) -> Coordinates:
        """The experiment's current weights projected onto the plane, even during a run."""
        with self.experiment.lock:
            return _coordinates(self.cut.place(self.landscape.point(self.experiment.weights)))

    @property
    def starting_place(self) -> Coordinates:
        """`start`, or else where the run's path began, or a high slope near the edge."""
        with self.experiment.lock:
            cut = self.cut
            if self.start is not None or cut.path is not None:
                return self.start or _coordinates(np.asarray(cut.path)[0])
            return self._cached("start", cut, lambda: default_start(self.landscape, cut))

    @property
    def tracks(self) -> dict[str, Track]:
        """Each optimizer's trajectory: its `places` and `losses`, step by step."""
        with self.experiment.lock:
            course = self.landscape, self.cut
            start, tracks = self.starting_place, {}
            for number, (name, racer) in enumerate(self.optimizers.items()):
                entry = type(racer), racer.settings(), start, self.steps
                tracks[name] = self._cached(
                    number, (*course, *entry), partial(run, *course, racer, start, self.steps)
                )
            return tracks

    @property
    def results(self) -> pd.DataFrame:
        """For each optimizer: its learning rate, final loss and coordinates, and outcome."""
        with self.experiment.lock:
            racers = self.optimizers
            rows = [
                (racers[name].learning_rate, track.losses[-1], *track.places[-1], track.outcome)
                for name, track in self.tracks.items()
            ]
        columns = ["learning_rate", "loss", "across", "up", "outcome"]
        return pd.DataFrame(rows, pd.Index(list(racers), name="racer"), columns)

    @property
    def landscape(self) -> LossLandscape:
        experiment = self.experiment
        with experiment.lock:
            fixed = experiment.predictor.model, experiment.loss.settings(), self.rows, self.points
            before: Any = self._cache.get("landscape", [[None]])[0]
            if experiment.running and before[0] == fixed:
                return self._cache["landscape"][1]  # type: ignore[no-any-return]
            self._refuse_if_none()
            return self._cached(
                "landscape",
                (fixed, experiment.predictor.fingerprint()),
                lambda: LossLandscape(experiment, self.rows, self.points**2),
            )

    @property
    def cut(self) -> WeightPlane:
        """The current plane, with its `names`, `centre`, `reach` and, for plane="path", `path`."""
        with self.experiment.lock:
            landscape = self.landscape
            makers = {
                "weights": lambda: planes.of_weights(landscape, *self._two_weights()),
                "random": lambda: planes.at_random(landscape, self.seed),
                "path": lambda: planes.of_path(landscape, self.experiment),
            }
            choice = landscape, self.plane, self.across, self.up, self.seed
            whole = self._cached("whole", choice, makers[self.plane])
            centre, reach = self.centre or whole.centre, self.reach or whole.reach
            return self._cached(
                "cut", (whole, centre, reach), lambda: replace(whole, centre=centre, reach=reach)
            )

    def _refuse_if_none(self) -> None:
        if reason := why_no_surface(self.experiment):
            raise ValueError(reason)

    def _cached(self, name: Hashable, key: object, make: Callable[[], T]) -> T:
        if name not in self._cache or self._cache[name][0] != key:
            self._cache[name] = key, make()
        return self._cache[name][1]  # type: ignore[no-any-return]

    def _two_weights(self) -> list[tuple[str, tuple[int, ...]]]:
        experiment = self.experiment
        named = [name and planes.located(experiment, name) for name in (self.across, self.up)]
        if named[0] and named[0] == named[1]:
            raise ValueError(f"across and up must be two weights, but both are {self.up!r}.")
        first = (planes.located(experiment, name) for name in planes.some_weights(experiment, 2))
        spare = (weight for weight in first if weight not in named)
        return [weight or next(spare) for weight in named]

    def _point(self, across: float, up: float) -> np.ndarray:
        return self.cut.point(check("ErrorSurface", "place", (across, up), convert=_coordinates))

    def _sides(self) -> list[np.ndarray]:
        cut = self.cut
        return [middle + cut.reach * np.linspace(-1, 1, self.points) for middle in cut.centre]

    def _heights(self) -> np.ndarray:
        def measure() -> np.ndarray:
            across, up = self._sides()
            return np.array([[landscape.loss(cut.point((a, b))) for a in across] for b in up])

        with self.experiment.lock:
            landscape, cut = self.landscape, self.cut
            return self._cached("heights", cut, measure)

    def __repr__(self) -> str:
        options = super().__repr__().partition("(")[2]
        return f"ErrorSurface({self.experiment!r}{', ' * (options != ')')}{options}"
