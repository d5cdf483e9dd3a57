import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.teaching.doctor import health_metrics, trials
from tests.teaching.doctor.patients import trained

X = np.random.default_rng(0).normal(size=(400, 3))
HUGE, Y = 1000 * X, np.sin(X[:, 0]) * X[:, 1]


def run(data, *layers, epochs=60, use=None, before=None, **settings):
    exp = nl.Experiment(nl.Net(nl.Input(), *layers), data, **settings)
    if use:
        exp.use(use)
    if before:
        before(exp)
    return trained(exp, epochs)


def circle(*hidden, **settings):
    return run(nl.samples.circle(), *(hidden or [nl.Tanh(8)]), nl.Softmax(), **settings)


def numbers(x=X, y=Y, last=None, scale="auto", **settings):
    return run(nl.Data(x, y, scale=scale), nl.ReLU(16), last or nl.Linear(), **settings)


def noisy():
    y = np.where(np.arange(120) % 4, X[:120, 0] > 0, X[:120, 2] > 0).astype(int)
    clean = nl.Data(X[120:], (X[120:, 0] > 0).astype(int))
    layers = nl.ReLU(48), nl.ReLU(48), nl.Softmax()
    return run(nl.Data(X[:120], y), *layers, validation=clean, epochs=300)


def three_faults():
    layers = *(nl.Sigmoid(2) for _ in range(4)), nl.Softmax()
    data = nl.Data(HUGE, (X[:, 0] > 0).astype(int), scale=None)
    return run(data, *layers, optimizer=nl.SGD(1e-4))


def series():
    x = nl.samples.mackey_glass(500).frame["x"].to_numpy()
    return nl.Data(x[:-1], x[1:])


SICK = {
    "diverged": ("rate too high", lambda: numbers(optimizer=nl.SGD(5))),
    "annealed": (
        "rate too low",
        lambda: circle(use=nl.LinearAnnealing(learning_rate=(1e-5, 1e-6))),
    ),
    "rate of 0": ("rate too low", lambda: numbers(optimizer=nl.SGD(0))),
    "huge": ("unscaled inputs", lambda: numbers(HUGE, scale=None, optimizer=nl.SGD(0.1))),
    "tiny": ("unscaled inputs", lambda: numbers(X / 1e4, scale=None, optimizer=nl.SGD(0.1))),
    "out of reach": ("unscaled targets", lambda: numbers(y=50 * Y, last=nl.Sigmoid(), scale=None)),
    "jolted": ("saturated units", lambda: circle(before=lambda exp: exp.add_noise(50))),
    "sunk": (
        "dead units",
        lambda: numbers(before=lambda exp: exp.weights.update({"relu bias": -20})),
    ),
    "deep": (
        "vanishing gradients",
        lambda: circle(*(nl.Sigmoid(8) for _ in range(6)), optimizer=nl.SGD(0.1)),
    ),
    "decayed": ("too much decay", lambda: circle(optimizer=nl.Adam(weight_decay=1))),
    "no hidden layer": (
        "too little capacity",
        lambda: run(nl.samples.xor(), nl.Sigmoid(), epochs=1000),
    ),
    "symmetric": (
        "stuck",
        lambda: circle(before=lambda exp: exp.weights.update(dict.fromkeys(exp.weights, 0))),
    ),
    "noisy": ("overfitting", noisy),
    "three at once": ("unscaled inputs", three_faults),
    "with memory": (
        "rate too high",
        lambda: run(series(), nl.GRU(6), nl.Linear(), optimizer=nl.Adam(3), epochs=20),
    ),
}


def assert_same(exp, other):
    np.testing.assert_equal(dict(exp.weights), dict(other.weights))
    assert exp.history.equals(other.history)
    assert (exp.steps, repr(exp.journal)) == (other.steps, repr(other.journal))


@pytest.mark.parametrize("case", SICK)
def test_the_cause_is_named_and_its_fix_is_its_code_helps_and_can_be_undone(case):
    fault, make = SICK[case]
    exp, untouched, by_code = make(), make(), make()
    doctor, epochs = nl.Doctor(exp), max(exp.epoch, 60)
    diagnosis = doctor.diagnosis
    assert diagnosis.fault == fault
    assert diagnosis.evidence
    assert diagnosis.chart
    assert_same(exp, untouched)

    doctor.fix()
    exec(diagnosis.fix.code, {"exp": by_code, "nl": nl})
    assert_same(trained(exp, epochs), trained(by_code, epochs))
    fixed = exp.evaluate()["rmse"]

    doctor.undo()
    assert_same(exp, untouched)
    assert_same(trained(exp, epochs), trained(untouched, epochs))
    with np.errstate(all="ignore"):
        assert not fixed > 0.9 * exp.evaluate()["rmse"]
    assert np.isfinite(fixed)


@pytest.mark.parametrize("case", ["diverged", "huge", "deep", "no hidden layer", "annealed"])
def test_generated_code_and_a_saved_file_repeat_a_fix(case, tmp_path):
    exp = SICK[case][1]()
    nl.Doctor(exp).fix()
    exp.train(3)
    exec(nl.to_code(exp), made := {"X": X, "HUGE": HUGE, "Y": Y})
    np.testing.assert_equal(dict(made["exp"].weights), dict(exp.weights))
    nl.save(exp, tmp_path / "fixed.nblab")
    assert_same(nl.load(tmp_path / "fixed.nblab"), exp)


def test_the_cause_leads_and_its_symptoms_follow_from_it():
    huge = nl.Data(HUGE, Y, scale=None)
    diagnosis = nl.Doctor(run(huge, nl.Tanh(16), nl.Linear())).diagnosis
    assert diagnosis.fault == "unscaled inputs"
    assert "of the outputs of tanh are saturated" in diagnosis.explanation
    assert diagnosis.evidence["largest input"] == pytest.approx(abs(HUGE).max(), rel=0.2)


@pytest.mark.parametrize(
    "make",
    [
        circle,
        numbers,
        lambda: run(nl.samples.xor(), nl.Tanh(4), nl.Sigmoid(), epochs=1000),
        lambda: run(nl.Data(X, X), nl.Tanh(2), nl.Linear()),
        lambda: run(series(), nl.GRU(6), nl.Linear()),
        lambda: run(nl.samples.digits(), nl.Convolution(4), nl.ReLU(), nl.Softmax(), epochs=10),
    ],
)
def test_a_healthy_run_gets_no_fix(make):
    doctor = nl.Doctor(make())
    assert (doctor.diagnosis.verdict, doctor.diagnosis.fix) == ("healthy", None)
    with pytest.raises(ValueError, match="no fix to apply. Nothing is wrong"):
        doctor.fix()
    with pytest.raises(ValueError, match="no fix to undo"):
        doctor.undo()


def test_the_figures_are_those_of_evaluate_and_of_the_baselines():
    exp = numbers()
    scores, evidence = nl.baselines(exp, models="mean")["rmse"], nl.Doctor(exp).diagnosis.evidence
    expected = [exp.evaluate("train")["rmse"], scores["net"], scores["mean"]]
    assert list(evidence.values()) == pytest.approx(expected, rel=1e-4)


def test_saturation_and_death_agree_with_numpy():
    exp = run(nl.Data(X, Y), nl.Tanh(8), nl.ReLU(20), nl.Linear(), epochs=0)
    exp.add_noise(2)
    exp.weights["relu bias"] = np.linspace(-20, 0, 20)
    rows, w = exp.rows(), exp.weights
    first = np.tanh(rows.x @ w["input -> tanh"] + w["tanh bias"])
    off = (first @ w["tanh -> relu"] + w["relu bias"] <= 0).all(axis=0).mean()
    assert 0.2 < off < 0.9
    assert health_metrics.dead_units(exp, rows) == {"relu": off}
    assert health_metrics.saturation(exp, rows) == {
        "tanh": pytest.approx(np.mean(first**2 > 0.9), abs=0.01)
    }


def test_it_is_too_early_before_training_and_after_fresh_weights():
    exp = circle(epochs=0)
    doctor = nl.Doctor(exp)
    assert doctor.diagnosis.verdict == "too early"
    exp.train(60)
    assert not doctor.is_current
    assert doctor.diagnosis.verdict == "healthy"
    assert doctor.diagnosis is doctor.diagnosis
    exp.randomize()
    exp.step()
    assert "only 1 step." in doctor.diagnosis.explanation


def test_nothing_to_learn_is_told_from_a_net_that_cannot_learn():
    shuffled = nl.Doctor(numbers(y=np.random.default_rng(1).permutation(Y))).diagnosis
    frozen = nl.Net(nl.Input(), nl.Softmax())
    frozen.links[0].synapse.frozen = True
    exp = nl.Experiment(frozen, nl.samples.iris())
    exp.weights["input -> softmax"] = 0
    stuck = nl.Doctor(trained(exp, 60)).diagnosis
    assert shuffled.fault == "no better than the baseline"
    assert "its own target" in shuffled.explanation
    assert stuck.fault == "no better than the baseline"
    assert "look for frozen" in stuck.explanation


def test_a_random_walk_is_held_against_its_last_value():
    walk = np.random.default_rng(0).normal(size=1000).cumsum()
    exp = run(nl.Data(walk) | nl.Windows(5), nl.Tanh(8), nl.Linear())
    diagnosis = nl.Doctor(exp).diagnosis
    assert diagnosis.fault == "no better than the baseline"
    assert diagnosis.evidence["error of repeating the last value"] == pytest.approx(1, abs=0.15)


def test_trials_call_no_macro_and_write_no_checkpoint(tmp_path):
    exp, calls = circle(optimizer=nl.Adam(1e-6)), []
    exp.macro(lambda exp: calls.append(exp.epoch))
    exp.use(nl.Checkpoint(tmp_path / "run.nblab", every=1))
    assert nl.Doctor(exp).diagnosis.fault == "rate too low"
    assert (calls, list(tmp_path.iterdir()), exp.branches) == ([], [], [])


def test_a_run_under_way_is_examined_and_ends_with_the_same_bits():
    exp, alone = circle(epochs=0), circle(epochs=100)
    exp.train(60)
    exp.pace = 200
    exp.start(40)
    assert nl.Doctor(exp).diagnosis.verdict == "healthy"
    exp.pace = None
    exp.wait()
    assert_same(exp, alone)


def test_undo_keeps_the_later_epochs_within_reach_and_rewinding_drops_the_fix():
    exp = circle(optimizer=nl.Adam(1e-6))
    doctor = nl.Doctor(exp)
    doctor.fix()
    later = copy.deepcopy(trained(exp, 30))
    doctor.undo()
    assert (exp.epoch, exp.learning_rate, doctor.applied) == (60, 1e-6, None)
    exp.rewind(exp.furthest)
    assert_same(exp, later)

    doctor = nl.Doctor(exp := circle(optimizer=nl.Adam(1e-6)))
    doctor.fix()
    exp.rewind(20)
    assert doctor.applied is None


def half_built():
    (exp := circle()).net.disconnect("tanh", "softmax")
    return exp


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: run(nl.Data(X), nl.SOM((3, 3)), epochs=1), "learns without any"),
        (lambda: numbers(y=0 * Y), "same target"),
        (lambda: circle(before=lambda exp: exp.set(learning=False)), "switched off"),
        (half_built, "tanh"),
    ],
)
def test_what_cannot_be_examined_is_a_sentence(make, words):
    diagnosis = nl.Doctor(make()).diagnosis
    assert (diagnosis.verdict, diagnosis.fault) == ("not examined", None)
    assert words in diagnosis.explanation


def test_trials_keep_to_their_seconds(monkeypatch):
    exp = circle(optimizer=nl.Adam(1e-6))
    assert "nl.Doctor(exp, seconds=" in nl.Doctor(exp, seconds=1e-4).diagnosis.explanation
    clock = iter(range(10**6))  # Far slower than the estimate: a second for each look.
    monkeypatch.setattr(trials.time, "thread_time", lambda: next(clock))
    assert nl.Doctor(exp).diagnosis.verdict == "not examined"


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="Doctor's experiment must be an Experiment"):
        nl.Doctor(nl.samples.xor())
    with pytest.raises(ValueError, match="Doctor's seconds must be a number that is above 0"):
        nl.Doctor(circle(epochs=0), seconds=0)


@settings(max_examples=20)
@given(
    st.lists(st.sampled_from([nl.Tanh, nl.ReLU, nl.Sigmoid, nl.Linear, nl.Sine]), max_size=4),
    st.sampled_from([nl.SGD, nl.Adam, nl.RProp]),
    st.integers(-8, 8),
    st.integers(-8, 12),
    st.sampled_from([0, 0.3]),
)
def test_any_run_gets_a_diagnosis_that_can_be_written_out(kinds, optimizer, rate, unit, share):
    data = nl.Data(X[:60] * 10.0**unit, Y[:60], scale=None)
    layers = *(kind(3) for kind in kinds), nl.Linear()
    exp = run(data, *layers, optimizer=optimizer(10.0**rate), validation=share, epochs=30)
    diagnosis = nl.Doctor(exp).diagnosis
    assert diagnosis.headline in repr(diagnosis)
    assert " nan" not in repr(diagnosis)
    assert diagnosis.fault or not (exp.failure or diagnosis.fix)


def test_under_balance_a_net_that_knows_the_rare_rows_by_heart_is_not_healthy():
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 60))
    rare = random.random(1500) < 1 / (1 + np.exp(3.5 - 1.5 * x[:, 0]))
    net = nl.Net(nl.Input(), nl.Tanh(16), nl.Softmax())
    exp = nl.Experiment(net, nl.Data(x, rare) | nl.Balance())
    exp.train(50)
    assert nl.Doctor(exp).diagnosis.verdict == "overfitting"
