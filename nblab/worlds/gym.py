"""Any Gymnasium environment, as a world."""

import copy
import difflib
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nblab.options import Option
from nblab.worlds.world import World

MOST_SENSES = 4096
_USUAL_STEPS = 1000


def _gymnasium() -> Any:
    try:
        import gymnasium
    except ImportError:
        raise ValueError("nl.Gym needs Gymnasium. Install it: pip install gymnasium") from None
    return gymnasium


def _environment(value: Any) -> Any:
    """Gymnasium would import the module in a name like "module:Env", and names come from files."""
    gymnasium = _gymnasium()
    if isinstance(value, str) and value not in gymnasium.registry:
        close = difflib.get_close_matches(value, gymnasium.registry, n=1) or ["CartPole-v1"]
        raise ValueError(f"a name that Gymnasium has registered, such as {close[0]!r}")
    if not (isinstance(value, str | gymnasium.Env) or callable(value)):
        raise ValueError("a Gymnasium environment, its name, or a function that makes one")
    return value


class _Spec(NamedTuple):
    environment: Any
    senses: tuple[str, ...]
    actions: Any
    steps: int
    goal: float


@dataclass
class _Running:
    """The state of one episode: its own environment and the last observation."""

    environment: Any
    observation: Any


class Gym(World):
    """A Gymnasium environment whose actions are a choice (Discrete) or numbers (Box).

    Observations are laid out flat, as `gymnasium.spaces.flatten` does. Left open, `steps` and
    `goal` are the environment's own limit and reward threshold, or else 1,000 and 0.
    """

    environment: Option[Any] = Option(
        "CartPole-v1", convert=_environment, help="Its name, itself, or a function that makes it."
    )

    _known_spec: _Spec | None = None

    @property
    def senses(self) -> tuple[str, ...]:
        return self._spec.senses

    @property
    def actions(self) -> Any:
        return self._spec.actions

    @property
    def title(self) -> str:
        return self.environment if isinstance(self.environment, str) else "Gym"

    @property
    def longest(self) -> int:
        return self.steps or self._spec.steps

    @property
    def aim(self) -> float:
        return self._spec.goal if self.goal is None else self.goal

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        made = [(self._make(), int(seed)) for seed in random.integers(2**31, size=count)]
        for each, _ in made:
            _allow(each, self.steps or 0)
        return np.array([_Running(each, each.reset(seed=seed)[0]) for each, seed in made])

    def sense(self, states: np.ndarray) -> np.ndarray:
        space, flatten = states[0].environment.observation_space, _gymnasium().spaces.flatten
        return np.array([flatten(space, state.observation) for state in states])

    def step(self, states: np.ndarray, actions: np.ndarray) -> tuple[Any, Any, Any]:
        space = states[0].environment.action_space
        if actions.ndim == 1:
            given = (actions + space.start).tolist()
        else:
            given = actions.astype(space.dtype).reshape(-1, *space.shape)
        rewards, ended = np.zeros(len(states)), np.zeros(len(states), bool)
        for place, (state, action) in enumerate(zip(states, given, strict=True)):
            state.observation, rewards[place], over, cut_short, _ = state.environment.step(action)
            ended[place] = over or cut_short
        return states, rewards, ended

    def finish(self, states: np.ndarray) -> None:
        for state in states:
            state.environment.close()

    def _make(self) -> Any:
        gymnasium, given = _gymnasium(), self.environment
        if not isinstance(given, str):
            return copy.deepcopy(given) if isinstance(given, gymnasium.Env) else given()
        try:
            return gymnasium.make(given, disable_env_checker=True)
        except (gymnasium.error.Error, ImportError) as problem:
            raise ValueError(f"Gymnasium cannot make {given}: {problem}") from None

    @property
    def _spec(self) -> _Spec:
        if self._known_spec is None or self._known_spec.environment is not self.environment:
            with closing(self._make()) as made:
                steps = getattr(made.spec, "max_episode_steps", None) or _USUAL_STEPS
                goal = getattr(made.spec, "reward_threshold", None) or 0.0
                ends = _senses(made.observation_space), _actions(made.action_space)
            self._known_spec = _Spec(self.environment, *ends, steps, goal)
        return self._known_spec


def _allow(environment: Any, steps: int) -> None:
    """Raise an environment's time limits to `steps`. Gymnasium can set one only on making it."""
    gymnasium = _gymnasium()
    while isinstance(environment, gymnasium.Wrapper):
        if isinstance(environment, gymnasium.wrappers.TimeLimit):
            environment._max_episode_steps = max(environment._max_episode_steps, steps)
        environment = environment.env


def _senses(space: Any) -> tuple[str, ...]:
    if not space.is_np_flattenable or (count := _gymnasium().spaces.flatdim(space)) > MOST_SENSES:
        raise ValueError(
            f"Gym takes observations of up to {MOST_SENSES:,} numbers, not {space!r:.80}. "
            "Wrap the environment to make them smaller."
        )
    return tuple(f"sense {number}" for number in range(count))


def _actions(space: Any) -> Any:
    spaces = _gymnasium().spaces
    if isinstance(space, spaces.Discrete):
        return int(space.n)
    if isinstance(space, spaces.Box) and space.is_bounded():
        return np.column_stack([space.low.ravel(), space.high.ravel()]).tolist()
    raise ValueError(
        f"Gym takes actions that are Discrete or a bounded Box, not {space!r:.80}. "
        "Wrap the environment with a gymnasium.ActionWrapper."
    )
