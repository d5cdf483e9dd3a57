import threading
import time
from types import SimpleNamespace

import pytest

from nblab.ui import frames
from tests.ui.panels import eventually, moons


class Counter(frames.View):
    def __init__(self, experiment):
        super().__init__(experiment)
        self.seen = []
        self.watch(experiment)

    def draw(self):
        self.seen.append(self.experiment.epoch)


@pytest.fixture
def view():
    made = Counter(moons())
    yield made
    made.close()


@pytest.fixture
def run_for(view, monkeypatch):
    """Plays a run's events against a clock of our own. Returns how many frames were drawn."""
    clock = SimpleNamespace(now=1000.0, thread_time=lambda: 0.0)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(frames, "time", clock)
    monkeypatch.setattr(type(view.experiment), "running", True)

    def play(seconds, answering=True):
        before = len(view.seen)
        for _ in range(round(seconds * 1024)):
            clock.now += 1 / 1024
            view.experiment.emit("progress")
            if answering:
                view.sensor._handle_custom_msg({"drawn": True}, [])
        return len(view.seen) - before

    return play


def test_a_lazy_view_keeps_to_its_period_and_a_costly_one_to_its_share(view, run_for, monkeypatch):
    view.lazy, view.period = True, 0.25
    assert run_for(2) == 8
    monkeypatch.setattr(frames.time, "thread_time", lambda: 0.04 * len(view.seen))
    run_for(30)
    assert run_for(10) == 10  # 40 ms in each second


@pytest.mark.parametrize("kind", ["lazy", "readout"])
def test_at_full_pace_pictures_and_figures_are_drawn_in_every_third_frame(view, run_for, kind):
    setattr(view, kind, True)
    assert run_for(3) == 20
    view.experiment.pace = 100
    assert run_for(2) in (39, 40)  # On this clock, frames are 52/1024 s apart.


def test_frames_keep_to_the_refresh_rate(view, run_for):
    assert run_for(2) == 40
    view.scheduler.rate = 2
    assert run_for(2) == 4


def test_a_hidden_view_is_not_drawn_until_it_is_seen_again(view, run_for):
    view.sensor.visibility = "hidden"
    assert run_for(2) == 0
    view.sensor.visibility = "visible"
    assert run_for(1) >= 19


def test_a_page_that_is_behind_gets_nothing_until_it_answers(view, run_for):
    view.sensor.visibility = "visible"
    assert run_for(1, answering=False) <= 11
    assert run_for(10, answering=False) == 0
    assert run_for(1) >= 19


def test_silence_means_nothing_while_a_cell_keeps_the_page_from_being_heard(
    view, run_for, monkeypatch
):
    monkeypatch.setattr(frames.cell_widgets, "is_running", lambda: True)
    view.sensor.visibility = "hidden"
    assert run_for(5, answering=False) >= 95


def test_where_the_page_polls_a_run_is_drawn_only_then_and_to_its_end(view, monkeypatch):
    monkeypatch.setattr(frames.polling, "needed", True)
    painters, answers, draw = set(), [], view.draw
    view.draw = lambda: (painters.add(threading.current_thread()), draw())
    view.sensor.send = answers.append

    def poll():
        view.sensor._handle_custom_msg({"poll": True}, [])
        return answers[-1]["busy"]

    view.experiment.start(300)
    view.experiment.wait()
    assert view.seen == [0]
    assert len(frames.polling._put_off) == 3  # "started", any number of "progress", "stopped"
    assert poll()
    eventually(lambda: not poll() and view.seen[-1] == 300)
    assert painters == {threading.main_thread()}


@pytest.mark.parametrize("sight", ["visible", "hidden"])
def test_many_short_runs_make_few_frames_and_the_last_is_drawn(view, sight):
    view.sensor.visibility = sight
    start = time.monotonic()
    for _ in range(300):
        view.experiment.train(1)
    eventually(lambda: view.seen[-1] == 300)
    assert len(view.seen) <= 2 + frames.FASTEST * (time.monotonic() - start)


def test_a_fault_in_a_view_is_said_and_does_not_end_the_run(view):
    view.draw = lambda: {}["colour"]
    view.experiment.train(3)
    assert view.experiment.epoch == 3
    eventually(lambda: "could not be drawn. KeyError" in view.message.value)
    del view.draw
    view.refresh()
    assert not view.message.value


def test_views_share_one_scheduler_which_goes_with_the_last(view):
    other = Counter(view.experiment)
    assert other.scheduler is view.scheduler
    view.close()
    assert frames.FrameScheduler.views_of(view.experiment) == (other,)
    other.close()
    assert not view.experiment._observers


def test_answers_that_have_stood_in_a_queue_let_no_frame_through(view, run_for):
    def frames_after_an_answer(seconds_old):
        before = len(view.seen)
        view.sensor._handle_custom_msg({"drawn": True, "at": frames.time.now - seconds_old}, [])
        run_for(0.25, answering=False)
        return len(view.seen) - before

    view.sensor.visibility = "visible"
    run_for(10, answering=False)
    assert frames_after_an_answer(8) == 0
    assert frames_after_an_answer(0.1) >= 4
