"""`predict` as one kernel call, for an array whose preparation only scales it."""

from typing import Any

import numpy as np

from nblab.blocks.layers import Softmax
from nblab.data.preparation.pipeline import Preparation
from nblab.kernels.cpu.predict_loop import ANSWER_RAW, JOB
from nblab.training.engine.passes import InferencePasses
from nblab.training.engine.row_order import listing_of

_PASSES_BETWEEN_INTERRUPTS = 256


class _KernelCall:
    """The kernel's arguments for `chunk` rows at a time: a tape, buffers and their addresses."""

    def __init__(self, passes: InferencePasses, preparation: Preparation, chunk: int) -> None:
        affine, columns = preparation.array_transform, passes.model.supervision.columns
        assert affine is not None
        self.program = passes.output_program(chunk)
        self.arrays: dict[str, np.ndarray] = {
            "gain": np.ascontiguousarray(affine.gain, np.float64),
            "offset": np.ascontiguousarray(affine.offset, np.float64),
            "scaled": np.zeros((chunk, columns.input_width), np.float32),
            "order": listing_of(np.arange(chunk)),
            "cursor": passes.model.device.cursor,
        }
        self._record = np.zeros(1, JOB)
        self.fields: Any = self._record[0]
        self.address = self._record.ctypes.data
        self.point(**self.arrays)
        self.fields["tape"], self.fields["chunk"] = self.program.address, chunk
        self.fields["width"] = columns.input_width
        self.fields["output_width"] = columns.output_width

    def point(self, **arrays: np.ndarray | None) -> None:
        for name, array in arrays.items():
            self.fields[name] = 0 if array is None else array.ctypes.data


class CompiledPredict:
    """`predict` returns None for rows that need the whole preparation, such as those with gaps."""

    def __init__(self, passes: InferencePasses, preparation: Preparation) -> None:
        model, self.passes, self._preparation = passes.model, passes, preparation
        plan, columns = model.plan, model.supervision.columns
        self.applies = (
            model.device.name == "cpu"
            and preparation.array_transform is not None
            and not preparation.array_transform.steps
            and not (plan.schedule.in_order or plan.learners or columns.target_tokens)
        )
        last = [plan.flat.real_output(layer) for layer in plan.outputs]
        self._softmax = preparation.classes is not None and [*map(type, last)] == [Softmax]
        self._width, self._kernel = columns.input_width, ANSWER_RAW.call
        self._calls: dict[int, _KernelCall] = {}
        self._raw = np.zeros((1, self._width))
        self._outputs = np.zeros((1, columns.output_width), np.float32)
        self._shares = np.zeros(self._outputs.shape)
        self._one: _KernelCall | None = None

    def predict(self, rows: np.ndarray, probabilities: bool) -> Any:
        if not self.applies or rows.dtype.kind not in "fiub" or probabilities > self._softmax:
            return None
        if rows.shape in ((1, self._width), (self._width,)):
            outputs = self._for_one(rows, probabilities)
        elif rows.shape[1:] == (self._width,) and 0 < len(rows) <= self._preparation.rows_at_once:
            outputs = self._for_many(rows, probabilities)
        else:
            return None
        return outputs if outputs is None or probabilities else self._preparation.answers(outputs)

    def _for_one(self, row: np.ndarray, probabilities: bool) -> np.ndarray | None:
        if (call := self._one) is None:
            call = self._one = _KernelCall(self.passes, self._preparation, 1)
            call.point(raw=self._raw, outputs=self._outputs, shares=self._shares)
            call.fields["rows"] = call.fields["raw_is_float64"] = 1
        self._raw[...] = row
        self._kernel(call.address)
        if call.fields["refused"]:
            return None
        return self._shares.copy() if probabilities else self._outputs

    def _for_many(self, rows: np.ndarray, probabilities: bool) -> np.ndarray | None:
        chunk = self.passes.chunk_for(len(rows))
        if chunk not in self._calls:
            self._calls[chunk] = _KernelCall(self.passes, self._preparation, chunk)
        call, block = self._calls[chunk], chunk * _PASSES_BETWEEN_INTERRUPTS
        outputs = np.empty((len(rows) + chunk, self._outputs.shape[1]), np.float32)
        shares = np.empty((len(rows), outputs.shape[1])) if probabilities else None
        kind = np.float32 if rows.dtype == np.float32 else np.float64
        call.fields["raw_is_float64"] = kind is np.float64
        with self.passes.model.device.executing(call.program):
            for start in range(0, len(rows), block):
                raw = np.ascontiguousarray(rows[start : start + block], kind)
                call.point(
                    raw=raw,
                    outputs=outputs[start:],
                    shares=None if shares is None else shares[start:],
                )
                call.fields["rows"] = len(raw)
                self._kernel(call.address)
                if call.fields["refused"]:
                    return None
        return outputs[: len(rows)] if shares is None else shares
