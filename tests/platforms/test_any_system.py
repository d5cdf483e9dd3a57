"""What goes wrong only on Windows. These run here, and test_emulated.py runs them under Wine."""

import _thread
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import pytest

import nblab as nl
from nblab import waiting
from nblab.training.control import RunLock

PATIENCE = 60


@contextmanager
def interrupted(give_up, then=lambda: None):
    """The block must end by an interrupt before `give_up` has to be called.

    Like Ctrl-C on Windows, and like Jupyter's interrupt there, this one wakes no waiting thread.
    """
    late, usual = threading.Event(), signal.signal(signal.SIGINT, signal.default_int_handler)
    timers = [
        threading.Timer(0.3, lambda: (_thread.interrupt_main(), then())),
        threading.Timer(PATIENCE, lambda: (late.set(), give_up())),
    ]
    for timer in timers:
        timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        for timer in timers:
            timer.cancel()
        signal.signal(signal.SIGINT, usual)
    assert not late.is_set()


@pytest.mark.parametrize("timeout", [None, 3600])
def test_waiting_for_a_run_can_be_interrupted_and_the_run_goes_on(timeout):
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Softmax()), nl.samples.iris())
    exp.start(10**9)
    with interrupted(exp.stop):
        exp.wait(timeout)
    assert exp.running
    assert not exp.wait(0.12)
    exp.stop()
    assert exp.wait(0)


@pytest.mark.parametrize("freed_at_once", [False, True])
def test_waiting_for_the_lock_can_be_interrupted_and_leaves_it_free(freed_at_once):
    lock, held, done = RunLock(), threading.Event(), threading.Event()

    def hold():
        with lock:
            held.set()
            done.wait()

    threading.Thread(target=hold, daemon=True).start()
    held.wait()
    # If it is freed at once, the wait succeeds, and only then is the interrupt noticed.
    with interrupted(done.set, then=lambda: freed_at_once and done.set()):
        lock.acquire()
    done.set()
    assert lock.acquire(PATIENCE)


def test_waiting_for_a_thread_or_a_result_can_be_interrupted():
    future = Future()
    thread = threading.Thread(target=future.result, daemon=True)
    thread.start()
    with interrupted(lambda: future.set_result(1)):
        waiting.result(future)
    with interrupted(lambda: future.set_result(1)):
        waiting.join(thread)
    future.set_result(2)
    assert waiting.result(future) == 2


@pytest.mark.parametrize(("encoding", "written"), [("", "płeć"), ("cp1252", r"p\u0142e\u0107")])
def test_a_piped_command_prints_any_name_and_saves(tmp_path, encoding, written):
    rows = "".join(f"{150 + n},{'żeńska' if n < 30 else 'męska'}\n" for n in range(60))
    (tmp_path / "people.csv").write_text(f"wzrost,płeć\n{rows}", "utf-8")
    options = ["--target", "płeć", "--epochs", "2", "--save", "people.nblab"]
    done = subprocess.run(
        [sys.executable, "-m", "nblab", "train", "people.csv", *options],
        input=b"",
        capture_output=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": encoding},
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert f"target   {written}," in done.stdout.decode()
    assert nl.load(tmp_path / "people.nblab").epoch > 0
