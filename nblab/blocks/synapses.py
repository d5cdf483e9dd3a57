"""Synapses: how the outputs of one layer become inputs of another."""

from typing import ClassVar

from nblab.blocks.block import Block
from nblab.kernels.memory import Matrix
from nblab.kernels.tape import Tape
from nblab.options import Option


class Synapse(Block, abstract=True):
    """A subclass puts its arithmetic on a tape. With `add`, a result joins what is there."""

    name: Option[str | None] = Option(
        None, kind=str, keyword_only=True, help="Its name. By default, that of its two layers."
    )

    equal_sizes: ClassVar[bool] = False

    def weights_shape(self, source: int, target: int) -> tuple[int, int] | None:
        """The shape of its weights between layers of these sizes, if it has any."""
        return None

    def forward(self, tape: Tape, out: Matrix, x: Matrix, weights: Matrix, add: bool) -> None:
        """What the source's outputs `x` give to the target's inputs."""
        raise NotImplementedError

    def backward(self, tape: Tape, out: Matrix, delta: Matrix, weights: Matrix, add: bool) -> None:
        """What `delta`, the gradient at the target's inputs, gives to the source's outputs."""
        raise NotImplementedError

    def gradient(self, tape: Tape, out: Matrix, x: Matrix, delta: Matrix, add: bool) -> None:
        """The gradient of the weights."""
        raise NotImplementedError


class Full(Synapse):
    """Joins every unit to every unit, each with a weight."""

    def weights_shape(self, source: int, target: int) -> tuple[int, int]:
        return source, target

    def forward(self, tape: Tape, out: Matrix, x: Matrix, weights: Matrix, add: bool) -> None:
        tape.product(out, x, weights, add=add)

    def backward(self, tape: Tape, out: Matrix, delta: Matrix, weights: Matrix, add: bool) -> None:
        tape.product(out, delta, weights.T, add=add)

    def gradient(self, tape: Tape, out: Matrix, x: Matrix, delta: Matrix, add: bool) -> None:
        tape.product(out, x.T, delta, add=add)


class Direct(Synapse):
    """Joins each unit to the one opposite, with no weight."""

    equal_sizes = True

    def forward(self, tape: Tape, out: Matrix, x: Matrix, weights: Matrix, add: bool) -> None:
        tape.copy(out, x, add=add)

    def backward(self, tape: Tape, out: Matrix, delta: Matrix, weights: Matrix, add: bool) -> None:
        tape.copy(out, delta, add=add)
