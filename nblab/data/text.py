"""`Text`: data for a language model."""

from pathlib import Path

import pandas as pd

from nblab.data.dataset import Data, chained_code
from nblab.data.plugins import Tokens
from nblab.data.plugins.tokens import LONGEST
from nblab.data.texts import SampleText
from nblab.data.vocabulary import split
from nblab.options import check

MOST_CHARACTERS = 100_000_000
_SUFFIXES = (".txt", ".md")


class Text(Data):
    """A string, or the `Path` of a file or of a folder of .txt and .md files.

    A row is `context` tokens, and its target the next token at each place. Rows do not overlap.
    `tokens` is "characters" or "words"; past the `vocabulary` commonest, they count as unknown.
    The end of the text is held out for validation.

    >>> Text("to be or not to be", context=8)
    <Text: 2 rows of 8 characters>
    """

    def __init__(
        self,
        text: str | Path,
        context: int = 64,
        *,
        tokens: str = "characters",
        vocabulary: int = 50_000,
        encoding: str = "utf-8-sig",
    ) -> None:
        if not isinstance(text, str | Path):
            raise ValueError(
                f"Text takes a string or a Path, but this is {text!r:.60}. Join a list with "
                '"\\n".join(lines). For a column of texts to classify, use nl.Data or nl.read.'
            )
        context = check("Text", "context", context, kind=int, range=(2, LONGEST))
        tokens = check("Text", "tokens", tokens, choices=["characters", "words"])
        plugin = Tokens(tokens, context, vocabulary, lowercase=False, running=True)
        whole = _read(text, encoding) if isinstance(text, Path) else text
        _refuse_if_too_long(len(whole))
        pieces = split(whole, tokens)
        if len(pieces) <= context:
            path = ' To read a file, give Path("…").' * (whole is text)
            raise ValueError(
                f"A context of {context:,} needs at least {context + 1:,} {tokens}, but the text "
                f"has {len(pieces):,}. Give a longer text or a shorter context.{path}"
            )
        joined = str if tokens == "characters" else " ".join
        columns = {
            name: [
                joined(pieces[at : at + context])
                for at in range(lag, len(pieces) - context + lag, context)
            ]
            for lag, name in enumerate(("text", "next"))
        }
        super().__init__(pd.DataFrame(columns, dtype=object), target="next", inputs="text")
        self.plugins, self.given, self.encoding = (plugin,), text, encoding
        self.context, self.tokens, self._vocabulary = context, tokens, plugin.vocabulary

    def _arguments(self) -> dict[str, object]:
        given = {"tokens": self.tokens, "vocabulary": self._vocabulary, "encoding": self.encoding}
        usual = Text.__init__.__kwdefaults__ or {}
        return {"context": self.context} | {n: v for n, v in given.items() if v != usual[n]}

    def reload(self) -> Data:
        return Text(self.given, **self._arguments()).with_plugins(*self.plugins)  # type: ignore[arg-type]

    def code(self) -> str:
        """Unless it is a sample, the text or its path is called `text`."""
        arguments = "".join(f", {name}={value!r}" for name, value in self._arguments().items())
        given = self.given.call if isinstance(self.given, SampleText) else "text"
        call = f"nl.Text({given}{arguments})"
        as_made = Tokens(self.tokens, self.context, self._vocabulary, False, running=True)
        if [*map(repr, self.plugins)] == [repr(as_made)]:
            return call
        return chained_code(f"{call}.with_plugins()", self.plugins)

    def summary(self) -> str:
        origin = f", from {self.given.name}" if isinstance(self.given, Path) else ""
        return f"<Text: {len(self):,} rows of {self.context:,} {self.tokens}{origin}>"

    def __repr__(self) -> str:
        return self.summary()


def _refuse_if_too_long(size: int) -> None:
    if size > MOST_CHARACTERS:
        raise ValueError(f"A Text can have {MOST_CHARACTERS:,} characters, not {size:,}. Cut it.")


def _read(path: Path, encoding: str) -> str:
    """A folder's files come in the order of their names, without hidden ones."""
    files = [file := path.expanduser()]
    if (folder := file).is_dir():
        found = (each for each in folder.rglob("*") if each.suffix.lower() in _SUFFIXES)
        files = [f for f in found if not any(p[0] == "." for p in f.relative_to(folder).parts)]
        if not files:
            raise ValueError(f"The folder {path} has no {' or '.join(_SUFFIXES)} files.")
    texts, size = [], 0
    try:
        for file in sorted(files, key=Path.as_posix):
            _refuse_if_too_long(size := size + file.stat().st_size)
            texts.append(file.read_text(encoding))
    except OSError as problem:
        raise ValueError(f"{file} cannot be read: {problem.strerror}.") from None
    except (UnicodeError, LookupError):
        raise ValueError(
            f"{file} is not text in the encoding {encoding!r}. Give the one that it was saved in, "
            'such as encoding="cp1252" or encoding="utf-16".'
        ) from None
    return "\n".join(texts)
