import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nblab as nl
from tests.data.preparing import SOFTMAX


@given(
    sizes=st.lists(st.integers(1, 60), min_size=2, max_size=6).filter(lambda s: max(s) > 1),
    share=st.floats(0.05, 0.9),
    seed=st.integers(0, 2**32),
)
def test_classes_are_split_in_proportion_and_each_keeps_a_training_row(sizes, share, seed):
    y = np.repeat(np.arange(len(sizes)), sizes)
    prepared = nl.Data(np.arange(len(y)), y).prepare(share, seed, **SOFTMAX)
    train, held = prepared.train.index, prepared.validation.index
    assert sorted([*train, *held]) == list(range(len(y)))
    assert (np.diff(train) > 0).all()
    assert set(y[train]) == set(y)
    due = np.array(sizes) * max(1, round(share * len(y))) / len(y)
    assert np.abs(np.bincount(y[held], minlength=len(sizes)) - due).max() < 2


def test_the_seed_decides_the_split():
    data = nl.Data(np.arange(100), np.arange(100.0))
    first, again, other = (data.prepare(0.3, seed).validation.index.tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert len(first) == 30


@pytest.mark.parametrize(("rows", "labelled", "held"), [(49, 1, 0), (50, 1, 10), (500, 0, 0)])
def test_auto_holds_out_a_fifth_of_labelled_data_that_can_spare_it(rows, labelled, held):
    prepared = nl.Data(np.arange(rows), np.arange(rows) if labelled else None).prepare("auto")
    assert len(prepared.train) == rows - held


def test_separate_validation_data_goes_through_the_training_chain():
    train = nl.Data({"a": [0, 10], "y": ["p", "q"]}, target="y") | nl.Normalizer()
    other = nl.Data({"y": ["q", "p"], "a": [20, 5]}, target="y") | nl.Standardize()
    prepared = train.prepare(other, **SOFTMAX)
    assert len(prepared.train) == 2
    assert prepared.validation.x.tolist() == [[2], [0.5]]
    assert prepared.validation.y.tolist() == [[0, 1], [1, 0]]


def test_a_class_that_only_the_validation_data_has_is_refused():
    train = nl.Data({"a": [0, 10], "y": ["low", "high"]}, target="y")
    with pytest.raises(ValueError, match=r"validation data.*'low\.', 'high\.'"):
        train.prepare(nl.Data({"a": [1, 9], "y": ["low.", "high."]}, target="y"), **SOFTMAX)


def test_a_fault_in_the_validation_data_is_said_to_be_there():
    with pytest.raises(ValueError, match="inf in row 1 of the validation data"):
        nl.Data([1, 2], [3, 4]).prepare(nl.Data([1, np.inf], [3, 4]))


def test_the_split_is_unrelated_to_data_made_from_the_same_seed():
    x = np.random.default_rng(0).random(1000)
    assert x[nl.Data(x, x).prepare(seed=0).validation.index].mean() == pytest.approx(0.5, abs=0.08)


def test_validation_data_with_other_columns_is_said_to_be_the_cause():
    with pytest.raises(ValueError, match=r"validation data does not fit.* should have 2 columns"):
        nl.Data(np.eye(2), [3, 4]).prepare(nl.Data([1, 2], [3, 4]))


@pytest.mark.parametrize("validation", ["auto", 0.5])
@pytest.mark.parametrize("requirements", [{}, SOFTMAX])
@pytest.mark.parametrize("copies", [0, 40])
def test_a_filter_moves_no_row_to_the_other_side(validation, requirements, copies):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(300, 3)), random.integers(0, 3 if requirements else 999, 300)
    rows = np.r_[:300, :copies]
    data = nl.Data(x[rows], y[rows])
    whole = data.prepare(validation, **requirements)
    part = (data | nl.Filter(columns="x0", low=-0.5)).prepare(validation, **requirements)
    kept = set(np.flatnonzero(x[rows, 0] >= -0.5))
    assert set(part.train.index) == set(whole.train.index) & kept
    assert set(part.validation.index) == set(whole.validation.index) & kept


def test_folds_share_out_evenly_the_rows_that_a_filter_keeps():
    data = nl.Data(np.arange(300.0), np.arange(300.0)) | nl.Filter(columns="x0", high=14)
    held = [data.prepare(nl.Fold(k, of=5)).validation.index for k in range(5)]
    assert list(map(len, held)) == [3] * 5
    assert sorted(np.concatenate(held)) == list(range(15))


def test_a_class_keeps_its_output_if_a_filter_leaves_it_only_validation_rows():
    data = nl.Data({"x": np.arange(90), "y": list("abc") * 30}, target="y")
    held = data.prepare(**SOFTMAX).validation.index
    data |= nl.Filter(lambda rows: (rows.y != "c") | rows.x.isin(held))
    assert data.prepare(**SOFTMAX).validation.y.shape == (18, 3)
