"""Reinforcement learning by the policy gradient, written as targets for an ordinary loss.

The net tries actions near its own answers. Where one turned out better than usual, the target is
moved from the answer towards it, and where worse, away:

    target = answer + nudge * advantage * (tried - answer)

Under cross-entropy or squared error, the first step's gradient is Williams's REINFORCE. Later
steps cannot run away with it, since they stop when the net gives the targets.
"""

from collections.abc import Callable, Sequence

import numpy as np

from nblab.data.preparation.pipeline import Rows
from nblab.training.engine.world_loader import Rollout
from nblab.worlds.episodes import Episode

_MOST_SENSES, _MOST_SENSES_IN_PAIRS = 64, 10
_ROWS_FITTED = 4000


class ExploringPolicy:
    """Stands between a net and a world, tries things, and notes all that passes.

    With no `noise`, the net's answers are probabilities, and a choice is drawn by them.
    """

    def __init__(
        self,
        forward: Callable[[np.ndarray], np.ndarray],
        random: np.random.Generator,
        noise: float | None,
    ) -> None:
        self._forward, self.random, self._noise = forward, random, noise
        self.records: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def __call__(self, x: np.ndarray) -> np.ndarray:
        answers = self._forward(x)
        if self._noise is None:
            passed = answers.cumsum(axis=1)[:, :-1] < self.random.random((len(x), 1))
            tried = np.arange(answers.shape[1]) == passed.sum(axis=1, keepdims=True)
        else:
            tried = answers + self.random.normal(0, self._noise, answers.shape)
        self.records.append((x, answers, tried := tried.astype(np.float32)))
        return np.asarray(tried)


def returns(rewards: np.ndarray, discount: float) -> np.ndarray:
    """For each step, its reward and all later ones, each discounted by its delay.

    >>> returns(np.array([[1.0, 0.0, 8.0]]), 0.5)
    array([[3., 4., 8.]])
    """
    total = rewards.copy()
    for step in reversed(range(rewards.shape[1] - 1)):
        total[:, step] += discount * total[:, step + 1]
    return total


def baseline(senses: np.ndarray, steps: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """As much of `excess` as a quadratic in the senses accounts for, early and late in an episode.

    That much came from the situation, and is no credit to the action.
    """
    senses = (senses - senses.mean(axis=0)) / (senses.std(axis=0) + 1e-9)
    senses = senses[:, :_MOST_SENSES].clip(-5, 5)
    few = senses.shape[1] <= _MOST_SENSES_IN_PAIRS
    first, second = np.triu_indices(senses.shape[1]) if few else np.diag_indices(senses.shape[1])
    terms = np.column_stack([np.ones(len(excess)), senses, senses[:, first] * senses[:, second]])
    terms = np.hstack([terms, terms * (steps / (steps.max() + 1))[:, None] ** 2])
    # Some of the rows are enough to fit by. einsum leaves BLAS's threads asleep, which would spin.
    some, theirs = (each[:: 1 + len(excess) // _ROWS_FITTED] for each in (terms, excess))
    square = np.einsum("ri,rj->ij", some, some) + np.eye(terms.shape[1]) * (1 + 1e-4 * len(some))
    fit = np.linalg.solve(square, np.einsum("ri,r->i", some, theirs))
    return np.asarray(np.einsum("ri,i->r", terms, fit))


def advantages(episodes: Sequence[Episode], discount: float) -> np.ndarray:
    """For each moment, how much better things went from there than was to be expected, going by
    the other episodes. In units of their spread, and at most 3 either way.
    """
    lengths = np.array([len(episode) for episode in episodes])
    played = np.arange(lengths.max()) < lengths[:, None]
    rewards = np.zeros(played.shape)
    rewards[played] = np.concatenate([episode.rewards for episode in episodes])
    earned = returns(rewards, discount)
    better = (earned - earned.sum(axis=0) / played.sum(axis=0))[played]
    senses = np.concatenate([episode.senses for episode in episodes])
    better -= baseline(senses, np.nonzero(played)[1], better)
    # Where all went equally well, rounding errors must not pass for a lesson.
    spread = max(better.std(), 1e-6 * np.abs(earned).max(), 1e-300)
    by_moment = np.empty(len(better))
    by_moment[np.concatenate([episode.moments for episode in episodes])] = better / spread
    return np.asarray(by_moment.clip(-3, 3))


def training_rows(
    policy: ExploringPolicy, episodes: Sequence[Episode], discount: float, nudge: float, rows: int
) -> Rollout:
    """`rows` moments in a random order. If there were fewer, they are repeated."""
    x, answers, tried = map(np.concatenate, zip(*policy.records, strict=True))
    targets = answers + nudge * advantages(episodes, discount)[:, None] * (tried - answers)
    drawn = np.resize(policy.random.permutation(len(x)), rows)
    reward = float(np.mean([episode.reward for episode in episodes]))
    return Rollout(Rows(x[drawn], targets[drawn].astype(np.float32), np.arange(rows)), reward)
