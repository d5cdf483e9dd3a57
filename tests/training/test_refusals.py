"""A careless student's mistakes: each gets a ValueError that helps, and costs nothing."""

import copy

import numpy as np
import pytest

import nblab as nl
from tests.training.making import assert_same_run, classification, table

X, Y, LABELS = table()
NAMES = {"nl": nl, "np": np, "copy": copy, "x": X, "y": Y, "labels": LABELS}

WHILE_TRAINING = {
    "exp.train(-1)": "epochs.*at least 0.*-1",
    "exp.train(2.5)": "epochs.*whole number",
    "exp.train('10')": "epochs.*whole number",
    "exp.train(x)": "epochs",
    "exp.start(None)": "epochs",
    "exp.step(True)": "steps",
    "exp.learning_rate = -0.1": "learning_rate.*at least 0",
    "exp.learning_rate = float('nan')": "learning_rate.*nan",
    "exp.learning_rate = '0.1'": "learning_rate.*number",
    "exp.momentum = 1": "momentum.*below 1",
    "exp.batch_size = 0": "batch_size.*at least 1",
    "exp.training_rows = 0.5": "training_rows.*whole",
    "exp.pace = 0": "pace.*above 0",
    "exp.learning = 'off'": "learning.*True or False",
    "exp.set(batch_size=3, shuffle=2)": "shuffle",
    "exp.set(batchsize=3)": "batchsize",
    "exp.learning_rat = 0.5": "learning_rate",
    "exp.optimizer = 'adam'": "optimizer.*adam",
    "exp.optimizer = nl.SGD": r"SGD\(",
    "exp.add_noise(-1)": "amplitude",
    "exp.use(nl.Normalizer(0, 1))": r"data \| plugin",
    "exp.use(nl.EarlyStopping)": r"EarlyStopping\(",
    "exp.use(nl.LinearAnnealing(0.1))": "first and a last",
    "exp.use(nl.LinearAnnealing(momentum=(0.5, 1)))": "below 1",
    "exp.remove(nl.StopAtError())": "not among",
    "exp.weights['tanh bias'] = np.zeros(3)": r"\(7,\).*\(3,\)",
    "exp.weights['tanh bias'] = np.nan": "finite",
    "exp.weights['hidden'] = 0": "tanh bias",
    "exp.predict(x[:, :3])": "4.*3|3.*4",
    "exp.predict(np.full((1, 4), np.inf))": "inf",
    "exp.predict(np.full((1, 4), 1e300))": "within",
    "exp.predict('rows.csv')": "rows",
    "exp.predict(None)": "rows|None",
    "exp.forward(x[0])": "shape",
    "exp.evaluate('test')": "no test rows",
    "exp.evaluate('valid')": "'validation'",
    "exp.evaluate(x)": "'y'",
    "exp.evaluate(nl.Data(x))": "'y'",
    "exp.curves(0)": "points",
    "exp.net['tanh'].size = 0": "size.*at least 1",
    "exp.net.connect('tanh', 'hidden')": "no layer 'hidden'",
}


@pytest.mark.parametrize(("mistake", "help"), WHILE_TRAINING.items(), ids=list(WHILE_TRAINING))
def test_a_refused_call_loses_nothing(mistake, help):
    exp, plain = classification(), classification()
    exp.step(15)
    with pytest.raises(ValueError, match=help):
        exec(mistake, NAMES | {"exp": exp})
    assert (len(exp.journal), exp.running) == (0, False)
    exp.train(1)
    plain.train(2)
    assert_same_run(exp, plain)


WHILE_BUILDING = {
    "nl.Experiment(data, net)": "net.*Net",
    "nl.Experiment(net, x)": r"nl.Data\(x, y\)",
    "nl.Experiment(net, 'penguins.csv')": "nl.read",
    "nl.Experiment(net, nl.samples.iris)": "Data",
    "nl.Experiment(net, nl.Data(x))": "target",
    "nl.Experiment(net, nl.Data(x, y))": "Linear",
    "nl.Experiment(net, nl.Data(x, ['a'] * 90))": "class",
    "nl.Experiment(net, data, optimizer=0.1)": "optimizer",
    "nl.Experiment(net, data, loss='mse')": "loss",
    "nl.Experiment(net, data, validation=25)": "validation",
    "nl.Experiment(net, data, validation=1.0)": "validation",
    "nl.Experiment(net, data, validation=(x, labels))": "validation",
    "nl.Experiment(net, data, validation=nl.Data(x[:, :2], labels))": "validation",
    "nl.Experiment(net, data, test=0.2)": "test",
    "nl.Experiment(net, data, batch_size='all')": "batch_size",
    "nl.Experiment(net, data, seed=-1)": "seed",
    "nl.Experiment(net, data, device='tpu')": "device",
    "nl.Experiment(net, data, validation=0).use(nl.EarlyStopping())": "validation=",
    "nl.Experiment(net, data, optimizer=nl.RProp()).momentum = 0.5": "RProp.*momentum",
    "nl.Experiment(nl.Net(), data)": "Input",
    "nl.Experiment(nl.Net(nl.Input()), data)": "at least one layer",
    "nl.Experiment(nl.Net(nl.Tanh(4), nl.Softmax()), data)": "Input",
    "nl.Experiment(nl.Net(nl.Input(), nl.Tanh(), nl.Softmax()), data)": r"Tanh\(8\)",
    "nl.Experiment(nl.Net(nl.Input(3), nl.Softmax()), data)": "3 units.*4 inputs",
    "nl.Experiment(nl.Net(nl.Input(), nl.Softmax(2)), data)": "2.*3|3.*2",
    "nl.Experiment(nl.Net(nl.Input(), nl.Tanh(3), nl.Input(), nl.Softmax()), data)": "Input",
    "nl.Experiment(nl.Net(nl.Input(), nl.Tanh()), data, loss=nl.CrossEntropy())": "Softmax",
    "nl.Experiment(nl.Net(nl.Input(), *[nl.Tanh(10**5)] * 2, nl.Softmax()), data)": "limit",
    "nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), data).predict([['a', 'b', 'c', 'd']])": "'a'",
}


@pytest.mark.parametrize(("mistake", "help"), WHILE_BUILDING.items(), ids=list(WHILE_BUILDING))
def test_a_refused_experiment_says_what_to_do(mistake, help):
    names = {"net": nl.Net(nl.Input(), nl.Tanh(3), nl.Softmax()), "data": nl.Data(X, LABELS)}
    with pytest.raises(ValueError, match=help):
        exec(mistake, NAMES | names)


@pytest.mark.parametrize(
    "settings", [{"batch_size": 10**15}, {"seed": 2**61}, {"batch_size": np.int8(5)}]
)
def test_odd_but_legal_settings_train(settings):
    exp = classification(**settings)
    exp.train(np.int64(2))
    exp.train(0)
    assert exp.history.index.tolist() == [1, 2]
