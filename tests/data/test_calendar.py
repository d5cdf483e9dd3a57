"""A series has one calendar, for its windows, its split and its forecasts (promise 6)."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.tseries.offsets import BusinessHour, CustomBusinessDay, DateOffset

import nblab as nl

STEPS = {
    **{name: name for name in ("D", "B", "W-WED", "28D", "h", "15min", "MS", "ME", "BME", "BMS")},
    **{name: name for name in ("QS", "QE", "YS", "YE", "SMS", "SME", "2D")},
    "the 15th": DateOffset(months=1),
    "six days": CustomBusinessDay(weekmask="1111110"),
    "three days": CustomBusinessDay(weekmask="1010100"),
    "opening hours": BusinessHour(),
}


def experiment(frame, taps=3, epochs=0, **options):
    data = nl.Data(frame, target="y", **options) | nl.Windows(taps)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(16), nl.Linear()), data)
    exp.train(epochs)
    return exp


@pytest.mark.parametrize("step", STEPS)
@settings(max_examples=8)
@given(st.sets(st.integers(1, 118), max_size=6), st.sampled_from(["oldest", "newest", "mixed"]))
def test_windows_split_and_forecast_follow_the_calendar(step, absent, first):
    """Each value is its period's number, so a window shows which periods it holds."""
    dates = pd.date_range("1990-01-15 09:00", periods=124, freq=STEPS[step])
    frame = pd.DataFrame({"day": dates, "y": np.arange(124.0)})[:120].drop(sorted(absent))
    frame = {"oldest": frame, "newest": frame[::-1], "mixed": frame.sample(frac=1, random_state=0)}[
        first
    ]
    exp = experiment(frame, scale=None, inputs=[])
    train, held = exp.rows("train"), exp.rows("validation")
    np.testing.assert_array_equal(train.x, train.y - [3, 2, 1])
    assert (held.x <= held.y - [3, 2, 1]).all()
    assert train.y.max() < held.y.min()
    assert exp.forecast(4).index.tolist() == dates[120:].tolist()
    answers = exp.predict(frame)
    assert answers.index.equals(frame.index)
    assert answers.isna().equals(frame.y < 3)
    later = frame.assign(y=frame.y.mask(frame.y >= 60, -1))
    assert exp.predict(later)[frame.y <= 60].equals(answers[frame.y <= 60])


def test_working_days_go_on_after_a_holiday(shared):
    for name, days in (
        ("trading_days", ["03-11", "03-12", "03-13"]),
        ("mid_month", ["02-15", "03-15", "04-15"]),
    ):
        frame = nl.read(shared / "slips" / f"{name}.csv", target=-1).frame
        ahead = experiment(frame.set_axis(["day", "y"], axis=1)).forecast(3)
        assert ahead.index.strftime("%m-%d").tolist() == days


@pytest.mark.parametrize("absent", [range(30, 35), range(114, 119), [20, 45, 70, 100, 116]])
def test_a_sine_with_five_months_absent_is_forecast(absent):
    values = 100 + 20 * np.sin(np.arange(123) * np.pi / 6)
    frame = pd.DataFrame({"day": pd.date_range("2000", periods=123, freq="MS"), "y": values})
    exp = experiment(frame[:120].drop(absent), 12, 300)
    np.testing.assert_allclose(exp.forecast(3), values[120:], atol=1)
    assert "no row for 5 periods" in exp.notes[0]


@pytest.mark.parametrize("plugin", [nl.Difference(2), nl.MovingAverage(3), nl.Windows(2, ahead=2)])
def test_an_absent_date_counts_as_a_row_of_gaps(plugin):
    values = np.random.default_rng(0).normal(size=(2, 40))
    whole = pd.DataFrame({"x": values[0], "y": values[1]}, pd.date_range("2020", periods=40))
    holed = whole.drop(whole.index[[9, 20, 21]])
    data = nl.Data(holed, target="y") | plugin
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data)
    with_gaps = exp.predict(holed.reindex(whole.index))
    pd.testing.assert_series_equal(exp.predict(holed), with_gaps[holed.index], check_freq=False)


YEARS = pd.DataFrame({"year": np.arange(1960, 2020), "y": np.arange(60.0)}).drop(30)
MONTHS = pd.period_range("2015-01", periods=60, freq="M").delete(30)


@pytest.mark.parametrize(
    ("frame", "ahead"),
    [
        (YEARS, [2020, 2021]),
        (YEARS.set_index("year"), [2020, 2021]),
        (YEARS.rename(columns={"year": "season"}), [2020, 2021]),
        (YEARS.assign(year=MONTHS.year, Month=MONTHS.month), ["2020-01", "2020-02"]),
        (YEARS.assign(year=MONTHS.year, month=MONTHS.strftime("%B")), ["2020-01", "2020-02"]),
        (YEARS.assign(year=MONTHS.astype(str)), ["2020-01", "2020-02"]),
    ],
)
def test_years_and_months_tell_the_time_too(frame, ahead):
    exp = experiment(frame[::-1], scale=None, inputs=[])
    np.testing.assert_array_equal(exp.rows("train").x, exp.rows("train").y - [3, 2, 1])
    assert exp.rows("validation").y.max() == 59
    ahead = ahead if isinstance(ahead[0], int) else pd.to_datetime(ahead).tolist()
    assert exp.forecast(2).index.tolist() == ahead


def test_a_year_among_the_inputs_is_foreseen():
    assert experiment(YEARS[::-1]).forecast(2).index.tolist() == [2020, 2021]


def test_rows_at_irregular_times_are_neighbours():
    steps = np.random.default_rng(0).integers(1, 10**5, 60)
    frame = pd.DataFrame({"y": np.arange(60.0)}, pd.to_datetime(steps.cumsum(), unit="s"))
    rows = experiment(frame, scale=None).rows("train")
    assert len(rows) == 46
    np.testing.assert_array_equal(rows.x, rows.y - [3, 2, 1])


SIZES = {"north": 100, "south": 1000, "east": 10}


def shops(days=100):
    wave = 1 + 0.1 * np.sin(np.arange(days) * 2 * np.pi / 7)
    one = pd.DataFrame({"day": pd.date_range("2020", periods=days), "y": wave})
    return pd.concat(
        [one.assign(shop=s, y=wave * size) for s, size in SIZES.items()], ignore_index=True
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("order", ["shop", "day"])
def test_each_shop_is_learned_validated_and_forecast(order):
    frame = shops().sort_values(order, kind="stable")
    exp = experiment(frame, 7, 100, sequences="shop")
    held = frame.iloc[exp.prepared.validation.index]
    assert held.groupby("shop").day.min().tolist() == [pd.Timestamp("2020-03-22")] * 3
    assert len(held) == 3 * 19
    truth = shops(107).groupby("shop").tail(7).set_index(["shop", "day"]).y
    ahead = exp.forecast(7)
    for shop in SIZES:
        assert ahead[shop].index.tolist() == truth[shop].index.tolist()
        np.testing.assert_allclose(ahead[shop], truth[shop], rtol=0.02)
    east = frame[frame.shop == "east"]
    pd.testing.assert_series_equal(exp.forecast(7, after=east), ahead["east"], check_freq=False)
    new_shop = east.assign(shop="west", y=east.y * 5)
    np.testing.assert_allclose(exp.forecast(7, after=new_shop), truth["east"] * 5, rtol=0.05)


def test_each_shop_is_cut_into_folds():
    data = nl.Data(frame := shops(), target="y", sequences="shop") | nl.Windows(3)
    prepared = data.prepare(nl.Fold(1, of=3))
    train, held = (frame.iloc[rows.index] for rows in (prepared.train, prepared.validation))
    assert held.groupby("shop").size().tolist() == [25] * 3
    assert train.day.max() + pd.Timedelta("1D") == held.day.min()


@pytest.mark.parametrize("names", [list(SIZES), [7, 8, 9]])
def test_an_export_scales_each_shop_as_the_experiment_does(names):
    frame = shops().replace(dict(zip(SIZES, names, strict=True))).infer_objects()
    exp, module = experiment(frame, 3, 2, sequences="shop"), {}
    exec(nl.to_numpy(exp), module)
    rows = frame[frame.shop == names[2]]
    np.testing.assert_allclose(module["predict"](rows), exp.predict(rows), rtol=1e-4)


def test_feed_goes_on_in_a_loaded_file(tmp_path):
    x = np.sin(np.arange(60) / 3)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.GRU(4), nl.Linear()), nl.Data(x[:-1], x[1:]))
    whole = exp.predict(x[:10])
    exp.feed(x[:6])
    nl.save(exp, tmp_path / "a.nblab")
    np.testing.assert_allclose(nl.load(tmp_path / "a.nblab").feed(x[6:10]), whole[6:], rtol=1e-5)
