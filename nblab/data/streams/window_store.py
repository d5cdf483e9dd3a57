"""Overlapping windows over a long series of frames, put together only when they are read."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from nblab.data.protocols import TypedArray
from nblab.data.streams.stores import Store, gather, row_size, sliceable
from nblab.data.tables import conversion
from nblab.data.tables.conversion import Arrays
from nblab.data.tables.feature_table import Array
from nblab.data.tables.statistics import low_median
from nblab.user_warnings import warn

GAP = 1.5
"""Frames more than this many steps apart have a gap between them. Time stamps jitter."""


class WindowStore(Store):
    """Row i is the window that begins at frame `starts[i]`."""

    def __init__(
        self,
        frames: Any,
        taps: int,
        ahead: Sequence[int],
        target: Any,
        times: Any,
        step: Any,
        veto: Any,
    ) -> None:
        named = isinstance(frames, Mapping)
        series = {
            name: sliceable(f, "frames") for name, f in (frames if named else {"": frames}).items()
        }
        if named and (not series or target is None or callable(target)):
            raise ValueError("Named frames need target=, as an array with an entry for each frame.")
        self.series, self.taps = list(series.values()), taps
        self.frames = self.series[0]
        count = self.frames.shape[0]
        for array in self.series:
            if not conversion.is_numeric(array) or array.shape[0] != count:
                raise ValueError(
                    f"The frames must be {count:,} arrays of numbers under every name, but some "
                    f"are {array.shape} of {array.dtype}."
                )
        self.function = target if callable(target) else None
        own = target is None or self.function is not None
        self.answers = self.frames if own else sliceable(target, "target")
        self.leads = taps - 1 + np.asarray(ahead)
        stamps = np.arange(count) if times is None else _as_times(times, "times")
        for what, length in (("times", len(stamps)), ("target", self.answers.shape[0])):
            if length != count:
                raise ValueError(f"There are {count:,} frames, but {what} has {length:,} entries.")
        self.starts = self._usable(stamps, step, veto)
        self.rows = len(self.starts)
        self.overlap = int(self.leads.max() - self.leads.min())
        self.row_shape = (taps, *(self.frames.shape[1:] or (1,)))
        if named:
            self.row_shape = None
            self.named_shapes = {
                str(name): (taps, *array.shape[1:]) for name, array in series.items()
            }
        self.width = taps * sum(map(row_size, self.series)) + self.read_targets(np.arange(1)).size

    def _usable(self, stamps: Array, step: Any, veto: Any) -> Array:
        span = int(self.leads.max())
        starts = np.arange(max(0, len(stamps) - span))
        steps = np.diff(stamps)
        if len(backwards := np.flatnonzero(~(stamps[1:] > stamps[:-1]))):
            raise ValueError(
                f"times must rise, but frame {backwards[0] + 1:,} is at {stamps[backwards[0] + 1]} "
                f"and the one before it at {stamps[backwards[0]]}. Sort the frames by time."
            )
        whole = vetoed = np.zeros(0, bool)
        if len(starts):
            if step is None:
                step = low_median(steps)
            elif stamps.dtype.kind == "M":
                step = _duration(step)
            if not step > step * 0:
                raise ValueError(f"Stream's step must be above 0, but it is {step}.")
            gaps_before = np.concatenate([[0], np.cumsum(steps / step > GAP)])
            whole = gaps_before[starts + span] == gaps_before[starts]
            vetoed = _vetoed(stamps, veto, step)[starts]
        account = (
            f"Of {len(starts):,} windows, {int((~whole).sum()):,} cross a gap in time and "
            f"{int((whole & vetoed).sum()):,} more are vetoed."
        )
        if not (usable := whole & ~vetoed).any():
            raise ValueError(
                f"Each window and its targets need {span + 1} frames in a row, and there are "
                f"{len(stamps):,} frames. {account} Use fewer taps, or check step=."
            )
        self.notes = () if usable.all() else (account,)
        return np.asarray(starts[usable])

    def read(self, positions: Array) -> Arrays:
        wanted = self.starts[positions, None] + np.arange(self.taps)
        distinct, places = np.unique(wanted, return_inverse=True)
        places = places.reshape(wanted.shape)
        parts = [
            conversion.as_matrix(gather(array, distinct).take(places, axis=0))
            for array in self.series
        ]
        x = parts[0] if len(parts) == 1 else np.hstack(parts)
        return Arrays(conversion.as_floats(x), self.read_targets(positions))

    def read_targets(self, positions: Array) -> Array:
        wanted = self.starts[positions, None] + self.leads
        distinct, places = np.unique(wanted, return_inverse=True)
        if self.function is None:
            answers = gather(self.answers, distinct)
        else:
            # A frame is far larger than its answers, so only a few are held at a time.
            few = np.array_split(distinct, 1 + len(distinct) * row_size(self.frames) // 2**20)
            frames = (frame for some in few for frame in gather(self.frames, some))
            answers = np.array([np.array(self.function(frame)) for frame in frames])
        y = conversion.as_matrix(answers[places.reshape(wanted.shape)])
        return y[:, 0] if y.shape[1] == 1 else y


def _as_times(times: Any, what: str) -> Array:
    """Numbers as they are; anything else as moments in UTC, which has no summer time."""
    values = pd.Index(cast(Array, times) if isinstance(times, TypedArray) else list(times))
    if values.dtype.kind in "fiu":
        return np.asarray(values)
    try:
        moments = pd.to_datetime(values, utc=True, format="ISO8601")
    except (ValueError, TypeError):
        raise ValueError(
            f"{what} must be numbers, or dates such as 2024-12-31 18:00, but it begins with "
            f"{values[0]!r:.60}."
        ) from None
    return np.asarray(moments.tz_localize(None).to_numpy("datetime64[ns]"))


def _duration(step: Any) -> Any:
    if isinstance(step, int | float):
        raise ValueError(f'With dates as times, step needs a unit, as in "5min", but it is {step}.')
    return pd.Timedelta(step).to_timedelta64()


def _vetoed(stamps: Array, veto: Any, step: Any) -> Array:
    found = np.zeros(len(stamps), bool)
    if veto is None or not len(moments := _as_times(veto, "veto")):
        return found
    if (moments.dtype.kind == "M") != (stamps.dtype.kind == "M"):
        raise ValueError(
            f"veto lists start times, so it must be like times ({stamps.dtype}), but it holds "
            f"{moments.dtype}. With no times=, give the frames' positions."
        )
    # The nearest frame, since 0.3 is not 3 * 0.1 and a stamp may be a few seconds late.
    later = np.searchsorted(stamps, moments).clip(1, len(stamps) - 1)
    nearest = later - (moments - stamps[later - 1] < stamps[later] - moments)
    close = np.abs((stamps[nearest] - moments) / step) < 0.25
    if not close.any():
        warn("No time in veto is the time of a frame, so none is skipped.")
    found[nearest[close]] = True
    return found
