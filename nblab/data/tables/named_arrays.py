"""Named arrays as columns, and back: `left` of shape (rows, 2, 3) is `left[0,0]` to `left[1,2]`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

Shape = tuple[int, ...]
Group = tuple[Sequence[int], Shape]
"""Positions among the prepared columns, and the shape that they make."""

_CELL = re.compile(r"(.+)\[(\d+(?:,\d+)*)\]")
_TAP = re.compile(r"\[t(?:-(\d+))?\]")


def has_arrays(parts: Mapping[Any, Any]) -> bool:
    return any(len(getattr(part, "shape", ())) > 1 for part in parts.values())


def as_columns(parts: Mapping[Any, Any]) -> pd.DataFrame:
    """One column for each position of each array.

    >>> list(as_columns({"age": [7], "eye": np.zeros((1, 1, 2))}))
    ['age', 'eye[0,0]', 'eye[0,1]']
    """
    frames: list[pd.DataFrame] = []
    for name, part in parts.items():
        array = np.asarray(part) if np.ndim(part) != 1 else pd.Series(part).to_numpy()
        if array.ndim == 0 or (frames and len(array) != len(frames[0])):
            shapes = {name: np.shape(part) for name, part in parts.items()}
            raise ValueError(f"Named arrays must have as many rows each, but they are {shapes}.")
        names = cell_names(str(name), array.shape[1:])
        frames.append(pd.DataFrame(array.reshape(len(array), len(names)), columns=names))
    return pd.concat(frames, axis=1)


def flattened(parts: Mapping[Any, Any], shapes: Mapping[str, Shape]) -> Any:
    """Named arrays of many rows, or of one, as one matrix in the order of `shapes`."""
    flat = []
    for name, shape in shapes.items():
        found = np.shape(parts[name]) if name in parts else None
        if found is None or shape not in (found, found[1:]):
            raise ValueError(f"Each row of {name!r} should have shape {shape}, but it is {found}.")
        flat.append(np.reshape(parts[name], (-1, math.prod(shape))))
    return np.hstack(flat)


def positions_of(shapes: Mapping[str, Shape]) -> dict[str, Group]:
    """Where `flattened` puts each array; under "", all of them."""
    found: dict[str, Group] = {}
    start = 0
    for name, shape in shapes.items():
        found[name] = range(start, start := start + math.prod(shape)), shape
    return found | {"": (range(start), (start,))}


def cell_names(name: str, shape: Shape) -> list[str]:
    return [f"{name}[{','.join(map(str, at))}]" if at else name for at in np.ndindex(shape)]


def array_of(column: str) -> str:
    """The name of the array that a column lies in, or the column's own."""
    cell = _CELL.fullmatch(column) if column.endswith("]") else None
    return cell[1] if cell else column


def arrays_among(columns: Iterable[str]) -> dict[str, Shape]:
    """Each array's shape, which its last cell gives."""
    last = {cell[1]: cell[2] for cell in map(_CELL.fullmatch, columns) if cell}
    return {name: tuple(int(at) + 1 for at in cell.split(",")) for name, cell in last.items()}


def column_groups(
    names: Sequence[str], origins: Sequence[Sequence[str]], whole: Shape | None
) -> dict[str, Group]:
    """What each raw column and each named array became; under "", all the columns."""
    places: dict[str, list[int]] = {}
    for place, sources in enumerate(origins):
        for key in {*sources, *map(array_of, sources)}:
            places.setdefault(key, []).append(place)
    found = {key: _shaped(names, at) for key, at in places.items()}
    found[""] = (range(len(names)), whole) if whole else _shaped(names, range(len(names)))
    return found


def _shaped(names: Sequence[str], places: Sequence[int]) -> Group:
    if len(places) == 1:
        return places, (1,)
    own = [names[place] for place in places]
    for name, shape in arrays_among(own).items():
        if math.prod(shape) == len(own) and own == cell_names(name, shape):
            return places, shape
    lags: dict[int, list[int]] = {}
    for place in places:
        tap = _TAP.search(names[place])
        lags.setdefault(int(tap[1] or 0) if tap else -1, []).append(place)
    steps = [lags[lag] for lag in sorted(lags, reverse=True)]
    alike = {tuple(_TAP.sub("", names[place]) for place in step) for step in steps}
    if -1 in lags or len(alike) != 1:
        return places, (len(places),)
    return [place for step in steps for place in step], (len(steps), len(steps[0]))
