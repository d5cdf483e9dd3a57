"""Shape inference: propagates sizes and shapes both ways through a net, to a fixed point."""

import math
from collections import deque
from typing import NamedTuple

from nblab.blocks.images import Windowed
from nblab.blocks.module import Module
from nblab.blocks.nodes import Flatten, Node, Shape
from nblab.nets.flat import Edge, FlatNet, Problem
from nblab.nets.ranges import Ranges
from nblab.nets.sequence_axis import Ends as Ends
from nblab.nets.sequence_axis import SequenceAxis, token_inputs

IN, OUT = "in", "out"
End = tuple[Node, str]
"""What goes into a layer, or what comes out."""


class Fact(NamedTuple):
    shape: Shape
    why: str
    origin: str
    """The layer whose option or data began the chain of reasons."""
    because: "Fact | None" = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def in_words(shape: Shape, noun: str = "unit") -> str:
    if len(shape) > 1:
        return f"the shape {' × '.join(map(str, shape))}"
    return f"{shape[0]:,} {noun}{'' if shape[0] == 1 else 's'}"


def _agree(a: Shape, b: Shape) -> bool:
    """A plain size fits any shape with as many units."""
    sides = [[side for side in shape if side > 1] for shape in (a, b)]
    return math.prod(a) == math.prod(b) and (min(len(a), len(b)) == 1 or sides[0] == sides[1])


class ShapeInference:
    """It ends in `contradictions`, in a list of what is `open`, or with neither, in success."""

    def __init__(self, flat: FlatNet, ends: Ends | None = None) -> None:
        self.flat = flat
        self.contradictions: list[Problem] = list(flat.problems)
        self.steps: dict[Node, int] = {}
        """For each Input whose rows are short sequences, their length."""
        self._facts: dict[End, Fact] = {}
        self._waiting: deque[End] = deque()
        self._to_join: dict[Node, None] = {}
        self._refusals: dict[End, Problem] = {}
        self._reported: set[object] = set()
        ends = ends or Ends({}, {})
        self.axis = axis = SequenceAxis(flat, ends, self)
        self._start(ends)
        if axis.applies:  # Only then is it known whether an output has steps.
            self._spread()
            axis.follow()
        self._start_outputs(ends)
        self._spread()
        if axis.applies:
            axis.follow()
        self.contradictions += self._refusals.values()
        self.ranges = Ranges(flat)
        self.contradictions += self.ranges.contradictions
        self.open: list[str] = [
            name
            for layer, name in flat.names.items()
            if layer in flat.needed and not self._facts.keys() >= {(layer, IN), (layer, OUT)}
        ]

    def _spread(self) -> None:
        while self._waiting or self._to_join:
            if self._waiting:
                self._carry(*self._waiting.popleft())
            else:  # Last, so that a Concat is not added up again for each of its parts.
                self._join(self._to_join.popitem()[0])

    def settle(self, layer: Node, takes: Shape, gives: Shape) -> None:
        name = self.flat.names[layer]
        self._facts[layer, IN] = Fact(takes, f"{name} takes {in_words(takes)}.", name)
        if other := self._learn(
            (layer, OUT), Fact(gives, f"{name} gives {in_words(gives)}.", name)
        ):
            raise ValueError(
                f"it gives {in_words(gives)}, but {other.origin} makes that "
                f"{in_words(other.shape)}. Resize one, or put a Full synapse between them"
            )
        self._spread()

    def refuse(self, layer: Node, text: str) -> None:
        self._report(layer, text, self.flat.names[layer])

    def steps_at(self, layer: Node) -> int:
        """How many steps it holds side by side, or 0."""
        return self.axis.steps(layer).length

    def full_shape(self, layer: Node) -> Shape | None:
        """What it gives for one row of data: `shape`, after the steps if it has any."""
        return self.axis.full_shape(layer)

    def shape(self, layer: Node, end: str = OUT) -> Shape | None:
        fact = self._facts.get((layer, end))
        return fact and fact.shape

    def explain(self, layer: Node) -> str:
        """Where the layer's size came from, a step to a line."""
        fact, name, lines = self._facts.get((layer, OUT)), self.flat.names[layer], []
        while fact is not None:
            lines.append(fact.why)
            fact = fact.because
        return "\n".join(reversed(lines)) or f"Nothing settles the size of {name} yet."

    def require_success(self) -> None:
        if self.contradictions:
            raise ValueError(self.contradictions[0].text)
        if self.open:
            names = ", ".join(self.open[:20]) + (", …" if len(self.open) > 20 else "")
            raise ValueError(
                f"Nothing settles the size of {names}. Give a size, as in Tanh(8), or connect "
                "with Direct() to take the size of what comes before."
            )

    def __repr__(self) -> str:
        lines = [problem.text for problem in self.contradictions]
        lines += [f"Still open: {', '.join(self.open)}."] if self.open else []
        return "\n".join(lines) or "Every size is settled."

    def _start(self, ends: Ends) -> None:
        flat = self.flat
        for layer, name in flat.names.items():
            given = (layer.size,) if isinstance(layer.size, int) else layer.size
            if layer in flat.inputs:
                self._start_input(layer, given, ends.inputs.get(name))
            elif given is not None and not (layer.inner or isinstance(layer, Module)):
                self._learn((layer, IN), Fact(given, f"{name} was given {in_words(given)}.", name))

    def _start_outputs(self, ends: Ends) -> None:
        flat = self.flat
        for layer in flat.outputs:
            if (shape := ends.outputs.get(name := flat.names[layer])) is not None:
                if (shape := self.axis.target_of(layer, shape)) is None:
                    continue
                why = f"The target needs {in_words(shape, 'output')} from {name}."
                own = self._facts.get((layer, IN))
                if own and layer.takes(shape) == shape and not _agree(own.shape, shape):
                    self._against_data(layer, "output", own.shape, shape)
                elif other := self._learn((layer, OUT), Fact(shape, why, name)):
                    text = (
                        f"{name} gives {in_words(other.shape)}, but the prepared data needs "
                        f"{in_words(shape, 'output')}. End the net with Linear() or Softmax()."
                    )
                    self.contradictions.append(Problem(text, (name,)))

    def _start_input(self, layer: Node, given: Shape | None, data: Shape | None) -> None:
        name = self.flat.names[layer]
        if given and data and not _agree(given, data):
            self._against_data(layer, "input", given, data)
        if (shape := given or data) is None:
            return
        why = f"{name} was given" if given else f"The data gives {name}"
        why += f" {in_words(shape)}."
        sequence, held = layer.sequence, 0  # type: ignore[attr-defined]
        side_by_side = self.axis.applies and not self.flat.remembers
        if sequence is None and side_by_side:
            sequence = self.axis.is_wanted(shape)
        elif sequence is None:
            sequence = self.flat.remembers and len(shape) in (2, 4) and shape[0] > 1
        if sequence and not (side_by_side and layer in token_inputs(self.flat)):
            shape = data if data and len(shape) == 1 else shape
            steps, shape = shape[0], shape[1:] or (1,)
            why += f" That is {steps} time steps, each with {in_words(shape)}."
            if side_by_side:
                held, shape = steps, (math.prod(shape),)
            else:
                self.steps[layer] = steps
        self.axis.start(layer, held)
        if len(shape) == 3 and shape[2] <= 4 < min(shape[:2]) and not given:
            self._if_images(name, shape)
        self._learn((layer, IN), Fact(shape, why, name))

    def _if_images(self, name: str, shape: Shape) -> None:
        if any(isinstance(layer, Windowed) for layer in self.flat.needed):
            text = (
                f"{name} has images of {in_words(shape)}, but the channels must come first. Use "
                "np.moveaxis(images, -1, 1) or, if they do, write that shape in the Input."
            )
            self.contradictions.append(Problem(text, (name,)))

    def _against_data(self, layer: Node, role: str, own: Shape, data: Shape) -> None:
        name, size = self.flat.names[layer], data if len(data) > 1 else data[0]
        text = (
            f"The {role} layer {name} has {in_words(own)}, but the prepared data needs "
            f"{in_words(data, role)}. Leave its size open, as in {type(layer).__name__}(), or "
            f"make it {size}."
        )
        self.contradictions.append(Problem(text, (name,)))

    def _learn(self, end: End, fact: Fact) -> Fact | None:
        """Returns the earlier fact that this one contradicts, if any."""
        known = self._facts.get(end)
        if known is not None and not _agree(known.shape, fact.shape):
            return known
        if known is None or len(known.shape) == 1 < len(fact.shape):
            self._facts[end] = fact
            self._waiting.append(end)
        return None

    def _carry(self, layer: Node, end: str) -> None:
        if not (isinstance(layer, Module) or (self.axis.applies and isinstance(layer, Flatten))):
            self._through(layer, end)
        for edge in (self.flat.into if end == IN else self.flat.out_of)[layer]:
            if isinstance(edge.target, Module):
                continue
            if edge.synapse.equal_sizes and edge.target.side_by_side:
                self._to_join[edge.target] = None
                if end == IN:
                    break
            elif edge.synapse.equal_sizes:
                self._along(edge, end)

    def _through(self, layer: Node, end: str) -> None:
        fact, name = self._facts[layer, end], self.flat.names[layer]
        verb = "takes" if end == IN else "must give"
        said = f"{name} {verb} {in_words(fact.shape)}"
        try:
            shape = layer.gives(fact.shape) if end == IN else layer.takes(fact.shape)
        except ValueError as reason:  # A fuller shape may still arrive.
            text = f"{said} because of {fact.origin}, but {reason}."
            self._refusals[layer, end] = Problem(text, (name, fact.origin))
            return
        self._refusals.pop((layer, end), None)
        if shape is None:
            return
        said_next = f"{'gives' if end == IN else 'takes'} {in_words(shape)}"
        why = f"So {name}, a {layer!r}, {said_next}."
        found = fact if shape == fact.shape else Fact(shape, why, fact.origin, fact)
        if other := self._learn((layer, OUT if end == IN else IN), found):
            text = (
                f"{said} because of {fact.origin}, so it {said_next}, but {other.origin} makes "
                f"that {in_words(other.shape)}. Resize one, or put a Full synapse between them."
            )
            self._report(layer, text, name, fact.origin, other.origin)

    def _along(self, edge: Edge, end: str) -> None:
        ends = (edge.source, OUT), (edge.target, IN)
        here, there = ends if end == OUT else reversed(ends)
        fact, (source, target) = self._facts[here], (self.flat.names[e[0]] for e in ends)
        why = f"Direct synapse {source} → {target} gives {self.flat.names[there[0]]} the same."
        if self._learn(there, Fact(fact.shape, why, fact.origin, fact)):
            sent, received = (self._facts[each] for each in ends)
            text = (
                f"Direct synapse {source} → {target} needs equal sizes, but {source} has "
                f"{in_words(sent.shape)} and {target} has "
                f"{in_words(received.shape).removesuffix(' units').removesuffix(' unit')}. "
                "Use Full, or resize one."
            )
            for name, each in ((source, sent), (target, received)):
                text += f" {name} has that from {each.origin}." if each.origin != name else ""
            self._report(edge, text, edge.name, source, target)

    def _join(self, layer: Node) -> None:
        """A Concat is as large as its parts together, which also settles one open part."""
        name, edges = self.flat.names[layer], self.flat.into[layer]
        parts = [self._facts.get((edge.source, OUT)) for edge in edges]
        known, whole = [part for part in parts if part], self._facts.get((layer, IN))
        size = sum(part.size for part in known)
        if len(known) == len(parts):
            shape: Shape = (size,)
            if len({p.shape[1:] for p in known}) == 1 and len(known[0].shape) == 3:
                shape = sum(part.shape[0] for part in known), *known[0].shape[1:]
            why = f"{name} joins {len(known)} parts, which make {in_words(shape)}."
            whole = self._learn((layer, IN), Fact(shape, why, name, known[0]))
        elif whole and len(known) == len(parts) - 1 and whole.size > size:
            last = edges[parts.index(None)].source
            why = f"That leaves {whole.size - size:,} of {name}'s for {self.flat.names[last]}."
            self._learn((last, OUT), Fact((whole.size - size,), why, whole.origin, whole))
            return
        if whole and (len(known) == len(parts) or whole.size <= size):
            sources = ", ".join(self.flat.names[edge.source] for edge in edges)
            text = (
                f"{name} joins {sources}, which already have {in_words((size,))}, but "
                f"{whole.origin} makes it {in_words(whole.shape)}. Resize one."
            )
            self._report((layer, "parts"), text, name, whole.origin)

    def _report(self, about: object, text: str, *blocks: str) -> None:
        if about not in self._reported:
            self._reported.add(about)
            self.contradictions.append(Problem(text, blocks))
