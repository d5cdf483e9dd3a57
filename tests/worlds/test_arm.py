import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl
from tests.worlds.trials import learned_arm, points_of, touches, trials


@pytest.fixture(scope="module")
def exp():
    return learned_arm()


def test_it_reaches_nine_targets_in_ten_without_touching(exp):
    reached, touched = trials(exp, 50)
    assert reached.mean() >= 0.9
    assert not touched.any()


def test_it_is_the_map_that_knows_the_way():
    assert trials(learned_arm(epochs=0), 20)[0].mean() < 0.5


def test_another_arm_among_other_obstacles_is_learned_too():
    exp = learned_arm(nl.Arm(0.4, 0.7), seed=1)
    among = nl.Arm(0.4, 0.7, [(0, 0.9, 0.15), (-0.8, -0.1, 0.1), (0.9, 0.4, 0.05)])
    assert trials(exp, 30, arm=among)[0].mean() >= 0.9


def test_it_goes_round_an_obstacle_that_the_straight_way_would_hit(exp):
    start, end = np.array([1.1, 0.0]), np.array([1.9, 0.0])
    assert touches(exp.data, np.linspace(start, end)).any()
    movement = nl.reach(exp, points_of(exp.data, end)[-1], start)
    assert movement.reached
    assert not touches(exp.data, movement.path[:, :2]).any()


@pytest.mark.parametrize(("target", "least"), [((-2, 0), 1), ((0.1, 0.85), 0.1)])
def test_it_stops_short_of_a_place_that_cannot_be_reached(exp, target, least):
    movement = nl.reach(exp, target)
    assert not movement.reached
    assert not movement.collided
    assert least < movement.miss < least + 0.06
    assert "missed by" in str(movement)


def test_a_map_of_another_arm_runs_into_things_and_says_so(exp):
    longer = nl.Arm(0.55, 0.9)
    movement = nl.reach(exp, (-0.8, 0.2), (0.3, -1.5), longer)
    assert movement.collided
    assert touches(longer, movement.angles)


@settings(max_examples=40)
@given(st.floats(0, 3.14), st.floats(-2.6, 2.6))
def test_the_clearance_is_that_of_points_along_the_limbs(shoulder, elbow):
    arm = nl.Arm()
    points = points_of(arm, np.array([shoulder, elbow]))
    gap = min(np.hypot(*(points - (x, y)).T).min() - r for x, y, r in arm.obstacles)
    assert arm.clearance(arm.postures([shoulder, elbow])) == pytest.approx(gap - 0.015, abs=0.01)


def test_moving_an_obstacle_keeps_the_map_and_is_saved_and_typed(tmp_path):
    exp, names = learned_arm(epochs=3), {}
    before = dict(exp.weights)
    exp.data = nl.Arm(obstacles=[(0, 0.8, 0.1)])
    np.testing.assert_equal(dict(exp.weights), before)
    nl.save(exp, tmp_path / "arm.nblab")
    exec(nl.to_code(exp), names)
    for twin in (nl.load(tmp_path / "arm.nblab"), names["exp"]):
        assert twin.data.obstacles == ((0, 0.8, 0.1),)
        np.testing.assert_equal(*(nl.reach(each, (-0.7, 0.2)).path for each in (exp, twin)))


def test_mistakes_are_named(exp):
    for mistake, words in [
        (lambda: nl.reach(exp, (1, np.nan)), "target must be two numbers"),
        (lambda: nl.reach(exp, "here"), "target must be two numbers"),
        (lambda: nl.reach(exp, (0, 1), start=(90, 45)), "radians"),
        (lambda: nl.reach(nl.Arm(), (0, 1)), "moved by a map"),
        (lambda: nl.Arm(obstacles=(0, 1, 0.1)), "circles"),
        (lambda: nl.Arm(obstacles=[(0, 1, 0)]), "circles"),
    ]:
        with pytest.raises(ValueError, match=words):
            mistake()
