"""Nets with memory at work: cut runs, sequences, stepping and forecasts."""

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from tests.training.making import FOREVER, assert_same_run

RANDOM = np.random.default_rng(0)
WAVE = np.sin(np.arange(400) * 0.3) * 20 + 100
X, Y = RANDOM.normal(size=(150, 2)), RANDOM.normal(size=150)


def elman(size=6):
    net = nl.Net(nl.Input(), nl.Tanh(size), nl.Linear())
    net.connect("tanh", net.add(nl.Context(time_constant=0)))
    net.connect("context", "tanh")
    return net


def fir():
    net = nl.Net(nl.Input())
    net.connect("input", net.add(nl.Tanh(6)), nl.Delayed(3))
    net.connect("tanh", net.add(nl.Linear()), nl.Delayed(2))
    return net


def gru(*more):
    return nl.Net(nl.Input(), nl.GRU(8), *more, nl.Linear())


def images():
    layers = nl.Convolution(3), nl.ReLU(), nl.MaxPool(), nl.Dropout(0.3)
    return nl.Net(nl.Input(), *layers, nl.Linear()), nl.Data(np.resize(X, (150, 7, 7)), Y), {}


CASES = {
    "elman": lambda: (elman(), nl.Data(X, Y), {}),
    "fir": lambda: (fir(), nl.Data(X, Y), {}),
    "gru and dropout": lambda: (gru(nl.Dropout(0.2)), nl.Data(X, Y), {}),
    "sequences": lambda: (fir(), nl.Data(X, Y, sequences=15), {}),
    "shuffled sequences": lambda: (gru(), nl.Data(X, Y, sequences=15), {"shuffle": True}),
    "rows as sequences": lambda: (gru(), nl.Data(np.resize(X, (150, 7, 2)), Y), {}),
    "images": images,
}


def made(name, batch_size=11):
    net, data, settings = CASES[name]()
    return nl.Experiment(net, data, batch_size=batch_size, **settings)


@pytest.mark.parametrize("batch_size", [11, None])
@pytest.mark.parametrize("name", CASES)
def test_the_bits_do_not_depend_on_how_the_run_is_cut(name, batch_size):
    whole, cut = made(name, batch_size), made(name, batch_size)
    cut.start(FOREVER)
    cut.probe("linear").gradients()
    cut.stop()
    for _ in range(15):
        cut.step(2)
        cut.evaluate()
        cut.feed(np.zeros((2, cut.rows().x.shape[1])))
        cut.validating = False
        cut.validating = True
    cut.train(1)
    whole.train(cut.epoch)
    assert_same_run(whole, cut)


def test_shuffled_sequences_stay_whole_and_come_in_a_new_order():
    kept, shuffled = made("shuffled sequences"), made("shuffled sequences")
    kept.shuffle = False
    for exp in (kept, shuffled):
        exp.learning = False
        exp.train(2)
    np.testing.assert_allclose(shuffled.history.error, kept.evaluate("train")["rmse"], rtol=1e-5)
    for exp in (kept, shuffled):
        exp.learning = True
        exp.train(1)
    assert shuffled.latest["error"] != kept.latest["error"]


def test_a_fir_net_ends_a_long_sequence_as_it_would_the_same_rows_in_order():
    x = np.resize(X, (10, 13, 2))
    whole = nl.Experiment(fir(), nl.Data(x, Y[:10], scale=None))
    by_row = nl.Experiment(fir(), nl.Data(X, Y, scale=None))
    expected = [by_row.predict(sequence)[-1] for sequence in x]
    np.testing.assert_allclose(whole.predict(x), expected, atol=1e-5)


def test_a_net_with_memory_is_validated_on_the_latest_rows():
    exp = made("elman")
    assert exp.rows().index.tolist() == list(range(120))
    assert exp.rows("validation").index.tolist() == list(range(120, 150))


def test_an_edit_mid_epoch_keeps_the_weights_of_a_net_with_memory():
    exp = made("fir")
    exp.step(3)
    before = exp.weights["input -> tanh"]
    exp.net.link("input -> tanh").synapse.taps = 5
    np.testing.assert_array_equal(exp.weights["input -> tanh"][:4], before)
    exp.train(1)


@pytest.mark.parametrize("make", [elman, fir, gru])
def test_feeding_row_by_row_keeps_the_state(make):
    exp = nl.Experiment(make(), nl.Data(X, Y))
    exp.train(2)
    expected = exp.predict(X[:60])
    for _ in range(2):
        fed = [exp.feed(row) for row in X[:10]]
        exp.predict(X[100:])
        np.testing.assert_allclose(
            np.hstack([*fed, exp.feed(X[10:60])]), expected, rtol=1e-4, atol=1e-5
        )
        exp.reset()


def test_feeding_through_a_window_is_refused_since_it_would_skip_rows():
    with pytest.raises(ValueError, match=r"Windows\(1\) needs earlier rows"):
        nl.Experiment(gru(), nl.Data(WAVE) | nl.Windows(1)).feed(WAVE[:3])


def test_a_streamed_window_over_single_numbers_is_a_sequence():
    streamed = nl.Experiment(gru(), nl.Stream.windows(WAVE, 4, scale=None))
    held = nl.Experiment(gru(), nl.Data(WAVE, scale=None) | nl.Windows(4))
    assert streamed.predict(WAVE[None, :4]) == pytest.approx(held.predict(WAVE[:5])[-1])


def test_a_forecast_of_letters_spells_on():
    data = nl.Data({"letter": list("hello world " * 30)}, target="letter") | nl.Windows(1)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.GRU(16), nl.Softmax()), data)
    exp.train(60)
    assert "".join(exp.forecast(17)) == "hello world hello"


SERIES = {
    "windows": lambda: (nl.Net(nl.Input(), nl.Linear()), nl.Data(WAVE) | nl.Windows(4)),
    "differences": lambda: (
        nl.Net(nl.Input(), nl.Linear()),
        nl.Data(WAVE) | nl.Difference() | nl.Windows(4),
    ),
    "a window for a gru": lambda: (gru(), nl.Data(WAVE) | nl.Windows(6)),
    "one tap for a gru": lambda: (gru(), nl.Data(WAVE) | nl.Windows(1)),
    "shifted": lambda: (fir(), nl.Data(WAVE[:-1], WAVE[1:])),
    "named": lambda: (fir(), nl.Data(pd.DataFrame({"v": WAVE}), target="v") | nl.Windows(1)),
}


@pytest.mark.parametrize("name", SERIES)
def test_a_forecast_carries_a_wave_on(name):
    exp = nl.Experiment(*SERIES[name](), batch_size=16)
    exp.use(nl.CosineAnnealing((0.02, 0.0005), epochs=100))
    exp.train(100)
    future = np.sin(np.arange(400, 420) * 0.3) * 20 + 100
    np.testing.assert_allclose(exp.forecast(20), future, atol=2)
    np.testing.assert_allclose(exp.forecast(20, after=WAVE[:200]), WAVE[200:220], atol=2)


def test_a_forecast_goes_on_from_the_newest_row_of_a_table_that_starts_with_it():
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=400), "v": WAVE})
    forecasts = []
    for table in (frame, frame[::-1]):
        data = nl.Data(table, target="v", inputs=[]) | nl.Windows(4)
        forecasts.append(nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data).forecast(3))
    pd.testing.assert_series_equal(*forecasts)


def test_a_forecast_of_a_dated_series_carries_the_calendar_on():
    days = pd.date_range("2020", periods=400)
    frame = pd.DataFrame({"day": days, "v": WAVE})
    data = nl.Data(frame[:390], target="v") | nl.Windows(4)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data)
    forecast = exp.forecast(2)
    assert list(forecast.index) == list(days[390:392])
    assert forecast.iloc[0] == pytest.approx(exp.predict(frame[:391]).iloc[-1])


@pytest.mark.parametrize("gap", [None, -2, -40])
@pytest.mark.parametrize(
    "chain",
    [
        [nl.Windows(5)],
        [nl.Normalizer(-1, 3), nl.Windows(3, ahead=2), nl.CenterOnZero()],
        [nl.Windows(1), nl.Standardize(columns="b", only="inputs")],
        [nl.Difference(), nl.Windows(4)],
    ],
)
def test_a_forecast_is_what_predicting_row_by_row_gives(chain, gap):
    frame = pd.DataFrame({"a": WAVE, "b": 50 - 3 * np.roll(WAVE, 4)})
    if gap:
        frame.iloc[gap, 1] = np.nan
    data = nl.Data(frame, target=["b", "a"]).with_plugins(*chain)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(6), nl.Linear()), data)
    exp.train(3)
    longer = frame.reindex(range(len(frame) + 8))
    for row in range(len(frame), len(longer)):
        longer.loc[row] = exp.predict(longer.loc[:row]).iloc[-1]
    np.testing.assert_allclose(exp.forecast(8)[["a", "b"]], longer.tail(8), rtol=1e-4, atol=1e-4)


def test_a_forecast_of_several_sequences_goes_on_from_the_last():
    exp = nl.Experiment(gru(), nl.Data(WAVE[:-1], WAVE[1:], sequences=3))
    np.testing.assert_array_equal(exp.forecast(3), exp.forecast(3, after=WAVE[-4:]))


def test_a_forecast_that_needs_unknown_inputs_is_refused():
    with pytest.raises(ValueError, match="2 inputs and 1 targets"):
        made("elman").forecast(3)
    with pytest.raises(ValueError, match="in these rows they differ"):
        nl.Experiment(gru(), nl.Data(WAVE, WAVE**2)).forecast(3)
    data = nl.Data({"v": WAVE, "wind": WAVE[::-1]}, target="v") | nl.Windows(2)
    with pytest.raises(ValueError, match="future values of wind"):
        nl.Experiment(gru(), data).forecast(3)
