"""Named and shaped arrays, several output layers, and several sequences in one table."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from tests.data.preparing import inputs_of, mixed, oracle

RANDOM = np.random.default_rng(0)
EYES = {
    "left": RANDOM.normal(9, 4, (60, 2, 3)),
    "age": np.arange(60),
    "ear": RANDOM.random((60, 2)),
}
ANSWERS = {"kind": np.arange(60) % 3, "spot": RANDOM.uniform(50, 90, (60, 2))}
LAYERS = {"kind": (True, (0, 1), None), "spot": (False, (-1, 1), 2)}


@pytest.mark.parametrize("kind", [nl.Data, nl.Stream])
def test_named_arrays_keep_their_shapes_and_each_output_gets_its_own_target(kind):
    data = kind(EYES, ANSWERS)
    prepared = data.prepare(0, per_target=LAYERS)
    rows = prepared.train if kind is nl.Data else next(prepared.train.blocks(0, 0, 0, 1, False))
    preparation, left = prepared.preparation, EYES["left"]
    places, shape = preparation.input_groups["left"]
    expected = (left - left.mean()) / left.std()
    np.testing.assert_allclose(rows.x[:, places].reshape(-1, *shape), expected, atol=1e-6)
    assert rows.x[:, preparation.input_groups["ear"][0]].std(axis=0) == pytest.approx(1)
    kinds, spots = (rows.y[:, preparation.output_groups[name][0]] for name in data.target_names)
    assert kinds.tolist() == np.eye(3)[ANSWERS["kind"]].tolist()
    assert (spots.min(), spots.max()) == pytest.approx((-0.8, 0.8))
    found = preparation.predict(EYES, oracle(rows))
    np.testing.assert_allclose(found, np.column_stack(list(ANSWERS.values())), rtol=1e-6)
    one = preparation.inputs({name: array[5] for name, array in EYES.items()})
    np.testing.assert_array_equal(one, rows.x[5:6])


def test_a_generator_of_named_arrays_names_its_targets_among_them():
    stream = nl.Stream(iter([EYES | ANSWERS] * 2), target=["kind", "spot"])
    groups = stream.prepare(per_target=LAYERS).preparation.input_groups
    assert (stream.target_names, groups["left"][1]) == (["kind", "spot"], (2, 3))


def test_wrong_names_and_shapes_are_refused():
    with pytest.raises(ValueError, match="outputs are 'kind', but"):
        nl.Data(EYES, ANSWERS).prepare(per_target={"kind": LAYERS["kind"]})
    with pytest.raises(ValueError, match="as many rows"):
        nl.Data(EYES | {"age": [1]})
    with pytest.raises(ValueError, match=r"'left' should have shape \(2, 3\)"):
        nl.Data(EYES).prepare().preparation.inputs(EYES | {"left": np.ones((60, 3, 3))})


@pytest.mark.parametrize(
    ("data", "shape"),
    [
        (lambda: nl.Data(EYES["left"], ANSWERS), (2, 3)),
        (lambda: nl.Data({"left": EYES["left"]}), (2, 3)),
        (lambda: nl.Data(EYES["left"]) | nl.PCA(4), (4,)),
        (lambda: nl.Data(EYES["ear"], EYES["age"]) | nl.Windows(4), (4, 3)),
        (lambda: nl.Data(mixed().drop(columns="when"), target="y") | nl.Windows(2), (2, 6)),
        (lambda: nl.Stream.windows(EYES["left"], 5), (5, 2, 3)),
        (nl.samples.digits, (8, 8)),
    ],
)
def test_the_shape_of_all_the_inputs(data, shape):
    places, found = data().prepare().preparation.input_groups[""]
    assert (sorted(places), found) == (list(range(np.prod(shape))), shape)


def test_images_are_scaled_with_no_float64_copy():
    data = nl.Data(RANDOM.integers(0, 256, (6000, 28, 28), np.uint8))
    tracemalloc.start()
    x = data.prepare().train.x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * x.nbytes
    assert (x.mean(), x.std()) == pytest.approx((0, 1), abs=1e-3)


def test_inputs_are_scaled_into_the_range_the_net_asks_for():
    found = inputs_of(nl.Data(mixed(), target="y"), input_range=(0, 1))
    np.testing.assert_allclose(found.agg(["min", "max"]).T, [[0, 1]] * found.shape[1], atol=1e-6)


def test_a_net_with_memory_gets_a_series():
    data = nl.Data(EYES["ear"], ANSWERS["kind"])
    prepared = data.prepare(0.25, ordered=True)
    assert prepared.ordered
    assert prepared.validation.index.tolist() == list(range(45, 60))
    assert prepared.train.ages is None
    with pytest.raises(ValueError, match="net with memory"):
        (data | nl.Balance()).prepare(ordered=True)


RUNS = pd.DataFrame({"run": np.repeat(list("abcde"), 6), "v": np.arange(30.0) ** 2})


@pytest.mark.parametrize("how", ["column", "interleaved", "length", "ids"])
def test_no_plugin_crosses_from_one_sequence_to_the_next(how):
    frame = RUNS.iloc[np.arange(30).reshape(5, 6).T.ravel()] if how == "interleaved" else RUNS
    sequences = {"length": 6, "ids": RUNS["run"].to_numpy()}.get(how, "run")
    frame = frame[["v"]] if how in ("length", "ids") else frame
    chain = nl.Difference(), nl.MovingAverage(2), nl.Windows(2)
    data = nl.Data(frame, target="v", scale=None, sequences=sequences).with_plugins(*chain).reload()
    prepared = data.prepare(0.35)
    alone = [
        nl.Data(run[["v"]], target="v", scale=None).with_plugins(*chain).prepare().train
        for _, run in RUNS.groupby("run")
    ]
    train, held = prepared.train, prepared.validation
    np.testing.assert_array_equal(np.vstack([train.x, held.x]), np.vstack([r.x for r in alone]))
    assert (train.ages.tolist(), held.ages.tolist()) == ([0, 1] * 3, [0, 1] * 2)

    def forward(x, ages):
        assert ages.tolist() == [0, 1] * 5
        return np.vstack([run.y for run in alone])

    found = prepared.preparation.predict(data, forward).dropna()
    pd.testing.assert_series_equal(found.sort_index(), RUNS["v"][RUNS.index % 6 >= 4])


def test_a_gap_is_not_filled_from_another_sequence():
    data = nl.Data([1, 5, np.nan, 3], scale=None, sequences=2)
    assert data.prepare().train.x.ravel().tolist() == [1, 5, 3, 3]
    assert data.code() == "nl.Data(x, scale=None, sequences=2)"
