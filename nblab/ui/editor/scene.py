"""The canvas as plain values, for the page to draw."""

import math
from collections import defaultdict
from collections.abc import Sized
from itertools import pairwise
from typing import Any

from nblab.blocks.nodes import Input, Node
from nblab.nets.shape_inference import ShapeInference
from nblab.options import Part
from nblab.training.sources import current
from nblab.ui.core.queries import source_of
from nblab.ui.editor import palette, placement
from nblab.ui.editor.actions import data_choice, outputs
from nblab.ui.editor.actions.arranging import back_to_front
from nblab.ui.editor.actions.building import size_option
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import Drawing, Extra
from nblab.ui.editor.gestures import learner_of, part_of, split


def complaints(draft: Draft) -> dict[str, list[str]]:
    """The problems by the id of each block that they are about, or that holds such a block."""
    found: dict[str, list[str]] = defaultdict(list)
    net = draft.here
    for problem in draft.problems:
        for name in problem.blocks:
            near = name.removeprefix(draft.prefix)
            near = near if net.block(near) else near.partition("/")[0]
            if name.startswith(" "):
                key = name[1:]
            elif name.startswith(draft.prefix) and (block := net.block(near)):
                key = f"{'layer' if isinstance(block, Node) else 'wire'}:{near}"
            else:
                continue
            if problem.text not in found[key]:
                found[key].append(problem.text)
    for key in () if draft.path else outputs.outputs_of(draft):
        found[key] += filter(None, [outputs.obstacle(draft, key)])
    return found


def units(shape: tuple[int, ...] | None) -> str:
    """
    >>> units((1,)), units((1200,)), units((8, 6, 6)), units(None)
    ('1 unit', '1,200 units', '8×6×6', 'size open')
    """
    if shape is None:
        return "size open"
    size = math.prod(shape)
    return "×".join(map(str, shape)) if len(shape) > 1 else f"{size:,} unit{'s' * (size != 1)}"


def _layer(layer: Node, configuration: ShapeInference) -> dict[str, Any]:
    option = size_option(layer)
    shape = configuration.shape(layer) or (layer.size if isinstance(layer.size, tuple) else None)
    steps = configuration.steps_at(layer)
    return {
        "role": "layer",
        "title": type(layer).__name__,
        "name": layer.name,
        "detail": units((steps, *shape) if steps and shape else shape),
        "inferred": layer.size is None and option != "filters",
        "sizable": option is not None,
        "takes": not isinstance(layer, Input),
        "nested": layer.inner is not None,
        "frozen": getattr(layer, "frozen", False)
        or ("learning" in layer.options and not layer.settings()["learning"]),
        "curve": palette.curve(type(layer)),
    }


def _data(draft: Draft) -> dict[str, Any]:
    if draft.setup.data is None:
        return {"role": "data", "title": "Data", "detail": "none chosen", "ghost": True}
    data = current(draft.setup.data)
    title = getattr(source_of(data), "name", None) or type(data).__name__
    title = "Text" if data_choice.is_text(data) else title
    rows = f"{len(data):,} rows" if isinstance(data, Sized) else ""
    return {"role": "data", "title": title, "detail": rows}


def _brief(part: Part) -> str:
    """Its first options that have a value, as many as there is room for.

    >>> from nblab import Adam, LinearAnnealing, Normalizer
    >>> _brief(Normalizer()), _brief(Adam()), _brief(LinearAnnealing((0.1, 0.01)))
    ('low 0, high 1', 'rate 0.01', 'rate 0.1 → 0.01')
    """
    found: list[str] = []
    for name, value in part.settings().items():
        if value is None or callable(value) or isinstance(value, bool):
            continue
        values = value if isinstance(value, tuple) and value else (value,)
        arrow = " → " if isinstance(values[0], float) else ", "
        text = arrow.join(
            f"{each:.3g}" if isinstance(each, float) else str(each) for each in values
        )
        found.append(f"{name.removeprefix('learning_').replace('_', ' ')} {text}")
    return ", ".join(found[:2] if len("".join(found[:2])) < 16 else found[:1])


def _block(draft: Draft, key: str) -> dict[str, Any]:
    if key == "data":
        return _data(draft)
    role = split(key)[0]
    if role == "teacher":
        known = draft.setup.loss or draft.experiment
        detail = type(part_of(draft, key)).__name__ if known else "automatic"
        if learner_of(draft) and not draft.setup.loss:
            detail = "its own rule"
        return {
            "role": role,
            "title": "Teacher",
            "detail": detail,
            "inferred": not draft.setup.loss,
        }
    part = part_of(draft, key)
    name = getattr(part, "name", None)
    return {"role": role, "title": type(part).__name__, "detail": name or _brief(part)}


def _extra(extra: Extra) -> dict[str, Any]:
    kind, settings = type(extra).__name__, extra.settings()
    if extra.role == "output":
        return {"role": "output", "title": settings["what"].title(), "detail": settings["file"]}
    return {"role": extra.role, "title": kind, "kind": kind} | settings


def _implied(draft: Draft, drawing: Drawing) -> list[tuple[str, str]]:
    """The ties that follow from what is there, and that nobody wires by hand."""
    ties = [(extra.on, key) for key, extra in drawing.extras.items() if extra.on]
    if draft.path:
        return ties
    net, chain, training = draft.net, placement.chain_of(draft), placement.training_of(draft)
    ties += pairwise(chain)
    ties += [(chain[-1], f"layer:{each.name}") for each in net.layers if isinstance(each, Input)]
    if training:
        wired = {link.target for link in net.links}
        ends = [f"layer:{layer.name}" for layer in net.outputs if layer in wired]
        ties += [*((end, "teacher") for end in ends), ("teacher", "optimizer")]
        ties += pairwise(training[1:])
        ties += [("teacher", key) for key, each in drawing.extras.items() if each.role == "output"]
    return ties


def scene(draft: Draft) -> dict[str, Any]:
    """`blocks` are in order from back to front."""
    net, configuration = draft.here, draft.net.configure()
    drawing, places, wrong = Drawing(net), placement.places(draft), complaints(draft)
    lagged = {edge.synapse for edge in configuration.flat.lagged}
    turned = {link.target for link in net.links if link.synapse in lagged}

    def block(key: str) -> dict[str, Any]:
        role, name = split(key)
        if role == "layer":
            looks = _layer(net[name], configuration) | {"turned": net[name] in turned}
        else:
            looks = _extra(drawing.extras[key]) if role == "extra" else _block(draft, key)
        return {"id": key, "x": places[key][0], "y": places[key][1], "wrong": wrong[key]} | looks

    wires = [
        {
            "id": f"wire:{link.name}",
            "from": f"layer:{link.source.name}",
            "to": f"layer:{link.target.name}",
            "kind": type(link.synapse).__name__,
            "off": not link.synapse.enabled,
            "lagged": link.synapse in lagged,
            "wrong": wrong[f"wire:{link.name}"],
        }
        for link in net.links
    ]
    return {
        "blocks": [block(key) for key in back_to_front(draft, drawing.order)],
        "wires": wires,
        "ties": [list(tie) for tie in _implied(draft, drawing)],
        "groups": drawing.groups,
        "path": list(draft.path),
        "problems": [problem.text for problem in draft.problems[:3]],
        "training": draft.experiment is not None,
        "undo": draft.undoable[-1].label if draft.undoable else None,
        "redo": draft.redoable[-1].label if draft.redoable else None,
    }
