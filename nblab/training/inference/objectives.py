"""What a net is trained to do, and so how its answers are read and scored.

A new kind of objective is a class with these members, and a line in `objective_of`.
"""

import math
from typing import Any, Protocol

import numpy as np
import pandas as pd

from nblab.data.protocols import Environment
from nblab.training.build import Build
from nblab.training.inference import language, sampling
from nblab.training.scoring import Scoring, row_errors
from nblab.training.sources import current


class Objective(Protocol):
    """Each method gets the experiment's `Predictor`. `data` is as `evaluate` takes it."""

    @property
    def has_target(self) -> bool:
        """Whether there is a right answer for each row."""

    def predict(self, predictor: Any, rows: Any, probabilities: bool) -> Any: ...

    def scores(self, predictor: Any, data: Any) -> dict[str, float]: ...

    def errors(self, predictor: Any, data: Any) -> pd.DataFrame:
        """A row for each that is scored, indexed by its position."""


class Supervised:
    """The outputs are to match the targets."""

    has_target = True

    def predict(self, predictor: Any, rows: Any, probabilities: bool) -> Any:
        return predictor.preparation.predict(rows, predictor.passes.forward, probabilities)

    def scores(self, predictor: Any, data: Any) -> dict[str, float]:
        scoring = Scoring(predictor.preparation)
        for _, actual, predicted in predictor.compared(data):
            scoring.add(actual, predicted)
        return scoring.scores()

    def errors(self, predictor: Any, data: Any) -> pd.DataFrame:
        preparation, blocks = predictor.preparation, predictor.compared(data)
        return pd.concat([row_errors(preparation, rows.index, *both) for rows, *both in blocks])


class ClassAtEachStep:
    """Each step of a sequence has a class of its own, such as the next token of a text."""

    has_target = True

    def predict(self, predictor: Any, rows: Any, probabilities: bool) -> Any:
        """For a prompt or a list of them, the next token. For other rows, each step's class."""
        passes, tokens = predictor.passes, predictor.preparation.tokens
        vocabulary = tokens.vocabulary if tokens.predicts_next else None
        if vocabulary is None or not isinstance(rows, str | list | tuple | pd.Series):
            blocks = language.by_step(passes, predictor.inputs(rows))
            return np.concatenate([b if probabilities else b.argmax(axis=-1) for _, b in blocks])
        prompts = pd.Series([rows] if isinstance(rows, str) else rows)
        found = [language.next_shares(passes, language.encoded(vocabulary, p)) for p in prompts]
        shares = pd.DataFrame(found, prompts.index, vocabulary.tokens)
        answers = shares if probabilities else shares.idxmax(axis=1)
        return answers.iloc[0] if isinstance(rows, str) else answers

    def scores(self, predictor: Any, data: Any) -> dict[str, float]:
        rows = self.errors(predictor, data)
        loss, accuracy = (float(rows[name].mean()) for name in ("log_loss", "accuracy"))
        return {
            "accuracy": accuracy,
            "rmse": math.sqrt((rows["error"] ** 2).mean()),
            "log_loss": loss,
        }

    def errors(self, predictor: Any, data: Any) -> pd.DataFrame:
        rows = predictor.rows(data)
        scores = language.row_scores(predictor.passes, rows.x, rows.y)
        return scores.set_axis(pd.Index(rows.index, name="row"))


class Reinforcement(Supervised):
    """The actions are to earn rewards in a world. Labelled rows can still be scored as usual."""

    has_target = False

    def scores(self, predictor: Any, data: Any) -> dict[str, float]:
        own = data is None or (isinstance(data, str) and data == "train")
        world = current(predictor.trainer.config.sources["data"] if own else data)
        if isinstance(world, Environment):
            return world.scores(predictor.trainer.owner.experiment)
        return super().scores(predictor, data)


class LocalRule:
    """The layers learn by their own rules, and are scored by how well they rebuild the inputs."""

    has_target = False

    def predict(self, predictor: Any, rows: Any, probabilities: bool) -> Any:
        last = next(reversed(predictor.plan.learners))
        answers = last.answer(predictor.passes.forward(predictor.inputs(rows)))
        return pd.DataFrame(answers, rows.index) if isinstance(rows, pd.DataFrame) else answers

    def scores(self, predictor: Any, data: Any) -> dict[str, float]:
        own = data is None or isinstance(data, str)
        x = predictor.inputs(predictor.rows(data) if own else data)
        return sampling.scores(predictor.passes, x)

    def errors(self, predictor: Any, data: Any) -> pd.DataFrame:
        rows = predictor.rows(data)
        miss = sampling.reconstruction(predictor.passes, rows.x) - rows.x
        error = {"error": np.sqrt((miss**2).mean(axis=1))}
        return pd.DataFrame(error, pd.Index(rows.index, name="row"))


def objective_of(built: Build, data: Any = None) -> Objective:
    """Any net can be scored in a world, if that is the `data` to score."""
    if built.prepared.from_rewards or isinstance(current(data), Environment):
        return Reinforcement()
    if built.model.supervision.columns.target_tokens:
        return ClassAtEachStep()
    return LocalRule() if built.model.plan.learners else Supervised()
