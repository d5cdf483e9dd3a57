"""An edit of a pre-processing plugin or a world reaches the experiments that use it."""

import gc
import weakref

import numpy as np
import pytest

import nblab as nl


def on(data, inputs=None):
    return nl.Experiment(nl.Net(nl.Input(inputs), nl.Tanh(3), nl.Softmax()), data)


def width(exp):
    return exp.prepared.train.x.shape[1]


def test_every_experiment_that_uses_a_plugin_takes_up_its_change_and_journals_it():
    data = nl.samples.iris() | (pca := nl.PCA(2))
    first, second, moved_on = on(data), on(nl.Switch(a=data, b=data)), on(data)
    moved_on.data = nl.samples.iris()
    first.train(2)
    branch = first.branch()
    pca.components = 3
    assert [width(each) for each in (first, second, moved_on, branch)] == [3, 3, 4, 2]
    assert [entry.label for entry in first.journal] == ["PCA components 3"]
    first.train(2)
    exec(nl.to_code(first), made := {})
    for name, values in first.weights.items():
        np.testing.assert_array_equal(made["exp"].weights[name], values)


def test_more_taps_reach_the_net():
    series = nl.Data(np.sin(np.arange(80) / 5)) | (windows := nl.Windows(4))
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), series)
    exp.train(1)
    windows.taps = 7
    assert exp.weights["input -> linear"].shape == (7, 1)


def test_a_change_that_one_experiment_refuses_is_made_in_none():
    data = nl.samples.iris() | (pca := nl.PCA(2))
    free, fixed = on(data), on(data, inputs=2)
    with pytest.raises(ValueError, match="3"):
        pca.components = 3
    assert (pca.components, width(free), width(fixed)) == (2, 2, 2)


def test_the_plugin_serves_again_after_a_rewind_there_and_back():
    exp = on(nl.samples.iris() | (pca := nl.PCA(2)))
    exp.train(2)
    pca.components = 3
    exp.train(2)
    exp.rewind(1)
    assert (exp.data.plugins[0].components, width(exp), pca.components) == (2, 2, 3)
    exp.rewind(4)
    pca.components = 4
    assert width(exp) == 4


def test_a_plugin_keeps_no_experiment_alive():
    gone = weakref.ref(on(nl.samples.iris() | (pca := nl.PCA(2))))
    gc.collect()
    pca.components = 3
    assert gone() is None


def test_a_world_is_copied_and_the_copy_can_be_edited():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), world := nl.CartPole())
    world.length = 3
    assert not exp.journal
    exp.data.length = 2
    assert exp.trainer.config.sources["data"].length == exp.data.length == 2


def test_weights_follow_their_new_names():
    exp = on(nl.samples.iris())
    exp.train(2)
    before = dict(exp.weights)
    net = nl.Net(nl.Input(), nl.Tanh(3, name="h"), nl.Softmax())
    for wrong in ({"nothing": "h bias"}, ["tanh bias"]):
        with pytest.raises(ValueError, match="renamed"):
            exp.set(net=net, renamed=wrong)
    exp.set(net=net, renamed={"input -> tanh": "input -> h"})
    np.testing.assert_array_equal(exp.weights["input -> h"], before["input -> tanh"])
    assert not np.array_equal(exp.weights["h -> softmax"], before["tanh -> softmax"])
