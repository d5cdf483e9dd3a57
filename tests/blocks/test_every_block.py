"""One suite over every registered block."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.blocks.block import Block
from nblab.options import Part
from tests import oracle
from tests.oracle_runs import one_step

_ = nl.Experiment, nl.Nested, nl.TransformerBlock  # Importing a family registers it.
BLOCKS = [
    kind
    for kind in Part.registry.values()
    if issubclass(kind, Block)
    and kind.__module__.startswith("nblab.")
    and "worlds" not in kind.__module__
]
LAYERS = [kind for kind in BLOCKS if issubclass(kind, nl.Layer)]
AWKWARD = [1, 7, 17, 33]


@pytest.mark.parametrize("rows", AWKWARD)
@pytest.mark.parametrize("size", AWKWARD)
@pytest.mark.parametrize("kind", LAYERS)
def test_a_hidden_layer_matches_the_oracle(kind, size, rows):
    net = nl.Net(nl.Input(), nl.Tanh(5), kind(size), nl.Linear())
    oracle.assert_matches(one_step(net, 34 - size, 3, rows))


@pytest.mark.parametrize("rows", [1, 33])
@pytest.mark.parametrize("size", AWKWARD)
@pytest.mark.parametrize("kind", [kind for kind in LAYERS if kind is not nl.Softmax])
def test_an_output_layer_matches_the_oracle(kind, size, rows):
    oracle.assert_matches(one_step(nl.Net(nl.Input(), nl.Tanh(7), kind()), size, size, rows))


@pytest.mark.parametrize("rows", [1, 7, 33, 70])
@pytest.mark.parametrize("classes", [2, 7, 17, 33])
@pytest.mark.parametrize("loss", [nl.CrossEntropy(), nl.SquaredError()])
def test_softmax_outputs_match_the_oracle(loss, classes, rows):
    net = nl.Net(nl.Input(), nl.Tanh(7), nl.Softmax())
    exp = one_step(net, 5, classes, rows, loss=loss)
    oracle.assert_matches(exp)


@pytest.mark.parametrize("rows", AWKWARD)
@pytest.mark.parametrize("size", AWKWARD)
def test_direct_synapses_and_layer_options_match_the_oracle(size, rows):
    net = nl.Net(nl.Input(), nl.Tanh(size), nl.Sigmoid(size), nl.Linear())
    gain = net.add(nl.Linear(beta=-1.5, bias=False))
    net.connect("tanh", gain, nl.Direct())
    net.connect("input", gain, nl.Direct())
    net.connect(gain, "sigmoid", nl.Direct())
    oracle.assert_matches(one_step(net, size, 2, rows))


@pytest.mark.parametrize(
    ("sizes", "rows"),
    [
        ((30, 64, 32, 3), 3001),  # Several passes, each in shards.
        ((30, 64, 32, 3), 127),
        ((2, 8, 1), 1500),
        ((785, 130, 10), 64),  # Threads share the depth, and the update is fused.
        ((300, 1100, 520, 3), 300),  # Packed panels and more than one run of depth.
        ((2100, 17, 2), 1),
        ((9, 5000, 1), 40),
    ],
)
def test_large_nets_and_batches_match_the_oracle(sizes, rows):
    net = nl.Net(nl.Input(), *map(nl.Tanh, sizes[1:-1]), nl.Linear())
    oracle.assert_matches(one_step(net, sizes[0], sizes[-1], rows))


@pytest.mark.parametrize("outputs", [1, 4, 5])
@pytest.mark.parametrize("size", [3, 4, 5, 8, 9, 16, 17])
def test_tiny_nets_that_take_one_row_match_the_oracle(size, outputs):
    """These sizes lie on both sides of each short cut for a row that fits in one vector."""
    net = nl.Net(nl.Input(), nl.Sigmoid(size), nl.Tanh(size), nl.Sigmoid())
    oracle.assert_matches(one_step(net, 2, outputs, 1))


@settings(max_examples=60)
@given(st.data())
def test_random_graphs_match_the_oracle(data):
    sizes = st.sampled_from([1, 2, 3, 8, 15, 16, 17, 40, 65])
    cornered = nl.ReLU, nl.LeakyReLU, nl.Perceptron
    smooth = st.sampled_from([kind for kind in LAYERS if kind not in cornered])
    net = nl.Net(nl.Input(data.draw(sizes)))
    for last in [False] * data.draw(st.integers(0, 4)) + [True]:
        earlier = net.layers
        kind = nl.Linear if last else data.draw(smooth)
        layer = net.add(kind(data.draw(sizes), bias=data.draw(st.booleans())))
        for source in {earlier[-1], data.draw(st.sampled_from(earlier))} & set(earlier):
            direct = source.size == layer.size and source is not earlier[-1]
            net.connect(source, layer, nl.Direct() if direct else nl.Full())
    rows = data.draw(st.sampled_from([1, 2, 3, 10, 16, 31, 64, 100, 600]))
    oracle.assert_matches(one_step(net, net.layers[0].size, net.output.size, rows))


@pytest.mark.parametrize("rows", AWKWARD)
@pytest.mark.parametrize("size", AWKWARD)
@pytest.mark.parametrize("loss", [nl.BinaryCrossEntropy(), nl.AbsoluteError()])
def test_the_other_losses_match_the_oracle(loss, size, rows):
    net = nl.Net(nl.Input(), nl.Tanh(7), nl.Sigmoid())
    oracle.assert_matches(one_step(net, 5, size, rows, loss=loss))


@pytest.mark.parametrize("rows", AWKWARD)
@pytest.mark.parametrize("size", AWKWARD)
def test_a_radial_basis_matches_the_oracle(size, rows):
    net = nl.Net(nl.Input(), nl.Tanh(34 - size), nl.RadialBasis(size), nl.Linear())
    oracle.assert_matches(one_step(net, 3, 2, rows))


@pytest.mark.parametrize("kind", [kind for kind in BLOCKS if kind is not nl.Nested])
def test_a_repr_rebuilds_its_block_and_options_have_help(kind):
    block = kind()
    rebuilt = eval(repr(block), {kind.__name__: kind})
    assert rebuilt.settings() == block.settings() == copy.deepcopy(block).settings()
    assert getattr(nl, kind.__name__) is kind
    assert kind.__doc__
    assert all(option.help for option in kind.options.values())


@pytest.mark.parametrize("kind", LAYERS)
def test_a_formula_also_works_on_arrays(kind):
    layer, x = kind(), np.linspace(-3, 3, 12).reshape(3, 4)
    expected = oracle.FUNCTIONS[kind.__name__](x, layer)
    allowed = 3e-7 if kind is nl.GELU else 1e-12  # Its series is only as good as float32.
    np.testing.assert_allclose(kind.value(x=x, **layer.scalars()), expected, atol=allowed)
