"""A gesture is a function of a draft and plain values, which the page calls by its name."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from nblab.nets.flat import FlatNet
from nblab.nets.net import Link
from nblab.options import Part
from nblab.ui.core.queries import plugins_of
from nblab.ui.editor import placement
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import Drawing, redrawing
from nblab.ui.editor.training_setup import monitor_id

P = ParamSpec("P")
T = TypeVar("T")
Gesture = Callable[Concatenate[Draft, P], T]
Ids = Sequence[str]

GESTURES: dict[str, Callable[..., Any]] = {}
"""Each returns None, the ids to select, or a dict with an answer for the page."""


def offered(function: Gesture[P, T]) -> Gesture[P, T]:
    """Let the page call this function."""
    GESTURES[function.__name__] = function
    return function


def undoable(function: Gesture[P, T]) -> Gesture[P, T]:
    """Offer this function, and make each call one step to undo."""

    @wraps(function)
    def step(draft: Draft, /, *values: P.args, **named: P.kwargs) -> T:
        with draft.doing(function.__name__.replace("_", " ")):
            return function(draft, *values, **named)

    return offered(step)


def pin(draft: Draft) -> None:
    """Fix all but the training blocks where they are, so that an edit makes none of them jump."""
    with redrawing(draft.here) as drawing:
        for key, place in placement.places(draft).items():
            if key.startswith(("layer:", "data", "step:", "extra:")):
                drawing.places[key] = place


def split(key: str) -> tuple[str, str]:
    """
    >>> split("layer:tanh"), split("data")
    (('layer', 'tanh'), ('data', ''))
    """
    role, _, name = key.partition(":")
    return role, name


def named(keys: Ids, role: str) -> list[str]:
    """
    >>> named(["layer:a", "data", "wire:a -> b"], "layer")
    ['a']
    """
    return [name for its, name in map(split, keys) if its == role]


def link_of(draft: Draft, key: str) -> Link:
    return draft.here.link(split(key)[1])


def learner_of(draft: Draft) -> Part | None:
    """The draft's last layer that learns by its own rule, if it has one. Such a net has no loss."""
    return FlatNet(draft.net).last_learner


def part_of(draft: Draft, key: str) -> Part:
    """The part that an id stands for."""
    (role, name), setup = split(key), draft.setup
    if role == "layer":
        return draft.here[name]
    if role == "wire":
        return link_of(draft, key).synapse
    parts: dict[str, Part | None] = {"optimizer": setup.optimizer, "teacher": setup.loss}
    parts["data"] = setup.data if isinstance(setup.data, Part) else None
    if setup.loss is None and draft.experiment is not None:
        parts["teacher"] = draft.experiment.loss
    parts |= {f"step:{n}": each for n, each in enumerate(plugins_of(setup.data))}
    parts |= {monitor_id(monitor): monitor for monitor in setup.monitors}
    if (part := parts.get(key, Drawing(draft.here).extras.get(key))) is None:
        raise ValueError(f"There is no {key!r:.60} on the canvas.")
    return part


@offered
def undo(draft: Draft) -> None:
    draft.undo()


@offered
def redo(draft: Draft) -> None:
    draft.redo()
