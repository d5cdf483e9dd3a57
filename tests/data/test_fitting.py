"""Preparing new rows for a net that has been trained already."""

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from tests.data.preparing import SOFTMAX, mixed


def table(frame, target="y"):
    return nl.Data(frame, target=target) | nl.Log(columns="b") | nl.Balance(columns="colour")


def named_inputs(preparation, frame):
    return pd.DataFrame(preparation.inputs(frame), columns=preparation.input_names)


def test_old_rows_mean_what_they_did_and_new_things_can_be_learned():
    old = mixed().assign(size=5.0)
    new = mixed(200, seed=1).assign(size=np.arange(200.0), a=lambda f: f["a"] * 9)
    new.loc[:20, "colour"] = "amber"
    kept = table(old).prepare().preparation
    prepared = table(new[new.columns[::-1]]).prepare(keep=kept)
    before, after = named_inputs(kept, old), named_inputs(prepared.preparation, old)
    same = before.columns.drop("size")
    pd.testing.assert_frame_equal(after[same], before[same])
    assert prepared.preparation.target_scale == kept.target_scale
    seen = pd.DataFrame(prepared.train.x, columns=after.columns)
    assert seen["colour=amber"].mean() == 0.25
    assert seen["size"].std() > 0.5


def test_classes_keep_their_outputs_and_new_ones_are_added():
    kept = nl.Data([1, 2], ["b", "c"]).prepare(**SOFTMAX).preparation
    prepared = nl.Data([1, 3], ["a", "a"]).prepare(keep=kept, **SOFTMAX)
    assert prepared.preparation.output_names == ["y=a", "y=b", "y=c"]
    assert prepared.train.x.tolist() == [[-1], [3]]
    assert kept.classes.tolist() == ["b", "c"]


@pytest.mark.parametrize(
    "data",
    [
        lambda: table(mixed(seed=1)) | nl.Normalizer(),
        lambda: table(mixed(seed=1).drop(columns="a")),
        lambda: table(mixed(seed=1), target="a"),
        lambda: table(mixed(seed=1).assign(a="text")),
        lambda: table(mixed(seed=1).assign(y=lambda f: f["y"] * 10)),
    ],
)
def test_what_no_longer_fits_is_fitted_afresh(data):
    kept = table(mixed()).prepare(output_range=(0, 1)).preparation
    ours, fresh = (data().prepare(output_range=(0, 1), keep=k).train for k in (kept, None))
    np.testing.assert_array_equal(np.hstack([ours.x, ours.y]), np.hstack([fresh.x, fresh.y]))


def test_the_same_rows_are_prepared_to_the_same_bits():
    data = table(mixed().assign(id=range(120))) | nl.Noise() | nl.Difference() | nl.Windows(2)
    first = data.prepare()
    np.testing.assert_array_equal(data.prepare(keep=first.preparation).train.x, first.train.x)


def test_rows_added_to_a_table_hardly_move_training_rows_into_validation():
    y = np.arange(1100) % 3
    old = nl.Data(np.arange(1000), y[:1000]).prepare(**SOFTMAX)
    new = nl.Data(np.arange(1100), y).prepare(**SOFTMAX)
    assert len(np.intersect1d(old.train.index, new.validation.index)) < 12
