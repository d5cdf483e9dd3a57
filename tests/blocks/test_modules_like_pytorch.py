"""Each built-in module beside PyTorch's own, forward and backward, at awkward sizes."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import nblab as nl
from tests.blocks.modules import experiment


def leaves(exp):
    return {
        n: torch.tensor(w, dtype=torch.float64, requires_grad=True) for n, w in exp.weights.items()
    }


def assert_close(ours, theirs, what, least=1):
    theirs = theirs.detach().numpy()
    allowed = 2e-5 * max(least, abs(theirs).max())
    np.testing.assert_allclose(ours, theirs, 2e-4, allowed, err_msg=what)


def assert_like(theirs, module, *shapes, rows=7):
    """`theirs(w, *inputs)`, where `w` has the module's weights by their own names."""
    exp, inputs = experiment(module, *shapes, rows=rows)
    weights = leaves(exp)
    own = {name.partition(" ")[2]: array for name, array in weights.items()}
    lifted = [torch.tensor(x) + weights[f"lift{number} shift"] for number, x in enumerate(inputs)]
    y = theirs(own, *lifted).flatten(1)
    (0.5 * ((y - torch.tensor(exp.rows().y)) ** 2).sum(1).mean()).backward()
    assert_close(exp.forward(exp.rows().x), y, "outputs")
    # That of the keys' bias is a sum of large terms, which comes to exactly 0.
    steepest = max(float(each.grad.abs().max()) for each in weights.values())
    for name, gradient in exp.gradients().items():
        assert_close(gradient, weights[name].grad, name, least=steepest / 10)


@pytest.mark.parametrize("shape", [(2,), (37,), (5, 17), (3, 130)])
def test_layer_norm(shape):
    def theirs(w, x):
        return functional.layer_norm(x, shape[-1:], w["gain"], w["bias"])

    assert_like(theirs, nl.LayerNorm(), shape)


def attended(w, heads, x, source, **masks):
    names, by_step = ("query", "key", "value"), lambda each: each.transpose(0, 1)
    joined = torch.cat([w[n].T for n in names]), torch.cat([w[f"{n} bias"] for n in names])
    output = w["output"].T, w["output bias"]
    inputs = map(by_step, (x, source, source))
    y, _ = functional.multi_head_attention_forward(
        *inputs, x.shape[-1], heads, *joined, None, None, False, 0, *output, **masks
    )
    return by_step(y)


def later(steps):
    return torch.ones(steps, steps, dtype=torch.bool).triu(1)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("steps", "units", "heads"), [(7, 15, 3), (19, 34, 2), (70, 6, 6), (2, 70, 1)]
)
def test_attention(steps, units, heads, causal):
    def theirs(w, x):
        return attended(w, heads, x, x, attn_mask=later(steps) if causal else None)

    assert_like(theirs, nl.Attention(heads, causal), (steps, units))


def test_cross_attention():
    assert_like(lambda w, x, other: attended(w, 2, x, other), nl.Attention(2), (5, 10), (18, 10))


def fed_forward(w, x):
    return functional.gelu(x @ w["up"] + w["up bias"]) @ w["down"] + w["down bias"]


def test_feed_forward():
    assert_like(fed_forward, nl.FeedForward(3), (5, 11))


@pytest.mark.parametrize(("steps", "units", "size"), [(2, 1, 1), (9, 5, 7), (4, 18, 32)])
def test_lstm(steps, units, size):
    def theirs(w, x):
        given = {"weight_ih_l0": w["input"].T, "weight_hh_l0": w["recurrent"].T}
        given |= {"bias_ih_l0": w["bias"], "bias_hh_l0": torch.zeros_like(w["bias"])}
        return torch.func.functional_call(nn.LSTM(units, size, batch_first=True), given, x)[0]

    assert_like(theirs, nl.LSTM(size), (steps, units))


@pytest.mark.parametrize(
    ("options", "ends"),
    [
        ({"kernel": 3}, (1, 1)),
        ({"kernel": 4, "padding": "causal", "dilation": 2}, (6, 0)),
        ({"kernel": 2, "padding": "none", "stride": 3}, (0, 0)),
        ({"kernel": 1}, (0, 0)),
    ],
)
def test_convolution_along_a_sequence(options, ends):
    def theirs(w, x):
        spacing = {name: options.get(name, 1) for name in ("stride", "dilation")}
        padded = functional.pad(x.mT, ends)
        return functional.conv1d(padded, w["filters"].permute(2, 1, 0), w["bias"], **spacing).mT

    assert_like(theirs, nl.Convolution1D(18, **options), (11, 5))


@pytest.mark.parametrize(
    ("how", "theirs"),
    {
        "mean": lambda _, x: x.mean(1),
        "max": lambda _, x: x.amax(1),
        "first": lambda _, x: x[:, 0],
        "last": lambda _, x: x[:, -1],
    }.items(),
)
def test_pooling_over_steps(how, theirs):
    assert_like(theirs, nl.StepPool(how), (5, 19))


def test_the_product_of_layers():
    assert_like(lambda _, a, b, c: a * b * c, nl.Multiply(), (19,), (19,), (19,))


@pytest.mark.parametrize(("shape", "rows"), [((5,), 700), ((3, 19), 37), ((3, 5, 6), 21)])
def test_batch_norm_takes_the_whole_batch_and_keeps_running_averages(shape, rows):
    exp, [x] = experiment(nl.BatchNorm(), shape, rows=rows, optimizer=nl.SGD(0.01))
    exp.weights["batchnorm variance"] = 2
    w = leaves(exp)
    mean, variance = (w[f"batchnorm {name}"].detach() for name in ("mean", "variance"))
    learned = [w[name] for name in ("lift0 shift", "batchnorm gain", "batchnorm bias")]
    optimizer, target = torch.optim.SGD(learned, 0.01), torch.tensor(exp.rows().y)

    def theirs(training):
        given = (torch.tensor(x) + learned[0]).movedim(-1 if len(shape) == 2 else 1, 1)
        y = functional.batch_norm(given, mean, variance, *learned[1:], training)
        return y.movedim(1, -1 if len(shape) == 2 else 1).flatten(1)

    for _ in range(3):
        optimizer.zero_grad()
        (0.5 * ((theirs(True) - target) ** 2).sum(1).mean()).backward()
        optimizer.step()
    exp.train(3)
    for name, array in exp.weights.items():
        assert_close(array, w[name], name)
    assert_close(exp.forward(exp.rows().x), theirs(False), "outputs")


def decoded(weights, tokens, heads, layers, padding=None):
    """The transformer of the benchmarks, up to its last normalization."""

    def of(prefix):
        return {
            n.removeprefix(f"{prefix} "): w
            for n, w in weights.items()
            if n.startswith(f"{prefix} ")
        }

    def normed(name, x):
        return functional.layer_norm(x, x.shape[-1:], of(name)["gain"], of(name)["bias"])

    x = (
        functional.embedding(tokens.clamp(min=0), weights["embedding table"])
        + weights["positions table"]
    )
    masks = {"attn_mask": later(x.shape[1])} if padding is None else {"key_padding_mask": padding}
    for block in ["transformerblock", "transformerblock2"][:layers]:
        seen = normed(f"{block}/layernorm", x)
        x = x + attended(of(f"{block}/attention"), heads, seen, seen, **masks)
        x = x + fed_forward(of(f"{block}/feedforward"), normed(f"{block}/layernorm2", x))
    return normed("layernorm", x)


def transformer(units, heads, layers, *ending):
    blocks = [nl.TransformerBlock(heads) for _ in range(layers)]
    return nl.Net(nl.Input(), nl.Embedding(units), nl.Positions(), *blocks, nl.LayerNorm(), *ending)


@pytest.mark.parametrize(("context", "units", "batch"), [(7, 15, 5), (33, 48, 45)])
def test_a_language_model_trains_step_for_step_as_in_pytorch(context, units, batch):
    text = nl.Text(nl.texts.prose()[: 3 * batch * context + 1], context)
    settings = {"optimizer": nl.SGD(0.3, 0.5), "batch_size": batch, "shuffle": False}
    exp = nl.Experiment(transformer(units, 3, 2, nl.Softmax()), text, validation=0, **settings)
    w, (x, y) = leaves(exp), (torch.tensor(each).long() for each in (exp.rows().x, exp.rows().y))
    optimizer, losses = torch.optim.SGD(w.values(), 0.3, 0.5), []

    def loss(rows):
        logits = decoded(w, x[rows], 3, 2) @ w["layernorm -> softmax"] + w["softmax bias"]
        return functional.cross_entropy(logits.flatten(0, 1), y[rows].flatten())

    for start in range(0, len(x), batch):
        optimizer.zero_grad()
        losses.append(loss(slice(start, start + batch)))
        losses[-1].backward()
        optimizer.step()
    exp.train(1)
    for name, array in exp.weights.items():
        assert_close(array, w[name], name)
    assert_close(exp.history["loss"].iloc[0], sum(losses) / 3, "the epoch's loss")
    assert_close(exp.evaluate()["log_loss"], loss(slice(None)), "log loss")


def test_padding_is_neither_attended_to_nor_pooled():
    random = np.random.default_rng(0)
    x = np.where(
        np.arange(9) <= random.integers(9, size=(20, 1)), random.integers(6, size=(20, 9)), -1
    )
    net = transformer(10, 2, 1, nl.StepPool(), nl.Softmax())
    exp = nl.Experiment(net, nl.Data(x, np.arange(20) % 3), validation=0)
    w, real = leaves(exp), torch.tensor(x >= 0)
    steps = decoded(w, torch.tensor(x), 2, 1, padding=~real)
    pooled = torch.stack([row[own].mean(0) for row, own in zip(steps, real, strict=True)])
    logits = pooled @ w["steppool -> softmax"] + w["softmax bias"]
    functional.cross_entropy(logits, torch.arange(20) % 3).backward()
    assert_close(exp.predict(x, probabilities=True), logits.softmax(1), "probabilities")
    for name, gradient in exp.gradients().items():
        assert_close(gradient, w[name].grad, name)
