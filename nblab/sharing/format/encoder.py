"""From objects to JSON and arrays. A type that JSON lacks is an object tagged by its "$" key."""

import datetime as dt
import decimal
import math
import os
import types
import warnings
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.file_source import Source
from nblab.data.plugins import Plugin
from nblab.data.protocols import RowSource
from nblab.data.reading.location import Location
from nblab.data.samples import Sample
from nblab.data.switch import Switch
from nblab.data.tables.conversion import Arrays
from nblab.nets.net import Net
from nblab.options import Part
from nblab.sharing import definitions
from nblab.sharing.format import checksums, dataframes, schema
from nblab.sharing.format.archive import PLAIN_KINDS
from nblab.training.experiment import Experiment
from nblab.training.journal import Journal
from nblab.training.monitors.monitor import Monitor
from nblab.training.sources import AbsentData
from nblab.training.state import MonitorState

AS_TEXT: dict[str, Any] = {
    "Timestamp": (pd.Timestamp, pd.Timestamp),
    "datetime": (dt.datetime, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.fromisoformat),
    "time": (dt.time, dt.time.fromisoformat),
    "Timedelta": (dt.timedelta, pd.Timedelta),
    "Decimal": (decimal.Decimal, decimal.Decimal),
    "Path": (Path, Path),
}
"""Values that are saved as `str` writes them: the class of each, and what reads it back."""


def tagged(tag: str, /, **fields: Any) -> dict[str, Any]:
    assert fields.keys() <= schema.FIELDS[tag]
    return {"$": tag, **fields}


class Encoder:
    """`kept(data)` returns the Data whose rows are saved for it, or None to leave them out.

    Paths are written relative to `folder`.
    """

    def __init__(self, folder: Path, kept: Any = lambda _: None) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.shared: list[Any] = []
        """Rows and definitions, which are written once however many things use them."""
        self._folder, self._kept = folder, kept
        self._places: dict[Any, tuple[int, Any]] = {}

    def encode(self, value: Any) -> Any:  # noqa: C901  # One line for each kind.
        if value is None or type(value) in (str, int, bool):
            return value
        if isinstance(value, np.datetime64):
            return self.encode(pd.Timestamp(value))
        if isinstance(value, np.generic):  # Its type decides the precision of what it is used in.
            plain = self.encode(value.item())
            number = value.dtype.kind in "iuf"
            return tagged("scalar", dtype=value.dtype.name, value=plain) if number else plain
        if isinstance(value, float):
            return value if math.isfinite(value) else tagged("float", text=str(value))
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple | set | frozenset):
            kind = "tuple" if isinstance(value, tuple) else "set"
            return tagged(kind, items=self.encode(list(value)))
        if isinstance(value, deque):
            return tagged("deque", items=self.encode(list(value)), most=value.maxlen)
        if isinstance(value, Mapping):
            if "$" not in value and all(type(key) is str for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return tagged("dict", items=self.encode([list(pair) for pair in value.items()]))
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, pd.DataFrame):
            return self._tagged("DataFrame", **dataframes.frame_parts(value))
        if isinstance(value, pd.Series):
            return self._tagged("Series", **dataframes.frame_parts(value.to_frame(value.name)))
        if isinstance(value, pd.Interval):
            return self._tagged("Interval", left=value.left, right=value.right, closed=value.closed)
        if isinstance(value, pd.Period):
            return tagged("Period", text=str(value), frequency=value.freqstr)
        for tag, (kind_of_value, _) in AS_TEXT.items():
            if isinstance(value, kind_of_value):
                return tagged(tag, text=str(value))
        return self._ours(value)

    def _tagged(self, tag: str, /, **fields: Any) -> dict[str, Any]:
        return tagged(tag, **{name: self.encode(value) for name, value in fields.items()})

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.kind not in PLAIN_KINDS:
            cells = dataframes.column_parts(pd.Series(array.ravel(), dtype=object))
            return self._tagged("objects", shape=list(array.shape), cells=cells)
        name = f"arrays/{len(self.arrays)}.npy"
        self.arrays[name] = array
        return tagged("array", file=name)

    def _ours(self, value: Any) -> Any:
        if isinstance(value, MonitorState):
            value = replace(value, attributes=self._savable(value))
        if tag := schema.TAG_OF_RECORD.get(type(value)):
            return self._tagged(tag, **schema.RECORDS[tag].fields_of(value))
        if isinstance(value, Journal):
            return self._tagged("Journal", entries=list(value), stops=value.stops)
        if isinstance(value, Part):
            return self._part(value)
        if isinstance(value, Net):
            return self._net(value)
        if isinstance(value, Switch):
            choices = {name: value[name] for name in value}
            return self._tagged("Switch", choices=choices, selected=value.selected)
        if issubclass(type(value), RowSource):  # `isinstance` would take the class Data too.
            return self._data(value)
        if isinstance(value, Experiment):
            return tagged("experiment")
        return self._code(value)

    def _savable(self, attached: MonitorState) -> dict[str, Any]:
        """A monitor's attributes. Any that cannot be saved, such as a widget, is left out."""
        savable = {}
        for name, value in attached.attributes.items():
            try:
                Encoder(self._folder).encode(value)
                savable[name] = value
            except (ValueError, RecursionError):
                owner, kind = type(attached.plugin).__name__, type(value).__name__
                warnings.warn(f"{owner}'s {name} is a {kind}, so it is not saved.", stacklevel=2)
        return savable

    def _part(self, part: Part) -> Any:
        """Defaults are written too, so that a later version may change them."""
        kind, options = type(part), part.settings()
        if isinstance(part, Monitor):
            options |= dict.fromkeys(part.stays_behind)
        fields: dict[str, Any] = {"class": schema.part_name(kind) or kind, "options": options}
        if isinstance(part, Plugin) and part.state is not None:
            fields |= {"state": part.state, "automatic": part.automatic}
        return self._tagged("part", **fields)

    def _net(self, net: Net) -> Any:
        return self._tagged(
            "Net",
            layers=[[layer.name, layer] for layer in net.layers],
            links=[[link.source.name, link.target.name, link.synapse] for link in net.links],
            outputs=[layer.name for layer in net.marked],
            drawing=net.drawing,
        )

    def _data(self, data: Any) -> Any:
        kept = chosen = source = None
        if isinstance(data, AbsentData):
            chosen, source = data.inputs, data.source
        elif isinstance(data, Data):
            kept, source = self._kept(data), data.source
            chosen = data.inputs if data.inputs_were_chosen else None
        checksums.refuse_odd_names(data.header if kept else [*data.targets, *(chosen or ())])
        fields = self._tagged(
            "Data",
            targets=data.targets,
            inputs=chosen,
            scale=data.scale,
            plugins=list(data.plugins),
        )
        fields["source"] = self._source(source, whole=kept)
        if not kept:
            return fields | {"checksum": checksums.checksum(data)}
        return fields | {"rows": self._once(kept, lambda: self._rows(kept))}

    def _rows(self, data: Data) -> Any:
        held = data.held
        table = {"x": held.x, "y": held.y} if isinstance(held, Arrays) else {"frame": held}
        facts = {name: getattr(data, name) for name in checksums.FACTS}
        return self._tagged("Rows", **table, **facts)

    def _source(self, source: Any, *, whole: Any) -> Any:
        if isinstance(source, Sample):
            return self._tagged(
                "Sample", name=source.name, arguments=source.arguments, choice=source.choice
            )
        if not isinstance(source, Source):
            return None
        arguments = {name: self._argument(value) for name, value in source.arguments.items()}
        # These notes quote the source file, so they are saved only with the rows.
        details: dict[str, Any] = {
            "left_out": list(map(list, source.left_out)),
            "notes": list(source.notes),
        }
        sheets = {"sheet": source.sheet, "sheets": list(source.sheets)}
        details["customs"] = self.encode(source.column_formats)
        place = self._place(source.location)
        fields = sheets | (details if whole else {})
        return tagged("Source", place=place, arguments=arguments, **fields)

    def _argument(self, value: Any) -> Any:
        if isinstance(value, range | slice):
            return tagged(type(value).__name__, items=[value.start, value.stop, value.step])
        if isinstance(value, list):
            return list(map(self._argument, value))
        return self._source(value, whole=False) or self.encode(value)

    def _place(self, location: Location) -> str:
        """A table's path or URL, without passwords, tokens or this machine's folders."""
        if location.is_url:
            return location.public
        if location.path is not None:
            path = location.path.parent.resolve() / location.name
            here = Path.cwd().resolve()
            near = path.is_relative_to(here) and self._folder.is_relative_to(here)
            if path.is_relative_to(self._folder) or (near and here != Path(here.anchor)):
                return Path(os.path.relpath(path, self._folder)).as_posix()
        return location.name

    def _code(self, thing: Any) -> Any:
        if definitions.is_numpy_function(thing):
            return tagged("numpy", name=thing.__name__)
        if isinstance(thing, types.ModuleType):
            return self._once(thing, lambda: tagged("import", module=thing.__name__, name=None))
        if not callable(thing):
            raise ValueError(f"A {type(thing).__name__} cannot be saved: {thing!r:.80}.")
        if path := definitions.import_path(thing):
            return self._once(thing, lambda: tagged("import", module=path[0], name=path[1]))
        return self._once(thing, lambda: self._definition(definitions.definition_of(thing)))

    def _definition(self, definition: definitions.Definition) -> Any:
        names = {}
        for name, value in definition.names.items():
            try:
                names[name] = self.encode(value)
            except ValueError as problem:
                raise ValueError(
                    f"{definition.name} uses {name}. {problem} Make it in there, or do without."
                ) from None
        return tagged("definition", name=definition.name, source=definition.source, names=names)

    def _once(self, thing: Any, make: Any) -> Any:
        if id(thing) not in self._places:
            place = len(self.shared)
            self._places[id(thing)] = place, thing  # Holding it keeps its id from being reused.
            self.shared.append(None)
            self.shared[place] = make()
        return tagged("shared", place=self._places[id(thing)][0])
