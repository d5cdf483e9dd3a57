"""The state of one call of `read`: its options, its limits, and the notes that it collects."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nblab.data.tables.column_formats import ColumnFormat, ColumnFormats

MAX_BYTES = 2**31 - 1
MAX_CELLS = 200_000_000
MAX_COLUMNS = 100_000
MAX_DEPTH = 32
_MOST_SHEETS_OFFERED = 12

Choices = dict[str, dict[str, Any]]
"""Other ways to read a file: the words for each, and its arguments for `read`."""


class FileError(ValueError):
    """A file that was not read. Its `choices` are the arguments that its message names."""

    def __init__(self, message: str, choices: Choices | None = None) -> None:
        super().__init__(message)
        self.choices = choices or {}


class LeftOut(NamedTuple):
    """A line of a file, or a row of a sheet, that is not a row of the table."""

    line: int
    reason: str
    text: str


@dataclass
class ReadContext:
    """The fields up to `like` are the arguments of `read`. The reader fills in the rest."""

    name: str
    sheet: str | int | None = None
    header: bool | int | None = None
    lines: tuple[int, int | None] | None = None
    separator: str | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    yearfirst: bool | None = None
    first_year: int | None = None
    percent: bool | None = None
    missing: Sequence[Any] = ()
    text: Sequence[Any] = ()
    ragged: str | None = None
    empty_rows: str | None = None
    encoding: str | None = None
    like: ColumnFormats = field(default_factory=dict)

    formats: ColumnFormats = field(default_factory=dict)
    """How each column was read."""
    plain: set[str] = field(default_factory=set)
    """The columns of numbers that can be read in only one way."""
    code_page: str | None = None
    """The text's encoding, if that is not one of Unicode's."""
    empty: list[int] = field(default_factory=list)
    """The positions that the file's empty rows have, or would have, among its rows."""
    sheets: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    """The columns that the file itself calls outputs."""
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    choices: Choices = field(default_factory=dict)
    """The arguments that the notes name."""

    def __post_init__(self) -> None:
        sheet, header, separator = self.sheet, self.header, self.separator
        one_character = isinstance(separator, str) and len(separator) == 1
        for name, allowed, expected in [
            ("sheet", isinstance(sheet, str | int), "a name, or a position from 0"),
            ("header", header is False or _is_line(header), "True, False or a line, from 1"),
            ("lines", _is_span(self.lines), "(first, last), from 1; last may be None"),
            (
                "separator",
                separator == "whitespace" or (one_character and separator not in tuple('"\r\n')),
                'one character, or "whitespace"',
            ),
            ("decimal", self.decimal in (".", ","), '"." or ","'),
            ("dayfirst", isinstance(self.dayfirst, bool), "True or False"),
            ("yearfirst", isinstance(self.yearfirst, bool), "True or False"),
            ("first_year", self.first_year in range(1600, 2200), "a year such as 1925"),
            ("percent", isinstance(self.percent, bool), "True or False"),
            ("empty_rows", self.empty_rows in ("skip", "keep"), '"skip" or "keep"'),
            ("ragged", self.ragged in ("skip", "pad"), '"skip" or "pad"'),
            ("encoding", isinstance(self.encoding, str), 'a name such as "cp1251"'),
        ]:
            value = getattr(self, name)
            if value is not None and not allowed:
                raise ValueError(f"read's {name} must be {expected}, but it is {value!r:.80}.")

    @property
    def span(self) -> tuple[int, int]:
        """The first and last line to look at."""
        first, last = self.lines or (1, None)
        return first, last or MAX_BYTES

    @property
    def told_of_years(self) -> ColumnFormat:
        """What the arguments say of two-digit years. Naming the day's place puts the year last."""
        told: ColumnFormat = {} if self.first_year is None else {"first_year": int(self.first_year)}
        if self.yearfirst is not None or self.dayfirst is not None:
            told["yearfirst"] = bool(self.yearfirst)
        return told

    def refusal(
        self, cause: str, line: int | None = None, choices: Choices | None = None
    ) -> FileError:
        """The file's other sheets are offered after `choices`."""
        others = [name for name in self.sheets if name != self.sheet][:_MOST_SHEETS_OFFERED]
        choices = (choices or {}) | {f"Sheet {name}": {"sheet": name} for name in others}
        sheet = f", sheet {self.sheet!r}" if self.sheet in self.sheets else ""
        where = "" if line is None else f", {'row' if self.sheets else 'line'} {line}"
        return FileError(f"{self.name}{sheet}{where}: {cause}", choices)

    @contextmanager
    def parsing(self, kind: str) -> Iterator[None]:
        """Libraries raise almost anything for a damaged file. Within this, it is a refusal."""
        try:
            yield
        except ImportError:
            raise
        except Exception as problem:
            if str(problem).startswith((f"{self.name}:", f"{self.name},")):  # Already one.
                raise
            raise self.refusal(
                f"the {kind} file is damaged or cut short ({problem!s:.200}). Get it again."
            ) from None

    def leave_out_column(self, name: str, holds: str) -> None:
        self.warn(f"Column {name!r} holds {holds:.60}, not single values, and was left out.")

    def leave_out(self, line: int, reason: str, cells: Iterable[str | None]) -> None:
        text = " | ".join(" ".join(cell.split()) for cell in cells if cell)
        self.left_out.append(LeftOut(int(line), reason, text[:100]))

    def note(self, sentence: str, choices: Choices | None = None) -> None:
        self.choices |= choices or {}
        if sentence not in self.notes:
            self.notes.append(sentence)

    def warn(self, sentence: str, choices: Choices | None = None) -> None:
        """A note that the user must not miss, since something that may be data was set aside."""
        self.choices |= choices or {}
        self.notes.append(sentence)
        self.warnings.append(f"{self.name}: {sentence}")

    def check_size(self, rows: int, columns: int) -> None:
        if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
            raise self.refusal(
                f"{rows:,} rows by {columns:,} columns is past the limit of {MAX_CELLS:,} cells "
                f"and {MAX_COLUMNS:,} columns. Use nl.Stream for data this large."
            )


def line_choices(*spans: tuple[int, Any]) -> Choices:
    """
    >>> line_choices((1, 8), (10, None))
    {'Lines 1 to 8': {'lines': (1, 8)}, 'From line 10': {'lines': (10, None)}}
    """
    plain = [(int(first), last and int(last)) for first, last in spans]
    return {f"Lines {a} to {b}" if b else f"From line {a}": {"lines": (a, b)} for a, b in plain}


def _is_line(value: Any) -> bool:
    return isinstance(value, int) and value >= 1


def _is_span(value: Any) -> bool:
    if not isinstance(value, tuple | list) or len(value) != 2 or not _is_line(value[0]):
        return False
    return value[1] is None or (_is_line(value[1]) and value[1] >= value[0])
