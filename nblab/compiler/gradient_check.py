"""Checks a derivative that was written by hand against finite differences."""

from collections.abc import Callable

import numpy as np

_STEP = 1e-6


def check_slope(
    owner: str,
    value: Callable[[np.ndarray], np.ndarray],
    slope: Callable[[np.ndarray], np.ndarray] | None,
    points: np.ndarray,
    where: Callable[[int], str],
) -> None:
    """`where(i)` names the i-th point. Corners, whose two sides differ, are passed over."""
    here, ahead, behind = (
        np.broadcast_to(value(points + step), points.shape) for step in (0, _STEP, -_STEP)
    )
    if not np.isfinite(here).all():
        place = int(np.argmin(np.isfinite(here)))
        raise ValueError(
            f"{owner}'s value is {here[place]} at {where(place)}, which a net may well reach. "
            "Make it finite there, for example with maximum or an if."
        )
    if slope is None:
        return
    measured, written = (ahead - behind) / (2 * _STEP), np.broadcast_to(slope(points), points.shape)
    allowed = 1e-4 + 1e-3 * np.abs(measured)
    smooth = np.abs(ahead - 2 * here + behind) / _STEP < allowed
    miss = np.where(smooth, np.nan_to_num(np.abs(written - measured) / allowed, nan=np.inf), 0)
    if miss.max() > 1:
        place = int(miss.argmax())
        raise ValueError(
            f"{owner}'s slope is wrong at {where(place)}: it gives {written[place]:.5g}, but the "
            f"value changes there at a rate of {measured[place]:.5g}. Correct it, or leave slope "
            "out and nblab will derive it."
        )
