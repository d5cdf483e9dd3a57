"""Gestures that change only the drawing. They disturb neither a run nor the journal."""

from collections.abc import Mapping, Sequence
from typing import Any

from nblab.options import check
from nblab.ui.editor import placement
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import as_place, redrawing
from nblab.ui.editor.gestures import Ids, pin, undoable

Boxes = Mapping[str, Sequence[float]]
"""By id: left, top, width and height. Only the page knows how large a label comes out."""

_EDGES = {
    "left": (0, 0.0),
    "centre": (0, 0.5),
    "right": (0, 1.0),
    "top": (1, 0.0),
    "middle": (1, 0.5),
    "bottom": (1, 1.0),
}
"""The axis, and the share of a block's size at which that edge lies."""


def _put(draft: Draft, places: Mapping[str, Any]) -> None:
    pin(draft)
    before = placement.places(draft)
    with redrawing(draft.here) as drawing:
        drawing.move({k: as_place(place) for k, place in places.items() if k in before}, before)


def _along(box: Sequence[float], axis: int, value: float) -> tuple[float, float]:
    return (value, box[1]) if axis == 0 else (box[0], value)


@undoable
def move(draft: Draft, places: Mapping[str, Any]) -> None:
    """Put the top left corners of blocks at these places."""
    _put(draft, places)


@undoable
def stretch(draft: Draft, block: str, width: int, height: int) -> None:
    with redrawing(draft.here) as drawing:
        drawing.extras[block].set(width=width, height=height)


@undoable
def align(draft: Draft, boxes: Boxes, edge: str) -> None:
    axis, share = _EDGES[check("align", "edge", edge, choices=list(_EDGES))]
    if len(boxes) < 2:
        raise ValueError("Select two or more blocks to align.")
    low = min(box[axis] for box in boxes.values())
    high = max(box[axis] + box[axis + 2] for box in boxes.values())
    line = low + share * (high - low)
    _put(draft, {k: _along(b, axis, line - share * b[axis + 2]) for k, b in boxes.items()})


@undoable
def distribute(draft: Draft, boxes: Boxes, across: bool) -> None:
    """Make the gaps equal. The outermost blocks stay."""
    if len(boxes) < 3:
        raise ValueError("Select three or more blocks to distribute.")
    axis = 0 if across else 1
    row = sorted(boxes.items(), key=lambda item: item[1][axis])
    start, last = row[0][1][axis], row[-1][1]
    room = last[axis] + last[axis + 2] - start - sum(box[axis + 2] for box in boxes.values())
    places = {}
    for key, box in row:
        places[key] = _along(box, axis, start)
        start += box[axis + 2] + room / (len(row) - 1)
    _put(draft, places)


@undoable
def tidy_up(draft: Draft) -> None:
    """Lay everything out anew. Free labels and shapes stay."""
    before = placement.places(draft)
    with redrawing(draft.here) as drawing:
        notes = [key for key, extra in drawing.extras.items() if extra.role != "output"]
        drawing.places = {key: before[key] for key in notes}
    after = placement.places(draft)
    with redrawing(draft.here) as drawing:
        drawing.move({k: place for k, place in after.items() if k not in drawing.extras}, before)
        drawing.places = {key: drawing.places[key] for key in notes}


@undoable
def group(draft: Draft, blocks: Ids) -> None:
    """From now on these are selected and moved together."""
    members = [key for key in placement.places(draft) if key in blocks]
    if len(members) < 2:
        raise ValueError("Select two or more blocks to group.")
    with redrawing(draft.here) as drawing:
        others = [[key for key in each if key not in members] for each in drawing.groups]
        drawing.groups = [*others, members]


@undoable
def ungroup(draft: Draft, blocks: Ids) -> None:
    with redrawing(draft.here) as drawing:
        drawing.groups = [each for each in drawing.groups if not set(each) & set(blocks)]


def back_to_front(draft: Draft, order: Ids) -> list[str]:
    """Everything on the canvas. What `order` does not name is newer, and lies in front."""
    shown = placement.places(draft)
    return [key for key in dict.fromkeys([*order, *shown]) if key in shown]


def _restack(draft: Draft, blocks: Ids, *, front: bool) -> None:
    with redrawing(draft.here) as drawing:
        order = back_to_front(draft, drawing.order)
        drawing.order = sorted(order, key=lambda key: (key in blocks) == front)


@undoable
def bring_to_front(draft: Draft, blocks: Ids) -> None:
    _restack(draft, blocks, front=True)


@undoable
def send_to_back(draft: Draft, blocks: Ids) -> None:
    _restack(draft, blocks, front=False)
