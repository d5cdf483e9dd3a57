"""What a module of your own gets: state, noise, extra losses, refusals, and what layers have."""

import copy

import numpy as np
import pytest

import nblab as nl
from nblab.kernels.cpu.simd.kernel import Kernel
from nblab.training.engine.precompile import all_code
from tests.blocks.modules import assert_like_numpy, experiment, on_numpy
from tests.training.making import assert_same_run


class SelfAttention(nl.Module):
    def forward(self, x):
        d = x.shape[-1]
        q, k, v = (x @ self.weight(name, (d, d)) for name in "qkv")
        return nl.softmax(q @ k.mT / d**0.5, axis=-1) @ v


class Sampling(nl.Module):
    spread = nl.Option(0.1, help="Of the noise.")

    def forward(self, x):
        self.add_loss(self.spread * x**2)
        seen = self.state("seen", ())
        self.set_state("seen", seen + len(x))
        return x + self.spread * self.noise(x.shape) if self.learning else x


def sequences(rows=60, steps=5, units=3):
    x = np.random.default_rng(0).normal(size=(rows, steps, units))
    return x, np.where(x[:, :, 0].max(axis=1) > 1, "spike", "calm")


def on_moons(*layers, **settings):
    net = nl.Net(nl.Input(), nl.Tanh(8), *layers, nl.Softmax())
    return nl.Experiment(net, nl.samples.moons(), **settings)


def test_the_attention_of_the_manual_is_right_and_learns():
    assert_like_numpy(SelfAttention(), (5, 7))
    net = nl.Net(nl.Input(), nl.Linear(8), SelfAttention(), nl.StepPool(), nl.Softmax())
    exp = nl.Experiment(net, nl.Data(*sequences(600)))
    exp.train(30)
    assert exp.weights["input -> linear"].shape == (3, 8)  # It acts on each step.
    assert exp.weights["selfattention q"].shape == (8, 8)
    assert exp.probe("selfattention").activations("validation").shape == (120, 5, 8)
    assert exp.evaluate()["accuracy"] > 0.9


def test_an_image_is_not_taken_for_a_sequence_because_of_a_normalization():
    net = nl.Net(nl.Input(), nl.Linear(8), nl.BatchNorm(), nl.ReLU(), nl.Softmax())
    exp = nl.Experiment(net, nl.Data(*sequences()))
    assert exp.weights["input -> linear"].shape == (15, 8)
    assert "batchnorm -> relu" not in exp.weights


@pytest.mark.parametrize(
    "term", [lambda x, w: x**2, lambda x, w: (x @ w).mean(), lambda x, w: (w**2).sum()]
)
def test_an_extra_loss_is_derived_and_counted(term):
    class Penalized(nl.Module):
        def forward(self, x):
            w = self.weight("w", (7, 3))
            self.add_loss(term(x, w))
            return x @ w

    assert_like_numpy(Penalized(), (7,), rows=300)
    exp, inputs = experiment(Penalized(), (7,), rows=700, optimizer=nl.SGD(0))
    exp.train(1)
    assert exp.latest["loss"] == pytest.approx(on_numpy(exp, inputs, exp.weights)[1], 1e-5)


def test_state_changes_only_while_learning_and_never_when_frozen():
    exp = on_moons(Sampling(), Sampling(frozen=True))
    exp.train(2)
    exp.evaluate(), exp.gradients()
    assert [exp.weights[f"{name} seen"].item() for name in ("sampling", "sampling2")] == [640, 0]


def test_noise_is_normal_new_at_each_step_and_the_same_however_the_rows_are_cut():
    class Noisy(nl.Module):
        def forward(self, x):
            first, second = self.noise(x.shape), self.noise(x.shape)
            return self.weight("w", 4) * np.stack(
                [first, first**2, first**4, first * second], -1
            ).mean(1)

    def moments(rows):
        """With targets of 1 and a rate of 1, a step from 0 sets the weights to the means."""
        data = nl.Data(np.zeros((rows, 200)), np.ones((rows, 4)), scale=None)
        settings = {"optimizer": nl.SGD(1), "batch_size": None, "validation": 0}
        exp, found = nl.Experiment(nl.Net(nl.Input(), Noisy()), data, **settings), []
        for _ in range(2):
            exp.step()
            found.append(exp.weights["noisy w"])
            exp.weights["noisy w"] = 0
        return found

    first, second = moments(3000)  # In several passes, each in shards.
    np.testing.assert_allclose(first, [0, 1, 3, 0], atol=0.04)
    assert abs(first[[0, 3]]).max() < 0.005  # It would not be, if the shards drew alike.
    assert not np.array_equal(first, second)


def test_a_run_with_state_and_noise_is_cut_saved_and_rewound_to_the_same_bits(tmp_path):
    whole, cut = on_moons(Sampling(), nl.BatchNorm()), on_moons(Sampling(), nl.BatchNorm())
    whole.train(4)
    cut.step(13)
    nl.save(cut, tmp_path / "cut.nblab")
    with pytest.raises(ValueError, match="trust=True"):
        nl.load(tmp_path / "cut.nblab")
    cut = nl.load(tmp_path / "cut.nblab", trust=True)
    cut.train(5)
    cut.rewind(4)
    assert_same_run(whole, cut)
    assert_same_run(whole, copy.deepcopy(cut))


def test_a_population_member_is_the_run_that_it_would_be_alone():
    population = nl.Population(on_moons(nl.LayerNorm(), nl.FeedForward()), seeds=3)
    population.train(3)
    member = population[2]
    alone = on_moons(nl.LayerNorm(), nl.FeedForward(), seed=member.seed, data_seed=member.data_seed)
    alone.train(3)
    np.testing.assert_array_equal(alone.weights["feedforward up"], member.weights["feedforward up"])


def test_an_option_can_be_changed_and_resizing_keeps_the_weights():
    exp = on_moons(nl.FeedForward(2))
    exp.train(2)
    before = exp.weights["feedforward up"]
    exp.net["tanh"].size, exp.net["feedforward"].widen = 11, 3
    np.testing.assert_array_equal(exp.weights["feedforward up"][:8, :16], before)
    assert exp.weights["feedforward up"].shape == (11, 33)


def test_shared_weights_get_both_gradients_and_frozen_ones_stay():
    shared = on_moons(nl.FeedForward(name="a"), nl.FeedForward(name="b", shares="a"))
    apart = on_moons(nl.FeedForward(name="a"), nl.FeedForward(name="b", frozen=True))
    apart.weights.update(
        {
            n: shared.weights[n.replace("b ", "a ", n.startswith("b ") and ">" not in n)]
            for n in apart.weights
        }
    )
    both, each = shared.gradients(), apart.gradients()
    np.testing.assert_allclose(both["a up"], each["a up"] + each["b up"], atol=1e-6)
    apart.train(1)
    np.testing.assert_array_equal(apart.weights["b up"], shared.weights["a up"])
    assert not np.array_equal(apart.weights["a up"], shared.weights["a up"])


@pytest.mark.parametrize("before", [[], [nl.LayerNorm()], [nl.Tanh(8)]])
def test_a_step_round_a_residual_sum_follows_the_gradient(before):
    exp = on_moons(*before, nl.FeedForward(), nl.Add(), optimizer=nl.SGD(1), batch_size=None)
    exp.net.connect("tanh", "add")
    weights, gradients = exp.weights, exp.gradients()  # These share no memory between layers.
    exp.step()
    for name, array in exp.weights.items():
        np.testing.assert_allclose(weights[name] - array, gradients[name], atol=1e-6)


def test_a_module_can_use_others_as_its_parts():
    class Twice(nl.Module):
        def forward(self, x):
            return nl.LayerNorm()(nl.FeedForward()(nl.LayerNorm()(x)))

    own, plain = on_moons(Twice()), on_moons(nl.LayerNorm(), nl.FeedForward(), nl.LayerNorm())
    plain.train(1)
    own.weights.update(dict(zip(own.weights, plain.weights.values(), strict=True)))
    assert "twice layernorm2 gain" in own.weights
    assert own.evaluate() == pytest.approx(plain.evaluate())


@pytest.mark.parametrize("in_rows", [False, True])
def test_in_a_loop_with_memory_it_is_derived_through_time(in_rows):
    class Squash(nl.Module):
        def forward(self, x):
            return np.tanh(x + self.weight("bias", x.shape[-1]))

    def elman(*middle):
        net = nl.Net(nl.Input(), nl.Linear(6, bias=False), *middle)
        net.connect("squash", net.add(nl.Linear(name="out")))
        net.connect("squash", net.add(nl.Context()))
        net.connect("context", "linear")
        x = sequences()[0][:, 0] if in_rows else sequences()[0]
        return nl.Experiment(net, nl.Data(x, np.arange(60.0) % 7), optimizer=nl.SGD(0.05))

    ours, theirs = elman(Squash()), elman(nl.Tanh(6, name="squash"))
    theirs.net.disconnect("linear", "squash")
    theirs.net.connect("linear", "squash", nl.Direct())
    theirs.weights.update(ours.weights)
    for exp in (ours, theirs):
        exp.train(2)
    for name, array in ours.weights.items():
        np.testing.assert_allclose(array, theirs.weights[name], atol=1e-5)


def test_a_sequence_has_an_answer_at_every_step_or_at_its_last():
    x, _ = sequences(500, 6, 1)
    net = nl.Net(nl.Input(), nl.LSTM(12), nl.Linear())
    sums = nl.Experiment(net, nl.Data(x, x.cumsum(axis=1)))
    last = nl.Experiment(net, nl.Data(x, x.sum(axis=(1, 2))))
    signs = nl.Experiment(net.derive(linear=nl.Softmax()), nl.Data(x, (x[..., 0] > 0) * 2))
    for exp in (sums, last, signs):
        exp.train(25)
    assert sums.weights["lstm -> linear"].shape == last.weights["lstm -> linear"].shape == (12, 1)
    assert min(sums.evaluate()["r2"], last.evaluate()["r2"]) > 0.9
    assert (signs.predict(x) == (x[..., 0] > 0) * 2).mean() > 0.97
    assert signs.predict(x[:2], probabilities=True).shape == (2, 6, 3)


def test_a_flattened_sequence_keeps_its_steps_in_order():
    x, y = sequences()
    net = nl.Net(nl.Input(), nl.Positions(), nl.Flatten(), nl.Softmax())
    exp = nl.Experiment(net, nl.Data(x, y, scale=None), validation=0)
    expected = (x + exp.weights["positions table"]).reshape(60, 15)
    np.testing.assert_allclose(exp.probe("flatten").activations(), expected, atol=1e-6)


def test_resizing_and_rewiring_need_no_kernel_that_is_not_compiled_ahead(monkeypatch):
    used, address = set(), Kernel.address
    monkeypatch.setattr(Kernel, "address", lambda k, v: (used.add(k.code.name), address(k, v))[1])
    for units, heads, context, batch in [
        (8, 1, 3, 1),
        (30, 5, 17, 9),
        (16, 4, 16, 16),
        (48, 3, 48, 2),
    ]:
        layers = nl.Embedding(units), nl.Positions(), nl.TransformerBlock(heads, dropout=0.1)
        more = (
            nl.Convolution1D(units),
            nl.GELU(),
            nl.LSTM(units + heads),
            nl.LayerNorm(frozen=heads > 3),
        )
        text = nl.Text(nl.texts.prose()[:2000], context)
        exp = nl.Experiment(
            nl.Net(nl.Input(), *layers, *more, nl.Softmax()), text, batch_size=batch
        )
        exp.step(2)
        exp.generate("e", 1)
    assert not used - {code.name for code in all_code()}


def test_a_gpu_is_refused_with_the_layers_name():
    with pytest.raises(ValueError, match="cannot run on a GPU yet, and this net has layernorm"):
        on_moons(nl.LayerNorm(), device="cuda")


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda m, x: x @ m.weight("w", (5, 2)), r"\(batch, 8\) and \(5, 2\) cannot be multiplied"),
        (lambda m, x: x + m.weight("w", 5), r"\(batch, 8\) and \(5,\) cannot be broadcast"),
        (lambda m, x: x.reshape(len(x), 3, -1), "cannot be reshaped"),
        (lambda m, x: np.sort(x), "sort is not among the functions"),
        (lambda m, x: x.view(-1, 2), "an array has no view"),
        (lambda m, x: x if x.sum() > 0 else -x, r"Use np.where"),
        (lambda m, x: np.array([x, x]), "np.stack"),
        (lambda m, x: x[x > 0], "mask"),
        (lambda m, x: x[:, 8], "has no index 8"),
        (lambda m, x: x.sum(axis=2), "axis 2 is out of bounds"),
        (lambda m, x: x.sum(dim=1), "unexpected keyword argument 'dim'"),
        (lambda m, x: x * m.weight("w", 8, init="glorot"), "init must be one of 'xavier'"),
        (lambda m, x: m.weight("w", 8) * m.weight("w", 1) * x, "the name 'w' is taken"),
        (lambda m, x: x * undefined, "NameError"),  # noqa: F821
    ],
)
def test_a_slip_is_refused_at_its_own_line(forward, message):
    wrong = type("Wrong", (nl.Module,), {"forward": forward})
    line = f"at line {forward.__code__.co_firstlineno}, `.*lambda m, x.*`"
    with pytest.raises(ValueError, match=rf"wrong cannot take \(batch, 8\): {line}, .*{message}"):
        on_moons(wrong())


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda m, x: None, "must return one array"),
        (lambda m, x: x.T, "batch axis first"),
        (lambda m, x, y: x, "cannot take 1 input"),
        (lambda m, x: x - x.mean(axis=0), "depends on the other rows"),
        (lambda m, x: x - x.max(), "depends on the other rows"),
        (lambda m, x: x[::-1], "depends on the other rows"),
        (lambda m, x: x / len(x), "depends on the other rows"),
        (lambda m, x: nl.softmax(x @ x.T) @ x, "must be the same|depends on the other rows"),
        (lambda m, x: x + np.random.default_rng().normal(size=8), "use self.noise"),
        (lambda m, x: x[:, :4] if m.learning else x, "must be the same in every call"),
    ],
)
def test_what_would_give_wrong_answers_is_refused(forward, message):
    with pytest.raises(ValueError, match=message):
        on_moons(type("Wrong", (nl.Module,), {"forward": forward})())


def test_a_class_that_cannot_work_is_refused_as_it_is_defined():
    with pytest.raises(ValueError, match="needs a method forward"):
        type("Empty", (nl.Module,), {})
    with pytest.raises(ValueError, match="must not have an __init__"):
        type(
            "AsInTorch", (nl.Module,), {"__init__": lambda self: None, "forward": lambda self, x: x}
        )


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ((nl.Attention(2),), "2 heads cannot share 3 units"),
        ((nl.StepPool(), nl.LSTM()), "it needs a sequence"),
        ((nl.Embedding(),), "Tokens are whole numbers"),
        ((nl.LSTM(), nl.GRU(3)), "it needs a sequence|Use LSTM in place of GRU"),
    ],
)
def test_a_net_that_does_not_fit_says_what_to_do(layers, message):
    with pytest.raises(ValueError, match=message):
        nl.Experiment(nl.Net(nl.Input(), *layers, nl.Softmax()), nl.Data(*sequences()))
