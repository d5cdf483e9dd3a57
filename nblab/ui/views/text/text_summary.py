"""What a `Text` shows in a cell."""

import numpy as np

from nblab.data.text import Text
from nblab.data.vocabulary import counted, split
from nblab.ui.core.panels import Panel
from nblab.ui.core.passages import Document, Group, Heading, Sparkline, TextTable
from nblab.ui.views.text.prompts import visible

FIRST_ROWS, FIRST_TOKENS, COMMONEST = 5, 32, 30

_COUNTED_TOKENS = 2_000_000


def text_summary(text: Text) -> Panel:
    """Its first rows beside their targets, and how often its commonest tokens occur."""

    def written(row: str) -> str:
        tokens = split(row, text.tokens)
        gap: str = " " * (text.tokens == "words")
        return gap.join(map(visible, tokens[:FIRST_TOKENS])) + "…" * (len(tokens) > FIRST_TOKENS)

    first = text.frame[["text", "next"]].head(FIRST_ROWS).to_numpy()
    rows = [[str(number), *map(written, row)] for number, row in enumerate(first)]
    some = text.frame["text"].head(_COUNTED_TOKENS // text.context)
    counts = counted(some, text.tokens)
    names, numbers = zip(*counts.most_common(COMMONEST), strict=True)
    tips = [f"{visible(name)}: {number:,}" for name, number in zip(names, numbers, strict=True)]
    among = f" in the first {len(some):,} rows" * (len(some) < len(text))
    size = f"{len(text):,} rows of {text.context:,} {text.tokens}, {len(counts):,} different{among}"
    heights = np.array(numbers) / numbers[0]
    passages = (
        Heading("Text", size),
        TextTable(["", "input", "target: the next token at each place"], rows, "rows"),
        Sparkline(f"The commonest {text.tokens}", "", heights, [tips[0], tips[-1]], tips),
    )
    return Panel(Document(Group("nblab-data", passages), css="views/data.css"))
