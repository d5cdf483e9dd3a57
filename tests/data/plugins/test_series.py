"""Windows lose no sample, and no input holds the value to be predicted or later (promise 6)."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nblab as nl
from tests.data.preparing import SOFTMAX, inputs_of, oracle

STEPS = [
    nl.Difference(),
    nl.Difference(3),
    nl.MovingAverage(3),
    nl.TurningPoints(5, columns="other"),
    nl.Impute("previous"),
    nl.Impute("median"),
    nl.Normalizer(),
    nl.Standardize(),
    nl.CenterOnZero(),
    nl.Apply(lambda rows: rows.cumsum(), looks_back=True),
]
chains = st.lists(st.sampled_from(STEPS), max_size=2)


def walk(rows=80):
    values = 100 + np.random.default_rng(0).normal(0, 4, (rows, 2)).cumsum(axis=0)
    frame = pd.DataFrame(values, columns=["v", "other"])
    frame.loc[[0, 20, 21, 63, 64, 65, 70], "other"] = np.nan
    return frame


@given(taps=st.integers(1, 6), ahead=st.integers(1, 4), spare=st.integers(2, 30))
def test_windows_lose_no_sample_and_are_split_by_time(taps, ahead, spare):
    values = np.arange(taps + ahead - 1 + spare)
    prepared = (nl.Data(values, target=0, scale=None) | nl.Windows(taps, ahead)).prepare(0.3)
    train, held = prepared.train, prepared.validation
    starts = np.arange(spare)[:, None]
    assert np.vstack([train.x, held.x]).tolist() == (starts + np.arange(taps)).tolist()
    assert np.vstack([train.y, held.y]).tolist() == (starts + taps - 1 + ahead).tolist()
    assert held.index.tolist() == held.y.ravel().tolist()
    assert len(held) == round(0.3 * spare)
    assert prepared.ordered


@given(before=chains, after=chains, ahead=st.integers(1, 4), row=st.integers(66, 79))
def test_a_prediction_depends_on_nothing_after_its_window(before, after, ahead, row):
    """Through the inputs, through what was fitted, or through undoing the chain."""

    def prediction(frame):
        data = nl.Data(frame, target="v").with_plugins(*before, nl.Windows(3, ahead), *after)
        preparation = data.prepare(0.4).preparation
        return preparation.predict(frame, lambda x: np.sin(x).sum(axis=1, keepdims=True))[row]

    future_changed, past_changed = walk(), walk()
    future_changed.loc[row - ahead + 1 :] = 5000.0
    past_changed.loc[row - ahead, "v"] = 5000.0
    assert prediction(future_changed) == prediction(walk()) != prediction(past_changed)


@given(before=chains, after=chains, ahead=st.integers(1, 4))
def test_prediction_i_belongs_to_row_i(before, after, ahead):
    frame = walk()
    data = nl.Data(frame, target="v").with_plugins(*before, nl.Windows(3, ahead), *after)
    prepared = data.prepare(0)
    found = prepared.preparation.predict(frame, oracle(prepared.train))
    first = prepared.train.index[0]
    assert prepared.train.index.tolist() == list(range(first, 80))
    assert found[:first].isna().all()
    np.testing.assert_allclose(found[first:], frame["v"][first:], rtol=1e-4)


def test_a_row_with_a_gap_for_its_target_looks_past_the_end():
    data = nl.Data(np.arange(20.0), target=0, scale=None) | nl.Windows(2, ahead=2)
    preparation = data.prepare().preparation
    found = preparation.predict([5, 6, 7, np.nan, np.nan], lambda x: x[:, -1:] + 2)
    np.testing.assert_array_equal(found, [np.nan, np.nan, np.nan, 8, 9])
    with pytest.raises(ValueError, match="add a row with a gap"):
        preparation.predict([5, 6], lambda x: x[:, -1:])


def test_a_series_needs_its_own_past_to_be_predicted():
    preparation = (nl.Data(walk(), target="v") | nl.Windows(2)).prepare().preparation
    with pytest.raises(ValueError, match="lack the column 'v'.*own past"):
        preparation.predict(walk()[["other"]], lambda x: x[:, :1])


def test_a_gap_costs_one_sample_and_does_not_close_up_time():
    data = nl.Data([0, 1, 2, np.nan, 4, 5], target=0, scale=None) | nl.Windows(2)
    with pytest.warns(UserWarning, match="1 of 6 rows"):
        train = data.prepare().train
    assert np.hstack([train.x, train.y]).tolist() == [[0, 1, 2], [2, 2, 4], [2, 4, 5]]


@pytest.mark.parametrize("order", [np.arange(30)[::-1], np.random.default_rng(0).permutation(30)])
@pytest.mark.parametrize("clock", ["column", "index", "left out", "text left out"])
def test_rows_are_taken_in_the_order_of_their_dates(order, clock):
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=30), "v": np.arange(30.0)})
    frame = frame.iloc[order].set_index("day") if clock == "index" else frame.iloc[order]
    frame = frame.astype({"day": str}) if clock.startswith("text") else frame
    data = nl.Data(frame, target="v", inputs=[] if "out" in clock else None, scale=None)
    prepared = (data | nl.Windows(1)).prepare(0.2)
    assert (prepared.train.y - prepared.train.x[:, :1] == 1).all()
    assert prepared.train.y.max() < prepared.validation.y.min()
    found = prepared.preparation.predict(frame, lambda x: x[:, :1] + 1)
    np.testing.assert_array_equal(found, frame["v"].where(frame["v"] > 0))


def test_columns_left_out_of_the_window_come_from_its_last_row():
    frame = pd.DataFrame({"a": [1, 2, 3], "v": [10, 20, 30]})
    found = (nl.Data(frame, target="v") | nl.Windows(2, columns="v")).preview()
    assert found.to_dict("records") == [{"v[t-2]": 10, "a[t-1]": 2, "v[t-1]": 20, "v": 30}]


def test_a_series_of_symbols():
    tune = list("abcabcabc")
    prepared = (nl.Data({"note": tune}, target="note") | nl.Windows(1)).prepare(**SOFTMAX)
    found = prepared.preparation.predict(tune, lambda x: np.roll(x, 1, axis=1))
    assert found.tolist() == [None, *tune[1:]]


def test_filter_before_windows_picks_one_series_out_of_several():
    frame = pd.DataFrame({"site": list("abababab"), "v": [1, 10, 2, 20, 3, 30, 4, 40]})
    data = nl.Data(frame, target="v", inputs=[], scale=None) | nl.Filter(columns="site", keep="b")
    preparation = (data | nl.Windows(2)).prepare().preparation
    assert preparation.predict(frame, lambda x: x[:, :1]).dropna().to_dict() == {5: 10, 7: 20}


def test_difference_and_moving_average_agree_with_pandas():
    values = walk()["v"]
    data = nl.Data(values, scale=None)
    np.testing.assert_allclose(inputs_of(data | nl.Difference(2))["v"], values.diff(2)[2:], 1e-6)
    expected = np.convolve(values, np.ones(5) / 5, "valid")
    np.testing.assert_allclose(inputs_of(data | nl.MovingAverage(5))["v"], expected, 1e-6)


def test_turning_points_mark_the_turn_as_a_target_and_its_confirmation_as_an_input():
    values = [100, 110, 120, 119, 118, 100, 90, 91, 89, 92, 120]
    frame = pd.DataFrame({"x": values, "y": values})
    data = nl.Data(frame, target="y") | nl.Normalizer(89, 120) | nl.TurningPoints(10)
    assert data.preview().to_dict("list") == {
        "x": [0, 0, 0, 0, 0, 1, 0, 0, 0, 0, -1],
        "y": [0, 0, 1, 0, 0, 0, 0, 0, -1, 0, 0],
    }
    prepared = data.prepare(**SOFTMAX)
    found = prepared.preparation.predict(frame[["x"]], lambda x: prepared.train.y)
    assert found.tolist() == data.preview()["y"].tolist()


def test_a_training_target_does_not_tell_of_a_turn_that_validation_rows_confirm():
    def targets(last):
        data = nl.Data([50, 80, 100, 99, last], target=0, scale=None)
        return (data | nl.TurningPoints(10) | nl.Windows(1)).prepare(0.25).train.y.tolist()

    assert targets(last=10) == targets(last=200)


def test_scaling_the_target_for_the_output_layer_leaves_its_past_alone():
    data = nl.Data(walk(), target="v") | nl.Windows(2)
    pd.testing.assert_frame_equal(inputs_of(data, output_range=(0, 1)), inputs_of(data))


def test_turns_can_be_predicted_from_the_plain_past():
    data = nl.Data([5, 9, 4, 8], target=0) | nl.TurningPoints(only="targets") | nl.Windows(1)
    assert data.preview().to_numpy().tolist() == [[5, 1], [9, -1], [4, 0]]


@pytest.mark.parametrize("copies", [1, 2])
def test_a_bare_array_is_a_series_that_predicts_itself(copies):
    values = np.arange(6.0)
    plain = nl.Data(*[values] * copies, scale=None)
    preparation = (plain | nl.Windows(2)).reload().prepare().preparation
    for rows in (values, plain):
        found = preparation.predict(rows, lambda x: x.sum(axis=1, keepdims=True))
        np.testing.assert_array_equal(found, [np.nan, np.nan, 1, 3, 5, 7])


def test_turning_points_among_the_inputs_leave_whole_numbers_as_classes():
    data = nl.Data(walk()["v"], np.arange(80) % 3) | nl.TurningPoints(columns="v")
    assert data.prepare(**SOFTMAX).preparation.classes.tolist() == [0, 1, 2]
