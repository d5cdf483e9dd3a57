import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Perceptron as Theirs

import nblab as nl

BITS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
WIRES, BIAS = "input -> perceptron", "perceptron bias"


def perceptron(x, y, scale=None, **settings):
    data = nl.Data(x, y, scale=scale)
    return nl.Experiment(nl.Net(nl.Input(), nl.Perceptron()), data, validation=0, **settings)


def line_of(exp):
    return [*exp.weights[WIRES][:, 0], *exp.weights[BIAS]]


def rosenblatt(weights, inputs, target, rate):
    """The weights after one row, with the bias last, and whether the row was a mistake."""
    inputs = [*inputs, 1]
    fired = int(sum(w * x for w, x in zip(weights, inputs, strict=True)) > 0)
    moved = [w + rate * (target - fired) * x for w, x in zip(weights, inputs, strict=True)]
    return moved, fired != target


@given(st.integers(0, 10**6), st.integers(1, 20), st.sampled_from([0.25, 1, 2]))
def test_every_update_is_rosenblatts_to_the_bit(seed, inputs, rate):
    """Small whole numbers are exact in float32, and often land on the line itself."""
    random = np.random.default_rng(seed)
    x, y = random.integers(-2, 3, (9, inputs)), random.permutation(9) % 2
    exp = perceptron(x, y, shuffle=False)
    exp.learning_rate = rate
    exp.weights.update({WIRES: 0, BIAS: 0})
    weights = [0] * (inputs + 1)
    for _ in range(3):
        mistakes = 0
        for row, target in zip(x.tolist(), y.tolist(), strict=True):
            weights, wrong = rosenblatt(weights, row, target, rate)
            mistakes += wrong
            exp.step()
            assert line_of(exp) == weights
        assert exp.latest["loss"] == pytest.approx(mistakes / 9)
        assert exp.latest["accuracy"] == pytest.approx(1 - mistakes / 9)


@pytest.mark.parametrize("classes", [2, 3])
def test_it_ends_where_scikit_learns_does(classes):
    random = np.random.default_rng(classes)
    x = random.normal(size=(80, 5)).astype(np.float32)
    y = (x[:, :classes] + random.normal(0, 0.5, (80, classes))).argmax(axis=1)
    exp = perceptron(x, y, shuffle=False)
    first = {"coef_init": exp.weights[WIRES].T.copy(), "intercept_init": exp.weights[BIAS].copy()}
    theirs = Theirs(eta0=0.1, shuffle=False, max_iter=6, tol=None).fit(x, y, **first)
    exp.train(6)
    np.testing.assert_allclose(exp.weights[WIRES].T, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(exp.weights[BIAS], theirs.intercept_, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("targets", [[0, 0, 0, 1], [0, 1, 1, 1], [1, 1, 1, 0]])
def test_it_learns_what_a_line_can_part_and_then_rests(targets, seed):
    exp = perceptron(BITS, targets, seed=seed)
    exp.train(100)
    rested = line_of(exp)
    exp.train(5)
    assert (exp.predict(BITS).tolist(), line_of(exp)) == (targets, rested)


@pytest.mark.parametrize("seed", range(5))
def test_on_xor_every_epoch_has_a_mistake(seed):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Perceptron()), nl.samples.xor(), seed=seed)
    exp.train(500)
    assert exp.history["accuracy"].max() <= 0.75


def test_hidden_steps_keep_their_weights_and_can_be_wired_for_xor():
    net = nl.Net(nl.Input(), nl.Perceptron(2, name="gates"), nl.Perceptron())
    exp = nl.Experiment(net, nl.samples.xor())
    exp.weights.update({"input -> gates": 1, "gates bias": [-0.5, -1.5]})
    exp.train(100)
    assert exp.predict(BITS).tolist() == [0, 1, 1, 0]
    assert (exp.weights["input -> gates"] == 1).all()


@pytest.mark.parametrize("labels", [(-1, 1), (1, 2), (0.0, 1.0), (False, True), ("no", "yes")])
def test_any_two_labels_share_one_unit(labels):
    targets = [labels[bit] for bit in (0, 0, 0, 1)]
    exp = perceptron(BITS, targets, scale="auto")
    exp.train(100)
    assert (exp.net.sizes()["perceptron"], exp.predict(BITS).tolist()) == (1, targets)


def test_several_columns_of_bits_get_a_unit_each():
    targets = np.array([[0, 0], [0, 1], [0, 1], [1, 1]])
    exp = perceptron(BITS, targets, scale="auto")
    exp.train(100)
    np.testing.assert_array_equal(exp.predict(BITS), targets)


@pytest.mark.parametrize("targets", [[0.5, 1, 2, 3], [[0, 2], [1, 3], [0, 4], [1, 5]]])
def test_quantities_are_refused(targets):
    with pytest.raises(ValueError, match="A Perceptron .* Linear"):
        perceptron(BITS, np.array(targets), scale="auto")


def test_it_is_saved_written_as_code_and_exported(tmp_path):
    frame = pd.DataFrame(BITS, columns=["a", "b"]).assign(both=[-1, -1, -1, 1])
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Perceptron()), nl.Data(frame, target="both"))
    exp.train(60)
    nl.save(exp, tmp_path / "and.nblab")
    code, scope, exported = nl.to_code(exp), {"frame": frame}, {}
    exec(code, scope)
    exec(nl.to_numpy(exp), exported)
    assert line_of(nl.load(tmp_path / "and.nblab")) == line_of(scope["exp"]) == line_of(exp)
    assert "batch_size" not in code
    assert exported["predict"](frame[["a", "b"]]).tolist() == [-1, -1, -1, 1]


def sigmoid_on_and(**options):
    net = nl.Net(nl.Input(), nl.Sigmoid(name="out"))
    frame = pd.DataFrame(BITS, columns=["a", "b"]).assign(both=[0, 0, 0, 1])
    return nl.Experiment(net, nl.Data(frame, target="both"), **options)


def set_a_perceptron(exp):
    exp.net = nl.Net(nl.Input(), nl.Perceptron())


def wire_a_perceptron(exp):
    exp.net.remove("out")
    exp.net.connect("input", exp.net.add(nl.Perceptron()))


@pytest.mark.parametrize("edit", [set_a_perceptron, wire_a_perceptron])
@pytest.mark.parametrize("before", [0, 3])
def test_edited_in_it_brings_its_rule_and_the_run_can_be_repeated(edit, before):
    exp = sigmoid_on_and()
    exp.train(before)
    edit(exp)
    assert (repr(exp.optimizer), exp.batch_size) == ("SGD()", 1)
    exp.train(4)
    line, frame = line_of(exp), exp.data.frame
    exec(nl.to_code(exp), scope := {"frame": frame})
    exp.rewind(1)
    exp.rewind(exp.furthest)
    assert line_of(scope["exp"]) == line_of(exp) == line
    exp.net = sigmoid_on_and().net
    assert (repr(exp.optimizer), exp.batch_size) == ("Adam()", 32)


def test_edited_in_it_leaves_alone_what_was_chosen():
    exp = sigmoid_on_and(optimizer=nl.Adam(0.3), batch_size=2)
    set_a_perceptron(exp)
    assert (repr(exp.optimizer), exp.batch_size) == ("Adam(0.3)", 2)
    exp = sigmoid_on_and()
    exp.set(net=nl.Net(nl.Input(), nl.Perceptron()), optimizer=nl.Adam(), batch_size=32)
    assert (repr(exp.optimizer), exp.batch_size) == ("Adam()", 32)
