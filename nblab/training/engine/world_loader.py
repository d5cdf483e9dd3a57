"""Reinforcement learning: each epoch's rows come from the net's own episodes in a world."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nblab.data.preparation.pipeline import Preparation, Prepared
from nblab.data.tables.rows import Rows
from nblab.training.engine.data_loader import DataLoader
from nblab.training.engine.driver import Engine
from nblab.training.engine.passes import InferencePasses


class Rollout(NamedTuple):
    """The training rows made from some episodes."""

    rows: Rows
    reward: float
    """The mean of their total rewards."""


@dataclass(frozen=True)
class WorldRows:
    """Stands in for the training rows of a world. `forward` is the policy, set by the loader."""

    world: Any
    preparation: Preparation
    forward: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def rows(self) -> int:
        return int(self.world.rows)

    def practice(self, seed: int, epoch: int) -> Rollout:
        """A function of the seed, the epoch and the present weights."""
        random = np.random.default_rng((seed, epoch))
        return self.world.practise(self.preparation, self.forward, random)  # type: ignore[no-any-return]

    def blocks(self, seed: int, epoch: int, start: int, *_: Any, **named: Any) -> Iterator[Rows]:
        yield self.practice(seed, epoch).rows.take(slice(start, None))


class WorldLoader(DataLoader):
    """Plays the episodes as an epoch begins, and keeps their rows until it ends.

    The epoch's error is the reward that is missing from the world's goal, and the reward itself
    takes the place that accuracy has in the record.
    """

    def __init__(
        self, prepared: Prepared, engine: Engine, passes: Callable[[], InferencePasses]
    ) -> None:
        assert isinstance(prepared.train, WorldRows)
        self._loop = replace(prepared.train, forward=lambda x: passes().forward(x))
        super().__init__(replace(prepared, train=self._loop), self._loop.world, None, engine.setup)
        self._engine = engine
        self._goal = self._loop.world.aim
        self._practice: Rollout | None = None
        self._played_with: object = None

    def settle(self, row: int) -> None:
        """Until the first step, a change of weights changes the episodes too, as in a replay."""
        if not row:
            self.close()

    def next_block(self, epoch: int, row: int) -> None:
        model = self._engine.model
        if row == 0 or self._practice is None:
            now = epoch, model, model.device.read(model.store.weights).tobytes()
            if now != self._played_with:
                self._practice, self._played_with = self._loop.practice(self._seed, epoch), now
        assert self._practice is not None
        block = self._practice.rows.take(slice(row, None))
        self._seen = np.arange(min(len(block), self._limit - row))
        self._serve(block, row)

    def squares(self, row: int) -> tuple[float, float]:
        reward = math.nan if self._practice is None else self._practice.reward
        self._engine.run["correct_sum"] = reward * row
        return max(self._goal - reward, 0) ** 2 * row * self._widths[1], 0.0

    def unreviewed(self, row: int) -> dict[str, Any]:
        if not row or self._practice is None:
            return {}
        rows, reward = self._practice
        return {"inputs": rows.x, "targets": rows.y, "reward": reward}

    def take_unreviewed(self, saved: dict[str, Any]) -> None:
        self._practice = self._played_with = None
        if "reward" in saved:
            x, y = (np.asarray(saved[name], np.float32) for name in ("inputs", "targets"))
            if [x.shape, y.shape] != [(self._loop.rows, width) for width in self._widths]:
                raise ValueError("The rows of the epoch under way do not fit the world.")
            self._practice = Rollout(Rows(x, y, np.arange(len(x))), float(saved["reward"]))
