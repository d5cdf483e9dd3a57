"""What can be added, from the registry of parts, and what each is for."""

import importlib
import inspect
from functools import cache
from typing import Any

import numpy as np

from nblab import blocks, training
from nblab.blocks.glue import Add
from nblab.blocks.layers import Layer, Softmax
from nblab.blocks.losses import Loss
from nblab.blocks.module import Module
from nblab.blocks.nodes import Node
from nblab.blocks.optimizers import Optimizer
from nblab.blocks.synapses import Synapse
from nblab.data import samples, texts
from nblab.data.plugins import Plugin
from nblab.nets.nested import Nested
from nblab.nets.transformer import TransformerBlock
from nblab.options import REQUIRED, Part, register_parts_of
from nblab.sharing import library
from nblab.training import monitors
from nblab.training.monitors.macro import Macro
from nblab.training.monitors.monitor import Monitor
from nblab.ui.editor.drawing import EXTRAS
from nblab.worlds.world import World

SECTIONS = {
    "data": "Data",
    "step": "Pre-processing",
    "layer": "Layers",
    "module": "Modules",
    "own module": "Your modules",
    "wire": "Synapses",
    "teacher": "Teacher",
    "optimizer": "Optimizers",
    "monitor": "Monitors",
    "output": "Outputs",
    "chart": "Charts",
    "note": "Drawing",
    "library": "Library",
}
"""The palette's headings, by the role of what is under them. Modules have that of layers."""

_ROLES = {
    World: "data",
    Plugin: "step",
    Node: "layer",
    Synapse: "wire",
    Loss: "teacher",
    Optimizer: "optimizer",
    Monitor: "monitor",
}
TEXTS = {
    "sorting": (texts.sorting, 14, "Lines such as 314159>113459, to learn to sort digits."),
    "addition": (texts.addition, 10, "Lines such as 57+68=125, to learn to add."),
    "brackets": (texts.brackets, 17, "Lines of balanced brackets, such as ([]{})."),
    "prose": (texts.prose, 64, "Half a million characters of English, from Python's manual."),
}
"""The texts that need no download: what makes each, its context, and what it is."""

_EVERYDAY = ("Input", "Linear", "Sigmoid", "Tanh", "ReLU", "Softmax", "Context", "Delay")


def role_of(kind: type) -> str | None:
    return next((role for base, role in _ROLES.items() if issubclass(kind, base)), None)


def _section_of(kind: type) -> str | None:
    if not issubclass(kind, Module | TransformerBlock | Add):
        return role_of(kind)
    return "module" if kind.__module__.startswith("nblab.") else "own module"


def kinds() -> dict[str, type[Part]]:
    """Every class of part that a mouse can make, the everyday layers first."""
    _load_built_ins()
    found = {
        name: kind
        for name, kind in Part.registry.items()
        if role_of(kind) and kind is not Nested and not _needs_a_function(kind)
    }
    return {name: found[name] for name in (*_EVERYDAY, *found) if name in found}


@cache
def _load_built_ins() -> None:
    register_parts_of(blocks, training, monitors)
    importlib.import_module("nblab.worlds.cartpole")
    importlib.import_module("nblab.worlds.gym")


def _needs_a_function(kind: type[Part]) -> bool:
    return "function" in required(kind)


def required(kind: type[Part]) -> list[str]:
    return [name for name, option in kind.options.items() if option.default is REQUIRED]


def sample_makers() -> dict[str, Any]:
    """Those that need no download."""
    return {name: getattr(samples, name) for name in (*samples.TABLES, "mackey_glass")}


def summary(thing: Any) -> str:
    """The first paragraph of its docstring."""
    return " ".join(help_for(thing)[:1])


def help_for(thing: Any) -> list[str]:
    """The paragraphs of its docstring, up to any example."""
    prose = inspect.cleandoc(thing.__doc__ or "").split(">>>")[0].replace("`", "")
    return [" ".join(paragraph.split()) for paragraph in prose.split("\n\n") if paragraph.strip()]


def curve(kind: type) -> list[float] | None:
    """A layer's function from -3 to 3, scaled to run from 0 to 1, for its emblem."""
    return _curve(kind)


@cache
def _curve(kind: Any) -> list[float] | None:
    if not issubclass(kind, Layer) or issubclass(kind, Softmax):
        return None
    x = np.linspace(-3, 3, 13)[:, None]
    y = (kind.value(x=x, **kind.numbers()) + 0 * x)[:, 0]
    if not (np.isfinite(y).all() and np.ptp(y) > 0):
        return None
    return [round(float(value), 2) for value in (y - y.min()) / np.ptp(y)]


def palette(without: frozenset[str] = frozenset()) -> list[dict[str, Any]]:
    """The sections, each with its items. `without` names sections or items to leave out."""
    items: dict[str, list[dict[str, Any]]] = {role: [] for role in SECTIONS}

    def offer(section: Any, kind: str, tip: str, **more: Any) -> None:
        label = kind.partition(":")[2] or kind
        if label not in without:
            item = {"kind": kind, "label": label, "role": section, "tip": tip}
            items[section].append(item | more)

    offer("data", "file:File", "A table from a file beside the notebook, an upload or a URL.")
    for name, maker in sample_makers().items():
        offer("data", f"sample:{name}", summary(maker))
    for name, (_, _, about) in TEXTS.items():
        offer("data", f"text:{name}", f"A text for a language model. {about}")
    for name, kind in kinds().items():
        needs = [{"name": each, "help": kind.options[each].help} for each in required(kind)]
        role = role_of(kind)
        offer(_section_of(kind), name, summary(kind), needs=needs, curve=curve(kind), role=role)
    offer("monitor", "macro:Macro", summary(Macro))
    for name, extra in EXTRAS.items():
        offer(extra.role, f"extra:{name}", summary(extra))
    for name in library.names():
        offer("library", f"library:{name}", "A net from your library, as one layer.", role="layer")
    return [
        {"title": title, "items": items[role]}
        for role, title in SECTIONS.items()
        if items[role] and title not in without
    ]
