"""A table's own columns beside the net's prediction for each row, as a file of results has them."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.data.preparation.pipeline import Preparation
from nblab.data.reading.selection import unique_names
from nblab.data.tables.column_layout import ColumnLayout
from nblab.data.tables.rows import labelled_rows
from nblab.data.tables.time_index import INDEX, part_named
from nblab.options import check
from nblab.training.inference.forecasting import ROWS_OF_CONTEXT, dates_of
from nblab.training.predictor import Predictor
from nblab.training.sources import AbsentData, current


def prediction_table(predictor: Predictor, rows: Any, ahead: int) -> pd.DataFrame:
    """See `Experiment.predictions`."""
    ahead = check("predictions", "ahead", ahead, kind=int, range=(0, 10**6))
    layout = predictor.preparation.layout
    data = _as_data(predictor, rows)
    frame = data.frame
    added = _predicted(predictor, _carried_on(predictor, frame)).assign(
        split=_splits(predictor, data)
    )
    names = unique_names([*map(str, frame.columns), *added.columns])[frame.shape[1] :]
    table = frame.copy()
    table[names] = added.set_axis(frame.index)
    if not ahead:
        return table
    forecast = pd.DataFrame(predictor.forecast(ahead, data))
    future = _future_rows(layout, frame, forecast.index)
    future[names[: forecast.shape[1]]] = forecast.to_numpy()
    future[names[-1]] = "new"
    whole = {name: "Int64" for name, dtype in frame.dtypes.items() if dtype.kind == "i"}
    dated = isinstance(future.index, pd.DatetimeIndex)
    return pd.concat([table, future], ignore_index=not dated).astype(whole)


def _as_data(predictor: Predictor, rows: Any) -> Data:
    own, layout = current(predictor.trainer.sources["data"]), predictor.preparation.layout
    rows = own if rows is None else current(rows)
    if isinstance(rows, AbsentData):
        raise rows.refusal()
    if isinstance(rows, Data):
        is_own = isinstance(own, Data) and rows.held is own.held
        return rows if is_own else layout.as_trained(rows, labelled=False).with_empty_rows()
    if isinstance(rows, pd.DataFrame | pd.Series | dict):
        return Data(layout.receive(rows, labelled=False))
    raise ValueError(
        "predictions needs a table that is in memory, such as a DataFrame or "
        f"nl.read(path, like=exp), but the rows are {rows!r:.80}. For arrays, use predict."
    )


def _carried_on(predictor: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
    """With the blank targets that end a series filled in, each predicted from those before it."""
    layout = predictor.preparation.layout
    places = frame.columns.map(str).get_indexer(pd.Index(layout.targets))
    if not layout.setting.ahead or (places < 0).any():
        return frame
    blank, filled = frame.iloc[:, places].isna().all(axis=1).to_numpy(), frame.copy()
    table = layout.table(frame, labelled=False)
    for rows in (table.index[sequence] for sequence in table.sequence_slices()):
        known = np.flatnonzero(~blank[rows])
        for last in range(known[-1] + 1 if len(known) else len(rows), len(rows) - 1):
            with suppress(ValueError):  # It has too few rows before it.
                answers = predictor.predict(filled.iloc[rows[: last + 1][-ROWS_OF_CONTEXT:]])
                filled.iloc[rows[last], places] = np.ravel(answers.iloc[-1])
    return filled


def _predicted(predictor: Predictor, frame: pd.DataFrame) -> pd.DataFrame:
    """A column for each target, and for classes the probability of the one predicted."""
    answers = pd.DataFrame(predictor.predict(frame))
    answers.columns = pd.Index([f"predicted {name}" for name in answers.columns])
    if predictor.has_target and predictor.preparation.classes is not None:
        answers["probability"] = predictor.predict(frame, True).max(axis=1).to_numpy()
    return answers


def _splits(predictor: Predictor, data: Data) -> np.ndarray:
    """A row is "new" if the net neither learns from it nor is scored on it."""
    trainer, marks = predictor.trainer, np.full(len(data), "new", object)
    prepared, learned = trainer.prepared, trainer.built.learned
    own, validation, test = (current(trainer.sources[r]) for r in ("data", "validation", "test"))
    labelled = set(prepared.preparation.layout.targets) <= set(map(str, data.header))

    def same_as(other: Any) -> bool:
        return isinstance(other, Data) and (
            other.held is data.held or other.frame.equals(data.frame)
        )

    if same_as(own) and prepared.split is not None:
        first = _window_rows(prepared.preparation, data)
        marks[first] = np.where(np.isin(first, prepared.split.validation), "validation", "training")
        marks[learned.before] = marks[predictor.rows("train").index] = "training"
        validation = validation if isinstance(validation, Data) else own
    elif prepared.split is not None and labelled:
        marks[learned.among(data, own if isinstance(own, Data) else None, prepared)] = "training"
    if same_as(test) and predictor.name_of("test") == "test":
        marks[predictor.rows("test").index] = "test"
    if same_as(validation) and prepared.validation is not None:
        marks[prepared.validation.index] = "validation"
    return marks


def _window_rows(preparation: Preparation, data: Data) -> np.ndarray:
    """The positions of the rows of a series that only fill the windows of later ones."""
    if not preparation.layout.series:
        return np.zeros(0, np.intp)
    table = preparation.layout.table(data.held, labelled=True)
    for plugin in preparation.chain:
        table = plugin.transform(table)
    return np.asarray(table.index[~table.ready & labelled_rows(table)])


def _future_rows(layout: ColumnLayout, frame: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """For a forecast with this index: the columns that say when each row is, and whose."""
    keys = {str(key): key for key in frame.columns}
    rows, when = pd.DataFrame(index=range(len(index))), index.get_level_values(-1)
    if layout.sequences in keys:
        key = keys[layout.sequences]
        rows[key] = index.get_level_values(0) if index.nlevels > 1 else frame[key].iloc[-1]
    if (found := layout.time_index(frame)) is None or when.name == "ahead":
        return rows
    dates = dates_of(when)
    for name in found[0]:
        if name == INDEX:
            rows.index = _in_zone(dates, frame.index).rename(frame.index.name)
        elif (column := frame[keys[name]]).dtype.kind == "M":
            rows[keys[name]] = _in_zone(dates, column)
        elif column.dtype.kind in "iuf":
            rows[keys[name]] = getattr(dates, part_named(name) or "year")
        else:  # Text such as "March" or "2024Q1", whose spelling is not known.
            rows[keys[name]] = dates.strftime("%Y-%m")
    return rows


def _in_zone(dates: pd.DatetimeIndex, like: Any) -> pd.DatetimeIndex:
    """A forecast's dates are on the local clock, which may skip or repeat an hour."""
    zone, summer = getattr(like.dtype, "tz", None), np.ones(len(dates), bool)
    return dates.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
