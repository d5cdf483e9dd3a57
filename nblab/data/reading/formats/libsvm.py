"""The sparse text format of LIBSVM and SVMlight: a target, then pairs such as 3:0.5."""

import io
import re

import pandas as pd

from nblab.data.reading.context import ReadContext

_NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LINE = re.compile(rb"%b(?:,%b)*(?:\s+qid:\d+)?(?:\s+\d+:%b)*+" % (_NUMBER, _NUMBER, _NUMBER))
_CLOCK_OR_SCORE = re.compile(rb"\S+(?:\s+\d\d?:[0-5]\d(?:\.\d+)?)*|\S+\s+\d+:\d+")
_TELLING = re.compile(rb"\+1\s|\S+\s+1:\S+\s+2:")


def table(text: bytes, context: ReadContext) -> pd.DataFrame | None:
    """Feature n is called xn, whichever number the file starts from, and the target y."""
    if context.separator or context.lines or context.header is not None or not _is_libsvm(text):
        return None
    from sklearn.datasets import load_svmlight_file

    if re.search(rb"(?m)^[^\s#]*,", text):
        raise context.refusal("this libsvm file has several labels in a row. Keep one in each.")
    with context.parsing("libsvm"):
        x, y, queries = load_svmlight_file(io.BytesIO(text), zero_based=True, query_id=True)
    # The training file may have had features that are zero all through this one.
    had = [int(name[1:]) for name in context.like if re.fullmatch(r"x\d{1,9}", name)]
    first = int(0 not in had and 0 not in x.indices)
    width = max([x.shape[1], *(number + 1 for number in had)])
    context.check_size(len(y), width)
    x.resize(len(y), width)
    frame = pd.DataFrame(x[:, first:].toarray(), columns=[f"x{i}" for i in range(first, width)])
    more = {"qid": queries} if len(queries) == len(y) else {}
    more["y"] = y.astype(int) if (abs(y) < 2**53).all() and not (y % 1).any() else y
    frame = pd.concat([frame, pd.DataFrame(more)], axis=1)
    context.targets, context.formats = ["y"], {name: {"sparse": True} for name in frame.columns}
    return frame


def _is_libsvm(text: bytes) -> bool:
    """A number beside times of day, or beside one result such as 2:1, is a plain table."""
    start = text[: text.find(b"\n", 20_000) + 1 or None].splitlines()[:200]
    lines = [line for whole in start if (line := whole.partition(b"#")[0].strip())]
    plain = all(_CLOCK_OR_SCORE.fullmatch(line) and not _TELLING.match(line) for line in lines)
    return all(map(_LINE.fullmatch, lines)) and not plain
