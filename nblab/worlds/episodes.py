"""Runs a policy in a world, and records the episodes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

Policy = Callable[[np.ndarray], Any]
"""From (episodes, senses) to an action for each."""


@runtime_checkable
class Predicting(Protocol):
    """An experiment or another model, whose `predict` is a policy."""

    def predict(self, senses: np.ndarray, /) -> Any: ...


@dataclass(frozen=True, eq=False)
class Episode:
    """One episode, with a row for each step: state, observation (`senses`), action and reward."""

    world: Any
    states: np.ndarray
    senses: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    moments: np.ndarray
    """Each step's index among all the observations that the policy was given."""

    @property
    def reward(self) -> float:
        return float(self.rewards.sum())

    def frame(self) -> pd.DataFrame:
        """The senses, the actions and the reward, by step."""
        frame = pd.DataFrame(self.senses, columns=self.world.senses).rename_axis("step")
        frame[self.world.target_names] = self.actions.reshape(len(self), -1)
        return frame.assign(reward=self.rewards)

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return f"<Episode of {self.world!r}: {len(self):,} steps, reward {self.reward:.6g}>"


def play(world: Any, policy: Policy, count: int, random: np.random.Generator) -> list[Episode]:
    """Run `count` episodes in lockstep, so that the policy handles them all in one batch."""
    name, width = type(world).__name__, len(world.senses)
    allowed = _allowed(world)
    first = states = np.asarray(world.start(count, random))
    playing, record = np.arange(count), []
    try:
        for _ in range(world.longest):
            senses = _checked(world.sense(states), (len(playing), width), f"{name}'s senses")
            if world.sensor_noise:
                senses = senses + random.normal(0, world.sensor_noise, senses.shape)
            actions = allowed(policy(senses), len(playing))
            # A step that writes into its states must not change the recording.
            outcome = world.step(states.copy(), actions)
            if not (isinstance(outcome, tuple) and len(outcome) == 3):
                raise ValueError(f"{name}'s step must return states, rewards, ended.")
            after, rewards, ended = outcome
            rewards = _checked(_for_each(rewards, playing), playing.shape, f"{name}'s rewards")
            record.append((playing, states, senses, actions, rewards))
            going = ~_for_each(ended, playing).astype(bool)
            playing, states = playing[going], np.asarray(after)[going]
            if not len(playing):
                break
    finally:
        world.finish(first)
    owners, *columns = map(np.concatenate, zip(*record, strict=True))
    each = np.split(np.argsort(owners, kind="stable"), np.bincount(owners).cumsum()[:-1])
    return [Episode(world, *(column[own] for column in columns), own) for own in each]  # type: ignore[call-arg]


def _for_each(values: Any, playing: np.ndarray) -> np.ndarray:
    return np.asarray(values) if np.ndim(values) else np.full(len(playing), values)


def _checked(values: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    array = np.asarray(values, float)
    if array.shape != shape:
        raise ValueError(f"{what} must be shaped {shape}, one for each episode, not {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{what} are not all finite. End an episode before they grow so large.")
    return array


def _allowed(world: Any) -> Callable[[Any, int], np.ndarray]:
    """A validator for actions: continuous ones are clipped, and an invalid discrete one raises."""
    limits = np.transpose(world.actions)

    def choices(actions: Any, count: int) -> np.ndarray:
        given = np.asarray(actions)
        chosen = given.astype(int, copy=False)
        if given.shape != (count,) or ((chosen != given) | (chosen < 0) | (chosen >= limits)).any():
            raise ValueError(
                f"The player must give each of {count} episodes a whole number from 0 to "
                f"{limits - 1}, but it gave {actions!r:.80}."
            )
        return chosen

    def numbers(actions: Any, count: int) -> np.ndarray:
        given = np.asarray(actions)
        given = given[:, None] if given.ndim == 1 else given
        within = _checked(given, (count, limits.shape[1]), "The player's actions").clip(*limits)
        return np.asarray(within)

    return choices if world.chooses else numbers
