"""Where each token of a prompt looks, head by head."""

from typing import Any

import numpy as np

from nblab.data.vocabulary import PADDING
from nblab.training.experiment import Experiment
from nblab.training.inference import language
from nblab.training.inference.attention_maps import attending, attention_maps
from nblab.ui.core import queries, theme
from nblab.ui.sheets.settings import Menu
from nblab.ui.views.text.prompts import PromptSheet, context_of, visible, vocabulary_of

HEADS, TOKENS = 16, 64
"""The most that are drawn: the first heads, and the last tokens."""

_STILL_SIDE, _STILL_COLUMNS, _STILL_LABELS = 220, 4, 20


class AttentionView(PromptSheet):
    """For each head of `layer`, how much each token of `prompt` attends to each other token.

    Any module counts that takes a softmax over pairs of steps, a user's own included.
    """

    heading = "Attention"
    module = "views/text/attention.js"

    layer = Menu("Layer", lambda view: [*attending(view.experiment.predictor.plan)])

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        preparation = experiment.prepared.preparation
        used = set(preparation.layout.inputs) - set(preparation.layout.unused)
        if not preparation.tokens.vocabulary or len(used) != 1:
            return "This view needs a net that reads one text, such as a transformer on nl.Text(…)."
        model, _ = queries.model_of(experiment)
        if model is not None and not attending(model.plan):
            return "This net has no attention. Give it a TransformerBlock or an Attention layer."
        return ""

    def maps(self) -> np.ndarray:
        """(heads, queries, keys), over the tokens of the prompt that the net reads."""
        with self.steady():
            return self._maps(self.read_prompt()[0])

    def _maps(self, tokens: list[int]) -> np.ndarray:
        experiment, count = self.experiment, len(tokens)
        row = language.as_row(tokens, context_of(experiment))
        if experiment.prepared.preparation.tokens.padded:
            row[:, count:] = PADDING
        maps = attention_maps(experiment.predictor.passes, self.layer, row)
        if maps.shape[-1] != row.shape[1]:
            raise ValueError(f"The steps that {self.layer} attends to are not the prompt's tokens.")
        return maps[:, :count, :count]

    def compose(self) -> None:
        tokens, remark = self.read_prompt()
        maps, names = self._maps(tokens), vocabulary_of(self.experiment).tokens
        drawn = np.nan_to_num(maps[:HEADS, -TOKENS:, -TOKENS:]).clip(0, 1)
        labels = [visible(names[token]) for token in tokens[-TOKENS:]]
        self.scene = {"colour": theme.BLUE}
        # Roots, or weights that are spread over many tokens would be too pale to compare.
        roots = np.rint(255 * np.sqrt(drawn)).astype(np.uint8)
        self.frame = {"labels": labels, "heads": len(drawn), "roots": roots.tobytes()}
        remarks = [
            "Each row shows where its token looks.",
            remark,
            f"These are the first {HEADS} of {len(maps):,} heads." * (len(maps) > HEADS),
            f"These are the last {TOKENS} of {len(tokens):,} tokens." * (len(tokens) > TOKENS),
        ]
        self.heading, self.caption = f"Attention in {self.layer}", " ".join(filter(None, remarks))

    def still(self, last: dict[str, Any]) -> Any:
        from matplotlib.colors import LinearSegmentedColormap

        from nblab.sharing import pictures
        from nblab.ui.core.renderers.still import SMALL

        labels, heads = last["frame"]["labels"], last["frame"]["heads"]
        roots = np.frombuffer(last["frame"]["roots"], np.uint8).reshape(heads, len(labels), -1)
        columns = min(heads, _STILL_COLUMNS)
        rows = -(-heads // columns)
        size = max(_STILL_SIDE * columns, 380), _STILL_SIDE * rows + 60
        figure = pictures.blank(*size, layout="constrained")
        bold: Any = {"size": pictures.NORMAL, "weight": "bold", "color": pictures.INK}
        figure.suptitle(last["heading"], x=0.01, ha="left", **bold)
        figure.supxlabel(last["caption"], wrap=True, **SMALL)
        shades = LinearSegmentedColormap.from_list("attention", [pictures.PAPER, theme.BLUE])
        ticks = range(0, len(labels), -(-len(labels) // _STILL_LABELS))
        names = [pictures.shortened(labels[tick], 10) for tick in ticks]
        for head, image in enumerate(roots, 1):
            axes = figure.add_subplot(rows, columns, head)
            axes.imshow(image, cmap=shades, vmin=0, vmax=255)
            axes.set_title(f"Head {head}", **SMALL)
            axes.set_xticks(ticks, names, rotation=90 * (max(map(len, names)) > 1), **SMALL)
            axes.set_yticks(ticks, names, **SMALL)
            axes.tick_params(length=0)
            axes.spines[:].set_color(pictures.RULE)
        return figure
