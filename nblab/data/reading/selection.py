"""Rows and columns by name, position or range."""

import difflib
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.reading.context import ReadContext


def as_list(choice: Any) -> list[Any]:
    """One choice or several, as a list of plain Python values."""
    if choice is None:
        return []
    several = isinstance(choice, Iterable) and not isinstance(choice, str | range)
    items = choice if several else [choice]
    return [item.item() if isinstance(item, np.generic) else item for item in items]


def unique_names(names: list[str]) -> list[str]:
    """
    >>> unique_names(["", "ANOM", "ANOM", ""])
    ['Unnamed: 0', 'ANOM', 'ANOM.1', 'x3']
    """
    if any(names) and not names[0]:
        # This is how pandas and R save an index. Under this name it is known for an identifier.
        names = ["Unnamed: 0", *names[1:]]
    taken, used = set(names), set()
    repeats: dict[str, int] = {}
    unique = []
    for position, given in enumerate(names):
        name = stem = given or f"x{position}"
        while name in used or (name != given and name in taken):
            repeats[stem] = repeats.get(stem, 0) + 1
            name = f"{stem}.{repeats[stem]}"
        used.add(name)
        unique.append(name)
    return unique


def choose_sheet(names: list[str], context: ReadContext, usual: str | None = None) -> str:
    """The one of a file's tables that `sheet` names, or else the `usual` one or the first."""
    context.sheets = names
    if context.sheet is None:
        context.sheet = usual or names[0]
        if len(names) > 1:
            context.note(f"Read sheet {context.sheet!r} of {names!r:.300}. Choose with sheet=.")
    elif isinstance(context.sheet, int) and -len(names) <= context.sheet < len(names):
        context.sheet = names[context.sheet]
    elif context.sheet not in names:
        wanted = str(context.sheet).strip().casefold()
        if not (alike := [name for name in names if name.strip().casefold() == wanted]):
            raise context.refusal(f"there is no sheet {context.sheet!r}. Choose from {names}.")
        context.sheet = alike[0]
    return str(context.sheet)


def choose_columns(choice: Any, names: list[str], argument: str) -> list[str]:
    """
    >>> choose_columns(["D", range(2), -2], ["a", "b", "c", "d"], "inputs")
    ['d', 'a', 'b', 'c']
    """
    chosen = [name for item in as_list(choice) for name in _columns(item, names, argument)]
    return list(dict.fromkeys(chosen))


def _columns(item: Any, names: list[str], argument: str) -> list[str]:
    if isinstance(item, slice):
        start, stop = (
            names.index(_columns(end, names, argument)[0]) + past if isinstance(end, str) else end
            for end, past in ((item.start, 0), (item.stop, 1))
        )
        return names[start : stop : item.step]
    if isinstance(item, range):
        return [name for position in item for name in _columns(position, names, argument)]
    if isinstance(item, int) and not isinstance(item, bool) and -len(names) <= item < len(names):
        return [names[item]]
    if str(item) in names:
        return [str(item)]
    alike = [name for name in names if name.casefold() == str(item).strip().casefold()]
    if len(alike) == 1:
        return alike
    close = difflib.get_close_matches(str(item), names, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"The columns are {names!r:.400}."
    raise ValueError(
        f"{argument} names column {item!r:.80}, but the table has no such name, and its "
        f"positions run from 0 to {len(names) - 1}. {advice}"
    )


def choose_rows(choice: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """The rows at these positions, counted from 0 as in Python."""
    if choice is None:
        return frame
    count = len(frame)
    if isinstance(choice, slice):
        ends = (choice.start, choice.stop, choice.step)
        valid = all(isinstance(end, Integral | None) for end in ends)
        choice = range(count)[choice] if valid else None
    if not isinstance(choice, range | list) or not all(type(i) is int for i in _ends(choice)):
        raise ValueError(
            "rows must be a range, a slice or a list of positions, such as range(100) for the "
            f"first hundred, but it is {choice!r:.80}."
        )
    if not choice or not all(-count <= i < count for i in _ends(choice)):
        raise ValueError(
            f"rows={choice!r:.80} does not lie within the table's {count:,} rows, which count "
            "from 0. For all rows from one on, write rows=slice(100, None)."
        )
    return frame.iloc[np.asarray(choice)].reset_index(drop=True)


def _ends(choice: range | list[Any]) -> list[Any]:
    return [*choice[:1], *choice[-1:]] if isinstance(choice, range) else choice
