import sys

import pytest

import nblab as nl
from nblab.options import Part


@pytest.fixture(autouse=True)
def with_only_built_in_parts():
    """Classes that other tests and the doctests defined would be in the palette too."""
    others = {
        name: kind
        for name, kind in Part.registry.items()
        if not kind.__module__.startswith("nblab.")
        or getattr(sys.modules[kind.__module__], name, None) is not kind
    }
    for name in others:
        del Part.registry[name]
    yield
    Part.registry.update(others)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NBLAB_LIBRARY", str(tmp_path / "library"))


@pytest.fixture
def labs():
    """Makes Labs, and closes them afterwards."""
    made = []

    def make(*values, **named):
        made.append(nl.Lab(*values, **{"views": []} | named))
        return made[-1]

    yield make
    for lab in made:
        lab.close()


@pytest.fixture
def trained(labs):
    """A Lab on input -> tanh -> relu -> softmax, after three epochs."""
    net = nl.Net(nl.Input(), nl.Tanh(5), nl.ReLU(4), nl.Softmax())
    exp = nl.Experiment(net, nl.samples.moons(60))
    exp.train(3)
    return labs(exp)
