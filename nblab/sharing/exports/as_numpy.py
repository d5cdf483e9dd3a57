"""Writes an export graph as NumPy source. The user's text appears only inside literals."""

import ast
import base64
import builtins
import inspect
import math
import pprint
import textwrap
from collections import Counter
from typing import Any

import numpy as np

from nblab.sharing.exports import numpy_functions, readers
from nblab.sharing.exports.export_graph import ExportGraph
from nblab.sharing.exports.values import Loop, Names, Value

MOST_WRITTEN_OUT = 10_000
"""A larger array is written in base64, since Python is slow to parse a long list."""

_LONGEST_INLINED = 56
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**"}
_OPERATORS |= {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_OPERATORS |= {"equal": "==", "not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|"}
_SLIDING = "{window.height}, {window.width}, size={window.size}, stride={window.stride}"
_TEMPLATES = {name: f"{{0}} {sign} {{1}}" for name, sign in _OPERATORS.items()} | {
    "matmul": "{0} @ {1}",
    "negative": "-{0}",
    "invert": "~{0}",
    "number": "{0}.astype(float)",
    "cast": "{0}",
    "total": "{0}.sum(axis=-1, keepdims=True)",
    "largest": "{0}.max(axis=-1, keepdims=True)",
    "zeros": "np.zeros((len({0}), {width}))",
    "slice": "{0}[:, {start}:{stop}]",
    "columns": "{0}[:, {places}]",
    "beside": "np.hstack([{all}])",
    "matrix": "{0}.reshape(-1, {width})",
    "earlier": "np.roll({0}, {lag}, axis=0)",
    "ages": "np.arange(len({0}))[:, None]{wrap}",
    "convolve": f"convolve({{all}}, {_SLIDING}, padding={{window.padding}})",
    "max_pool": f"pool(np.max, {{0}}, {_SLIDING})",
    "average_pool": f"pool(np.mean, {{0}}, {_SLIDING})",
    "reshape": "{0}.reshape({to})",
    "transpose": "{0}.transpose{order}",
    "broadcast": "np.broadcast_to({0}, ({sides}))",
    "part": "{0}[{index}]",
    "join": "np.concatenate([{all}], axis={axis})",
    "take": "{0}[{1}.astype(int)]",
    "softmax": "softmax({0})",
    "gelu": "gelu({0})",
    "rows": "matrix(rows)",
    "tokens": "tokens(rows[{column!r}], VOCABULARIES[{column!r}])",
    "numbers": "{read}.reshape(-1, {width})",
    "dates": "seconds(rows[{column!r}])",
    "text": "coded(rows[{column!r}], {codes})",
}
"""Any other operation is NumPy's function of that name."""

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
_OWN = ["np", "rows", "predict", "probabilities", "labels", "step", "results", "base64"]
_OWN += ["matrix", "coded", "seconds", "convolve", "pool", "views", "COLUMNS", "LABELS", "OUTPUTS"]
_OWN += ["cells", "numbers", "datetime", "softmax", "gelu", "forward", "re", "VOCABULARIES"]
_OWN += ["tokens", "prompts", "token_numbers"]


def source(graph: ExportGraph) -> str:
    writer = _Writer(graph)
    body, answer = writer.lines(None), writer.code_of[graph.result.serial]
    if not graph.takes_a_matrix and graph.named and any(map(str.isdigit, graph.columns)):
        body.insert(0, "rows = {str(name): rows[name] for name in rows.keys()}")
    if [*graph.vocabularies] == graph.columns and not graph.takes_a_matrix:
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
    used = {value.operation for value in graph.values}
    used |= {"prompts"} if graph.takes_prompts else set()
    by_name = _BY_NAME.format(writer.read("table[name]")) * graph.named
    converted = set() if graph.plain else {"rows", "numbers"}
    functions = {
        _MATRIX.format(by_name, writer.read("rows")): {"rows"},
        inspect.getsource(readers.numbers): converted,
        inspect.getsource(readers.coded): {"text"},
        inspect.getsource(readers.seconds): {"dates"},
        inspect.getsource(readers.tokens): {"tokens"},
        inspect.getsource(readers.prompts): {"prompts"},
        inspect.getsource(readers.token_numbers): {"tokens", "prompts"},
        inspect.getsource(readers.cells): {"text", "dates", "tokens", "prompts", *converted},
        inspect.getsource(numpy_functions.softmax): {"softmax"},
        inspect.getsource(numpy_functions.gelu): {"gelu"},
        inspect.getsource(numpy_functions.views): {"convolve", "max_pool", "average_pool"},
        inspect.getsource(numpy_functions.convolve): {"convolve"},
        inspect.getsource(numpy_functions.pool): {"max_pool", "average_pool"},
    }
    ends = {"OUTPUTS": graph.outputs} if graph.labels is None else {"LABELS": graph.labels}
    imports = "import base64\n" * writer.packs
    imports += "import re\n" * bool(used & {"tokens", "prompts"})
    imports += "from datetime import datetime\n" * ("dates" in used)
    vocabularies = [_assigned("VOCABULARIES", graph.vocabularies)] if graph.vocabularies else []
    parts = [
        '"""A trained net, written by nblab. It needs only NumPy."""\n\n'
        + imports
        + "\n" * bool(imports)
        + "import numpy as np\n\n"
        + "\n".join(_assigned(*each) for each in ({"COLUMNS": graph.columns} | ends).items()),
        (_FROM_PROMPTS if graph.takes_prompts else head) + textwrap.indent("\n".join(body), "    "),
        *(text.strip() for text, operations in functions.items() if operations & used),
        "\n".join(vocabularies + writer.constants),
    ]
    return "\n\n\n".join(parts).rstrip() + "\n"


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
    """Writes the function's body. An unnamed value that is used once is inlined."""

    def __init__(self, graph: ExportGraph) -> None:
        self._values = graph.values
        self.read = ("np.asarray({}, float)" if graph.plain else "numbers({})").format
        self._name = Names([*_OWN, *(name for name in dir(builtins) if name != "input")])
        operands = (each for value in graph.values for each in value.operands)
        self._uses = Counter(each.serial for each in operands if isinstance(each, Value))
        self.code_of: dict[int, str] = {}
        self.constants: list[str] = []
        self.packs = False

    def lines(self, loop: Loop | None) -> list[str]:
        lines: list[str] = []
        for value in self._values:
            if value.loop is not loop or value.operation == "given":
                continue
            if value.operation == "constant":
                self._constant(value)
            elif value.operation == "loop":
                lines += self._loop(value, value.options["loop"])
            else:
                code = self._expression(value)
                if value.name or self._uses[value.serial] != 1 or len(code) > _LONGEST_INLINED:
                    lines += _wrapped(f"{self._called(value)} = {code}")
                else:
                    self.code_of[value.serial] = f"({code})"
        return lines

    def _called(self, value: Value) -> str:
        self.code_of[value.serial] = self._name(value.name.lower())
        return self.code_of[value.serial]

    def _expression(self, value: Value) -> str:
        operands = [
            self.code_of[each.serial] if isinstance(each, Value) else f"({_number(each)})"
            for each in value.operands
        ]
        options: dict[str, Any] = value.options | {"width": value.width, "all": ", ".join(operands)}
        options["wrap"] = f" % {options['length']}" if options.get("length") else ""
        if value.operation == "numbers":
            options["read"] = self.read(f"rows[{options['column']!r}]")
        if value.operation == "broadcast":
            sides = (f"{-n} * len({operands[1]})" if n < 0 else n for n in options["to"])
            options["sides"] = "".join(f"{side}, " for side in sides)
        if value.operation == "part":
            ends = (f"{s.start}:{s.stop}:{s.step}" for s in options["index"])
            options["index"] = ", ".join(ends).replace("None", "")
        if "codes" in options:
            name = self._name(f"{value.name} codes".upper())
            self.constants.append(_assigned(name, options["codes"]))
            options["codes"] = name
        code = _TEMPLATES.get(value.operation, f"np.{value.operation}({{all}})")
        return _tidy(code.format(*operands, **options))

    def _loop(self, value: Value, loop: Loop) -> list[str]:
        wholes = [self.code_of[whole.serial] for whole, _ in loop.read]
        rows = f"len({wholes[0]})"
        batch = rows if loop.steps else 1
        before = [f"{self._called(m)} = np.zeros(({batch}, {m.width}))" for m in loop.memories]
        taken = f".reshape({rows}, {loop.steps}, -1)[:, step]" if loop.steps else "[step, None]"
        body = [
            _tidy(f"{self._called(part)} = {whole}{taken}")
            for whole, (_, part) in zip(wholes, loop.read, strict=True)
        ]
        body += self.lines(loop)
        name, result = self._called(value), self.code_of[loop.result.serial]
        if not loop.steps:
            before.append(_tidy(f"{name} = np.empty(({rows}, {value.width}))"))
        body.append(_tidy(f"{name}{'' if loop.steps else '[step, None]'} = {result}"))
        pairs = (loop.memories, loop.following)
        kept, following = (", ".join(self.code_of[each.serial] for each in side) for side in pairs)
        body.append(_tidy(f"{kept} = {following}"))
        head = _tidy(f"range({loop.steps or rows})")
        return [*before, f"for step in {head}:", *(f"    {line}" for line in body)]

    def _constant(self, value: Value) -> None:
        array = value.options["array"]
        if "learns" not in value.options and array.size <= 4 and len(short := _literal(array)) < 30:
            self.code_of[value.serial] = f"np.array({short})"
            return
        name = self.code_of[value.serial] = self._name(value.name.upper())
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
    style: Any = {"all": _number}
    return np.array2string(
        array, 99, separator=", ", prefix="    ", formatter=style, threshold=MOST_WRITTEN_OUT
    )
