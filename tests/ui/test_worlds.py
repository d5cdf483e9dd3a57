import numpy as np
import pytest

import nblab as nl
from tests.worlds.trials import balancer, learned_arm


def tracks(view):
    clip = view.frame["clip"]
    return np.frombuffer(clip["tracks"], np.float32).reshape(clip["steps"], -1, 5)


@pytest.fixture
def opened():
    views = []
    yield lambda view: views.append(view) or view
    for view in views:
        view.close()


def test_the_clip_is_the_episode_that_the_weights_play(opened):
    exp = balancer()
    view = opened(nl.Animation(exp))
    exp.train(3)
    view.another()
    (episode,) = exp.data.play(exp, seed=1)
    base_x, base_y, tip_x, tip_y, _ = tracks(view)[:, -2].T
    np.testing.assert_allclose(base_x, episode.frame().position, atol=1e-6)
    lean = np.arctan2(tip_x - base_x, tip_y - base_y)
    np.testing.assert_allclose(lean, episode.frame().angle, atol=1e-6)
    assert f"After 3 epochs, an episode of CartPole lasts {len(episode)} steps" in view.caption


def test_a_world_with_no_drawing_shows_gauges(opened):
    pytest.importorskip("gymnasium")
    view = opened(nl.Animation(balancer(nl.Gym("FrozenLake-v1"))))
    labels = [text for kind, _, text in view.frame["clip"]["looks"] if kind == "label"]
    assert labels == [*(f"sense {number}" for number in range(11)), "action"]
    assert "FrozenLake-v1" in view.caption
    assert [text.get_text() for text in view.picture().axes[0].texts][-12:] == labels


def test_the_lab_shows_the_world_and_its_rewards(opened):
    exp = balancer()
    exp.train(3)
    lab = opened(nl.Lab(exp))
    assert list(lab.shown) == ["World", "Reward", "Net"]
    line = np.frombuffer(lab.shown["Reward"].plot.marks[0]["points"])
    assert line[1::2].tolist() == exp.history.reward.tolist()
    assert lab.scores.figures()["Reward"] == f"{exp.latest['reward']:.4g}"


@pytest.mark.parametrize("kind", [nl.Animation, nl.Rewards, nl.ArmView])
def test_an_experiment_on_a_table_gets_a_sentence(opened, kind):
    assert opened(kind(balancer(nl.samples.moons()))).note.startswith("This needs")


def test_clicks_move_the_hand_and_the_obstacles(opened):
    exp = learned_arm()
    view = opened(nl.ArmView(exp))
    view.click(-0.8, 0.2)
    ended = view.last.angles
    view.click(0.5, 0.7)
    assert view.caption.startswith("Reached")
    np.testing.assert_array_equal(view.last.path[0, :2], ended)
    np.testing.assert_allclose(tracks(view)[-1, 5, 2:4], (0.5, 0.7), atol=0.02)

    view.clicks = "add or remove an obstacle"
    view.click(-0.55, 0.62)
    view.click(-0.8, 0)
    assert exp.data.obstacles == (*nl.Arm().obstacles[1:], (-0.8, 0, 0.08))
    with pytest.raises(ValueError, match="in the way"):
        view.click(0.5, 0.7)
