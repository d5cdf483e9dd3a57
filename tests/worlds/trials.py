"""Judges for the worlds that share no code with them. The benchmark uses them too."""

import numpy as np
from scipy import ndimage

import nblab as nl


def balancer(world=None, **settings):
    net = nl.Net(nl.Input(), nl.Tanh(16), nl.Softmax())
    return nl.Experiment(net, world or nl.CartPole(), **settings)


def steps_in_gymnasium(exp, episodes):
    """The mean length of an episode of Gymnasium's own CartPole-v1."""
    import gymnasium

    environments, steps = [gymnasium.make("CartPole-v1") for _ in range(episodes)], 0
    playing = {each: each.reset(seed=seed)[0] for seed, each in enumerate(environments)}
    while playing:
        actions = exp.predict(np.array(list(playing.values())))
        for each, action in zip(list(playing), actions, strict=True):
            playing[each], _, fell, timed_out, _ = each.step(action)
            steps += 1
            if fell or timed_out:
                del playing[each]
    return steps / episodes


def learned_arm(arm=None, seed=0, epochs=20):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.SOM((24, 36))), arm or nl.Arm(), seed=seed)
    exp.train(epochs)
    return exp


def points_of(arm, angles):
    """(..., 60, 2): points along both limbs. The last is the hand."""
    shoulder, total = angles[..., :1], angles.sum(axis=-1, keepdims=True)
    shares = np.linspace(0, 1, 30)
    upper = arm.upper * np.append(shares, np.ones(30))
    fore = arm.fore * np.append(np.zeros(30), shares)
    return np.stack([upper * f(shoulder) + fore * f(total) for f in (np.cos, np.sin)], axis=-1)


def touches(arm, angles):
    points, hit = points_of(arm, angles), np.zeros(angles.shape[:-1], bool)
    for x, y, radius in arm.obstacles:
        gaps = np.hypot(points[..., 0] - x, points[..., 1] - y).min(axis=-1)
        hit |= gaps < radius + arm.thickness / 2
    return hit


def trials(exp, count, seed=0, arm=None):
    """Whether each of some random reachable targets was reached, and whether the arm touched.

    A target is the hand's place in a posture that some free way leads to, found by flooding a
    fine grid of angles. Each movement starts where the last one ended.
    """
    arm, random = arm or exp.data, np.random.default_rng(seed)
    sides = np.linspace(0, np.pi, 120), np.linspace(-2.6, 2.6, 200)
    grid = np.stack(np.meshgrid(*sides, indexing="ij"), axis=-1)
    regions = ndimage.label(~touches(arm, grid))[0]
    free = grid[regions == np.bincount(regions.ravel())[1:].argmax() + 1]
    angles, results = random.choice(free), []
    for target in points_of(arm, random.choice(free, count))[:, -1]:
        way = nl.reach(exp, target, angles, arm).path[:, :2]
        assert np.array_equal(way[0], angles)
        assert np.abs(np.diff(way, axis=0)).max(initial=0) < 0.021
        assert (way >= grid[0, 0]).all()
        assert (way <= grid[-1, -1]).all()
        touched, miss = touches(arm, way).any(), np.hypot(*points_of(arm, way[-1])[-1] - target)
        results.append((miss <= 0.02 and not touched, touched))
        angles = random.choice(free) if touched else way[-1]
    return np.transpose(results)
