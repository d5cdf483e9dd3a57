"""Free-running forecasts: each prediction becomes an input of the next."""

from typing import Any

import numpy as np
import pandas as pd

from nblab.data import Data
from nblab.training.looking import Looking

_ROWS_OF_CONTEXT = 2000


def forecast(experiment: Any, steps: int, after: Any) -> Any:
    """An array for arrays; for a table, a Series or DataFrame indexed by steps ahead."""
    layout = experiment.prepared.preparation.layout
    if not isinstance(after, Data | pd.DataFrame | pd.Series | np.ndarray | list):
        raise ValueError("A forecast goes on from some rows. Give them as after=….")
    inputs, targets = list(layout.inputs), list(layout.targets)
    table = _as_table(after, inputs, targets, layout.series)
    if layout.series:
        if others := [name for name in inputs if name not in targets]:
            raise ValueError(
                f"A forecast would need future values of {', '.join(others)}. Make them targets "
                "too, leave them out of the inputs, or add rows for them and use predict."
            )
        answers = _by_extending(experiment, table[targets], steps)
    elif len(inputs) == len(targets):
        answers = _by_feeding_back(experiment, table[inputs], steps)
    else:
        raise ValueError(
            f"A forecast feeds the outputs back in, but the net has {len(inputs)} inputs and "
            f"{len(targets)} targets. Use data | Windows(taps), or Data(series[:-1], series[1:])."
        )
    frame = pd.DataFrame(answers, pd.RangeIndex(1, steps + 1, name="ahead"), targets)
    result = frame.infer_objects().squeeze(axis="columns")
    named = after.named if isinstance(after, Data) else isinstance(after, pd.DataFrame | pd.Series)
    return result if named else np.asarray(result)


def _as_table(after: Any, inputs: list[str], targets: list[str], series: bool) -> pd.DataFrame:
    names = targets if series else inputs
    if isinstance(after, Data):
        table = after.frame
        if not series and len(inputs) == len(targets) and set(targets) <= set(table):
            # The last target is the newest value that is known.
            newest = table[targets].tail(1).set_axis(inputs, axis="columns")
            table = pd.concat([table[inputs], newest])
    elif isinstance(after, pd.DataFrame):
        table = after
    elif np.size(after) == len(after) * len(names):
        table = pd.DataFrame(np.asarray(after).reshape(len(after), -1), columns=names)
    else:
        raise ValueError(f"after must have the {len(names)} columns {names}.")
    if missing := [name for name in names if name not in table]:
        raise ValueError(f"after has no column {missing[0]!r}.")
    return table.tail(_ROWS_OF_CONTEXT).reset_index(drop=True)


def _by_extending(experiment: Any, known: pd.DataFrame, steps: int) -> np.ndarray:
    table = known.reindex(range(len(known) + steps))
    for row in range(len(known), len(table)):
        answer = experiment.predict(table.iloc[max(0, row - _ROWS_OF_CONTEXT) : row + 1])
        table.iloc[row] = np.ravel(answer.iloc[-1])
    return table.iloc[len(known) :].to_numpy()


def _by_feeding_back(experiment: Any, known: pd.DataFrame, steps: int) -> np.ndarray:
    with experiment._turn:
        looking, preparation = Looking(experiment._model), experiment.prepared.preparation
        rows, answers = known.to_numpy(), []
        for _ in range(steps):
            rows = np.asarray(preparation.predict(rows, looking.feed))[-1:].reshape(1, -1)
            answers.append(rows[0])
    return np.array(answers)
