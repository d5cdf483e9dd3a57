"""Which layers of a net with modules hold sequences, and what each module is called with.

Between modules, a sequence is shaped (steps, units), and every other layer acts on each step alone.
A net with memory sees time in another way: see `compiler/schedule.py`.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from nblab.blocks.images import Windowed
from nblab.blocks.module import Module, Signature
from nblab.blocks.nodes import Flatten, Input, Node, Shape
from nblab.compiler.graph_order import in_order
from nblab.nets.flat import FlatNet


class Ends(NamedTuple):
    """The shapes that the data has for each input and output layer, by the layer's name."""

    inputs: dict[str, Shape]
    outputs: dict[str, Shape]
    """(steps, classes) if there is a class for each step."""
    tokens: Mapping[str, int] = {}
    """For each input of tokens, how many different ones there are."""
    padded: bool = False
    """Whether sequences of tokens may end in padding."""
    predicts_next: bool = False
    may_have_steps: bool = False
    """Whether targets that are numbers can be meant one or more for each step."""


class Steps(NamedTuple):
    length: int = 0
    """0 if it is not a sequence."""
    padded_by: Node | None = None
    """The Input whose negative tokens mark the steps that are only padding."""


def modules_in(flat: FlatNet) -> list[Module]:
    return [layer for layer in flat.names if isinstance(layer, Module) and layer in flat.needed]


def needs_steps(flat: FlatNet) -> bool:
    return any(module.needs_steps(len(flat.into[module])) for module in modules_in(flat))


def token_inputs(flat: FlatNet) -> list[Input]:
    """The Inputs that lead straight into an Embedding, which may be within a nested net."""

    def is_embedded(layer: Node) -> bool:
        targets = (edge.target for edge in flat.out_of[layer] if edge.synapse.equal_sizes)
        return any(t.takes_tokens or (isinstance(t, Input) and is_embedded(t)) for t in targets)

    return [layer for layer in flat.inputs if is_embedded(layer)]


class Sizes(Protocol):
    """Shape inference, which knows each layer's shape at one step."""

    def shape(self, layer: Node) -> Shape | None: ...

    def settle(self, layer: Node, takes: Shape, gives: Shape) -> None:
        """Note these shapes and all that follows from them, or raise a ValueError."""

    def refuse(self, layer: Node, text: str) -> None: ...


class SequenceAxis:
    """`held` has the steps that come out of each layer."""

    def __init__(self, flat: FlatNet, ends: Ends, sizes: Sizes) -> None:
        self._flat, self.ends, self._sizes = flat, ends, sizes
        self.applies = bool(modules_in(flat)) and not flat.problems
        self.held: dict[Node, Steps] = {}
        self.signatures: dict[Module, Signature] = {}
        self.last_only: set[Node] = set()
        """The layers that take only the last step of the sequences that come to them."""

    def steps(self, layer: Node) -> Steps:
        return self.held.get(layer, Steps())

    def full_shape(self, layer: Node) -> Shape | None:
        shape, steps = self._sizes.shape(layer), self.steps(layer).length
        return shape and ((steps, *shape) if steps else shape)

    def is_wanted(self, shape: Shape) -> bool:
        """Whether an input of this shape is a sequence, unless it says otherwise."""
        images = any(isinstance(each, Windowed) for each in self._flat.needed)
        return len(shape) == 2 and not images and needs_steps(self._flat)

    def start(self, layer: Node, steps: int) -> None:
        padded = self._flat.names[layer] in self.ends.tokens and self.ends.padded
        self.held[layer] = Steps(steps, layer if padded else None)

    def follow(self) -> None:
        """From the inputs on, as far as shapes are known: each layer's steps and signature."""
        flat = self._flat
        arrows = [(edge.source, edge.target) for edge in flat.edges if edge not in flat.lagged]
        for layer in in_order(flat.names, arrows):
            sources = [edge.source for edge in flat.into[layer] if edge not in flat.lagged]
            if layer in flat.needed and layer not in self.held and self.held.keys() >= {*sources}:
                try:
                    self._hold(layer, [self.held[source] for source in sources])
                except ValueError as reason:
                    shapes = filter(None, map(self.full_shape, sources))
                    given = " and ".join(f"(batch, {', '.join(map(str, s))})" for s in shapes)
                    name = flat.names[layer]
                    self._sizes.refuse(layer, f"{name} cannot take {given or 'that'}: {reason}.")

    def _hold(self, layer: Node, given: list[Steps]) -> None:
        steps, sources = next(iter(given), Steps()), [e.source for e in self._flat.into[layer]]
        if not isinstance(layer, Module) and len({each.length for each in given}) > 1:
            raise ValueError("they differ in their steps. Pool the sequence with StepPool()")
        if not isinstance(layer, Module | Flatten):
            self.held[layer] = steps
            return
        shapes = tuple(filter(None, map(self.full_shape, sources)))
        if len(shapes) < len(sources):
            return
        shape: Shape = (math.prod(shapes[0]),)
        if isinstance(layer, Module):
            self.signatures[layer] = self._signature(layer, shapes, given)
            shape = layer.trace(self.signatures[layer]).output.shape[1:]
        # An image of one channel stays an image, through a module that keeps its shape.
        length = shape[0] if len(shape) == 2 and (steps.length or shape != shapes[0]) else 0
        if length and (self._flat.remembers or self._flat.last_learner):
            raise ValueError(
                "it gives a sequence, which layers with memory or a rule of their own cannot take "
                "whole. Use LSTM in place of GRU, Context or Delay"
            )
        self.held[layer] = Steps(length, steps.padded_by if length == shapes[0][0] else None)
        self._sizes.settle(layer, shapes[0][bool(steps.length) :], shape[bool(length) :] or (1,))

    def _signature(
        self, module: Module, shapes: tuple[Shape, ...], given: list[Steps]
    ) -> Signature:
        flat, ends, edges = self._flat, self.ends, self._flat.into[module]
        if other := next((edge for edge in edges if not edge.synapse.equal_sizes), None):
            raise ValueError(f"a module has its own weights, so {other.name} must be Direct()")
        pairs = zip(shapes, given, strict=False)
        padded = tuple(shape[0] if steps.padded_by else None for shape, steps in pairs)
        source = edges[0].source
        while source not in flat.inputs and isinstance(source, Input):
            source = flat.into[source][0].source
        count = ends.tokens.get(flat.names[source], max(ends.tokens.values(), default=None))
        if module.takes_tokens and not ends.inputs:
            count = 1  # Until there is data.
        return Signature(shapes, padded, count, ends.predicts_next)

    def target_of(self, output: Node, target: Shape) -> Shape | None:
        """Its shape at one step. Unless it has one for each, only the last is scored."""
        name, steps = self._flat.names[output], self.steps(output).length
        if len(target) > 1:
            if steps != target[0] and output in self.held:
                gives = f"{steps} steps" if steps else "one answer for a whole row"
                self._sizes.refuse(
                    output,
                    f"The data has a target at each of {target[0]} steps, but {name} gives "
                    f"{gives}. Begin with an Embedding, and do not pool or flatten the steps.",
                )
            return target[1:]
        if not steps:
            return target
        divides = self.ends.may_have_steps and target[0] % steps == 0
        if divides and (self._sizes.shape(output) != target or steps == 1):
            return (target[0] // steps,)
        ending = [output]
        while ending[-1] is not self._flat.real_output(output):
            ending.append(self._flat.into[ending[-1]][0].source)
        if isinstance(ending[-1], Module):
            self._sizes.refuse(
                output,
                f"{name} gives {steps} steps, but the data has one answer for a whole row. "
                "Follow it with a layer such as Linear(), or with StepPool().",
            )
            return None
        self._keep_the_last_step(ending)
        return target

    def drop_earlier_steps(self) -> None:
        """Have only the outputs' last step worked out, from as far back as steps do not mix."""
        flat = self._flat
        for layer in reversed(in_order(flat.names, [(e.source, e.target) for e in flat.edges])):
            alone = layer.per_step if isinstance(layer, Module) else layer not in flat.inputs
            later = (edge.target for edge in flat.out_of[layer] if edge.target in flat.needed)
            if alone and self.steps(layer).length and self.last_only.issuperset(later):
                self._keep_the_last_step([layer])

    def _keep_the_last_step(self, layers: list[Node]) -> None:
        for layer in layers:
            self.last_only.add(layer)
            self.held[layer] = Steps()
            if isinstance(layer, Module):
                shapes = tuple(shape[1:] for shape in self.signatures[layer].shapes)
                self.signatures[layer] = Signature(shapes)
