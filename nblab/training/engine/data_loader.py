"""Points the training loop at the rows: a whole table, or one block of a stream after another."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nblab.data.preparation.pipeline import Prepared
from nblab.data.tables.one_hot_matrix import OneHotMatrix, Stored, columns_of, stored_in
from nblab.data.tables.rows import Rows
from nblab.kernels.devices import Device, DeviceTable, Program
from nblab.kernels.tape import RowTable
from nblab.training.engine.divergence import Extreme
from nblab.training.engine.model import Model
from nblab.training.engine.row_order import fresh_ages, listing_of, sequence_starts

UNKNOWN = 1 << 61
"""More rows, steps or epochs than any run will see."""


def needs_review(prepared: Prepared) -> bool:
    """Whether each epoch's error is worked out in Python, as it is under a Log or in a world."""
    return prepared.preparation.target_scale is None or prepared.from_rewards


def stored_columns(prepared: Prepared) -> dict[RowTable, tuple[Stored, ...]]:
    """For each table of training rows that holds codes, which kernels make into one-hot columns."""
    rows = prepared.train
    tables: dict[RowTable, Any] = (
        {RowTable.INPUTS: rows.x, RowTable.TARGETS: rows.y} if isinstance(rows, Rows) else {}
    )
    return {name: each.columns for name, each in tables.items() if isinstance(each, OneHotMatrix)}


class _DeviceCopy(NamedTuple):
    table: np.ndarray
    device: Device
    sent: DeviceTable


class DataLoader:
    """Fills the training loop's fields that are about rows, and keeps those rows alive."""

    _device: Device

    def __init__(self, prepared: Prepared, data: Any, validation_data: Any, setup: Any) -> None:
        self.prepared = prepared
        self._sources = data, validation_data
        self._setup = setup
        self._widths = len(prepared.preparation.input_names), len(prepared.preparation.output_names)
        self.reviews = needs_review(prepared)
        self._held: dict[str, Any] = {}
        self._sent: dict[str, _DeviceCopy] = {}
        self._told: dict[str, int] = {}
        self._arranged_for: tuple[Any, ...] = ()
        self._shuffler: Program | None = None
        self._blocks: Iterator[Rows] | None = None
        self._block: Rows | None = None
        self._seen: Any = slice(None)
        self._reviewed = np.zeros(2)
        """Of a stream's epoch: the row that its squared errors are summed up to, and that sum."""
        self._limit, self._shuffle, self._seed = UNKNOWN, False, 0
        self._in_order, self._look_back = False, 0
        train = prepared.train
        self.streams = not isinstance(train, Rows)
        self.stored = stored_columns(prepared)
        self.all_rows: int | None = len(train) if isinstance(train, Rows) else train.rows
        self.open_ended = self.all_rows is None
        """Whether only asking for another block tells that a step was the epoch's last."""

    @property
    def rows(self) -> int | None:
        """In an epoch. A generator's are known only after its first."""
        return None if self.all_rows is None else min(self.all_rows, self._limit)

    @property
    def order(self) -> np.ndarray:
        """On the processor, a table's rows in the order of the last epoch that took a step."""
        return np.array(self._held["order"][self._look_back :][: self.rows])

    def arrange(
        self, model: Model, limit: int | None, shuffle: bool, validating: bool, seed: int
    ) -> None:
        """If a table is already so arranged, the training loop is only told again where it is."""
        wanted = model, limit, shuffle, validating, limit and seed
        if wanted == self._arranged_for and not self.streams:
            self._tell(**self._told)
            return
        self._arranged_for, self._told = (), {}
        self._device, schedule = model.device, model.plan.schedule
        self._in_order, self._look_back = schedule.in_order, schedule.look_back
        train, validation = self.prepared.train, self.prepared.validation
        self._limit, self._shuffle, self._seed = limit or UNKNOWN, shuffle, seed
        self._tell(validation_rows=0)
        if validation is not None and validating:
            self._point(validation, "validation_")
            self._list("counting", np.arange(len(validation)))
            self._tell(validation_rows=len(validation))
        self._tell(review=self.reviews, shuffled_for=-1)
        self.close()
        if isinstance(train, Rows):
            self._seen = np.arange(min(len(train), self._limit))
            if (
                shuffle
                and not (self.prepared.ordered or self._in_order)
                and self._limit < len(train)
            ):
                # The first rows of a sorted table would all be of one class.
                drawn = np.random.default_rng(seed).permutation(len(train))
                self._seen = np.sort(drawn[: self._limit])
            self._serve(train, 0)
            self._tell(rows=len(self._seen), shuffle=shuffle)
        self._arranged_for = wanted

    def close(self) -> None:
        """Close a stream. It is opened again at the row where the run goes on."""
        if not isinstance(train := self.prepared.train, Rows):
            if self._blocks is not None:
                self._blocks.close()  # type: ignore[attr-defined]
            self._blocks = self._block = None
            known = train.rows or UNKNOWN
            self._setup["rows"], self._setup["table_stop"] = min(known, self._limit), 0
            self._setup["shuffle"] = False

    def settle(self, row: int) -> None:
        """Add up the current block's errors ahead of a change, which may release that block."""
        self._review_block(row)

    def next_block(self, epoch: int, row: int) -> None:
        setup, train = self._setup, self.prepared.train
        assert not isinstance(train, Rows)
        self._review_block(row)
        if self._blocks is None:
            batch_size = int(setup["batch_size"])
            self._blocks = train.blocks(self._seed, epoch, row, batch_size, self._shuffle)
        try:
            if (block := next((block for block in self._blocks if len(block)), None)) is not None:
                self._seen = np.arange(min(len(block), self._limit - row))
                self._serve(block, row)
            elif row == 0:
                raise ValueError(f"The stream gave no rows for epoch {epoch + 1:,}.")
            else:
                setup["rows"] = self.all_rows = row
        except BaseException:  # No row must be skipped when the run goes on.
            self.close()
            raise

    def extremes(self) -> tuple[Extreme | None, Extreme | None]:
        """The largest prepared value among the loaded training rows, and the validation rows."""
        preparation = self.prepared.preparation
        validation = self.prepared.validation if self._setup["validation_rows"] else None
        return Extreme.among(self._block, preparation), Extreme.among(validation, preparation)

    def squares(self, row: int) -> tuple[float, float]:
        """The epoch's squared errors in the target's own units: training, then validation."""
        if self.streams:
            self._review_block(row)
            train, self._reviewed[:] = float(self._reviewed[1]), 0
        else:
            assert self._block is not None
            seen = self._counted(self._held["order"][self._look_back :][:row], "ages")
            outputs = self._received("outputs")[seen]
            train = self._squares(self._sources[0], self._block.take(seen), outputs)
        if not self._setup["validation_rows"]:
            return train, 0.0
        validation, outputs = self.prepared.validation, self._received("validation_outputs")
        assert validation is not None
        seen = self._counted(np.arange(len(validation)), "validation_ages")
        return train, self._squares(self._sources[1], validation.take(seen), outputs[seen])

    @property
    def written(self) -> list[Any]:
        """The arrays that training writes to, and `squares` will read."""
        return [self._sent["outputs"].sent.array, self._reviewed] if "outputs" in self._sent else []

    def unreviewed(self, row: int) -> dict[str, Any]:
        """What `squares` will need of the epoch so far, for a run that is saved within it."""
        if not (self.reviews and row):
            return {}
        if not self.streams:
            return {"outputs": self._received("outputs").copy()}
        self._review_block(row)
        return {"squares": float(self._reviewed[1])}

    def take_unreviewed(self, saved: dict[str, Any]) -> None:
        self._reviewed[:] = 0, float(saved.get("squares", 0))
        if "outputs" in saved and not self.streams:
            self._device.write(self._sent["outputs"].sent.array, saved["outputs"])

    def _counted(self, rows: np.ndarray, ages: str) -> np.ndarray:
        warm_up = self._setup["warm_up"]
        return rows[self._held[ages][rows] >= warm_up] if warm_up else rows

    def _review_block(self, row: int) -> None:
        """Adds one row after another, so that the sum is the same wherever it is cut."""
        if not (self.reviews and self.streams) or self._block is None:
            return
        first = int(self._setup["table_start"])
        if (done := max(int(self._reviewed[0]), first)) < row:
            seen = slice(done - first, row - first)
            rows, outputs = self._block.take(seen), self._received("outputs")[seen]
            with np.errstate(all="ignore"):
                actual, predicted = self.prepared.preparation.compare(
                    self._sources[0], rows, outputs
                )
                each = np.mean((actual - predicted) ** 2, axis=1) * outputs.shape[1]
                self._reviewed[:] = row, min(np.append(self._reviewed[1], each).cumsum()[-1], 1e300)

    def _squares(self, data: Any, rows: Any, outputs: np.ndarray) -> float:
        if not len(outputs):
            return 0.0
        with np.errstate(all="ignore"):
            actual, predicted = self.prepared.preparation.compare(data, rows, outputs)
            return min(float(np.mean((actual - predicted) ** 2)) * outputs.size, 1e300)

    def _serve(self, rows: Rows, first: int) -> None:
        self._block = rows
        if self.streams:  # It may have filled the same arrays again.
            self._sent = {name: twin for name, twin in self._sent.items() if "validation" in name}
        self._point(rows, "")
        self._list("order", self._seen)
        sequences, listed = 0, self._seen
        if self._in_order:
            self._hold("starts", starts := sequence_starts(rows.ages, len(self._seen)))
            self._hold("drawn", np.zeros_like(starts))
            sequences, listed = len(starts) - 1, np.arange(len(starts) - 1)
        self._hold("listed", listing_of(listed))
        self._shuffler = self._new_shuffler(len(listed))
        self._tell(sequences=sequences, shuffler=self._shuffler.address if self._shuffler else 0)
        self._tell(table_start=first, table_stop=first + len(self._seen))

    def _new_shuffler(self, count: int) -> Program | None:
        if self.streams or not self._shuffle:
            return None
        listed, order = self._device.send(self._held["listed"]), int(self._setup["sent_order"])
        starts = self._device.send(self._held["starts"]) if self._in_order else None
        return self._device.shuffler(listed, order, count, starts)

    def _point(self, rows: Rows, prefix: str) -> None:
        """Kernels trust these addresses, so the shapes behind them are checked here."""
        inputs, targets, outputs = (prefix + table for table in ("inputs", "targets", "outputs"))
        if self._in_order:
            self._hold(f"{prefix}ages", ages := fresh_ages(rows.ages, len(rows)))
            self._send(f"{prefix}ages", ages)
        for field, table, width in zip(
            (inputs, targets), (rows.x, rows.y), self._widths, strict=True
        ):
            if not width:  # An unsupervised net has no targets.
                continue
            if table is None or table.shape != (len(rows), width) or len(rows) >= 2**31:
                raise ValueError(f"Expected rows of {self._widths} inputs and targets, not {rows}.")
            coded = self.stored.get(RowTable.INPUTS if field == inputs else RowTable.TARGETS)
            if coded and coded != columns_of(table):
                raise ValueError(f"The categories of {rows} are not those of the training rows.")
            self._send(
                field, np.ascontiguousarray(stored_in(table) if coded else table, np.float32)
            )
        if self.reviews:  # Those of an unfinished epoch are kept.
            shape = len(rows), self._widths[1]
            fits = outputs in self._sent and self._held[outputs].shape == shape
            self._send(outputs, self._received(outputs) if fits else np.zeros(shape, np.float32))

    def _list(self, field: str, rows: np.ndarray) -> None:
        """A gather may look back from the first row, so the list starts before its address."""
        self._hold(field, instructions := listing_of(rows, self._look_back))
        self._send(field, instructions)
        self._tell(**{n: self._told[n] + 4 * self._look_back for n in (field, f"sent_{field}")})

    def _send(self, field: str, table: np.ndarray) -> None:
        """A table already on the device stays there, so changing a setting copies no rows."""
        there = self._sent.get(field)
        if not (there and there.table is table and there.device.name == self._device.name):
            there = self._sent[field] = _DeviceCopy(table, self._device, self._device.send(table))
        self._held[field] = table
        self._tell(**{f"sent_{field}": there.sent.address})

    def _received(self, field: str) -> np.ndarray:
        _, device, sent = self._sent[field]
        return device.receive(sent)

    def _hold(self, field: str, array: np.ndarray) -> None:
        self._held[field] = array
        self._tell(**{field: array.ctypes.data})

    def _tell(self, **fields: int) -> None:
        self._told |= fields
        for name, value in fields.items():
            self._setup[name] = value
