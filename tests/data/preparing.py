"""Shared by the tests of preparation: ways to prepare, and nets that need no training."""

import numpy as np
import pandas as pd

SOFTMAX = {"classes": True, "output_range": (0.0, 1.0)}


def oracle(rows):
    """A net that has learned `rows` by heart, and answers 0 to anything else."""
    known = {x.tobytes(): y for x, y in zip(rows.x, rows.y, strict=True)}
    nothing = np.zeros(rows.y.shape[1], np.float32)
    return lambda x: np.array([known.get(row.tobytes(), nothing) for row in x])


def inputs_of(data, validation=0, **needs):
    """The training inputs as a DataFrame, indexed by row."""
    prepared = data.prepare(validation, **needs)
    return pd.DataFrame(prepared.train.x, prepared.train.index, prepared.preparation.input_names)


def mixed(rows=120, seed=0):
    """A table with two numbers, a gap, text, a date and a positive target."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": random.uniform(5, 50, rows),
            "b": random.uniform(1, 2, rows),
            "colour": random.choice(["red", "green", "blue"], rows),
            "when": pd.date_range("2020-01-01", periods=rows, freq="5D"),
            "y": random.uniform(100, 900, rows),
        }
    )
    frame.loc[7, "b"] = np.nan
    return frame
