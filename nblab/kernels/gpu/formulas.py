"""A traced formula as lines of CUDA C++. This is all that the GPU knows of any block's maths."""

from collections.abc import Mapping

import numpy as np

from nblab.kernels.symbols import Graph, Operation

_OPERATIONS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "where": "{} != 0 ? {} : {}",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "bitwise_and": "{} != 0 && {} != 0",
    "bitwise_or": "{} != 0 || {} != 0",
    "invert": "{} == 0",
}
_FUNCTIONS = (
    {name: f"{name}f" for name in ("exp", "log", "log1p", "tanh", "sin", "cos", "sqrt")}
    | {name: name for name in ("sign", "maximum", "minimum", "noise")}
    | {"power": "powf", "absolute": "fabsf"}
)


def _constant(value: float) -> str:
    with np.errstate(over="ignore"):
        return f"__uint_as_float({np.float32(value).view(np.uint32):#x}u) /* {value:g} */"


class Lines:
    """Writes a graph's steps, each once in a scope. `inputs` gives the code of each input.

    >>> from nblab.kernels.symbols import Symbol
    >>> x = Symbol("input", "x")
    >>> graph = Graph.of({"y": np.tanh(x * x)})
    >>> lines = Lines(graph, {"x": "x[unit]"})
    >>> lines.value(dict(graph.results)["y"], {})
    'v2'
    >>> lines.text
    ['const float v0 = x[unit];', 'const float v1 = v0 * v0;', 'const float v2 = tanhf(v1);']
    """

    def __init__(self, graph: Graph, inputs: Mapping[str, str]) -> None:
        self.graph, self.inputs = graph, dict(inputs)
        self.text: list[str] = []
        self._places = {step: place for place, step in enumerate(graph.steps)}

    def value(self, place: int, scope: dict[int, str]) -> str:
        """The variable that holds a step's value. Those that are new are added to `scope`."""
        return str(self.graph.evaluate(place, scope, self._write))

    def _write(self, step: Operation, *operands: str) -> str:
        if step.operation == "input":
            code = self.inputs[step.value]
        elif step.operation == "constant":
            code = _constant(step.value)
        elif step.operation in _FUNCTIONS:
            code = f"{_FUNCTIONS[step.operation]}({', '.join(operands)})"
        else:
            code = _OPERATIONS[step.operation].format(*operands)
        name = f"v{self._places[step]}"
        self.text.append(f"const float {name} = {code};")
        return name

    def hoist(self, scalars: set[str]) -> dict[int, str]:
        """Write the steps that are the same for every row and unit, and give their scope."""
        scope: dict[int, str] = {}
        for place in self.graph.invariants(scalars):
            self.value(place, scope)
        return scope
