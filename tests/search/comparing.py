"""Ways to compare populations to the bit, and to catch one in mid-run."""

import threading

import pandas as pd

from tests.training.making import PATIENCE, assert_same_run


def assert_same_population(first, second):
    pd.testing.assert_frame_equal(first.results, second.results, check_exact=True)
    for member in first.ranking:
        for fold in range(first.folds or 1):
            assert_same_run(first.open(member, fold), second.open(member, fold))


def until(population, condition):
    """Wait for a report of progress at which `condition()` holds."""
    met = threading.Event()
    cancel = population.observe(lambda _: condition() and met.set())
    assert condition() or met.wait(PATIENCE), population.status
    cancel()


def epochs_done(population):
    return int(population.results["epoch"].sum())
