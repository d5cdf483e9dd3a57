# NumPy's operators and functions give Any on traced arrays.
# mypy: disable-error-code="no-any-return"
"""Traces a fitted preparation: raw columns to the net's inputs, and outputs to predictions."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from nblab.compiler.arrays.elementwise import Sum
from nblab.compiler.arrays.functions import clip, hstack
from nblab.compiler.arrays.graph import Array
from nblab.data import plugins
from nblab.data.plugins import Plugin
from nblab.data.plugins.features import DAYS
from nblab.data.plugins.plugin import State
from nblab.data.plugins.scaling import Scaler
from nblab.data.preparation.pipeline import Preparation
from nblab.data.tables.feature_table import SECONDS_A_DAY
from nblab.data.vocabulary import PADDING
from nblab.sharing.exports.dtypes import cast, precision
from nblab.sharing.exports.inlining import plugin_output
from nblab.sharing.exports.operations import (
    FLOAT32,
    FLOAT64,
    Ages,
    Earlier,
    Loop,
    columns,
    constant,
    simplified,
)
from nblab.sharing.exports.readers import seconds

ColumnLocations = dict[str, tuple[Array, int]]
"""For each column's name: the matrix that holds it, and its index there."""

where, isnan = partial(simplified, "where"), partial(simplified, "isnan")


def cells_of(value: Array, names: Sequence[str]) -> ColumnLocations:
    assert value.shape[1] == len(names)
    return {name: (value, place) for place, name in enumerate(names)}


def gather(cells: ColumnLocations, names: Sequence[str]) -> Array:
    runs = itertools.groupby((cells[name] for name in names), lambda cell: id(cell[0]))
    return hstack([columns(run[0][0], [p for _, p in run]) for run in (list(r) for _, r in runs)])


class PreparationTracer:
    """Applies each plugin to traced arrays. `codes` maps each text column's labels to numbers."""

    def __init__(
        self, preparation: Preparation, codes: dict[str, dict[str, int]], like: Array
    ) -> None:
        self._preparation, self._codes = preparation, dict(codes)
        self._ahead = preparation.layout.setting.ahead
        self._bases: dict[Plugin, Array] = {}
        self._role = "inputs"
        length = self._sequences = preparation.layout.sequences
        self.ages = Ages(length if isinstance(length, int) else None)(like).named("age")

    def inputs(self, cells: ColumnLocations) -> Array:
        """The matrix that the net takes."""
        for plugin in self._preparation.chain:
            cells = self._converted(plugin, "inputs", cells)
        return cast(gather(cells, self._preparation.input_names), FLOAT32)

    def trace_target_bases(self, cells: ColumnLocations) -> None:
        """Trace the targets through `Difference` and `SequenceScale`, whose inverses need them."""
        chain = self._preparation.chain
        kinds = plugins.Difference | plugins.SequenceScale
        last = max(at for at, plugin in enumerate(chain) if isinstance(plugin, kinds))
        for plugin in chain[: last + 1]:
            cells = self._converted(plugin, "targets", cells)

    def answers(self, outputs: Array) -> tuple[Array, list[str]]:
        """The targets in their own units, with a probability for each class, and their names."""
        undoing = self._preparation.inverse
        cells = cells_of(outputs, undoing.outputs)
        made_of = {name: [name] for name in undoing.names}
        for plugin, state in undoing.steps:
            if not cells.keys() >= set(state["made"]):  # Numbers that were later made classes.
                continue
            part = gather(cells, state["made"])
            cells = {name: cell for name, cell in cells.items() if name not in {*state["made"]}}
            if isinstance(plugin, plugins.OneHot):
                for name, labels, shares in _probabilities(plugin, part, state):
                    made_of[name] = [f"{name}={label}" for label in labels]
                    cells |= cells_of(shares.named("chances"), made_of[name])
            else:
                before = _traced(plugin, self._undone, part, state)
                cells |= cells_of(before.named("answers"), state["columns"])
        names = [name for target in undoing.names for name in made_of[target]]
        return gather(cells, names), names

    def _converted(self, plugin: Plugin, role: Any, cells: ColumnLocations) -> ColumnLocations:
        state = plugin.state_of(role)
        if not state or type(plugin) is plugins.Noise:
            return cells
        leaving = set(state["columns"])
        kept = {name: cell for name, cell in cells.items() if name not in leaving}
        if not state["made"]:
            return kept
        self._role = role
        made = _traced(plugin, self._convert, cells, state)
        return kept | cells_of(made.named(_STEP_NAMES.get(type(plugin), "changed")), state["made"])

    def _convert(self, plugin: Any, cells: ColumnLocations, state: State) -> Array:
        if type(plugin) in _BY_COLUMN:
            return _BY_COLUMN[type(plugin)](self, plugin, cells, state)
        if not self._codes.keys().isdisjoint(state["columns"]):
            raise ValueError("it works on text")
        part = gather(cells, state["columns"])
        if not isinstance(plugin, Scaler | plugins.Impute):  # Scaling may magnify its rounding.
            part = cast(part, FLOAT64)
        if type(plugin) in _WHOLE:
            return _WHOLE[type(plugin)](self, plugin, part, state)
        if type(plugin).convert is not Plugin.convert or plugin.series:
            raise ValueError("it does more than arithmetic on each row")
        if type(plugin).apply is Scaler.apply:
            return _scaled(part, state["gain"], state["offset"])
        return plugin_output(lambda x: plugin.apply(x, state), part)

    def _undone(self, plugin: Any, part: Array, state: State) -> Array:
        if type(plugin) is plugins.SequenceScale:
            return part * cast(self._bases[plugin], FLOAT32)
        if plugin in self._bases:
            return part + cast(self._bases[plugin], FLOAT32)
        if type(plugin) is plugins.Apply and plugin.inverse:
            return plugin_output(plugin.inverse, part)
        if type(plugin).restore is not Plugin.restore:
            raise ValueError("it does more than arithmetic on each row")
        return plugin_output(lambda x: plugin.undo(x, state), part)

    def _earlier(self, part: Array, lag: int) -> Array:
        return where(self.ages < lag, np.nan, Earlier(lag)(part)) if lag else part

    def _carried(self, part: Array) -> Array:
        """Forward fill: each missing value is replaced by the last one before it."""
        loop, dtype = Loop(), precision(part)
        row, age = loop.each(part, "row", dtype), loop.each(self.ages, "row age")
        last = loop.memory(part.shape[1], "last", dtype)
        filled = where(isnan(row) & (age > 0), last, row)
        return loop.run(filled, [filled]).named("carried")

    def _impute(self, plugin: Any, part: Array, state: State) -> Array:
        for code in plugin.missing or ():
            part = where(part == code, np.nan, part)
        part = self._carried(part) if plugin.series else part
        return where(isnan(part), state["fill"], part)

    def _project(self, plugin: Any, part: Array, state: State) -> Array:
        centred = _scaled(part, np.ones(part.shape[1]), -state["mean"])
        axes = constant(state["axes"].T, "axes")
        return where(isnan(centred), 0, centred) @ axes

    def _features(self, plugin: Any, part: Array, state: State) -> Array:
        recipes = plugin.term_functions(list(state["columns"])).values()
        return hstack([make(*(columns(part, [p]) for p in places)) for make, places in recipes])

    def _difference(self, plugin: Any, part: Array, state: State) -> Array:
        lag = plugin.lag_for(self._role, self._ahead)
        base = self._earlier(self._carried(part), lag)
        if self._role == "targets":
            self._bases[plugin] = base
        return part - base

    def _average(self, plugin: Any, part: Array, state: State) -> Array:
        rows = [self._earlier(part, lag) for lag in range(plugin.window)]
        known = [~isnan(row) for row in rows]
        filled = (where(present, row, 0) for present, row in zip(known, rows, strict=True))
        return reduce(np.add, filled) / reduce(np.add, known)

    def _by_sequence(self, plugin: Any, cells: ColumnLocations, state: State) -> Array:
        """The answer for a sequence that training did not have is NaN."""
        part, name = cast(gather(cells, state["columns"]), FLOAT64), self._sequences
        if not isinstance(name, str):  # All the rows are one sequence, or have one scale.
            self._bases[plugin] = where(isnan(part), 0, part * 0) + np.array(state["sizes"][""])
            return part / np.array(state["sizes"][""])
        codes = self._codes.get(name)
        marks = [float(each) if codes is None else codes[each] for each in state["sizes"]]
        which = where(gather(cells, [name]) == np.array(marks), 1.0, 0.0)
        known = constant([*state["sizes"].values()], "sizes")
        sizes = cast(which, FLOAT64) @ known
        sizes = where(sizes == 0, np.nan, sizes)
        if self._role == "targets":
            self._bases[plugin] = sizes
        return part / sizes

    def _apply(self, plugin: Any, part: Array, state: State) -> Array:
        if plugin.looks_back or set(state["kinds"].values()) != {"number"}:
            raise ValueError("it does more than arithmetic on each row")
        return plugin_output(plugin.function, part)

    def _windows(self, plugin: Any, cells: ColumnLocations, state: State) -> Array:
        *earlier, last = plugin.lags(self._ahead)
        steps = [(state["tapped"], lag) for lag in earlier]
        steps = [(names, lag) for names, lag in [*steps, (state["columns"], last)] if names]
        sources = (name for names, _ in steps for name in names)
        for made, name in zip(state["made"], sources, strict=True):
            self._codes |= {made: self._codes[name]} if name in self._codes else {}
        return hstack([self._earlier(gather(cells, names), lag) for names, lag in steps])

    def _one_hot(self, plugin: Any, cells: ColumnLocations, state: State) -> Array:
        parts = []
        for name, labels in zip(state["columns"], state["labels"], strict=True):
            codes = self._codes.get(name)
            marks = [_held_as(label) if codes is None else codes[str(label)] for label in labels]
            if marks:
                found = gather(cells, [name]) == np.array(marks)
                parts.append(where(found, plugin.on, plugin.off))
        return hstack(parts)

    def _tokens(self, plugin: Any, cells: ColumnLocations, state: State) -> Array:
        """Text has been turned into tokens as it was read."""
        if "vocabulary" in state:
            return hstack([cells[name][0] for name in state["columns"]])
        part = gather(cells, state["columns"])
        return where(isnan(part), PADDING, part)

    def _dates(self, plugin: Any, cells: ColumnLocations, state: State) -> Array:
        parts = []
        for name, cycles in zip(state["columns"], state["cycles"], strict=True):
            days = (gather(cells, [name]) / SECONDS_A_DAY).named("days")
            parts += [days] * plugin.trend
            parts += [
                np.sin(days * (2 * np.pi / DAYS[c]) + np.array([0, np.pi / 2])) for c in cycles
            ]
        return hstack(parts)


_WHOLE: dict[type, Callable[..., Array]] = {
    plugins.Impute: PreparationTracer._impute,
    plugins.PCA: PreparationTracer._project,
    plugins.Features: PreparationTracer._features,
    plugins.Difference: PreparationTracer._difference,
    plugins.MovingAverage: PreparationTracer._average,
    plugins.Apply: PreparationTracer._apply,
}
_BY_COLUMN: dict[type, Callable[..., Array]] = {
    plugins.Windows: PreparationTracer._windows,
    plugins.SequenceScale: PreparationTracer._by_sequence,
    plugins.OneHot: PreparationTracer._one_hot,
    plugins.Tokens: PreparationTracer._tokens,
    plugins.Dates: PreparationTracer._dates,
}
_STEP_NAMES: dict[type, str] = {
    plugins.Impute: "filled",
    plugins.OneHot: "one hot",
    plugins.Windows: "windows",
    plugins.Tokens: "padded",
    **dict.fromkeys((plugins.Standardize, plugins.Normalizer, plugins.CenterOnZero), "scaled"),
}


def _traced(plugin: Plugin, follow: Callable[..., Array], part: Any, state: State) -> Array:
    try:
        return follow(plugin, part, state)
    except Exception as problem:  # A plugin may run any function of the user's.
        why = str(problem).rstrip(".")
        why = why if why.startswith("it") else f"it is not plain NumPy arithmetic ({why})"
        raise ValueError(
            f"The plugin {plugin!r:.80} cannot be exported: {why}. Do that step before the data "
            "reaches nblab, or export the net alone with scaling=False."
        ) from problem


def _held_as(label: Any) -> float:
    """A OneHot label made from a number or a date, as the float that its column holds."""
    return float(seconds(label).item() if isinstance(label, str) else label)


def _scaled(part: Array, gain: np.ndarray, offset: np.ndarray) -> Array:
    """`part * gain + offset`, centred first, since large values lose digits in float32."""
    with np.errstate(all="ignore"):
        centre = np.nan_to_num(-offset / gain, posinf=0, neginf=0)
    centre = centre if precision(part) == FLOAT64 else centre.astype(np.float32).astype(float)
    rest = offset + centre * gain
    scaled = simplified("multiply", simplified("subtract", part, centre), gain)
    return simplified("add", scaled, rest * (np.abs(rest).max() > 1e-7))


def _probabilities(plugin: Any, outputs: Array, state: State) -> Any:
    above, start = simplified("subtract", outputs, plugin.off), 0
    shares = simplified("divide", above, plugin.on - plugin.off)
    for name, labels in zip(state["columns"], state["labels"], strict=True):
        alone = plugin.single and len(labels) == 2
        own = columns(shares, range(start, start := start + len(labels) - alone))
        own = clip(hstack([1 - own, own]) if alone else own, 1e-30, 1)
        yield name, labels, own / Sum()(own)
