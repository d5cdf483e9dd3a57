"""The slips of a beginner are answered with what to write instead."""

import pytest

import nblab as nl


@pytest.fixture
def exp():
    return nl.Experiment(nl.Net(nl.Input(), nl.Tanh(2), nl.Sigmoid()), nl.samples.xor())


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("nl.Relu", "Did you mean ReLU?"),
        ("nl.sgd", "Did you mean SGD?"),
        ("nl.Net(nl.Input(), nl.Softmax)", "as in Softmax()"),
        ("nl.Net([nl.Input(), nl.Softmax()])", "Put a * before a list"),
        ("nl.Experiment(exp.net, exp.data, learning_rate=0.1)", "optimizer=nl.SGD("),
        ("nl.Experiment(exp.net, exp.data, epochs=5)", "exp.train("),
        ("nl.Experiment(exp.net, exp.data, batch=5)", "no setting 'batch'"),
        ("exp.use(nl.EarlyStopping)", "as in EarlyStopping()"),
        ("exp.weights['tanh -> sigmoid'] = [20, -20]", "in the form [[0], [0]]"),
        ("exp.weights['input -> tanh'] = [[20, 0], [20]]", "not all of one length"),
    ],
)
def test_a_slip_is_named(exp, line, advice):
    with pytest.raises((ValueError, AttributeError)) as refusal:
        exec(line, {"nl": nl, "exp": exp})
    assert advice in str(refusal.value)
    assert not exp.journal


def test_checking_what_train_returned_says_so(exp):
    verdict = nl.Exercise("Learn XOR.", nl.samples.xor(), error=0.1).check(exp.train(1))
    assert "what train returns" in verdict.hints[0]
