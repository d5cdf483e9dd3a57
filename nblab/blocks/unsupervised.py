"""Unsupervised layers, which each learn by a local rule. Here are the base, SOM and Sanger.

A rule leaves a direction in place of a gradient, and the experiment's optimizer follows it.
"""

import math

import numpy as np

from nblab.blocks.initializers import Initialized
from nblab.blocks.nodes import ANY_VALUE, MOST_UNITS, Built, Cell, Shape, Sized, size_or_shape
from nblab.blocks.optimizers import SGD, Optimizer
from nblab.compiler.circuit import Circuit, CircuitNode
from nblab.compiler.formula import Number, exp, formula, largest, maximum, minimum, total, where
from nblab.compiler.local_rules import RECONSTRUCTION_ERROR, TICK, WITHIN, LayerPass, M, S, T, U
from nblab.kernels.tape import Rule
from nblab.options import Option

SCALE = Rule(lambda x, by, share: {"y": by * share * x}, {"x": M, "by": S, "share": S})


class Learner(Cell, Initialized, abstract=True):
    """As a net's output, it learns from the one synapse into it. Elsewhere it is a plain layer."""

    alone_for: float | None = None
    """The epochs for which it learns before the next learner starts."""

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), RECONSTRUCTION_ERROR, SCALE, TICK, WITHIN]

    def finish(self, circuit: Circuit, unit: CircuitNode) -> None:
        """Add the arrays whose shapes depend on the synapse into it."""

    def teach(self, layer_pass: LayerPass) -> None:
        """Tally the reconstruction error and, if the pass is `learning`, leave the gradients."""
        raise NotImplementedError

    def rebuilt(self, y: np.ndarray, arrays: dict[str, np.ndarray]) -> np.ndarray:
        """The inputs that these outputs stand for. `arrays` are by role; the synapse's is ""."""
        return np.asarray(y @ arrays[""].T)

    def answer(self, y: np.ndarray) -> np.ndarray:
        """What `predict` makes of its outputs."""
        return y


def _pull(y: Number, overlap: Number, **_: Number) -> Number:
    return {"y": y * overlap}


_MASK = Rule(_pull, {"y": M, "overlap": M})


class Sanger(Learner, Sized):
    """Hebbian learning of the principal components, largest first: its weights' columns."""

    output_range = ANY_VALUE
    joined_by = "Full"

    @formula
    def value(x: Number) -> Number:
        return x

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), _MASK]

    def teach(self, layer_pass: LayerPass) -> None:
        """Each unit learns what the units up to itself fail to rebuild: y (x - Σ y w)."""
        tape, (array,) = layer_pass.tape, layer_pass.unit.x.wires[0].arrays
        weights, size = layer_pass.weights(array), layer_pass.unit.size
        rebuilt = tape.like(layer_pass.x)
        tape.product(rebuilt, layer_pass.y, weights.T)
        layer_pass.tally(rebuilt)
        if not layer_pass.learning:
            return
        pull, pairs = tape.like(layer_pass.y), tape.arena.matrix(size, size)
        layer_pass.apply(SCALE, x=layer_pass.y, y=pull, by=-1.0)
        tape.product(pairs, layer_pass.y.T, pull)
        earlier = tape.filled(tape.like(pairs), -np.triu(np.ones((size, size))))
        tape.apply(_MASK, y=pairs, overlap=earlier)
        tape.product(layer_pass.gradient(array), layer_pass.x.T, pull, add=layer_pass.accumulate)
        tape.product(layer_pass.gradient(array), weights, pairs, add=True)


def _neighbourhood(
    y: Number, distance: Number, across: Number, down: Number, **given: Number
) -> Number:
    """The radius shrinks by the same factor each epoch, and then holds."""
    share = minimum(given["epochs"] / given["horizon"], 1)
    radius = given["radius"] * (given["last_radius"] / given["radius"]) ** share
    apart = (across - total(y * across)) ** 2 + (down - total(y * down)) ** 2
    return {
        "near": exp(apart * (-0.5 / radius**2)),
        "loss": 0.5 * given["inputs"] * y * distance,
        "squares": given["shown"] * y * maximum(distance, 0),
    }


def _towards(centres: Number, pulled: Number, weight: Number, **given: Number) -> Number:
    """Kohonen's step for each row, summed; but no centre moves past the mean of its rows."""
    cooling = 0.3 ** minimum(given["epochs"] / given["horizon"], 1)
    step = (
        cooling * given["rows"] * given["share"] * (centres * weight - pulled) / maximum(weight, 1)
    )
    return {"gradient_": where(given["add"], given["gradient_"], 0) + step}


_CLOCK = dict.fromkeys(("epochs", "horizon"), S)
_NEIGHBOURHOOD = Rule(
    _neighbourhood,
    {"y": M, "distance": M, "across": U, "down": U, "loss": T, "squares": T, **_CLOCK}
    | dict.fromkeys(("radius", "last_radius", "inputs", "shown"), S),
)
_TOWARDS = Rule(
    _towards,
    {"centres": M, "pulled": M, "gradient_": M, "weight": U, **_CLOCK}
    | dict.fromkeys(("rows", "share", "add"), S),
)


class SOM(Learner):
    """A Kohonen map: the unit nearest to a row wins, and pulls its neighbours along with it.

    Its `Distance` synapse holds the centres. Its value is 1 at the winner and else 0, and
    `predict` gives the winner's row and column.
    """

    size: Option[int | Shape] = Option(
        (8, 8),
        kind=int,
        range=(1, MOST_UNITS),
        convert=size_or_shape,
        help="A line of so many units, or a grid of (rows, columns).",
    )
    hexagonal = Option(False, help="Whether every other row is shifted, giving six neighbours.")
    radius: Option[float | None] = Option(
        None,
        kind=float,
        range=(0.01, None),
        help="The neighbourhood's first radius, in units. By default, half the longer side.",
    )
    last_radius = Option(0.1, range=(0.01, None), help="The radius that it shrinks to.")
    epochs = Option(20, range=(1, None), help="Epochs over which the radius and the steps shrink.")

    output_range = (0.0, 1.0)
    joined_by = "Distance"

    @formula
    def value(x: Number, unit: Number) -> Number:
        return unit == -largest(where(-x == largest(-x), -unit, -math.inf))

    @classmethod
    def rules(cls) -> list[Rule]:
        return [*super().rules(), _NEIGHBOURHOOD, _TOWARDS]

    def check(self) -> None:
        if np.size(self.size) > 2:
            raise ValueError(f"A SOM is a line or a grid of (rows, columns), not {self.size}.")

    @property
    def grid(self) -> tuple[int, int]:
        """Its rows and columns."""
        return (1, self.size) if isinstance(self.size, int) else (self.size[0], self.size[1])

    def places(self) -> np.ndarray:
        """(units, 2): each unit's place, across and down, with neighbours 1 apart."""
        down, across = np.divmod(np.arange(math.prod(self.grid)), self.grid[1])
        if self.hexagonal:
            return np.column_stack([across + down % 2 / 2, down * math.sqrt(0.75)])
        return np.column_stack([across, down]).astype(float)

    def usual_optimizer(self) -> Optimizer:
        return SGD(0.5)

    def build(self, circuit: Circuit, shape: Shape) -> Built:
        ports, unit = super().build(circuit, shape)
        unit.keeps_input = True
        return ports, unit

    def teach(self, layer_pass: LayerPass) -> None:
        tape, (array,) = layer_pass.tape, layer_pass.unit.x.wires[0].arrays
        across, down = map(tape.constant, self.places().T)
        near, centres = tape.like(layer_pass.y), layer_pass.weights(array)
        horizon = float(self.epochs)
        layer_pass.apply(
            _NEIGHBOURHOOD,
            y=layer_pass.y,
            distance=layer_pass.summed,
            near=near,
            across=across,
            down=down,
            radius=self.radius or max(self.grid) / 2,
            last_radius=self.last_radius,
            horizon=horizon,
            inputs=float(layer_pass.x.shape[1]),
        )
        if layer_pass.learning:
            weight, pulled = tape.constant(np.zeros(layer_pass.unit.size)), tape.like(centres)
            tape.sum_rows(weight, near)
            tape.product(pulled, layer_pass.x.T, near)
            layer_pass.apply(
                _TOWARDS,
                centres=centres,
                pulled=pulled,
                gradient_=layer_pass.gradient(array),
                weight=weight,
                rows=float(tape.rows),
                add=float(layer_pass.accumulate),
                horizon=horizon,
            )

    def answer(self, y: np.ndarray) -> np.ndarray:
        return np.column_stack(np.divmod(y.argmax(axis=1), self.grid[1]))
