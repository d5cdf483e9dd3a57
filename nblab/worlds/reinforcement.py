"""Reinforcement learning by the policy gradient, written as targets for an ordinary loss.

The net samples actions around its own outputs. The target moves from the output towards an action
with a positive advantage, and away from one with a negative advantage:

    target = answer + nudge * advantage * (tried - answer)

Under cross-entropy or squared error, the first step's gradient is Williams's REINFORCE. Later steps
on the same rows are bounded, since the gradient vanishes when the net reaches the targets.
"""

from collections.abc import Callable, Sequence

import numpy as np

from nblab.data.tables.rows import Rows
from nblab.training.engine.world_loader import Rollout
from nblab.worlds.episodes import Episode

_MOST_SENSES, _MOST_SENSES_IN_PAIRS = 64, 10
_ROWS_FITTED = 4000


class ExploringPolicy:
    """A stochastic policy around a net, which records each input, output and sampled action.

    With no `noise`, the outputs are probabilities, from which a discrete action is drawn.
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
    """The value baseline: a ridge regression of `excess` on quadratic features of the senses.

    Each feature also appears weighted by time. What the state explains is no credit to the action.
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
    """For each step, its return less the baseline that the episodes together give.

    Advantages are divided by their standard deviation, and clipped to ±3.
    """
    lengths = np.array([len(episode) for episode in episodes])
    played = np.arange(lengths.max()) < lengths[:, None]
    rewards = np.zeros(played.shape)
    rewards[played] = np.concatenate([episode.rewards for episode in episodes])
    earned = returns(rewards, discount)
    better = (earned - earned.sum(axis=0) / played.sum(axis=0))[played]
    senses = np.concatenate([episode.senses for episode in episodes])
    better -= baseline(senses, np.nonzero(played)[1], better)
    # If all returns are equal, rounding errors must not be scaled up into advantages.
    spread = max(better.std(), 1e-6 * np.abs(earned).max(), 1e-300)
    by_moment = np.empty(len(better))
    by_moment[np.concatenate([episode.moments for episode in episodes])] = better / spread
    return np.asarray(by_moment.clip(-3, 3))


def training_rows(
    policy: ExploringPolicy, episodes: Sequence[Episode], discount: float, nudge: float, rows: int
) -> Rollout:
    """An epoch's training set: `rows` steps in random order, repeated if there are fewer."""
    x, answers, tried = map(np.concatenate, zip(*policy.records, strict=True))
    targets = answers + nudge * advantages(episodes, discount)[:, None] * (tried - answers)
    drawn = np.resize(policy.random.permutation(len(x)), rows)
    reward = float(np.mean([episode.reward for episode in episodes]))
    return Rollout(Rows(x[drawn], targets[drawn].astype(np.float32), np.arange(rows)), reward)
