"""The hand-written kernels against NumPy, and what fusing may and may not join."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.kernels.gpu import gpu_device, product_launches
from nblab.kernels.gpu.cuda_terms import DeviceMatrix
from nblab.kernels.gpu.gpu_device import Gpu
from nblab.kernels.memory import ParameterStore
from nblab.kernels.tape import ADD, COPY, Traits

with_a_card = settings(suppress_health_check=list(HealthCheck))


def played(record):
    """`record(tape, matrix)` makes matrices from arrays, and returns those to read afterwards."""
    gpu, wanted = Gpu(Traits(units=1)), []

    def on(tape):
        def matrix(values, by_column=False):
            made = tape.arena.matrix(*values.shape, by_column=by_column)
            gpu.write(made, values)
            return made

        wanted.extend(record(tape, matrix))

    gpu.program(ParameterStore(gpu, [], [], []), 1, on).play()
    return [gpu.read(matrix) for matrix in wanted]


@pytest.mark.parametrize("turned", [(0, 0, 0, 0), (0, 1, 1, 0), (1, 0, 1, 1)])
@pytest.mark.parametrize("tile", product_launches.TILES, ids=str)
def test_products(card, monkeypatch, tile, turned):
    monkeypatch.setattr(product_launches, "tile_for", lambda *_: tile)
    random, skip = np.random.default_rng(0), turned[3]  # Skipping a column spoils the alignment.
    for rows, columns, depth in [(1, 1, 1), (3, 5, 2), (133, 67, 131), (1, 70, 9), (70, 1, 300)]:
        shapes = (rows, columns), (rows, depth + skip + 1), (depth, columns)
        old, a, b = (random.standard_normal(shape, np.float32) for shape in shapes)

        def record(tape, matrix, arrays=(old, a, b)):
            out, left, right = map(matrix, arrays, turned)
            tape.product(out, left[:, skip:-1], right, add=True)
            return [out]

        expected = old + a[:, skip:-1].astype(float) @ b
        np.testing.assert_allclose(played(record)[0], expected, rtol=0, atol=2e-6 * depth)


@with_a_card
@given(st.lists(st.tuples(st.booleans(), *[st.integers(0, 5)] * 2), min_size=1, max_size=5))
def test_fusing_and_overlapping_keep_the_meaning_of_a_tape(card, moves):
    """Each move copies or adds two rows to two others, which may straddle an earlier move's."""
    moves = [(add, source, out) for add, source, out in moves if abs(source - out) > 1]
    start = np.random.default_rng(0).standard_normal((7, 300), np.float32)
    expected = start.copy()
    for add, source, out in moves:
        expected[out : out + 2] = expected[source : source + 2] + add * expected[out : out + 2]

    def record(tape, matrix):
        whole = matrix(start)
        for add, source, out in moves:
            tape.apply(ADD if add else COPY, x=whole[source : source + 2], y=whole[out : out + 2])
        return [whole]

    np.testing.assert_array_equal(played(record)[0], expected)


@with_a_card
@given(st.integers(2, 700), st.integers(0, 2**40))
def test_the_card_shuffles_as_the_processor_does(card, rows, seed):
    x, orders = np.linspace(0, 1, rows)[:, None], []
    for name in ("cpu", "cuda"):
        net, data = nl.Net(nl.Input(), nl.Linear()), nl.Data(x, x, scale=None)
        exp = nl.Experiment(net, data, validation=0, seed=seed, device=name)
        exp.step()
        orders.append(exp.trainer.engine.loader._received("order")[:rows])
    assert sorted(orders[1]) == list(range(rows))
    np.testing.assert_array_equal(*orders)


def test_a_step_of_a_classifier_is_a_few_kernels(stand_in, monkeypatch):
    counts, fused = [], gpu_device.fused
    net = nl.Net(nl.Input(), nl.ReLU(8), nl.Softmax())
    exp = nl.Experiment(net, nl.Data(np.eye(6), np.arange(6) % 3), device="cuda")
    monkeypatch.setattr(
        gpu_device, "fused", lambda s: counts.append(len(found := fused(s))) or found
    )
    exp.step()
    assert 0 < counts[0] <= 9


def test_a_matrix_beyond_32_bits_is_refused():
    class Vast:
        shape, strides = (50_000, 50_000), (200_000, 4)
        data = type("Pointer", (), {"ptr": 256})

    with pytest.raises(ValueError, match="at most .* numbers, not 2,500,000,000"):
        DeviceMatrix.of(Vast)
