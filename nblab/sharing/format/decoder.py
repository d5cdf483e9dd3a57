"""From JSON and arrays back to objects. Everything is made by a constructor that checks it."""

import copy
import importlib
import inspect
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data, samples
from nblab.data.dataset import checked_scale, choice_code
from nblab.data.file_source import Source, read
from nblab.data.messages import listed
from nblab.data.plugins import Plugin
from nblab.data.reading.context import LeftOut
from nblab.data.reading.location import locate
from nblab.data.switch import Switch
from nblab.data.training_formats import formats_of
from nblab.nets.net import Net
from nblab.options import Part
from nblab.sharing import definitions
from nblab.sharing.format import checksums, dataframes, schema
from nblab.sharing.format.archive import Refusal
from nblab.sharing.format.encoder import AS_TEXT
from nblab.training.journal import Journal
from nblab.training.monitors.monitor import Monitor
from nblab.training.sources import AbsentData

_IN_PROGRESS, _THE_EXPERIMENT = object(), object()

_LITERAL = (*checksums.NAMES, Source)

_SIMPLE: dict[str, Callable[..., Any]] = {
    "float": lambda text: float(text),  # noqa: PLW0108  # The field's name is the point.
    "scalar": lambda dtype, value: np.array(value, dtype)[()],
    "tuple": lambda items: tuple(items),  # noqa: PLW0108
    "set": lambda items: set(items),  # noqa: PLW0108
    "dict": lambda items: dict(items),  # noqa: PLW0108
    "deque": lambda items, most: deque(items, most),  # noqa: PLW0108
    "objects": lambda shape, cells: dataframes.column_of(cells).to_numpy(copy=True).reshape(shape),
    "DataFrame": lambda **parts: dataframes.frame_of(parts),
    "Series": lambda **parts: dataframes.frame_of(parts).iloc[:, 0],
    "Interval": pd.Interval,
    "Period": lambda text, frequency: pd.Period(text, frequency),  # noqa: PLW0108
    "Journal": Journal,
    "experiment": lambda: _THE_EXPERIMENT,
    **{tag: record.made_from for tag, record in schema.RECORDS.items()},
}


def saved_code(shared: Sequence[Any]) -> list[str]:
    """The names of all that would run if these were decoded."""
    names = [str(each["name"]) for each in shared if each["$"] == "definition"]
    imports = (each for each in shared if each["$"] == "import")
    return names or [f"{each['module']}.{each['name'] or ''}".rstrip(".") for each in imports]


class NeedsTrust(Refusal):
    """Raised for a file that cannot be opened without running its code."""

    def __init__(self, names: list[str]) -> None:
        self.names = listed(names, 20)
        super().__init__(
            f"it holds Python code ({self.names}), which loading would run. If you trust "
            "whoever made it, load it with trust=True."
        )


@dataclass(frozen=True, eq=False)
class InFile:
    """The source of saved rows whose original form, such as images, a plain table would lose."""

    data: Data
    choice: str = ""
    name = "the saved file"

    def read(self) -> Data:
        return copy.copy(self.data)

    def choosing(self, *, target: Any, inputs: Any) -> "InFile":
        return InFile(self.data.choose(target=target, inputs=inputs), choice_code(target, inputs))

    def code(self) -> str:
        return f"data.with_plugins(){self.choice}"

    def summary(self) -> str:
        return self.name


class Decoder:
    """`find` is given data that was saved without its rows, and may return data that has them."""

    def __init__(
        self,
        shared: Sequence[Any],
        array: Callable[[str], np.ndarray],
        folder: Path,
        *,
        trust: bool,
        find: Callable[[AbsentData], Any] = lambda absent: absent,
    ) -> None:
        if (names := saved_code(shared)) and trust is not True:
            raise NeedsTrust(names)
        self._trust = trust
        self._shared, self._read_array, self._folder, self._find = shared, array, folder, find
        self._made: dict[int, Any] = {}
        self._namespaces: list[tuple[dict[str, Any], dict[str, Any]]] = []

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [item if type(item) is str else self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        tag, raw = value.get("$"), {name: item for name, item in value.items() if name != "$"}
        if tag is not None and not raw.keys() <= schema.FIELDS.get(tag, set()):
            raise ValueError(f"There is no such thing as a saved {tag!r:.40} with {[*raw]!r:.80}.")
        if tag == "Source":
            return self._source(**raw)
        fields = {name: self.decode(item) for name, item in raw.items()}
        if tag is None:
            return fields
        if tag in AS_TEXT:
            return AS_TEXT[tag][1](str(fields["text"]))
        makers = {"array": self._array, "part": self._part, "Net": self._net, "Data": self._data}
        makers |= {"Switch": _switch, "Sample": _sample, "numpy": _numpy, "shared": self._once}
        maker: Any = makers.get(tag) or _SIMPLE.get(tag)
        if maker is None:
            raise ValueError(f"There is no such thing as a saved {tag!r:.40}.")
        return maker(**fields)

    def finish(self, experiment: Any) -> None:
        """Resolve saved code's forward references, and its references to the experiment."""
        for namespace, names in self._namespaces:
            for name, saved in names.items():
                if namespace[name] is _IN_PROGRESS:
                    namespace[name] = self.decode(saved)
                elif namespace[name] is _THE_EXPERIMENT:
                    namespace[name] = experiment

    def _array(self, file: str) -> np.ndarray:
        return self._read_array(file)

    def _once(self, place: int) -> Any:
        """Decode a shared entry once. Code runs only here, so `saved_code` has listed it all."""
        if place not in self._made:
            self._made[place] = _IN_PROGRESS
            saved = self._shared[place]
            fields = {name: self.decode(item) for name, item in saved.items() if name != "$"}
            if saved["$"] == "import":
                module = importlib.import_module(fields["module"])
                made = module if fields["name"] is None else getattr(module, fields["name"])
            elif saved["$"] == "definition":
                made, namespace = definitions.run(definitions.Definition(**fields))
                self._namespaces.append((namespace, saved["names"]))
            else:
                made = _rows(**fields)
            self._made[place] = made
        return self._made[place]

    def _part(self, options: dict[str, Any], state: Any = None, **fields: Any) -> Part:
        kind = fields["class"]
        if kind == "Gym" and ":" in str(options.get("environment")) and not self._trust:
            raise NeedsTrust([options["environment"]])  # Gymnasium imports what precedes it.
        if isinstance(name := kind, str) and (kind := schema.part_class(name)) is None:
            raise Refusal(f"it needs a {name!r:.40}, which this nblab lacks. Upgrade nblab.")
        if issubclass(kind, Monitor):
            options = options | dict.fromkeys(kind.stays_behind)
        part: Part = kind(**options)
        if isinstance(part, Plugin) and state is not None:
            part.state, part.automatic = dict(state), bool(fields["automatic"])
        return part

    def _net(self, layers: list[Any], links: list[Any], outputs: list[str], drawing: Any) -> Net:
        net = Net()
        for name, layer in layers:
            if layer.name is None:
                layer.receive_name(type(layer).name.checked(name, "A layer"))
            net.add(layer)
        for source, target, synapse in links:
            net.connect(source, target, synapse)
        net.outputs, net.drawing = outputs, dict(drawing)
        return net

    def _data(
        self,
        targets: list[Any],
        inputs: Any,
        scale: Any,
        plugins: list[Any],
        source: Any,
        **rows: Any,
    ) -> Any:
        checksum = rows.get("checksum")
        if not (
            isinstance(source, Source | samples.Sample | None)
            and isinstance(checksum, str | None)
            and all(isinstance(plugin, Plugin) for plugin in plugins)
        ):
            raise ValueError("The data's source, checksum or plugins are something else.")
        if inputs == [] and isinstance(source, Source):  # Format 1 left this out of the source.
            source = replace(source, arguments=source.arguments | {"inputs": []})
        absent = AbsentData(
            checksum, list(_plain(targets)), _plain(inputs), checked_scale(scale), plugins, source
        )
        if "rows" not in rows:
            return self._find(absent)
        if not isinstance(rows["rows"], Data):
            raise ValueError("The data's rows are something else.")
        data = absent.filled(rows["rows"])
        data.source = source or data.source
        return data

    def _source(self, place: str, arguments: dict[str, Any], **details: Any) -> Source:
        """Nothing is read or fetched: a source is used only if the user calls `reload`."""
        inspect.signature(read).bind(place, **arguments)
        location = locate(str(place))
        if not location.is_url:
            location = replace(location, path=self._folder / place)
        return Source(
            location,
            {name: self._argument(value) for name, value in arguments.items()},
            tuple(LeftOut(*line) for line in details.get("left_out", ())),
            tuple(map(str, details.get("notes", ()))),
            details["sheet"],
            tuple(details["sheets"]),
            formats_of(_plain(self.decode(details.get("customs", {})))),
        )

    def _argument(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._argument, value))
        if isinstance(value, dict) and value.get("$") in ("range", "slice"):
            return (range if value["$"] == "range" else slice)(*value["items"])
        return _plain(self.decode(value))


def _plain(value: Any) -> Any:
    """Allow only literals: `to_code` writes these values' reprs, which must not inject code."""
    if isinstance(value, list | tuple | dict):
        for item in value.items() if isinstance(value, dict) else value:
            _plain(item)
    elif not isinstance(value, _LITERAL):
        raise ValueError(f"A name or an argument cannot be a {type(value).__name__}.")
    return value


def _rows(frame: Any = None, x: Any = None, y: Any = None, **facts: Any) -> Data:
    if frame is None:
        data = Data(x.reshape(len(x), *facts["row_shape"] or [-1]), y, sequences=facts["sequences"])
    else:
        data = Data(frame, sequences=facts["sequences"])
    _plain([data.header, facts])
    if any(getattr(data, name) != facts[name] for name in checksums.FACTS):
        vars(data).update({name: facts[name] for name in checksums.FACTS})
        data.source = InFile(copy.copy(data))
    return data


def _switch(choices: dict[str, Any], selected: str) -> Switch:
    switch = Switch(choices)
    switch.select(selected)
    return switch


def _sample(name: str, arguments: dict[str, Any], choice: Any) -> samples.Sample:
    if name not in samples.__all__:
        raise Refusal(f"it needs the sample {name!r:.40}, which this nblab lacks. Upgrade nblab.")
    inspect.signature(getattr(samples, name)).bind(**arguments)
    return samples.Sample(name, _plain(arguments), _plain(choice))


def _numpy(name: str) -> Any:
    if not definitions.is_numpy_function(function := vars(np).get(name)):
        raise ValueError(f"NumPy has no element-wise function {name!r:.40}.")
    return function
