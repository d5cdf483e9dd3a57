"""What the views of text share: visible tokens, example prompts, and a field to type one in."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from nblab.data.vocabulary import PADDING, UNKNOWN, Vocabulary
from nblab.training.experiment import Experiment
from nblab.training.inference import language
from nblab.training.sources import AbsentData
from nblab.ui.core import queries
from nblab.ui.core.controls import Control, control
from nblab.ui.sheets.settings import Setting
from nblab.ui.sheets.sheet import Sheet

SIGNS = {" ": "␣", "\n": "↵", "\t": "⇥"}

_EXAMPLE_TOKENS = 12
_LETTERS = 24


def visible(token: str) -> str:
    r"""A token as a label, with a sign or an escape for what has no ink.

    >>> print(visible("a b\n"), visible("\xa0"))
    a␣b↵ \xa0
    """
    letters = (SIGNS.get(c) or (c if c.isprintable() else ascii(c)[1:-1]) for c in token[:_LETTERS])
    return "".join(letters) + "…" * (len(token) > _LETTERS)


def vocabulary_of(experiment: Experiment) -> Vocabulary:
    vocabulary: Vocabulary | None = experiment.prepared.preparation.tokens.vocabulary
    if vocabulary is None:
        raise ValueError("This net reads no text. Train one on nl.Text(…).")
    return vocabulary


def context_of(experiment: Experiment) -> int:
    return len(experiment.prepared.preparation.input_names)


def no_language_model(experiment: Experiment) -> str:
    tokens = experiment.prepared.preparation.tokens
    if tokens.predicts_next and tokens.vocabulary:
        return ""
    return "This view needs a language model. Train a net on nl.Text(…)."


def example_rows(experiment: Experiment, count: int) -> np.ndarray:
    """The tokens of the first rows, held-out ones if there are any. A saved net may have none."""
    prepared = experiment.prepared
    if prepared.validation is None and isinstance(prepared.train, AbsentData):
        return np.zeros((0, context_of(experiment)), int)
    return np.asarray(queries.rows_of(experiment, "validation").x[:count], int)


def example_prompt(experiment: Experiment) -> str:
    """The wordiest start of an example row. A net that classifies whole texts gets all of one."""
    vocabulary, length = vocabulary_of(experiment), context_of(experiment)
    if not no_language_model(experiment):
        length = min(length // 2, _EXAMPLE_TOKENS)
    starts = [
        [token for token in row if token != PADDING and vocabulary.tokens[token] != UNKNOWN]
        for row in example_rows(experiment, 20)[:, :length].tolist()
    ]

    def wordiness(tokens: list[int]) -> int:
        return len({token for token in tokens if vocabulary.tokens[token].isalpha()})

    return vocabulary.decode(max(starts, key=wordiness, default=[]) or [len(vocabulary) - 1])


class Prompt(Setting):
    """Text that is sent as it is typed. Until there is some, an example stands in."""

    def __init__(self) -> None:
        super().__init__("Prompt", None, kind=str)

    def read(self, view: Any) -> str:
        chosen: str | None = super().read(view)
        return view.kept(lambda: example_prompt(view.experiment)) if chosen is None else chosen

    def received(self, view: Any, sent: Any) -> Any:
        return sent

    def control(self, view: Any) -> Control:
        return control("prompt", self.name, self.label, self.read(view))


class PromptSheet(Sheet):
    """A view of what the net makes of a `prompt`."""

    styles = ("views/text/text.css",)
    period = 0.2

    prompt = Prompt()

    peers: Callable[[], Iterable["PromptSheet"]] = staticmethod(tuple)
    """The views that show the same prompt, as those of one Lab do."""

    def join(self, peers: Callable[[], Iterable["PromptSheet"]]) -> None:
        """Take the prompt of these views, and keep in step with them."""
        if typed := [peer.chosen["prompt"] for peer in peers() if "prompt" in peer.chosen]:
            self.prompt = typed[0]
        self.peers = peers

    def changed(self, settings: dict[str, Any]) -> None:
        for peer in self.peers() if "prompt" in settings else ():
            if peer is not self:
                peer.chosen["prompt"] = self.chosen["prompt"]
                peer.refresh()

    def read_prompt(self) -> tuple[list[int], str]:
        """The tokens that the net reads, and a remark if those are not just the prompt's."""
        experiment, prompt = self.experiment, self.prompt
        vocabulary, context = vocabulary_of(experiment), context_of(experiment)
        pieces, continues = vocabulary.split(prompt), not no_language_model(experiment)
        if not (pieces or continues):
            raise ValueError("The prompt is empty. Type a text for the net to read.")
        tokens = language.encoded(vocabulary, prompt)
        read = slice(-context, None) if continues else slice(context)
        pairs = zip(pieces[read], tokens[read], strict=False)
        unknown = [visible(piece) for piece, token in pairs if vocabulary.tokens[token] != piece]
        end, cut = "last" if continues else "first", len(tokens) > context
        remarks = [
            f"The net reads only the {end} {context:,} {vocabulary.kind}." * cut,
            f"Not in its vocabulary: {', '.join([*dict.fromkeys(unknown)][:5])}." * bool(unknown),
        ]
        return tokens[read], " ".join(filter(None, remarks))
