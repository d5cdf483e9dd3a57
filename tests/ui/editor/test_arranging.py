import itertools

import pytest

import nblab as nl
from tests.ui.editor.looking import blocks

BOXES = {"layer:input": (0, 0, 110, 50), "layer:tanh": (130, 70, 110, 50)}
BOXES["layer:relu"] = (600, 20, 110, 50)


def places(lab, keys):
    return [(blocks(lab)[key]["x"], blocks(lab)[key]["y"]) for key in keys]


def test_arranging_is_kept_with_the_net_and_stays_out_of_the_journal(trained):
    do, exp = trained.editor.do, trained.experiment
    [label] = do("add", kind="extra:Label", onto="layer:tanh")
    do("set_option", block=label, name="text", value="<b>hidden</b>")
    do("set_option", block=label, name="colour", value="pink")
    (x, y), (label_x, label_y) = places(trained, ["layer:tanh", label])
    do("move", places={"layer:tanh": (x + 30, y + 200)})
    assert places(trained, [label]) == [(label_x + 30, label_y + 200)]
    do("group", blocks=["layer:tanh", "layer:relu"])
    assert not exp.journal
    nl.save(exp, "kept.nblab")
    reopened = nl.Lab(nl.load("kept.nblab"), views=[])
    assert reopened.editor.widget.scene == trained.editor.widget.scene | {"undo": None}
    reopened.close()


@pytest.mark.parametrize(
    ("gesture", "values", "expected"),
    [
        ("align", {"edge": "left"}, [(0, 0), (0, 70), (0, 20)]),
        ("align", {"edge": "bottom"}, [(0, 70), (130, 70), (600, 70)]),
        ("align", {"edge": "middle"}, [(0, 35), (130, 35), (600, 35)]),
        ("distribute", {"across": True}, [(0, 0), (300, 70), (600, 20)]),
        ("distribute", {"across": False}, [(0, 0), (130, 70), (600, 35)]),
    ],
)
def test_align_and_distribute(trained, gesture, values, expected):
    trained.editor.do(gesture, boxes=BOXES, **values)
    assert places(trained, BOXES) == expected


def test_front_back_group_and_ungroup(trained):
    do = trained.editor.do
    do("bring_to_front", blocks=["layer:input"])
    do("send_to_back", blocks=["teacher"])
    order = [block["id"] for block in trained.editor.widget.scene["blocks"]]
    assert (order[0], order[-1]) == ("teacher", "layer:input")
    do("group", blocks=["layer:tanh", "layer:relu", "data"])
    do("delete", blocks=["layer:relu"])
    assert trained.editor.widget.scene["groups"] == [["layer:tanh", "data"]]
    do("ungroup", blocks=["data"])
    assert trained.editor.widget.scene["groups"] == []


def test_the_automatic_layout_runs_left_to_right_and_covers_nothing(labs):
    net = nl.Net(nl.Input(), nl.Tanh(3), nl.Softmax())
    net.connect("tanh", net.add(nl.Context()))
    net.connect("context", "tanh")
    exp = nl.Experiment(net, nl.samples.moons(60) | nl.Normalizer() | nl.Noise())
    for number in range(5):
        exp.use(nl.StopAtError(name=str(number)))
    lab = labs(exp)
    every = [block["id"] for block in lab.editor.widget.scene["blocks"]]
    lab.editor.do("move", places=dict.fromkeys(every, (5, 5)))
    lab.editor.do("tidy_up")
    for (a, b), (c, d) in itertools.combinations(places(lab, every), 2):
        assert abs(a - c) >= 110 or abs(b - d) >= 50
    first, hidden, context, last = (
        x for x, _ in places(lab, [f"layer:{n}" for n in ("input", "tanh", "context", "softmax")])
    )
    assert first < hidden == context < last


@pytest.mark.parametrize(
    "drawing",
    [
        {"places": {"layer:tanh": [1, "2"], "layer:input": [float("nan"), 0]}, "order": 3},
        {"places": [], "groups": [1, ["a", 2]], "extras": {"extra:1": {"kind": "Net"}, "x": 3}},
        {"extras": {"extra:1": {"kind": "Label", "options": {"colour": "url(x)"}}}},
    ],
)
def test_a_drawing_that_makes_no_sense_is_passed_over(labs, drawing):
    plain, odd = (nl.Net(nl.Input(), nl.Tanh(3)) for _ in range(2))
    odd.drawing = drawing
    assert blocks(labs(odd)) == blocks(labs(plain))
