"""From the bytes of a text file to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise

from nblab.data.reading.cells import Kind, kind_of
from nblab.data.reading.grid import WHITESPACE, Grid, Row
from nblab.data.reading.job import Job
from nblab.data.reading.layout import Layout
from nblab.data.reading.quick import regular_grid

HEAD = 400
"""How many rows are searched for the separator and the header."""

LARGE = 200_000
"""From this many bytes on, Arrow's parser is tried first."""

# Detectors take short Western text for any of a dozen code pages, so the choice is kept narrow.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SEPARATORS = "\t;|,"
_TOKEN = re.compile(r'"([^"]*)"(?!\S)|([^ \t\r\n]+)')
_UNSPLIT = re.compile(r"[\t;|]|,\S|,$|\d +-?\d+\b")


def as_utf8(content: bytes, job: Job) -> bytes:
    """The text of a file in UTF-8, which is what Arrow reads."""
    if job.encoding is None and content.isascii() and b"\0" not in content[:8]:
        return content
    import chardet

    encoding = job.encoding or chardet.detect(
        content, max_bytes=len(content), include_encodings=_ENCODINGS
    ).get("encoding")
    advice = 'If it is text, name its encoding, as in encoding="cp1251" or encoding="shift_jis".'
    if encoding is None:
        raise job.refusal(f"this is not text, a workbook, Parquet or a NumPy file. {advice}")
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as problem:
        line = content.count(b"\n", 0, problem.start) + 1
        raise job.refusal(f"this is not {encoding} text. {advice}", line) from None
    except LookupError:
        raise job.refusal(f"there is no encoding called {encoding!r}. {advice}") from None
    if encoding == "Windows-1252" and not job.encoding:
        if garbled := re.search(r"[^\x00-\x7f]{4}", text):
            line = text.count("\n", 0, garbled.start()) + 1
            raise job.refusal(f"the text is neither Unicode nor Western European. {advice}", line)
        job.notes.append("Read as Windows-1252. If letters look wrong, pass encoding=.")
    return text.encode()


class Text:
    """Delimited or whitespace-aligned text."""

    def __init__(self, content: bytes, job: Job) -> None:
        self.content = content
        self.job = job
        self._cuts: list[int] = []
        self._refuse_other_formats(content[:20_000].decode(errors="ignore").lstrip())
        start = list(islice(self._lines(), job.span[0] - 1, min(job.span[1], job.span[0] + HEAD)))
        start = [line for line in start if line.strip()] or [""]
        sample = [line for line in start if not re.match(r"(#+|%)\s", line)][:200] or start
        told = re.fullmatch(r'"?sep=(.)"?\s*', sample[0])
        self.separator = job.separator or (told[1] if told else _best_separator(sample))
        if self.separator == " ":
            self.separator = WHITESPACE
        if self.separator == WHITESPACE:
            self._cuts = _aligned_cuts(sample)
        self._escape = "\\" if re.search(r'\\"[^,;\t|"\r\n]', "".join(sample)) else None

    def _refuse_other_formats(self, start: str) -> None:
        for pattern, found, advice in [
            (r"(?i)<(!doctype|html|\?xml|table|head)", "a web page or XML", "Get the raw file."),
            (r'\[?\s*\{\s*"', "JSON", "Use nl.Data(pandas.read_json(...))."),
            (r"(?i)(%.*\s+)*+@relation\s", "ARFF", "Export the table as CSV."),
            (r"version https://git-lfs", "a Git LFS pointer", "Fetch the file that it names."),
            (r"(?s)%PDF|.{0,500}[\x01-\x08]", "binary data", "Export the table as CSV."),
        ]:
            if re.match(pattern, start):
                raise self.job.refusal(f"expected a table, but this is {found}. {advice}")

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline="")

    def rows(self, first: int, last: int) -> Iterator[Row]:
        """The rows that start on lines `first` to `last`. Cells are not trimmed."""
        lines = islice(self._lines(), first - 1, last)
        if self.separator == WHITESPACE:
            return (Row(n, self._words(line)) for n, line in enumerate(lines, first))
        return self._records(lines, first)

    def _words(self, line: str) -> list[str]:
        if line.startswith("#") and not line[1:2].isalnum():
            return [line.strip()]
        cuts = self._cuts
        if cuts and not "".join(line[cut : cut + 1] for cut in cuts).strip():
            return [line[a:b].strip() for a, b in pairwise([0, *cuts, len(line)])]
        return _tokens(line)

    def _records(self, lines: Iterator[str], first: int) -> Iterator[Row]:
        taken: list[str] = []

        def taking() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line
            taken.append("")  # Only a record whose quote is still open asks for a further line.

        def split(source: Iterator[str], strict: bool) -> Iterator[list[str]]:
            return csv.reader(
                source,
                delimiter=self.separator,
                skipinitialspace=True,
                escapechar=self._escape,
                strict=strict,
            )

        try:
            for cells in split(taking(), strict=False):
                if len(taken) > 1:  # A quote that runs over lines must be exact, or it eats rows.
                    next(split(iter(taken), strict=True))
                yield Row(first, cells)
                first += len(taken)
                taken.clear()
        except csv.Error:
            raise self.job.refusal(
                "a quote opens here and is not properly closed, or a cell is past the limit of "
                f"{csv.field_size_limit():,} characters. Mend the line, or stop before it with "
                f"lines=(1, {max(first - 1, 1)}).",
                first,
            ) from None

    def grid(self, layout: Layout, last: int) -> Grid:
        """The rows of the table by column, trimmed."""
        large = len(self.content) >= LARGE and len(self.separator.encode()) == 1
        if large and not self._escape:
            start = sum(len(line.encode()) for line in islice(self._lines(), layout.first - 1))
            if grid := regular_grid(self.content, start, self.separator, layout, self.job):
                return grid.only(grid.lines <= last)
        return Grid.of(self.rows(layout.first, last), layout.width, self.job)


def _tokens(line: str) -> list[str]:
    return [quoted or bare for quoted, bare in _TOKEN.findall(line)]


def _best_separator(sample: list[str]) -> str:
    """The separator that gives rows of one length and cells that need no further splitting.

    The standard sniffers are misled by titles and by decimal commas.
    """
    sample = [line[:5000] for line in sample]
    sample = sample[: 100_000 // max(1, *map(len, sample))]
    tail = [line.strip().strip('"') for line in sample[1:]]
    widths = {len(_tokens(line)) for line in sample}
    spaced = len(widths) == 1 and widths != {1}
    if not spaced and not re.search("[\t;|,]", sample[0]) and Kind.WORD not in map(kind_of, tail):
        return ";"  # One column, perhaps of numbers with decimal commas.
    tables = {
        separator: list(csv.reader(sample, delimiter=separator, skipinitialspace=True))
        for separator in _SEPARATORS
    }
    scores = {separator: _fit(rows) for separator, rows in tables.items()}
    words = [_tokens(line) for line in sample]
    has_values = sum(Kind.VALUE in map(kind_of, row[:20]) for row in words) > len(words) / 2
    # Cells often hold spaces, so those do not count against a header that only a separator fits.
    settled = any(map(_has_header, tables.values())) and not _has_header(words)
    if not settled and (has_values or re.search(r"\S  +\S", sample[0])):
        aligned = not any(scores.values()) and _aligned_cuts(sample)
        scores[WHITESPACE] = 1.0 if aligned else 0.98 * _fit(words)
    best = max(scores, key=lambda separator: round(scores[separator], 2))
    return best if scores[best] > 0.4 else ","


def _fit(rows: list[list[str]]) -> float:
    """From 0 to 1.5: how much like a table these rows are."""
    cells_by_width: Counter[int] = Counter()
    for row in rows:
        cells_by_width[len(row)] += min(len(row), 4)
    total = cells_by_width.total()
    del cells_by_width[0], cells_by_width[1]
    if not cells_by_width:
        return 0.0
    width, weight = cells_by_width.most_common(1)[0]
    cells = [cell.strip() for row in rows[:60] if len(row) == width for cell in row[:30]]
    whole = sum(not _UNSPLIT.search(cell) or kind_of(cell) is Kind.VALUE for cell in cells)
    return weight / total * (0.5 + whole / max(len(cells), 1))


def _has_header(rows: list[list[str]]) -> bool:
    """Whether most rows have one length, and start with names right above a row with figures."""
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width < 2 or count <= len(rows) / 2:
        return False
    for row, below in pairwise(rows):
        if len(row) == len(below) == width and re.search(r"\d", "".join(below)):
            names = [cell.strip() for cell in row[:30] if cell.strip()]
            return {*map(kind_of, names)} == {Kind.WORD} and not any(map(_UNSPLIT.search, names))
    return False


def _aligned_cuts(sample: list[str]) -> list[int]:
    """Where fixed-width columns part, if gaps or spaces in cells make splitting at spaces fail."""
    lines = [line.rstrip() for line in sample[len(sample) // 4 if len(sample) > 12 else 0 :]]
    if len(lines) < 3 or len({len(_tokens(line)) for line in [*lines, sample[0]]}) == 1:
        return []
    if any('"' in line or "\t" in line or len(line) > 1000 for line in lines):
        return []
    used = [False] * max(map(len, lines))
    for line in lines:
        for i, character in enumerate(line):
            used[i] = used[i] or character != " "
    cuts = [i for i in range(1, len(used)) if used[i - 1] and not used[i]]
    regular = all(len(_tokens(line)) == len(cuts) + 1 for line in lines)
    spaced = any(re.search(r"\S  +\S", line) for line in lines)
    by_header = len(re.split(r"  +", sample[0].strip())) == len(cuts) + 1
    return cuts if spaced and (not regular or by_header) else []
