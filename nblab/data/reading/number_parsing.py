"""Numbers as people write them: 1.234,5 or $1,234.50 or $(12) or 12 %."""

import re
from dataclasses import dataclass
from itertools import compress
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nblab.data.reading.cell_kinds import (
    AMBIGUOUS_NUMBER,
    CURRENCY,
    FLAGGED,
    MISSING_NUMBER,
    UNIT,
    ZERO_AMOUNT,
)
from nblab.data.reading.grid import Cells, Mask, as_text, factorized, mask, matches
from nblab.data.tables.column_formats import MULTIPLES, SCALES, ColumnFormat

Floats = NDArray[np.float64]

_IN_DOUBT = rf"{AMBIGUOUS_NUMBER}|\d{{4}}\.[01]\d"  # The second may be a year and a month.
_PARTS = (
    rf"^(?P<sign>[-+(]?)(?P<before>{CURRENCY}?) *(?P<inner>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,]|[ '’]\d{3})*(?:[eE][-+]?\d+)?)"
    rf"(?P<end>[-)]?)(?P<after> *{UNIT}|[kKMBT]| \pL+)?(?P<close>\)?) ?(?P<star>[*#†]*)$"
)


def shown_decimal(cells: list[str]) -> str | None:
    """The decimal sign, if these are plain numbers and one of them leaves no doubt of it.

    >>> shown_decimal(["1,234", "0,5", ""]), shown_decimal(["1.234", "5"])
    (',', None)
    """
    cells = [cell for cell in cells if cell not in MISSING_NUMBER]
    for sign in ".,":
        plain = all(re.fullmatch(rf"-?\d*[{sign}]?\d*([eE][-+]?\d+)?", cell) for cell in cells)
        if plain and any(sign in cell and not re.fullmatch(_IN_DOUBT, cell) for cell in cells):
            return sign
    return None


def cast(cells: Cells, kind: Any) -> Any:
    """The cells as `kind`, or None unless they all are. Failing is slow, so a few go first."""
    try:
        cells[:50].cast(kind)
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


def plain_numbers(cells: Cells) -> NDArray[Any] | None:
    """The cells if every one is a number as programs write them; gaps are NaN."""
    numbers = cast(cells, pa.int64())
    if numbers is None:
        numbers = cast(cells, pa.float64())
    if numbers is None:
        return None
    return np.require(np.asarray(numbers), requirements="W")


def are_codes(cells: Cells) -> bool:
    """Whether reading these whole numbers as numbers would lose leading zeros or last digits."""
    longest = pc.max(pc.binary_length(cells)).as_py() or 0
    if longest < 3:
        return False
    if longest > 15 and matches(cells, r"\d{16,}").any():
        return cells.null_count > 0 or cast(cells, pa.int64()) is None
    zeros = cells.filter(pc.starts_with(cells, "0"))
    return bool(matches(zeros, r"0[\dxX][\dA-Fa-f]+").any())


@dataclass
class TwoReadings:
    """A column parsed under both of two `conventions`, with a gap wherever one cannot read it."""

    conventions: ClassVar[tuple[Any, Any]]
    first: NDArray[Any]
    second: NDArray[Any]

    @property
    def readable(self) -> Mask:
        return np.asarray(~(np.isnan(self.first) & np.isnan(self.second)))

    @property
    def ambiguous(self) -> Mask:
        """Cells such as 1.234 or 01/02/2024, which have a different value each way."""
        return (self.first < self.second) | (self.first > self.second)

    @property
    def needed(self) -> set[Any]:
        """The conventions that some cell cannot be read without."""
        first, second = ~np.isnan(self.first), ~np.isnan(self.second)
        return set(compress(self.conventions, ((first > second).any(), (second > first).any())))

    def read(self, convention: Any) -> NDArray[Any]:
        """Ambiguous cells follow `convention`; the others have only one meaning."""
        pair = self.first, self.second
        chosen, other = pair if convention == self.conventions[0] else pair[::-1]
        return np.where(np.isnan(chosen), other, chosen)


@dataclass
class ParsedNumbers(TwoReadings):
    """With a decimal point, and with a decimal comma."""

    conventions = (".", ",")
    unit: str = ""
    multiples: bool = False
    """Whether some cell has a K, an M or the like that multiplies it."""
    flagged: bool = False
    """Whether some cell has a footnote mark or a flag, which is left out."""


def parse_numbers(cells: Cells, like: ColumnFormat | None = None) -> ParsedNumbers:
    """The cells as numbers. `like` is how the column was read in the training file.

    >>> numbers = parse_numbers(pa.array(["123.907", "9,07", "(1 200)", "many"]))
    >>> numbers.needed, numbers.read(",").tolist()
    ({','}, [123907.0, 9.07, -1200.0, nan])
    """
    if cells.type == pa.float64():
        return ParsedNumbers(np.asarray(cells), np.asarray(cells))
    distinct, where = factorized(as_text(cells))
    found = pc.extract_regex(_tidy(distinct), _PARTS)
    part = {field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type}
    signs = pc.binary_join_element_wise(part["sign"], part["inner"], part["end"], part["close"], "")
    factor = np.where(matches(signs, r"-|\(\)"), -1.0, np.where(matches(signs, r"\+?"), 1, np.nan))
    uses = np.bincount(where, minlength=len(distinct) + 1)[:-1] * mask(found.is_valid())
    point, comma = (_digits(part["digits"], *signs) for signs in (".,", ",."))
    after, like = pc.utf8_trim(part["after"], " "), like or {}
    flags = _flags(part["after"], uses)
    multiples = _multiples(after, np.fmin(point, comma), uses, like)
    after = pc.if_else(pa.array(flags | (multiples > 1)), "", after)
    units = pc.binary_join_element_wise(part["before"], after, "")
    unit, in_unit = _one_unit(units, part["digits"], uses, like)
    whole = 100 if unit == "%" else 1  # As in a workbook, so that its CSV gives the same numbers.
    factor *= np.where(in_unit, multiples, np.nan)
    point, comma = (np.append(each * factor / whole, np.nan)[where] for each in (point, comma))
    flagged = flags.any() or matches(part["star"], ".+").any()
    return ParsedNumbers(point, comma, unit, bool((multiples > 1).any()), bool(flagged))


def _tidy(cells: Cells) -> Cells:
    """With one spelling for footnote marks, digits, spaces, the minus sign and zero."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring_regex(cells, "[⁰¹²³⁴-⁹]+$", "*")
        cells = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), "[−–]", "-")
    zero = pc.match_substring_regex(cells, f"^(?:{ZERO_AMOUNT})$")
    return pc.replace_with_mask(cells, zero, pc.replace_substring(cells.filter(zero), "-", "0"))


def _digits(digits: Cells, decimal: str, thousands: str) -> Floats:
    group = f"[{thousands} '’]"
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    whole = whole if decimal == "." else whole.rpartition("|")[0]  # The last form is India's.
    valid = matches(digits, rf"(?:{whole})(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?")
    bare = pc.replace_substring(pc.replace_substring_regex(digits, group, ""), decimal, ".")
    valid &= matches(bare, r"\.?\d.*")
    return np.asarray(pc.if_else(pa.array(valid), bare, "nan").cast(pa.float64()))


def _flags(after: Cells, uses: NDArray[np.int64]) -> Mask:
    """Which cells end in a flag. A unit would be in every cell, and the same in each."""
    flags = matches(after, FLAGGED)
    others = set(pc.unique(after.filter(pa.array(~flags & (uses > 0)))).to_pylist())
    kinds = set(pc.unique(after.filter(pa.array(flags))).to_pylist())
    no_unit = (len(kinds) > 1 and " s" not in kinds) or kinds <= {" b", " e", " p", " u"}
    return flags & (others == {""} or (not others and no_unit))


def _multiples(after: Cells, sizes: Floats, uses: NDArray[np.int64], like: ColumnFormat) -> Floats:
    """Each cell's factor: 1000 for a K, if the column shows that K is not kelvin, nor M molar.

    It does so with different letters, or with bare numbers that reach up to those with a letter.
    """
    which = np.asarray(pc.index_in(after, pa.array(list(MULTIPLES))).fill_null(-1))
    factors: Floats = np.array([*MULTIPLES.values(), 1.0])[which]
    lettered, bare = (factors > 1) & (sizes > 0), matches(after, "") & (uses > 0)
    if not lettered.any() or like.get("multiples"):
        return factors
    near = (sizes * factors)[lettered].min() < 100 * np.nan_to_num(sizes[bare]).max(initial=0)
    shown = near or len(set(factors[lettered])) > 1 or (which == 0).any()  # A small k is no unit.
    fractions = (sizes % 1 > 0).any()  # Without any, 3B is more likely a seat.
    expected = like.get("kind") == "number"
    return factors if shown and (fractions or expected) else np.ones(len(factors))


def _one_unit(
    units: Cells, digits: Cells, uses: NDArray[np.int64], like: ColumnFormat
) -> tuple[str, Mask]:
    """The column's unit, and which cells are in it."""
    coded = pc.dictionary_encode(pc.replace_substring_regex(units, r"(\pL{3})s$", r"\1"))
    names, which = coded.dictionary.to_pylist(), np.asarray(coded.indices)
    counts = dict(zip(names, np.bincount(which, uses, len(names)), strict=True))
    if like.get("kind") != "number" and not matches(digits, r".*[.,].*").any():
        counts = {name: count for name, count in counts.items() if name not in MULTIPLES}
    unit = max(counts, key=lambda name: (counts[name], name), default="")
    # Money may go without its sign, and so may a unit that the training rows had, unless it scales.
    known = {like.get("unit")} - {"", *SCALES}
    optional = [name for name in names if re.fullmatch(CURRENCY, name) or name in known]
    allowed = [unit]
    if len(optional) == 1 and unit in ("", *optional):
        unit, allowed = optional[0], ["", *optional]
    in_unit = np.isin(names, allowed)[which]
    return unit, in_unit | (matches(digits, "0") & matches(units, ""))
