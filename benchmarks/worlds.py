"""How soon the pole is balanced, judged by Gymnasium, and how often the arm reaches its target.

python -m benchmarks.worlds
"""

import time

import numpy as np

from tests.worlds.trials import balancer, learned_arm, steps_in_gymnasium, trials

EPOCHS, EPISODES, TARGETS = 60, 100, 200


def pole():
    balancer().train(1)
    print(f"Cart-pole after {EPOCHS} epochs, over {EPISODES} episodes of CartPole-v1")
    solved = 0
    for seed in range(10):
        began, spent = time.perf_counter(), time.process_time()
        (exp := balancer(seed=seed)).train(EPOCHS)
        seconds, spent = time.perf_counter() - began, time.process_time() - spent
        steps = steps_in_gymnasium(exp, EPISODES)
        solved += steps >= 475 and seconds < 10
        print(f"  seed {seed}: {steps:5.1f} steps, trained in {seconds:.1f} s ({spent:.1f} of CPU)")
    print(f"  {solved} of 10 seeds average 475 steps after under 10 s")


def arm():
    print(f"The arm, on {TARGETS} random reachable targets")
    for seed in range(3):
        began = time.perf_counter()
        exp = learned_arm(seed=seed)
        seconds, (reached, touched) = time.perf_counter() - began, trials(exp, TARGETS, seed)
        print(
            f"  seed {seed}: {np.mean(reached):.1%} reached, {np.sum(touched)} collisions, "
            f"trained in {seconds:.2f} s"
        )


if __name__ == "__main__":
    pole()
    arm()
