"""Reads a number that was typed into a field. Nothing is rounded, clamped or dropped."""

import re

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([, ]\d{3})+(\.\d*)?")
_ONE_COMMA = re.compile(r"[^,.]*,[^,.]*")


def typed_number(
    typed: str | float, label: str, kind: type = float, or_else: str = ""
) -> int | float:
    """The number of this `kind` that the text stands for, or a ValueError that names `label`.

    A comma is a decimal point or groups thousands, whichever it must be.

    >>> [typed_number(text, "Rate") for text in ("1e-5", "0,01", "0,001", "1,000.5")]
    [1e-05, 0.01, 0.001, 1000.5]
    >>> typed_number("10,000", "Epochs", int)
    10000
    """
    text = str(typed).strip().replace("\N{MINUS SIGN}", "-")
    if _GROUPED.fullmatch(text):
        if kind is float and _ONE_COMMA.fullmatch(text):
            raise ValueError(
                f"{label}: {text} could be {text.replace(',', '.')} or {text.replace(',', '')}. "
                "Type one of those."
            )
        text = re.sub("[, ]", "", text)
    elif _ONE_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    if not _NUMBER.fullmatch(text) or (kind is int and not float(text).is_integer()):
        wanted = "a whole number" if kind is int else "a number"
        raise ValueError(
            f"{label} must be {wanted}{or_else and ', or '}{or_else}, but it is {typed!r:.40}."
        )
    if kind is not int:
        return float(text)
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}\.000", text):  # In much of the world, that is thousands.
        raise ValueError(
            f"{label}: {text} could be {text[:-4]} or {text.replace('.', '')}. Type one of those."
        )
    return int(text if text.lstrip("+-").isdigit() else float(text))
