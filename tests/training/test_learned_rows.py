"""A score called validation or test comes from rows that the weights never learned (promise 3)."""

import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from tests.training.making import assert_same_run

pytestmark = pytest.mark.filterwarnings("ignore:Only .* rows are held out")


def noise(seed=0, rows=300):
    """The index names each row for the tests. nblab is never shown it."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    frame = frame.assign(n=random.integers(0, 9, rows), y=random.choice(list("pq"), rows))
    return frame.set_axis(frame.index + 10_000 * seed)


def table(frame, **options):
    return nl.Data(frame.reset_index(drop=True), target="y", **options)


def trained(data=None, epochs=2, last=nl.Softmax, **settings):
    net = nl.Net(nl.Input(), nl.Tanh(3), last())
    exp = nl.Experiment(net, data or table(noise()), **settings)
    exp.train(epochs)
    return exp


def sides(exp, frame):
    parts = exp.prepared.train, exp.prepared.validation
    return [set() if rows is None else set(frame.index[rows.index]) for rows in parts]


def test_random_labels_stay_unlearnable_when_a_row_is_deleted(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 20))).assign(y=random.choice(list("pq"), 300))
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(64), nl.Softmax()), table(frame))
    exp.train(100)
    before = exp.evaluate()
    assert exp.evaluate("train")["accuracy"] == 1 > 0.7 > before["accuracy"]
    nl.save(exp, tmp_path / "whole.nblab")
    nl.save(exp, tmp_path / "bare.nblab", data=False)
    learned = exp.prepared.train.index[0]
    for twin in (exp, nl.load(tmp_path / "whole.nblab"), nl.load(tmp_path / "bare.nblab")):
        twin.data = table(frame.drop(learned).sort_values(3))
        assert twin.evaluate() == pytest.approx(before)


def edited(frame, edit, random):
    """The table as a user might leave it. Each row keeps its name."""
    some = random.random(len(frame)) < 0.1
    return {
        "delete": lambda: frame[~some],
        "sort": lambda: frame.sort_values(random.choice(["a", "y"])),
        "append": lambda: pd.concat([frame, noise(int(random.integers(1, 10**6)), 40)]),
        "copy": lambda: pd.concat([frame, frame[some]]),
        "bring back": lambda: pd.concat([frame, noise().drop(frame.index, errors="ignore")]),
        "reorder columns": lambda: frame[list(random.permutation(frame.columns))],
        "float32": lambda: frame.astype({"b": np.float32, "n": float}),
    }[edit]()


EDITS = ["delete", "sort", "append", "copy", "bring back", "reorder columns", "float32"]
ACTIONS = [*EDITS, 0.1, 0.3, "train", "save", "copy the experiment"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(ACTIONS), min_size=3, max_size=9), st.integers(0, 99))
def test_no_edits_bring_a_learned_row_into_validation(tmp_path_factory, actions, seed):
    random, frame = np.random.default_rng(seed), noise()
    exp = trained(table(frame))
    learned = sides(exp, frame)[0]
    for action in actions:
        held = sides(exp, frame)[1]
        if action in EDITS:
            exp.data = table(frame := edited(frame, action, random))
            assert sides(exp, frame)[1] >= held & set(frame.index)
        elif action == "train":
            exp.train(1)
            learned |= sides(exp, frame)[0]
        elif action == "save":
            nl.save(exp, path := tmp_path_factory.mktemp("run") / "a.nblab")
            exp = nl.load(path)
            assert sides(exp, frame)[1] == held
        elif action == "copy the experiment":
            exp = copy.deepcopy(exp)
        else:
            exp.validation = action
        assert sides(exp, frame)[1]
        assert sides(exp, frame)[1].isdisjoint(learned)


REWRITES = {
    "cells": lambda f: f.assign(b=f.b.mask(f.index % 3 == 0, 0)),
    "labels": lambda f: f.assign(y=f.y.mask(f.index % 5 == 0, "p")),
    "units": lambda f: f.assign(a=f.a * 100),
    "rounding": lambda f: f.round({"a": 2, "b": 2}),
    "fewer columns": lambda f: f[["y", "b", "a"]],
    "more columns": lambda f: f.assign(d=f.a * f.b),
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_row_is_known_again_after_an_edit_to_its_cells(rewrite):
    exp = trained()
    held = sides(exp, noise())[1]
    exp.data = table(frame := REWRITES[rewrite](noise()).sort_values("b"))
    assert sides(exp, frame)[1] == held


def test_a_table_in_other_units_throughout_is_known_by_its_order():
    exp = trained()
    learned = sides(exp, frame := noise())[0]
    exp.set(data=table(frame.assign(**{n: frame[n] * 2 + 1 for n in "abcn"})), validation=0.5)
    assert sides(exp, frame)[1].isdisjoint(learned)


def series(kind, rows=200):
    random = np.random.default_rng(0)
    values = random.integers(5, size=rows) if kind == "counts" else random.normal(size=rows)
    frame = pd.DataFrame({"y": values})
    return frame.assign(day=pd.date_range("2020", periods=rows)) if kind == "dated" else frame


@pytest.mark.parametrize("kind", ["dated", "plain", "counts"])
@given(st.lists(st.tuples(st.integers(0, 80), st.integers(150, 300)), min_size=1, max_size=3))
def test_a_series_is_validated_only_after_all_that_was_learned_of_it(kind, stretches):
    whole = series(kind, 300)
    exp = trained(table(frame := whole[30:230]) | nl.Windows(3), 1, nl.Linear)
    last = max(sides(exp, frame)[0])
    for first, stop in stretches:
        exp.data = table(frame := whole[first:stop]) | nl.Windows(3)
        training, held = sides(exp, frame)
        assert min(held, default=np.inf) > max(last, *training)
        assert bool(held) == (stop > last + 1) or kind != "dated"
        exp.train(1)
        last = max(last, *training)


def test_a_larger_share_waits_for_fresh_weights():
    exp = trained()
    with pytest.warns(UserWarning, match=r"Only 60 .* of 150.*exp\.randomize") as told:
        exp.validation = 0.5
    assert [warning.filename for warning in told] == [__file__]
    assert len(exp.prepared.validation) == 60
    exp.randomize()
    fresh = trained(epochs=0, validation=0.5)
    assert sides(exp, noise()) == sides(fresh, noise())
    np.testing.assert_array_equal(exp.rows().x, fresh.rows().x)


def test_frozen_weights_keep_their_rows_through_randomize():
    exp = trained()
    exp.net["tanh"].frozen = True
    exp.randomize()
    exp.validation = 0.5
    assert len(exp.prepared.validation) == 60


def test_rows_that_were_never_learned_are_split_as_usual():
    def sample(seed):
        return nl.Data(*np.random.default_rng(seed).integers(3, size=(2, 200)))

    by_chance, unrelated = trained(sample(0), 1, nl.Linear), trained(validation=0)
    by_chance.data = sample(1)
    unrelated.set(data=table(noise(1)), validation=0.5)
    idle = trained(epochs=0)
    idle.learning = False
    idle.train(1)
    idle.validation = 0.5
    assert [len(e.prepared.validation) for e in (by_chance, unrelated, idle)] == [40, 150, 150]


def test_a_switch_brings_each_table_back_with_its_own_split():
    exp = trained(nl.Switch(first=table(noise()), second=table(noise(1)), most=table(noise()[1:])))
    held = sides(exp, noise())[1]
    for name, frame in (("second", None), ("first", noise()), ("most", noise()[1:])):
        exp.data.select(name)
        exp.train(1)
        assert frame is None or sides(exp, frame)[1] == held & set(frame.index)


def test_rewinding_and_code_repeat_a_run_whose_rows_kept_their_side(tmp_path):
    first, second = noise().reset_index(drop=True), noise().sort_values("a", ignore_index=True)
    exp = trained(nl.Data(first, target="y"))
    exp.data = nl.Data(second, target="y")
    exp.train(2)
    twin = copy.deepcopy(exp)
    exp.train(2)
    names = {"first": first, "second": second}
    exec(nl.to_code(exp), names)
    assert_same_run(names["exp"], exp)
    nl.save(exp, tmp_path / "a.nblab", data="always")
    (loaded := nl.load(tmp_path / "a.nblab")).rewind(4)
    assert_same_run(loaded, twin)


def test_a_file_holds_its_split(tmp_path, monkeypatch):
    nl.save(exp := trained(), tmp_path / "a.nblab")
    monkeypatch.setattr("nblab.data.splitting.stratified.USUAL_SHARE", 0.5)
    loaded = nl.load(tmp_path / "a.nblab")
    loaded.rewind(1)
    assert sides(loaded, noise()) == sides(exp, noise())


def test_given_validation_and_test_rows_are_scored_only_if_unlearned():
    mixed, fresh = table(noise()[150:]), table(noise()[200:])
    with pytest.warns(UserWarning, match="50 of the 150 validation rows"):
        exp = trained(table(noise()[:200]), validation=mixed, test=mixed)
    with pytest.warns(UserWarning, match="50 of the 150 test rows"):
        assert exp.evaluate("test") == exp.evaluate() == exp.evaluate(fresh)
    exp.test = table(noise()[:200])
    with pytest.warns(UserWarning, match="All 200 test rows"):
        assert exp.evaluate("test").rows == "training"
    with pytest.warns(UserWarning, match="100 of the 100 validation rows"):
        exp.set(data=table(noise()[100:200]), validation=table(noise()[:100]))
    assert exp.evaluate().rows == "training"


@pytest.mark.filterwarnings("error")
def test_rows_that_every_sample_has_are_scored():
    exp = nl.Experiment(
        nl.Net(nl.Input(), nl.Sigmoid()), nl.samples.xor(), validation=nl.samples.xor()
    )
    assert len(exp.prepared.validation) == 4


@pytest.mark.parametrize("windows", [False, True])
def test_a_stream_keeps_its_learned_rows_too(windows):
    def stream(rows):
        x = np.random.default_rng(0).normal(size=(rows, 2))
        return nl.Stream.windows(x, 3) if windows else nl.Stream(x, x[:, 0])

    exp = trained(stream(300), 1, nl.Linear)
    rows, held = len(exp.data), set(exp.prepared.validation.index)
    learned = set(range(min(held) if windows else rows)) - held
    for change in ({"validation": 0.5}, {"data": stream(320)}, {"validation": 0.1}):
        exp.set(**change)
        assert learned.isdisjoint(exp.prepared.validation.index)
    assert len(exp.prepared.validation) == 32
