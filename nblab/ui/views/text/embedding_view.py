"""An embedding's tokens on a plane, with the nearest neighbours of one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nblab.blocks.sequences import Embedding
from nblab.training.experiment import Experiment
from nblab.ui.core import plots, theme
from nblab.ui.core.controls import Control
from nblab.ui.sheets.settings import Menu, Setting
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.input_plane import turned_to_variance
from nblab.ui.views.text.prompts import SIGNS, visible

DOTS = 200
"""How many tokens span the plane: the first in the vocabulary, which of words are the commonest."""

NEIGHBOURS = 5

_LETTERS_ACROSS, _LINES_UP = 38, 25  # About what fits on the plot.
_CLEARANCE = 0.025  # Between a line and the label at its end, as a share of the plot.


def _embeddings(experiment: Experiment) -> list[str]:
    """Those of the last whole net, so that a half-built one does not close the view."""
    plan = experiment.trainer.built.model.plan
    layers = plan.flat.names.items()
    return [n for layer, n in layers if isinstance(layer, Embedding) and n in plan.arrays_of]


class EmbeddingView(Sheet):
    """The tokens' vectors, at length 1, on the plane in which they vary most.

    The neighbours of `token` are those with the greatest cosine similarity, in all dimensions.
    """

    heading = "Embeddings"
    module = "views/text/embeddings.js"
    gestures = ("pick",)
    period = 0.25

    layer = Menu("Layer", lambda view: _embeddings(view.experiment))
    token = Setting("Token", None, kind=str)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return "" if _embeddings(experiment) else "This net has no Embedding."

    def neighbours(self, count: int = NEIGHBOURS) -> "pd.Series[float]":
        """The tokens nearest to `token`, with their cosine similarities."""
        with self.steady():
            vectors = self._vectors()
            names = self._names(len(vectors))
            nearest, cosines = _nearest(vectors, self._number(names), count)
        return pd.Series(cosines, [names[number] for number in nearest])

    def pick(self, number: int) -> None:
        """Choose the token with this number."""
        self.token = self._names(len(self._vectors()))[number]

    def controls(self) -> list[Control | None]:
        layer, token = super().controls()
        return [layer, token and token | {"value": SIGNS.get(token["value"], token["value"])}]

    def _vectors(self) -> np.ndarray:
        table = np.nan_to_num(self.experiment.weights[f"{self.layer} table"])
        return np.asarray(table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-30))

    def _names(self, count: int) -> list[str]:
        """Tokens that have no text go by their numbers."""
        vocabulary = self.experiment.prepared.preparation.tokens.vocabulary
        known: list[str] = vocabulary.tokens[:count] if vocabulary else []
        return self.kept(lambda: [*known, *map(str, range(len(known), count))], count)

    def _number(self, names: list[str]) -> int:
        if (token := self.token) is None:
            words = (n for n, name in enumerate(names) if name.isalpha() and name.islower())
            return next(words, len(names) // 2)
        signed = {sign: blank for blank, sign in SIGNS.items()}
        for spelling in (token, signed.get(token), token.strip(), token.strip().lower()):
            if spelling in names:
                return names.index(spelling)
        raise ValueError(f"The net has no token {token!r:.40}. Type one from its vocabulary.")

    def compose(self) -> None:
        vectors = self._vectors()
        names = self._names(len(vectors))
        chosen = self._number(names)
        nearest, cosines = _nearest(vectors, chosen, NEIGHBOURS)
        shown = [*dict.fromkeys([chosen, *nearest, *range(min(DOTS, len(vectors)))])]
        places, share = self._places(vectors, shown)
        labels = [visible(names[number]) for number in shown]
        across, up = (plots.named_axis("", *plots.ends(p, margin=0.1), {}) for p in places.T)
        spans = np.array([axis["high"] - axis["low"] for axis in (across, up)])
        near = 1 + len(nearest)
        rays = places[1:near] - places[0]
        lengths = np.linalg.norm(rays / spans, axis=1, keepdims=True)
        clear = rays * _CLEARANCE / np.maximum(lengths, 2 * _CLEARANCE)
        ends = places[0] + clear, places[1:near] - clear, np.nan * rays
        spokes = np.stack(ends, axis=1).reshape(-1, 2)
        marks = [plots.mark("line", spokes[:, 0], spokes[:, 1], theme.BLUE + "59", width=1)]
        legible = _legible(places / spans, labels)
        groups = slice(near, None), slice(1, near), slice(1)
        for group, colour in zip(groups, (plots.INK, theme.BLUE, theme.RED), strict=True):
            named, dot = legible[group], theme.GREY + "40" if colour == plots.INK else colour
            texts = [label for label, fits in zip(labels[group], named, strict=True) if fits]
            (x, y), (dots_x, dots_y) = places[group][named].T, places[group][~named].T
            marks.append(plots.mark("dot", dots_x, dots_y, dot, radius=2.2))
            marks.append(plots.mark("text", x, y, colour, texts=texts, align="center"))
        self.scene = {"insets": [2, 2, 2, 2]}
        self.plot = plots.Plot(across, up, marks, square=True)
        self.frame = {"tokens": shown, "labels": labels, "places": places.round(4).tolist()}
        self.key = [(labels[0], theme.RED, "dot"), ("nearest", theme.BLUE, "dot")]
        pairs = zip(labels[1:near], cosines, strict=True)
        listed = ", ".join(f"{label} ({cosine:.2f})" for label, cosine in pairs)
        self.caption = (
            f"Nearest to {labels[0]} by cosine: {listed}. The plane holds {share:.0%} of the "
            "variance. Click a token to choose it."
        )

    def _places(self, vectors: np.ndarray, shown: list[int]) -> tuple[np.ndarray, float]:
        """The plane does not depend on the chosen token, so a click moves nothing."""
        if vectors.shape[1] == 1:
            vectors = np.pad(vectors, ((0, 0), (0, 1)))
        middle = vectors[:DOTS].mean(axis=0)
        centred, size = vectors[:DOTS] - middle, vectors.shape[1]
        directions = self.kept(lambda: np.random.default_rng(0).normal(size=(size, 2)), self.layer)
        share = turned_to_variance(directions, centred, rounds=40)
        return (vectors[shown] - middle) @ directions, share


def _nearest(vectors: np.ndarray, token: int, count: int) -> tuple[list[int], np.ndarray]:
    cosines = vectors @ vectors[token]
    order = np.argsort(-cosines, kind="stable")
    nearest = order[order != token][:count]
    return nearest.tolist(), cosines[nearest]


def _legible(places: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Which labels cover no earlier one; a dot stands for each other.

    `places` are in shares of the plot's sides.
    """
    halves = np.array([len(label) + 0.5 for label in labels]) / (2 * _LETTERS_ACROSS)
    across, up = (abs(each[:, None] - each) for each in places.T)
    collide = (across < halves[:, None] + halves) & (up < 1 / _LINES_UP)
    legible = np.zeros(len(labels), bool)
    for number, row in enumerate(collide):
        legible[number] = not (row & legible).any()
    return legible
