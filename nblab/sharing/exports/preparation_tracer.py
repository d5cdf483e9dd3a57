"""Traces a fitted preparation: raw columns to the net's inputs, and outputs to predictions."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nblab.data import plugins
from nblab.data.plugins import Plugin
from nblab.data.plugins.features import DAYS
from nblab.data.plugins.plugin import State
from nblab.data.plugins.scaling import Scaler
from nblab.data.preparation.pipeline import Preparation
from nblab.data.tables.feature_table import SECONDS_A_DAY
from nblab.data.vocabulary import PADDING
from nblab.sharing.exports.readers import seconds
from nblab.sharing.exports.values import Loop, Value, cast, columns, constant, do, hstack

ColumnLocations = dict[str, tuple[Value, int]]
"""For each column's name: the matrix that holds it, and its index there."""


def cells_of(value: Value, names: Sequence[str]) -> ColumnLocations:
    assert value.width == len(names)
    return {name: (value, place) for place, name in enumerate(names)}


def gather(cells: ColumnLocations, names: Sequence[str]) -> Value:
    runs = itertools.groupby((cells[name] for name in names), lambda cell: cell[0].serial)
    return hstack([columns(run[0][0], [p for _, p in run]) for run in (list(r) for _, r in runs)])


class PreparationTracer:
    """Applies each plugin to symbolic values. `codes` maps each text column's labels to numbers."""

    def __init__(
        self, preparation: Preparation, codes: dict[str, dict[str, int]], like: Value
    ) -> None:
        self._preparation, self._codes = preparation, dict(codes)
        self._ahead = preparation.layout.setting.ahead
        self._bases: dict[Plugin, Value] = {}
        self._role = "inputs"
        length = self._sequences = preparation.layout.sequences
        self.ages = Value("ages", [like], 1, length=length if isinstance(length, int) else None)
        self.ages.named("age").double = False

    def inputs(self, cells: ColumnLocations) -> Value:
        """The matrix that the net takes."""
        for plugin in self._preparation.chain:
            cells = self._converted(plugin, "inputs", cells)
        return cast(gather(cells, self._preparation.input_names), double=False)

    def trace_target_bases(self, cells: ColumnLocations) -> None:
        """Trace the targets through `Difference` and `SequenceScale`, whose inverses need them."""
        chain = self._preparation.chain
        kinds = plugins.Difference | plugins.SequenceScale
        last = max(at for at, plugin in enumerate(chain) if isinstance(plugin, kinds))
        for plugin in chain[: last + 1]:
            cells = self._converted(plugin, "targets", cells)

    def answers(self, outputs: Value) -> tuple[Value, list[str]]:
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

    def _convert(self, plugin: Any, cells: ColumnLocations, state: State) -> Value:
        if type(plugin) in _BY_COLUMN:
            return _BY_COLUMN[type(plugin)](self, plugin, cells, state)
        if not self._codes.keys().isdisjoint(state["columns"]):
            raise ValueError("it works on text")
        part = gather(cells, state["columns"])
        if not isinstance(plugin, Scaler | plugins.Impute):  # Scaling may magnify its rounding.
            part = cast(part, double=True)
        if type(plugin) in _WHOLE:
            return _WHOLE[type(plugin)](self, plugin, part, state)
        if type(plugin).convert is not Plugin.convert or plugin.series:
            raise ValueError("it does more than arithmetic on each row")
        if type(plugin).apply is Scaler.apply:
            return _scaled(part, state["gain"], state["offset"])
        return _like(part, plugin.apply(part, state))

    def _undone(self, plugin: Any, part: Value, state: State) -> Value:
        if type(plugin) is plugins.SequenceScale:
            return _like(part, part * cast(self._bases[plugin], double=False))
        if plugin in self._bases:
            return _like(part, part + cast(self._bases[plugin], double=False))
        if type(plugin) is plugins.Apply and plugin.inverse:
            return _like(part, plugin.inverse(part))
        if type(plugin).restore is not Plugin.restore:
            raise ValueError("it does more than arithmetic on each row")
        return _like(part, plugin.undo(part, state))

    def _earlier(self, part: Value, lag: int) -> Value:
        if not lag:
            return part
        return _like(
            part,
            do("where", self.ages < lag, np.nan, Value("earlier", [part], part.width, lag=lag)),
        )

    def _carried(self, part: Value) -> Value:
        """Forward fill: each missing value is replaced by the last one before it."""
        loop = Loop()
        row, age = loop.each(part, "row"), loop.each(self.ages, "row age")
        last = loop.memory(part.width, "last", double=part.double)
        filled = do("where", do("isnan", row) & (age > 0), last, row)
        return loop.run(filled, [filled]).named("carried")

    def _impute(self, plugin: Any, part: Value, state: State) -> Value:
        for code in plugin.missing or ():
            part = _like(part, do("where", part == code, np.nan, part))
        part = self._carried(part) if plugin.series else part
        return _like(part, do("where", do("isnan", part), state["fill"], part))

    def _project(self, plugin: Any, part: Value, state: State) -> Value:
        centred = _scaled(part, np.ones(part.width), -state["mean"])
        axes = constant(state["axes"].T, double=part.double).named("axes")
        return do("matmul", do("where", do("isnan", centred), 0, centred), axes)  # type: ignore[no-any-return]

    def _features(self, plugin: Any, part: Value, state: State) -> Value:
        recipes = plugin.term_functions(list(state["columns"])).values()
        return hstack([make(*(columns(part, [p]) for p in places)) for make, places in recipes])

    def _difference(self, plugin: Any, part: Value, state: State) -> Value:
        lag = plugin.lag_for(self._role, self._ahead)
        base = self._earlier(self._carried(part), lag)
        if self._role == "targets":
            self._bases[plugin] = base
        return _like(part, part - base)

    def _average(self, plugin: Any, part: Value, state: State) -> Value:
        rows = [self._earlier(part, lag) for lag in range(plugin.window)]
        known = [~do("isnan", row) for row in rows]
        total = sum(do("where", present, row, 0) for present, row in zip(known, rows, strict=True))
        return _like(part, total / sum(known))

    def _by_sequence(self, plugin: Any, cells: ColumnLocations, state: State) -> Value:
        """The answer for a sequence that training did not have is NaN."""
        part, name = cast(gather(cells, state["columns"]), double=True), self._sequences
        if not isinstance(name, str):  # All the rows are one sequence, or have one scale.
            self._bases[plugin] = do("where", do("isnan", part), 0, part * 0) + np.array(
                state["sizes"][""]
            )
            return _like(part, part / np.array(state["sizes"][""]))
        codes = self._codes.get(name)
        marks = [float(each) if codes is None else codes[each] for each in state["sizes"]]
        which = do("where", gather(cells, [name]) == np.array(marks), 1.0, 0.0)
        known = constant(np.array([*state["sizes"].values()]), double=True).named("sizes")
        sizes = do("matmul", cast(which, double=True), known)
        sizes = do("where", sizes == 0, np.nan, sizes)
        if self._role == "targets":
            self._bases[plugin] = sizes
        return _like(part, part / sizes)

    def _apply(self, plugin: Any, part: Value, state: State) -> Value:
        if plugin.looks_back or set(state["kinds"].values()) != {"number"}:
            raise ValueError("it does more than arithmetic on each row")
        return _like(part, plugin.function(part))

    def _windows(self, plugin: Any, cells: ColumnLocations, state: State) -> Value:
        *earlier, last = plugin.lags(self._ahead)
        steps = [(state["tapped"], lag) for lag in earlier]
        steps = [(names, lag) for names, lag in [*steps, (state["columns"], last)] if names]
        sources = (name for names, _ in steps for name in names)
        for made, name in zip(state["made"], sources, strict=True):
            self._codes |= {made: self._codes[name]} if name in self._codes else {}
        return hstack([self._earlier(gather(cells, names), lag) for names, lag in steps])

    def _one_hot(self, plugin: Any, cells: ColumnLocations, state: State) -> Value:
        parts = []
        for name, labels in zip(state["columns"], state["labels"], strict=True):
            codes = self._codes.get(name)
            marks = [_held_as(label) if codes is None else codes[str(label)] for label in labels]
            if marks:
                found = gather(cells, [name]) == np.array(marks)
                parts.append(do("where", found, plugin.on, plugin.off))
        return hstack(parts)

    def _tokens(self, plugin: Any, cells: ColumnLocations, state: State) -> Value:
        """Text has been turned into tokens as it was read."""
        if "vocabulary" in state:
            return hstack([cells[name][0] for name in state["columns"]])
        part = gather(cells, state["columns"])
        return _like(part, do("where", do("isnan", part), PADDING, part))

    def _dates(self, plugin: Any, cells: ColumnLocations, state: State) -> Value:
        parts = []
        for name, cycles in zip(state["columns"], state["cycles"], strict=True):
            days = (gather(cells, [name]) / SECONDS_A_DAY).named("days")
            parts += [days] * plugin.trend
            parts += [
                np.sin(days * (2 * np.pi / DAYS[c]) + np.array([0, np.pi / 2])) for c in cycles
            ]
        return hstack(parts)


_WHOLE: dict[type, Callable[..., Value]] = {
    plugins.Impute: PreparationTracer._impute,
    plugins.PCA: PreparationTracer._project,
    plugins.Features: PreparationTracer._features,
    plugins.Difference: PreparationTracer._difference,
    plugins.MovingAverage: PreparationTracer._average,
    plugins.Apply: PreparationTracer._apply,
}
_BY_COLUMN: dict[type, Callable[..., Value]] = {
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
    plugins.Tokens: "tokens",
    **dict.fromkeys((plugins.Standardize, plugins.Normalizer, plugins.CenterOnZero), "scaled"),
}


def _traced(plugin: Plugin, follow: Callable[..., Value], part: Any, state: State) -> Value:
    try:
        return follow(plugin, part, state)
    except Exception as problem:  # A plugin may run any function of the user's.
        why = problem if str(problem).startswith("it ") else "it is not plain NumPy arithmetic"
        raise ValueError(
            f"The plugin {plugin!r:.80} cannot be exported: {why}. Do that step before the data "
            "reaches nblab, or export the net alone with scaling=False."
        ) from problem


def _held_as(label: Any) -> float:
    """A OneHot label made from a number or a date, as the float that its column holds."""
    return float(seconds(label).item() if isinstance(label, str) else label)


def _like(part: Value, result: Any) -> Value:
    result = result.item() if isinstance(result, np.ndarray) else result  # After np.asarray.
    if not isinstance(result, Value) or result.width != part.width:
        raise ValueError("it does more than arithmetic on each row")
    return result + 0 if result.truth else result


def _scaled(part: Value, gain: np.ndarray, offset: np.ndarray) -> Value:
    """`part * gain + offset`, centred first, since large values lose digits in float32."""
    with np.errstate(all="ignore"):
        centre = np.nan_to_num(-offset / gain, posinf=0, neginf=0)
    centre = centre if part.double else centre.astype(np.float32).astype(float)
    rest = offset + centre * gain
    return _like(part, (part - centre) * gain + rest * (np.abs(rest).max() > 1e-7))


def _probabilities(plugin: Any, outputs: Value, state: State) -> Any:
    shares, start = (outputs - plugin.off) / (plugin.on - plugin.off), 0
    for name, labels in zip(state["columns"], state["labels"], strict=True):
        alone = plugin.single and len(labels) == 2
        own = columns(shares, range(start, start := start + len(labels) - alone))
        own = do("clip", hstack([1 - own, own]) if alone else own, 1e-30, 1)
        yield name, labels, own / Value("total", [own], 1)
