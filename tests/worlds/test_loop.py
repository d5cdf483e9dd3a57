"""A net in a closed loop learns, and keeps every promise that a net on a table does."""

import copy
import sys
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.worlds.reinforcement import ExploringPolicy, advantages, training_rows
from tests.worlds.trials import balancer, steps_in_gymnasium


def small(**options):
    return balancer(nl.CartPole(episodes=4, rows=100), **options)


def assert_same(a, b):
    assert a.history.equals(b.history)
    for name, values in a.weights.items():
        np.testing.assert_array_equal(values, b.weights[name])


class Homing(nl.World):
    """A point on a line is paid for being near 0."""

    senses = ("place",)
    actions = ((-0.5, 0.5),)

    def start(self, count, random):
        return random.uniform(-2, 2, (count, 1))

    def step(self, states, actions):
        states += actions
        return states, -abs(states[:, 0]), False


def test_the_pole_is_balanced_in_gymnasium_itself():
    pytest.importorskip("gymnasium")
    exp = balancer()
    assert steps_in_gymnasium(exp, 3) < 200
    exp.train(60)
    assert steps_in_gymnasium(exp, 10) >= 475


@pytest.mark.full
def test_eight_seeds_of_ten_balance_it():
    pytest.importorskip("gymnasium")
    steps = []
    for seed in range(10):
        (exp := balancer(seed=seed)).train(60)
        steps.append(steps_in_gymnasium(exp, 20))
    assert sum(mean >= 475 for mean in steps) >= 8


@settings(max_examples=30)
@given(st.lists(st.floats(-2.5, 2.5), min_size=4, max_size=4), st.integers(0, 1))
def test_the_physics_are_gymnasiums(state, action):
    theirs = pytest.importorskip("gymnasium").make("CartPole-v1").unwrapped
    theirs.state = state = np.array(state) * [1, 1, 0.1, 1]
    _, reward, ended, *_ = theirs.step(action)
    after, *outcome = nl.CartPole().step(state[None], np.array([action]))
    np.testing.assert_allclose(after[0], theirs.state, atol=1e-12)
    assert outcome == [reward, ended]


def test_actions_that_are_numbers_are_learned():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Linear()), Homing(steps=8, goal=0))
    exp.train(40)
    best = exp.data.scores(lambda senses: -senses)["reward"]
    assert best >= exp.evaluate()["reward"] > best - 0.6
    assert exp.data.scores(None)["reward"] < best - 5


def test_the_first_gradient_is_that_of_reinforce():
    exp, world, random = balancer(), nl.CartPole(), np.random.default_rng(0)
    policy = ExploringPolicy(exp.forward, random, None)
    played = world.play(lambda senses: policy(senses.astype("f")).argmax(axis=1), episodes=5)
    better = advantages(played, 0.9)
    ours = exp.gradients(training_rows(policy, played, 0.9, 1.0, len(better)).rows)["input -> tanh"]

    def objective(first):
        w, total = exp.weights, 0
        for episode in played:
            hidden = np.tanh(episode.senses @ first + w["tanh bias"])
            odds = np.exp(hidden @ w["tanh -> softmax"] + w["softmax bias"])
            chosen = odds[np.arange(len(episode)), episode.actions] / odds.sum(axis=1)
            total += better[episode.moments] @ np.log(chosen)
        return total / len(better)

    first = exp.weights["input -> tanh"].astype(float)
    moves = 1e-5 * np.eye(first.size).reshape(-1, *first.shape)
    slopes = [(objective(first + move) - objective(first - move)) / 2e-5 for move in moves]
    assert np.abs(slopes).max() > 1e-3
    np.testing.assert_allclose(-ours.ravel(), slopes, atol=1e-6)


def test_episodes_that_went_equally_well_teach_nothing():
    played = nl.CartPole(steps=5).play(episodes=7)
    np.testing.assert_allclose(advantages(played, 0.99), 0, atol=1e-6)


def test_choices_are_drawn_by_their_probabilities():
    answers = np.tile([0.1, 0.0, 0.6, 0.3], (20_000, 1))
    tried = ExploringPolicy(lambda x: answers, np.random.default_rng(0), None)(answers)
    np.testing.assert_allclose(tried.mean(axis=0), answers[0], atol=0.01)


def test_the_history_has_the_reward_and_what_is_missing_from_the_goal():
    exp = balancer(nl.CartPole(steps=5, goal=7, rows=64))  # No pole falls that soon.
    exp.train(2)
    assert exp.history.reward.tolist() == pytest.approx([5, 5])
    assert exp.history.error.tolist() == pytest.approx([2, 2])
    assert "accuracy" not in exp.history


def test_monitors_can_stop_at_the_goal():
    exp = balancer(nl.CartPole(goal=60))
    exp.use(nl.StopAtError(0.001))
    exp.train(50)
    *before, last = exp.history.reward
    assert max(before) < 60 <= last


def test_a_run_is_the_same_however_it_is_cut_or_watched():
    whole, cut = small(), small()
    whole.train(4)
    while cut.epoch < 4:
        cut.step()
        cut.evaluate(), cut.rows(), cut.record()
    assert_same(whole, cut)
    (other := small(seed=1)).train(4)
    assert not other.history.equals(whole.history)


@pytest.mark.parametrize("steps", [0, 2])
def test_a_saved_run_goes_on_as_it_would_have(tmp_path, steps):
    exp = small()
    exp.train(2)
    exp.step(steps)
    nl.save(exp, tmp_path / "pole.nblab")
    twins = nl.load(tmp_path / "pole.nblab"), copy.deepcopy(exp)
    for each in (exp, *twins):
        each.train(2)
    for twin in twins:
        assert_same(exp, twin)


def eventful():
    exp = small()
    exp.train(1)
    exp.step(2)
    exp.add_noise(0.2)
    exp.batch_size = 7
    exp.train(1)

    def jolt_once_the_episodes_are_played(event):
        if event == "progress":
            cancel()
            assert exp.row == 0
            exp.add_noise(2)

    cancel = exp.observe(jolt_once_the_episodes_are_played)
    exp.train(1)
    exp.data = nl.CartPole(2, episodes=4, rows=100)
    exp.batch_size = None
    exp.train(2)
    return exp


def test_its_code_gives_the_same_run():
    exp, names = eventful(), {}
    exec(nl.to_code(exp), names)
    assert_same(exp, names["exp"])


def test_a_branch_from_the_past_has_that_past():
    exp = eventful()
    assert exp.branch(4).history.equals(exp.history.loc[:4])


def test_an_edited_world_is_taken_up_at_once():
    exp = small()
    exp.data.steps = 5
    exp.train(1)
    assert exp.latest["reward"] == pytest.approx(5)


def test_a_background_run_stops_and_learning_can_be_switched_off():
    exp = small()
    before = dict(exp.weights)
    exp.learning = False
    exp.start(10**9)
    while exp.running and exp.epoch < 2:
        time.sleep(0.01)
    exp.stop()
    assert exp.failure is None
    assert exp.latest["reward"] > 5
    np.testing.assert_equal(dict(exp.weights), before)


def test_a_recording_holds_what_was_sensed_done_and_earned():
    episodes = Homing(steps=3).play(lambda senses: np.full(len(senses), 9.0), episodes=2)
    for frame in (episode.frame() for episode in episodes):
        assert frame.action.tolist() == [0.5] * 3
        np.testing.assert_allclose(frame.place.diff()[1:], 0.5)
        np.testing.assert_allclose(frame.reward, -abs(frame.place + 0.5))
    (noisy,) = Homing(sensor_noise=0.3).play()
    assert (noisy.senses - noisy.states).std() == pytest.approx(0.3, rel=0.15)


def faulty(**parts):
    return nl.Experiment(nl.Net(nl.Input(), nl.Linear()), type("Faulty", (Homing,), parts)())


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: nl.Experiment(nl.Net(nl.Input(), nl.Tanh()), nl.CartPole()), "with Softmax"),
        (lambda: balancer(Homing()), "actions are numbers"),
        (lambda: nl.Experiment(nl.Net(nl.Input(), nl.Tanh()), Homing()), "with Linear"),
        (lambda: balancer(validation=0.2), "Leave validation out"),
        (lambda: nl.CartPole() | nl.Standardize(), "no plugins"),
        (lambda: nl.CartPole().play(lambda senses: senses[:, 0]), "whole number from 0 to 1"),
        (lambda: nl.CartPole().play("me"), "A player is"),
        (lambda: nl.CartPole(steps=10**5).play(episodes=1000), "the most is"),
        (lambda: nl.Experiment(nl.Net(nl.Input(), nl.GRU(3), nl.Softmax()), nl.CartPole()), "memo"),
        (lambda: faulty(senses=("a", "b")), r"senses must be shaped \(8, 2\)"),
        (lambda: faulty(senses="place"), "different names"),
        (lambda: faulty(actions=(0, 1)), "lowest, highest"),
        (lambda: faulty(step=lambda _, states, a: (states, np.nan, False)), "not all finite"),
        (lambda: faulty(step=lambda _, states, a: (states, 1)), "states, rewards, ended"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake()


class TestGym:
    @pytest.fixture(autouse=True)
    def gymnasium(self):
        return pytest.importorskip("gymnasium")

    def test_its_own_cart_pole_is_learned(self):
        exp = balancer(nl.Gym("CartPole-v1", episodes=16, steps=100))
        exp.train(25)
        assert exp.evaluate()["reward"] > 90 > 2 * exp.history.reward.iloc[0]
        assert exp.data.aim == 475

    @pytest.mark.parametrize(
        ("name", "output", "sizes"),
        [
            ("Acrobot-v1", nl.Softmax(), [6, 3]),
            ("FrozenLake-v1", nl.Softmax(), [16, 4]),
            ("Blackjack-v1", nl.Softmax(), [45, 2]),
            ("Pendulum-v1", nl.Linear(), [3, 1]),
        ],
    )
    def test_any_space_fits_and_the_run_can_be_saved(self, name, output, sizes, tmp_path):
        exp = nl.Experiment(nl.Net(nl.Input(), output), nl.Gym(name, episodes=3, steps=20, rows=64))
        exp.train(1)
        nl.save(exp, tmp_path / "gym.nblab")
        twin = nl.load(tmp_path / "gym.nblab")
        exp.train(1), twin.train(1)
        assert list(exp.net.sizes().values()) == sizes
        assert_same(exp, twin)

    def test_an_environment_can_be_given_or_made(self, gymnasium):
        def make():
            return gymnasium.make("CartPole-v1")

        played = [nl.Gym(each).play(episodes=3) for each in ("CartPole-v1", make, make())]
        assert len({tuple(episode.senses.tobytes() for episode in each) for each in played}) == 1

    @pytest.mark.parametrize(("steps", "length"), [(None, 200), (30, 30), (450, 450)])
    def test_steps_shortens_or_lengthens_an_episode(self, gymnasium, steps, length):
        def make():
            return gymnasium.wrappers.ClipReward(gymnasium.make("Pendulum-v1"), -1, 0)

        for each in ("Pendulum-v1", make, mine := make()):
            assert [*map(len, nl.Gym(each, steps=steps).play(episodes=2))] == [length] * 2
        assert mine.spec.max_episode_steps == 200

    def test_a_name_cannot_import_a_module(self):
        with pytest.raises(ValueError, match="has registered"):
            nl.Gym("this:CartPole-v1")
        assert "this" not in sys.modules

    def test_a_misspelt_name_gets_a_suggestion(self):
        with pytest.raises(ValueError, match="such as 'Acrobot-v1'"):
            nl.Gym("Acrobat")
