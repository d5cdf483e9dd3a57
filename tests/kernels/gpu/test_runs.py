"""A run on a GPU keeps the promises of one on the CPU."""

import ctypes
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import nblab as nl
from nblab.kernels.gpu import card as cards
from tests.kernels.gpu.twins import DEVICES, assert_alike, assert_runs_alike
from tests.training.making import assert_same_run, classification, flat, regression, table


def both(make, act):
    pair = [make(device=name) for name in DEVICES]
    for exp in pair:
        act(exp)
    assert_runs_alike(*pair)
    return pair


def small(data, **settings):
    return nl.Experiment(nl.Net(nl.Input(), nl.Tanh(7), nl.Linear()), data, **settings)


def test_the_same_seed_gives_the_same_bits_however_the_run_is_cut(card):
    whole, cut, other = (classification(device="cuda", seed=seed) for seed in (1, 1, 2))
    whole.train(3)
    other.train(3)
    cut.step(4)
    cut.evaluate()
    cut.gradients()
    cut.train(1)
    cut.start(2)
    cut.wait()
    assert_same_run(whole, cut)
    assert not np.allclose(flat(whole.weights), flat(other.weights))


def test_rewinding_and_going_on_gives_the_same_bits(card):
    exp, calm = (classification(batch_size=40, device="cuda") for _ in range(2))
    exp.train(4)
    exp.rewind(2)
    exp.train(1)
    calm.train(3)
    assert_same_run(exp, calm)
    assert exp.predictor.model.device.name == "cuda"


def test_knobs_edits_and_plugins(card):
    def act(exp):
        exp.use(nl.LinearAnnealing(learning_rate=(0.01, 0.001), epochs=3))
        exp.step(5)
        exp.batch_size, exp.momentum = 20, 0.5
        exp.add_noise(0.1)
        exp.train(2)
        exp.net["tanh"].size = 9
        exp.training_rows = 40
        exp.train(2)

    cpu, gpu = both(classification, act)
    assert_alike(gpu.evaluate(), cpu.evaluate())


def test_early_stopping_restores_the_best_weights(card):
    def act(exp):
        exp.use(nl.EarlyStopping(2))
        exp.train(100)

    _, gpu = both(
        lambda device: regression(30, validation=0.5, optimizer=nl.SGD(0.2), device=device), act
    )
    assert gpu.epoch < 100
    assert gpu.evaluate()["rmse"] == pytest.approx(gpu.history["validation_error"].min(), rel=1e-5)


def test_divergence_keeps_the_last_finite_weights(card):
    exp = regression(optimizer=nl.SGD(1e4), device="cuda")
    with pytest.raises(nl.DivergenceError, match="learning rate"):
        exp.train(50)
    assert exp.steps > 0
    assert np.isfinite(flat(exp.weights)).all()
    exp.learning_rate = 0.01
    exp.randomize()
    exp.train(2)
    assert np.isfinite(exp.history["error"].iloc[-1])


def test_errors_in_the_targets_own_units(card):
    x, y, _ = table()
    data = nl.Data(x, y) | nl.Log(columns=["y"])

    def act(exp):
        exp.step(1)
        exp.batch_size = 10
        exp.train(2)

    cpu, _ = both(lambda device: small(data, device=device), act)
    assert cpu.prepared.preparation.target_scale is None


def test_streams(card):
    x, y, _ = table(300)
    both(lambda device: small(nl.Stream(x, y), device=device), lambda exp: exp.train(2))


def test_shuffled_sequences_with_a_warm_up(card):
    x, y, _ = table(40)
    data = nl.Data(x, y, sequences=np.repeat(np.arange(5), [4, 12, 7, 9, 8]))
    net = nl.Net(nl.Input(), nl.Tanh(3), nl.Delay(taps=2), nl.Linear())
    settings = {"shuffle": True, "batch_size": 6, "validation": 0.3}
    pair = both(
        lambda device: nl.Experiment(net, data, device=device, **settings), lambda e: e.train(3)
    )
    cpu, gpu = (np.concatenate([exp.feed(x[:3]), exp.feed(x[3:9])]) for exp in pair)
    assert_alike(gpu, cpu)


def test_a_batch_of_several_passes(card, monkeypatch):
    monkeypatch.setattr("nblab.kernels.gpu.gpu_device._MOST_ROWS", 16)
    both(lambda device: classification(batch_size=40, device=device), lambda exp: exp.train(2))


def test_nothing_is_sent_while_it_trains(stand_in):
    exp = classification(2000, batch_size=500, device="cuda")
    exp.train(1)
    before = stand_in.cupy.sent
    exp.learning_rate = 0.02
    exp.train(2)
    assert stand_in.cupy.sent == before
    exp.validating = False
    assert stand_in.cupy.sent - before < exp.prepared.train.x.nbytes


def test_a_net_too_large_for_the_card_loses_nothing(card, request):
    exp, calm = (regression(device="cuda") for _ in range(2))
    exp.step(3)
    pool = card.cupy.get_default_memory_pool()
    request.addfinalizer(lambda: pool.set_limit(0))
    pool.free_all_blocks()
    pool.set_limit(pool.total_bytes() + 10**8)
    exp.net = nl.Net(nl.Input(), nl.Tanh(5000), nl.Tanh(5000), nl.Linear())
    with pytest.raises(MemoryError, match="no room for 40.* MB more.*Nothing is lost"):
        exp.train(1)
    exp.net = calm.net
    exp.train(2)
    calm.train(2)
    assert_same_run(exp, calm)


def test_rows_too_many_for_the_card_leave_the_run_on_the_processor(stand_in):
    exp, calm = (regression(30_000, batch_size=1000) for _ in range(2))
    exp.step(3)
    stand_in.cupy.room = 200_000
    with pytest.raises(ValueError, match="no room.*Stream"):
        exp.device = "cuda"
    exp.train(2)
    calm.train(2)
    assert exp.device == "cpu"
    assert_runs_alike(calm, exp)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_card_that_fills_up_during_a_run_loses_nothing(stand_in, streamed):
    x, y, _ = table(300)
    data = (nl.Stream if streamed else nl.Data)(x, y)
    exp, calm = (small(data, device="cuda") for _ in range(2))
    exp.step(0 if streamed else 2)
    room, stand_in.cupy.room = stand_in.cupy.room, 100
    with pytest.raises(ValueError, match="no room"):
        exp.train(2)
    stand_in.cupy.room = room
    exp.train(2)
    calm.train(2)
    assert_same_run(exp, calm)


def test_a_failure_of_the_driver_is_reported(stand_in):
    exp = regression(device="cuda")
    ctypes.c_int.in_dll(stand_in.cupy.driver, "failure").value = 700
    with pytest.raises(RuntimeError, match=r"The GPU failed: .* \(error 700\)"):
        exp.train(1)


@pytest.mark.parametrize("way", [DEVICES, DEVICES[::-1]])
def test_a_run_moves_to_the_other_device(card, way):
    exp, calm = classification(batch_size=40, device=way[0]), classification(batch_size=40)
    exp.step(3)
    exp.device = way[1]
    exp.train(2)
    calm.train(exp.epoch)
    assert exp.predictor.model.device.name == way[1]
    assert_runs_alike(calm, exp)


@pytest.mark.parametrize("way", [DEVICES, DEVICES[::-1]])
def test_a_file_continues_on_the_other_device(card, way, tmp_path):
    exp = classification(device=way[0])
    exp.step(15)
    nl.save(exp, tmp_path / "run.nblab")
    moved = nl.load(tmp_path / "run.nblab", device=way[1])
    exp.train(2)
    moved.train(2)
    assert moved.predictor.model.device.name == way[1]
    assert_runs_alike(exp, moved)


class NoCardError(Exception):
    pass


def _cupy(count, version):
    def cards_found():
        if not count:
            raise NoCardError("cudaErrorNoDevice")

    runtime = SimpleNamespace(
        getDeviceCount=cards_found, CUDARuntimeError=NoCardError, driverGetVersion=lambda: version
    )
    return SimpleNamespace(cuda=SimpleNamespace(runtime=runtime))


@pytest.mark.parametrize(
    ("driver", "cupy", "missing"),
    [
        (False, None, "no NVIDIA driver"),
        (True, None, "CuPy, which cannot be imported.*pip install"),
        (True, _cupy(0, 13000), "CuPy finds none.*cudaErrorNoDevice"),
        (True, _cupy(1, 11080), "CUDA 12 or later"),
    ],
)
def test_asking_for_a_gpu_says_what_is_missing(monkeypatch, driver, cupy, missing):
    def load(name):
        if not driver:
            raise OSError(name)

    monkeypatch.setattr(cards, "ctypes", SimpleNamespace(CDLL=load))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr("nblab.kernels.gpu.gpu_device.card", cards.card.__wrapped__)
    with pytest.raises(ValueError, match=missing):
        regression(device="cuda")


def test_the_default_is_the_processor():
    assert regression().device == "cpu"
    with pytest.raises(ValueError, match="cuda"):
        regression(device="gpu")
