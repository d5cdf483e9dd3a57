"""Live views of an experiment, and the one scheduler that decides when they are all redrawn."""

import copy
import ctypes
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, ClassVar, cast

from nblab.training.experiment import Experiment
from nblab.ui.core import cell_widgets, polling
from nblab.ui.core.formatting import error_text
from nblab.ui.core.panels import Panel
from nblab.ui.core.timers import Debouncer

FASTEST = 20
"""Frames a second. Beyond this, a page falls behind and Jupyter starts to drop messages."""

_DRAWING_SHARE = 0.15  # of the time, at most: costlier frames come less often
_VIEW_SHARE = 0.04  # the same for one picture, so that a costly one does not hold up the rest
_PACED_VIEWS = 2  # With more in sight, each waits longer, or the page would take the run's cores.
_FULL_PACE_S = 0.17  # between pictures or figures when their time is taken from training
_TICK_S = 0.5  # between questions to the page about how far it has got; each costs four messages
_SOON_S = 0.02  # a view that is due this soon is drawn now, rather than a whole frame late
_BEHIND_S = 0.5  # with no answer for this long, frames are held back
_LOST_S = 2.0  # with none for this long, the question is asked again, as after a page reload


def checked(experiment: Any, view: "View") -> Experiment:
    """`experiment`, or a ValueError that says what `view` needs instead."""
    if view.follows is not None and not isinstance(experiment, view.follows[0]):
        name, (_, wanted, example) = type(view).__name__, view.follows
        raise ValueError(
            f"{name} needs {wanted}, but it was given {experiment!r:.60}. "
            f"Write nl.{name}({example})."
        )
    return cast(Experiment, experiment)


class TimeBudget:
    """Spaces out a job, so that it takes no more than a `share` of the time."""

    def __init__(self, share: float) -> None:
        self._share = share
        self.began = self._cost = 0.0

    def wait(self, least: float = 0.0) -> float:
        """Seconds until it is due again, which is no sooner than `least` after it last began."""
        return self.began + max(least, self._cost / self._share) - time.monotonic()

    @contextmanager
    def spending(self) -> Iterator[None]:
        self.began, spent = time.monotonic(), time.thread_time()
        yield
        self._cost += (time.thread_time() - spent - self._cost) / 8


class View(Panel):
    """A panel that follows an experiment. A subclass `fill`s it, then calls `watch`."""

    follows: ClassVar[tuple[type, str, str] | None] = (
        Experiment,
        "an Experiment",
        "nl.Experiment(net, data)",
    )
    """The class of what it shows, that class in words, and a call that makes one. The scheduler
    needs only `observe` and `running` of it. None is for a view that needs no experiment."""

    shows_run: ClassVar[bool] = False
    """Whether this picture is enough to follow a run by, so that `train` need add no other."""

    lazy: ClassVar[bool] = False
    """Whether it can wait: it is then left undrawn while out of sight, in a run or not, and in a
    run it is drawn the less often the more it costs."""

    period: float = 0.0
    """For a lazy view, the least time between two frames of a run, in seconds."""

    readout: ClassVar[bool] = False
    """Whether it shows figures or controls, which a run at full pace redraws less often."""

    experiment: Experiment
    _scheduler: "FrameScheduler | None" = None
    _undrawn = False

    def __init__(self, experiment: Any) -> None:
        self.experiment = checked(experiment, self)
        self.budget = TimeBudget(_VIEW_SHARE)
        super().__init__()

    @property
    def watching(self) -> bool:
        """Whether `watch` has been called."""
        return self._scheduler is not None

    @property
    def scheduler(self) -> "FrameScheduler":
        assert self._scheduler is not None, "A view has a scheduler once it calls watch."
        return self._scheduler

    def watch(self, experiment: Experiment) -> None:
        """Follow this experiment from now on, instead of any other."""
        earlier, self.experiment = self._scheduler, experiment
        self._scheduler = FrameScheduler.of(experiment)
        if earlier is None:
            self.sensor.observe(self._visibility_changed, "visibility")
            self.sensor.on_msg(self._heard)
            self.on_close(lambda: self.scheduler.leave(self))
            self.refresh()
            self.scheduler.join(self)
        elif earlier is not self.scheduler:
            earlier.leave(self)
            self.scheduler.join(self, after=earlier)

    def draw(self) -> None:
        """Bring the widgets up to date with `self.experiment`. Called on any thread.

        What it sends must not grow with the length of the run or the size of the data.
        """
        raise NotImplementedError

    def refresh(self) -> None:
        """Draw now, without waiting for the next frame."""
        try:
            self.draw()
            if self._undrawn:
                self._undrawn = False
                self.say("")
        except Exception as problem:  # noqa: BLE001 (a fault in a picture must not end the run)
            self._undrawn = True
            self.say(f"This view could not be drawn. {error_text(problem)}")

    def update_for_picture(self) -> None:
        if self.watching:
            self.refresh()

    def is_unseen(self) -> bool:
        """While a cell runs, the page may not be heard, so "hidden" may be out of date."""
        visibility = self.sensor.visibility
        return bool(
            visibility == "gone" or (visibility == "hidden" and not cell_widgets.is_running())
        )

    def _visibility_changed(self, change: Any) -> None:
        self.scheduler.caught_up()

    def _heard(self, sensor: Any, message: dict[str, Any], buffers: Any) -> None:
        # Word that is this old has stood in a queue, which more frames would only make longer.
        now = time.monotonic()
        if message.get("drawn") and now - (message.get("at") or now) < _LOST_S:
            self.scheduler.answered()


class FrameScheduler:
    """Turns an experiment's events, however many, into at most `rate` frames a second.

    A frame is drawn by whichever thread brings the event, so in a run the training thread draws
    between two slices, and sees one state throughout. There is no thread of its own but a short
    timer, which draws the last frame when an event comes too soon after the one before. On
    Colab, the main thread draws instead, when the page polls.
    """

    _of: ClassVar[dict[int, "FrameScheduler"]] = {}

    def __init__(self, experiment: Experiment) -> None:
        self.rate = FASTEST
        self.views: tuple[View, ...] = ()
        self._experiment = experiment
        self._drawing = threading.Lock()
        self._next_frame = Debouncer("frame", self.wake)
        self._budget = TimeBudget(_DRAWING_SHARE)
        self._ticked_at = 0.0
        self._unanswered_since: float | None = None
        self._cancel = experiment.observe(self._on_event)

    @classmethod
    def of(cls, experiment: Experiment) -> "FrameScheduler":
        """The scheduler that all views of `experiment` share. It ends with the last of them."""
        if id(experiment) not in cls._of:
            cls._of[id(experiment)] = cls(experiment)
        return cls._of[id(experiment)]

    @classmethod
    def views_of(cls, experiment: Experiment) -> tuple[View, ...]:
        """The open views of `experiment`."""
        return cls._of[id(experiment)].views if id(experiment) in cls._of else ()

    def join(self, view: View, after: "FrameScheduler | None" = None) -> None:
        """Feed `view`. One that comes from another scheduler keeps to that scheduler's beat."""
        self.views = (*self.views, view)
        if after is not None:
            self._budget = copy.copy(after._budget)
            self.wake()

    def leave(self, view: View) -> None:
        self.views = tuple(other for other in self.views if other is not view)
        if not self.views:
            self._cancel()
            del self._of[id(self._experiment)]
            self._next_frame.cancel()

    @polling.delivered
    def wake(self) -> None:
        """Draw a frame, now or as soon as one is due."""
        if not self._try_frame() and self.views:
            self._next_frame.ask(max(self._wait(), 0.005))

    def answered(self) -> None:
        """The page has drawn all it was sent up to the last tick."""
        self._unanswered_since = None

    def caught_up(self) -> None:
        """The page is ready for a frame, and wants one."""
        self.answered()
        self.wake()

    @polling.delivered
    def _on_event(self, event: str) -> None:
        if event == "progress":  # another event is sure to follow, so this one can be dropped
            self._try_frame()
        else:
            self.wake()
        if event == "started":
            release_freed_memory()

    def _wait(self) -> float:
        """Seconds until the next frame. A slow refresh rate does not hold up the end of a run."""
        if self._experiment.running:
            return self._budget.wait(1 / self.rate)
        return self._budget.began + 1 / FASTEST - time.monotonic()

    def _try_frame(self) -> bool:
        # Never wait for the lock: its holder may be waiting for the experiment, and we may hold it.
        if self._wait() > 0 or not self._drawing.acquire(blocking=False):
            return False
        try:
            with self._budget.spending():
                self._frame()
        finally:
            self._drawing.release()
        return True

    def _frame(self) -> None:
        running = self._experiment.running
        views = [view for view in self.views if view.sensor.visibility != "gone"]
        reporter = next((view for view in views if view.sensor.visibility == "visible"), None)
        if (
            running
            and reporter is not None
            and not cell_widgets.is_running()
            and self._is_behind(reporter)
        ):
            views = []
        views = [view for view in views if not ((running or view.lazy) and view.is_unseen())]
        crowding = max(1, sum(view.period > 0 for view in views) / _PACED_VIEWS)
        least = 0.0 if getattr(self._experiment, "pace", None) else _FULL_PACE_S
        for view in views:
            if not (running and (view.lazy or (view.readout and least))):
                view.refresh()
            elif view.budget.wait(max(view.period * crowding, least)) < _SOON_S:
                with view.budget.spending():
                    view.refresh()

    def _is_behind(self, reporter: View) -> bool:
        """Sends the page a tick now and then, and tells whether its answer is overdue."""
        now, since = time.monotonic(), self._unanswered_since
        if now - self._ticked_at > (_TICK_S if since is None else _LOST_S):
            self._ticked_at, self._unanswered_since = now, since or now
            reporter.sensor.send({"at": now})
        return since is not None and now - since > _BEHIND_S


_TRIM_S = 5
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed, and views do their costly work on many threads."""
    _once_in(time.monotonic() // _TRIM_S)


@lru_cache(maxsize=1)
def _once_in(_period: float) -> None:
    if _trim:
        _trim(0)
