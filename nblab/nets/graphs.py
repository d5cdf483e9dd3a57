"""Order and loops in a directed graph."""

import graphlib
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T", bound=Hashable)


def in_order(points: Iterable[T], arrows: Iterable[tuple[T, T]]) -> list[T]:
    """Each point after all that lead to it. Raises `graphlib.CycleError` if there is a loop."""
    sorter: graphlib.TopologicalSorter[T] = graphlib.TopologicalSorter()
    for point in points:
        sorter.add(point)
    for source, target in arrows:
        sorter.add(target, source)
    return list(sorter.static_order())


def circles(points: Sequence[T], arrows: Sequence[tuple[T, T]]) -> dict[T, int]:
    """A number for each point, shared by the points that can all reach each other."""
    try:
        return {point: number for number, point in enumerate(in_order(points, arrows))}
    except graphlib.CycleError:
        from scipy.sparse import coo_array, csgraph

    place = {point: number for number, point in enumerate(points)}
    ends = np.array([(place[source], place[target]) for source, target in arrows], np.int32).T
    matrix = coo_array((np.ones(len(arrows)), tuple(ends)), shape=(len(points),) * 2)
    numbers = csgraph.connected_components(matrix, connection="strong")[1]
    return dict(zip(points, numbers.tolist(), strict=True))


def leading_to(ends: Iterable[T], arrows: Iterable[tuple[T, T]]) -> set[T]:
    """`ends`, and every point from which one of them can be reached."""
    sources: dict[T, list[T]] = {}
    for source, target in arrows:
        sources.setdefault(target, []).append(source)
    found = set(ends)
    waiting = list(found)
    while waiting:
        fresh = [source for source in sources.get(waiting.pop(), ()) if source not in found]
        found.update(fresh)
        waiting += fresh
    return found
