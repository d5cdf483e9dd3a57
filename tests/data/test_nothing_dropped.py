"""No information is dropped on the quiet, and every row gets its answer (promises 4 and 5)."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nblab as nl
from nblab.ui.views.score_bar import ScoreBar
from tests.training.making import assert_same_run


def experiment(data, *layers, **settings):
    return nl.Experiment(nl.Net(nl.Input(), *layers or (nl.Tanh(8), nl.Linear())), data, **settings)


def towns(count, each):
    random = np.random.default_rng(0)
    town = random.permutation(np.repeat(np.arange(count), each))
    x = random.normal(size=len(town))
    y = random.normal(size=count)[town] + 0.3 * x
    return pd.DataFrame({"x": x, "town": [f"t{n}" for n in town], "y": y})


@pytest.mark.parametrize(("count", "each"), [(100, 100), (600, 20)])
def test_every_town_counts(count, each):
    (exp := experiment(nl.Data(towns(count, each), target="y"))).train(20)
    assert exp.evaluate()["r2"] > 0.98


NETS = {
    "dense": lambda: (nl.Tanh(5), nl.Softmax()),
    "bounded": lambda: (nl.ReLU(5), nl.Tanh()),
    "memory": lambda: (nl.Tanh(5), nl.Delay(taps=2), nl.Softmax()),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("batch_size", [1, 7, 300])
@pytest.mark.parametrize("net", NETS)
def test_codes_train_to_the_same_bits_as_plain_columns(net, batch_size, monkeypatch):
    frame = towns(130, 8).assign(y=np.arange(1040) % 140, kind=list("ab") * 520).astype({"y": str})
    frame = frame.assign(y="c" + frame.y, other=frame.town[::-1].to_numpy())
    frame.loc[5, "town"] = frame.loc[9, "y"] = frame.loc[11, "x"] = None
    runs = []
    for wide in (128, 1000):
        monkeypatch.setattr("nblab.data.plugins.categories.WIDE", wide)
        runs.append(
            exp := experiment(
                nl.Data(frame, target="y"), *NETS[net](), batch_size=batch_size, validation=0.05
            )
        )
        exp.train(2)
    assert [isinstance(exp.rows().x, np.ndarray) for exp in runs] == [False, True]
    assert_same_run(*runs)
    assert runs[0].evaluate() == pytest.approx(runs[1].evaluate())
    assert runs[0].predict(frame).equals(runs[1].predict(frame))


def test_many_classes_take_no_matrix_of_rows_by_classes():
    y = np.arange(rows := 60_000) % 2000
    data = nl.Data(np.c_[y, y % 7] + 0.0, y)
    tracemalloc.start()
    (exp := experiment(data, nl.Tanh(2), nl.Softmax())).step(3)
    answers, scores = exp.predict(data.held.x), exp.evaluate()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    held = exp.prepared.validation.index
    assert scores["accuracy"] == np.mean(answers[held] == y[held])
    assert peak < 0.6 * rows * 2000 * 4


def test_a_chosen_column_of_free_text_is_refused_with_advice_that_works():
    data = nl.Data(towns(200, 1), target="y", inputs=["x", "town"])
    with pytest.raises(ValueError, match="'town' is among the inputs") as refusal:
        experiment(data)
    advice = eval("nl." + re.search(r"OneHot\(.*\)", str(refusal.value))[0])
    assert len(experiment(data | advice).prepared.preparation.input_names) == 1 + 160


@given(st.integers(5, 60), st.sampled_from(["x", "y"]), st.sampled_from([float, int, str]))
def test_a_word_among_numbers_is_refused_at_any_size(rows, column, kind):
    frame = pd.DataFrame({"x": np.arange(rows) * 1.5, "y": np.arange(rows) + 0.5})
    frame[column] = [kind(value) for value in frame[column][:-1]] + ["unknown"]
    with pytest.raises(ValueError, match=f"'{column}' holds numbers as text, beside 'unknown'"):
        experiment(nl.Data(frame, target="y"))


def test_grades_with_a_word_are_categories():
    frame = pd.DataFrame({"doors": ["2", "3", "4", "more"] * 10, "y": np.arange(40.0)})
    assert len(experiment(nl.Data(frame, target="y")).prepared.preparation.input_names) == 4


@pytest.mark.parametrize(
    ("x", "words"),
    [
        ([[1, 2], [3, 4], [5], [6, 7]], "row 2 .* has 1, where most have 2"),
        ([[1], [3, 4], [5, 6], [7, 8]], "row 0 .* has 1, where most have 2"),
        ({"a": [1, 2, 3, 4], "b": [1, 2]}, "'b' has 2 values"),
    ],
)
def test_a_ragged_list_is_refused_by_row(x, words):
    with pytest.raises(ValueError, match=words):
        nl.Data(x, [0, 1, 0, 1])


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_tables_and_columns_of_other_libraries_are_taken(library):
    frame, module = towns(3, 20), pytest.importorskip(library)
    other = module.from_pandas(frame) if library == "polars" else module.Table.from_pandas(frame)
    ours = experiment(nl.Data(frame, target="y"))
    theirs = experiment(nl.Data(other.select(["x", "town"]), other["y"]))
    assert theirs.predict(other).equals(ours.predict(frame))
    assert (
        nl.Data(other["x"], other["y"]).frame.to_numpy().tolist()
        == frame[["x", "y"]].to_numpy().tolist()
    )


def line(rows=200):
    x = np.random.default_rng(0).uniform(0, 10, rows)
    return pd.DataFrame({"x": x, "y": 2 * x + 1})


@pytest.mark.parametrize(
    ("column", "value", "count"),
    [("x", -999, 4), ("x", 9999, 1), ("y", -200, 20), ("x", 1e25, 1), ("y", -4e6, 2)],
)
def test_a_gap_code_or_a_wild_value_is_pointed_out_with_a_fix_that_works(column, value, count):
    frame = line()
    frame.loc[: count - 1, column] = value
    data = nl.Data(frame, target="y")
    with pytest.warns(UserWarning, match=f"Column '{column}' holds") as told:
        exp = experiment(data)
    (note,) = exp.notes
    assert note == str(told[0].message)
    assert note in repr(data)
    fixed = experiment(eval(re.search(r"use (data.*)\.$", note)[1]), nl.Linear())
    assert fixed.notes in ([], [f"Filter leaves out {count} of 200 rows."])
    fixed.train(200)
    assert fixed.evaluate(nl.Data(line()[count:], target="y"))["r2"] > 0.99


def test_a_gap_code_is_one_in_rows_to_predict_too():
    exp, module = experiment(nl.Data(line(), target="y") | nl.Impute(missing=-999)), {}
    exec(nl.to_numpy(exp), module)
    rows = np.array([[-999.0], [np.nan], [1.0]])
    for answers in (exp.predict(rows), module["predict"](rows)):
        assert answers[0] == answers[1] != answers[2]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(5))
def test_long_tails_flags_and_round_numbers_are_not_pointed_out(seed):
    random = np.random.default_rng(seed)
    frame = line(500).assign(
        income=random.lognormal(10, 1.5, 500),
        claims=random.poisson(0.02, 500) * random.lognormal(7, 1, 500),
        flag=random.random(500) < 0.01,
        age=np.append(random.integers(18, 90, 499), 99),
        price=random.choice([9.99, 19.99, 49.99, 99], 500),
        sign=random.choice([-1, 0, 1], 500),
    )
    assert experiment(nl.Data(frame, target="y")).notes == []


@pytest.mark.filterwarnings("ignore")
def test_a_wild_validation_value_is_blamed_by_name():
    frame = line()
    row = experiment(nl.Data(frame, target="y")).prepared.validation.index[3]
    frame.loc[row, "x"] = 1e25
    exp = experiment(nl.Data(frame, target="y"), nl.ReLU(8), nl.Linear())
    with pytest.raises(nl.DivergenceError, match=f"Column 'x' has a value in row {row} ") as told:
        exp.train(1)
    assert "learning rate" not in str(told.value)


@pytest.mark.filterwarnings("ignore")
def test_what_is_left_out_is_shown_once_where_people_look(tmp_path):
    frame = towns(70, 8).assign(id=range(560))
    frame.loc[:9, "town"], frame.loc[20, "y"] = list("abcdefghij"), None
    (tmp_path / "t.csv").write_text(f"Prices by town\n\n{frame.to_csv(index=False)}")
    exp = experiment(data := nl.read(tmp_path / "t.csv", target="y"))
    nl.report(exp, tmp_path / "r.html")
    for shown in (repr(data), ScoreBar(exp).notes.value, (tmp_path / "r.html").read_text()):
        for words in ("of t.csv", "is not learned from", "too rare", "is missing"):
            assert shown.count(words) == 1, (words, shown)


@pytest.mark.filterwarnings("ignore")
@given(
    st.permutations(["x", "town", "y"]),
    st.lists(st.integers(0, 59), min_size=1),
    st.sets(st.integers(0, 59)),
)
def test_each_row_gets_its_own_answer_whatever_comes_with_it(columns, rows, blank):
    frame = towns(3, 20)
    exp = experiment(nl.Data(frame, target="y") | nl.Filter(columns="x", low=-1))
    frame.loc[sorted(blank)] = None
    answers = exp.predict(frame.iloc[rows][list(columns)])
    assert answers.index.tolist() == rows
    assert answers.notna().all()
    np.testing.assert_allclose(answers, exp.predict(frame).iloc[rows], rtol=1e-4, atol=1e-6)


def test_sparse_dates_are_dates_and_complex_numbers_are_refused():
    days = pd.Series(pd.date_range("2020", periods=20))
    plain, sparse = (line(20).assign(x=x) for x in (days, pd.arrays.SparseArray(days)))
    np.testing.assert_array_equal(
        *(experiment(nl.Data(f, target="y")).rows().x for f in (plain, sparse))
    )
    with pytest.raises(ValueError, match="'x' should hold real numbers"):
        experiment(nl.Data(line(2).assign(x=pd.Series([1j, 2j], dtype=object)), target="y"))
