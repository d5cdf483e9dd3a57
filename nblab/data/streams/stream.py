"""`Stream`: rows that are read as training goes."""

import copy
import os
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from nblab.data.dataset import Data, as_plugin, chained_code, checked_scale, in_brief
from nblab.data.plugins import Balance, Filter, Plugin
from nblab.data.preparation.pipeline import Prepared
from nblab.data.protocols import RowSource
from nblab.data.splitting.holdout import Split
from nblab.data.splitting.stratified import random_for
from nblab.data.streams import generators, stream_split
from nblab.data.streams.block_reader import BlockReader
from nblab.data.streams.spool import SpoolStore
from nblab.data.streams.stores import ArrayStore, Chunk, NamedStore, Store
from nblab.data.streams.window_store import WindowStore
from nblab.data.tables.conversion import Arrays
from nblab.data.tables.feature_table import Array
from nblab.data.tables.row_errors import rows_are
from nblab.data.tables.rows import warn_of_missing_targets
from nblab.options import check
from nblab.user_warnings import warn

_whole_number = partial(check, "Stream", kind=int, range=(1, None))


class Stream:
    """Data too large for memory. An experiment takes it wherever it takes a `Data`.

    `source` is one of:

    - an array, a memory map or the path of a .npy file, with its targets in `y` likewise;
    - a Parquet file, a folder of them or a list, with `target` and `inputs` as for `Data`;
    - a generator or generator function, yielding `(x, y)` rows or batches, dicts or DataFrames.

    Parquet and generators are read once, into a temporary file in `folder`. With `rows`, the
    generator is endless instead: each epoch takes that many new rows and none is stored.

    >>> Stream(np.zeros((1000, 3)), np.arange(1000))
    <Stream: 1,000 rows, 'x0', 'x1', 'x2' -> 'y'>
    """

    def __init__(
        self,
        source: Any,
        y: Any = None,
        *,
        target: Any = None,
        inputs: Any = None,
        scale: str | None = "auto",
        rows: int | None = None,
        folder: str | Path | None = None,
    ) -> None:
        self.scale = checked_scale(scale)
        self.plugins: tuple[Plugin, ...] = ()
        self._choice = {"target": target, "inputs": inputs}
        named = {**self._choice, "rows": rows, **({"scale": None} if scale is None else {})}
        self._call = _call("nl.Stream", {"source": source, "y": y}, named)
        if rows is not None:
            rows = _whole_number("rows", rows)
        self._open = _opener(source, y, target, rows, folder)
        self._start()

    @classmethod
    def windows(
        cls,
        frames: Any,
        taps: int,
        ahead: int | Sequence[int] = 1,
        *,
        target: Any = None,
        times: Any = None,
        step: Any = None,
        veto: Any = None,
        scale: str | None = "auto",
    ) -> Self:
        """Each run of `taps` frames, paired with the target `ahead` frames after the last.

        `frames` is (time, ...), as an array, a memory map or a .npy path. `target` is an array with
        an entry for each frame, or a function from a frame to its answers; by default it is the
        frame itself. Several `ahead` give their targets side by side. A dict of frames gives named
        inputs, which share one scale.

        A window is skipped if it starts at a time in `veto`, or if it or its targets lie across a
        gap in `times`: over 1.5 times `step`, which is by default the median step.

        >>> len(Stream.windows(np.arange(7.0), taps=2, times=[0, 1, 2, 3, 10, 11, 12], veto=[1]))
        2
        """
        taps = _whole_number("taps", taps)
        leads = [_whole_number("ahead", lead) for lead in np.ravel(ahead).tolist() or [ahead]]
        named = {"taps": taps, "ahead": ahead, "target": target, "times": times, "step": step}
        named |= {"veto": veto, **({"scale": None} if scale is None else {})}
        store = partial(WindowStore, frames, taps, leads, target, times, step, veto)
        stream = cls(_Opener(store), scale=scale)
        stream._call = _call("nl.Stream.windows", {"frames": frames}, named)
        return stream

    def _start(self) -> None:
        self.store = self._open()
        if not self.store.rows:
            raise ValueError("The stream has no rows.")
        self._head = self._data(np.arange(min(self.store.rows, 2)))

    @property
    def inputs(self) -> list[Hashable]:
        return self._head.inputs

    @property
    def targets(self) -> list[Hashable]:
        return self._head.targets

    @property
    def target_names(self) -> list[str]:
        return self._head.target_names

    def __len__(self) -> int:
        return self.store.rows

    def __or__(self, plugin: Plugin | Callable[..., Any]) -> Self:
        return self.with_plugins(*self.plugins, plugin)

    def with_plugins(self, *plugins: Plugin | Callable[..., Any]) -> Self:
        """The same rows with this chain in place of the present one."""
        new = copy.copy(self)
        new.plugins = tuple(map(as_plugin, plugins))
        _refuse_unstreamable(new.plugins)
        return new

    def reload(self) -> Self:
        """The source opened again. A generator object cannot be, and keeps the rows it gave."""
        new = copy.copy(self)
        new._start()
        return new

    def sample(self, rows: int | None = None) -> Data:
        """Rows from all over the stream, with its chain, to look at or to explore."""
        count = (
            stream_split.sample_size(self.store) if rows is None else _whole_number("rows", rows)
        )
        if self.store.endless:
            return self._data(np.arange(min(count, 2 * stream_split.sample_size(self.store))))
        return self._data(stream_split.spread(0, len(self), count, random_for("preview", 0)))

    def treatment(self, *, classes: bool = False) -> pd.DataFrame:
        """What is done to each column, judging by a sample."""
        return self.sample().treatment(classes=classes)

    def for_scoring(self) -> Chunk:
        sample = self.sample()
        if len(sample) < len(self):
            warn(
                f"Only {len(sample):,} of the stream's {len(self):,} rows are scored, taken from "
                "all over it."
            )
        return sample.held

    def prepare(
        self,
        validation: Any = "auto",
        seed: int = 0,
        *,
        split: Any = None,
        **requirements: Any,
    ) -> Prepared:
        """As `Data.prepare`, with the chain fitted on a sample of the training rows."""
        _refuse_unstreamable(self.plugins)
        if requirements.get("ordered"):
            raise ValueError(
                "A stream cannot be taken in order. Use nl.Stream.windows, or nl.Data."
            )
        separate = isinstance(validation, RowSource)
        parts = stream_split.split_stream(
            self.store, 0 if separate else validation, bool(self.targets), seed, split
        )
        if not separate:
            validation = self._data(parts.validation) if len(parts.validation) else 0
        with (
            warnings.catch_warnings(),
            rows_are(parts.sample, None if separate else parts.validation),
        ):
            # The samples' rows with no target are told of below, for the stream as a whole.
            warnings.filterwarnings("ignore", "[0-9,]+ of [0-9,]+ rows are left out")
            sample = self._data(parts.sample)
            fitted = sample.prepare(validation, seed, one_source=not separate, **requirements)
        # Rows that the sample's notes number are not the stream's.
        told = [n for n in fitted.notes if n.startswith("Column") and "counting from" not in n]
        notes = [*self.store.notes, *told]
        notes += [parts.note] if parts.note else []
        if parts.unlabelled:
            notes.append(
                warn_of_missing_targets(parts.unlabelled, len(self), list(map(str, self.targets)))
            )
        held = fitted.validation
        if held is not None and not separate:
            held = replace(held, index=parts.validation[held.index])
        filtered = any(isinstance(plugin, Filter) for plugin in self.plugins)
        rows = None if filtered else parts.rows
        train = BlockReader(self.store, fitted.preparation, parts, rows)
        train.stand_in = fitted.train if self.store.endless else None
        held_out = Split(
            len(self),
            parts.validation[: 0 if self.store.endless else None],
            trained_until=parts.count,
            kept_sides=parts.kept_sides,
        )
        doubts = [note for note in fitted.warnings if note in told]
        return Prepared(train, held, fitted.preparation, notes, False, held_out, doubts)

    def goes_on_from(self, other: "Stream") -> bool:
        """Whether it has the same rows at the same positions, to judge by its first."""
        return self.store is other.store or self._head.frame.equals(other._head.frame)

    def code(self) -> str:
        """The Python that makes this stream. What is in memory goes by its argument's name."""
        return chained_code(self._call, self.plugins)

    def _data(self, positions: Array) -> Data:
        store = self.store
        held = None if isinstance(store, NamedStore) else store.read(positions)
        if isinstance(store, NamedStore):
            data = Data(*store.parts(positions), scale=self.scale)
        elif isinstance(held, Arrays):
            data = Data(held.x, held.y, scale=self.scale)
            data.row_shape, data.named_shapes = store.row_shape, store.named_shapes
            # The columns of a series of plain rows may have different units.
            axes = len(store.row_shape or ()) - isinstance(store, WindowStore)
            data.one_scale = axes > 1 or store.named_shapes is not None
        else:
            data = Data(held, **self._choice, scale=self.scale)
        if not isinstance(held, pd.DataFrame) and any(
            value is not None for value in self._choice.values()
        ):
            raise ValueError(
                "target= and inputs= choose columns of a table, but this stream holds arrays. "
                "Give the inputs as x and the targets as y; a slice such as x[:, :5] is no copy."
            )
        data.plugins = self.plugins
        return data

    def __repr__(self) -> str:
        rows = f"{len(self):,} {'new rows an epoch' if self.store.endless else 'rows'}"
        return f"<Stream: {rows}, {in_brief(self._head, self.plugins)}>"


class _Opener(partial[Store]):
    """A call that opens a store, told apart from a generator function by its type."""


def _opener(source: Any, y: Any, target: Any, rows: int | None, folder: Any) -> Callable[[], Store]:
    if isinstance(source, _Opener):
        return source
    files = generators.parquet_files(source)
    start, repeatable = generators.as_generator(source), not isinstance(source, Iterator)
    if rows is not None and start is None:
        raise ValueError("Stream's rows= is for a generator that never ends. Leave it out.")
    if files is None and start is None:
        if isinstance(source, pd.DataFrame | Data):
            raise ValueError("These rows are in memory already: use nl.Data, not nl.Stream.")
        named = isinstance(source, Mapping) or isinstance(y, Mapping)
        return lambda: (NamedStore if named else ArrayStore)(source, y)
    if y is not None:
        raise ValueError(
            "Stream's y goes with an array. Name a table's target with target=, or yield (x, y)."
        )
    if files is not None:
        return lambda: SpoolStore(generators.parquet_chunks(files), target, folder)

    def open_generator() -> Store:
        assert start is not None
        if rows is None:
            return SpoolStore(generators.chunks(start()), target, folder)
        return generators.EndlessStore(start, repeatable, rows)

    return open_generator if repeatable else cache(open_generator)


def _refuse_unstreamable(plugins: Sequence[Plugin]) -> None:
    for plugin in plugins:
        if plugin.series:
            raise ValueError(
                f"{plugin!r} needs the rows in order, but a stream is read in shuffled blocks. "
                "For a series, use nl.Stream.windows(frames, taps)."
            )
        if isinstance(plugin, Balance):
            raise ValueError(
                "Balance needs all the training rows at once, which a stream cannot give. "
                "Repeat or skip rows in a generator instead."
            )


def _call(function: str, positional: dict[str, Any], named: dict[str, Any]) -> str:
    def typed(name: str, value: Any) -> str:
        if isinstance(value, os.PathLike):
            return repr(os.fspath(value))
        if isinstance(value, list | tuple) and len(value) <= 100:
            items = [typed(name, item) for item in value]
            return name if name in items else f"[{', '.join(items)}]"
        if value is None or type(value) in (str, int, float):
            return repr(value)
        return str(getattr(value, "__name__", name))

    words = [typed(name, value) for name, value in positional.items() if value is not None]
    words += [
        f"{name}={typed(name, value)}"
        for name, value in named.items()
        if value is not None or name == "scale"
    ]
    return f"{function}({', '.join(words)})"
