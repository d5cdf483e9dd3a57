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
    other = nl.Data({"y": ["r", "p"], "a": [20, 5]}, target="y") | nl.Standardize()
    prepared = train.prepare(other, **SOFTMAX)
    assert len(prepared.train) == 2
    assert prepared.validation.x.tolist() == [[2], [0.5]]
    assert prepared.validation.y.tolist() == [[0, 0, 1], [1, 0, 0]]


def test_a_fault_in_the_validation_data_is_said_to_be_there():
    with pytest.raises(ValueError, match="inf in row 1 of the validation data"):
        nl.Data([1, 2], [3, 4]).prepare(nl.Data([1, np.inf], [3, 4]))


def test_the_split_is_unrelated_to_data_made_from_the_same_seed():
    x = np.random.default_rng(0).random(1000)
    assert x[nl.Data(x, x).prepare(seed=0).validation.index].mean() == pytest.approx(0.5, abs=0.08)


def test_validation_data_with_other_columns_is_said_to_be_the_cause():
    with pytest.raises(ValueError, match=r"validation data does not fit.* should have 2 columns"):
        nl.Data(np.eye(2), [3, 4]).prepare(nl.Data([1, 2], [3, 4]))
