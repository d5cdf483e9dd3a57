"""Convolution, pooling and dropout, against the oracle and PyTorch."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import nblab as nl
from tests import oracle
from tests.oracle_runs import one_step

small = st.integers(1, 3)


@settings(max_examples=60)
@given(
    st.tuples(small, st.integers(5, 13), st.integers(5, 13)),
    st.builds(
        nl.Convolution, st.sampled_from([1, 5, 7, 17]), st.integers(1, 4), small, st.integers(0, 4)
    ),
    st.builds(
        lambda kind, *sizes: kind(*sizes),
        st.sampled_from([nl.MaxPool, nl.AveragePool]),
        small,
        small,
    ),
    st.sampled_from([1, 7, 17, 33, 70]),
)
def test_any_window_matches_the_oracle(shape, convolution, pool, rows):
    first = nl.Convolution(2, 3, padding="same")
    net = nl.Net(nl.Input(shape), first, nl.Tanh(), convolution, pool, nl.Flatten(), nl.Linear())
    assume(not net.configure().contradictions)
    oracle.assert_matches(one_step(net, shape, 2, rows))


@pytest.mark.parametrize("rows", [3, 40])
def test_branches_of_images_are_summed_and_joined(rows):
    net = nl.Net(
        nl.Input(),
        nl.Convolution(3, padding=1),
        nl.Convolution(3, padding=1),
        nl.Concat(),
        nl.MaxPool(),
        nl.Linear(),
    )
    net.connect("convolution", "concat")
    net.connect("input", "concat")
    net.connect("convolution", pooled := net.add(nl.MaxPool(3)))
    net.connect(pooled, "linear")
    oracle.assert_matches(one_step(net, (2, 6, 6), 2, rows))


@pytest.mark.parametrize(("shape", "rows"), [((3, 1, 6, 6), 40), ((1, 6, 6), 21)])
def test_images_over_time_match_the_oracle(shape, rows):
    net = nl.Net(
        nl.Input(),
        nl.Convolution(2),
        nl.Tanh(),
        nl.Convolution(2),
        nl.MaxPool(),
        nl.GRU(3),
        nl.Linear(),
    )
    oracle.assert_matches(one_step(net, shape, 2, rows))


def test_convolution_and_pooling_match_pytorch():
    torch = pytest.importorskip("torch")
    f = torch.nn.functional
    net = nl.Net(
        *(nl.Input(), nl.Convolution(6, 5, padding=2), nl.ReLU(), nl.MaxPool(3, stride=2)),
        *(nl.Convolution(7, 3, stride=2, padding=1), nl.AveragePool(), nl.Flatten(), nl.Softmax()),
    )
    exp = one_step(net, (3, 19, 17), 4, 37)
    exp.add_noise(0.05)
    rows, w = (
        exp.prepared.train,
        {n: torch.tensor(a, requires_grad=True) for n, a in exp.weights.items()},
    )
    x = torch.tensor(rows.x).reshape(-1, 3, 19, 17)
    x = f.max_pool2d(
        f.conv2d(x, w["convolution filters"], w["convolution bias"], padding=2).relu(), 3, 2
    )
    x = f.avg_pool2d(f.conv2d(x, w["convolution2 filters"], w["convolution2 bias"], 2, 1), 2)
    z = x.flatten(1) @ w["flatten -> softmax"] + w["softmax bias"]
    f.cross_entropy(z, torch.tensor(rows.y)).backward()
    np.testing.assert_allclose(exp.forward(rows.x), z.softmax(1).detach(), atol=1e-5)
    for name, gradient in exp.gradients().items():
        np.testing.assert_allclose(gradient, w[name].grad, atol=2e-5, err_msg=name)


def test_channels_last_is_refused_rather_than_scrambled():
    with pytest.raises(ValueError, match="channels must come first"):
        one_step(nl.Net(nl.Input(), nl.Convolution(), nl.Linear()), (12, 12, 3), 1, 4)


def test_dropout_silences_its_share_afresh_each_step_and_only_while_learning():
    net = nl.Net(nl.Input(), nl.Dropout(0.25), nl.Linear(bias=False))
    data = nl.Data(np.ones((1, 4000)), np.ones(1), scale=None)
    exp, kept = nl.Experiment(net, data, optimizer=nl.SGD(1)), []
    for _ in range(2):
        exp.weights["dropout -> linear"] = 0
        exp.step()
        kept.append(exp.weights["dropout -> linear"][:, 0])
        assert set(kept[-1].tolist()) == {0, np.float32(1 / 0.75)}
        assert (kept[-1] == 0).mean() == pytest.approx(0.25, abs=0.03)
    assert abs(np.corrcoef(kept)[0, 1]) < 0.06
    assert exp.predict(np.ones((1, 4000))) == pytest.approx(kept[-1].sum(), rel=1e-4)


@pytest.mark.parametrize("rows", [1, 50, 3000])
def test_dropout_goes_backward_through_the_units_that_it_kept(rows):
    """With every hidden unit at 1, the bias's gradient is the next weights' times those weights."""
    net = nl.Net(nl.Input(), nl.Linear(20), nl.Dropout(), nl.Linear(name="out"))
    exp = one_step(net, 2, 1, rows)
    exp.weights.update({"input -> linear": 0, "linear bias": 1})
    before = exp.weights
    exp.step()
    moved = {name: before[name] - after for name, after in exp.weights.items()}
    expected = (moved["dropout -> out"] * before["dropout -> out"])[:, 0]
    assert expected.any()
    np.testing.assert_allclose(moved["linear bias"], expected, atol=1e-5)
