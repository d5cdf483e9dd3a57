"""Blocks that remember, in both ways of seeing time, against the oracle and PyTorch."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import nblab as nl
from tests import oracle
from tests.oracle_runs import one_step


def looped(size, through, source, last=nl.Linear):
    net = nl.Net(nl.Input(), nl.Tanh(size), last(name="out"))
    net.connect(source, net.add(through), nl.Direct())
    net.connect(through, "tanh")
    return net


def fir(size):
    net = nl.Net(nl.Input())
    net.connect("input", net.add(nl.Tanh(size)), nl.Delayed(3))
    net.connect("tanh", net.add(nl.Linear()), nl.Delayed(2))
    return net


NETS = {
    "elman": lambda size: looped(size, nl.Context(), "tanh"),
    "jordan": lambda size: looped(size, nl.Context(beta=0.8, time_constant=0.3), "out"),
    "jordan softmax": lambda size: looped(size, nl.Context(), "out", nl.Softmax),
    "delayed loop": lambda size: looped(size, nl.Delay(taps=2), "tanh"),
    "delay": lambda size: nl.Net(nl.Input(), nl.Tanh(size), nl.Delay(taps=3), nl.Linear()),
    "context": lambda size: nl.Net(nl.Input(), nl.Tanh(size), nl.Context(), nl.Linear()),
    "fir": fir,
    "gru": lambda size: nl.Net(nl.Input(), nl.GRU(size), nl.Linear()),
    "two grus": lambda size: nl.Net(nl.Input(), nl.GRU(size), nl.GRU()),
}


@pytest.mark.parametrize("rows", [1, 7, 33])
@pytest.mark.parametrize("size", [1, 17])
@pytest.mark.parametrize("name", NETS)
def test_rows_in_order_match_the_oracle(name, size, rows):
    oracle.assert_matches(one_step(NETS[name](size), 3, 2, rows))


@pytest.mark.parametrize(("size", "rows"), [(7, 1), (33, 17), (7, 700)])
@pytest.mark.parametrize("name", NETS)
def test_rows_that_are_sequences_match_the_oracle(name, size, rows):
    oracle.assert_matches(one_step(NETS[name](size), (5, 3), 2, rows))


@pytest.mark.parametrize("name", NETS)
def test_memory_is_reset_between_sequences_and_warm_up_is_left_out(name):
    oracle.assert_matches(one_step(NETS[name](7), 3, 2, 22, sequences=6, warm_up=2))


@pytest.mark.parametrize("batch_size", [1, 5, 32, None])
@pytest.mark.parametrize("name", NETS)
def test_memory_is_carried_from_batch_to_batch(name, batch_size):
    exp = one_step(NETS[name](7), 3, 2, 300, optimizer=nl.SGD(0), batch_size=batch_size)
    exp.train(2)
    expected = oracle.loss(exp, oracle.as_float64(exp.weights), exp.prepared.train)
    np.testing.assert_allclose(exp.history["loss"], expected, rtol=1e-4)


def test_a_fir_net_has_its_whole_gradient_even_one_row_at_a_time():
    exp = one_step(fir(4), 2, 1, 40, optimizer=nl.SGD(1e-4), batch_size=1)
    before, gradients = exp.weights, exp.gradients()
    exp.train(1)
    for name, after in exp.weights.items():
        np.testing.assert_allclose((before[name] - after) / 40e-4, gradients[name], atol=0.02)


@pytest.mark.parametrize("name", NETS)
def test_feeding_rows_in_pieces_equals_predicting_them_at_once(name):
    exp = one_step(NETS[name](7), 3, 2, 50)
    x, answer = exp.prepared.train.x, {"probabilities": "softmax" in name}
    whole = exp.predict(x, **answer)
    for _ in range(2):
        pieces = [exp.feed(piece, **answer) for piece in np.split(x, [1, 2, 21, 22])]
        np.testing.assert_allclose(np.vstack(pieces), whole, atol=1e-5)
        exp.reset()


def test_the_gru_matches_pytorch():
    torch = pytest.importorskip("torch")
    exp = one_step(nl.Net(nl.Input(), nl.GRU()), (6, 5), 7, 9)
    exp.add_noise(0.2)
    rows, w = (
        exp.prepared.train,
        {n: torch.tensor(a, requires_grad=True) for n, a in exp.weights.items()},
    )
    gates, own = ("reset", "update", "new"), ("reset", "update", "recall")
    theirs = {
        "weight_ih_l0": torch.cat([w[f"input -> gru {gate}"].T for gate in gates]),
        "weight_hh_l0": torch.cat([w[f"gru {gate}"].T for gate in own]),
        "bias_ih_l0": torch.cat([w[f"gru {gate} bias"] for gate in gates]),
        "bias_hh_l0": torch.cat([torch.zeros(14), w["gru recall bias"]]),
    }
    gru = torch.nn.GRU(5, 7, batch_first=True)
    y = torch.func.functional_call(gru, theirs, torch.tensor(rows.x).reshape(9, 6, 5))[0][:, -1]
    (0.5 * ((y - torch.tensor(rows.y)) ** 2).sum(1).mean()).backward()
    np.testing.assert_allclose(exp.forward(rows.x), y.detach(), atol=1e-5)
    for name, gradient in exp.gradients().items():
        np.testing.assert_allclose(gradient, w[name].grad, atol=1e-5, err_msg=name)


@st.composite
def graphs(draw, size, depth=0):
    """Every layer has `size` units, so that any two may be joined, or may share weights."""
    net = nl.Net(nl.Input())
    kinds = [nl.Tanh, nl.Sigmoid, nl.Sine, nl.GRU, nl.Context, *([nl.Nested] * (depth < 2))]
    for _ in range(draw(st.integers(1, 3))):
        earlier, kind = net.layers, draw(st.sampled_from(kinds))
        layer = nl.Nested(draw(graphs(size, depth + 1))) if kind is nl.Nested else kind(size)
        twins = [e for e in earlier if type(e) is kind and getattr(e, "shares", 0) is None]
        if twins and draw(st.booleans()):
            layer = twins[0].copy()
            layer.shares = twins[0]
        net.add(layer)
        for source in dict.fromkeys([earlier[-1], draw(st.sampled_from(earlier))]):
            plain = [
                k
                for k in net.links
                if repr(k.synapse) == "Full()" and not isinstance(k.target, nl.GRU)
            ]
            synapses = [nl.Full(), nl.Delayed(2), nl.Full(enabled=source is earlier[-1])]
            if kind is not nl.GRU:
                synapses += [nl.Direct(), *(nl.Full(shares=link) for link in plain[:1])]
            synapse = nl.Direct() if kind is nl.Nested else draw(st.sampled_from(synapses))
            net.connect(source, layer, synapse)
    net.output = last = net.layers[-1]
    if draw(st.booleans()):
        memory = net.add(draw(st.sampled_from([nl.Context(), nl.Delay(taps=1)])).copy())
        target = draw(st.sampled_from(net.layers[1:-1]))
        assume(not isinstance(target, nl.Nested))
        net.connect(last, memory, nl.Direct())
        net.connect(memory, target, nl.Full())
    return net


@settings(max_examples=60)
@given(st.data(), st.sampled_from([2, 17]), st.sampled_from([1, 2, 9]), st.booleans())
def test_random_graphs_with_skips_loops_nesting_and_sharing(data, size, rows, sequences):
    net = nl.Net(nl.Input(), nl.Nested(data.draw(graphs(size))), nl.Linear())
    sequences = sequences and net.configure().flat.remembers
    oracle.assert_matches(one_step(net, (4, size) if sequences else size, 3, rows))
