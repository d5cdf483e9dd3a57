"""The plugin that turns texts into tokens, for an Embedding to look up."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from nblab.data.messages import listed
from nblab.data.plugins.plugin import Plugin, State, TwoSided
from nblab.data.tables.feature_table import Array, ColumnInfo, FeatureTable, Role, Side
from nblab.data.tables.named_arrays import cell_names
from nblab.data.vocabulary import PADDING, UNKNOWN, Vocabulary, counted
from nblab.options import Option
from nblab.user_warnings import warn

LONGEST = 4096
MOST_TOKENS = 1_000_000
_USUALLY_LONGEST = 256


class Tokens(TwoSided):
    """Turns each column of text into `length` numbers of tokens, padded at the end with -1.

    Columns of whole numbers are taken as tokens already, and only counted. A net that begins with
    an Embedding gets this plugin by itself.
    """

    tokens = Option("words", choices=["words", "characters"], help="What a token is.")
    length: Option[int | None] = Option(
        None,
        kind=int,
        range=(1, LONGEST),
        help="Tokens in a row. By default the longest training text's, up to 256.",
    )
    vocabulary = Option(
        50_000, range=(2, MOST_TOKENS), help="The most tokens to know. The commonest are kept."
    )
    lowercase = Option(True, help="Whether capitals count as small letters.")
    running = Option(
        False,
        keyword_only=True,
        help="Whether the rows are pieces of one text, with the next tokens as their targets.",
    )

    kinds = ("category", "number")
    redefines_targets = True

    def sides(self, table: FeatureTable) -> list[Side]:
        wanted = (self.only or "inputs", "targets" if self.running else None)
        return [side for side in table.sides() if side.role in wanted]

    def chosen(self, table: FeatureTable) -> list[Side]:
        """Where there is text, only that."""
        parts = super().chosen(table)
        texts = [part.where(lambda column: column.kind == "category") for part in parts]
        return [text if text.columns else part for text, part in zip(texts, parts, strict=True)]

    def study(self, part: Side, table: FeatureTable) -> State:
        if part.columns[0].kind == "number":
            return self._counted(part, table)
        if part.role == "targets" and not self.running:
            raise ValueError("Tokens takes texts as targets only from nl.Text. Leave them out.")
        if self.running and (inputs := self.state_of("inputs")):
            return {key: inputs[key] for key in ("vocabulary", "lengths")} | {"next": True}
        learned = table.training & table.ready
        texts = [self._texts(column, table)[learned] for column in part.columns]
        split = Vocabulary([], self.tokens).split
        longest = [self.length or max(len(split(text)) for text in each) for each in texts]
        lengths = [self.length or min(max(count, 1), _USUALLY_LONGEST) for count in longest]
        return self.extend({"vocabulary": [], "lengths": lengths}, part, table)

    def extend(self, state: State, part: Side, table: FeatureTable) -> State:
        if "count" in state:
            more = self._counted(part, table)
            return state | {key: max(state[key], more[key]) for key in ("count", "padded")}
        counts, known = self._counts(part, table), list(state["vocabulary"])
        if not known and (
            not self.running or self.tokens == "words" or len(counts) > self.vocabulary
        ):
            known = [UNKNOWN]
        # A word that was seen only once counts as unknown, or that token would never be learned.
        least, taken = 1 if self.running or self.tokens == "characters" else 2, set(known)
        new = [token for token, count in counts.items() if count >= least and token not in taken]
        new = sorted(new, key=lambda token: (-counts[token], token))
        new = new[: max(0, self.vocabulary - len(known))]
        return state | {"vocabulary": known + (sorted(new) if self.tokens == "characters" else new)}

    def _counts(self, part: Side, table: FeatureTable) -> Counter[str]:
        """As with classes, a token that is to be predicted is known from whichever row has it."""
        columns = [c for side in self.chosen(table) for c in side.columns]
        rows = slice(None) if self.running else table.training & table.ready
        texts = (
            self._texts(column, table)[rows]
            for column in columns
            if self.running or column in part.columns
        )
        return counted(chain.from_iterable(texts), self.tokens)

    def _texts(self, column: ColumnInfo, table: FeatureTable) -> Array:
        """As they were given, since a category's label has lost the spaces at its ends."""
        frame = table.source
        keys = [] if frame is None else [key for key in frame.columns if str(key) == column.name]
        if frame is None or not keys:
            raise ValueError(f"Tokens needs {column.name!r} as it was read. Chain it earlier.")
        cells = frame[keys[0]].astype("string").fillna("").to_numpy(object)[table.index]
        return np.array([text.lower() for text in cells], object) if self.lowercase else cells

    def _counted(self, part: Side, table: FeatureTable) -> State:
        numbers, inputs = _whole_numbers(part, MOST_TOKENS), table.inputs.values
        state = {"count": max(int(numbers.max()) + 1, 1), "padded": bool(numbers.min() < 0)}
        shifted = part.role == "targets" and inputs.shape == numbers.shape
        return state | {"next": shifted and np.array_equal(inputs[:, 1:], numbers[:, :-1])}

    def convert(self, part: Side, state: State, table: FeatureTable) -> Side:
        if "count" in state:
            numbers = _whole_numbers(part, state["count"])
            if numbers.min(initial=0) < 0 and (part.role == "targets" or not state["padded"]):
                raise ValueError(
                    f"The tokens {listed(part.names, 3)} have gaps or padding, which only inputs "
                    "can have, and only if the training rows do. Give each step a token."
                )
            return Side(part.role, tuple(c._replace(scaled=True) for c in part.columns), numbers)
        vocabulary = Vocabulary(state["vocabulary"], self.tokens)
        columns: list[ColumnInfo] = []
        blocks = []
        for column, length in zip(part.columns, state["lengths"], strict=True):
            blocks.append(self._encoded(vocabulary, column, self._texts(column, table), length))
            names = cell_names(column.name, (length,))
            columns += [ColumnInfo(name, column.origins, scaled=True) for name in names]
        return Side(part.role, tuple(columns), np.hstack(blocks))

    def _encoded(self, known: Vocabulary, column: ColumnInfo, texts: Array, length: int) -> Array:
        pieces = [known.split(text) for text in texts]
        if cut := sum(len(tokens) > length for tokens in pieces):
            warn(
                f"{cut:,} of {len(texts):,} texts in {column.name!r} are cut to their first "
                f"{length:,} {self.tokens}. To keep more, chain nl.Tokens(length=…)."
            )
        # An empty text is one unknown token, since attention needs a step to look at.
        pieces = [tokens[:length] or [UNKNOWN] for tokens in pieces]
        filled = np.arange(length) < np.array([*map(len, pieces)], int)[:, None]
        if self.running and not filled.all():
            raise ValueError(f"These rows are too short. Give a Text with context={length}.")
        numbers = np.full(filled.shape, PADDING, np.float32)
        numbers[filled] = known.encode([*chain.from_iterable(pieces)])
        return numbers


def _whole_numbers(part: Side, count: int) -> Array:
    numbers = np.nan_to_num(part.values, nan=PADDING)
    if (wrong := (numbers % 1 != 0) | (numbers < PADDING) | (numbers >= count)).any():
        row, place = np.argwhere(wrong)[0]
        raise ValueError(
            f"Tokens are whole numbers from 0 to {count - 1:,} here, or -1 for padding, but column "
            f"{part.names[place]!r} holds {numbers[row, place]:g}. For quantities, begin the net "
            "with Linear(size) in place of an Embedding."
        )
    if (
        (numbers[:, :1] < 0).any() or (np.diff(1 * (numbers < 0)) < 0).any()
    ) and part.role == "inputs":
        raise ValueError(f"In {listed(part.names, 3)}, padding must come after each row's tokens.")
    return numbers


class TokenColumns:
    """What a fitted chain says of the prepared columns that hold tokens."""

    def __init__(self, plugins: Sequence[Plugin]) -> None:
        self._fitted = [plugin for plugin in plugins if isinstance(plugin, Tokens)]

    def _states(self, role: Role) -> list[tuple[Tokens, State]]:
        return [(each, state) for each in self._fitted if (state := each.state_of(role))]

    def counts(self, role: Role) -> dict[str, int]:
        """For each such column, how many different tokens there are."""
        return {
            name: state.get("count") or len(state["vocabulary"])
            for _, state in self._states(role)
            for name in state["made"]
        }

    @cached_property
    def classes(self) -> int:
        """How many each step's target chooses from, or 0 if the targets are not tokens."""
        return max(self.counts("targets").values(), default=0)

    @property
    def padded(self) -> bool:
        return any(state.get("padded", not p.running) for p, state in self._states("inputs"))

    @property
    def predicts_next(self) -> bool:
        return any(state["next"] for _, state in self._states("targets"))

    @cached_property
    def vocabulary(self) -> Any:
        """The `Vocabulary` of the inputs, or None if they were not text."""
        for plugin, state in self._states("inputs"):
            if "vocabulary" in state:
                return Vocabulary(state["vocabulary"], plugin.tokens, lowercase=plugin.lowercase)
        return None
