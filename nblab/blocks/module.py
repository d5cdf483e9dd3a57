"""`Module`: a layer that is written on whole arrays, in NumPy."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nblab.blocks.block import Learning
from nblab.blocks.initializers import initializer
from nblab.blocks.nodes import ANY_VALUE, Node, Range, Shape
from nblab.compiler.arrays.graph import Array
from nblab.compiler.arrays.tracing import BATCHES, Trace, batch_axes, current, repeats, traced
from nblab.compiler.circuit import ArrayFunction, Circuit, WeightArray
from nblab.compiler.modules import rules_of
from nblab.kernels.tape import Rule


@dataclass(frozen=True)
class Signature:
    """What a module is called with."""

    shapes: tuple[Shape, ...]
    """Of one row of each input."""
    padded: tuple[int | None, ...] = ()
    """For each input, how many tokens a row has, if some of those may be padding."""
    token_count: int | None = None
    predicts_next: bool = False


class Module(Learning, Node, abstract=True):
    """A layer of your own, on arrays. Write `forward`; its derivative and its kernels follow.

    `forward` gets its inputs in the order in which they were connected, with the batch axis first.
    It is called on arrays that have a shape and no numbers, so it may use operators and NumPy's
    functions, but no `if` on their values.

    >>> import nblab as nl
    >>> class Gate(nl.Module):
    ...     def forward(self, x):
    ...         units = x.shape[-1]
    ...         return x * np.tanh(x @ self.weight("w", (units, units)))
    >>> net = nl.Net(nl.Input(), nl.Tanh(8), Gate(), nl.Softmax())
    >>> nl.Experiment(net, nl.samples.moons()).weights["gate w"].shape
    (8, 8)
    """

    output_range: ClassVar[Range] = ANY_VALUE
    per_step: ClassVar[bool] = False
    """Whether it treats each step of a sequence alone, so that generating can skip the others."""
    examples: ClassVar[Sequence[Signature]] = ()
    """Calls whose kernels are compiled ahead of their first use."""

    def __init_subclass__(cls, abstract: bool = False) -> None:
        if "__init__" in vars(cls):
            raise ValueError(
                f"{cls.__name__} must not have an __init__, since its copies would miss what that "
                "sets. Declare each setting, as in heads = nl.Option(4), and get weights in "
                'forward, as in self.weight("w", shape).'
            )
        if not abstract and cls.forward is Module.forward:
            raise ValueError(f"{cls.__name__} needs a method forward(self, x).")
        super().__init_subclass__(abstract)

    forward: Any = None

    def weight(self, name: str, shape: int | Sequence[int], init: Any = None) -> Any:
        """An array that is learned. It appears as `exp.weights["<layer> <name>"]`.

        `init` is "xavier", "he", "normal", "zeros", "ones", the values, or a function of the shape
        and a NumPy generator. By default a matrix gets "xavier", and a vector "zeros".
        """
        if init is None:
            init = "xavier" if np.size(shape) > 1 else "zeros"
        return current("self.weight").declare(name, shape, _checked(init), is_state=False)

    def state(self, name: str, shape: int | Sequence[int], init: Any = 0) -> Any:
        """An array that is kept with the weights, and changes only through `set_state`."""
        return current("self.state").declare(name, shape, _checked(init), is_state=True)

    def set_state(self, name: str, value: Any) -> None:
        """Its value from the next batch on. This has an effect only while `learning`."""
        current("self.set_state").update(name, value)

    def noise(self, shape: Sequence[int], *, uniform: bool = False) -> Any:
        """Standard normal numbers, or `uniform` ones in [0, 1), that are new at each step."""
        trace, sides = current("self.noise"), tuple(shape)
        if uniform:
            return trace.uniform(sides)
        radius = np.sqrt(-2 * np.log(1 - trace.uniform(sides)))  # Box and Muller's method.
        return radius * np.cos(2 * math.pi * trace.uniform(sides))

    def add_loss(self, term: Any) -> None:
        """Add to the loss: one number, or an array that is summed within each row."""
        current("self.add_loss").add_loss(term)

    def mask(self, x: Any) -> Any:
        """For an input, (batch, steps) truths that are false at padding. None if it has none."""
        return current("self.mask").masks.get(x)

    @property
    def learning(self) -> bool:
        """True in a training step. False for scores and predictions, and if it is frozen."""
        return current("self.learning").learning

    @property
    def token_count(self) -> int | None:
        """How many different tokens the data has, if it is made of tokens."""
        return current("self.token_count").signature.token_count  # type: ignore[no-any-return]

    @property
    def predicts_next(self) -> bool:
        """Whether each step's target is the next token, so that no step may see a later one."""
        return current("self.predicts_next").signature.predicts_next  # type: ignore[no-any-return]

    def __call__(self, *inputs: Any) -> Any:
        """Within another module's `forward`: use this one as a part, with weights of its own."""
        with current(f"{type(self).__name__}(…)(x)").within(self.name, type(self).__name__):
            return self.forward(*inputs)

    # The rest is for nets.

    @classmethod
    def numbers(cls) -> dict[str, float]:
        return {}

    def takes(self, shape: Shape) -> None:
        """A graph is traced only forward."""

    @classmethod
    def example_rules(cls) -> list[Rule]:
        calls = [(each, learning) for each in cls.examples for learning in (True, False)]
        return [rule for each, learning in calls for rule in rules_of(cls().trace(each, learning))]

    def trace(
        self, signature: Signature, learning: bool = False, rows: int = BATCHES[0], name: str = ""
    ) -> Trace:
        """The graph of one call. A ValueError gives the reason, and the line, if there is none."""
        trace = Trace(name, rows, learning, signature)
        count = len(signature.shapes)
        try:
            inspect.signature(self.forward).bind(*signature.shapes)
        except TypeError:
            raise ValueError(
                f"its forward{inspect.signature(self.forward)} cannot take {count} "
                f"input{'s' * (count != 1)}. Connect one layer to it for each"
            ) from None

        def forward(*given: Array) -> Any:
            inputs, tokens = given[:count], iter(given[count:])
            pairs = zip(inputs, signature.padded, strict=False)
            trace.masks = {x: next(tokens) >= 0 for x, steps in pairs if steps}
            return self.forward(*inputs)

        masks = [(steps,) for steps in signature.padded if steps]
        return traced(trace, forward, [*signature.shapes, *masks])

    def needs_steps(self, inputs: int) -> bool:
        """Whether it makes sense only of sequences, as attention does."""
        try:
            traces = [self.trace(Signature(((48,),) * inputs), rows=rows) for rows in BATCHES]
        except ValueError:
            return True
        return traces[0].output.ndim < 2 or batch_axes(*([t.output] for t in traces)) is None

    def function(
        self, circuit: Circuit, signature: Signature, name: str, learns: bool
    ) -> ArrayFunction:
        """Checks its graphs, and adds its weights to the circuit. `name` is its full name."""
        predicting = [self.trace(signature, rows=rows) for rows in BATCHES]
        training = [self.trace(signature, learns, rows) for rows in BATCHES]
        if not repeats(training[1], self.trace(signature, learns, BATCHES[1])):
            raise ValueError("its constants differ from call to call. For noise, use self.noise")
        if batch_axes(*([each.output] for each in predicting)) is None:
            raise ValueError(
                "its answer for a row depends on the other rows of the batch, or on their number. "
                "Check each axis: the batch's comes first, and x.T would move it where x.mT does "
                "not. A layer may mix rows only `if self.learning`, as BatchNorm does"
            )
        by_row = [[each.output, *each.row_losses] for each in training]
        mixes = bool(training[0].updates) or batch_axes(*by_row) is None
        declared = training[0].declared | predicting[0].declared
        arrays = {role: _array_for(circuit, role, *each) for role, each in declared.items()}
        sizes = _sizes(training[0]) | _sizes(predicting[0])

        def trace(rows: int, learning: bool) -> Trace:
            found = self.trace(signature, learning and learns, rows, name)
            if not _sizes(found).items() <= sizes.items():
                raise ValueError(
                    f"The shapes of {name}'s output and weights must be the same in every "
                    "call. They may not depend on the batch's size, on self.learning, or on a "
                    "variable that changes."
                )
            return found

        trace(BATCHES[1], learning=True)
        numbers = sum(x.size for x in training[0].steps.values() if x.operands) // BATCHES[0]
        noisy = any(each[0].draws for each in (training, predicting))
        return ArrayFunction(name, trace, arrays, numbers, learns and mixes, noisy)


def _sizes(trace: Trace) -> dict[str | None, Shape]:
    return {None: trace.output.shape[1:]} | {n: d.array.shape for n, d in trace.declared.items()}


def _checked(init: Any) -> Any:
    try:
        inspect.signature(found := initializer(init)).bind("shape", "random")
    except TypeError:
        raise ValueError("an init function takes two arguments: (shape, random)") from None
    except ValueError as expected:
        raise ValueError(f"init must be {expected}, not {init!r:.60}") from None
    return found


def _array_for(circuit: Circuit, name: str, array: Array, init: Any, is_state: bool) -> WeightArray:
    shape = array.shape or (1,)
    rows = math.prod(shape[:-1])
    return circuit.array(name, shape, rows, init=init, is_state=is_state, by_row=True)


class Identity(Module, abstract=True):
    """Stands between a sequence that lies step by step and the same one laid out flat."""

    def forward(self, x: Any) -> Any:
        return x
