"""Writes an export graph as an ONNX model."""

import json
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from nblab.compiler.arrays.elementwise import Elementwise, Max, Softmax, Sum
from nblab.compiler.arrays.graph import Array, Constant
from nblab.compiler.arrays.operations import (
    Broadcast,
    Concatenate,
    MatMul,
    Reshape,
    Slice,
    Take,
    Transpose,
)
from nblab.sharing.exports.export_graph import ExportGraph
from nblab.sharing.exports.names import Names
from nblab.sharing.exports.operations import (
    FLOAT32,
    FLOAT64,
    ROWS,
    Ages,
    Cast,
    Columns,
    Convolution,
    Earlier,
    Loop,
    Pooling,
    Read,
    open_shape,
)

OPSET, ML_OPSET, IR_VERSION = 17, 2, 8
"""The versions of 2022, which any runtime still in use can read."""

_NODES = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"}
_NODES |= {"negative": "Neg", "absolute": "Abs", "sign": "Sign", "exp": "Exp", "log": "Log"}
_NODES |= {"tanh": "Tanh", "sin": "Sin", "cos": "Cos", "sqrt": "Sqrt"}
_NODES |= {"maximum": "Max", "minimum": "Min"}
_NODES |= {"less": "Less", "less_equal": "LessOrEqual", "greater": "Greater", "equal": "Equal"}
_NODES |= {"greater_equal": "GreaterOrEqual", "bitwise_and": "And", "bitwise_or": "Or"}
_NODES |= {"invert": "Not", "where": "Where", "isnan": "IsNaN", "floor": "Floor"}
"""The element-wise functions that are one node each."""

_INPUT_KINDS = {
    "text": TensorProto.STRING,
    "tokens": TensorProto.INT64,
    "prompts": TensorProto.INT64,
}


def model(export: ExportGraph) -> ModelProto:
    graph = _Writer(export)
    graph.write(None)
    row = () if export.flat else export.result.shape[1:]
    graph.node("Reshape", graph.tensor(export.result), graph.ints(0, *row), into=graph.answer)
    shape: list[Any] = ["rows", *row]
    output = helper.make_tensor_value_info(graph.answer, TensorProto.FLOAT, shape)
    opsets = [helper.make_opsetid("", OPSET)]
    if any(read.kind == "text" for read in export.reads):
        opsets.append(helper.make_opsetid("ai.onnx.ml", ML_OPSET))
    made = helper.make_model(
        helper.make_graph(graph.nodes, "nblab", graph.inputs, [output], graph.constants),
        opset_imports=opsets,
        ir_version=IR_VERSION,
        producer_name="nblab",
        producer_version=version("nblab-notebook"),
    )
    facts = {key: getattr(export, key) for key in ("columns", "outputs", "labels", "vocabularies")}
    helper.set_model_props(made, {key: json.dumps(fact) for key, fact in facts.items() if fact})
    return made


def _kind(x: Array) -> int:
    return helper.np_dtype_to_tensor_dtype(x.dtype)


class _Writer:
    """Collects ONNX nodes."""

    def __init__(self, export: ExportGraph) -> None:
        self.export = export
        self.name = Names(() if export.takes_a_matrix else export.columns)
        self.answer = self.name("y" if export.labels is None else "probabilities")
        self.tensors: dict[Array, str] = {}
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.constants: list[Any] = []

    def write(self, loop: Loop | None) -> None:
        for x in self.export.bodies[loop]:
            if isinstance(x.operation, Loop):
                self.tensors[x] = self._loop(x.operation, x)
            elif _is_relu(x):  # Runtimes fuse this.
                self.tensors[x] = self.node("Relu", self.tensor(x.operands[0]))
            elif not isinstance(x.operation, Constant):
                operands = map(self.tensor, x.operands)
                self.tensors[x] = _OPERATIONS[type(x.operation)](self, x, x.operation, *operands)

    def tensor(self, x: Array) -> str:
        """Its name. A constant is written at its first use."""
        if x not in self.tensors:
            self.tensors[x] = self.constant(x.operation.compute().astype(x.dtype), x.name)
        return self.tensors[x]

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

    def number(self, number: float, like: Array) -> str:
        return self.constant(np.array(number, like.dtype))

    def expanded(self, operand: str, shape: Sequence[int]) -> str:
        sides = [self.ints(side % ROWS or side // ROWS) for side in shape]
        for axis in np.flatnonzero(np.remainder(shape, ROWS) == 0):
            rows = self.node("Shape", self.tensor(self.export.first_input), end=1)
            sides[axis] = self.node("Mul", rows, sides[axis])
        return self.node("Expand", operand, self.node("Concat", *sides, axis=0))

    def row_numbers(self, x: str) -> str:
        count = self.node("Squeeze", self.node("Shape", x, end=1))
        return self.node("Range", self.constant(np.int64(0)), count, self.constant(np.int64(1)))

    def sliding(self, kind: str, operands: Sequence[str], window: Any) -> str:
        x, *weights = operands
        images = self.node("Reshape", x, self.ints(0, window.channels, window.height, window.width))
        sides: Any = {"kernel_shape": [window.size] * 2, "strides": [window.stride] * 2}
        slid = self.node(kind, images, *weights, pads=[window.padding] * 4, **sides)
        return self.node("Flatten", slid)

    def _loop(self, loop: Loop, x: Array) -> str:
        """A Scan node over (steps, batch, width). If each row is a time step, the batch is 1."""
        wholes, result, following = loop.split(x.operands)
        first = [self.expanded(self.number(0, memory), memory.shape) for memory in loop.memories]
        for whole, part in zip(wholes, loop.parts, strict=True):
            shape = self.ints(0, loop.steps or 1, part.shape[1])
            steps = self.node("Reshape", self.tensor(whole), shape)
            first.append(self.node("Transpose", steps, perm=[1, 0, 2]) if loop.steps else steps)

        outer, self.nodes = self.nodes, []
        given = [*loop.memories, *loop.parts]
        self.tensors |= {each: self.name(each.name) for each in given}
        self.write(loop)
        made = [_described(self.node("Identity", self.tensor(y)), y) for y in (*following, result)]
        taken = [_described(self.tensor(each), each) for each in given]
        body, self.nodes = helper.make_graph(self.nodes, self.name("step"), taken, made), outer

        ends = [self.name("end") for _ in made]
        outer.append(helper.make_node("Scan", first, ends, body=body, num_scan_inputs=len(wholes)))
        last = self.constant(np.int64(-1))
        return self.node("Gather", ends[-1], last, axis=0 if loop.steps else 1)


def _described(name: str, x: Array) -> Any:
    return helper.make_tensor_value_info(name, _kind(x), [None, x.shape[1]])


def _is_relu(x: Array) -> bool:
    if x.operation != Elementwise("maximum") or x.dtype != FLOAT32:
        return False
    floor = x.operands[1]
    return isinstance(floor.operation, Constant) and not (floor.shape or floor.operation.values)


def _read(graph: _Writer, x: Array, read: Read) -> str:
    name = graph.name("x") if read.column is None else read.column
    kind = _INPUT_KINDS.get(read.kind, _kind(x))
    graph.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *read.row]))
    if read.kind == "text":
        codes = read.codes or {"": -1}
        table: Any = {"keys_strings": list(codes), "values_int64s": list(codes.values())}
        name = graph.node("LabelEncoder", name, domain="ai.onnx.ml", default_int64=-1, **table)
    name = name if kind == _kind(x) else graph.node("Cast", name, to=_kind(x))
    return name if len(read.row) == 1 else graph.node("Reshape", name, graph.ints(*open_shape(x)))


def _elementwise(graph: _Writer, x: Array, operation: Elementwise, *operands: str) -> str:
    a = operands[0]
    match operation.name:
        case "cos" if x.dtype == FLOAT64:  # Older runtimes have no Cos for float64.
            return graph.node("Sin", graph.node("Add", a, graph.number(np.pi / 2, x)))
        case "log1p":
            return graph.node("Log", graph.node("Add", a, graph.number(1, x)))
        case "not_equal":
            return graph.node("Not", graph.node("Equal", *operands))
        case "gelu":
            erf = graph.node("Erf", graph.node("Div", a, graph.number(np.sqrt(2), x)))
            twice = graph.node("Mul", a, graph.node("Add", erf, graph.number(1, x)))
            return graph.node("Mul", twice, graph.number(0.5, x))
    return graph.node(_NODES[operation.name], *operands)


def _slice(graph: _Writer, _: Array, operation: Slice, a: str) -> str:
    """An end of -1 would count from the back, so a slice down to the first ends at the lowest."""
    cuts = [
        (kept.start, np.iinfo(np.int64).min if kept.stop < 0 else kept.stop, axis, kept.step)
        for axis, kept in enumerate(operation.places)
        if kept is not None
    ]
    return graph.node("Slice", a, *(graph.ints(*each) for each in zip(*cuts, strict=True)))


def _earlier(graph: _Writer, _: Array, operation: Earlier, a: str) -> str:
    rows = graph.node("Sub", graph.row_numbers(a), graph.ints(operation.lag))
    return graph.node("Gather", a, graph.node("Max", rows, graph.ints(0)), axis=0)


def _ages(graph: _Writer, x: Array, operation: Ages, a: str) -> str:
    ages = graph.row_numbers(a)
    ages = graph.node("Mod", ages, graph.ints(operation.length)) if operation.length else ages
    return graph.node("Cast", graph.node("Unsqueeze", ages, graph.ints(1)), to=_kind(x))


_OPERATIONS: dict[type, Callable[..., str]] = {
    Elementwise: _elementwise,
    Sum: lambda g, x, op, a: g.node("ReduceSum", a, g.ints(len(x.shape) - 1)),
    Max: lambda g, x, op, a: g.node("ReduceMax", a, axes=[len(x.shape) - 1]),
    Softmax: lambda g, x, op, a: g.node("Softmax", a, axis=-1),
    Reshape: lambda g, x, op, a: g.node("Reshape", a, g.ints(*open_shape(x))),
    Transpose: lambda g, x, op, a: g.node("Transpose", a, perm=op.order),
    Broadcast: lambda g, x, op, a: g.expanded(a, x.shape),
    Slice: _slice,
    Concatenate: lambda g, x, op, *parts: g.node("Concat", *parts, axis=op.axis),
    MatMul: lambda g, x, op, a, b: g.node("MatMul", a, b),
    Take: lambda g, x, op, table, numbers: g.node("Gather", table, numbers, axis=0),
    Read: _read,
    Cast: lambda g, x, op, a: g.node("Cast", a, to=_kind(x)),
    Columns: lambda g, x, op, a: g.node("Gather", a, g.ints(*op.places), axis=1),
    Earlier: _earlier,
    Ages: _ages,
    Convolution: lambda g, x, op, *operands: g.sliding("Conv", operands, op.window),
    Pooling: lambda g, x, op, a: g.sliding(
        "MaxPool" if op.largest else "AveragePool", [a], op.window
    ),
}
"""Each takes the writer, the result, its operation, and its operands' tensors."""
