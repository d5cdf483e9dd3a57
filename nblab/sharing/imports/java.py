"""Java's serialised objects as plain data. No class is looked up, and nothing is run."""

import io
from collections.abc import Collection
from typing import Any

import numpy as np
from javaobj.v2.api import ObjectTransformer
from javaobj.v2.beans import BlockData, JavaArray, JavaInstance, JavaString
from javaobj.v2.core import JavaStreamParser

MOST_NESTING = 100
MOST_ANCESTORS = 16
MAGIC = b"\xac\xed"

_ELEMENTS = {"D": np.dtype(">f8"), "Z": np.dtype("?")}


class Object:
    """One Java object: its class, its fields, and what its own `writeObject` added."""

    def __init__(self, instance: Any) -> None:
        self._instance = instance
        self.kind: str = instance.classdesc.name
        self._fields = {
            field.name: value
            for values in instance.field_data.values()
            for field, value in values.items()
        }

    def __getitem__(self, field: str) -> Any:
        return _plain(self._fields[field])

    def get(self, field: str, default: Any = None) -> Any:
        return _plain(self._fields.get(field, default))

    def written_by(self, kind: str) -> list[Any]:
        """The items that the class `kind` wrote in `writeObject`. Primitive values are bytes."""
        written = {desc.name: items for desc, items in self._instance.annotations.items()}
        return [_plain(item) for item in written[kind]]

    def items(self) -> list[Any]:
        """The members of a Vector or an ArrayList."""
        if self.kind == "java.util.Vector":
            return list(self["elementData"])[: self["elementCount"]]
        return self.written_by("java.util.ArrayList")[1:]

    def __repr__(self) -> str:
        return f"<{self.kind}>"


class ObjectArray:
    """A Java array of objects. Members are converted lazily, since a file may repeat one often."""

    def __init__(self, members: Any) -> None:
        self._members = members

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, place: int) -> Any:
        return _plain(self._members[place])


def _plain(value: Any) -> Any:
    if isinstance(value, JavaInstance):
        # One Object for each, however often the file refers to it.
        return vars(value).get("plain") or vars(value).setdefault("plain", Object(value))
    if isinstance(value, JavaArray):
        return value[0] if value.classdesc.name[1] in _ELEMENTS else ObjectArray(value)  # type: ignore[index]
    if isinstance(value, JavaString):
        return value.value
    return value.data if isinstance(value, BlockData) else value


class _Transformer(ObjectTransformer):
    def __init__(self, without_fields: Collection[str]) -> None:
        self._without_fields = without_fields

    def create_instance(self, classdesc: Any) -> None:
        for _ in range(MOST_ANCESTORS):
            if classdesc.name in self._without_fields:
                classdesc.fields = []
            if (classdesc := classdesc.super_class) is None:
                return
        raise ValueError(f"a class has more than {MOST_ANCESTORS} ancestors")

    def load_array(self, reader: Any, type_code: Any, size: int) -> Any:
        """Numbers come as one NumPy array, which is then the array's only member."""
        if (element := _ELEMENTS.get(chr(type_code))) is None:
            return None
        return [np.frombuffer(reader.file_descriptor.read(size * element.itemsize), element, size)]


class _Parser(JavaStreamParser):
    _depth = 0

    def _read_content(self, *given: Any, **named: Any) -> Any:
        self._depth += 1
        if self._depth > MOST_NESTING:
            raise ValueError(f"its objects are nested more than {MOST_NESTING} deep")
        content = super()._read_content(*given, **named)
        self._depth -= 1
        return content


def parse(stream: bytes, without_fields: Collection[str] = ()) -> Any:
    """The first object in a stream, or a ValueError with a clause that says what is wrong.

    `without_fields` names the classes that declare fields but write none. The format does not say.
    """
    source = io.BytesIO(stream)
    try:
        return _plain(_Parser(source, [_Transformer(without_fields)]).run()[0])
    except Exception as problem:  # noqa: BLE001  # The parser fails on damage in many ways.
        why = "it ends too soon" if source.tell() >= len(stream) else str(problem)[:100]
        raise ValueError(f"{why} (at byte {source.tell():,})") from None
