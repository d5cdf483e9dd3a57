"""Builds a Python script line by line, adding imports and definitions before their use."""

import keyword
import re
import types
from collections.abc import Mapping
from typing import Any

import numpy as np

import nblab
from nblab.changes import CodeWriter, frozen
from nblab.data import Data
from nblab.data.protocols import RowSource
from nblab.data.switch import Switch
from nblab.data.text import Text
from nblab.nets.net import Net, usual_synapse
from nblab.options import Part
from nblab.sharing import definitions
from nblab.sharing.format import checksums
from nblab.training.experiment import Experiment
from nblab.training.sources import AbsentData

_WIDTH = _MOST_TYPED = 100


class Script(CodeWriter):
    """`variables` is the user's namespace, searched for the names of in-memory data."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.lines: list[str] = []
        self._imports = {"import nblab as nl"}
        self._variables = variables
        self._namespace: dict[str, Any] = {"exp": None, "nl": nblab}
        self._data: dict[str, str] = {}
        self._provided: set[str] = set()
        self._undefined: dict[str, Any] = {}

    def text(self) -> str:
        imports = sorted(self._imports, key=lambda line: ("nblab" in line, line[0] == "f", line))
        undefined = ", ".join(self._undefined)
        reminder = [f"# First define {undefined} as before."] if undefined else []
        body = "\n".join([*imports, "", *reminder, *self.lines, ""])
        return re.sub(r"\A(.*?import nblab as nl\n)\n+", r"\1\n", body, flags=re.DOTALL)

    def assign(self, stem: str, code: str, value: Any) -> str:
        """Add a line that assigns `code` to a new, unique name, and return that name."""
        name = self._free(stem, self._namespace | self._undefined)
        self._namespace[name] = value
        self.lines.append(f"{name} = {code}")
        return name

    def wrapped_call(self, function: str, *values: str) -> str:
        """A call, over several lines if it is long."""
        line = f"{function}({', '.join(values)})"
        fits = len(line) < _WIDTH - 8
        return line if fits else "\n    ".join([f"{function}(", *(f"{v}," for v in values)]) + "\n)"

    def other(self, value: Any) -> str:
        if isinstance(value, Net):
            return self.net(value, inline=True)
        if issubclass(type(value), (RowSource, Switch)):
            return self.data(value, "data")
        if isinstance(value, Experiment):
            return "exp"
        if definitions.is_numpy_function(value):
            return f"{self._numpy()}.{value.__name__}"
        if not callable(value):
            raise ValueError(f"A {type(value).__name__} cannot be written as code: {value!r:.80}.")
        if (path := definitions.import_path(value)) is None:
            return self._defined(value)
        module, name = path
        if module not in ("nblab", "builtins"):
            self._imports.add(f"from {module} import {name}")
        return f"nl.{name}" if module == "nblab" else name

    def _numpy(self) -> str:
        self._imports.add("import numpy as np")
        return "np"

    def _defined(self, thing: Any) -> str:
        definition = definitions.definition_of(thing)
        if self._namespace.get(definition.name) is thing:
            return definition.name
        if named := definition.name != "<lambda>":
            self._namespace[definition.name] = thing
        for name, value in definition.names.items():
            self._provide(name, value)
        if named:
            self.lines += [*([""] if self.lines[-1:] != [""] else []), definition.source, ""]
        return definition.name if named else definition.source

    def _provide(self, name: str, value: Any) -> None:
        """Define a global that the user's code refers to, or else list it as undefined."""
        is_the_experiment = name == "exp" and type(value) is Experiment
        if is_the_experiment or self._namespace.get(name, self) is value:
            return
        if name in self._provided and not callable(value):
            raise ValueError(f"The code would need {name} to mean two things. Rename one of them.")
        self._provided.add(name)
        if isinstance(value, types.ModuleType):
            alias = "" if name == value.__name__ else f" as {name}"
            self._imports.add(f"import {value.__name__}{alias}")
        elif (code := self._literal(value)) is None:
            self._undefined[name] = value
        elif code != name:
            self.lines.append(f"{name} = {code}")
            self._data = {rows: known for rows, known in self._data.items() if known != name}
        self._namespace[name] = value

    def _literal(self, value: Any) -> str | None:
        """The value as source. None if it is too large or has no literal form, as an open file."""
        if isinstance(value, np.ndarray):
            few = value.size <= _MOST_TYPED and value.dtype.kind in "biuf"
            return f"{self._numpy()}.array({self.typed(value)}, '{value.dtype}')" if few else None
        try:
            return self.typed(value)
        except ValueError:
            return None

    def net(self, net: Net, *, inline: bool = False) -> str:
        """A chain in one call, and any other net layer by layer."""
        trial, given = Net(), []
        for layer in net.layers:
            # Edits have changed the automatic names.
            if trial.add(layer.copy()).name != layer.name:
                trial.remove(trial.layers[-1])
                layer = trial.add(frozen(layer))  # noqa: PLW2901
            given.append(self.part(layer))
        if net.is_chain():
            code = self.wrapped_call("nl.Net", *given)
            return code if inline and "\n" not in code else self.assign("net", code, net)
        links = []
        for link in net.links:
            usual = usual_synapse(link.target)
            plain = (
                type(usual) is type(link.synapse) and usual.settings() == link.synapse.settings()
            )
            ends = [link.source.name, link.target.name, *([] if plain else [link.synapse])]
            links.append(self.call(".connect", *ends))
        name = self.assign("net", "nl.Net()", net)
        self.lines += [*(f"{name}.add({layer})" for layer in given), *(name + k for k in links)]
        if net.marked:
            self.lines.append(f"{name}.outputs = {[layer.name for layer in net.marked]!r}")
        return name

    def data(self, data: Any, stem: str) -> str:
        code = self.data_code(data)
        if code not in self._data:
            self._data[code] = self.assign(stem, code, data)
        return self._data[code]

    def data_code(self, data: Any) -> str:
        if isinstance(data, Part):  # A world.
            return self.part(data)
        if isinstance(data, Switch):
            choices = [f"{self.typed(name)}: {self.data(data[name], 'rows')}" for name in data]
            code = f"nl.Switch({{{', '.join(choices)}}})"
            if data.selected != data.names[0]:
                code = self.assign("switch", code, data)
                self.lines.append(f"{code}.select({self.typed(data.selected)})")
            return code
        if isinstance(data, Text):
            if (code := data.code()).startswith("nl.Text(text"):
                code = code.replace("(text", f"({self._user_variable('text', data.given)}", 1)
            return f"nl.verified({code}, {self.typed(checksums.checksum(data))})"
        if isinstance(data, AbsentData) and data.source:
            code = data.source.code()
        elif isinstance(data, AbsentData):
            code = f"{self._user_variable('data', data)}.with_plugins()"
        else:
            code = self._with_names(data, data.with_plugins().code())
        if not code.startswith("nl.samples.") and (checksum := checksums.checksum(data)):
            code = f"nl.verified({code}, {self.typed(checksum)})"
        return " | ".join([code, *map(self.part, data.plugins)])

    def _with_names(self, data: Any, code: str) -> str:
        """Replace the placeholders `frame` or `x, y` in `code` with the user's variable names."""
        if code.startswith("data."):
            return self._user_variable("data", data.held) + code.removeprefix("data")
        if not isinstance(data, Data) or data.source is not None:
            return code
        found = re.match(r"nl\.Data\((x, y|x|frame)", code)
        assert found is not None
        names = map(self._user_variable, found[1].split(", "), data.original_rows)
        return f"nl.Data({', '.join(names)}{code[found.end() :]}"

    def _user_variable(self, stem: str, value: Any) -> str:
        known = (self._undefined | dict(self._variables)).items()
        usable = [n for n, v in known if v is value and re.fullmatch(r"[^\W\d_]\w*", n)]
        usable = [n for n in usable if self._namespace.get(n, value) is value]
        name = stem if stem in usable else usable[0] if usable else None
        name = name or self._free(stem, self._namespace | self._undefined)
        self._undefined[name] = value
        return name

    @staticmethod
    def _free(stem: str, taken: Mapping[str, Any]) -> str:
        names = (stem if number == 1 else f"{stem}{number}" for number in range(1, len(taken) + 3))
        return next(name for name in names if name not in taken and not keyword.iskeyword(name))
