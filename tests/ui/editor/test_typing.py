import pytest

import nblab as nl
from nblab.ui.core.queries import source_of


@pytest.mark.parametrize(
    ("block", "name", "typed", "read", "value"),
    [
        ("optimizer", "learning_rate", "0,5", lambda exp: exp.learning_rate, 0.5),
        ("optimizer", "learning_rate", "0,01", lambda exp: exp.learning_rate, 0.01),
        ("layer:tanh", "size", "1,000", lambda exp: exp.net["tanh"].size, 1000),
        ("data", "validation", "0,1", lambda exp: exp.validation, 0.1),
        ("data", "noise", "0,3", lambda exp: source_of(exp.data).arguments["noise"], 0.3),
    ],
)
def test_a_property_reads_a_comma_as_what_it_must_be(labs, block, name, typed, read, value):
    lab = labs(nl.Experiment(nl.Net(nl.Input(), nl.Tanh(5), nl.Softmax()), nl.samples.moons(60)))
    lab.editor.do("set_option", block=block, name=name, value=typed)
    assert read(lab.experiment) == value


@pytest.mark.parametrize(
    ("block", "name", "typed", "words"),
    [
        ("layer:tanh", "size", "2,5", "Size must be a whole number"),
        ("data", "rows", "2.5", "Rows must be a whole number"),
        ("optimizer", "learning_rate", "1,500", "could be 1.500 or 1500"),
    ],
)
def test_a_property_refuses_what_it_would_have_to_guess(trained, block, name, typed, words):
    before = len(trained.experiment.journal)
    with pytest.raises(ValueError, match=words):
        trained.editor.do("set_option", block=block, name=name, value=typed)
    assert len(trained.experiment.journal) == before
