import contextlib
import re
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.sharing.joone import MOST_BYTES, read_joone
from tests.sharing import snet
from tests.sharing.snet import Layer, Thing, join

RANDOM = np.random.default_rng(0)
X, W, V, U = (RANDOM.uniform(-1, 1, shape) for shape in [(9, 2), (2, 3), (3, 2), (3, 3)])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("joone") / "net.snet"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else snet.serialised(content))
        return read_joone(path)

    return read


@pytest.fixture(scope="module")
def real(shared):
    """The file, and its arrays of doubles as found by a search of its bytes, with no parser."""
    path = shared / "joone/net.snet"
    stream = path.read_bytes()
    first = re.search(rb"\[D.{11}xp.{12}(uq....)\0\0\0\x01", stream, re.DOTALL)
    found = re.finditer(re.escape(first[1]) + rb"\0\0\0(.)", stream, re.DOTALL)
    numbers = np.concatenate([np.frombuffer(stream, ">f8", ord(m[1]), m.end()) for m in found])
    # In file order. Each matrix comes after its last changes, which are as many.
    sizes = {"unused": 7, "x": 656, "dw": 24, "w": 24, "db": 6, "b": 6, "dv": 6, "v": 6}
    sizes |= {"dc": 1, "c": 1, "y": 164}
    parts = dict(zip(sizes, np.split(numbers, np.cumsum([*sizes.values()])), strict=False))
    return read_joone(path), parts | {"x": parts["x"].reshape(-1, 4)}


def test_a_real_file_matches_numpy_and_the_error_that_joone_recorded(real):
    saved, n = real
    hidden = sigmoid(n["x"] @ n["w"].reshape(4, 6) + n["b"])
    predicted = saved.predict(n["x"])[:, 0]
    np.testing.assert_allclose(predicted, sigmoid(hidden @ n["v"] + n["c"]), atol=1e-6)
    assert saved.net.sizes() == {"input": 4, "linear": 4, "sigmoid": 6, "sigmoid2": 1}
    assert (saved.settings["epochs"], saved.settings["rows"], saved.left_out) == (20_000, 164, [])

    exp = saved.experiment(nl.Data(n["x"], n["y"], scale=None))
    assert (exp.learning_rate, exp.momentum, exp.batch_size) == (0.8, 0.3, 1)
    exp.train(1)
    # Joone halves each squared error.
    assert exp.latest["error"] == pytest.approx(saved.settings["error"] * 2**0.5, rel=1e-3)


def three_layers(kind="SigmoidLayer", names=(None, None, None), **fields):
    layers = (
        Layer("LinearLayer", 2, names[0], beta=2.0),
        Layer(kind, 3, names[1], **fields),
        Layer("BiasedLinearLayer", 2, names[2]),
    )
    join(*layers[:2], W)
    join(*layers[1:], V)
    return layers


@pytest.mark.parametrize(
    ("kind", "fields", "function"),
    [
        ("SigmoidLayer", {}, lambda x, bias: sigmoid(x + bias)),
        ("TanhLayer", {}, lambda x, bias: np.tanh(x + bias)),
        ("SineLayer", {}, lambda x, bias: np.sin(x + bias)),
        ("LogarithmicLayer", {}, lambda x, bias: np.sign(x + bias) * np.log1p(abs(x + bias))),
        ("LinearLayer", {"beta": -0.5}, lambda x, _: -0.5 * x),
        ("SoftmaxLayer", {"beta": 1.0}, lambda x, _: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
    ],
)
def test_each_layer_follows_joones_formula(read, kind, fields, function):
    first, hidden, last = three_layers(kind, **fields)
    expected = function(2 * X @ W, hidden.bias) @ V + last.bias
    np.testing.assert_allclose(read(snet.net(last, first, hidden)).predict(X), expected, atol=1e-5)


def test_a_first_layer_is_an_ordinary_layer_and_a_last_may_be_softmax(read):
    first, last = Layer("TanhLayer", 2), Layer("SoftmaxLayer", 3, beta=1.0)
    for share in (0.25, 0.75):
        join(first, last, share * W)
    join(first, last, 9 * W, enabled=False)
    odds = np.exp(np.tanh(X[0] + first.bias) @ W)
    np.testing.assert_allclose(read(snet.net(first, last)).predict(X[0]), [odds / odds.sum()], 1e-5)


def earlier(x, rows):
    return np.vstack([np.zeros((rows, x.shape[1])), x[: len(x) - rows]])


def test_a_delay_layer_and_a_delay_synapse_weigh_the_right_rows(read):
    first, last = Layer("DelayLayer", 2, taps=2), Layer("LinearLayer", 3, beta=1.0)
    taps = RANDOM.uniform(-1, 1, (6, 3, 2))
    filters = [[Thing("FIRFilter", array=snet.matrix(f[:, None])) for f in row] for row in taps]
    join(first, last, kind="DelaySynapse", fir=filters)
    window = np.hstack([earlier(X, rows) for rows in range(3)])
    expected = window @ taps[..., 0] + earlier(window, 1) @ taps[..., 1]
    np.testing.assert_allclose(read(snet.net(first, last)).predict(X), expected, atol=1e-5)


@pytest.mark.parametrize("before", [True, False])
def test_an_elman_net_may_close_its_loop_on_either_side_of_the_context(read, before):
    first, hidden, last = three_layers()
    context = Layer("ContextLayer", 3, beta=0.9, timeConstant=0.4)
    join(hidden, context, loopBack=before)
    join(context, hidden, U, loopBack=not before)
    memory, expected = np.zeros(3), []
    for row in X:
        now = sigmoid(2 * row @ W + memory @ U + hidden.bias)
        memory = 0.9 * (now + 0.4 * memory)
        expected.append(now @ V + last.bias)
    saved = read(snet.net(first, hidden, context, last))
    np.testing.assert_allclose(saved.predict(X), expected, atol=1e-5)


def test_a_loop_that_would_be_timed_differently_is_refused(read):
    first, hidden, last = three_layers()
    join(last, hidden, W, loopBack=True)
    with pytest.raises(ValueError, match="timing of its Full synapse linear2 → sigmoid"):
        read(snet.net(first, hidden, last))


def test_names_are_kept_and_made_unique(read):
    saved = read(snet.net(*three_layers(names=("input", "cachée", "cachée"))))
    assert list(saved.net.sizes()) == ["input", "input2", "cachée", "cachée2"]


def test_a_batch_learner_adds_up_its_gradients(read):
    first, last = Layer("LinearLayer", 2, beta=1.0), Layer("LinearLayer", 3, beta=1.0)
    join(first, last, W)
    learners = [snet.ENGINE + name for name in ("BasicLearner", "BatchLearner", "RpropLearner")]
    data = nl.Data(X, X @ V.T, scale=None)
    exp = read(snet.net(first, last, learners=learners, learningMode=1, batchSize=9)).experiment(
        data
    )
    exp.train(1)
    expected = W + 0.1 * X.T @ (X @ V.T - X @ W)
    np.testing.assert_allclose(exp.weights["linear -> linear2"], expected, atol=1e-6)
    saved = read(snet.net(first, last, learners=learners, learningMode=2, batchSize=9))
    assert isinstance(saved.experiment(data).optimizer, nl.RProp)


def test_what_is_left_out_is_named(read):
    first, hidden, last = three_layers(flatSpotConstant=0.1)
    first.inputs.append(Thing("org.joone.io.FileInputSynapse", plugIn=Thing("NormalizerPlugIn")))
    last.inputs[0].fields["array"] = snet.matrix(V, fixed=V > 0)
    with pytest.warns(UserWarning, match="flatSpot.*fixed.*MyLearner.*NormalizerPlugIn"):
        assert len(read(snet.net(first, hidden, last, learners=["MyLearner"])).left_out) == 4


def test_rows_and_data_that_do_not_fit_are_refused(read):
    saved = read(snet.net(*three_layers()))
    with pytest.raises(ValueError, match="scale=None"):
        saved.experiment(nl.Data(X, X))
    with pytest.raises(ValueError, match=r"rows of 2 .*\(3, 3\)"):
        saved.predict(U)
    with pytest.raises(ValueError, match="gaps"):
        saved.predict([1, np.nan])


def changed(**fields):
    layers = three_layers()
    for name, value in fields.items():
        setattr(layers[1].inputs[0], name, value)
    return snet.net(*layers)


def with_weights(rows):
    return changed(fields={"loopBack": False, "array": snet.matrix(rows)})


def oversized():
    layer = Layer("LinearLayer", 2, beta=1.0)
    layer.written[1] = (900_000).to_bytes(4, "big")
    return layer


def nested(depth):
    return [nested(depth - 1)] if depth else None


@pytest.mark.parametrize(
    ("content", "help"),
    [
        (lambda: b"", "not a serialised Java object"),
        (lambda: b"<org.joone.net.NeuralNet>", "Export NeuralNet"),
        (lambda: Thing("org.joone.edit.NeuralNetDrawing"), "NeuralNetDrawing.*not a net"),
        (lambda: Thing("org.joone.net.NeuralNet"), "damaged"),
        (lambda: snet.serialised(changed())[:-40], "ends too soon"),
        (lambda: b"\xac\xed" + bytes(MOST_BYTES), "16 MiB"),
        (lambda: nested(150), "more than 100 deep"),
        (lambda: snet.net(*three_layers("WTALayer")), "WTALayer is not supported"),
        (lambda: snet.net(*three_layers("SoftmaxLayer", beta=2.0)), "beta of 2"),
        (lambda: changed(kind=snet.ENGINE + "SangerSynapse"), "SangerSynapse is not supported"),
        (lambda: snet.net(*three_layers(), Layer("TanhLayer", 1)), "2 input layers"),
        (lambda: with_weights(U), r"\(2, 3\).*\(3, 3\)"),
        (lambda: with_weights(W * np.nan), "finite"),
        (lambda: with_weights([np.zeros(20_000)] * 20_000), "more weights or units"),
        (lambda: snet.net(oversized()), "more weights or units"),
    ],
)
def test_a_bad_file_is_refused_by_name(read, content, help):
    with pytest.raises(ValueError, match=f"net.snet.*{help}"):
        read(content())


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(ValueError, match="absent.snet"):
        read_joone(tmp_path / "absent.snet")


WHOLE = snet.serialised(snet.net(*three_layers()))


@settings(max_examples=200)
@given(st.integers(0, len(WHOLE) - 1), st.integers(0, 255))
def test_a_damaged_byte_gives_a_net_or_a_refusal(read, place, byte):
    with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
        assert read(WHOLE[:place] + bytes([byte]) + WHOLE[place + 1 :]).predict(X).shape == (9, 2)
