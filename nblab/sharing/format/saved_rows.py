"""Chooses which tables' rows go into a file, and restores rows that were left out."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from nblab.data import Data
from nblab.data.file_source import Source, read
from nblab.data.protocols import DataSource
from nblab.data.samples import Sample
from nblab.data.switch import Switch
from nblab.data.tables.rows import Rows
from nblab.sharing.format import checksums
from nblab.sharing.format.archive import Refusal
from nblab.training.sources import AbsentData, current
from nblab.training.state import RunRecord

MOST_DATA_BYTES = 256_000_000
"""Rows that take more memory than this are left out, unless they are asked for."""


def _each(sources: Iterable[Any]) -> Iterator[Any]:
    """The sources, with each switch replaced by all of its choices."""
    for source in sources:
        yield from (source[name] for name in source) if isinstance(source, Switch) else [source]


class RowSelection:
    """Selects the tables whose rows are saved: those in use, not those that they have replaced."""

    def __init__(self, records: Iterable[RunRecord], option: bool | str) -> None:
        present: list[Any] = []
        past: list[Any] = []
        for record in records:
            changes = [entry.change for entry in record.journal]
            given = (value for each in changes if not each.path for value in each.options.values())
            waiting = (v for each in changes[record.state.entries :] for v in each.options.values())
            switches = (each.values[-1] for each in changes if each.verb == "select")
            present += _each([*record.state.config.sources.values(), *waiting])
            past += _each([*record.origin.sources.values(), *given, *switches])
        self._ever_used = set(map(id, [*past, *present]))
        self._option, self._checksum = option, cache(checksums.checksum)
        self._kept = [each for each in present if option and isinstance(each, Data)]
        distinct = {id(each.held): each for each in self._kept}.values()
        if option is True and (size := sum(map(checksums.size_of, distinct))) > MOST_DATA_BYTES:
            self._kept = []
            warnings.warn(
                f"The rows take {size / 1e6:,.0f} MB, so they are left out of the file. Give them "
                'to nl.load(path, data=…), or save with data="always".',
                stacklevel=4,
            )

    def __call__(self, data: Data) -> Data | None:
        for kept in self._kept:
            alike = all(getattr(kept, fact) == getattr(data, fact) for fact in checksums.FACTS)
            if alike and (kept.held is data.held or self._same_cells(kept, data)):
                return kept
        # A table that was never the run's own data is one that a macro or a plugin refers to.
        if self._option == "always" or (self._option and id(data) not in self._ever_used):
            self._kept.append(data)
            return data
        return None

    def _same_cells(self, a: Data, b: Data) -> bool:
        alike = (len(a), a.header, type(a.held)) == (len(b), b.header, type(b.held))
        return alike and self._checksum(a) == self._checksum(b)


def without_row_details(record: RunRecord, selection: RowSelection) -> RunRecord:
    """If the rows are left out, also drop the per-row values that would reveal them."""
    state = record.state
    data = current(state.config.sources["data"])
    at_hand = isinstance(data, Data) and state.prepared and isinstance(state.prepared.train, Rows)
    if state.prepared is None or (at_hand and selection(data) is not None):
        return replace(record, state=replace(state, learned=replace(state.learned, present=None)))
    learned = state.learned.for_a_file_without(data if at_hand else None, state.prepared)
    folds = record.out_of_fold and replace(record.out_of_fold, answers={})
    return replace(record, state=replace(state, learned=learned), out_of_fold=folds)


class RowFinder:
    """Matches tables saved without rows to those passed to `nl.load(data=…)`, by checksum."""

    def __init__(self, supplied: Any) -> None:
        listed = supplied if isinstance(supplied, list | tuple) else [supplied]
        self._supplied = [each for each in _each(listed) if each is not None]
        self._used: set[int] = set()
        self._wanted: set[str] = set()
        self._checksum = cache(checksums.checksum)
        self._problem = ""
        self._files: dict[tuple[int, str | None], Any] = {}

    def __call__(self, absent: AbsentData) -> Any:
        self._wanted.add(str(absent.checksum))
        for place, each in enumerate(self._supplied):
            rows: Any = each if isinstance(each, DataSource) else self._read(place, absent)
            if rows is not None and self._checksum(rows) == absent.checksum:
                self._used.add(place)
                return absent.filled(rows)
        return absent

    def _read(self, place: int, absent: AbsentData) -> Any:
        if (key := (place, absent.checksum)) not in self._files:
            source = absent.source
            arguments = source.arguments if isinstance(source, Source | Sample) else {}
            if "target_file" in arguments:  # The saved file must not choose a path to open.
                raise Refusal("its rows came from two files. Give data=nl.read(…, target_file=…).")
            try:
                self._files[key] = read(self._supplied[place], **arguments)
            except ValueError as problem:
                self._files[key], self._problem = None, f" {problem}"
        return self._files[key]

    def refuse_unused(self) -> None:
        for place, each in enumerate(self._supplied):
            if place not in self._used:
                if not self._wanted:
                    raise Refusal("it has its own rows. Leave data= out.")
                raise Refusal(
                    f"{each!r:.200} does not have the rows that were left out of it."
                    f"{self._problem} To train on other rows, load it without data= and then "
                    "set exp.data."
                )
