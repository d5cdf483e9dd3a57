"""Autoconfiguration: it ends in success, in a contradiction, or in a list of what is open."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nblab as nl
from tests.training.making import table


def direct(*layers):
    net = nl.Net(layers[0])
    for source, target in pairwise(layers):
        net.connect(source, net.add(target), nl.Direct())
    return net


def contradiction(net):
    (problem,) = net.configure().contradictions
    return problem


def test_sizes_travel_both_ways_and_through_nesting():
    inner = direct(nl.Input(), nl.Delay(taps=2), nl.Tanh())
    forward = nl.Net(nl.Input(4), nl.Nested(nl.Net(nl.Input(), nl.Nested(inner))))
    assert forward.sizes() == {"input": 4, "nested": 12}
    backward = direct(nl.Input(), nl.Nested(inner), nl.Linear(6))
    assert backward.sizes() == {"input": 2, "nested": 6, "linear": 6}
    assert repr(backward.configure()) == "Every size is settled."


@given(st.lists(st.integers(0, 3), min_size=1, max_size=4), st.integers(1, 5), st.data())
def test_any_one_size_settles_a_chain_of_delays(taps, size, data):
    sizes = (size * np.cumprod([1, *(np.array(taps) + 1)])).tolist()
    layers = [nl.Input(), *(nl.Delay(taps=each) for each in taps), nl.Linear()]
    known = data.draw(st.integers(0, len(taps)))
    layers[known + 1].size = sizes[known]
    assert list(direct(*layers).sizes().values()) == [*sizes, sizes[-1]]


def test_image_shapes_are_carried():
    layers = nl.Convolution(6, 5, padding=2), nl.ReLU(), nl.MaxPool(), nl.Convolution(4, stride=2)
    net = nl.Net(nl.Input((28, 28)), nl.Nested(nl.Net(nl.Input(), *layers)), nl.Flatten())
    assert net.shapes() == {"input": (28, 28), "nested": (4, 6, 6), "flatten": (144,)}


def test_an_activation_may_follow_the_pooling():
    net = nl.Net(nl.Input((8, 8)), nl.Convolution(2), nl.MaxPool(), nl.ReLU(), nl.Softmax(3))
    assert net.shapes()["relu"] == (2, 3, 3)


def test_a_concat_settles_its_one_open_part():
    net = nl.Net(nl.Input(3), nl.Tanh(), nl.Concat())
    net.connect("input", "concat")
    net.connect("concat", net.add(nl.Linear(10)), nl.Direct())
    assert net.sizes()["tanh"] == 7
    assert "That leaves 7 of concat's for tanh" in net.explain("tanh")


def test_a_contradiction_names_both_blocks_and_both_values():
    problem = contradiction(direct(nl.Input(8, name="wide"), nl.Tanh(3, name="narrow")))
    assert "wide has 8 units and narrow has 3" in problem.text
    assert {"wide", "narrow"} <= set(problem.blocks)


def test_a_contradiction_from_afar_names_where_each_value_began():
    inner = direct(nl.Input(), nl.Tanh(), nl.Sigmoid(3, name="deep"))
    text = contradiction(nl.Net(nl.Input(8, name="far"), nl.Dropout(), nl.Nested(inner))).text
    assert [word for word in ("far", "nested/deep", "8", "3") if word not in text] == []


@pytest.mark.parametrize(
    ("net", "words"),
    [
        (nl.Net(nl.Input(9), nl.Convolution()), "convolution takes 9 units.*input.*needs an image"),
        (nl.Net(nl.Input((4, 4)), nl.Convolution(2, 5)), "4 × 4.*window of 5 × 5"),
        (direct(nl.Input(), nl.Delay(taps=2), nl.Linear(7)), "7 units.*linear.*multiple of 3"),
    ],
)
def test_shapes_that_cannot_be(net, words):
    with pytest.raises(ValueError, match=words):
        net.configure().require_success()


def test_what_is_open_is_listed():
    inner = nl.Net(nl.Input(), nl.ReLU(), nl.Tanh(2))
    net = nl.Net(nl.Input(), nl.Tanh(), nl.Nested(inner), nl.Linear())
    with pytest.raises(ValueError, match="size of tanh, nested/input, nested/relu. Give"):
        nl.Experiment(net, nl.Data(*table()[:2]))
    assert net.configure().contradictions == []
    assert net.explain("nested/relu") == "Nothing settles the size of nested/relu yet."


def test_each_size_is_explained_back_to_the_data():
    net = nl.Net(nl.Input(), nl.Delay(taps=2), nl.Softmax())
    exp = nl.Experiment(net, nl.Data(*table()[::2]))
    lines = exp.net.explain("delay").splitlines()
    assert lines[0] == "The data gives input 4 units."
    assert lines[-1].endswith("gives 12 units.")
    assert exp.net.explain("softmax") == "The target needs 3 outputs from softmax."


def test_a_loop_with_no_delay_is_named_even_through_nesting():
    net = nl.Net(nl.Input(2), nl.Tanh(3), nl.Nested(nl.Net(nl.Input(), nl.ReLU(2))), nl.Linear(1))
    net.connect("nested", "tanh")
    text = contradiction(net).text
    assert "nested/relu → nested → tanh" in text or "tanh → nested/input → nested/relu" in text


def test_a_range_travels_back_to_the_data_and_forward_to_the_target():
    inner = nl.Net(nl.Input(range=(0, 1)), nl.Tanh(3), nl.Sigmoid())
    net = nl.Net(nl.Input(), nl.Flatten(), nl.Nested(inner), nl.Flatten())
    rows = nl.Experiment(net, nl.Data(*table()[:2])).rows()
    assert (rows.x.min(), rows.x.max()) == pytest.approx((0, 1), abs=1e-6)
    assert (rows.y.min(), rows.y.max()) == pytest.approx((0.1, 0.9))


def test_ranges_that_do_not_fit_name_both():
    wants = nl.Nested(nl.Net(nl.Input(range=(0, 1)), nl.Linear(1)))
    assert nl.Net(nl.Input(2), nl.Sigmoid(3), wants).configure().contradictions == []
    text = contradiction(nl.Net(nl.Input(2), nl.Tanh(3), wants)).text
    assert "nested/input needs values from 0 to 1, but tanh has them from -1 to 1" in text


def test_inputs_with_different_ranges_each_get_their_own_or_are_refused():
    net = nl.Net(nl.Input(name="a", range=(0, 1)), nl.Linear())
    net.connect(net.add(nl.Input(name="b", range=(2, 3))), "linear")
    assert "b needs values from 2 to 3" in contradiction(net).text
