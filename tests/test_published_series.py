"""Known results on series and on sonar echoes."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from sklearn.linear_model import LinearRegression

import nblab as nl


def test_mackey_glass_solves_its_equation():
    def earlier(t):
        return 1.2 if t <= 0 else stretches[min(int(t // 17), len(stretches) - 1)].sol(t)[0]

    def rate(t, x):
        return 0.2 * earlier(t - 17) / (1 + earlier(t - 17) ** 10) - 0.1 * x

    stretches = []
    for start in range(0, 170, 17):
        span, first = (start, start + 17), [earlier(start)]
        stretches.append(solve_ivp(rate, span, first, dense_output=True, rtol=1e-9, atol=1e-9))
    expected = [earlier(6 * row) for row in range(28)]
    np.testing.assert_allclose(nl.samples.mackey_glass(28).frame.x, expected, atol=3e-4)


def share_of_the_linear_error(series, split, units, taps, epochs, seed):
    """One step ahead on the rows after `split`: a FIR net's squared error over that of 8 taps."""
    net = nl.Net(nl.Input())
    net.connect("input", net.add(nl.Tanh(units)), nl.Delayed(taps[0]))
    net.connect("tanh", net.add(nl.Linear()), nl.Delayed(taps[1]))
    data = nl.Data(series[:split]) | nl.Windows(1)
    exp = nl.Experiment(net, data, batch_size=16, validation=0, seed=seed)
    exp.use(nl.CosineAnnealing((0.01, 0.0001), epochs=epochs))
    exp.train(epochs)
    ours = np.mean((exp.predict(series)[split:] - series[split:]) ** 2)

    windows = np.lib.stride_tricks.sliding_window_view(series, 9)
    past, later = windows[: split - 8], windows[split - 8 :]
    line = LinearRegression().fit(past[:, :8], past[:, 8])
    return ours / np.mean((line.predict(later[:, :8]) - later[:, 8]) ** 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_fir_net_on_mackey_glass(seed):
    series = nl.samples.mackey_glass(2100).frame.x.to_numpy()[100:]
    assert share_of_the_linear_error(series, 1000, 15, (8, 2), 600, seed) < 1 / 50


@pytest.mark.parametrize("seed", range(3))
def test_a_fir_net_on_the_santa_fe_laser(shared, seed):
    """It learns from the contest's 1,000 values, and is scored on all 9,093 that follow."""
    series = np.loadtxt(shared / "classic" / "santafe_laser.txt")
    assert share_of_the_linear_error(series, 1000, 12, (8, 2), 300, seed) < 1 / 3


@pytest.mark.parametrize("seed", range(3))
def test_an_elman_net_recalls_a_bit_from_three_steps_back(seed):
    bits, fresh = np.random.default_rng(seed).integers(2, size=(2, 1000))
    net = nl.Net(nl.Input(), nl.Tanh(8), nl.Sigmoid())
    net.connect("tanh", net.add(nl.Context()))
    net.connect("context", "tanh")
    # In many sequences, so that it also learns to answer just after a blank start.
    data = nl.Data(bits, np.roll(bits, 3), sequences=50)
    exp = nl.Experiment(net, data, warm_up=3, seed=seed)
    exp.train(100)
    answers = exp.predict(fresh).reshape(-1, 50) > 0.5
    np.testing.assert_array_equal(answers[:, 3:], fresh.reshape(-1, 50)[:, :-3])


def test_sonar_unscaled_with_twelve_hidden_units(shared):
    """Gorman and Sejnowski (1988) report a mean of 90.4% over ten runs."""
    train, test = (
        nl.read(shared / "classic" / f"sonar_{part}.csv", target=-1).frame
        for part in ("train", "test")
    )
    accuracies = []
    for seed in range(10):
        net = nl.Net(nl.Input(60), nl.Sigmoid(12), nl.Sigmoid(2))
        data = nl.Data(train, target=-1, scale=None)
        exp = nl.Experiment(net, data, optimizer=nl.SGD(2.0), batch_size=1, validation=0, seed=seed)
        exp.train(300)
        accuracies.append(np.mean(exp.predict(test) == test.iloc[:, -1]))
    assert pd.Series(accuracies).mean() >= 0.86
