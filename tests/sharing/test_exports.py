"""ONNX Runtime, PyTorch and plain NumPy give the engine's answers."""

import ast
import copy
import json
import sys
import warnings
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nblab as nl
from nblab.blocks.nodes import Node
from nblab.blocks.synapses import Synapse
from nblab.compiler.formula import largest, noise, total
from nblab.data.plugins import Plugin
from nblab.kernels.symbols import ELEMENTWISE
from nblab.options import Part
from nblab.sharing import exports
from tests.as_a_user import run
from tests.sharing.exported import NASTY, assert_agree, module_of, session_of, small, trained

RANDOM = np.random.default_rng(0)
X = (RANDOM.normal(size=(60, 4)) * [1, 30, 0.01, 1] + [0, 100, 5, 2007]).astype(np.float32)
Y = np.column_stack([X[:, 0] * 3 + 10, np.sin(X[:, 1])])
IMAGES = RANDOM.random((60, 2, 7, 6), np.float32)


@pytest.fixture(scope="module")
def agree(tmp_path_factory):
    return partial(assert_agree, str(tmp_path_factory.mktemp("exports") / "net.onnx"))


def registered(base):
    for name in nl.__all__:
        getattr(nl, name)
    kinds = [kind for kind in Part.registry.values() if "worlds" not in kind.__module__]
    return [k for k in kinds if issubclass(k, base) and k.__module__.startswith("nblab.")]


def concat():
    net = small(nl.Tanh(3), nl.Concat(), nl.Linear())
    net.connect(net.add(nl.Sine(2)), net.layers[2], nl.Direct(enabled=False))
    net.connect(net.layers[0], net.layers[-1])
    net.connect(net.layers[0], net.layers[2], nl.Direct())
    return net


def multiply():
    net = small(nl.Tanh(3), nl.Multiply(), nl.Linear())
    net.connect(net.layers[0], gate := net.add(nl.Sigmoid(3)))
    net.connect(gate, net.layers[2])
    return net


AROUND = {
    "Input": small,
    "Concat": concat,
    "Multiply": multiply,
    "Perceptron": lambda: small(nl.Perceptron(5), nl.Linear()),
    "Nested": lambda: small(nl.Nested(small(nl.Tanh(5), nl.ReLU(3))), nl.Linear()),
}
FOR_IMAGES = {"Convolution", "MaxPool", "AveragePool", "Flatten"}
FOR_SEQUENCES = {"Positions", "LSTM", "Convolution1D", "StepPool", "Attention", "TransformerBlock"}


@pytest.mark.parametrize("kind", registered(Node), ids=lambda kind: kind.__name__)
def test_every_layer(kind, agree):
    name = kind.__name__
    if name in AROUND:
        agree(trained(AROUND[name](), nl.Data(X, Y)), X)
    elif name in FOR_SEQUENCES:
        x = IMAGES[:, 0, :, :4]
        agree(trained(small(kind(), nl.Linear()), nl.Data(x, Y)), x)
    elif name == "Embedding":
        x = (IMAGES[:, 0, 0] * 9).astype(int)
        agree(trained(small(kind(3), nl.Flatten(), nl.Linear()), nl.Data(x, Y)), x)
    elif name in FOR_IMAGES:
        agree(trained(small(kind(), nl.Tanh(3), nl.Linear()), nl.Data(IMAGES, Y)), IMAGES)
    else:
        layer = kind(3) if "size" in kind.options else kind()
        agree(trained(small(nl.Sigmoid(3), layer, nl.Linear()), nl.Data(X, Y)), X)


@pytest.mark.parametrize("kind", registered(Synapse), ids=lambda kind: kind.__name__)
def test_every_synapse(kind, agree):
    net = small(nl.Tanh(2), nl.Linear())
    net.connect(net.layers[0], side := net.add(nl.Tanh(4)), kind())
    net.connect(side, net.layers[2])
    agree(trained(net, nl.Data(X, Y)), X)


@pytest.mark.parametrize("layer", [nl.RBM(3), nl.Sanger(2), nl.SOM((2, 3))], ids=repr)
def test_layers_that_learn_with_no_target(layer, agree):
    agree(trained(small(layer), nl.Data(X)), X)


def test_strides_padding_and_overlapping_pools(agree):
    layers = nl.Convolution(3, 3, 2, 2), nl.ReLU(), nl.MaxPool(2, 1), nl.AveragePool(3, 2)
    agree(trained(small(*layers, nl.Softmax()), nl.Data(IMAGES, np.arange(60) % 3)), IMAGES)


def elman():
    net = small(nl.Tanh(4), nl.Linear())
    context = net.add(nl.Context())
    net.connect(net.layers[1], context, nl.Direct())
    net.connect(context, net.layers[1])
    return net


MEMORIES = {
    "elman": elman,
    "gru": lambda: small(nl.GRU(3), nl.Tanh(3), nl.Linear()),
    "taps": lambda: small(nl.Delay(taps=3), nl.Tanh(3), nl.Delay(taps=1), nl.Linear()),
}


@pytest.mark.parametrize("net", MEMORIES)
@pytest.mark.parametrize("time", ["rows in order", "rows as sequences", "sequences of 20"])
def test_memory(net, time, agree):
    x = IMAGES[:, 0] if time == "rows as sequences" else X
    data = nl.Data(x, Y, sequences=20 if time == "sequences of 20" else None)
    agree(trained(MEMORIES[net](), data), x)


def test_named_arrays_several_outputs_and_shared_weights(agree):
    net = nl.Net()
    left, right = net.add(nl.Input(name="left")), net.add(nl.Input(name="right"))
    hidden = net.add(nl.Tanh(3))
    net.connect(left, hidden, nl.Full(name="eye"))
    net.connect(right, hidden, nl.Full(shares="eye"))
    for name in ("b", "a"):
        net.connect(hidden, net.add(nl.Linear(name=name)))
    rows = {"left": IMAGES[:, 0], "right": IMAGES[:, 1]}
    agree(trained(net, nl.Data(rows, {"a": Y[:, 0], "b": Y[:, 1]})), rows)


def test_a_students_layer_with_every_operation(agree):
    class Everything(nl.Layer):
        steepness = nl.Option(1.5, help="")

        def value(x, steepness):  # noqa: N805
            odd = ((x < 0.3) & ~(x >= 0.2)) | (x <= -0.5) | (x == 7) | ((x > 0) != (x > 0.1))
            wave = np.sin(x) * np.cos(-x) + np.sign(x) * np.log1p(abs(x)) - np.tanh(x) / 3
            power = (1.1 + np.sin(x)) ** steepness + np.sqrt(np.log(2 + np.exp(x)))
            clipped = np.maximum(np.minimum(x, 0.5), -1) if x > 0.2 else x - largest(x)
            return wave + power + clipped + 0.1 * odd + total(x) / 10

    del Part.registry["Everything"]
    assert {step.operation for step in Everything.rules()[0].graph.steps} >= ELEMENTWISE
    agree(trained(small(Everything(3), nl.Linear()), nl.Data(X, Y)), X)


def test_a_layer_that_always_draws_noise_is_named():
    class Restless(nl.Layer):
        def value(x, key, row, unit):  # noqa: N805
            return x + noise(key, row, unit)

    del Part.registry["Restless"]
    with pytest.raises(ValueError, match="restless cannot be exported: it draws noise"):
        nl.to_numpy(nl.Experiment(small(Restless(3), nl.Linear()), nl.Data(X, Y)))


def table():
    frame = pd.DataFrame(X, columns=["a", "b", "c", "year"]).astype(float).abs()
    frame["kind"] = RANDOM.choice(["x", "y", "z"], 60)
    frame["flag"] = RANDOM.random(60) < 0.5
    frame["day"] = pd.date_range("2024-01-01", periods=60, freq="7h")
    frame["level"] = np.arange(60) % 3
    frame["target"] = 3 + np.sin(np.arange(60) / 3)
    frame.loc[[0, 7, 8, 30], ["a", "kind"]] = None
    return frame


TABLE = table()
NUMBERS = ["a", "b", "c"]
PLUGINS = {
    "Apply": lambda: nl.Apply(np.sqrt, np.square),
    "Balance": lambda: nl.Balance(columns="level"),
    "Difference": lambda: nl.Difference(2, columns=["a", "target"]),
    "Filter": lambda: nl.Filter(columns="b", low=80),
    "OneHot": lambda: nl.OneHot(columns=["level", "kind"], off=-1),
    "PCA": lambda: nl.PCA(2, columns=NUMBERS),
    "Select": lambda: nl.Select(["c", "kind"]),
    "Windows": lambda: nl.Windows(3, ahead=2),
}


@pytest.mark.parametrize("kind", registered(Plugin), ids=lambda kind: kind.__name__)
def test_every_plugin_on_a_table_with_text_dates_and_gaps(kind, agree):
    data = nl.Data(TABLE, target="target") | PLUGINS.get(kind.__name__, kind)()
    experiment = trained(small(), data)
    rows = TABLE.assign(kind=TABLE["kind"].replace("z", "never seen"))
    if kind is nl.TurningPoints:
        with pytest.raises(
            ValueError, match=r"TurningPoints\(\) cannot be exported.*scaling=False"
        ):
            nl.to_numpy(experiment)
        x = experiment.prepared.preparation.inputs(rows)
        agree(experiment, x, experiment.forward(x), scaling=False)
    else:
        agree(experiment, rows)


@pytest.mark.parametrize("sequences", [None, 20])
def test_a_series_through_windows_into_a_net_with_memory(sequences, agree):
    frame = TABLE[["a", "target"]]
    data = nl.Data(frame, target="target", sequences=sequences) | nl.Log(columns="target")
    agree(trained(elman(), data | nl.Difference() | nl.Windows(3)), frame)
    agree(trained(elman(), data | nl.MovingAverage(3)), frame[["a"]])


COUNTS = pd.Series(np.arange(60) * 11 % 28)
SPANS = pd.to_timedelta(COUNTS * 100_003.25, "s")
DATES = pd.Timestamp("2020-03-01 09:00") + SPANS
ZONED = DATES.dt.tz_localize("America/New_York")  # The clocks change on 8 March.
WORDS = pd.Series(["nan", "None", "<NA>", "NaT"] * 15)
COLUMNS = {
    "zoned dates": ZONED,
    "zoned text": ZONED.map(pd.Timestamp.isoformat),
    "dates as text": DATES.dt.strftime("%Y-%m-%d"),
    "Python dates": DATES.dt.date,
    "Python datetimes": ZONED.astype(object).map(pd.Timestamp.to_pydatetime).astype(object),
    "months": (DATES + 20 * SPANS).dt.to_period("M"),
    "weeks": DATES.dt.to_period("W"),
    "times of day": DATES.dt.floor("6h").dt.time,
    "durations": SPANS,
    "20240101": 20240101 + COUNTS,
    "1.7e9": 1.7e9 + COUNTS / 3,
    "Int64": (20240101 + COUNTS).astype("Int64"),
    "Float32": (COUNTS / 3).astype("Float32"),
    "decimals": COUNTS.map(Decimal),
    "integers as objects": COUNTS.astype("Int64").astype(object),
    "boolean": (COUNTS > 9).astype("boolean"),
    "truths as objects": (COUNTS > 9).astype(object),
    "str": WORDS,
    "string": WORDS.astype("string"),
    "objects": WORDS.astype(object),
    "bytes": WORDS.map(str.encode),
    "categorical": WORDS.astype("category"),
    "categorical integers": (COUNTS % 3).astype("category"),
    "categorical truths": (COUNTS > 9).astype("category"),
    "categorical dates": DATES.dt.floor("10D").astype("category"),
    "intervals": pd.cut(COUNTS, 3),
}


def with_column(cells, *plugins, **more):
    frame = pd.DataFrame({"c": cells, "b": X[:, 0], **more, "y": Y[:, 1]})
    return trained(small(), nl.Data(frame, target="y").with_plugins(*plugins)), frame


@pytest.mark.parametrize("more", [{}, {"kind": TABLE["kind"]}], ids=["alone", "beside text"])
@pytest.mark.parametrize("name", COLUMNS)
def test_every_dtype_with_and_without_gaps(name, more, agree):
    whole = COLUMNS[name]
    gappy = whole.mask(whole.index % 7 == 0)
    for trained_on, asked in [(whole, gappy), (gappy, whole)]:
        experiment, frame = with_column(trained_on, **more)
        agree(experiment, frame)
        agree(experiment, frame.assign(c=asked))


@pytest.mark.parametrize("name", ["durations", "20240101"])
def test_a_column_is_still_read_rightly_without_the_data(name, agree, tmp_path):
    experiment, frame = with_column(COLUMNS[name])
    nl.save(experiment, tmp_path / "a.nblab", data=False)
    agree(nl.load(tmp_path / "a.nblab"), frame)


@pytest.mark.parametrize("name", ["durations", "zoned dates", "months", "str"])
def test_one_row_as_a_dict(name):
    experiment, frame = with_column(COLUMNS[name])
    row, expected = frame.iloc[1].to_dict(), experiment.predict(frame)[1]
    module = nl.to_torch(experiment).requires_grad_(False)
    for predict in (module_of(nl.to_numpy(experiment))["predict"], module):
        np.testing.assert_allclose(predict(row), [expected], atol=1e-4)


def test_columns_named_by_numbers_beside_text():
    frame = pd.DataFrame({0: WORDS, 1: COUNTS, "y": Y[:, 1]})
    experiment = trained(small(), nl.Data(frame, target="y"))
    module = nl.to_torch(experiment).requires_grad_(False)
    for predict in (module_of(nl.to_numpy(experiment))["predict"], module):
        np.testing.assert_allclose(predict(frame), experiment.predict(frame), atol=1e-4)


def test_dates_as_categories(agree):
    agree(*with_column(DATES.dt.floor("10D"), nl.OneHot(columns="c")))


def test_small_steps_of_a_large_count(agree):
    agree(*with_column((1e6 + COUNTS / 3).cumsum(), nl.Difference(columns="c")))


def test_large_numbers_in_arrays_are_kept_or_else_onnx_says_so(tmp_path):
    x = np.column_stack([X[:, 0], COLUMNS["20240101"]])
    experiment = trained(small(), nl.Data(x, Y))
    with warnings.catch_warnings(action="error"):
        answers = nl.to_torch(experiment)(x).detach()
    np.testing.assert_allclose(answers, experiment.predict(x), atol=1e-4)
    with pytest.warns(UserWarning, match="too few digits for column 'x1', so"):
        nl.to_onnx(experiment, tmp_path / "net.onnx")
    assert session_of(str(tmp_path / "net.onnx")).get_inputs()[0].type == "tensor(float)"


def test_ordinary_numbers_get_no_conversion(agree):
    experiment, frame = with_column(2007 + COUNTS % 3, still=0.1, share=COUNTS / 7)
    assert session_of(agree(experiment, frame)).get_inputs()[0].type == "tensor(float)"
    assert {"numbers", "cells", "datetime"}.isdisjoint(module_of(nl.to_numpy(experiment)))


def test_a_students_plugin(agree):
    class Squash(Plugin):
        def learn(self, values):
            return {"peak": np.nanmax(values, axis=0)}

        def apply(self, values, state):
            return np.where(values > 1, np.tanh(values / state["peak"]), 0.5)

    del Part.registry["Squash"]
    agree(trained(small(), nl.Data(X[:, :2], Y) | Squash()), X[:, :2])


def test_a_function_works_in_float64_and_may_call_asarray(agree):
    x = X[:, :2].astype(float)
    data = nl.Data(x, Y) | nl.Apply(lambda rows: np.asarray((rows + 1e9).round() - 1e9))
    agree(trained(small(), data), x)


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows.clip(lower=0),
        lambda rows: (rows.T / rows.std(axis=1)).T,  # With ddof=1, where NumPy has 0.
        np.arctan,
    ],
    ids=["a keyword of pandas", "a default of pandas", "an unknown function"],
)
def test_a_function_that_is_not_plain_arithmetic_is_named(function):
    with pytest.raises(ValueError, match=r"Apply.*cannot be exported"):
        nl.to_torch(trained(small(), nl.Data(X, Y) | nl.Apply(function)))


@pytest.mark.parametrize("last", [nl.Softmax, nl.Tanh, lambda: nl.Sigmoid(1)])
def test_classes(last, agree):
    labels = np.where(X[:, 0] > 0, "yes", "no")
    path = agree(trained(small(nl.Tanh(3), last()), nl.Data(X, labels)), X)
    assert json.loads(session_of(path).get_modelmeta().custom_metadata_map["labels"]) == [
        "no",
        "yes",
    ]


def test_the_users_text_stays_text(agree):
    frame = pd.DataFrame({name: RANDOM.choice(NASTY, 60) for name in [*NASTY, "np", "y"]})
    experiment = trained(small(nl.Tanh(3, name=NASTY[4]), nl.Softmax()), nl.Data(frame, target="y"))
    facts = session_of(agree(experiment, frame)).get_modelmeta().custom_metadata_map
    assert json.loads(facts["columns"]) == [*NASTY, "np"]
    assert not [n for n in ast.walk(ast.parse(nl.to_numpy(experiment))) if isinstance(n, ast.Raise)]


def test_columns_are_matched_by_name_and_a_wrong_width_is_refused():
    frame = TABLE[[*NUMBERS, "target"]]
    experiment = trained(small(), nl.Data(frame, target="target"))
    module = nl.to_torch(experiment).requires_grad_(False)
    for predict in (module_of(nl.to_numpy(experiment))["predict"], module):
        np.testing.assert_allclose(predict(frame.iloc[:, ::-1]), experiment.predict(frame), 1e-4)
        with pytest.raises(ValueError, match="needs 3 numbers"):
            predict(np.zeros((3, 4)))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.booleans()), max_size=4))
def test_any_graph(agree, extra):
    net = small(nl.Tanh(3), nl.Context(), nl.Softsign(3), nl.Delay(taps=2), nl.Linear())
    net.output = net.layers[-1]
    for source, target, enabled in dict.fromkeys(extra):
        joined = {(link.source, link.target) for link in net.links}
        ends = net.layers[source], net.layers[target]
        if source < 5 and (target > source or target == 2) and ends not in joined:
            net.connect(*ends, nl.Full(enabled=enabled))
    agree(trained(net, nl.Data(X, Y)), X)


def test_the_numpy_file_needs_only_numpy_even_with_many_weights(tmp_path):
    experiment = trained(small(nl.ReLU(3000), nl.Linear()), nl.Data(X, Y), optimizer=nl.SGD(1e-4))
    nl.to_numpy(experiment, tmp_path / "net.py")
    code = f"import net, sys; print([net.predict({X[0].tolist()}).tolist(), list(sys.modules)])"
    answer, modules = ast.literal_eval(run(sys.executable, "-c", code, cwd=tmp_path))
    np.testing.assert_allclose(answer, experiment.predict(X[:1]), atol=1e-4)
    assert {"nblab", "pandas", "numba"}.isdisjoint(modules)


def test_the_module_has_the_engines_gradients_and_frozen_weights():
    x, y = IMAGES[:, 0], Y.astype(np.float32)
    net = small(nl.GRU(3), nl.Tanh(3, frozen=True), nl.Linear())
    experiment = trained(net, nl.Data(x, y, scale=None), validation=0)
    module = nl.to_torch(experiment)
    (0.5 * (module(torch.tensor(x)) - torch.tensor(y)).square().sum(1).mean()).backward()
    pairs = zip(experiment.gradients().items(), module.weights.values(), strict=True)
    for (name, expected), parameter in pairs:
        assert parameter.requires_grad == (name != "tanh bias")
        if parameter.requires_grad:
            np.testing.assert_allclose(parameter.grad, expected, 1e-3, 1e-4, err_msg=name)


def test_an_experiment_saved_without_its_data_exports(agree, tmp_path):
    nl.save(trained(small(), nl.Data(TABLE, target="target")), tmp_path / "a.nblab", data=False)
    agree(nl.load(tmp_path / "a.nblab"), TABLE)


def test_a_copy_of_the_module_has_its_own_weights():
    module = nl.to_torch(trained(elman(), nl.Data(X, Y)))
    twin, before = copy.deepcopy(module), module(X)
    torch.nn.init.zeros_(module.weights["input_to_tanh"])
    assert torch.equal(twin(X), before)
    assert not torch.equal(module(X), before)


def test_refusals_leave_an_earlier_file_alone(tmp_path, monkeypatch):
    (path := tmp_path / "net.onnx").write_text("earlier")
    with pytest.raises(ValueError, match="Only an Experiment"):
        nl.to_onnx(small(), path)
    monkeypatch.setattr(exports, "find_spec", lambda name: None)
    with pytest.raises(ModuleNotFoundError, match="pip install onnx"):
        nl.to_onnx(small(), path)
    assert path.read_text() == "earlier"
