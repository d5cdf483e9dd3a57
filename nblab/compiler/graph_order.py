"""Order and loops in a directed graph."""

import graphlib
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def in_order(points: Iterable[T], arrows: Iterable[tuple[T, T]]) -> list[T]:
    """The points in topological order. Raises `graphlib.CycleError` if there is a loop."""
    sorter: graphlib.TopologicalSorter[T] = graphlib.TopologicalSorter()
    for point in points:
        sorter.add(point)
    for source, target in arrows:
        sorter.add(target, source)
    return list(sorter.static_order())


def circles(points: Sequence[T], arrows: Sequence[tuple[T, T]]) -> dict[T, int]:
    """Strongly connected components: points that can all reach each other share a number."""
    onward: dict[T, list[T]] = {point: [] for point in points}
    back: dict[T, list[T]] = {point: [] for point in points}
    for source, target in arrows:
        onward[source].append(target)
        back[target].append(source)

    # Kosaraju's way: against the arrows, the point that was finished last reaches only its own.
    numbers: dict[T, int] = {}
    for number, start in enumerate(reversed(_as_finished(onward))):
        waiting = [start]
        while waiting:
            if (point := waiting.pop()) not in numbers:
                numbers[point] = number
                waiting += back[point]
    return numbers


def _as_finished(onward: dict[T, list[T]]) -> list[T]:
    """The points in depth-first post-order."""
    finished, seen = [], set()
    waiting = [(point, False) for point in onward]
    while waiting:
        point, done = waiting.pop()
        if done:
            finished.append(point)
        elif point not in seen:
            seen.add(point)
            waiting += [(point, True), *((target, False) for target in onward[point])]
    return finished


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
