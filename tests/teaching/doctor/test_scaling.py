"""Unscaled data, where scaling only the worst side is not enough."""

import numpy as np
import pytest

import nblab as nl
from tests.teaching.doctor.patients import trained


def line(top, offset, layer, rate):
    x = np.linspace(0, top, 200)
    data = nl.Data({"x": x, "y": 2 * x + offset}, target="y", scale=None)
    net = nl.Net(nl.Input(), layer(8), nl.Linear())
    return trained(nl.Experiment(net, data, optimizer=nl.SGD(rate)), 60)


@pytest.mark.parametrize("rate", [0.1, 0.5, 2])
@pytest.mark.parametrize("layer", [nl.ReLU, nl.Tanh])
@pytest.mark.parametrize(("top", "offset"), [(3, 100), (10, 100), (16, 0)])
def test_an_unscaled_line_is_named_and_its_fix_learns_it(top, offset, layer, rate):
    exp = line(top, offset, layer, rate)
    doctor, guess = nl.Doctor(exp), np.std(exp.data.frame["y"])
    assert doctor.diagnosis.fault == "unscaled targets"
    doctor.fix()
    assert trained(exp, 60).evaluate()["rmse"] < 0.3 * guess


def test_dead_units_are_named_as_the_effect():
    said = nl.Doctor(line(10, 100, nl.ReLU, 0.5)).diagnosis.explanation
    assert "of the units of relu are dead" in said
    assert "frozen" not in said


def test_frozen_synapses_are_blamed_only_if_there_are_any():
    def stuck(frozen):
        net = nl.Net(nl.Input(), nl.Softmax())
        net.links[0].synapse.frozen = frozen
        exp = nl.Experiment(net, nl.samples.iris())
        exp.weights["input -> softmax"] = 0
        exp.learning_rate = 1e-9
        exp.use(nl.StopAtError(10))  # It ends every trial before anything is learned.
        for _ in range(200):
            exp.train(1)
        return nl.Doctor(exp).diagnosis.explanation

    assert "input -> softmax cannot learn" in stuck(True)
    assert "frozen" not in stuck(False)
