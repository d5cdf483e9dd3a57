"""Puts one module's forward and backward passes on a tape."""

from collections.abc import Callable, Sequence

import numpy as np

from nblab.compiler.arrays.backpropagation import gradients
from nblab.compiler.arrays.fusion import Fusion, Sweep
from nblab.compiler.arrays.graph import Array
from nblab.compiler.arrays.lowering import Lowering, Target
from nblab.compiler.arrays.storage import Scratch, Stored, in_shape
from nblab.compiler.arrays.tracing import Trace
from nblab.compiler.circuit import ArrayFunction, WeightArray
from nblab.kernels.memory import Matrix
from nblab.kernels.tape import Copy, OperandKind, Rule, Tape

Place = tuple[Matrix, bool]
"""Where a gradient goes, and whether it is added to what is there."""

EXTRA_LOSS = Rule(lambda x, **_: {"loss": x}, {"x": OperandKind.MATRIX, "loss": OperandKind.TALLY})


def _derived(trace: Trace) -> tuple[Array, Array, dict[Array, Array]]:
    """The gradient at the output and a row's share of the loss, with the gradients that follow."""
    dy, share = trace.given("gradient", None, trace.output.shape), trace.given("knob", "share", ())
    learned = [each.array for each in trace.declared.values() if not each.is_state]
    with trace.extending():
        seeds = [(trace.output, dy), *([] if trace.loss is None else [(trace.loss, share)])]
        return dy, share, gradients(seeds, [*trace.inputs, *learned])


def rules_of(trace: Trace) -> list[Rule]:
    """Those that training with this graph puts on a tape."""
    known: set[Array] = set()
    rules = []
    for results in ([trace.output, *trace.updates.values()], [*_derived(trace)[2].values()]):
        for step in Fusion(results, known).steps:
            known.update(step.results if isinstance(step, Sweep) else [step])
            rules += [step.rule()] if isinstance(step, Sweep) else []
    return rules


class ModulePass:
    """Making one writes the forward pass, from the `inputs` to `y`."""

    def __init__(
        self,
        tape: Tape,
        scratch: Scratch,
        function: ArrayFunction,
        trace: Trace,
        inputs: Sequence[Matrix],
        y: Matrix,
    ) -> None:
        self._tape, self._scratch, self._arrays, self._trace = tape, scratch, function.arrays, trace
        memory = {x: in_shape(each, x.shape) for x, each in zip(trace.inputs, inputs, strict=True)}
        targets = [Target(trace.output, in_shape(y, trace.output.shape))]
        for name, (array, *_) in trace.declared.items():
            matrix = tape.store.weight(function.arrays[name].name)
            if name in trace.updates and trace.learning:  # The old value may be needed later.
                targets.append(Target(trace.updates[name], in_shape(matrix, array.shape)))
                tape.do(Copy(earlier := tape.like(matrix), matrix))
                matrix = earlier
            memory[array] = in_shape(matrix, array.shape)
        if trace.draws:
            rows = tape.first_row + np.arange(trace.rows)[:, None]
            memory[trace.given("rows", None, rows.shape)] = scratch.constant(rows)
            memory |= {trace.given("knob", n, ()): self._knob(n) for n in ("key", "offset")}
        self._lowering = Lowering(tape, scratch, memory)
        self._lowering.compute(targets)

    def _knob(self, name: str) -> Stored:
        return Stored(self._tape.store.knob(name).reshape(()), padded=False)

    def tally_loss(self) -> None:
        if (loss := self._trace.loss) is not None:
            tape, whole = self._tape, self._tape.matrix(1, 1)
            self._lowering.compute([Target(loss, in_shape(whole, ()))])
            tape.apply(EXTRA_LOSS, x=whole, loss=tape.store.tally("loss", tape.shard))

    def backward(
        self,
        dy: Matrix,
        at_input: Callable[[int], Place | None],
        at_weights: Callable[[WeightArray], Place | None],
    ) -> None:
        """The two functions say where each gradient goes, if it is wanted."""
        trace, memory = self._trace, self._lowering.memory
        seed, share, found = _derived(trace)
        memory |= {seed: in_shape(dy, seed.shape), share: self._knob("share")}
        names = {each.array: name for name, each in trace.declared.items()}
        numbers = {x: number for number, x in enumerate(trace.inputs)}
        targets = []
        for x, gradient in found.items():
            place = at_input(numbers[x]) if x in numbers else at_weights(self._arrays[names[x]])
            matrix, add = place or (None, False)
            targets.append(Target(gradient, place and in_shape(matrix, x.shape), add))
        self._lowering.compute(targets)
        self._lowering.release()
