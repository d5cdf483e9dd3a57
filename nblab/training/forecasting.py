"""Free-running forecasts: each prediction becomes an input of the next."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data, cells
from nblab.data.layout import Layout
from nblab.data.preparation import Forward, Preparation
from nblab.data.shortcuts import window_line

ROWS_OF_CONTEXT = 2000
"""Each step is predicted from at most this many rows before it."""


def forecast(experiment: Any, steps: int, after: Any) -> Any:
    """An array for arrays. For a table, a Series or DataFrame indexed by date or by steps ahead."""
    with experiment._turn:
        forward, preparation = experiment._looking.forward, experiment.prepared.preparation
        layout, targets = preparation.layout, list(preparation.layout.targets)
        dated = [name for name in layout.inputs if layout.kinds[name] == "date"]
        fed = _columns_to_feed(layout, dated)
        table = _known_rows(layout.as_trained(after, labelled=True), layout, fed)
        known, table = len(table), _with_room(table, steps, layout, dated)
        places = table.columns.get_indexer(pd.Index(fed))
        if fed != targets and isinstance(after, Data) and set(targets) <= set(table):
            # Here a target is the next row's input, so the last target is the newest value.
            _refuse_unrelated(table.iloc[:known], fed, targets)
            table.iloc[known, places] = table[targets].iloc[known - 1].to_numpy()
            known += 1

        preparation = copy.copy(preparation)
        preparation.layout = replace(layout, sequences=None)
        done = known
        if not experiment._looking.model.plan.schedule.in_order:
            done += _the_short_way(table, known, steps, preparation, forward)
        for row in range(done, known + steps):
            seen = table.iloc[max(0, row - ROWS_OF_CONTEXT) : row + (fed == targets)]
            table.iloc[row, places] = np.ravel(preparation.predict(seen, forward).iloc[-1])

    result = table[fed].iloc[known : known + steps].set_axis(targets, axis="columns")
    if not isinstance(result.index, pd.DatetimeIndex):
        result.index = pd.RangeIndex(1, steps + 1, name="ahead")
    answers = result.infer_objects().squeeze(axis="columns")
    named = after.named if isinstance(after, Data) else isinstance(after, pd.DataFrame | pd.Series)
    return answers if named else np.asarray(answers)


def _the_short_way(
    table: pd.DataFrame, known: int, steps: int, preparation: Preparation, forward: Forward
) -> int:
    """Fill rows while each window only needs scaling, as it mostly does. Returns how many."""
    found = window_line(preparation.layout, preparation.chain, preparation.input_names)
    targets = list(preparation.layout.targets)
    if found is None or (table[targets].dtypes != np.float64).any():
        return 0
    (windows, line), values, done = found, table[targets].to_numpy(copy=True), 0
    first = known - windows.ahead - windows.taps + 1
    while first >= 0 and done < steps:
        if (x := line.inputs(values[first + done :][: windows.taps].reshape(1, -1))) is None:
            break
        values[known + done] = np.ravel(preparation.answers(forward(x)))
        done += 1
    table[targets] = values
    return done


def _columns_to_feed(layout: Layout, dated: list[str]) -> list[str]:
    """Under Windows, the targets themselves. Otherwise the inputs, one for each target."""
    inputs = [name for name in layout.inputs if name not in (*dated, *layout.unused)]
    if layout.setting.ahead and inputs:
        raise ValueError(
            f"A forecast would need future values of {', '.join(inputs[:20])}. Make them targets "
            "too, leave them out of the inputs, or add rows for them and use predict."
        )
    if not layout.setting.ahead and len(inputs) != len(layout.targets):
        raise ValueError(
            f"A forecast feeds the outputs back in, but the net has {len(inputs)} inputs and "
            f"{len(layout.targets)} targets. Use data | Windows(taps), or "
            "Data(series[:-1], series[1:])."
        )
    return inputs or list(layout.targets)


def _known_rows(after: Any, layout: Layout, fed: list[str]) -> pd.DataFrame:
    """The latest rows, oldest first. Of several sequences, the last."""
    if isinstance(after, Data | pd.DataFrame):
        table = after.frame if isinstance(after, Data) else after
    elif not isinstance(after, pd.Series | np.ndarray | list):
        raise ValueError("A forecast goes on from some rows. Give them as after=….")
    elif np.size(after) == len(after) * len(fed) > 0:
        index = after.index if isinstance(after, pd.Series) else None
        table = pd.DataFrame(np.asarray(after).reshape(len(after), -1), index, fed)
    else:
        raise ValueError(f"after must have at least one row of the {len(fed)} columns {fed}.")
    table = table.rename(columns=str)
    if isinstance(layout.sequences, int) and not isinstance(after, Data):
        layout = replace(layout, sequences=None)
    needed = [name for name in layout.inputs if name not in layout.unused]
    if missing := [name for name in (*fed, *needed) if name not in table]:
        raise ValueError(f"after has no column {missing[0]!r}.")
    kinds = {name: kind for name, kind in layout.kinds.items() if name in table}
    rows = replace(layout, kinds=kinds, inputs=tuple(needed)).table(table, labelled=False)
    return table.iloc[rows.index[rows.starts()[-1] :][-ROWS_OF_CONTEXT:]]


def _with_room(table: pd.DataFrame, steps: int, layout: Layout, dated: list[str]) -> pd.DataFrame:
    """With blank rows to come. If the rows have dates, these go on, and become the index."""
    clocks = {n: table[n] for n, kind in layout.kinds.items() if kind == "date" and n in table}
    if isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex):
        clocks = {"": table.index.to_series()} | clocks
    longer = table.reset_index(drop=True).reindex(range(len(table) + steps + 1))
    longer = longer.astype(dict.fromkeys(longer.select_dtypes("number"), np.float64))
    for name, clock in reversed(clocks.items()):
        dates = pd.DatetimeIndex(pd.to_datetime(cells.seconds(clock, name), unit="s")).round("us")
        if (step := _step_of(dates)) is not None:
            longer.index = dates.append(pd.date_range(dates[-1], periods=steps + 2, freq=step)[1:])
            longer = longer.assign(**{name: longer.index}) if name else longer
        elif name in dated:
            raise ValueError(
                f"A forecast needs the dates to come, but those in {name!r} do not rise "
                "steadily. Leave that column out of the inputs."
            )
    return longer


def _step_of(dates: pd.DatetimeIndex) -> Any:
    """A calendar's rule, such as month ends or working days, or else the usual time between."""
    latest = dates[-30:]
    if len(latest) < 3 or dates.hasnans or not (dates.is_monotonic_increasing and dates.is_unique):
        return None
    return pd.infer_freq(latest) or latest.to_series().diff().median()


def _refuse_unrelated(table: pd.DataFrame, inputs: list[str], targets: list[str]) -> None:
    now, earlier = table[inputs].iloc[1:].to_numpy(), table[targets].iloc[:-1].to_numpy()
    if len(now) and np.mean(now == earlier) < 0.5:
        raise ValueError(
            f"A forecast feeds {', '.join(targets)} back in as the next {', '.join(inputs)}, but "
            "in these rows they differ. Use data | Windows(taps), or Data(series[:-1], series[1:])."
        )
