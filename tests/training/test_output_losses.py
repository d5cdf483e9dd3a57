"""A loss and a weight for each output, and the log loss among the scores."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

import nblab as nl
from tests.training.making import assert_same_run


def two_outputs(loss=None, **settings):
    x = np.random.default_rng(0).normal(size=(50, 3))
    net = nl.Net(nl.Input(), nl.Tanh(5), nl.Linear(name="price"))
    net.connect("tanh", net.add(nl.Softmax(name="kind")))
    data = nl.Data(x, {"price": x.sum(axis=1), "kind": np.where(x[:, 0] > 0, "a", "b")})
    return nl.Experiment(net, data, loss=loss, validation=0, **settings)


def test_each_output_has_its_own_loss_and_weight():
    exp = two_outputs(nl.Losses({"price": nl.AbsoluteError()}, {"price": 3, "kind": 0.5}))
    rows = exp.rows()
    price, kind = (exp.prepared.preparation.output_groups[name][0] for name in ("price", "kind"))

    def expected():
        y = exp.forward(rows.x).astype(float)
        surprise = -(rows.y * np.log(y.clip(1e-9)))[:, kind].sum(axis=1)
        return (3 * abs(y - rows.y)[:, price].sum(axis=1) + 0.5 * surprise).mean()

    exp.learning = False
    exp.train(1)
    assert exp.latest["loss"] == pytest.approx(before := expected(), 1e-5)
    gradient = exp.gradients()["input -> tanh"]
    exp.weights["input -> tanh"] = exp.weights["input -> tanh"] + 1e-4 * gradient
    assert (expected() - before) / 1e-4 == pytest.approx((gradient**2).sum(), 0.02)


def test_a_dict_of_losses_is_set_saved_and_written_as_code(tmp_path):
    exp = two_outputs()
    exp.train(1)
    exp.loss = {"price": nl.AbsoluteError()}
    nl.save(exp, tmp_path / "a.nblab")
    loaded = nl.load(tmp_path / "a.nblab")
    for each in (exp, loaded):
        each.train(2)
    scope = dict(zip("xy", exp.data.original_rows, strict=True))
    exec(nl.to_code(exp), scope)
    assert repr(loaded.loss) == "Losses({'price': AbsoluteError()})"
    assert_same_run(exp, loaded)
    assert_same_run(exp, scope["exp"])


def test_slips_are_refused():
    for slip, message in [
        (lambda: two_outputs({"cost": nl.AbsoluteError()}), r"'cost', but .* \['price', 'kind'\]"),
        (lambda: two_outputs({"price": "absolute"}), "a dict by the names of output layers"),
        (lambda: nl.Losses(weights={"price": -1}), "weight for price must be a number"),
        (lambda: two_outputs(nl.Losses()).loss.set(weights={"kind": 2}), "Set exp.loss"),
    ]:
        with pytest.raises(ValueError, match=message):
            slip()


@pytest.mark.parametrize("last", [nl.Softmax(), nl.Sigmoid(1)])
def test_the_log_loss_is_that_of_scikit_learn(last):
    data = nl.samples.moons()
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), last), data)
    exp.train(3)
    expected = log_loss(data.frame["class"], exp.predict(data, probabilities=True))
    assert exp.evaluate(data)["log_loss"] == pytest.approx(expected, 1e-5)
