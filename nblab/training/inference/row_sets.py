"""Finds the prepared rows that are meant by "train", "validation", "test" or a table."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from nblab.data import Data
from nblab.data.learned_rows import on_learned_rows
from nblab.data.preparation.pipeline import Prepared
from nblab.data.streams.block_reader import BlockReader
from nblab.data.tables.rows import Rows
from nblab.options import check
from nblab.training.sources import AbsentData, current
from nblab.training.trainer import Trainer
from nblab.user_warnings import warn


class ScoredTest(NamedTuple):
    source: Any
    prepared: Prepared
    rows: Rows
    """Without any that the net has learned, unless it has learned them all."""
    all_learned: bool


class RowSets:
    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._test: ScoredTest | None = None

    def blocks(self, data: Any) -> Iterator[tuple[Any, Rows]]:
        """Each block of the rows, with the data that they come from. A table is one block."""
        _, built = self._trainer.model, self._trainer.built
        prepared = self._trainer.prepared
        if data is None:
            data = "train" if prepared.validation is None else "validation"
        source = current(data)
        rows: Any = data if isinstance(data, Rows) else None
        if isinstance(data, str):
            check("evaluate", "data", data, choices=["train", "validation", "test"])
            source, rows = {
                "train": (built.request.data, prepared.train),
                "validation": (built.request.validation_data, prepared.validation),
                "test": (current(self._trainer.sources["test"]), None),
            }[data]
            if source is None or (data == "validation" and rows is None):
                raise ValueError(f"This experiment has no {data} rows. Make it with {data}=….")
            rows = self.test().rows if data == "test" else rows
        rows = prepared.preparation.rows(source) if rows is None else rows
        if isinstance(rows, BlockReader) and rows.stand_in:
            rows = rows.stand_in
        if isinstance(rows, Rows):
            yield source, rows
        else:
            with closing(rows.blocks(0, 0, 0, 1, False)) as blocks:
                yield from ((source, block) for block in blocks)

    def first_block(self, data: Any) -> tuple[Any, Rows]:
        with closing(self.blocks(data)) as blocks:  # type: ignore[type-var]
            return next(blocks)

    def test(self) -> ScoredTest:
        trainer = self._trainer
        prepared, test = trainer.prepared, current(trainer.sources["test"])
        if self._test is not None and self._test.source is test and self._test.prepared is prepared:
            return self._test
        rows, learned = prepared.preparation.rows(test), np.zeros(1, bool)
        if isinstance(test, Data) and prepared.split is not None and prepared.split.checks_test:
            data = current(trainer.config.sources["data"])
            at_hand = isinstance(data, Data) and not isinstance(prepared.train, AbsentData)
            read = prepared.preparation.layout.as_trained(test, labelled=True)
            learned = trainer.built.learned.among(read, data if at_hand else None, prepared)
            learned = learned[rows.index]
        if learned.all():
            warn(f"All {len(rows):,} test rows are training rows too, and are scored as such.")
        elif learned.any():
            warn(on_learned_rows(int(learned.sum()), len(rows), "test"))
            rows = rows.take(np.flatnonzero(~learned))
        self._test = ScoredTest(test, prepared, rows, bool(learned.all()))
        return self._test
