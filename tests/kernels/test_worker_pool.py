"""When the worker threads are woken."""

import numpy as np
import pytest

from nblab.kernels.cpu import worker_pool
from tests.training.making import classification


@pytest.mark.skipif(worker_pool.CORES == 1, reason="nothing is cut for one core")
def test_a_large_look_does_not_make_small_steps_wake_the_workers(monkeypatch):
    calls, lent_to = [], worker_pool.WorkerPool.lent_to
    monkeypatch.setattr(
        worker_pool.WorkerPool, "lent_to", lambda *given: calls.append(1) or lent_to(*given)
    )
    exp = classification(hidden=64, inputs=30, validation=0)
    exp.train(1)
    exp.predict(np.zeros((5000, 30)))
    assert calls
    calls.clear()
    exp.train(3)
    assert not calls
