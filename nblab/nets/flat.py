"""A net with everything nested in it laid out as one graph."""

import graphlib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nblab.blocks.nodes import Input, Node
from nblab.blocks.synapses import Direct, Synapse
from nblab.blocks.unsupervised import Learner
from nblab.compiler.graph_order import circles, in_order, leading_to


class Problem(NamedTuple):
    """A sentence, and the full names of the layers and synapses that it is about."""

    text: str
    blocks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scope:
    """What a block inherits from the nets that hold it."""

    net: Any
    prefix: str = ""
    weights_prefix: str = ""
    learns: bool = True
    given: dict[str, Any] = field(default_factory=dict)
    """Pretrained weights, by their full names."""


@dataclass(frozen=True, eq=False)
class Edge:
    """A synapse between the layers that really send and receive."""

    source: Node
    target: Node
    synapse: Synapse
    name: str
    scope: Scope


class FlatNet:
    """A nested net's Input passes on what it is given, and the nesting layer its net's output."""

    def __init__(self, net: Any) -> None:
        self.names: dict[Node, str] = {}
        self.scopes: dict[Node, Scope] = {}
        self.edges: list[Edge] = []
        self.problems: list[Problem] = []
        self.inputs: list[Input] = [layer for layer in net.layers if isinstance(layer, Input)]
        self.outputs: list[Node] = list(net.outputs)
        self._lay_out(Scope(net))
        self.into: dict[Node, list[Edge]] = defaultdict(list)
        self.out_of: dict[Node, list[Edge]] = defaultdict(list)
        for edge in self.edges:
            self.into[edge.target].append(edge)
            self.out_of[edge.source].append(edge)
        arrows = [(edge.source, edge.target) for edge in self.edges]
        self.needed = leading_to(self.outputs, arrows)
        """The layers that lead to an output. The rest take no part."""
        circle = circles(list(self.names), arrows)
        self.lagged = {
            edge
            for edge in self.edges
            if edge.target.closes_loops and circle[edge.source] == circle[edge.target]
        }
        self._check_wiring()

    @property
    def remembers(self) -> bool:
        blocks = [*self.needed, *(e.synapse for e in self.edges if e.target in self.needed)]
        return any(block.remembers for block in blocks)  # type: ignore[attr-defined]

    @property
    def last_learner(self) -> Learner | None:
        """The output, if it is an unsupervised layer."""
        last = self.real_output(self.outputs[0]) if len(self.outputs) == 1 else None
        return last if isinstance(last, Learner) else None

    def real_output(self, layer: Node) -> Node:
        """For a nested net, the innermost layer that computes its output. Otherwise `layer`."""
        while layer.inner is not None and self.into[layer]:
            layer = self.into[layer][0].source
        return layer

    def _lay_out(self, scope: Scope) -> None:
        entries: dict[Node, Node] = {}
        for layer in scope.net.layers:
            self.names[layer], self.scopes[layer] = f"{scope.prefix}{layer.name}", scope
            entries[layer] = layer if layer.inner is None else self._open(layer, scope)
        for link in scope.net.links:
            name = scope.prefix + link.name
            self.edges.append(Edge(link.source, entries[link.target], link.synapse, name, scope))
            if isinstance(link.target, Input):
                text = f"{link!r} leads into an Input, which takes only data. Disconnect it."
                self.problems.append(Problem(text, (name,)))

    def _open(self, layer: Any, outer: Scope) -> Node:
        inner, name = layer.inner, self.names[layer]
        prefix = f"{outer.weights_prefix}{self.owner_of_weights(layer, layer.name, outer)}/"
        given = {prefix + key: value for key, value in layer.given().items()} | outer.given
        scope = Scope(inner, f"{name}/", prefix, outer.learns and layer.learning, given)
        self._lay_out(scope)
        inputs = [each for each in inner.layers if isinstance(each, Input)]
        if len(inputs) != 1 or len(inner.outputs) != 1:
            text = (
                f"The net inside {name} needs one Input and one output, but it has "
                f"{len(inputs)} and {len(inner.outputs)}."
            )
            self.problems.append(Problem(text, (name,)))
            return layer  # type: ignore[no-any-return]
        self.edges.append(Edge(inner.outputs[0], layer, Direct(), name, scope))
        return inputs[0]

    def owner_of_weights(self, block: Any, name: str, scope: Scope) -> str:
        """Within its own net, the name of the block whose weights this one uses."""
        seen = [name]
        while (shared := block.shares) is not None:
            other = scope.net.block(shared)
            if shared in seen or type(other) is not type(block):
                text = (
                    f"{scope.prefix}{seen[-1]} shares the weights of {shared!r}, which must be "
                    f"another {type(block).__name__} in the same net with weights of its own."
                )
                self.problems.append(Problem(text, (scope.prefix + name,)))
                break
            block = other
            seen.append(shared)
        return seen[-1]

    def _check_wiring(self) -> None:
        try:
            prompt = [(e.source, e.target) for e in self.edges if e not in self.lagged]
            in_order(self.names, prompt)
        except graphlib.CycleError as cycle:
            loop = tuple(self.names[layer] for layer in cycle.args[1])
            text = (
                f"The net has the loop {' → '.join(loop)}, in which each layer waits for the one "
                "before. Lead it through a Context or a Delay, or disconnect one of its synapses."
            )
            self.problems.append(Problem(text, loop[:-1]))
        if not self.inputs or not self.outputs or any(o in self.inputs for o in self.outputs):
            unused = [str(o.name) for o in self.outputs if o in self.inputs]
            text = (
                "The net needs an Input and at least one layer after it, as in "
                "Net(Input(), Tanh(8), Softmax())."
            )
            if unused and len(self.outputs) > len(unused):
                text = f"Nothing follows {', '.join(unused)}. Connect it to a layer, or remove it."
            self.problems.append(Problem(text, tuple(unused)))
        for layer, name in self.names.items():
            if layer in self.needed and not self.into[layer] and layer not in self.inputs:
                shown = name.rpartition("/")[0] if isinstance(layer, Input) else name
                text = f"Nothing leads into {shown}. Connect an Input() or another layer to it."
                if loose := [str(each.name) for each in self.outputs if each is not layer]:
                    text += f" Nothing follows {', '.join(loose)}."
                self.problems.append(Problem(text, (shown,)))
