"""Runs optimizers on a plane, whose two coordinates are their only parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nblab.blocks.optimizers import SGD, Adam, Optimizer
from nblab.teaching.surface.landscape import LossLandscape
from nblab.teaching.surface.planes import Coordinates, WeightPlane


@dataclass(frozen=True, eq=False, repr=False)
class Track:
    """One optimizer's trajectory. It ends early if the loss stops being finite."""

    places: np.ndarray
    """(steps + 1, 2), from the start on."""
    losses: np.ndarray
    """(steps + 1,)"""
    diverged: bool
    """Whether its loss overflowed, or it ended beyond the edge and higher than it began."""
    beyond: bool
    """Whether it ended beyond the edge."""

    @property
    def outcome(self) -> str:
        return "diverged" if self.diverged else "left the map" if self.beyond else "on the map"

    def __repr__(self) -> str:
        steps = len(self.losses) - 1
        return f"<Track: loss {self.losses[-1]:.4g} after {steps:,} steps, {self.outcome}>"


def run(
    landscape: LossLandscape,
    plane: WeightPlane,
    optimizer: Optimizer,
    start: Coordinates,
    steps: int,
) -> Track:
    """Apply the optimizer's own update rule to the gradient projected onto the plane."""
    rule, place = optimizer.update_rule().graph, np.array(start, float)
    known = optimizer.scalars() | dict.fromkeys(optimizer.moments, np.zeros(2))
    places, losses = [], []
    with np.errstate(all="ignore"):
        for t in range(1, steps + 2):
            point = plane.point(place)
            loss, gradient = landscape.loss_and_gradient(point)
            if not (math.isfinite(loss) and np.isfinite(place).all()):
                break
            places.append(place)
            losses.append(loss)
            slope = (plane.directions @ gradient).astype(float)
            if optimizer.clip is not None:
                slope *= min(1, optimizer.clip / np.hypot(*slope))
            rate = optimizer.warmed_rate(known | {"t": float(t)})
            if optimizer.weight_decay or optimizer.l1_decay:
                decay, pull = optimizer.weight_decay * point, optimizer.l1_decay * np.sign(point)
                if optimizer.decouples_decay:
                    place = place - rate * (plane.directions @ (landscape.decays * decay))
                else:
                    pull = decay + pull
                slope += plane.directions @ (landscape.decays * pull)
            now = {"weight": place, "gradient": slope, "t": float(t), "learning_rate": rate}
            known |= rule.compute(known | now)
            place = np.asarray(known["weight"])
    if not losses:
        raise ValueError(f"The loss at {start} is too large to measure. Start nearer the centre.")
    beyond = bool((abs(places[-1] - plane.centre) > plane.reach).any())
    diverged = len(losses) <= steps or (beyond and losses[-1] > losses[0])
    return Track(np.array(places), np.array(losses), diverged, beyond)


def default_start(landscape: LossLandscape, plane: WeightPlane) -> Coordinates:
    """The highest of the steeper points on a circle near the edge. A plateau would be no use."""
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False) + 0.2
    ring = plane.centre + 0.85 * plane.reach * np.column_stack([np.cos(turns), np.sin(turns)])
    losses, slopes = np.zeros((2, len(ring)))
    for number, place in enumerate(ring):
        loss, gradient = landscape.loss_and_gradient(plane.point(place))
        if math.isfinite(loss):
            losses[number], slopes[number] = loss, np.hypot(*(plane.directions @ gradient))
    across, up = ring[np.argmax(np.where(slopes >= np.median(slopes), losses, -np.inf))].tolist()
    return across, up


def usual_racers(own: Optimizer, heights: np.ndarray, plane: WeightPlane) -> tuple[Optimizer, ...]:
    """SGD, SGD with momentum, Adam, and the experiment's `own` optimizer if it is another kind."""
    racers = SGD(), SGD(momentum=0.9), Adam(), *([] if type(own) in (SGD, Adam) else [own.copy()])
    for racer in racers:
        racer.learning_rate = _fitting_rate(racer, heights, plane.reach)
    return racers


def _fitting_rate(optimizer: Optimizer, heights: np.ndarray, reach: float) -> float:
    """A round learning rate that crosses this surface without diverging.

    SGD is stable below 2 / curvature. The steps of the others are about as long as their rate.
    """
    if not isinstance(optimizer, SGD):
        return _rounded_down(reach / 20)
    with np.errstate(all="ignore"):
        bends = abs(np.diff(heights, 2, axis=0))[:, 1:-1] + abs(np.diff(heights, 2, axis=1))[1:-1]
    gap = 2 * reach / (len(heights) - 1)
    curvature = bends[np.isfinite(bends)].max(initial=0) / gap**2
    share = 0.15 if optimizer.momentum else 0.5
    return _rounded_down(min(share / max(curvature, 1e-30), 1000))


def _rounded_down(value: float) -> float:
    """
    >>> _rounded_down(0.037), _rounded_down(9)
    (0.02, 5.0)
    """
    first, power = f"{value:.6e}".split("e")
    return float(f"{max(d for d in (1, 2, 5) if d <= float(first))}e{power}")


def names_of(racers: Sequence[Optimizer]) -> list[str]:
    """Names that differ, and that stay as they are when a rate changes.

    >>> names_of([SGD(), SGD(momentum=0.5), SGD(1), Adam()])
    ['SGD', 'Momentum', 'SGD 2', 'Adam']
    """
    kinds = [
        "Momentum" if type(each) is SGD and each.momentum else type(each).__name__
        for each in racers
    ]
    counts = [kinds[: place + 1].count(kind) for place, kind in enumerate(kinds)]
    return [f"{kind} {n}" if n > 1 else kind for kind, n in zip(kinds, counts, strict=True)]
