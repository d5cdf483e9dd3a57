"""Streams through the engine."""

import threading

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from tests.training.making import assert_same_weights, table


def on(data, output=nl.Linear, **settings):
    net = nl.Net(nl.Input(), nl.Tanh(7), output())
    return nl.Experiment(net, data, **{"batch_size": 50, "validation": 0} | settings)


@pytest.mark.parametrize("source", ["array", "parquet", "generator"])
def test_a_stream_in_file_order_trains_like_the_same_table(source, tmp_path):
    x, y, _ = table(1003)
    x, y = np.float32(x / 50), np.float32(y / 300)
    pd.DataFrame(x, columns=list("abcd")).assign(y=y).to_parquet(tmp_path / "rows.parquet")
    stream = {
        "array": lambda: nl.Stream(x, y, scale=None),
        "parquet": lambda: nl.Stream(tmp_path / "rows.parquet", target="y", scale=None),
        "generator": lambda: nl.Stream(lambda: zip(x, y, strict=True), scale=None),
    }[source]()
    streamed, held = on(stream, shuffle=False), on(nl.Data(x, y, scale=None), shuffle=False)
    for exp in (streamed, held):
        exp.step(5)
        exp.batch_size = 33
        exp.train(3)
    assert_same_weights(streamed.weights, held.weights)
    np.testing.assert_allclose(streamed.history, held.history, rtol=1e-5)
    assert streamed.evaluate() == pytest.approx(held.evaluate(), rel=1e-5)


def test_a_stream_sorted_by_class_is_learned_and_leaves_no_thread():
    x, _, labels = table(3000)
    order, before = np.argsort(labels), threading.active_count()
    exp = on(nl.Stream(x[order], labels[order]), nl.Softmax, validation=0.2)
    exp.train(10)
    assert exp.latest["validation_accuracy"] > 0.7
    assert threading.active_count() <= before


def test_an_endless_generator_gives_epochs_of_its_stated_length():
    def endless():
        random = np.random.default_rng(0)
        while True:
            x = random.standard_normal((64, 2))
            yield x, x[:, 0] - x[:, 1]

    exp = on(nl.Stream(endless, rows=520))
    exp.train(20)
    assert exp.steps == 20 * 11
    assert exp.history.error[20] < 0.3 * exp.history.error[1]


def test_a_stream_can_be_cut_to_fewer_rows_and_restored():
    exp = on(nl.Stream(*table(1000)[:2]))
    exp.training_rows = 120
    exp.train(2)
    assert exp.steps == 6
    exp.training_rows = None
    exp.train(1)
    assert exp.steps == 26


def test_a_stream_refuses_to_be_one_batch_and_goes_on():
    exp = on(nl.Stream(*table(200)[:2]))
    with pytest.raises(ValueError, match="batch_size"):
        exp.batch_size = None
    exp.train(1)
    assert exp.steps == 4


@pytest.mark.parametrize("as_object", [False, True])
def test_looking_uses_up_no_row_of_an_endless_generator(as_object):
    def run(look):
        random = np.random.default_rng(0)

        def batches():
            while True:
                x = random.normal(size=(500, 2))
                yield x, x.sum(axis=1)

        exp = on(nl.Stream(batches() if as_object else batches, rows=25_000))
        for _ in range(3):
            exp.train(1)
            look(exp)
        return exp

    def look(exp):
        assert exp.evaluate("train")["r2"] > 0.9
        assert len(exp.probe("tanh").activations()) == len(exp.rows("train"))
        assert nl.baselines(exp, models="linear").r2["linear"] > 0.999
        exp.data.treatment()
        exp.data.sample(10**6)

    assert_same_weights(run(look).weights, run(lambda exp: None).weights)
