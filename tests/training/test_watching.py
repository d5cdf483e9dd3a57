"""Probes and macros."""

import threading
import traceback

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

import nblab as nl
from tests.training.making import FOREVER, PATIENCE, assert_same_run, classification, regression


def test_a_probe_gives_what_pytorch_finds_inside():
    exp = classification()
    exp.train(3)
    rows = exp.rows()
    w = {name: torch.tensor(array, requires_grad=True) for name, array in exp.weights.items()}
    (z := torch.tensor(rows.x) @ w["input -> tanh"] + w["tanh bias"]).retain_grad()
    out = z.tanh() @ w["tanh -> softmax"] + w["softmax bias"]
    torch.nn.functional.cross_entropy(out, torch.tensor(rows.y)).backward()
    layer, synapse = exp.probe("tanh"), exp.probe("tanh -> softmax")
    for probe in (layer, synapse):
        np.testing.assert_allclose(probe.activations(), z.tanh().detach(), atol=1e-6)
    np.testing.assert_allclose(layer.gradients(), z.grad * len(rows), atol=1e-6)
    np.testing.assert_allclose(synapse.gradients(), w["tanh -> softmax"].grad, atol=1e-6)
    np.testing.assert_array_equal(synapse.weights(), exp.weights["tanh -> softmax"])
    np.testing.assert_array_equal(layer.weights(), exp.weights["tanh bias"])


def test_every_block_of_a_mixed_net_can_be_probed():
    inner = nl.Nested(nl.Net(nl.Input(), nl.Convolution(2), nl.ReLU(), nl.MaxPool()))
    net = nl.Net(nl.Input(), inner, nl.Dropout(), nl.Flatten(), nl.RadialBasis(3), nl.Softmax())
    exp = nl.Experiment(net, nl.samples.digits(), validation=0.01)
    for block in (*net.layers, *net.links, exp.net.links[0].synapse, "nested/convolution -> relu"):
        probe = exp.probe(block)
        for values in (probe.activations("validation"), probe.gradients("validation")):
            assert np.isfinite(values).all()
            assert values.any()
    assert exp.probe("nested/relu").activations("validation").shape[1:] == (2, 6, 6)
    with pytest.raises(ValueError, match="no block 'relu'.*nested/relu"):
        exp.probe("relu")


def test_a_probe_takes_rows_that_have_no_target():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(3), nl.Softmax()), data := nl.samples.iris())
    new = data.frame.drop(columns="species").head(5)
    expected = exp.predict(new, probabilities=True)
    np.testing.assert_allclose(exp.probe("softmax").activations(new), expected, atol=1e-6)


def test_averages_and_clusters_of_hidden_activity_find_the_classes():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), data := nl.samples.penguins())
    exp.train(50)
    probe, species = exp.probe("tanh"), data.frame.species.to_numpy()[exp.rows().index]
    expected = pd.DataFrame(probe.activations()).groupby(species).mean()
    np.testing.assert_allclose(probe.average(), expected, atol=1e-6)
    assert list(probe.average().index) == list(expected.index)
    assert adjusted_rand_score(species, probe.clusters(3)) > 0.9


def test_probing_a_run_does_not_change_it():
    watched, alone = classification(), classification()
    moved = threading.Event()
    watched.observe(lambda event: event == "progress" and moved.set())
    watched.start(FOREVER)
    for _ in range(5):
        moved.clear()
        assert moved.wait(PATIENCE)
        watched.probe("tanh").gradients()
        watched.probe("input -> tanh").gradients()
    watched.stop()
    alone.step(watched.steps)
    assert_same_run(watched, alone)


def test_a_recording_is_bounded_and_true():
    exp, alone = regression(), regression()
    recording = exp.probe("input -> tanh").record("weights")
    recording.most = 10
    exp.train(50)
    alone.train(16)
    assert list(recording.notes) == [8, 16, 24, 32, 40, 48]
    np.testing.assert_array_equal(recording.notes[16], alone.weights["input -> tanh"])


def test_macros_run_on_their_occasions():
    exp, calls = regression(), []
    for name, when in {"s": {"on": "start"}, "e": {"every": 2}, "x": {"on": "stop"}}.items():
        exp.macro(lambda exp, name=name: calls.append((name, exp.epoch)), **when, name=name)
    by_hand = exp.macro(lambda exp: exp.epoch, on="hand")
    exp.train(5)
    assert calls == [("s", 0), ("e", 2), ("e", 4), ("x", 5)]
    assert by_hand() == 5


def test_two_lambdas_do_not_replace_each_other():
    exp, calls = regression(), []
    exp.macro(lambda exp: calls.append("start"), on="start")
    exp.macro(lambda exp: calls.append("stop"), on="stop")
    exp.train(1)
    assert calls == ["start", "stop"]


def test_a_macro_on_a_change_of_error():
    exp, calls, expected = regression(), [], []
    exp.macro(lambda exp: calls.append(exp.epoch), on="error", change=0.2)
    exp.train(40)
    last = exp.history.error[1]
    for epoch, error in exp.history.error.items():
        if abs(error - last) > 0.2 * last:
            last = error
            expected.append(epoch)
    assert calls == expected != []


def test_a_macro_may_change_anything_and_stop_the_run():
    def meddle(exp):
        exp.learning_rate /= 2
        exp.batch_size += 3
        exp.net["tanh"].size += 1
        exp.add_noise(0.01)
        if exp.epoch == 6:
            exp.stop()

    exp, by_hand = regression(), regression()
    exp.macro(every=2)(meddle)
    exp.macro(every=2)(meddle)
    exp.train(100)
    for _ in range(3):
        by_hand.train(2)
        meddle(by_hand)
    assert_same_run(exp, by_hand)


@pytest.mark.parametrize("background", [False, True])
def test_a_macro_that_raises_stops_the_run_and_loses_nothing(background):
    exp, alone = regression(), regression()

    @exp.macro(every=3)
    def clumsy(exp):
        return 1 / (exp.epoch - 3)

    if background:
        exp.start(10)
        exp.wait()
    else:
        with pytest.raises(ZeroDivisionError):
            exp.train(10)
    assert exp.epoch == 3
    assert traceback.extract_tb(exp.failure.__traceback__)[-1].name == "clumsy"
    exp.train(7)
    alone.train(10)
    assert_same_run(exp, alone)
