import copy

import pytest

import nblab as nl
from tests.training.making import table


def chain():
    return nl.Net(nl.Input(), nl.Tanh(8), nl.Tanh(3), nl.Linear())


def bound(net):
    return nl.Experiment(net, nl.Data(*table()[:2]))


def test_a_chain_is_named_joined_and_shown_as_it_was_typed():
    net = chain()
    assert [k.name for k in net.links] == ["input -> tanh", "tanh -> tanh2", "tanh2 -> linear"]
    assert net.output is net["linear"]
    assert repr(net) == repr(net.copy()) == "Net(Input(), Tanh(8), Tanh(3), Linear())"


def test_open_sizes_come_from_the_data_and_travel_along_direct_synapses():
    net = nl.Net(nl.Input())
    first, last, output = net.add(nl.Tanh()), net.add(nl.Sigmoid()), net.add(nl.Linear())
    net.connect("input", first, nl.Direct())
    net.connect(first, last)
    net.connect(last, output, nl.Direct())
    assert bound(net).net.sizes() == {"input": 4, "tanh": 4, "sigmoid": 1, "linear": 1}
    assert set(net.sizes().values()) == {None}


def test_unequal_direct_sizes_are_explained():
    net = chain()
    net.disconnect("tanh", "tanh2")
    net.connect("tanh", "tanh2", nl.Direct())
    with pytest.raises(ValueError, match="tanh → tanh2 needs equal sizes.*8 units.*3. Use Full"):
        bound(net)


@pytest.mark.parametrize(("source", "target"), [("tanh2", "tanh"), ("tanh", "tanh")])
def test_a_loop_is_named(source, target):
    net = chain()
    net.connect(source, target)
    with pytest.raises(ValueError, match="tanh.* → tanh"):
        bound(net)


def test_a_marked_output_leaves_later_layers_out():
    net = chain()
    net["tanh2"].size = None
    net.output = "tanh2"
    assert list(bound(net).weights) == ["input -> tanh", "tanh bias", "tanh -> tanh2", "tanh2 bias"]


def test_one_layer_given_twice_becomes_two():
    hidden = nl.Tanh(4)
    net = nl.Net(nl.Input(), *[hidden] * 3, nl.Linear())
    assert len(bound(net).weights) == 8


def test_a_layer_shared_by_two_nets_finds_its_own_twin():
    hidden = nl.Tanh(4)
    nl.Net(nl.Input(), hidden, nl.Linear())
    net = nl.Net(nl.Input(), nl.Tanh(9), hidden, nl.Linear())
    assert net[hidden].size == 4


def test_a_layer_of_another_net_is_not_mistaken_for_one_of_the_same_name():
    stranger = nl.Net(nl.Input(), nl.Tanh(99), nl.Linear())["tanh"]
    with pytest.raises(ValueError, match="no layer"):
        chain().remove(stranger)


@pytest.mark.parametrize("duplicate", [nl.Net.copy, copy.deepcopy])
def test_a_copy_is_a_working_net_of_its_own(duplicate):
    net = chain()
    twin = duplicate(net)
    twin["tanh"].set(size=2, name="narrow")
    assert twin.sizes()["narrow"] == 2
    assert twin.link("input -> narrow").target is twin["narrow"]
    assert repr(net) == repr(chain())


def test_removing_a_layer_removes_its_synapses_and_tells_observers():
    net, events = chain(), []
    net.observe(events.append)
    net.remove("tanh")
    assert [link.name for link in net.links] == ["tanh2 -> linear"]
    assert events == ["changed"]


def test_a_synapse_named_like_a_bias_cannot_share_its_weights():
    net = chain()

    def build():
        net.connect("input", "linear", nl.Full(name="tanh bias"))
        bound(net)

    with pytest.raises(ValueError, match="tanh bias"):
        build()


@pytest.mark.parametrize(
    ("mistake", "help"),
    [
        (lambda net: net.add(nl.Tanh), r"Tanh\(8\)"),
        (lambda net: net.add(8), r"Tanh\(8\)"),
        (lambda net: nl.Net([nl.Input(), nl.Linear()]), "layers such as"),
        (lambda net: net.add(nl.ReLU(2, name="tanh")), "already has"),
        (lambda net: net["tanh2"].set(name="tanh"), "already has"),
        (lambda net: net.connect("input", "tanh"), "already has"),
        (lambda net: net.connect("input", nl.ReLU(2)), "net.add"),
        (lambda net: net.connect("input", "linear", "full"), r"Full\(\)"),
        (lambda net: net.disconnect("input", "linear"), "No synapse"),
        (lambda net: net.link("input → tanh"), "input -> tanh"),
        (lambda net: net[1], "input, tanh"),
    ],
)
def test_a_refused_edit_leaves_the_net_as_it_was(mistake, help):
    net = chain()
    with pytest.raises(ValueError, match=help):
        mistake(net)
    assert repr(net) == repr(chain())


def test_a_very_deep_net_needs_no_recursion():
    exp = bound(nl.Net(nl.Input(), *(nl.Tanh(2) for _ in range(1100)), nl.Linear()))
    exp.step()
    assert len(exp.weights) == 2202
