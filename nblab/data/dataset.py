"""`Data`: a table, the role of each column, and a chain of plugins."""

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from nblab.data.messages import listed
from nblab.data.plugins import Apply, Plugin, Windows
from nblab.data.preparation import previews
from nblab.data.preparation.diagnostics import briefly
from nblab.data.preparation.fitting import Fitting
from nblab.data.preparation.pipeline import Preparation, Prepared
from nblab.data.preparation.requirements import Requirements
from nblab.data.protocols import FileOrigin, Origin
from nblab.data.splitting.holdout import SplitRule
from nblab.data.tables import conversion
from nblab.data.tables.column_formats import ColumnFormats, requested_formats, with_inferred
from nblab.data.tables.conversion import Arrays
from nblab.data.tables.named_arrays import array_of
from nblab.display import Shown

_AS_IT_IS: Any = object()


class Data(Shown):
    """Rows to learn from: `Data(x, y)` for arrays, `Data(frame, target=...)` for a DataFrame.

    `target` and `inputs` take names or positions. The inputs are by default all the other columns,
    less any identifiers. Text, dates and gaps are always made usable; `scale=None` feeds numbers
    as they are. The rows are copied, so changing yours has no effect until `reload`.

    `x` and `y` may be dicts of named arrays. `sequences` says that the table holds several series:
    it is a column's name, the length of each, or an id for each row.

    >>> Data({"size": [1, 2, 3], "kind": ["a", "b", "a"]}, target="kind")
    <Data: 3 rows, 'size' -> 'kind'>
    """

    def __init__(
        self,
        x: Any,
        y: Any = None,
        *,
        target: Any = None,
        inputs: Any = None,
        scale: str | None = "auto",
        sequences: Any = None,
        source: Origin | None = None,
    ) -> None:
        self.scale = checked_scale(scale)
        self.source = source
        self.plugins: tuple[Plugin, ...] = ()
        if isinstance(y, str) and target is None:
            y, target = None, y
        self.original_rows = (x, y)
        if y is not None and target is not None:
            raise ValueError("Data takes y or target=, but it was given both. Leave one out.")
        self._given_targets = self._take(x, y)
        if not len(self) or not self.header:
            raise ValueError(
                f"Data needs rows and columns, but it has {len(self)} and {len(self.header)}."
            )
        self._given_sequences = sequences
        self.sequences = self._take_sequences(sequences)
        self._assign(self._given_targets if target is None else target, inputs)

    def _take(self, x: Any, y: Any) -> list[Hashable]:
        """Copy the rows, and return the names that `y` has among them."""
        self.held: pd.DataFrame | Arrays
        self._frame: pd.DataFrame | None = None
        frame = conversion.as_frame(x)
        self.named = frame is not None
        y_has_names = isinstance(y, Mapping)
        self.flat = y is None or self.named or y_has_names or conversion.as_array(y, "y").ndim == 1
        self.row_shape: tuple[int, ...] | None = None
        """The shape each row had, if it was an image or the like and has been laid out flat."""
        self.one_scale = False
        self.named_shapes: dict[str, tuple[int, ...]] | None = None
        if frame is None:
            array = conversion.as_array(x, "x")
            self.row_shape = array.shape[1:] if array.ndim > 2 else None
            matrix = conversion.as_matrix(array)
            self.one_scale = array.ndim > 2
            if conversion.is_numeric(matrix) and not y_has_names:
                y = None if y is None else conversion.as_targets(y, len(matrix)).copy()
                self.held = Arrays(conversion.as_floats(matrix, copy=True), y)
                self.header: list[Hashable] = [*self.held.inputs, *self.held.targets]
                return list(self.held.targets)
        frame, targets = conversion.one_table(matrix if frame is None else frame, y)
        # Nobody else holds a frame that came from a file, so it needs no copy.
        self.held = frame.copy() if self.source is None else frame
        self.header = list(frame.columns)
        return targets

    def _take_sequences(self, sequences: Any) -> str | int | None:
        if sequences is None or isinstance(sequences, str):
            return sequences and str(
                conversion.find_columns(self.header, sequences, "sequences")[0]
            )
        if isinstance(sequences, int | np.integer) and sequences >= 1:
            return int(sequences)
        if np.shape(sequences) != (len(self),) or "sequence" in self.header:
            raise ValueError(
                f"sequences must be a column's name, a length of 1 or more, or an id for each of "
                f"the {len(self):,} rows (with no column called sequence), "
                f"but it is {sequences!r:.60}."
            )
        self.held = self.frame.assign(sequence=np.asarray(sequences))
        self.header = list(self.held.columns)
        return "sequence"

    @property
    def target_names(self) -> list[str]:
        """As `targets`, but a named array counts once."""
        return list(dict.fromkeys(array_of(str(name)) for name in self.targets))

    def _assign(self, target: Any, inputs: Any) -> None:
        self.targets = (
            [] if target is None else conversion.find_columns(self.header, target, "target")
        )
        targets = set(self.targets)
        self.inputs = [
            name for name in self.header if name not in targets and str(name) != self.sequences
        ]
        self.inputs_were_chosen = inputs is not None
        if inputs is not None:
            self.inputs = conversion.find_columns(self.header, inputs, "inputs")
            if both := [name for name in self.inputs if name in targets]:
                raise ValueError(
                    f"Column {listed(both)} is both an input and a target, so the net would be "
                    "given the answer. Leave it out of inputs; Windows adds a target's own past."
                )
        held = self.held
        if isinstance(held, Arrays) and (held.inputs, held.targets) != (self.inputs, self.targets):
            self.held = self.frame

    @property
    def frame(self) -> pd.DataFrame:
        """The table as it was read. Arrays get the names x0, x1, … and y."""
        if not isinstance(self.held, Arrays):
            return self.held
        if self._frame is None:
            self._frame = self.held.frame()
        return self._frame

    def for_scoring(self) -> pd.DataFrame | Arrays:
        """The raw rows, for use as validation or test data."""
        return self.held

    def column_formats(self) -> ColumnFormats:
        """How the inputs and targets were parsed, so that another file can be read like them."""
        if isinstance(frame := self.held, Arrays):
            return {}
        used, recorded = {*self.inputs, *self.targets}, ColumnFormats()
        if isinstance(source := self.source, FileOrigin):
            recorded = source.column_formats or requested_formats(source.arguments, frame.columns)
        return {str(key): f for key, f in with_inferred(recorded, frame).items() if key in used}

    def read_like(self, formats: ColumnFormats) -> "Data":
        """With its file parsed by another file's formats. Itself, if that changes nothing."""
        return self.source.read_like(self, formats) if isinstance(self.source, FileOrigin) else self

    def with_empty_rows(self) -> Self:
        """With a row of gaps for each empty row of the file, so that row i is the file's row i."""
        if not isinstance(self.source, FileOrigin) or not self.source.empty_rows:
            return self
        new = copy.copy(self)
        new.held, new.source = self.source.with_empty_rows(self.frame), None
        return new

    def __len__(self) -> int:
        return len(self.held)

    def __or__(self, plugin: Plugin | Callable[..., Any]) -> Self:
        return self.with_plugins(*self.plugins, plugin)

    def with_plugins(self, *plugins: Plugin | Callable[..., Any]) -> Self:
        """The same rows with this chain in place of the present one."""
        new = copy.copy(self)
        new.plugins = tuple(map(as_plugin, plugins))
        if any(isinstance(plugin, Windows) for plugin in new.plugins):
            new = new._as_series()
        for plugin in new.plugins:
            plugin.chained_onto(new)
        return new

    def _as_series(self) -> Self:
        """`Data(values)` and `Data(values, values)` both mean one series, predicting itself."""
        held = self.held
        if len(self.inputs) == 1 and not self.targets:
            return self.choose(target=self.inputs)
        if isinstance(held, Arrays) and held.y is not None and len(self.header) == 2:
            twice = conversion.is_numeric(held.y) and np.array_equal(
                held.x.ravel(), held.y.ravel(), True
            )
            return self.choose(inputs=[]) if twice else self
        return self

    def choose(self, target: Any = _AS_IT_IS, inputs: Any = _AS_IT_IS) -> Self:
        """The same rows and plugins with another target or other inputs (None: all the rest)."""
        new = copy.copy(self)
        new._assign(self.targets if target is _AS_IT_IS else target, None)
        if inputs is _AS_IT_IS:
            kept = [name for name in self.inputs if name not in new.targets]
            inputs = kept if self.inputs_were_chosen else None
        new._assign(new.targets, inputs)
        if self.source is not None:
            new.source = self.source.choosing(**new._choice())
        return new

    def reload(self) -> "Data":
        """The source read again, or the caller's frame or arrays taken again, with this chain."""
        if self.source is None:
            fresh = Data(*self.original_rows, sequences=self._given_sequences).choose(
                **self._choice()
            )
        else:
            fresh = self.source.read()
        fresh.scale = self.scale
        return fresh.with_plugins(*self.plugins)

    def prepare(
        self,
        validation: Any = "auto",
        seed: int = 0,
        *,
        keep: Preparation | None = None,
        split: SplitRule | None = None,
        **requirements: Any,
    ) -> Prepared:
        """Split the rows and fit the chain. An experiment calls this; the data is unchanged.

        The keywords are the fields of `Requirements`, which say what the net needs.
        `keep` is the preparation a net was trained with. If the columns and the chain are the
        same, its scales are kept, and only new categories and classes are added. `split` chooses
        the validation rows in place of the usual rule.
        """
        asked = validation, seed, Requirements(**requirements), split
        if keep is not None:
            fitting = Fitting(self, *asked, keep.layout)
            if (preparation := fitting.go_on_with(keep)) is not None:
                return fitting.prepared(preparation)
        fitting = Fitting(self, *asked)
        fitting.run(self.plugins)
        return fitting.prepared(fitting.finish())

    @property
    def notes(self) -> list[str]:
        """What is left out or was read in a special way, and which values look doubtful."""
        return previews.notes_on(self)

    def chain(self, *, classes: bool = False) -> list[Plugin]:
        """Every plugin the rows will pass through, with those of automatic preparation."""
        return previews.whole_chain(self, classes)

    def treatment(self, *, classes: bool = False) -> pd.DataFrame:
        """For each column: its role, kind and gaps, what is done to it, and what it becomes."""
        return previews.treatment(self, self.frame, classes)

    def preview(self, upto: Plugin | int | None = None, rows: int = 2000) -> pd.DataFrame:
        """At most `rows` rows after your own chain, fitted on those rows and indexed by position.

        `upto` stops before that plugin, or after that many plugins.
        """
        if isinstance(upto, Plugin):
            if upto not in self.plugins:
                raise ValueError(f"{upto!r} is not in the chain of {self.summary()}.")
            upto = self.plugins.index(upto)
        return previews.preview(self, upto, rows)

    def code(self) -> str:
        """The Python that makes this data. Rows held in memory are called `frame`, or `x, y`."""
        if self.source is not None:
            return chained_code(self.source.code(), self.plugins)
        choice = [
            f"{word}={value!r}" for word, value in self._choice().items() if value is not None
        ]
        scale = ["scale=None"] if self.scale is None else []
        if self.sequences is not None:
            ids = np.ndim(self._given_sequences) > 0
            scale.append(f"sequences={'sequences' if ids else repr(self.sequences)}")
        if self.original_rows[1] is None:
            call = f"nl.Data({', '.join(['frame' if self.named else 'x', *choice, *scale])})"
        else:
            call = f"nl.Data({', '.join(['x', 'y', *scale])})"
            if self.targets != self._given_targets or self.inputs_were_chosen:
                call += choice_code(**self._choice())
        return chained_code(call, self.plugins)

    def _choice(self) -> dict[str, Any]:
        """The target and inputs as they would be typed."""
        target = self.targets[0] if len(self.targets) == 1 else self.targets or None
        return {"target": target, "inputs": self.inputs if self.inputs_were_chosen else None}

    def summary(self) -> str:
        """One line: its size, its columns, its chain and its source."""
        origin = f", from {self.source.summary()}" if self.source else ""
        return f"<Data: {len(self):,} rows, {in_brief(self, self.plugins)}{origin}>"

    def __repr__(self) -> str:
        return "\n  ".join([self.summary(), *briefly(self.notes)])


def in_brief(data: Data, plugins: Sequence[Plugin]) -> str:
    targets = f" -> {listed(data.targets, 3)}" if data.targets else ""
    return " | ".join([listed(data.inputs, 3) + targets, *map(repr, plugins)])


def choice_code(target: Any, inputs: Any) -> str:
    return f".choose(target={target!r}" + ("" if inputs is None else f", inputs={inputs!r}") + ")"


def chained_code(call: str, plugins: Sequence[Plugin]) -> str:
    """`call`, followed by the plugins. A user's own plugin gets no `nl.` in front."""
    ours = Plugin.__module__.rpartition(".")[0]
    steps = (f"nl.{p!r}" if type(p).__module__.startswith(ours) else repr(p) for p in plugins)
    return " | ".join([call, *steps])


def checked_scale(scale: Any) -> str | None:
    if scale is None or (isinstance(scale, str) and scale == "auto"):
        return scale
    raise ValueError(
        f'scale must be "auto" or None, but it is {scale!r:.60}. To scale another way, chain a '
        "plugin: data | nl.Normalizer(0, 1)."
    )


def as_plugin(step: Any) -> Plugin:
    if isinstance(step, Plugin):
        return step
    if isinstance(step, type) and issubclass(step, Plugin):
        raise ValueError(f"Chain a plugin, not its class: write data | {step.__name__}().")
    if callable(step):
        return Apply(step)
    raise ValueError(
        f"Only a pre-processing plugin or a function chains onto data, but this is {step!r:.60}. "
        "A monitor plugin is attached with exp.use."
    )
