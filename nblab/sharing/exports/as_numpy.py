"""Writes an export graph as NumPy source. The user's text appears only inside literals."""

import ast
import base64
import builtins
import inspect
import math
import pprint
import textwrap
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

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
from nblab.kernels.tape import Window
from nblab.sharing.exports import numpy_functions, readers
from nblab.sharing.exports.dtypes import BOOL
from nblab.sharing.exports.export_graph import ExportGraph
from nblab.sharing.exports.names import Names
from nblab.sharing.exports.operations import (
    ROWS,
    Ages,
    Cast,
    Columns,
    Convolution,
    Earlier,
    Loop,
    Pooling,
    Read,
    Weights,
    open_shape,
)

MOST_WRITTEN_OUT = 10_000
"""A larger array is written in base64, since Python is slow to parse a long list."""

_LONGEST_INLINED = 56
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**"}
_OPERATORS |= {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_OPERATORS |= {"equal": "==", "not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|"}
_FUNCTIONS = {name: f"{{}} {sign} {{}}" for name, sign in _OPERATORS.items()}
_FUNCTIONS |= {"negative": "-{}", "invert": "~{}", "gelu": "gelu_of({})"}
"""Any other element-wise function is NumPy's of that name."""

_COPIED = {
    name: function
    for module in (readers, numpy_functions)
    for name, function in vars(module).items()
    if inspect.isfunction(function)
}
"""The file gets the source of those that it calls."""

_MATRIX = '''
def matrix(rows):
    """One row or many, as an array in the order of COLUMNS, or as a table with those names."""{}
    x = {}
    if len(COLUMNS) not in (x.size, np.prod(x.shape[1:])):
        raise ValueError(f"Each row needs {{len(COLUMNS)}} numbers, but the shape is {{x.shape}}.")
    return x.reshape(-1, len(COLUMNS))
'''
_BY_NAME = """
    if hasattr(rows, "keys"):
        table = {{str(name): rows[name] for name in rows.keys()}}
        rows = np.column_stack([{} for name in COLUMNS])"""
_CLASSES = """\
if probabilities:
    return {0}
labels = np.array(LABELS{1})[{0}.argmax(axis=-1)]
return np.where(np.isnan({0}[..., 0]), None, labels) if np.isnan({0}).any() else labels"""
_ONE_TEXT = """\
if not isinstance(rows, dict) and np.ndim(rows) < 2:
    rows = {COLUMNS[0]: rows}"""
_FROM_PROMPTS = '''\
def predict(rows, probabilities=False):
    """From a prompt or a list of them to the next of LABELS, or the probability of each."""
    x, last = prompts(rows, *VOCABULARIES.values())
    chances = forward(x)[np.arange(len(x)), last]
    answers = chances if probabilities else np.array(LABELS, object)[chances.argmax(axis=-1)]
    return answers[0] if isinstance(rows, str) else answers


@np.errstate(all="ignore")
def forward(rows):
    """From a matrix of tokens' numbers to the next token's probabilities at each step."""
'''
_OWN = ["np", "re", "base64", "datetime", "COLUMNS", "LABELS", "OUTPUTS", "VOCABULARIES", *_COPIED]
_OWN += ["predict", "forward", "matrix", "rows", "probabilities", "labels", "step"]


def source(graph: ExportGraph) -> str:
    writer = _Writer(graph)
    functions = [_predict(graph, writer)]
    if graph.takes_a_matrix:
        by_name = _BY_NAME.format(writer.read("table[name]")) * graph.named
        functions.append(_MATRIX.format(by_name, writer.read("rows")).strip())
    called: list[str] = []
    for text in functions:  # The list grows, since these call one another.
        calls = (node.func for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
        for name in (call.id for call in calls if isinstance(call, ast.Name)):
            if name in _COPIED and name not in called:
                called.append(name)
                functions.append(inspect.getsource(_COPIED[name]).strip())
    imports = "import base64\n" * writer.packs + "import re\n" * ("token_numbers" in called)
    imports += "from datetime import datetime\n" * ("seconds" in called)
    ends = {"OUTPUTS": graph.outputs} if graph.labels is None else {"LABELS": graph.labels}
    vocabularies = [_assigned("VOCABULARIES", graph.vocabularies)] if graph.vocabularies else []
    parts = [
        '"""A trained net, written by nblab. It needs only NumPy."""\n\n'
        + imports
        + "\n" * bool(imports)
        + "import numpy as np\n\n"
        + "\n".join(_assigned(*each) for each in ({"COLUMNS": graph.columns} | ends).items()),
        *functions,
        "\n".join(vocabularies + writer.constants),
    ]
    return "\n\n\n".join(parts).rstrip() + "\n"


def _predict(graph: ExportGraph, writer: "_Writer") -> str:
    body, answer = writer.lines(None), writer.code_of[graph.result]
    if not graph.takes_a_matrix and graph.named and any(map(str.isdigit, graph.columns)):
        body.insert(0, "rows = {str(name): rows[name] for name in rows.keys()}")
    if graph.takes_one_text:
        body.insert(0, _ONE_TEXT)
    if graph.labels is None or graph.takes_prompts:
        what, more = "OUTPUTS, in their own units", ""
        body.append(f"return {answer}{'[:, 0]' * graph.flat}")
    else:
        what, more = "one of LABELS, or the probability of each", ", probabilities=False"
        mixed = len(set(map(type, graph.labels))) > 1
        body.append(_CLASSES.format(answer, ", object" * mixed))
    given = "a matrix of" if graph.takes_a_matrix else "a dict or DataFrame with"
    head = (
        f'@np.errstate(all="ignore")\ndef predict(rows{more}):\n'
        f'    """From {given} COLUMNS to {what}."""\n'
    )
    return (_FROM_PROMPTS if graph.takes_prompts else head) + textwrap.indent(
        "\n".join(body), "    "
    )


def _assigned(name: str, literal: Any) -> str:
    if len(short := f"{name} = {literal!r}") <= 100:
        return short
    text = pprint.pformat(literal, width=96, compact=True, sort_dicts=False)
    return f"{name} = (\n{textwrap.indent(text, '    ')}\n)"


def _tidy(code: str) -> str:
    """The same code without redundant parentheses."""
    return ast.unparse(ast.parse(code))


def _wrapped(line: str) -> list[str]:
    """Split a long `np.hstack` call into one line for each column."""
    statement: Any = ast.parse(line).body[0]
    call = statement.value
    stacks = isinstance(call, ast.Call) and ast.unparse(call.func) == "np.hstack"
    if len(line) <= 92 or not stacks:
        return [line]
    parts = [f"    {ast.unparse(part)}," for part in call.args[0].elts]
    return [f"{statement.targets[0].id} = np.hstack([", *parts, "])"]


def _number(number: float) -> str:
    if not math.isfinite(number):
        return str(number).replace("nan", "np.nan").replace("inf", "np.inf")
    return str(int(number)) if number == int(number) and abs(number) < 1e9 else str(number)


class _Writer:
    """Writes the function's body. An unnamed array that is used once is inlined."""

    def __init__(self, graph: ExportGraph) -> None:
        self._graph = graph
        self.read = ("np.asarray({}, float)" if graph.plain else "numbers({})").format
        self.name = Names([*_OWN, *(name for name in dir(builtins) if name != "input")])
        self._uses = Counter(each for x in graph.arrays for each in x.operands)
        self.code_of: dict[Array, str] = {}
        self.constants: list[str] = []
        self.packs = False

    def lines(self, loop: Loop | None) -> list[str]:
        lines: list[str] = []
        for x in self._graph.bodies[loop]:
            if isinstance(x.operation, Constant):
                self._constant(x, x.operation.values)
            elif isinstance(x.operation, Loop):
                lines += self._loop(x, x.operation)
            else:
                code = self._expression(x)
                if x.name or self._uses[x] != 1 or len(code) > _LONGEST_INLINED:
                    lines += _wrapped(f"{self._called(x)} = {code}")
                else:
                    self.code_of[x] = f"({code})"
        return lines

    def shape(self, x: Array) -> str:
        rows = f"len({self.code_of[self._graph.first_input]})"
        sides = (n % ROWS or f"{n // ROWS} * " * (n > ROWS) + rows for n in x.shape)
        return f"({''.join(f'{side}, ' for side in sides)})"

    def _called(self, x: Array) -> str:
        self.code_of[x] = self.name(x.name.lower())
        return self.code_of[x]

    def _expression(self, x: Array) -> str:
        operands = [self.code_of[each] for each in x.operands]
        scalars = all(isinstance(a.operation, Constant) and not a.shape for a in x.operands)
        if scalars and not isinstance(x.operation, Broadcast):  # Python's have other rules.
            operands = [f"np.array({code})" for code in operands]
        return _tidy(_OPERATIONS[type(x.operation)](self, x, x.operation, *operands))

    def _loop(self, x: Array, loop: Loop) -> list[str]:
        wholes, result, following = loop.split(x.operands)
        rows = f"len({self.code_of[self._graph.first_input]})"
        before = [_tidy(f"{self._called(m)} = np.zeros({self.shape(m)})") for m in loop.memories]
        taken = f".reshape({rows}, {loop.steps}, -1)[:, step]" if loop.steps else "[step, None]"
        body = [
            _tidy(f"{self._called(part)} = {self.code_of[whole]}{taken}")
            for whole, part in zip(wholes, loop.parts, strict=True)
        ]
        body += self.lines(loop)
        name = self._called(x)
        if not loop.steps:
            before.append(_tidy(f"{name} = np.empty({self.shape(x)})"))
        body.append(_tidy(f"{name}{'' if loop.steps else '[step, None]'} = {self.code_of[result]}"))
        sides = (", ".join(map(self.code_of.__getitem__, s)) for s in (loop.memories, following))
        body.append(_tidy(" = ".join(sides)))
        head = f"for step in range({loop.steps or rows}):"
        return [*before, head, *(f"    {line}" for line in body)]

    def _constant(self, x: Array, array: np.ndarray) -> None:
        array = array if x.dtype.kind == "f" else array.astype(x.dtype)
        if not x.shape:
            self.code_of[x] = f"({_literal(array)})"
            return
        small = array.size <= 4 and not isinstance(x.operation, Weights)
        if small and len(short := _literal(array)) < 30:
            self.code_of[x] = f"np.array({short})"
            return
        name = self.code_of[x] = self.name(x.name.upper())
        if array.size <= MOST_WRITTEN_OUT:
            self.constants.append(f"{name} = np.array(\n    {_literal(array)}\n)")
            return
        self.packs = True
        packed = base64.encodebytes(array.tobytes()).decode()
        self.constants.append(
            f'{name} = np.frombuffer(base64.b64decode("""\n{packed}"""), "{array.dtype.str}")'
            f".reshape{array.shape}"
        )


def _literal(array: np.ndarray) -> str:
    style: Any = {"all": str if array.dtype == BOOL else _number}
    return np.array2string(
        array, 99, separator=", ", prefix="    ", formatter=style, threshold=MOST_WRITTEN_OUT
    )


def _read(writer: _Writer, x: Array, read: Read) -> str:
    cells = f"rows[{read.column!r}]"
    match read.kind:
        case "numbers":
            return f"{writer.read(cells)}.reshape{open_shape(x)}"
        case "dates":
            return f"seconds({cells})"
        case "tokens":
            return f"tokens({cells}, VOCABULARIES[{read.column!r}])"
        case "text":
            name = writer.name(f"{x.name} codes".upper())
            writer.constants.append(_assigned(name, read.codes))
            return f"coded({cells}, {name})"
    return "matrix(rows)"


def _elementwise(_: _Writer, x: Array, operation: Elementwise, *operands: str) -> str:
    if operation.name in _FUNCTIONS:
        return _FUNCTIONS[operation.name].format(*operands)
    return f"np.{operation.name}({', '.join(operands)})"


def _slice(_: _Writer, x: Array, operation: Slice, a: str) -> str:
    cuts = (f"{s.start}:{s.stop}:{None if s.step == 1 else s.step}" for s in operation.index)
    return f"{a}[{', '.join(cuts).replace('None', '')}]"


def _concatenate(_: _Writer, x: Array, operation: Concatenate, *parts: str) -> str:
    if (operation.axis, x.ndim) == (1, 2):
        return f"np.hstack([{', '.join(parts)}])"
    return f"np.concatenate([{', '.join(parts)}], axis={operation.axis})"


def _cast(_: _Writer, x: Array, operation: Cast, a: str) -> str:
    """The file has one kind of float."""
    kind = {"f": "float", "b": "bool", "i": "int"}[x.dtype.kind]
    return a if x.dtype.kind == x.operands[0].dtype.kind else f"{a}.astype({kind})"


def _sliding(window: Window) -> str:
    return f"{window.height}, {window.width}, size={window.size}, stride={window.stride}"


_OPERATIONS: dict[type, Callable[..., str]] = {
    Elementwise: _elementwise,
    Sum: lambda w, x, op, a: f"{a}.sum(axis=-1, keepdims=True)",
    Max: lambda w, x, op, a: f"{a}.max(axis=-1, keepdims=True)",
    Softmax: lambda w, x, op, a: f"softmax_of({a})",
    Reshape: lambda w, x, op, a: f"{a}.reshape{open_shape(x) or '(())'}",
    Transpose: lambda w, x, op, a: f"{a}.transpose{op.order}",
    Broadcast: lambda w, x, op, a: f"np.full({w.shape(x)}, {a})",
    Slice: _slice,
    Concatenate: _concatenate,
    MatMul: lambda w, x, op, a, b: f"{a} @ {b}",
    Take: lambda w, x, op, table, numbers: f"{table}[{numbers}]",
    Read: _read,
    Cast: _cast,
    Columns: lambda w, x, op, a: f"{a}[:, {list(op.places)}]",
    Earlier: lambda w, x, op, a: f"np.roll({a}, {op.lag}, axis=0)",
    Ages: lambda w, x, op, a: f"np.arange(len({a}))[:, None]" + f" % {op.length}" * bool(op.length),
    Convolution: lambda w, x, op, *operands: (
        f"convolve({', '.join(operands)}, {_sliding(op.window)}, padding={op.window.padding})"
    ),
    Pooling: lambda w, x, op, a: (
        f"pool(np.{'max' if op.largest else 'mean'}, {a}, {_sliding(op.window)})"
    ),
}
"""Each takes the writer, the result, its operation, and its operands' code."""
