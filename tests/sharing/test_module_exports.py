"""Nets with modules, tokens and text give the engine's answers in all three exports."""

import ast
import copy
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

import nblab as nl
from nblab.sharing.exports import readers
from tests.blocks import modules
from tests.blocks import test_array_functions as array_functions
from tests.sharing.exported import (
    NASTY,
    assert_agree,
    facts_of,
    module_of,
    session_of,
    small,
    trained,
)

RANDOM = np.random.default_rng(0)
SEQUENCES = RANDOM.normal(size=(40, 5, 4))
Y = SEQUENCES[:, -1, :2] + SEQUENCES[:, 0, 2:]
TOKENS = RANDOM.integers(7, size=(40, 5))
PADDED = np.where(np.arange(5) <= np.arange(40)[:, None] % 5, TOKENS, -1)
USUAL = {"choices", "steps first", "slices", "take", "stack", "one number", "any and all"}


@pytest.fixture
def agree(tmp_path):
    return partial(assert_agree, str(tmp_path / "net.onnx"))


def in_full(*values):
    return [pytest.param(each, marks=pytest.mark.full) for each in values]


def agree_on(agree, module, *shapes, varies=True):
    exp, inputs = modules.experiment(module, *shapes)
    rows = {f"x{number}": x for number, x in enumerate(inputs)}
    agree(exp, rows, varies=varies)


@pytest.mark.parametrize(
    "name", [*sorted(USUAL), *in_full(*sorted({*array_functions.CASES} - USUAL))]
)
def test_every_array_function(name, agree):
    module = array_functions.module_of(array_functions.CASES[name])
    agree_on(agree, module, (6, 19), varies=name != "a constant")


@pytest.mark.parametrize("seed", in_full(*range(20)))
def test_a_random_module(seed, agree):
    def mix(a, b, w):
        random, made = np.random.default_rng(seed), [b, a]
        for _ in range(8):
            made.append(array_functions.random_step(random, made[-1], made, w))
        return made[-1]

    agree_on(agree, array_functions.module_of(mix), (5, 3), (5, 3))


def test_any_number_of_rows_even_where_a_side_equals_a_traced_batch(agree):
    def case(x, w):
        start = np.broadcast_to(w(1, 3), (len(x), 1, 3))
        zeros = np.zeros((len(x) * 37, 1))
        wider = np.hstack([x.reshape(-1, 3), zeros]).reshape(-1, 37, 4)
        return np.concatenate([start, np.tanh(wider @ w(4, 3))], axis=1)

    exp, _ = modules.experiment(array_functions.module_of(case), (37, 3))
    for count in (1, 3, 37, 50):
        rows = {"x0": RANDOM.normal(size=(count, 37, 3))}
        agree(exp, rows, varies=count > 1)


PADDING_NETS = {
    "transformer": lambda: [nl.Positions(), nl.TransformerBlock(2), nl.StepPool()],
    "last step": lambda: [nl.LSTM(3), nl.Tanh(3)],
    "convolution": lambda: [nl.Convolution1D(3, dilation=2), nl.GELU(), nl.StepPool("max")],
    "waves": lambda: [nl.Positions(learned=False), nl.Attention(causal=True), nl.StepPool("first")],
}


@pytest.mark.parametrize("name", ["transformer", *in_full("last step", "convolution", "waves")])
def test_padded_tokens(name, agree):
    net = small(nl.Embedding(4), *PADDING_NETS[name](), nl.Softmax())
    exp = trained(net, nl.Data(PADDED, np.array([*"ab"] * 20)))
    agree(exp, PADDED)
    agree(exp, np.where(PADDED < 0, np.nan, PADDED))


def test_a_token_outside_the_table_gives_nan(agree):
    exp = trained(small(nl.Embedding(4), nl.Flatten(), nl.Linear()), nl.Data(TOKENS, Y))
    expected, rows = exp.predict(TOKENS).copy(), TOKENS.copy()
    rows[3, 1], expected[3] = 7, np.nan
    agree(exp, rows, expected)


@pytest.mark.parametrize("time", ["rows in order", "rows as sequences"])
def test_a_module_in_a_net_with_memory(time, agree):
    class Widen(nl.Module):
        def forward(self, x):
            return np.hstack([np.tanh(x @ self.weight("w", (3, 2))), np.ones((len(x), 1))])

    net = small(nl.Tanh(3), Widen(), nl.LayerNorm(), nl.Linear())
    net.connect(net.layers[2], context := net.add(nl.Context()), nl.Direct())
    net.connect(context, net.layers[1])
    x = SEQUENCES if time == "rows as sequences" else SEQUENCES[:, 0]
    agree(trained(net, nl.Data(x, Y)), x)


def test_layers_at_each_step_with_a_synapse_switched_off(agree):
    net = small(nl.Positions(), nl.Concat(), nl.Tanh(3), nl.Linear())
    net.connect(net.layers[1], side := net.add(nl.Sine(2)))
    net.connect(side, net.layers[2], nl.Direct(enabled=False))
    agree(trained(net, nl.Data(SEQUENCES, SEQUENCES[:, :, 0].cumsum(axis=1))), SEQUENCES)


def test_a_class_at_each_step(agree):
    exp = trained(small(nl.Embedding(4), nl.LSTM(3), nl.Softmax()), nl.Data(TOKENS, TOKENS % 3))
    path = agree(exp, TOKENS)
    assert session_of(path).get_outputs()[0].shape == ["rows", 5, 3]


@pytest.mark.parametrize("tokens", ["characters", *in_full("words")])
def test_a_language_model(tokens, tmp_path):
    text = nl.Text("\n".join(NASTY * 4), context=6, tokens=tokens)
    exp = trained(small(nl.Embedding(4), nl.Positions(), nl.Attention(2), nl.Softmax()), text)
    prompts, x = [*NASTY, "", "\n".join(NASTY)], exp.rows().x
    expected = exp.predict(prompts, probabilities=True)
    each_step = exp.forward(x).reshape(len(x), 6, -1)
    close = partial(np.testing.assert_allclose, atol=1e-5)

    source = module_of(nl.to_numpy(exp))
    close(source["predict"](prompts, probabilities=True), expected)
    close(source["forward"](x), each_step)
    assert source["predict"](prompts).tolist() == exp.predict(prompts).tolist()
    assert source["predict"](prompts[0]) == exp.predict(prompts[0])
    assert "SystemExit" not in {getattr(n, "id", "") for n in ast.walk(ast.parse(nl.to_numpy(exp)))}

    module = nl.to_torch(exp).requires_grad_(False)
    close(module(prompts), expected)
    close(module(prompts[0]), expected.iloc[0])
    close(module(torch.tensor(x).long()), each_step)

    nl.to_onnx(exp, path := str(tmp_path / "net.onnx"))
    facts = facts_of(session := session_of(path))
    assert facts["labels"] == module.labels == [*expected.columns]
    assert facts["vocabularies"] == module.vocabularies
    numbers, last = readers.prompts(prompts, facts["vocabularies"]["text"])
    close(session.run(None, {"x": numbers.astype(np.int64)})[0][range(len(last)), last], expected)
    if tokens == "characters":
        with pytest.raises(ValueError, match="'Z'.*never seen"):
            source["predict"]("sayZ")


@pytest.mark.filterwarnings("ignore:.*cut to their first")
def test_classifying_text(agree):
    words = ["Good", "bad", "it's", "don’t", "naïve", "film", "!", "\n", *NASTY[:2]]
    texts = [" ".join(RANDOM.choice(words, 2 + count % 4)) for count in range(40)]
    frame = pd.DataFrame({NASTY[4]: texts, "mood": ["Good" in text for text in texts]})
    exp = trained(
        small(nl.Embedding(4), nl.StepPool(), nl.Softmax()), nl.Data(frame, target="mood")
    )
    asked = [*texts, "", None, "GOOD unheard-of", " ".join(words * 3)]
    rows = pd.DataFrame({NASTY[4]: asked})
    agree(exp, rows)
    expected, module = exp.predict(rows, probabilities=True), nl.to_torch(exp).requires_grad_(False)
    predict = partial(module_of(nl.to_numpy(exp))["predict"], probabilities=True)
    tokens = torch.tensor(exp.prepared.preparation.inputs(rows))
    for answers in (predict(asked), module(asked), module(tokens)):
        np.testing.assert_allclose(answers, expected, atol=1e-5)


def test_pytorch_has_the_engines_gradients_and_keeps_state_fixed():
    net = small(nl.Attention(2), nl.BatchNorm(frozen=True), nl.StepPool(), nl.Linear())
    exp = trained(net, nl.Data(SEQUENCES, Y, scale=None), validation=0)
    module, gradients = nl.to_torch(exp), exp.gradients()
    (0.5 * (module(SEQUENCES) - torch.tensor(Y)).square().sum(1).mean()).backward()
    for name, parameter in zip(exp.weights, module.weights.values(), strict=True):
        assert parameter.requires_grad != name.startswith("batch"), name
        if parameter.requires_grad:
            np.testing.assert_allclose(parameter.grad, gradients[name], 1e-3, 1e-4, err_msg=name)


def test_a_module_with_a_deep_graph_can_be_copied_and_pickled():
    x = RANDOM.normal(size=(40, 100, 1))
    module = nl.to_torch(nl.Experiment(small(nl.LSTM(2), nl.Linear()), nl.Data(x, Y)))
    before = module(x)
    for twin in (copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        assert torch.equal(twin(x), before)


def test_noise_is_refused_by_name_unless_it_is_only_for_learning(agree):
    class Shaken(nl.Module):
        always = nl.Option(False, help="")

        def forward(self, x):
            return x + self.noise(x.shape) if self.learning or self.always else x

    data = nl.Data(SEQUENCES[:, 0], Y)
    agree(trained(small(Shaken(), nl.Linear()), data), SEQUENCES[:, 0])
    with pytest.raises(ValueError, match="shaken cannot be exported: it draws noise"):
        nl.to_numpy(nl.Experiment(small(Shaken(always=True), nl.Linear()), data))
