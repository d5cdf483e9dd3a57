"""A change that holds out rows which the net has learned says so, once."""

import copy

import numpy as np
import pandas as pd
import pytest

import nblab as nl

pytestmark = pytest.mark.filterwarnings("error:The net has already trained")


def noise(seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(300, 3)), columns=list("abc"))
    return frame.assign(n=random.integers(0, 9, 300), y=random.choice(list("pq"), 300))


def table(frame):
    return nl.Data(frame, target="y")


def trained(data=None, epochs=2):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(3), nl.Softmax()), data or table(noise()))
    if epochs:
        exp.train(epochs)
    return exp


def training_rows(exp):
    return set(exp.data.frame.a.iloc[exp.prepared.train.index])


CHANGES = {
    "deleted": {"data": table(noise()[1:])},
    "sorted": {"data": table(noise().sort_values("a"))},
    "sorted, as floats": {"data": table(noise().sort_values("a").astype({"n": float}))},
    "sorted, fewer columns": {"data": table(noise().sort_values("a")[["y", "b", "a"]])},
    "share": {"validation": 0.3},
    "fold": {"validation": nl.Fold(0)},
    "own rows": {"data": table(noise()[:200]), "validation": table(noise()[200:])},
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_learned_rows_among_those_held_out_are_counted(change):
    exp = trained()
    learned = training_rows(exp)
    with pytest.warns(UserWarning, match=r"exp\.randomize\(\)") as told:
        exp.set(**CHANGES[change])
    frame = (exp.validation if isinstance(exp.validation, nl.Data) else exp.data).frame
    held = frame.a.iloc[exp.prepared.validation.index]
    assert [warning.filename for warning in told] == [__file__]
    assert f" {held.isin(learned).sum()} of the {len(held)} rows" in str(told[0].message)


def test_a_reload_warns_only_if_rows_have_moved():
    exp = trained(table(frame := noise()))
    exp.reload()
    frame[:] = frame.sort_values("a", ignore_index=True)
    with pytest.warns(UserWarning, match="already trained"):
        exp.reload()


def test_a_switch_warns_as_it_is_taken_up():
    exp = trained(nl.Switch({"all": table(noise()), "most": table(noise()[1:])}))
    exp.data.select("most")
    with pytest.warns(UserWarning, match="already trained"):
        exp.train(1)


def test_it_is_not_said_again_by_later_changes_or_by_going_over_the_run(tmp_path):
    exp = trained()
    with pytest.warns(UserWarning, match="already trained"):
        exp.validation = 0.3
    exp.train(2)
    exp.reload()
    exp.data |= nl.Standardize()
    exp.net["tanh"].size = 4
    nl.save(exp, tmp_path / "run.nblab")
    for twin in (nl.load(tmp_path / "run.nblab"), copy.deepcopy(exp), exp.branch(3), exp):
        twin.rewind(1)
        twin.rewind(3)
        twin.train(1)


def test_rows_count_for_as_long_as_the_weights_that_learned_them():
    exp = trained()
    exp.data = table(noise(seed=1))
    exp.train(1)
    with pytest.warns(UserWarning, match="already trained"):
        exp.data = table(noise()[1:])
    exp.data = table(noise())  # The rows in between were never trained on.
    exp.randomize()
    exp.validation = 0.5


@pytest.mark.parametrize(
    "change",
    [
        lambda exp: exp.set(data=exp.data | nl.Filter(columns="a", low=-1)),
        lambda exp: exp.set(data=exp.data.choose(inputs=["a"])),
        lambda exp: exp.set(data=table(noise(seed=1))),
        lambda exp: exp.set(
            data=table(noise(seed=1).rename(columns=str.upper).assign(y=noise().y))
        ),
        lambda exp: exp.set(validation=0.1),
        lambda exp: exp.set(validation=0),
        lambda exp: exp.set(validation=exp.data),
    ],
)
def test_a_change_that_moves_no_learned_row_is_silent(change):
    change(trained())


def test_an_untrained_net_has_learned_no_rows():
    trained(epochs=0).validation = 0.5


def test_rows_that_recur_by_chance_or_were_only_measured_are_no_leak():
    def sample(seed):
        return nl.Data(*np.random.default_rng(seed).integers(3, size=(2, 200)))

    net = nl.Net(nl.Input(), nl.Linear())
    exp = nl.Experiment(net, sample(0))
    exp.train(1)
    exp.data = sample(1)
    idle = nl.Experiment(net, nl.Data(*np.random.default_rng(0).normal(size=(2, 100))))
    idle.learning = False
    idle.train(1)
    idle.validation = 0.5
    assert [len(each.prepared.validation) for each in (exp, idle)] == [40, 50]
