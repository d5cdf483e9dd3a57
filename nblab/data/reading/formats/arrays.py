"""Matrices of numbers: NumPy, FANN and Proben1 files."""

import io
import re
import zipfile
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.reading.context import ReadContext
from nblab.data.reading.opening import DAMAGE, ZIP, is_npz

_FANN = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,9})[ \t]+(\d{1,9})[ \t]*[\r\n]")
_PROBEN = re.compile(rb"(?:(?:bool_in|real_in|bool_out|real_out|\w+_examples)=\d+\s+){7}")
INPUTS = {"x", "inputs", "data", "features", "arr_0"}
TARGETS = {"y", "target", "targets", "label", "labels", "outputs", "arr_1"}


def numpy_table(content: bytes, context: ReadContext) -> pd.DataFrame | None:
    if content.startswith(b"\x93NUMPY"):
        return as_frame({"x": _array(io.BytesIO(content), context)}, context)
    if content.startswith(ZIP):
        archive = zipfile.ZipFile(io.BytesIO(content))
        if is_npz(archive.namelist()):
            return _npz(archive, context)
    return None


def _array(file: Any, context: ReadContext) -> np.ndarray:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, MemoryError, *DAMAGE) as problem:
        if "pickle" in str(problem):
            raise context.refusal(
                "the array holds Python objects, and loading those can run code. Save numbers "
                "instead, with array.astype(float), or save a CSV file."
            ) from None
        raise context.refusal(f"the array is damaged or cut short ({problem}).") from None


def _npz(archive: zipfile.ZipFile, context: ReadContext) -> pd.DataFrame:
    """All arrays side by side, or the one that `sheet` names."""
    names = [name.removesuffix(".npy") for name in archive.namelist()]
    if context.sheet is not None:
        if context.sheet not in names:
            raise context.refusal(f"there is no array {context.sheet!r}. Choose from {names}.")
        context.sheets, names = names, [str(context.sheet)]
    arrays = {name: _array(archive.open(f"{name}.npy"), context) for name in names}
    if len({array.shape[:1] for array in arrays.values()}) > 1:
        shapes = {name: array.shape for name, array in arrays.items()}
        raise context.refusal(
            f"the arrays differ in length: {shapes}. Pass sheet={names[0]!r}.",
            choices={f"Array {name}": {"sheet": name} for name in names},
        )
    inputs = [name for name in names if name.lower() in INPUTS]
    targets = [name for name in names if name.lower() in TARGETS]
    if len(names) == 2 and inputs and targets:
        context.targets = list(as_frame({targets[0]: arrays[targets[0]]}, context).columns)
    return as_frame(arrays, context)


def as_frame(arrays: dict[str, np.ndarray], context: ReadContext) -> pd.DataFrame:
    """One row for each first index; further axes are laid out flat."""
    parts, width = [], 0
    for name, array in arrays.items():
        if array.ndim == 0 or array.size == 0 or array.dtype.kind == "c":
            raise context.refusal(f"expected rows of real numbers, not {array.dtype}{array.shape}.")
        width += array.size // len(array)
        context.check_size(len(array), width)
        array = array.astype(array.dtype.newbyteorder("="), copy=False)  # noqa: PLW2901
        if array.dtype.names:
            parts.append(pd.DataFrame(array.reshape(-1)))
            continue
        flat = array.reshape(len(array), -1)
        names = [name] if flat.shape[1] == 1 else [f"{name}{i}" for i in range(flat.shape[1])]
        parts.append(
            pd.DataFrame(flat.astype(str) if array.dtype.kind == "S" else flat, None, names)
        )
    return pd.concat(parts, axis=1)


def training_table(text: bytes, context: ReadContext) -> pd.DataFrame | None:
    """The table in a FANN or Proben1 file; None for any other text."""
    if context.separator or context.lines or context.header is not None:
        return None
    if head := _PROBEN.match(text):
        sizes = {
            kind: sum(map(int, re.findall(rb"_%s=(\d+)" % kind, head[0])))
            for kind in (b"examples", b"in", b"out")
        }
        rows, inputs, outputs = sizes.values()
    elif head := _FANN.match(text):
        rows, inputs, outputs = map(int, head.groups())
        if not _is_fann(text[head.end() :], rows, inputs, outputs):
            return None
    else:
        return None
    try:
        numbers = np.array(text[head.end() :].split(), dtype=np.float64)
    except ValueError as problem:
        raise context.refusal(f"a training file holds only numbers ({problem}).") from None
    if len(numbers) != rows * (inputs + outputs):
        raise context.refusal(
            f"it promises {rows:,} examples of {inputs} inputs and {outputs} outputs, which is "
            f"{rows * (inputs + outputs):,} numbers, but {len(numbers):,} follow. Mend the count.",
            1,
        )
    x, y = np.hsplit(numbers.reshape(rows, inputs + outputs), [inputs])
    context.targets = list(as_frame({"y": y}, context).columns)
    return as_frame({"x": x, "y": y}, context)


def _is_fann(body: bytes, rows: int, inputs: int, outputs: int) -> bool:
    """Three whole numbers may also be the first row of a plain table of three columns."""
    if not (rows and inputs and outputs):
        return False
    widths = [len(line.split()) for line in body[:1_000_000].splitlines()[:9] if line.strip()]
    if widths[:2] == [inputs, outputs] != [3, 3]:
        return True
    plain = set(widths) == {3} and (inputs, outputs) != (3, 3)
    return not plain and len(body.split()) == rows * (inputs + outputs)
