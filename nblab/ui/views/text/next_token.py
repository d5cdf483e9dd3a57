"""The probability that a language model gives each token after a prompt."""

from typing import Any

import numpy as np
import pandas as pd

from nblab.options import check
from nblab.training.experiment import Experiment
from nblab.training.inference import language
from nblab.ui.core import plots, theme
from nblab.ui.views.text.prompts import PromptSheet, no_language_model, visible, vocabulary_of

LISTED = 10


class NextToken(PromptSheet):
    """The tokens that are likeliest to follow `prompt`. A click on one adds it to the prompt."""

    heading = "Next token"
    module = "views/text/next_token.js"
    gestures = ("append",)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return no_language_model(experiment)

    def probabilities(self) -> "pd.Series[float]":
        """Of every token, the likeliest first."""
        with self.steady():
            shares = pd.Series(self._shares()[0], vocabulary_of(self.experiment).tokens)
        return shares.sort_values(ascending=False, kind="stable")

    def append(self, token: int) -> None:
        """Add the token with this number to the prompt."""
        vocabulary = vocabulary_of(self.experiment)
        token = check("append", "token", token, kind=int, range=(0, len(vocabulary) - 1))
        self.prompt = vocabulary.decode([token], after=self.prompt)

    def _shares(self) -> tuple[np.ndarray, str]:
        tokens, remark = self.read_prompt()
        return language.next_shares(self.experiment.predictor.passes, tokens), remark

    def compose(self) -> None:
        (shares, remark), tokens = self._shares(), vocabulary_of(self.experiment).tokens
        shares = np.nan_to_num(shares)
        best = np.argpartition(-shares, min(LISTED, len(shares)) - 1)[:LISTED]
        best = best[np.lexsort((best, -shares[best]))].tolist()
        self.frame = {"tokens": [[n, visible(tokens[n]), round(float(shares[n]), 4)] for n in best]}
        self.scene = {"colour": theme.BLUE, "after": visible(self.prompt[-24:])}
        self.caption = f"{remark} Click a token to add it to the prompt."

    def still(self, last: dict[str, Any]) -> Any:
        from nblab.ui.core.renderers import still

        _, names, shares = zip(*last["frame"]["tokens"], strict=True)
        heights = -np.arange(len(names), dtype=float)
        boxes = np.column_stack([0 * heights, heights - 0.35, shares, heights + 0.35])
        labels = dict(zip(heights.tolist(), names, strict=True))
        up = plots.named_axis("", 0.5 - len(names), 0.5, labels)
        across = plots.round_axis("probability", 0, shares)
        plot = plots.Plot(across, up, [plots.bars(boxes, theme.BLUE)])
        return still.plotted(
            f"Next token after {last['scene']['after']}", [], last["caption"], plot
        )
