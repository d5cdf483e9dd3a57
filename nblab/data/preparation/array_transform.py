"""The fast path for numeric arrays: a fitted chain applied without building a table.

A chain that only scales is folded into one multiplication and one addition, which
`training/inference/compiled_predict.py` can also run inside a kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nblab.data.plugins import Noise, Plugin, Windows
from nblab.data.plugins.imputation import only_fills_gaps
from nblab.data.plugins.plugin import State
from nblab.data.plugins.scaling import Scaler
from nblab.data.tables.cell_encoding import LARGEST
from nblab.data.tables.column_layout import ColumnLayout
from nblab.data.tables.feature_table import Array

_CELLS = 2**15
"""Many rows are scaled this many numbers at a time, so that the float64 steps stay in the cache."""

_WIDE = 1000
"""From this many columns on, matching their names takes longer than a plugin's arithmetic."""

Steps = Sequence[tuple[Plugin, State]]


@dataclass(frozen=True)
class ArrayTransform:
    """Applies `steps`, if any, and then `value * gain + offset` to each column."""

    gain: Array
    offset: Array
    is_identity: bool
    """Whether every gain is 1 and every offset 0."""
    steps: Steps = ()

    def inputs(self, rows: Array) -> Array | None:
        """The net's inputs, or None for rows that need the whole chain, if only to be refused."""
        for plugin, state in self.steps:
            if rows.shape[1:] != self.gain.shape or rows.dtype.kind != "f" or not _is_bounded(rows):
                return None
            shape, rows = rows.shape, np.asarray(plugin.apply(plugin.copy_if_written(rows), state))
            if rows.shape != shape:
                return None
        if rows.ndim == 1:
            rows = rows.reshape(1, -1) if len(self.gain) > 1 else rows.reshape(-1, 1)
        if rows.shape[1:] != self.gain.shape or rows.dtype.kind not in "fiub":
            return None
        if rows.size > _CELLS:
            return self._in_pieces(rows)
        # One product finds gaps, infinities and huge values alike: any of them spoils the sum.
        if rows.dtype.kind == "f" and not float(np.vdot(rows, rows)) < LARGEST:
            return None
        if self.is_identity:
            return np.ascontiguousarray(rows, np.float32)
        x = rows * self.gain
        x += self.offset
        return np.asarray(x.astype(np.float32, order="C"))

    def _in_pieces(self, rows: Array) -> Array | None:
        if not _is_bounded(rows):
            return None
        if self.is_identity:
            return np.ascontiguousarray(rows, np.float32)
        gain, offset = self._tiled
        x, scratch = np.empty(rows.shape, np.float32), np.empty(gain.shape)
        for start in range(0, len(rows), len(gain)):
            count = min(len(gain), len(rows) - start)
            piece = scratch[:count]
            piece[:] = rows[start : start + count]
            piece *= gain[:count]
            piece += offset[:count]
            x[start : start + count] = piece
        return x

    @cached_property
    def _tiled(self) -> tuple[Array, Array]:
        """Repeated for a whole piece, since NumPy is slow to broadcast along short rows."""
        repeats = (max(1, _CELLS // len(self.gain)), 1)
        return np.tile(self.gain, repeats), np.tile(self.offset, repeats)


def _is_bounded(values: Array) -> bool:
    """No gap, infinity or huge value."""
    limit = LARGEST**0.5
    return bool(values.size and -limit < float(values.min()) <= float(values.max()) < limit)


def input_transform(layout: ColumnLayout, chain: Sequence[Plugin]) -> ArrayTransform | None:
    """What the chain does to numeric rows with no gaps, or None if that needs a table."""
    if layout.series or not layout.all_numbers:
        return None
    if (scaling := _scaling(layout.inputs, chain)) or (width := len(layout.inputs)) < _WIDE:
        return scaling
    steps = _input_steps(chain)
    for plugin, state in steps:
        kind = type(plugin)
        only_applies = kind.convert is Plugin.convert and kind.transform is Plugin.transform
        if not only_applies or tuple(state["columns"]) != layout.inputs:
            return None
    return ArrayTransform(np.ones(width), np.zeros(width), True, steps)


def window_transform(
    layout: ColumnLayout, chain: Sequence[Plugin], names: Sequence[str]
) -> tuple[Windows, ArrayTransform] | None:
    """The same for a window over the targets alone, laid out flat as the inputs `names`."""
    windows = [plugin for plugin in chain if type(plugin) is Windows]
    numeric = all(layout.kinds[name] == "number" for name in layout.targets)
    only_scales = all(
        type(p) is Windows or only_fills_gaps(p) or isinstance(p, Scaler) for p in chain
    )
    if len(windows) != 1 or windows[0].columns or layout.inputs or not (numeric and only_scales):
        return None
    place, taps = chain.index(windows[0]), windows[0].taps
    before, after = _scaling(layout.targets, chain[:place]), _scaling(names, chain[place + 1 :])
    if before is None or after is None:
        return None
    gain, offset = np.tile(before.gain, taps), np.tile(before.offset, taps)
    return windows[0], ArrayTransform(gain * after.gain, offset * after.gain + after.offset, False)


def _input_steps(chain: Sequence[Plugin]) -> Steps:
    """Those that change inputs which have no gaps."""
    return [(p, state) for p in chain if (state := p.state_of("inputs")) and not only_fills_gaps(p)]


def _scaling(names: Sequence[str], chain: Sequence[Plugin]) -> ArrayTransform | None:
    affine = _composed(names, [step for step in _input_steps(chain) if type(step[0]) is not Noise])
    # Rows are checked before they are scaled, so the scaling itself must not overflow.
    return affine if affine is not None and np.abs(affine.gain).max(initial=0) < 1e10 else None


def output_transform(names: Sequence[str], steps: Steps) -> ArrayTransform | None:
    """What turns outputs into the target's own units, if that is only scaling."""
    affine = _composed(names, steps[::-1])
    return affine and replace(affine, gain=1 / affine.gain, offset=-affine.offset / affine.gain)


def _composed(names: Sequence[str], steps: Steps) -> ArrayTransform | None:
    place = {name: p for p, name in enumerate(names)}
    gain, offset = np.ones(len(names)), np.zeros(len(names))
    for plugin, state in steps:
        if type(plugin).apply is not Scaler.apply or not place.keys() >= set(state["columns"]):
            return None
        places = [place[name] for name in state["columns"]]
        gain[places] *= state["gain"]
        offset[places] = offset[places] * state["gain"] + state["offset"]
    return ArrayTransform(gain, offset, not steps)
