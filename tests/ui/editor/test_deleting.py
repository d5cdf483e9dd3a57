import pytest

import nblab as nl


def wires(net):
    return [(link.source.name, link.target.name) for link in net.links]


@pytest.mark.parametrize("gesture", ["delete", "cut"])
@pytest.mark.parametrize(
    ("gone", "left"),
    [
        (["relu"], [("input", "tanh"), ("tanh", "softmax")]),
        (["tanh", "relu"], [("input", "softmax")]),
    ],
)
def test_deleting_middle_layers_joins_their_neighbours(trained, gesture, gone, left):
    trained.editor.do(gesture, blocks=[f"layer:{name}" for name in gone])
    assert not trained.bench.problems
    assert wires(trained.experiment.net) == left


def test_deleting_a_layer_that_was_inserted_gives_the_net_as_it_was(labs):
    net = nl.Net(nl.Input(), nl.Tanh(3), nl.ReLU(2))
    net.connect("relu", net.add(nl.Concat()))
    net.connect("input", "concat")
    before, do = wires(net), labs(net).editor.do
    do("delete", blocks=do("add", kind="Dropout", onto="wire:tanh -> relu"))
    assert type(net.link("tanh -> relu").synapse) is nl.Full
    assert sorted(wires(net)) == sorted(before)
    order = [source for source, target in wires(net) if target == "concat"]
    do("delete", blocks=["layer:relu"])
    after = [source for source, target in wires(net) if target == "concat"]
    assert after == [name.replace("relu", "tanh") for name in order]


@pytest.mark.parametrize(
    ("gone", "left"),
    [
        ("sigmoid", ["context -> tanh", "input -> tanh", "tanh -> context", "tanh -> linear"]),
        ("context", ["input -> sigmoid", "input -> tanh", "sigmoid -> linear", "tanh -> linear"]),
    ],
)
def test_deleting_a_side_branch_or_a_way_back_adds_no_wire(labs, gone, left):
    net = nl.Net(nl.Input(), nl.Tanh(3), nl.Linear())
    net.connect("input", net.add(nl.Sigmoid(2)))
    net.connect("sigmoid", "linear")
    net.connect("tanh", net.add(nl.Context()))
    net.connect("context", "tanh")
    labs(net).editor.do("delete", blocks=[f"layer:{gone}"])
    assert sorted(link.name for link in net.links) == left


def test_wiring_two_wired_layers_selects_their_wire(trained):
    wire = trained.editor.do("connect", source="layer:tanh", target="layer:relu")
    assert wire == ["wire:tanh -> relu"]
    assert len(trained.bench.net.links) == 3
