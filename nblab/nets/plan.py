"""A configured net, built as a circuit and scheduled."""

import math
from typing import Any

from nblab.blocks.module import Identity, Module, Signature
from nblab.blocks.nodes import MOST_UNITS, Built, Flatten, Node
from nblab.blocks.sequences import StepPool
from nblab.blocks.unsupervised import Learner
from nblab.compiler.circuit import Circuit, CircuitNode, Copying, Port, WeightArray
from nblab.compiler.schedule import Schedule
from nblab.nets.flat import Edge, Scope
from nblab.nets.shape_inference import IN, ShapeInference

MOST_WEIGHTS = 200_000_000


class Plan(Circuit):
    """`arrays` are in a stable order: layer by layer, each after the synapses into it."""

    def __init__(self, configuration: ShapeInference) -> None:
        configuration.require_success()
        self.configuration = configuration
        self.flat = flat = configuration.flat
        self.arrays: dict[str, WeightArray] = {}
        self._units: list[CircuitNode] = []
        self._block: tuple[Any, str, Scope, bool]
        self._made: dict[Node, list[WeightArray]] = {}
        layers = [layer for layer in flat.names if layer in flat.needed]
        self._entries: dict[Node, CircuitNode] = {}
        self._built = built = {layer: self._build(layer) for layer in layers}
        self.arrays_of: dict[str, list[WeightArray]] = {}
        """By the full name of a layer or synapse."""
        for layer in layers:
            if isinstance(layer, Module):
                edges = flat.into[layer]
                self._feed(built[layer][1], edges, [*map(self._source_for, edges)])
                continue
            first = 0
            for edge in flat.into[layer]:
                self._connect(edge, self._source_for(edge), built[layer], first)
                first += built[edge.source][1].size
        learners = self._finish_learners({layer: unit for layer, (_, unit) in built.items()})
        self.arrays = {array.name: array for layer in layers for array in self._in_order(layer)}
        self.arrays_of |= {flat.names[layer]: self._made[layer] for layer in layers}
        self._refuse_if_too_large()

        self.inputs = {layer: self._entries[layer] for layer in flat.inputs if layer in built}
        merged = self._merge_copies()
        self.units = {flat.names[layer]: merged(unit) for layer, (_, unit) in built.items()}
        """Each layer's output, by its full name."""
        self.outputs = {layer: self.units[flat.names[layer]] for layer in flat.outputs}
        steps = {
            configuration.steps[layer] for layer in self.inputs if layer in configuration.steps
        }
        if len(steps) > 1:
            raise ValueError(f"The Inputs' sequences must be equally long, not {sorted(steps)}.")
        self.schedule = Schedule(self._units, list(self.outputs.values()), min(steps, default=None))
        self.learners = {learners[u]: u for u in self.schedule.order() if u in learners}
        """From the input upward, if the net is unsupervised."""
        if self.learners:
            if self.schedule.history:
                raise ValueError(
                    "A net with memory needs a teacher. Give it windows of rows instead."
                )
            # Their clock and chains are written as the tape plays, so a batch cannot be sharded.
            self.schedule.traits = self.schedule.traits._replace(in_order=True)
            self.schedule.draws_noise = True

    def steps_of(self, layer: Node) -> int | None:
        return self.configuration.steps.get(layer)

    def _finish_learners(self, units: dict[Node, CircuitNode]) -> dict[CircuitNode, Learner]:
        flat, found = self.flat, {}
        for layer, unit in units.items():
            if isinstance(layer, Learner):
                kinds = [type(edge.synapse).__name__ for edge in flat.into[layer]]
                if kinds != [layer.joined_by] or not unit.x.wires:
                    raise ValueError(
                        f"{flat.names[layer]} learns through one {layer.joined_by} synapse that is "
                        f"switched on, but it has {', '.join(kinds)}."
                    )
                self._block = layer, flat.names[layer], flat.scopes[layer], True
                self._noted = self._made[layer]
                layer.finish(self, unit)
                if layer is flat.last_learner:
                    self.clock = self.array("epochs", (1,), is_state=True)
                found[unit] = layer
        return found if flat.last_learner else {}

    def add(self, unit: CircuitNode) -> CircuitNode:
        if unit.size > MOST_UNITS:
            raise ValueError(
                f"{self._block[1]} would have {unit.size:,} units, but the limit is {MOST_UNITS:,}."
            )
        self._units.append(unit)
        return unit

    def array(self, role: str, shape: tuple[int, ...], rows: int = 1, **first: Any) -> WeightArray:
        block, own_name, scope, enabled = self._block
        owner = self.flat.owner_of_weights(block, own_name.removeprefix(scope.prefix), scope)
        name = f"{scope.weights_prefix}{owner} {role}".rstrip()
        fresh = WeightArray(
            name, shape, rows, (block, role), False, given=scope.given.get(name), **first
        )
        array = self.arrays.setdefault(name, fresh)
        if type(array.identity[0]) is not type(block):
            raise ValueError(f"Two sets of weights would both be named {name!r}. Rename a block.")
        if array.shape != shape or (fresh.given is not None and fresh.given.shape != shape):
            other = array.shape if array.shape != shape else fresh.given.shape
            raise ValueError(
                f"{own_name} needs weights shaped {shape}, but {name!r} is shaped {other}. "
                "Resize a layer, or stop sharing them."
            )
        frozen = block.frozen or scope.net.block(owner).frozen
        array.learns |= scope.learns and enabled and not (frozen or array.is_state)
        self._noted.append(array)
        return array

    def _build(self, layer: Node) -> Built:
        self._block = layer, self.flat.names[layer], self.flat.scopes[layer], True
        self._noted = self._made[layer] = []
        shape = self.configuration.shape(layer, IN)
        assert shape is not None
        steps, first = self.configuration.steps_at(layer), len(self._units)
        if isinstance(layer, Module):
            size = math.prod(self.configuration.shape(layer) or ())
            return {}, self._module(layer, self.configuration.axis.signatures[layer], size, steps)
        if layer in self.flat.inputs:
            unit = self._entries[layer] = self.passing(math.prod(shape) * (steps or 1))
            if steps:
                unit = self._module(Identity(), Signature(((steps, *shape),)), shape[0], steps)
                unit.x.wires.append(Copying(self._entries[layer]))
                unit.x.size, unit.x.steps = self._entries[layer].size, 1
            return {"": self._entries[layer].x}, unit
        if isinstance(layer, Flatten) and self.configuration.axis.applies:
            shape = self.configuration.shape(layer) or ()
        built = layer.build(self, shape)
        for unit in self._units[first:]:
            unit.steps = steps or 1
            for port in unit.ports.values():
                port.steps = unit.steps
        return built

    def _module(self, module: Module, signature: Signature, size: int, steps: int) -> CircuitNode:
        """Its ports are those of its inputs, and then those of the tokens that mark padding."""
        _, name, scope, _ = self._block
        try:
            function = module.function(self, signature, name, scope.learns and not module.frozen)
        except ValueError as reason:
            raise ValueError(f"{name} cannot be used: {str(reason).rstrip('.')}.") from reason
        shapes = [*signature.shapes, *((count,) for count in signature.padded if count)]
        ports = {
            f"x{number or ''}": Port(shape[-1], steps=math.prod(shape[:-1]))
            for number, shape in enumerate(shapes)
        }
        return self.add(CircuitNode(size, ports, function=function, steps=steps or 1))

    def _feed(self, unit: CircuitNode, edges: list[Edge], sources: list[CircuitNode]) -> None:
        """After the `sources` of these edges come any tokens that mark their padding."""
        tokens = (self.configuration.axis.steps(edge.source).padded_by for edge in edges)
        marks = [self._built[layer][1] for layer in tokens if layer]
        enabled = [edge.synapse.enabled for edge in edges] + [True] * len(marks)
        for port, source, carries in zip(
            unit.ports.values(), sources + marks, enabled, strict=False
        ):
            port.size, port.steps = source.size, source.steps
            port.wires += [Copying(source)] * carries
        for edge in edges:
            self.arrays_of.setdefault(edge.name, [])

    def _source_for(self, edge: Edge) -> CircuitNode:
        """Into some layers, a sequence goes flat, or as its last step alone."""
        source, axis = self._built[edge.source][1], self.configuration.axis
        steps, padded_by = axis.steps(edge.source)
        flattens = isinstance(edge.target, Flatten)
        if not (steps and (flattens or edge.target in axis.last_only)):
            return source
        self._block = edge.synapse, edge.name, edge.scope, True
        signature = Signature(((steps, source.size),), (steps if padded_by else None,))
        module, size = (Identity(), steps) if flattens else (StepPool("last"), 1)
        unit = self._module(module, signature, size * source.size, 0)
        self._feed(unit, [edge], [source])
        return unit

    def _connect(self, edge: Edge, source: CircuitNode, target: Built, first: int) -> None:
        synapse = edge.synapse
        self._block = synapse, edge.name, edge.scope, synapse.enabled
        self._noted = self.arrays_of.setdefault(edge.name, [])
        if edge in self.flat.lagged:
            source = self.delayed(source)
        for role, port in target[0].items():
            wire = synapse.wire(self, source, port.size, role)
            if edge.target.side_by_side:
                if not isinstance(wire, Copying):
                    raise ValueError(f"{edge.name} leads into a Concat, so it must be Direct().")
                wire.first = first
            elif synapse.equal_sizes and len(target[0]) > 1:
                raise ValueError(f"{edge.name} leads into gates, which need weights. Use Full().")
            if synapse.enabled:
                port.wires.append(wire)

    def _in_order(self, layer: Node) -> list[WeightArray]:
        before = [array for edge in self.flat.into[layer] for array in self.arrays_of[edge.name]]
        return before + self._made[layer]

    def _refuse_if_too_large(self) -> None:
        if (count := sum(math.prod(array.shape) for array in self.arrays.values())) > MOST_WEIGHTS:
            raise ValueError(
                f"The net would have {count:,} weights, but the limit is {MOST_WEIGHTS:,}. "
                "Make its largest layers smaller."
            )

    def _merge_copies(self) -> Any:
        """Drop each unit that only copies another. Returns a map from a unit to its replacement."""
        twins: dict[CircuitNode, CircuitNode] = {}

        def merged(unit: CircuitNode) -> CircuitNode:
            while unit in twins:
                unit = twins[unit]
            return unit

        for unit in self._units:
            if unit.only_passes and (source := unit.x.only_source) is not None:
                twins[unit] = source
        self._units = [unit for unit in self._units if unit not in twins]
        for unit in self._units:
            for wire in unit.wires:
                wire.source = merged(wire.source)
        return merged
