"""Text that a language model writes, afresh as it learns."""

from dataclasses import dataclass
from typing import Any

from nblab.training.experiment import Experiment
from nblab.ui.core.controls import Control, button
from nblab.ui.sheets.settings import Setting, Slider
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.text import prompts

LINES = 10
"""How many examples are completed, where each row of the text is one line."""

_LENGTH = 240


@dataclass
class Continuation:
    """A prompt and the `length` tokens after it. `earlier` is what they were the time before."""

    prompt: str
    length: int
    written: str = ""
    count: int = 0
    earlier: str = ""

    def start_again(self) -> None:
        self.earlier, self.written, self.count = self.written, "", 0

    def parts(self) -> list[str]:
        unfinished = self.count < self.length
        return [self.prompt, self.written, self.earlier[len(self.written) :] * unfinished]


class TextSample(Sheet):
    """`exp.generate(start, length, temperature, seed=seed)`, kept up to date.

    In a run, a large net writes a few tokens in each frame, over its last sample. If each row of
    the text is one line and there is no `start`, it completes the first halves of held-out lines.
    """

    heading = "Sample text"
    module = "views/text/text_sample.js"
    styles = ("views/text/text.css",)
    gestures = ("again",)
    period = 0.3

    start = Setting("Start", None, kind=str)
    temperature = Slider("Temperature", 0.8, range=(0, 2), step=0.1)
    length = Setting("Length", None, kind=int, range=(1, 2000))
    seed = Setting("Seed", 0, range=(0, None))

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        return prompts.no_language_model(experiment)

    @property
    def text(self) -> str:
        """What was last drawn."""
        return "\n".join(prompt + written for prompt, written, _ in self.frame.get("passages", ()))

    def again(self) -> None:
        """Draw another sample."""
        self.seed += 1

    def controls(self) -> list[Control | None]:
        start, temperature, *_ = super().controls()
        return [start, button("again", "Another"), temperature]

    def compose(self) -> None:
        experiment = self.experiment
        settings = self.start, self.temperature, self.length, self.seed
        if experiment.running:
            passages = self.kept(self._unwritten, *settings)
            if all(each.count == each.length for each in passages):
                for each in passages:
                    each.start_again()
            total = sum(each.length for each in passages)
            self._write(passages, experiment.predictor.affordable(total, least=4, looks=20))
        else:
            passages = self.kept(self._whole, *settings, experiment.predictor.fingerprint())
        self.frame = {"passages": [each.parts() for each in passages]}
        self.caption = f"Written at epoch {round(experiment.position, 2):,g}. Blue text is given."
        if not any(each.prompt for each in passages):
            self.caption = self.caption.removesuffix(" Blue text is given.")

    def _unwritten(self) -> list[Continuation]:
        experiment, start = self.experiment, self.start
        vocabulary = prompts.vocabulary_of(experiment)
        length = self.length or experiment.predictor.affordable(_LENGTH, least=24, looks=200)
        if start is None:
            rows = prompts.example_rows(experiment, LINES).tolist()
            texts = [vocabulary.decode(row) for row in rows]
            # Such a net has met each token at one place only, so it cannot go on past a row's end.
            if len(rows) > 1 and all(text.find("\n") == len(text) - 1 for text in texts):
                given, rest = len(rows[0]) // 2, (len(rows[0]) - 1) // 2
                return [Continuation(vocabulary.decode(row[:given]), rest) for row in rows]
            start = "" if "\n" in vocabulary.tokens else prompts.example_prompt(experiment)
        return [Continuation(start, length)]

    def _whole(self) -> list[Continuation]:
        passages = self._unwritten()
        self._write(passages, sum(each.length for each in passages))
        return passages

    def _write(self, passages: list[Continuation], tokens: int) -> None:
        for number, each in enumerate(passages):
            if count := min(tokens, each.length - each.count):
                seed = self.seed + 10_000 * (number + LINES * each.count)
                so_far = each.prompt + each.written
                text = self.experiment.generate(so_far, count, self.temperature, seed=seed)
                each.written, each.count = text[len(each.prompt) :], each.count + count
                tokens -= count

    def still(self, last: dict[str, Any]) -> Any:
        from nblab.sharing import pictures

        lines = (prompt + written for prompt, written, _ in last["frame"]["passages"])
        when = last["caption"].partition(". ")[0].rstrip(".").lower()
        return pictures.words("\n".join(lines), f"{last['heading']}, {when}")
