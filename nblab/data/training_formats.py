"""Finds the column formats of the training file, from whatever the user gives as `like`."""

from collections.abc import Mapping
from typing import Any

from nblab.data.dataset import Data
from nblab.data.protocols import DataSource, FileOrigin, TableSource, Trainable
from nblab.data.switch import Switch
from nblab.data.tables.column_formats import ColumnFormats, requested_formats


def formats_of(like: Any) -> ColumnFormats:
    """Of the columns that an experiment, or some data, makes use of."""
    if isinstance(like, Mapping) and all(isinstance(each, dict) for each in like.values()):
        return dict(like)
    if isinstance(like, Trainable):
        layout = like.prepared.preparation.layout
        source = like.data.source if isinstance(like.data, TableSource) else None
        arguments: Mapping[str, Any]
        arguments = source.arguments if isinstance(source, FileOrigin) else {}
        return layout.formats_in_use() or requested_formats(arguments, layout.kinds)
    if not isinstance(like := like.current if isinstance(like, Switch) else like, DataSource):
        raise ValueError(f"read's like must be an experiment or a Data, but it is {like!r:.80}.")
    return like.column_formats() if isinstance(like, Data) else {}
