"""A Lab arranged like TensorFlow Playground: a few patterns, input features and a small net."""

import warnings
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any, ClassVar

import numpy as np

from nblab.blocks.layers import Linear, ReLU, Sigmoid, Tanh
from nblab.blocks.nodes import Input
from nblab.blocks.optimizers import SGD
from nblab.data import samples
from nblab.data.patterns import PATTERNS
from nblab.data.plugins import Features
from nblab.nets.net import Net
from nblab.training.config import SETTINGS
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, theme
from nblab.ui.core.controls import Control, button
from nblab.ui.core.queries import plugins_of, source_of
from nblab.ui.lab.dashboard import Makers
from nblab.ui.lab.lab import Lab
from nblab.ui.lab.run_controls import chosen
from nblab.ui.sheets.settings import Menu, Setting, Slider
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.net.net_view import NetView

TERMS = ("x", "y", "x^2", "y^2", "sin(x)", "sin(y)", "x*y")
ACTIVATIONS = {kind.__name__: kind for kind in (Tanh, ReLU, Sigmoid, Linear)}
PENALTIES = {"L1": "l1_decay", "L2": "weight_decay"}
MOST_LAYERS, MOST_NEURONS = 6, 8

LABELS = (
    *("Data set", "Data noise", "Training share", "Regenerate", "Features"),
    *("Hidden layers", "Neurons", "Activation", "Regularization", "Regularization rate"),
)
"""The Playground's own controls, as `hide` and `lock` name them."""

_LEFT_OUT = (
    *("Editor", "Add noise", "Reload data", "Momentum", "Training rows", "Noise"),
    *("Refresh rate", "Learning", "Validation", "Facts"),
)
_RESTARTING = {"pattern", "noise", "share", "seed", "features", "hidden", "activation"}


def _features(value: Any) -> tuple[str, ...]:
    if not (isinstance(value, list | tuple) and value and all(term in TERMS for term in value)):
        raise ValueError(f"one or more of {', '.join(map(repr, TERMS))}")
    return tuple(term for term in TERMS if term in value)


def _hidden(value: Any) -> tuple[int, ...]:
    sizes = value if isinstance(value, list | tuple) else [value]
    if len(sizes) > MOST_LAYERS or not all(type(n) is int and 0 < n <= MOST_NEURONS for n in sizes):
        raise ValueError(f"up to {MOST_LAYERS} sizes from 1 to {MOST_NEURONS}, such as (4, 2)")
    return tuple(sizes)


class Choices(Sheet):
    """What a Playground is made of. A change to the data or the net starts again at epoch 0."""

    module = "lab/playground.js"
    gestures: ClassVar[tuple[str, ...]] = ("regenerate", "toggle", "deepen", "widen")
    needs_weights = False
    period = 1.0

    pattern = Menu("Data set", list(PATTERNS))
    noise = Slider("Data noise", 0.0, range=(0, 0.5), step=0.05)
    share = Slider("Training share", 0.5, range=(0.1, 0.9), step=0.1)
    seed = Setting("Seed", 0, range=(0, None))
    features = Setting("Features", ("x", "y"), convert=_features)
    hidden = Setting("Hidden layers", (4, 2), convert=_hidden)
    activation = Menu("Activation", list(ACTIVATIONS))
    regularization = Menu("Regularization", ["None", *PENALTIES])
    rate = Setting("Regularization rate", 0.003, range=(0, 10))

    def __init__(self, hide: Collection[str], lock: Collection[str], **settings: Any) -> None:
        self._hide, self._lock, self.chosen = hide, lock, {}
        for name, setting in self.settings().items():
            if name in settings:
                self.chosen[name] = setting.checked(self, settings[name])
        optimizer = SGD(0.03, **self._penalties())
        experiment = Experiment(**self._parts(), optimizer=optimizer, batch_size=10)
        self._start = experiment.record()
        self.on_restart: Callable[[], None] = lambda: None
        super().__init__(experiment, **settings)

    def set(self, **settings: Any) -> None:
        restarts = bool(settings.keys() & _RESTARTING)
        if restarts:  # Not under the lock, which the run needs in order to end.
            self.experiment.stop()
        super().set(**settings)
        if restarts:
            self.on_restart()

    def regenerate(self) -> None:
        self.seed += 1

    def toggle(self, term: str, wanted: bool) -> None:
        others = [each for each in self.features if each != term]
        if not (others or wanted):
            raise ValueError("A net needs at least one input. Switch another on first.")
        self.features = others + [term] * wanted

    def deepen(self, layers: int) -> None:
        self.hidden = (*self.hidden, *[2] * layers)[:layers]

    def widen(self, layer: int, neurons: int) -> None:
        self.hidden = [neurons if n == layer else size for n, size in enumerate(self.hidden)]

    def changed(self, settings: dict[str, Any]) -> None:
        if not self.watching:  # The experiment was just made from these settings.
            return
        if settings.keys() & {"regularization", "rate"}:
            self.experiment.optimizer.set(**self._penalties())
        if settings.keys() & _RESTARTING:
            self._restart()

    def _restart(self) -> None:
        """Go back to before the first step, but keep the knobs and the plugins as they are."""
        experiment, parts = self.experiment, self._parts()
        knobs = {name: getattr(experiment, name) for name in SETTINGS}
        optimizer, plugins = experiment.optimizer.copy(), experiment.plugins
        experiment.return_to(self._start)
        with warnings.catch_warnings():  # Fresh weights get the whole share, straight after.
            warnings.filterwarnings("ignore", "Only .* rows are held out")
            experiment.set(**parts, optimizer=optimizer, **knobs)
        experiment.randomize()
        for plugin in plugins:
            experiment.use(plugin)

    def compose(self) -> None:
        self.read_back()
        shown = "Data set" not in self._hide
        self.scene = {"patterns": _thumbnails() if shown else []}
        self.frame = {"pattern": list(PATTERNS).index(self.pattern)}
        self.frame["locked"] = "Data set" in self._lock

    def controls(self) -> list[Control | None]:
        noise, share, activation, penalty, rate = (
            self.settings()[name].control(self) or {}
            for name in ("noise", "share", "activation", "regularization", "rate")
        )
        groups: dict[str, list[Any]] = {
            "Data": [
                noise,
                share | {"text": f"{self.share:.0%}"},
                button("regenerate", "Regenerate", tip="Draw other points."),
            ],
            "Features": [
                {"kind": "switch", "name": "toggle", "as": "Features", "about": [term]}
                | {"label": term.replace("^2", "²").replace("*", "·")}
                | {"value": term in self.features}
                for term in TERMS
            ],
            "Net": [
                activation,
                penalty,
                rate | {"disabled": self.regularization == "None"},
                *(self.steppers() if "Net" in self._hide else ()),
            ],
        }
        return self._allowed(each | {"group": name} for name, own in groups.items() for each in own)

    def steppers(self) -> list[Any]:
        """The − and + for the number of hidden layers, and then those of each layer."""
        depth = {"kind": "stepper", "name": "deepen", "label": "Hidden layers", "low": 0}
        width = {
            "kind": "stepper",
            "name": "widen",
            "as": "Neurons",
            "low": 1,
            "high": MOST_NEURONS,
        }
        widths = (
            width | {"label": f"Layer {n + 1}", "about": [n], "value": size}
            for n, size in enumerate(self.hidden)
        )
        return self._allowed([depth | {"value": len(self.hidden), "high": MOST_LAYERS}, *widths])

    def _allowed(self, controls: Iterable[Control]) -> list[Any]:
        return [
            each | ({"disabled": True} if name in self._lock else {})
            for each in controls
            if (name := each.get("as", each["label"])) not in self._hide
        ]

    def _parts(self) -> dict[str, Any]:
        data = samples.playground(self.pattern, noise=self.noise, seed=self.seed)
        last = Linear() if data.frame[data.targets[0]].dtype.kind == "f" else Tanh(1)
        last.name = "output"
        hidden = [ACTIVATIONS[self.activation](size) for size in self.hidden]
        return {
            "net": Net(Input(), *hidden, last),
            "data": data | Features(self.features),
            "validation": round(1 - self.share, 10),
        }

    def _penalties(self) -> dict[str, float]:
        return {name: self.rate * (self.regularization == own) for own, name in PENALTIES.items()}

    def read_back(self) -> None:
        """Take up what was changed in Python or by rewinding, as far as the controls can say it."""
        experiment = self.experiment
        found: dict[str, Any] = {"regularization": "None"} if self.rate else {}  # 0 fits any.
        for own, name in PENALTIES.items():
            if rate := getattr(experiment.optimizer, name):
                found |= {"regularization": own, "rate": rate}
        source = source_of(experiment.data)
        if isinstance(source, samples.Sample) and source.name == "playground":
            found |= {"pattern": "circle", "noise": 0.0, "seed": 0} | source.arguments
        if isinstance(experiment.validation, float):
            found["share"] = round(1 - experiment.validation, 10)
        for plugin in plugins_of(experiment.data):
            if isinstance(plugin, Features) and plugin.terms:
                found["features"] = plugin.terms
        hidden = experiment.net.layers[1:-1]
        if all(type(layer).__name__ in ACTIVATIONS and layer.size for layer in hidden):
            found["hidden"] = tuple(layer.size for layer in hidden)
            found["activation"] = type(hidden[0]).__name__ if hidden else self.activation
        self.chosen |= found


class PlaygroundNet(NetView):
    """The net, with a − and a + above each hidden layer."""

    module = "lab/playground_net.js"
    gestures = (*NetView.gestures, "deepen", "widen")

    def __init__(self, experiment: Experiment, choices: Choices) -> None:
        self._choices, self.deepen, self.widen = choices, choices.deepen, choices.widen
        super().__init__(experiment)

    def compose(self) -> None:
        super().compose()
        self.kept(self._choices.read_back)
        self.scene = self.scene | {"steppers": self._choices.steppers()}


@cache
def _thumbnails() -> list[dict[str, Any]]:
    found = []
    for name, pattern in PATTERNS.items():
        points, target = pattern(np.random.default_rng(0), 400, 0)
        levels = np.round(3 * (2.0 * target - 1 if target.dtype == bool else target)) / 3
        sides = np.where(levels > 0, theme.POSITIVE, theme.NEGATIVE)
        colours = [theme.faded(c, min(1, abs(n))) for c, n in zip(sides, levels, strict=True)]
        marks = plots.dots("dot", np.column_stack([points.real, points.imag]), colours, 400)
        found.append({"name": name, "marks": marks})
    return found


class Playground(Lab):
    """A Lab with TensorFlow Playground's data sets, noise, input features and settings.

    The keywords, which are also attributes of `choices`, are `pattern`, `noise`, `share`, `seed`,
    `features`, `hidden`, `activation`, `regularization` and `rate`. `hide` and `lock` are as for
    `Lab`, and take the labels of these controls too.
    """

    def __init__(
        self,
        pattern: str = "circle",
        *,
        hide: Collection[str] = (),
        lock: Collection[str] = (),
        **settings: Any,
    ) -> None:
        (own_hide, hide), (own_lock, lock) = _sorted_out(hide, "hide"), _sorted_out(lock, "lock")
        own_hide |= {"Net"} & {str(name).capitalize() for name in hide}
        self.choices = Choices(own_hide, own_lock, **settings, pattern=pattern)
        try:
            super().__init__(
                self.choices.experiment,
                epochs=1000,
                pace=1000,
                views=["Net", "Boundary", "Error"],
                hide=[*_LEFT_OUT, *hide],
                lock=lock,
            )
        except ValueError:
            self.choices.close()
            raise
        self.choices.on_restart = self._put_away
        self.choices.add_class("nblab-playground-choices")
        self.add_class("nblab-playground")

    def _tools(self) -> list[Any]:
        return [self.choices]

    def _substitutes(self) -> Makers:
        return {**super()._substitutes(), "Net": self._net_view}

    def _net_view(self, experiment: Experiment) -> NetView:
        """The choices are not a member's, so its net has no − and +."""
        own = experiment is self.choices.experiment
        view = PlaygroundNet(experiment, self.choices) if own else NetView(experiment)
        view.add_class("nblab-playground-net")
        return view

    def _put_away(self) -> None:
        """Other seeds say nothing of another net or other data, and nor does a member of them."""
        if self._banner or self.population:
            self.open_member(None)
            super()._put_away()

    def __repr__(self) -> str:
        return f"Playground({self.choices.pattern!r})"


def _sorted_out(names: Collection[str], argument: str) -> tuple[frozenset[str], list[str]]:
    """The Playground's own controls among the names, and the rest, which are the Lab's."""
    own: frozenset[str] = frozenset()
    rest = []
    for name in [names] if isinstance(names, str) else names:
        try:
            own |= chosen([name], LABELS, argument)
        except ValueError:
            rest.append(name)
    return own, rest
