"""A net: layers joined by synapses, in any directed graph. It holds no numbers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any, TypeVar

from nblab.blocks.layers import Node
from nblab.blocks.synapses import Full, Synapse
from nblab.display import Shown
from nblab.events import Observable
from nblab.nets.sizing import Sizes
from nblab.options import Part

AnyNode = TypeVar("AnyNode", bound=Node)
MOST_LAYERS = 10_000


@dataclass(frozen=True, eq=False)
class Link:
    """A synapse in its place."""

    source: Node
    target: Node
    synapse: Synapse

    @property
    def name(self) -> str:
        return self.synapse.name or f"{self.source.name} -> {self.target.name}"

    def __repr__(self) -> str:
        return f"{type(self.synapse).__name__} synapse {self.source.name} → {self.target.name}"


class Net(Observable, Shown):
    """`Net(a, b, c)` is a chain joined by `Full` synapses; `add` and `connect` make any graph.

    A layer can be given as itself or by its name. An edit emits "changed".

    >>> from nblab import Input, Softmax, Tanh
    >>> net = Net(Input(), Tanh(8), Softmax())
    >>> net.connect("input", "softmax")
    Full synapse input → softmax
    >>> net["tanh"].size = 12
    >>> net.sizes()
    {'input': None, 'tanh': 12, 'softmax': None}
    """

    def __init__(self, *layers: Node) -> None:
        self._layers: dict[str, Node] = {}
        self._links: dict[str, Link] = {}
        self._marked: Node | None = None
        self.ends: tuple[int | None, int | None] = None, None
        """How many inputs and targets the data has, once an experiment knows."""
        self.guard: Callable[[str], AbstractContextManager[Any]] = nullcontext
        """Wraps each edit and is told its line of Python. An experiment puts its own here."""
        for source, target in pairwise([self.add(layer) for layer in layers]):
            self.connect(source, target)

    @property
    def layers(self) -> tuple[Node, ...]:
        return tuple(self._layers.values())

    @property
    def links(self) -> tuple[Link, ...]:
        return tuple(self._links.values())

    @property
    def output(self) -> Node | None:
        """The marked layer, or else the only one that nothing follows."""
        if self._marked is not None:
            return self._marked
        last = self.last_layers()
        return last[0] if len(last) == 1 else None

    @output.setter
    def output(self, layer: Node | str | None) -> None:
        marked = None if layer is None else self[layer]
        with self._editing(f"output = {marked and marked.name!r}"):
            self._marked = marked

    def last_layers(self) -> list[Node]:
        followed = {link.source for link in self._links.values()}
        return [layer for layer in self._layers.values() if layer not in followed]

    def __getitem__(self, layer: Node | str) -> Node:
        """The layer of this name. A layer of the net that this is a copy of finds its twin."""
        name = layer.name if isinstance(layer, Node) else layer
        if not isinstance(name, str) or name not in self._layers:
            raise ValueError(
                f"The net has no layer {layer!r:.80}. It has {', '.join(self._layers) or 'none'}; "
                "add a new one with net.add(layer) first."
            )
        return self._layers[name]

    def link(self, name: str) -> Link:
        """The synapse of this name, such as "input -> tanh", with its two layers."""
        if name not in self._links:
            raise ValueError(f"The net has no synapse {name!r}. It has {list(self._links)}.")
        return self._links[name]

    def add(self, layer: AnyNode) -> AnyNode:
        """Returns the layer, or a copy if it already belongs to a net."""
        if not isinstance(layer, Node):
            raise ValueError(f"A net is made of layers such as Tanh(8), not of {layer!r:.80}.")
        if len(self._layers) >= MOST_LAYERS:
            raise ValueError(f"A net can have at most {MOST_LAYERS:,} layers.")
        layer = layer if layer._owner is None else layer.copy()
        self._refuse_taken(layer.name)
        with self._editing(f"add(nl.{layer!r})"):
            if layer.name is None:
                layer.receive_name(self._free_name(layer))
            layer._owner = self
            self._layers[str(layer.name)] = layer
        return layer

    def connect(
        self, source: Node | str, target: Node | str, synapse: Synapse | None = None
    ) -> Link:
        """Join two layers, by default with `Full()`. The inputs to a layer are summed."""
        if synapse is not None and not isinstance(synapse, Synapse):
            raise ValueError(f"Layers are joined by a synapse such as Full(), not {synapse!r:.80}.")
        written = "" if synapse is None else f", nl.{synapse!r}"
        synapse = synapse or Full()
        link = Link(self[source], self[target], synapse.copy() if synapse._owner else synapse)
        if link.name in self._links:
            raise ValueError(
                f"The net already has a synapse {link.name!r}. Disconnect it first, or give the "
                "new one a name of its own."
            )
        with self._editing(f"connect({link.source.name!r}, {link.target.name!r}{written})"):
            link.synapse._owner = self
            self._links[link.name] = link
        return link

    def disconnect(self, source: Node | str, target: Node | str) -> None:
        """Remove every synapse from `source` to `target`."""
        ends = self[source], self[target]
        if not any((link.source, link.target) == ends for link in self.links):
            raise ValueError(f"No synapse leads from {ends[0].name} to {ends[1].name}.")
        with self._editing(f"disconnect({ends[0].name!r}, {ends[1].name!r})"):
            self._drop_links(lambda link: (link.source, link.target) == ends)

    def remove(self, layer: Node | str) -> None:
        """Remove a layer and its synapses."""
        gone = self[layer]
        with self._editing(f"remove({gone.name!r})"):
            self._drop_links(lambda link: gone in (link.source, link.target))
            del self._layers[str(gone.name)]
            gone._owner = None
            self._marked = None if self._marked is gone else self._marked

    def edit(self, part: Part, changes: dict[str, Any]) -> None:
        """Called by a layer or synapse of this net when its options are set."""
        if isinstance(part, Node):
            path = f"[{part.name!r}]"
            if "name" in changes and changes["name"] != part.name:
                self._refuse_taken(changes["name"])
                changes = changes | {"name": changes["name"] or self._free_name(part)}
        else:
            path = f".link({next(k.name for k in self.links if k.synapse is part)!r}).synapse"
        before = {name: getattr(part, name) for name in changes}
        with self._editing(path + part.change_code(changes), dot=""):
            part.assign(changes)
            if len({link.name for link in self.links}) < len(self._links):
                part.assign(before)
                raise ValueError(f"{changes} would give two synapses one name. Choose another.")
            self._layers = {str(layer.name): layer for layer in self.layers}
            self._links = {link.name: link for link in self.links}

    def sizes(self) -> dict[str, int | None]:
        """Each layer's units, as given or worked out; None where that is open or in doubt."""
        found = Sizes(self.layers, self.links, self.output, *self.ends)
        return {name: found.get(layer) for name, layer in self._layers.items()}

    def copy(self) -> "Net":
        twin = Net()
        for name, layer in self._layers.items():
            copied = layer.copy()
            if copied.name is None:
                copied.receive_name(name)
            twin.add(copied)
        for link in self.links:
            twin.connect(link.source, link.target, link.synapse.copy())
        twin.output = self._marked
        return twin

    def _drop_links(self, chosen: Callable[[Link], bool]) -> None:
        for link in filter(chosen, self.links):
            link.synapse._owner = None
            del self._links[link.name]

    def _free_name(self, layer: Node) -> str:
        stem = type(layer).__name__.lower()
        names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
        return next(name for name in names if name not in self._layers)

    def _refuse_taken(self, name: str | None) -> None:
        if name in self._layers:
            raise ValueError(f"The net already has a layer named {name!r}. Choose another name.")

    @contextmanager
    def _editing(self, code: str, dot: str = ".") -> Iterator[None]:
        with self.guard(dot + code):
            yield
        self.emit("changed")

    def __repr__(self) -> str:
        wiring = [(link.source, link.target, repr(link.synapse)) for link in self.links]
        if wiring == [(a, b, "Full()") for a, b in pairwise(self.layers)]:
            return f"Net({', '.join(map(repr, self.layers))})"
        lines = [f"{name} = {layer!r}" for name, layer in self._layers.items()]
        return "\n  ".join(["Net:", *lines, *map(repr, self.links)])
