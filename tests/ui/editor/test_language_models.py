"""Modules and texts in the editor."""

import numpy as np
import pytest

import nblab as nl
from nblab.ui.editor import palette
from tests.ui.editor.looking import assert_same_weights, blocks, fields

KINDS = "Input", "Embedding", "Positions", "TransformerBlock", "LayerNorm", "Softmax"


@pytest.fixture
def built(labs, monkeypatch):
    monkeypatch.setitem(palette.TEXTS, "sorting", (lambda: nl.texts.sorting(60), 14, ""))
    lab, last = labs(), None
    lab.editor.do("add", kind="text:sorting")
    for kind in KINDS:
        [last] = lab.editor.do("add", kind=kind, onto=last)
    return lab


def shelf(title):
    return {i["label"] for s in palette.palette() if s["title"] == title for i in s["items"]}


def test_a_transformer_that_is_clicked_together_is_the_one_that_is_typed(built):
    net = nl.Net(*(getattr(nl, kind)() for kind in KINDS))
    typed = nl.Experiment(net, nl.Text(nl.texts.sorting(60), 14))
    assert repr(built.experiment.optimizer) == repr(typed.optimizer)
    for exp in (built.experiment, typed):
        exp.train(1)
    assert_same_weights(built.experiment.weights, typed.weights)
    assert blocks(built)["layer:transformerblock"]["detail"] == "14×32"


def test_an_embedding_grows_by_what_the_heads_can_share(built):
    for by, size in (1, 36), (-2, 28):
        built.editor.do("resize", blocks=["layer:embedding"], by=by)
        assert built.experiment.weights["embedding table"].shape == (12, size)
    built.editor.do("set_option", block="layer:transformerblock", name="heads", value="3")
    assert "3 heads cannot share 28" in blocks(built)["layer:transformerblock"]["wrong"][0]
    built.editor.do("resize", blocks=["layer:embedding"], by=1)
    assert built.experiment.weights["embedding table"].shape == (12, 30)


def test_a_transformer_block_opens(built):
    built.editor.do("step_into", block="layer:transformerblock")
    assert blocks(built)["layer:feedforward"]["detail"] == "14×32"
    assert fields(built, "layer:attention")["Heads"]["value"] == 4


def test_a_text_has_a_context_and_gives_way_to_a_table(built):
    assert "Target" not in fields(built, "data")
    built.editor.do("set_option", block="data", name="context", value="7")
    assert built.experiment.weights["positions table"].shape == (7, 32)
    built.editor.do("add", kind="sample:moons")
    assert not built.bench.setup.data.plugins


def test_a_saved_text_opens_as_a_text(built, labs):
    nl.save(built.experiment, "text.nblab")
    lab = labs("text.nblab", views=None)
    assert blocks(lab)["data"]["title"] == "Text"
    assert "Target" not in fields(lab, "data")
    assert lab.shown["Next token"].frame == nl.NextToken(built.experiment).frame


def test_every_module_can_be_added_and_has_a_form(built):
    assert shelf("Modules") >= {"Attention", "LSTM", "TransformerBlock", "BatchNorm"}
    for kind in shelf("Modules"):
        [block] = built.editor.do("add", kind=kind, onto="wire:layernorm -> softmax")
        assert "Name" in fields(built, block)
        built.editor.do("undo")
    assert not built.bench.problems


def test_a_users_module_has_its_shelf_and_its_mistake_is_on_its_block(trained):
    class Mixer(nl.Module):
        width = nl.Option(3)

        def forward(self, x):
            return np.tanh(x @ self.weight("w", (self.width, 4)))

    assert shelf("Your modules") == {"Mixer"}
    trained.editor.do("add", kind="Mixer", onto="wire:tanh -> relu")
    assert "return np.tanh(x @" in blocks(trained)["layer:mixer"]["wrong"][0]
    trained.editor.do("set_option", block="layer:mixer", name="width", value="5")
    assert trained.experiment.weights["mixer w"].shape == (5, 4)
