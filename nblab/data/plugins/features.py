"""Inputs made by hand from others: squares, products and waves."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from nblab.data.plugins.plugin import Plugin, State
from nblab.data.table import Array, Column, Side, Table, listed
from nblab.options import REQUIRED, Option

_FORMS: dict[str, Callable[..., Array]] = {
    r"(.+)": np.asarray,
    r"(.+)\^2": np.square,
    r"sin\((.+)\)": np.sin,
    r"cos\((.+)\)": np.cos,
    r"(.+?) ?\* ?(.+)": np.multiply,
}


def _terms(value: Any) -> tuple[str, ...]:
    terms = [value] if isinstance(value, str) else value
    if not (isinstance(terms, list | tuple) and terms and all(type(t) is str for t in terms)):
        raise ValueError('one or more terms, such as ["x", "x^2", "x*y", "sin(y)"]')
    return tuple(dict.fromkeys(terms))


def _understood(term: str, names: list[str]) -> tuple[Callable[..., Array], list[int]]:
    """A term's function, and the places of the columns that it takes."""
    for form, function in _FORMS.items():
        if (found := re.fullmatch(form, term)) and set(found.groups()) <= set(names):
            return function, [names.index(name) for name in found.groups()]
    raise ValueError(
        f"Features cannot make {term!r:.60}. A term is a, a^2, a*b, sin(a) or cos(a), where a and "
        f"b are among the numeric inputs {listed(names)}."
    )


class Features(Plugin):
    """Replaces numeric inputs by terms made of them: `a`, `a^2`, `a*b`, `sin(a)` or `cos(a)`.

    >>> from nblab.data import Data
    >>> (Data({"x": [2], "y": [3]}) | Features(["x", "x*y", "y^2"])).preview().values.tolist()
    [[2.0, 6.0, 9.0]]
    """

    terms: Option[tuple[str, ...]] = Option(REQUIRED, convert=_terms, help="The inputs to make.")

    learns = False

    def convert(self, part: Side, state: State, table: Table) -> Side:
        columns, values = [], []
        for term in self.terms:
            function, places = _understood(term, list(part.names))
            origins = (name for place in places for name in part.columns[place].origins)
            columns.append(Column(term, tuple(dict.fromkeys(origins))))
            values.append(function(*part.values[:, places].T))
        return Side(part.role, tuple(columns), np.column_stack(values))
