"""`World`: the base class of reinforcement-learning environments."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.preparation.pipeline import Preparation, Prepared
from nblab.data.preparation.requirements import UNBOUNDED
from nblab.options import Option, Part, check
from nblab.training.engine.world_loader import Rollout, WorldRows
from nblab.worlds import reinforcement
from nblab.worlds.episodes import Episode, Policy, Predicting, play
from nblab.worlds.shapes import DrawnShape, gauges

MOST_NUMBERS = 50_000_000
"""The most observed numbers in all the episodes that are played at once."""

_SAMPLE_EPISODES = 8


class World(Part, abstract=True):
    """A simulation that an experiment takes in place of data. Subclass it to write your own.

    Name its `senses` and `actions`, and write `start` and `step`. They work on many episodes at
    once, one a row, and keep all that they must remember in the states.
    """

    steps: Option[int | None] = Option(
        None, kind=int, range=(1, 100_000), keyword_only=True, help="The longest episode."
    )
    episodes = Option(32, range=(2, 1024), keyword_only=True, help="Episodes in an epoch.")
    rows = Option(
        4096, range=(1, 10**5), keyword_only=True, help="How many of their moments are learned."
    )
    discount = Option(
        0.99, range=(0, 1), keyword_only=True, help="What a reward is worth one step earlier."
    )
    nudge = Option(
        1.0, range=(0, 3), keyword_only=True, help="How far an epoch moves towards a good action."
    )
    exploration = Option(
        0.5,
        range=(0, 10),
        without=[0],
        keyword_only=True,
        help="The noise that is tried on actions which are numbers.",
    )
    sensor_noise = Option(
        0.0, range=(0, None), keyword_only=True, help="The standard deviation added to each sense."
    )
    goal: Option[float | None] = Option(
        None, kind=float, keyword_only=True, help="The reward at which the error is 0."
    )

    senses: Any = ()
    """The name of each number in an observation, which is the net's input."""
    actions: Any = 2
    """How many choices there are, or the (lowest, highest) of each number that the net gives."""
    pace: ClassVar[float] = 30
    """Steps a second, in an animation."""
    stage: ClassVar[tuple[float, float, float, float]] = (-1.6, 1.6, -1, 1)
    """The left, right, bottom and top of what `draw` draws."""

    def start(self, count: int, random: np.random.Generator) -> np.ndarray:
        """The first state of each of `count` episodes."""
        raise ValueError(f"{type(self).__name__} needs a method start(self, count, random).")

    def step(self, states: np.ndarray, actions: np.ndarray) -> tuple[Any, Any, Any]:
        """The next states, the rewards, and whether each episode has ended."""
        raise ValueError(f"{type(self).__name__} needs a method step(self, states, actions).")

    def sense(self, states: np.ndarray) -> np.ndarray:
        """(episodes, senses). By default the net senses the whole state."""
        return states

    def finish(self, states: np.ndarray) -> None:
        """Called with the initial states once their episodes are over, to release any resources."""

    def draw(self, episode: Episode) -> Sequence[DrawnShape]:
        """Shapes whose coordinates are numbers, or arrays with one for each step."""
        return gauges(episode.frame().drop(columns="reward"), self.stage)

    @property
    def title(self) -> str:
        return type(self).__name__

    @property
    def longest(self) -> int:
        """The most steps in an episode: `steps`, or else 500."""
        return self.steps or 500

    @property
    def aim(self) -> float:
        """The `goal`, or else a reward of 1 in each step."""
        return self.longest if self.goal is None else self.goal

    @property
    def chooses(self) -> bool:
        """Whether an action is one of a few choices, numbered from 0, rather than numbers."""
        return np.ndim(self.actions) == 0

    @property
    def target_names(self) -> list[str]:
        if self.chooses or len(self.actions) == 1:
            return ["action"]
        return [f"action {number}" for number in range(len(self.actions))]

    def play(self, player: Any = None, episodes: int = 1, seed: int = 0) -> list[Episode]:
        """Record some episodes. The player is an experiment, a function from senses to actions,
        or None to act at random. An experiment does what it thinks best, and does not explore.
        """
        count = check("play", "episodes", episodes, kind=int, range=(1, 10_000))
        random = np.random.default_rng(check("play", "seed", seed, kind=int, range=(0, None)))
        policy = player.predict if isinstance(player, Predicting) else player
        policy = self._at_random(random) if player is None else policy
        if not callable(policy):
            raise ValueError(
                f"A player is an Experiment or a function of the senses, not {player!r:.60}."
            )
        return self._play(policy, count, random)

    def scores(self, player: Any, episodes: int = 20, seed: int = 0) -> dict[str, float]:
        """The mean total "reward" and "steps" of an episode, and the "worst_reward"."""
        played = self.play(player, episodes, seed)
        rewards = [episode.reward for episode in played]
        steps = float(np.mean([len(episode) for episode in played]))
        return {"reward": float(np.mean(rewards)), "worst_reward": min(rewards), "steps": steps}

    def practise(
        self, preparation: Preparation, forward: Any, random: np.random.Generator
    ) -> Rollout:
        """Play an epoch's episodes, exploring, and turn their rewards into rows with targets."""
        noise = None if self.chooses else self.exploration
        policy = reinforcement.ExploringPolicy(forward, random, noise)
        played = self._play(lambda x: preparation.predict(x, policy), self.episodes, random)
        return reinforcement.training_rows(policy, played, self.discount, self.nudge, self.rows)

    def prepare(self, validation: Any = "auto", seed: int = 0, **requirements: Any) -> Prepared:
        """As `Data.prepare`. Senses are scaled as they come in a few episodes played at random."""
        name = type(self).__name__
        if not (isinstance(validation, str | int | float) and validation in ("auto", 0)):
            raise ValueError(f"{name} gives new episodes in each epoch. Leave validation out.")
        self._check_spaces()
        if self.chooses and not requirements.get("classes"):
            raise ValueError(
                f"{name} has {self.actions} actions to choose from. End the net with Softmax()."
            )
        # A bounded activation would be driven into saturation, and could not recover.
        if not self.chooses and requirements.get("output_range") != UNBOUNDED:
            raise ValueError(
                f"{name}'s actions are numbers, which it holds within their limits itself. "
                "End the net with Linear()."
            )
        senses = np.concatenate([each.senses for each in self.play(None, _SAMPLE_EPISODES, seed)])
        every = np.arange(self.actions) if self.chooses else np.transpose(self.actions)
        rows = max(len(senses), len(every))
        frame = pd.DataFrame(np.resize(senses, (rows, len(self.senses))), columns=self.senses)
        frame[self.target_names] = np.resize(every, (rows, len(self.target_names)))
        sample = Data(frame, target=self.target_names, inputs=list(self.senses))
        prepared = sample.prepare(0, seed, **requirements)
        return replace(
            prepared,
            train=WorldRows(self, prepared.preparation),
            notes=[],
            warnings=[],
            from_rewards=True,
        )

    def reload(self) -> "World":
        """Return itself, so that an experiment's `reload` copies its current options."""
        return self

    def _check_spaces(self) -> None:
        name, senses, actions = type(self).__name__, self.senses, self.actions
        named = not isinstance(senses, str) and all(isinstance(sense, str) for sense in senses)
        if not (named and 0 < len(senses) == len({*senses} - {*self.target_names, "reward"})):
            raise ValueError(f"{name}'s senses must be different names, not {senses!r:.80}.")
        if self.chooses:
            check(name, "actions", actions, kind=int, range=(2, 10_000))
        elif np.shape(actions)[1:] != (2,) or not all(0 < b - a < math.inf for a, b in actions):
            raise ValueError(
                f"{name}'s actions must be a count of choices, or a finite (lowest, highest) for "
                f"each number, as in [(-1, 1)], not {actions!r:.80}."
            )

    def _at_random(self, random: np.random.Generator) -> Policy:
        if self.chooses:
            return lambda senses: random.integers(self.actions, size=len(senses))
        low, high = np.transpose(self.actions)
        return lambda senses: random.uniform(low, high, (len(senses), len(low)))

    def _play(self, policy: Policy, count: int, random: np.random.Generator) -> list[Episode]:
        if (numbers := count * self.longest * len(self.senses)) > MOST_NUMBERS:
            raise ValueError(
                f"{count:,} episodes of {self.longest:,} steps with {len(self.senses):,} senses "
                f"are {numbers:,} numbers, and the most is {MOST_NUMBERS:,}. Lower `episodes` "
                "or `steps`."
            )
        return play(self, policy, count, random)

    def __or__(self, plugin: Any) -> Any:
        raise ValueError(
            "A world takes no plugins. Put a block such as Scale or Bumps after the net's Input."
        )
