"""A table named on the command line: the options for reading it, and the choice of columns."""

import ast
import re
import shlex
from typing import TYPE_CHECKING, Any

import typer

import nblab as nl
from nblab.cli.common_options import READING

if TYPE_CHECKING:
    from nblab.data import Data

MOST_CLASSES = 20


def arguments(given: dict[str, Any]) -> dict[str, Any]:
    """What `nl.read` takes, from a command's options."""
    spelt: dict[str, Any] = {"header": _header(given["header"]), "lines": _lines(given["lines"])}
    spelt |= {"separator": "\t" if given["separator"] == "tab" else given["separator"]}
    lists = {name: list(given[name] or ()) or None for name in ("missing", "text")}
    return {name: given[name] for name in READING} | spelt | lists


def holds_classes(data: "Data") -> bool:
    """Whether the target is text, one-hot, two values, or a few whole numbers that recur.

    >>> [holds_classes(nl.Data(range(20), y)) for y in (["a", "b"] * 10, [1, 2, 3, 4] * 5)]
    [True, True]
    >>> [holds_classes(nl.Data(range(20), y)) for y in (range(20), [0.5, 1, 2, 3] * 5)]
    [False, False]
    """
    targets = data.frame[data.targets].dropna()
    if any(dtype.kind not in "iuf" for dtype in targets.dtypes):
        return True
    if len(data.targets) > 1:
        return bool(targets.isin([0, 1]).all(axis=None) and (targets.sum(axis=1) == 1).all())
    values = targets.iloc[:, 0].unique()
    few = 2 <= len(values) <= max(2, min(MOST_CLASSES, len(targets) // 5))
    return bool(few and (values % 1 == 0).all())


def read(file: str, reading: dict[str, Any], like: Any = None) -> "Data":
    try:
        return nl.read(file, like=like, **reading)
    except ValueError as refusal:
        raise ValueError(as_options(str(refusal))) from None


_ADVICE = re.compile(
    rf"\b({'|'.join(READING)})="
    r"""("[^"]*"|'[^']*'|\(\w+, \w+\)|\[.*?\](?!['"])|True|False|-?\d+)?"""
)
_OPPOSITES = {"dayfirst": "monthfirst", "yearfirst": "yearlast", "percent": "fractions"}


def as_options(advice: str) -> str:
    """The reader's advice, with its Python arguments spelt as options of this command.

    >>> as_options('Pass decimal=",", lines=(3, None), dayfirst=False or text=["a b"].')
    "Pass --decimal ,, --lines 3:, --monthfirst or --text 'a b'."
    """

    def spelt(found: re.Match[str]) -> str:
        try:
            name, value = found[1], ast.literal_eval(found[2])
        except (ValueError, SyntaxError):
            return f"--{found[1]}{f' {found[2]}' if found[2] else ''}"
        if name in _OPPOSITES:
            return f"--{name if value else _OPPOSITES[name]}"
        if isinstance(value, bool):
            value = "yes" if value else "no"
        elif isinstance(value, tuple):
            value = f"{value[0]}:{value[1] or ''}"
        values = value if isinstance(value, list) else ["tab" if value == "\t" else value]
        return " ".join(f"--{name.replace('_', '-')} {shlex.quote(str(each))}" for each in values)

    return _ADVICE.sub(spelt, advice)


def _header(typed: str | None) -> bool | int | None:
    if typed is not None and not re.fullmatch(r"yes|no|\d+", typed):
        raise typer.BadParameter(f"write yes, no or a line, not {typed}.", param_hint="--header")
    return None if typed is None else int(typed) if typed.isdigit() else typed == "yes"


def _lines(typed: str | None) -> tuple[int, int | None] | None:
    if typed is None:
        return None
    if not (found := re.fullmatch(r"(\d+):(\d*)", typed)):
        raise typer.BadParameter(f"write 5:120 or 5:, not {typed}.", param_hint="--lines")
    return int(found[1]), int(found[2]) if found[2] else None


def chosen(
    data: "Data", target: list[str] | None, inputs: list[str] | None, ignore: list[str] | None
) -> "Data":
    from nblab.data.messages import listed
    from nblab.data.tables.conversion import find_columns

    def found(words: list[str], option: str) -> list[Any]:
        keys = [int(word) if re.fullmatch(r"0|-?[1-9]\d*", word) else word for word in words]
        return find_columns(data.header, keys, option)

    if target:
        data = data.choose(target=found(target, "--target"))
    if not data.targets:
        raise ValueError(f"Say which column to predict with --target: {listed(data.header, 20)}.")
    if inputs:
        data = data.choose(inputs=found(inputs, "--input"))
    if ignore:
        # Naming the other columns as inputs would have the net learn from identifiers too.
        data = data | nl.Select(found(ignore, "--ignore"), drop=True)
    return data
