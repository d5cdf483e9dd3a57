"""Gestures on a piece of a net: cut, copy and paste it, nest it, step into it, keep it."""

from dataclasses import dataclass, field

from nblab.nets.nested import Nested
from nblab.nets.net import Net
from nblab.sharing import library
from nblab.ui.editor import net_edits, placement
from nblab.ui.editor.actions import building
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import Drawing, redrawing
from nblab.ui.editor.gestures import Ids, named, offered, pin, split, undoable


@dataclass
class Clipboard:
    """One for all Labs in a kernel, so that a piece can be carried from one to another."""

    piece: Net = field(default_factory=Net)


CLIPBOARD = Clipboard()


def _piece(draft: Draft, blocks: Ids) -> Net:
    """The chosen layers, labels and shapes, with the synapses between them and their drawing."""
    piece, source, places = Net(), Drawing(draft.here), placement.places(draft)
    net_edits.graft(piece, draft.here, named(blocks, "layer"))
    with redrawing(piece) as drawing:
        drawing.extras = {
            key: extra
            for key, extra in source.extras.items()
            if extra.role == "note" and (key in blocks or extra.on in blocks)
        }
        kept = [*(f"layer:{layer.name}" for layer in piece.layers), *drawing.extras]
        drawing.places = {key: places[key] for key in kept}
        drawing.groups = [[key for key in group if key in kept] for group in source.groups]
    if not kept:
        raise ValueError("Select some layers, labels or shapes first.")
    return piece


def _lay_down(draft: Draft, piece: Net) -> Ids:
    pin(draft)
    source, taken = Drawing(piece), placement.places(draft)
    shift = 0
    while any((x + shift, y + shift) in taken.values() for x, y in source.places.values()):
        shift += 30
    places = {key: (x + shift, y + shift) for key, (x, y) in source.places.items()}
    names = net_edits.graft(draft.here, piece)
    ids = {f"layer:{each.name}": f"layer:{names[str(each.name)]}" for each in piece.layers}
    with redrawing(draft.here) as drawing:
        drawing.places |= {new: places[old] for old, new in ids.items()}
        for key, extra in source.extras.items():
            extra.on = ids.get(str(extra.on))
            ids[key] = drawing.add(extra, places[key])
        drawing.groups += [[ids[key] for key in group] for group in source.groups]
    return list(ids.values())


@offered
def copy(draft: Draft, blocks: Ids) -> None:
    CLIPBOARD.piece = _piece(draft, blocks)


@undoable
def cut(draft: Draft, blocks: Ids) -> Ids:
    copy(draft, blocks)
    building.remove(draft, [*Drawing(CLIPBOARD.piece).places])
    return []


@undoable
def paste(draft: Draft) -> Ids:
    if not CLIPBOARD.piece.drawing:
        raise ValueError("Nothing has been copied yet.")
    return _lay_down(draft, CLIPBOARD.piece)


@undoable
def duplicate(draft: Draft, blocks: Ids) -> Ids:
    return _lay_down(draft, _piece(draft, blocks))


@undoable
def nest(draft: Draft, blocks: Ids) -> Ids:
    """Turn the selected layers into one nested net."""
    pin(draft)
    net, places = draft.here, placement.places(draft)
    nested, renamed = net_edits.nest(net, named(blocks, "layer"))
    gone = [key for key in places if split(key)[0] == "layer" and not net.block(split(key)[1])]
    with redrawing(net) as drawing:
        drawing.forget(gone)
        drawing.places[key := f"layer:{nested.name}"] = min(places[each] for each in gone)
    draft.carry_weights(renamed)
    return [key]


@undoable
def unnest(draft: Draft, block: str) -> Ids:
    """Put the layers inside a nested net in its place."""
    net = draft.here
    nested = _nesting(draft, block)
    others = {layer.name for layer in net.layers if layer is not nested}
    draft.carry_weights(net_edits.unnest(net, nested))
    with redrawing(net) as drawing:
        drawing.forget([block])
        drawing.places = {k: v for k, v in drawing.places.items() if k in drawing.extras}
    return [f"layer:{layer.name}" for layer in net.layers if layer.name not in others]


def _nesting(draft: Draft, block: str) -> Nested:
    layer = draft.here[split(block)[1]]
    if layer.inner is None:
        raise ValueError(f"{layer.name} holds no net. Select layers and nest them first.")
    return layer  # type: ignore[return-value]


@offered
def step_into(draft: Draft, block: str) -> Ids:
    draft.path = (*draft.path, str(_nesting(draft, block).name))
    draft.emit("edited")
    return []


@offered
def step_out(draft: Draft, depth: int = 0) -> Ids:
    """Go back to the net that is `depth` levels deep."""
    left, draft.path = draft.path[depth : depth + 1], draft.path[:depth]
    draft.emit("edited")
    return [f"layer:{name}" for name in left]


@offered
def keep_in_library(draft: Draft, block: str, name: str, replace: bool = False) -> dict[str, str]:
    """Save a nested net, with what it has learned, for the palette of every Lab."""
    layer, prefix = _nesting(draft, block), f"{draft.prefix}{split(block)[1]}/"
    if name in library.names() and not replace:
        return {"confirm": f"The library already has {name}. Replace it?"}
    kept = Nested(layer.inner, weights=getattr(layer, "weights", None))
    if draft.experiment is not None and draft.experiment.steps and not draft.problems:
        inside = draft.weights().items()
        learned = {n.removeprefix(prefix): w for n, w in inside if n.startswith(prefix)}
        kept = Nested(layer.inner, weights=learned)
    library.save(kept, name)
    draft.emit("edited")
    return {"said": f"{name} is now in the palette, under Library."}
