"""Keeps a current picture under each view, for a notebook that is read with no kernel.

A picture takes far longer than a frame, so a change only marks it stale. It is drawn again once
no cell and no run is going on, and nothing has changed for a moment.
"""

import base64
import io
import os
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, runtime_checkable

import anywidget
import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import display
from ipywidgets import Box, Widget
from PIL import Image

from nblab.display import in_notebook
from nblab.ui.core import bundler, cell_widgets, polling
from nblab.ui.core.timers import Debouncer

_QUIET_S = 0.4
_OVERDUE_S = 5.0  # A cell's end draws what has waited this long, even if more cells follow.

HINT = '<div class="nblab-hint">A saved picture. Run the cells down to here to make it live.</div>'

Output = tuple[dict[str, Any], dict[str, Any]]
"""An output's data and metadata."""

_drawing = threading.RLock()
_stills: "dict[str, SavedPicture]" = {}


@runtime_checkable
class Updatable(Protocol):
    """A widget that may be out of date, because it is not drawn while out of sight."""

    def update_for_picture(self) -> None: ...


class PictureKeeper(anywidget.AnyWidget):
    """An unseen agent that fetches the pictures whose updates the page has ignored."""

    _esm = bundler.bundle("core/picture_keeper.js")
    _only: "PictureKeeper | None" = None

    versions = traitlets.Dict().tag(sync=True)
    """By each picture's id, how often it has been redrawn."""

    @classmethod
    def announce(cls) -> None:
        if cls._only is None or cls._only.comm is None:
            cls._only = cls()
            cls._only.on_msg(cls._send_picture)
        cls._only.versions = {still.id: still.version for still in list(_stills.values())}

    def _send_picture(self, asked: dict[str, Any], buffers: object) -> None:
        for still in list(_stills.values()):
            if still.id == asked.get("id"):
                self.send({"output_type": "display_data", **still.stamped()})


class SavedPicture:
    """The picture of one widget, in every output that shows the widget."""

    def __init__(self, widget: Any, text: str) -> None:
        self.widget, self.stale_since, self.changed_at = widget, time.monotonic(), time.monotonic()
        self.stale = True
        self.id, self.version = secrets.token_hex(8), 0
        self._text = text
        self._output = self._as_output(text)
        self._endings: list[Callable[[], None]] = []
        self._painter: int | None = None
        self._figures: list[weakref.ref[Any]] = []

    def _as_output(self, text: str, montage: Any = None) -> Output:
        if montage is None:
            return {"text/plain": text}, {}
        data = {"image/png": base64.b64encode(montage.png()).decode(), "text/plain": text}
        return data, {"image/png": {"width": montage.width}}

    def stamped(self) -> dict[str, Any]:
        """Its output, with what the page needs to tell an old one."""
        stamp = {"id": self.id, "version": self.version}
        data, metadata = self._output
        return {"data": data, "metadata": metadata | {"nblab": stamp}}

    def publish(self, *, update: bool) -> None:
        shell: Any = get_ipython()
        transient = {"display_id": self.id}
        shell.display_pub.publish(**self.stamped(), transient=transient, update=update)
        PictureKeeper.announce()

    @property
    def experiments(self) -> list[Any]:
        found = (getattr(part, "experiment", None) for part in _within(self.widget))
        return list({id(each): each for each in found if each is not None}.values())

    def draw(self) -> None:
        with _drawing:
            self._draw()

    def _draw(self) -> None:
        self.stale, self._painter = False, threading.get_ident()
        try:
            self._listen()
            montage = montage_of(self.widget)
            # A view whose picture is costly keeps its figure for as long as that is true.
            if (figures := list(map(weakref.ref, montage.figures))) == self._figures:
                return
            self._figures = figures
            output = self._as_output(self._text, montage)
        except Exception as problem:  # noqa: BLE001 (an old picture must not pass for a new one)
            output = self._as_output(f"{self._text}\nIt has no picture: {problem!r}")
        finally:
            self._painter = None
        if output != self._output:
            self._output = output
            self.version += 1
            self.publish(update=True)

    def let_go(self) -> None:
        while self._endings:
            with suppress(KeyError, ValueError):  # A view may have dropped all its observers.
                self._endings.pop()()

    def _listen(self) -> None:
        """To the experiments too, since a view that is out of sight does not change."""
        self.let_go()
        self._endings += [each.observe(self._touch) for each in self.experiments]
        for part in set(_within(self.widget)):
            if "nblab-sensor" not in getattr(part, "_dom_classes", ()):
                names = list(set(part.keys))
                part.observe(self._touch, names)
                self._endings.append(partial(part.unobserve, self._touch, names))

    def _touch(self, change: object) -> None:
        if self._painter != threading.get_ident():
            self.changed_at = time.monotonic()
            if not self.stale:
                self.stale, self.stale_since = True, self.changed_at
            if not cell_widgets.is_running():
                _redraw.ask(_QUIET_S)


class CoveredPicture(SavedPicture):
    """A picture for a front end whose markup `picture.css` does not know, such as VS Code or Colab.

    Its output also holds an empty widget, which such a front end prefers while it is live.
    VS Code rebuilds all of a cell's outputs if one changes its metadata or gains its first image.
    So there is always an image, and it is at its true size, which needs no metadata.
    """

    def _as_output(self, text: str, montage: Any = None) -> Output:
        image, file = Image.new("RGBA", (1, 1)), io.BytesIO()
        if montage is not None:
            size = montage.width, montage.height
            image = Image.open(io.BytesIO(montage.png())).resize(size, Image.Resampling.LANCZOS)
        image.save(file, "png")
        return {"image/png": base64.b64encode(file.getvalue()).decode(), "text/plain": text}, {}

    def stamped(self) -> dict[str, Any]:
        return {"data": self._output[0] | _view_of(_cover()), "metadata": {}}


_covers: list[Any] = []


def _cover() -> Any:
    if not _covers or _covers[0].comm is None:
        _covers[:] = [Box(layout={"display": "none"})]
    return _covers[0]


def _view_of(widget: Any) -> dict[str, Any]:
    model = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    return {"application/vnd.jupyter.widget-view+json": model}


def montage_of(widget: Any) -> Any:
    """A widget as it would be if it were in sight and up to date."""
    from nblab.sharing.pictures import Montage
    from nblab.ui.core.widget_pictures import figures_of

    with _drawing:
        for part in _within(widget):
            if isinstance(part, Updatable):
                part.update_for_picture()
        return Montage(figures_of(widget))


def present(widget: Any, text: str) -> None:
    """Every view goes out here: the live widget, then a hint and a picture for when it is dead.

    Where there are no pictures either, `text` stands in.
    """
    if widget is None:
        display({"text/plain": text}, raw=True)  # type: ignore[no-untyped-call]
        return
    live = {"text/plain": ""} | _view_of(widget)
    saved = "VOILA_REQUEST_URL" not in os.environ  # A page of Voila's always has its kernel.
    if saved:
        widget.add_class("nblab-live")
    display(live, raw=True)  # type: ignore[no-untyped-call]
    if saved:
        _keep(widget, text)


def _keep(widget: Any, text: str) -> None:
    """Put out the picture of a widget that has just been displayed. Until it is drawn, `text`."""
    shell: Any = get_ipython()
    if not in_notebook():
        display({"text/plain": text}, raw=True)  # type: ignore[no-untyped-call]
        return
    if _after_a_cell not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _after_a_cell)
    # JupyterLab obeys a style just where it tries to show a widget: in a trusted notebook.
    hint = f"<style>{bundler.style('core/picture.css')}</style>{HINT}"
    covered = cell_widgets.is_in_another_front_end()
    cover = _view_of(_cover()) if covered else {}
    display({"text/plain": "", "text/html": hint} | cover, raw=True)  # type: ignore[no-untyped-call]
    picture = (CoveredPicture if covered else SavedPicture)(widget, text)
    _stills.setdefault(widget.model_id, picture).publish(update=False)
    if not cell_widgets.is_running():
        _redraw.ask(_QUIET_S)


def _stale() -> list[SavedPicture]:
    for name, still in list(_stills.items()):
        if still.widget.comm is None:
            still.let_go()
            _stills.pop(name, None)
    return [still for still in list(_stills.values()) if still.stale]


def _after_a_cell(result: object) -> None:
    """A program that runs a notebook hears nothing between cells, so it cannot wait for a lull."""
    for still in _stale():
        overdue = time.monotonic() - still.stale_since > _OVERDUE_S
        if cell_widgets.is_unattended() or (overdue and not _is_busy(still)):
            still.draw()
    if _stale():
        _redraw.ask(_QUIET_S)


def _is_busy(still: SavedPicture) -> bool:
    return any(experiment.running for experiment in still.experiments)


@polling.delivered
def _when_idle() -> None:
    for still in _stale():
        settled = time.monotonic() - still.changed_at >= _QUIET_S
        if settled and not (
            cell_widgets.is_running() or cell_widgets.is_unattended() or _is_busy(still)
        ):
            still.draw()
    if _stale() and not (cell_widgets.is_running() or cell_widgets.is_unattended()):
        _redraw.ask(_QUIET_S)


_redraw = Debouncer("picture", _when_idle)


def _within(widget: Any) -> Iterator[Any]:
    """A widget, its children, and their marks."""
    yield widget
    for name in ("children", "marks"):
        for part in getattr(widget, name, ()):
            if isinstance(part, Widget):
                yield from _within(part)
