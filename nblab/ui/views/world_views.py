"""A net at work in its world, and the rewards that it has earned."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nblab.training.experiment import Experiment
from nblab.ui.core import plots, theme
from nblab.ui.core.controls import Control, button
from nblab.ui.sheets.settings import Menu, Setting
from nblab.ui.sheets.sheet import Sheet
from nblab.worlds.shapes import DrawnShape

MOST_STEPS = 1000
"""Of an episode that is shown."""
MOST_SHAPES = 100

_POINTS = 500
_NO_WORLD = "This needs an experiment in a world, as in nl.Experiment(net, nl.CartPole())."
_clips = itertools.count()


def clip(shapes: Sequence[DrawnShape], steps: int, **more: Any) -> dict[str, Any]:
    """A whole movement as one mark, for the page to play at its own even pace."""
    if not (0 < len(shapes) <= MOST_SHAPES and all(isinstance(s, DrawnShape) for s in shapes)):
        raise ValueError(f"A world must draw 1 to {MOST_SHAPES} shapes from nblab.worlds.shapes.")
    tracks = np.stack([shape.track(steps) for shape in shapes], axis=1).astype(np.float32)
    looks = [[s.kind, getattr(theme, s.colour.upper(), s.colour), s.text] for s in shapes]
    mark = {"kind": "shapes", "tracks": tracks.tobytes(), "looks": looks}
    return mark | {"id": next(_clips), "steps": steps} | more


class WorldSheet(Sheet):
    """A sheet that plays `frame["clip"]` over its plot."""

    module = "views/world.js"
    still_size = 560, 330

    def still(self, last: dict[str, Any]) -> Any:
        return super().still(last | {"plot": replace(last["plot"], fixed=[last["frame"]["clip"]])})


class Animation(WorldSheet):
    """An episode that the present weights play, without exploring. `seed` chooses its start."""

    heading = "World"
    gestures = ("another",)
    period = 0.7

    playing = Setting("Play", True)
    speed = Menu("Speed", ["¼×", "1×", "4×"], "1×")
    seed = Setting("Start", 0, range=(0, None))

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return "" if experiment.prepared.from_rewards else _NO_WORLD

    def another(self) -> None:
        """Show an episode from another start."""
        self.seed += 1

    def controls(self) -> list[Control | None]:
        return [button("another", "Another start"), *super().controls()[:2]]

    def compose(self) -> None:
        experiment = self.experiment
        moment = experiment.steps, len(experiment.journal), self.seed
        self.episode, played = self.kept(self._play, *moment)
        world, steps = self.episode.world, len(self.episode)
        pace = self.playing * world.pace * {"¼×": 0.25, "1×": 1, "4×": 4}[self.speed]
        self.plot, self.scene = plots.drawing(world.stage, []), {"pace": pace, "loop": True}
        # In a run, clips come faster than they can be watched, so the page lets each play a while.
        self.frame = {"clip": played, "waits": experiment.running}
        self.caption = (
            f"After {experiment.epoch:,} epochs, an episode of {world.title} lasts "
            f"{'at least ' * (steps == MOST_STEPS)}{steps:,} steps and earns "
            f"{self.episode.reward:,.5g}."
        )

    def _play(self) -> tuple[Any, dict[str, Any]]:
        world = _world_of(self.experiment).copy()
        world.steps = min(world.longest, MOST_STEPS)
        (episode,) = world.play(self.experiment, seed=self.seed)
        words = f"epoch {self.experiment.epoch:,}"
        return episode, clip(world.draw(episode), len(episode), words=words)


class Rewards(Sheet):
    """The mean reward of each epoch's episodes. The net explores in those, and so earns less."""

    heading = "Reward"
    shows_run = True
    needs_weights = False

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return "" if experiment.prepared.from_rewards else _NO_WORLD

    def compose(self) -> None:
        curves, goal = self.experiment.curves(_POINTS), _world_of(self.experiment).aim
        across = plots.round_axis("epoch", [0, max(self.experiment.epoch, 10)])
        up = plots.round_axis("", curves["reward"], [0, goal])
        kind = "line" if len(curves["epoch"]) > 1 else "dot"
        line = plots.mark(kind, curves["epoch"], curves["reward"], theme.TRAINING)
        aim = plots.mark("dash", [across["low"], across["high"]], goal, plots.INK)
        self.key = [("in practice", theme.TRAINING, "line"), ("goal", plots.INK, "dash")]
        self.plot = plots.Plot(across, up, [line], [aim])


def _world_of(experiment: Any) -> Any:
    return experiment.prepared.train.world
