"""Matches rows by their cells, after a table has been sorted, cut, extended or edited."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.tables.cell_encoding import from_frame, kind_of, plain_label
from nblab.data.tables.feature_table import Array

KeyColumns = Mapping[str, "pd.Series[Any]"]
"""The columns by which rows are matched."""

_GROUPS = 8  # Of columns. An edited row is known by all the groups but one.
_CONTEXT = 16  # Rows. Where values recur, a row of a series is known by those beside it.
_ROWS_TO_JUDGE_BY = 2000
_COLUMNS_TO_SCREEN_BY = 8
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mixed(bits: Array) -> Array:
    """SplitMix64's last step. Files hold its results, so it is written out and never changes."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def _as_numbers(column: "pd.Series[Any]") -> Array:
    """Equal for cells that mean the same, whatever their type. Text becomes its checksum."""
    name = str(column.name)
    if (kind := kind_of(column, "inputs")) == "category":
        codes, labels = pd.factorize(column)
        plain = map(plain_label, labels)
        numbers = [zlib.crc32(x.encode(errors="replace")) if type(x) is str else x for x in plain]
        values = np.array([*numbers, np.nan], np.float64)[codes]
    else:
        values = from_frame("inputs", column.to_frame(name), [name], {name: kind}).values[:, 0]
    # A trip through float32 or a text file changes the last digits of a fraction.
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.where(values == np.floor(values), values, values.astype(np.float32))
    return np.where(np.isnan(values), np.nan, rounded + 0.0)


def _hashes(table: KeyColumns, name: str) -> Array:
    salt = np.uint64(zlib.crc32(name.encode(errors="replace")))
    return _mixed(_as_numbers(table[name]).view(np.uint64) + salt)


def row_keys(table: KeyColumns, names: Sequence[str]) -> Array:
    """64 bits for each row, equal for rows that agree in these columns."""
    keys = _hashes(table, names[0])
    for name in names[1:]:
        keys += _hashes(table, name)
    return keys


def numbered(keys: Array) -> Array:
    """With rows that recur told apart by how many like them came before."""
    if pd.Index(keys).is_unique:
        return keys
    before = pd.Series(keys).groupby(keys, sort=False).cumcount().to_numpy(np.uint64)
    return np.asarray(keys + before * _GOLDEN)


def in_context(keys: Array) -> Array:
    """Each row's key with those of the rows before it mixed in."""
    span = 1
    while span < _CONTEXT:
        earlier = np.zeros_like(keys)
        earlier[span:] = keys[:-span]
        keys, span = _mixed(keys + _mixed(earlier + _GOLDEN)), 2 * span
    return keys


def chance_of_a_duplicate(table: KeyColumns, names: Sequence[str]) -> float:
    """How likely a fresh row is to equal one of these, if the columns are independent.

    >>> round(chance_of_a_duplicate({"a": pd.Series([0, 0, 1, 1])}, ["a"]), 2)
    1.33
    """
    chance = rows = float(len(table[names[0]]))
    for name in names:
        column = table[name].iloc[:: 1 + int(rows) // _ROWS_TO_JUDGE_BY]
        counts = np.unique(_as_numbers(column), return_counts=True)[1]
        chance *= int(counts @ (counts - 1)) / max(1, len(column) * (len(column) - 1))
        if not chance:
            break
    return chance


def needs_context(series: KeyColumns, names: Sequence[str]) -> bool:
    """Whether the rows of a series with no dates are too alike to be known one by one."""
    return len(names) < 2 or chance_of_a_duplicate(series, names) > 0.001


def same_rows(
    old: KeyColumns,
    new: KeyColumns,
    identifiers: tuple[KeyColumns, KeyColumns],
    *,
    by_context: bool,
) -> Array:
    """For each new row, the position of the old row that it is, or -1. None is taken twice.

    The old and new `identifiers` settle it between rows that are otherwise the same.
    """
    names = list(old)
    found = np.full(len(new[names[0]]), -1)
    free = np.ones(len(old[names[0]]), bool)
    for old_keys, new_keys in _candidate_keys(old, new, identifiers, by_context):
        ours, theirs = np.flatnonzero(found < 0), np.flatnonzero(free)
        places = pd.Index(numbered(old_keys[theirs])).get_indexer(
            pd.Index(numbered(new_keys[ours]))
        )
        found[ours[places >= 0]] = theirs[places[places >= 0]]
        free[found[found >= 0]] = False
        if found.min() >= 0 or not free.any():
            return found
    if len(found) == len(free) and (found < 0).mean() > 0.5 and _are_correlated(old, new, names):
        return np.arange(len(found))
    return found


def _candidate_keys(
    old: KeyColumns, new: KeyColumns, identifiers: tuple[KeyColumns, KeyColumns], by_context: bool
) -> Iterator[tuple[Array, Array]]:
    """Keys for both tables: by all the columns, and then by fewer, if those still suffice."""
    names = list(old)
    groups = [names[first::_GROUPS] for first in range(min(_GROUPS, len(names)))]
    parts = [(row_keys(old, group), row_keys(new, group)) for group in groups]
    whole = np.sum([part[0] for part in parts], axis=0), np.sum([part[1] for part in parts], axis=0)
    if by_context:
        yield in_context(whole[0]), in_context(whole[1])
        yield in_context(whole[0][::-1])[::-1], in_context(whole[1][::-1])[::-1]
        return
    if which := list(identifiers[0]):
        yield whole[0] + row_keys(identifiers[0], which), whole[1] + row_keys(identifiers[1], which)
    yield whole
    fewer = [(whole[0] - ours, whole[1] - theirs) for ours, theirs in parts if len(parts) > 1]
    # With several columns rewritten, one of measurements may be all that is left to go by.
    fewer += [part for part in parts if len(parts) > 2 and _shared(*part) > 0.5]
    distinct = len(pd.unique(whole[0]))
    yield from (keys for keys in fewer if len(pd.unique(keys[0])) >= 0.98 * distinct)


def _shared(first: Array, second: Array) -> float:
    """The share of the shorter one's values that the other has too."""
    fewer, more = sorted((first, second), key=len)
    return float(pd.Index(fewer).isin(more).mean())


def _are_correlated(old: KeyColumns, new: KeyColumns, names: list[str]) -> bool:
    """Whether most columns keep their rank order, as they do after a change of units."""
    judged = names[:: 1 + len(names) // 32]
    alike = 0
    for name in judged:
        a, b = (pd.Series(_as_numbers(each[name][:_ROWS_TO_JUDGE_BY])) for each in (old, new))
        varies = a.nunique() > 1 and b.nunique() > 1
        alike += a.equals(b) or (varies and abs(a.rank().corr(b.rank())) > 0.95)
    return alike > len(judged) / 2


def copies(known: KeyColumns, other: KeyColumns, *, by_context: bool) -> Array:
    """Which rows of `other` equal one of `known` in every column."""
    names = list(known)
    if by_context:
        ours, theirs = row_keys(known, names), row_keys(other, names)
        forward = pd.Index(in_context(theirs)).isin(in_context(ours))
        return forward | pd.Index(in_context(theirs[::-1])).isin(in_context(ours[::-1]))[::-1]
    # Few rows agree even in a few columns, so most are spared a look at all of a wide table.
    found = np.ones(len(other[names[0]]), bool)
    few = names[len(names) // 16 :: 1 + len(names) // _COLUMNS_TO_SCREEN_BY]
    for columns in [few, names] if len(few) < len(names) else [names]:
        ours, theirs = row_keys(known, columns), row_keys(other, columns)
        found[found.copy()] = there = pd.Index(theirs).isin(ours)
        if not there.any():
            break
        if columns is few:
            here = pd.Index(ours).isin(theirs)
            known = {name: known[name][here] for name in names}
            other = {name: other[name][there] for name in names}
    return found
