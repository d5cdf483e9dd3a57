"""What works by default (promise 3), and how targets fit the output layer (promise 2)."""

import numpy as np
import pandas as pd
import pytest

import nblab as nl
from tests.data.preparing import SOFTMAX, inputs_of, mixed, oracle

ROWS = np.arange(120)


@pytest.mark.parametrize(
    "column",
    [
        {"id": ROWS},
        {"PassengerId": ROWS * 7 + 1000},
        {"customer_ID": [f"C{row}" for row in ROWS]},
        {"Sample Number": ROWS % 60},
        {"Unnamed: 0": ROWS[::-1]},
        {"index": ROWS},
        {"": ROWS},
        {"name": [f"Person {row // 1.01}" for row in ROWS]},
        {"remark": [f"{row:x} said" for row in ROWS]},
    ],
)
def test_an_identifier_is_not_learned_from(column):
    data = nl.Data(mixed().assign(**column), target="y") | nl.PCA(2)
    expected = inputs_of(nl.Data(mixed(), target="y") | nl.PCA(2))
    pd.testing.assert_frame_equal(inputs_of(data), expected)
    assert data.treatment().loc[next(iter(column)), "treatment"].startswith("left out")
    prepared = data.prepare(0)
    assert repr(next(iter(column))) in prepared.notes[0]
    np.testing.assert_array_equal(prepared.preparation.inputs(mixed()), expected)


@pytest.mark.parametrize(
    "column",
    [
        {"x": ROWS + 1},
        {"year": ROWS + 1900},
        {"sunspot number": ROWS * 3},
        {"price index": ROWS},
        {"index": ROWS / 7},
        {"acid": ROWS},
        {"NO": ROWS % 100},
        {"store_id": ROWS % 4},
    ],
)
def test_a_count_that_is_data_is_kept(column):
    assert next(iter(column)) in inputs_of(nl.Data(mixed().assign(**column), target="y"))


def test_an_identifier_the_user_asks_for_is_kept():
    frame = mixed().assign(id=ROWS)
    assert "id" in inputs_of(nl.Data(frame, target="y", inputs=["id", "a"]))
    assert "id" in inputs_of(nl.Data(frame, target="y") | nl.Select(["id", "a"]))


def test_thousands_of_distinct_strings_do_not_explode():
    town = np.random.default_rng(0).zipf(1.3, 40_000) % 5000
    frame = pd.DataFrame({"town": [f"t{n}" for n in town], "y": town % 2})
    found = inputs_of(nl.Data(frame, target="y"))
    assert frame["town"].nunique() > 2000
    assert found.shape[1] == (frame["town"].value_counts() >= 5).sum()
    assert found["town=t1"].tolist() == (town == 1).tolist()


def test_a_quantity_stored_as_text_is_not_quietly_dropped():
    frame = mixed().assign(a=lambda f: f["a"].round(2).astype(str))
    frame.loc[3, "a"] = "?"
    with pytest.raises(ValueError, match=r"'a' holds numbers as text, beside '\?'"):
        nl.Data(frame, target="y").prepare()


def test_constant_and_empty_columns_stay_still_whatever_comes_later():
    frame = mixed()[["a", "y"]].assign(same=0.1, zero=0, one=1, empty=np.nan)
    preparation = nl.Data(frame, target="y").prepare().preparation
    later = frame.assign(same=1e6, zero=5, one=0, empty=-40.0)
    assert not preparation.inputs(frame)[:, 1:].any()
    np.testing.assert_array_equal(preparation.inputs(later), preparation.inputs(frame))


def test_a_constant_target_comes_back():
    prepared = nl.Data(ROWS, np.full(120, 7.5)).prepare(0, output_range=(0, 1))
    assert prepared.preparation.predict(ROWS, oracle(prepared.train)) == pytest.approx(7.5)


def test_small_changes_in_large_numbers_survive_float32():
    found = inputs_of(nl.Data(1.7e9 + ROWS, ROWS))["x0"]
    np.testing.assert_allclose(found, (ROWS - ROWS.mean()) / ROWS.std(), atol=1e-5)


def test_gaps_and_unseen_categories_in_new_rows_look_average():
    preparation = nl.Data(mixed().drop(columns="when"), target="y").prepare().preparation
    with pytest.warns(UserWarning, match="mauve"):
        found = preparation.inputs({"a": None, "b": np.nan, "colour": "mauve"})
    np.testing.assert_allclose(found, np.zeros((1, 5)), atol=1e-6)


@pytest.mark.parametrize(
    ("output_range", "ends"),
    [((0, 1), (0.1, 0.9)), ((-1, 1), (-0.8, 0.8)), ((0, np.inf), (0.1, 0.9))],
)
@pytest.mark.parametrize("chain", [[], [nl.Standardize()], [nl.Normalizer(-5, 5)]])
def test_targets_are_scaled_into_the_output_layers_range(output_range, ends, chain):
    data = nl.Data(mixed(), target="y").with_plugins(*chain)
    y = data.prepare(output_range=output_range).train.y
    assert (y.min(), y.max()) == pytest.approx(ends)


def test_what_the_user_scaled_is_not_scaled_again():
    data = nl.Data(mixed(), target="y") | nl.Normalizer(0.25, 0.5, columns=["a", "y"])
    prepared = data.prepare(0, output_range=(0, 1))
    found = inputs_of(data).assign(y=prepared.train.y)
    assert found[["a", "y"]].agg(["min", "max"]).to_numpy().tolist() == [[0.25] * 2, [0.5] * 2]
    assert found["b"].mean() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("scale", ["auto", None])
def test_xor_reaches_the_net_as_zeros_and_ones(scale):
    x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]
    prepared = nl.Data(x, y, scale=scale).prepare(output_range=(0, 1))
    assert (prepared.train.x.tolist(), prepared.train.y.tolist()) == (x, y)
    assert prepared.validation is None


def test_the_automatic_chain_can_be_read_and_chained_by_hand():
    data = nl.Data(mixed().assign(id=ROWS), target="y")
    chain = data.chain()
    names = ["Select", "Dates", "OneHot", "Standardize", "Impute", "Standardize"]
    assert [type(plugin).__name__ for plugin in chain] == names
    by_hand = nl.Data(data.frame, target="y", scale=None).with_plugins(*chain).prepare(0.25)
    np.testing.assert_array_equal(by_hand.train.x, data.prepare(0.25).train.x)
    np.testing.assert_array_equal(by_hand.train.y, data.prepare(0.25).train.y)


def test_treatment_says_what_is_done_to_each_column():
    data = nl.Data(mixed(), target="y", inputs=["a", "b", "colour"]) | nl.Log(columns="a")
    assert data.treatment().drop(columns="becomes").to_numpy().tolist() == [
        ["input", "number", 0, "Log, Standardize"],
        ["input", "number", 1, "Standardize, Impute"],
        ["input", "category", 0, "OneHot"],
        ["unused", "date", 0, "not chosen"],
        ["target", "number", 0, "Standardize"],
    ]


def test_rows_with_no_target_are_left_out_with_a_warning_at_the_users_line():
    frame = mixed()
    frame.loc[[3, 50], "colour"] = None
    with pytest.warns(UserWarning, match="2 of 120 rows .* 'colour' is missing") as caught:
        prepared = nl.Data(frame, target="colour").prepare(**SOFTMAX)
    assert caught[0].filename == __file__
    assert sorted([*prepared.train.index, *prepared.validation.index]) == sorted({*ROWS} - {3, 50})


@pytest.mark.parametrize(
    ("name", "target", "left_out"),
    [
        ("titanic.csv", "survived", {"name", "ticket", "cabin"}),
        ("penguins_raw.csv", "Species", {"Sample Number", "Individual ID"}),
    ],
)
def test_real_tables_lose_only_their_identifiers(shared, name, target, left_out):
    treatment = nl.read(shared / "classic" / name, target=target).treatment(classes=True)
    assert set(treatment.index[treatment["role"] == "unused"]) == left_out


def test_a_table_of_nothing_but_identifiers_says_so():
    with pytest.raises(ValueError, match="no inputs.* 'id' is not learned from"):
        nl.Data({"id": ROWS, "y": ROWS % 2}, target="y").prepare()


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_an_index_saved_with_a_blank_name_is_not_learned_from(suffix, tmp_path):
    iris, path = nl.samples.iris(), tmp_path / f"iris.{suffix}"
    (iris.frame.to_csv if suffix == "csv" else iris.frame.to_excel)(path)
    assert list(inputs_of(nl.read(path, target="species"))) == iris.inputs
