"""Writes an export graph as an ONNX model."""

import json
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from nblab.sharing.exports.export_graph import ExportGraph
from nblab.sharing.exports.values import Loop, Names, Value

OPSET, ML_OPSET, IR_VERSION = 17, 2, 8
"""The versions of 2022, which any runtime still in use can read."""

_NODES = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"}
_NODES |= {"negative": "Neg", "absolute": "Abs", "sign": "Sign", "exp": "Exp", "log": "Log"}
_NODES |= {"tanh": "Tanh", "sin": "Sin", "sqrt": "Sqrt", "maximum": "Max", "minimum": "Min"}
_NODES |= {"less": "Less", "less_equal": "LessOrEqual", "greater": "Greater", "equal": "Equal"}
_NODES |= {"greater_equal": "GreaterOrEqual", "bitwise_and": "And", "bitwise_or": "Or"}
_NODES |= {"invert": "Not", "where": "Where", "isnan": "IsNaN", "matmul": "MatMul"}
_NODES |= {"floor": "Floor", "softmax": "Softmax"}


def model(export: ExportGraph) -> ModelProto:
    graph = _Writer(export)
    graph.write(None)
    answer, width = graph.tensors[export.result.serial], export.result.width
    row = [export.steps, width] if export.steps else [width] * (not export.flat)
    graph.node("Reshape", answer, graph.ints(0, *row), into=graph.answer)
    shape: list[Any] = ["rows", *row]
    output = helper.make_tensor_value_info(graph.answer, TensorProto.FLOAT, shape)
    opsets = [helper.make_opsetid("", OPSET)]
    if any(value.operation == "text" for value in export.values):
        opsets.append(helper.make_opsetid("ai.onnx.ml", ML_OPSET))
    made = helper.make_model(
        helper.make_graph(graph.nodes, "nblab", graph.inputs, [output], graph.constants),
        opset_imports=opsets,
        ir_version=IR_VERSION,
        producer_name="nblab",
        producer_version=version("nblab-notebook"),
    )
    facts = {"columns": export.columns, "outputs": export.outputs, "labels": export.labels}
    facts |= {"vocabularies": export.vocabularies}  # type: ignore[dict-item]
    helper.set_model_props(made, {key: json.dumps(fact) for key, fact in facts.items() if fact})
    return made


def _kind(value: Value) -> int:
    return TensorProto.DOUBLE if value.double else TensorProto.FLOAT


class _Writer:
    """Collects ONNX nodes. `tensors` maps a value's serial number to its tensor's name."""

    def __init__(self, export: ExportGraph) -> None:
        self._values = export.values
        self.name = Names(() if export.takes_a_matrix else export.columns)
        self.answer = self.name("y" if export.labels is None else "probabilities")
        self.tensors: dict[int, str] = {}
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.constants: list[Any] = []

    def write(self, loop: Loop | None) -> None:
        for value in self._values:
            if value.loop is loop and value.operation != "given":
                self.tensors[value.serial] = self._one(value)

    def node(self, kind: str, *operands: str, into: str = "", **attributes: Any) -> str:
        into = into or self.name(kind.lower())
        self.nodes.append(helper.make_node(kind, operands, [into], **attributes))
        return into

    def constant(self, array: Any, name: str = "") -> str:
        name = self.name(name or "constant")
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def ints(self, *numbers: int) -> str:
        return self.constant(np.array(numbers, np.int64))

    def floats(self, numbers: Any, like: Value, name: str = "") -> str:
        return self.constant(np.array(numbers, np.float64 if like.double else np.float32), name)

    def zeros(self, rows: str, value: Value) -> str:
        shape = self.node("Concat", rows, self.ints(value.width), axis=0)
        return self.node("Expand", self.floats(0, value), shape)

    def row_numbers(self, x: str) -> str:
        count = self.node("Squeeze", self.node("Shape", x, end=1))
        return self.node("Range", self.constant(np.int64(0)), count, self.constant(np.int64(1)))

    def sliding(self, kind: str, operands: Sequence[str], window: Any) -> str:
        x, *weights = operands
        images = self.node("Reshape", x, self.ints(0, window.channels, window.height, window.width))
        sides: Any = {"kernel_shape": [window.size] * 2, "strides": [window.stride] * 2}
        slid = self.node(kind, images, *weights, pads=[window.padding] * 4, **sides)
        return self.node("Flatten", slid)

    def _one(self, value: Value) -> str:
        operation = value.operation
        if operation == "constant":
            return self.floats(value.options["array"], value, value.name)
        if operation == "loop":
            return self._loop(value.options["loop"])
        if not value.operands:
            return self._input(value)
        last = value.operands[-1]
        if operation == "maximum" and not (isinstance(last, Value) or last or value.double):
            return self.node("Relu", self.tensors[value.operands[0].serial])  # Runtimes fuse this.
        operands = [
            self.tensors[each.serial] if isinstance(each, Value) else self.floats(each, value)
            for each in value.operands
        ]
        if operation in _NODES:
            return self.node(_NODES[operation], *operands)
        return _COMPOSED[operation](self, value, *operands, **value.options)

    def _input(self, value: Value) -> str:
        if value.operation == "rows":
            name = self.name("x")
            kind = TensorProto.INT64 if value.options.get("whole") else _kind(value)
            self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", value.width]))
            return name if kind == _kind(value) else self.node("Cast", name, to=_kind(value))
        x, shape = value.options["column"], ["rows", *value.options["shape"]]
        kind = {"text": TensorProto.STRING, "tokens": TensorProto.INT64}.get(
            value.operation, _kind(value)
        )
        self.inputs.append(helper.make_tensor_value_info(x, kind, shape))
        if value.operation == "text":
            codes = value.options["codes"] or {"": -1}
            table: Any = {"keys_strings": list(codes), "values_int64s": list(codes.values())}
            x = self.node("LabelEncoder", x, domain="ai.onnx.ml", default_int64=-1, **table)
        if kind != _kind(value):
            x = self.node("Cast", x, to=_kind(value))
        return self.node("Reshape", x, self.ints(-1, value.width))

    def _loop(self, loop: Loop) -> str:
        """A Scan node over (steps, batch, width). If each row is a time step, the batch is 1."""
        wholes = [self.tensors[whole.serial] for whole, _ in loop.read]
        batch = self.node("Shape", wholes[0], end=1) if loop.steps else self.ints(1)
        first = [self.zeros(batch, memory) for memory in loop.memories]
        for whole, (_, part) in zip(wholes, loop.read, strict=True):
            steps = self.node("Reshape", whole, self.ints(0, loop.steps or 1, part.width))
            first.append(self.node("Transpose", steps, perm=[1, 0, 2]) if loop.steps else steps)

        outer, self.nodes = self.nodes, []
        given = [*loop.memories, *(part for _, part in loop.read)]
        self.tensors |= {value.serial: self.name(value.name) for value in given}
        self.write(loop)
        made = [
            _described(self.node("Identity", self.tensors[value.serial]), value)
            for value in (*loop.following, loop.result)
        ]
        taken = [_described(self.tensors[value.serial], value) for value in given]
        body, self.nodes = helper.make_graph(self.nodes, self.name("step"), taken, made), outer

        ends = [self.name("end") for _ in made]
        outer.append(helper.make_node("Scan", first, ends, body=body, num_scan_inputs=len(wholes)))
        last = self.constant(np.int64(-1))
        return self.node("Gather", ends[-1], last, axis=0 if loop.steps else 1)


def _described(name: str, value: Value) -> Any:
    return helper.make_tensor_value_info(name, _kind(value), [None, value.width])


def _earlier(graph: _Writer, _: Value, x: str, lag: int) -> str:
    rows = graph.node("Sub", graph.row_numbers(x), graph.ints(lag))
    return graph.node("Gather", x, graph.node("Max", rows, graph.ints(0)), axis=0)


def _ages(graph: _Writer, value: Value, x: str, length: int | None) -> str:
    ages = graph.row_numbers(x)
    ages = graph.node("Mod", ages, graph.ints(length)) if length else ages
    return graph.node("Cast", graph.node("Unsqueeze", ages, graph.ints(1)), to=_kind(value))


def _cos(graph: _Writer, value: Value, x: str) -> str:
    """Older runtimes have no Cos for float64."""
    if value.double:
        return graph.node("Sin", graph.node("Add", x, graph.floats(np.pi / 2, value)))
    return graph.node("Cos", x)


def _gelu(graph: _Writer, value: Value, x: str) -> str:
    erf = graph.node("Erf", graph.node("Div", x, graph.floats(np.sqrt(2), value)))
    twice = graph.node("Mul", x, graph.node("Add", erf, graph.floats(1, value)))
    return graph.node("Mul", twice, graph.floats(0.5, value))


def _broadcast(graph: _Writer, _: Value, x: str, like: str, to: list[int]) -> str:
    rows = graph.node("Shape", like, end=1)
    sides = [graph.node("Mul", rows, graph.ints(-n)) if n < 0 else graph.ints(n) for n in to]
    return graph.node("Expand", x, graph.node("Concat", *sides, axis=0))


def _part(graph: _Writer, _: Value, x: str, index: tuple[slice, ...]) -> str:
    """An end of -1 would count from the back, so a slice down to the first has the lowest."""
    lowest = np.iinfo(np.int64).min
    cuts = [
        (s.start, lowest if s.stop is None else s.stop, axis, s.step)
        for axis, s in enumerate(index)
        if s.step
    ]
    return graph.node("Slice", x, *(graph.ints(*each) for each in zip(*cuts, strict=True)))


_COMPOSED: dict[str, Callable[..., str]] = {
    "cos": _cos,
    "log1p": lambda g, v, x: g.node("Log", g.node("Add", x, g.floats(1, v))),
    "not_equal": lambda g, _, a, b: g.node("Not", g.node("Equal", a, b)),
    "number": lambda g, v, x: g.node("Cast", x, to=_kind(v)),
    "cast": lambda g, v, x: g.node("Cast", x, to=_kind(v)),
    "total": lambda g, _, x: g.node("ReduceSum", x, g.ints(-1)),
    "largest": lambda g, _, x: g.node("ReduceMax", x, axes=[-1]),
    "zeros": lambda g, v, x: g.zeros(g.node("Shape", x, end=1), v),
    "slice": lambda g, _, x, start, stop: g.node("Slice", x, *map(g.ints, (start, stop, 1))),
    "columns": lambda g, _, x, places: g.node("Gather", x, g.ints(*places), axis=1),
    "beside": lambda g, _, *parts: g.node("Concat", *parts, axis=1),
    "matrix": lambda g, v, x: g.node("Reshape", x, g.ints(-1, v.width)),
    "reshape": lambda g, _, x, to: g.node("Reshape", x, g.ints(*to)),
    "transpose": lambda g, _, x, order: g.node("Transpose", x, perm=order),
    "broadcast": _broadcast,
    "part": _part,
    "join": lambda g, _, *parts, axis: g.node("Concat", *parts, axis=axis),
    "take": lambda g, _, table, x: g.node("Gather", table, g.node("Cast", x, to=TensorProto.INT64)),
    "gelu": _gelu,
    "earlier": _earlier,
    "ages": _ages,
    "convolve": lambda g, _, *operands, window: g.sliding("Conv", operands, window),
    "max_pool": lambda g, _, x, window: g.sliding("MaxPool", [x], window),
    "average_pool": lambda g, _, x, window: g.sliding("AveragePool", [x], window),
}
"""The operations that are more than one node, or need attributes."""
