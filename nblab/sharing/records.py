"""The classes that a file may name. Each is saved as its fields, and made again from them."""

import dataclasses
import inspect
from typing import Any

from nblab.changes import Change
from nblab.data.layout import Layout
from nblab.data.preparation import Preparation
from nblab.data.table import Setting
from nblab.training.journal import Entry
from nblab.training.state import Attached, Life, Numbers, Recipe, State

RECORDS: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        Life,
        State,
        Recipe,
        Numbers,
        Attached,
        Entry,
        Change,
        Preparation,
        Layout,
        Setting,
    )
}


def fields_of(record: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(record):
        names = [f.name for f in dataclasses.fields(record) if f.metadata.get("saved", True)]
    else:
        names = list(inspect.signature(type(record)).parameters)
    return {name: getattr(record, name) for name in names}
