"""A view that is one widget: a heading, a picture, small controls and a caption."""

import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

from nblab.training.experiment import Experiment
from nblab.ui.core import bundler, queries
from nblab.ui.core.controls import Control
from nblab.ui.core.mosaic import Mosaic
from nblab.ui.core.page_widget import Answer, PageWidget, synced
from nblab.ui.core.plots import Key, Plot
from nblab.ui.frames import View
from nblab.ui.sheets.settings import Setting

T = TypeVar("T")


class SheetWidget(PageWidget):
    """The page's side of a sheet. Its parts are traits, so each is sent only when it changes."""

    _css = bundler.style("core/sheet.css")

    head = synced({})
    """The title, the legend, and a note that stands in for the picture if there is none."""
    controls, caption = synced([]), synced("")
    scene = synced({})
    """The part of the picture that stays as it is during a run."""
    frame = synced({})
    """The part that moves."""


@cache
def _widget_class(module: str, *styles: str) -> type[SheetWidget]:
    css = {"_css": bundler.style("core/sheet.css", *styles)} if styles else {}
    # anywidget keeps one style sheet in the page for each name of a class.
    name = " ".join(["SheetWidget", *styles])
    return type(name, (SheetWidget,), {"_esm": bundler.bundle(module), **css})


class Composed(Generic[T]):
    """A part of a sheet's picture. While one thread composes the next, others read the last."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, sheet: "Sheet | None", _: type) -> T:
        if sheet is None:
            return self  # type: ignore[return-value]
        return (vars(sheet._draft) or sheet.__dict__)[self._name]  # type: ignore[no-any-return]

    def __set__(self, sheet: "Sheet", value: T) -> None:
        (vars(sheet._draft) or sheet.__dict__)[self._name] = value


class Sheet(View):
    """A subclass declares its `Setting`s, which the constructor takes as keywords, and `compose`s.

    What it composes can be read back as `heading`, `key`, `caption`, `note` and `plot`. A sheet
    that needs no experiment sets `follows` to None, and is given None.
    """

    module: ClassVar[str] = "core/plot_sheet.js"
    """The module that draws it, by its path in `widgets/`."""
    styles: ClassVar[tuple[str, ...]] = ()
    """Style sheets of its own, by their paths in `widgets/`."""
    gestures: ClassVar[tuple[str, ...]] = ()
    """The methods that the page may call, besides changing a setting."""
    stands_for: ClassVar[dict[str, str]] = {}
    """By gesture, the control of a Lab whose work it does."""
    barred: Collection[str] = ()
    """What the Lab that shows it hides or locks."""
    needs_weights: ClassVar[bool] = True
    still_size: ClassVar[tuple[int, int]] = 380, 330
    """The width and height of its plot in a still picture, in pixels."""
    lazy = True

    heading = ""
    key = Composed[Key]()
    caption, note = Composed[str](), Composed[str]()
    plot, mosaic = Composed[Plot | None](), Composed[Mosaic | None]()
    scene, frame = Composed[dict[str, Any]](), Composed[dict[str, Any]]()
    _settings: ClassVar[dict[str, Setting]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = {name: each for name, each in vars(cls).items() if isinstance(each, Setting)}
        cls._settings = cls._settings | own

    def __init__(self, experiment: Experiment | None, **settings: Any) -> None:
        self.chosen: dict[str, Any] = {}
        self._draft = threading.local()
        self._kept: dict[Hashable, Any] = {}
        self._basis: tuple[object, ...] = (None, None)
        super().__init__(experiment)
        self.widget = _widget_class(self.module, *self.styles)(self._perform)
        self.fill(self.widget)
        try:
            self._choose(settings)
        except ValueError:
            self.close()
            raise
        if experiment is None:
            self.refresh()
        else:
            self.watch(experiment)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        """A sentence on why there is nothing to show of this experiment, or "" if there is."""
        return ""

    @classmethod
    def suits(cls, experiment: Experiment) -> bool:
        return not cls.unsuited(experiment)

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        return cls._settings

    def set(self, **settings: Any) -> None:
        """Change several settings at once. If one is refused, none changes."""
        with self.steady():
            self._choose(settings)
            self.refresh()

    def compose(self) -> None:
        """Set `key`, `caption`, and a `plot`, a `mosaic`, or `scene` and `frame`.

        The run waits meanwhile. A ValueError is shown in place of the picture.
        """
        raise NotImplementedError

    def controls(self) -> list[Control | None]:
        return [setting.control(self) for setting in self.settings().values()]

    def needs(self, gesture: str) -> Iterable[str]:
        """The controls of a Lab that a gesture stands for."""
        return [self.stands_for[gesture]] if gesture in self.stands_for else []

    def refusal(self, gesture: str) -> str:
        """A sentence on why the Lab does not allow a gesture, or "" if it does."""
        barred = (name for name in self.needs(gesture) if name in self.barred)
        return next((f"{name} is locked in this Lab." for name in barred), "")

    def kept(self, make: Callable[[], T], *depends_on: Hashable) -> T:
        """What `make` gave before, unless the net, the data or these values have changed since."""
        name = make.__code__
        if name not in self._kept or self._kept[name][0] != depends_on:
            self._kept[name] = depends_on, make()
        return self._kept[name][1]  # type: ignore[no-any-return]

    def steady(self) -> AbstractContextManager[Any]:
        """A context in which the run waits."""
        return self.experiment.lock if self.follows else nullcontext()

    @contextmanager
    def _drafting(self) -> Iterator[None]:
        draft = vars(self._draft)
        draft.update(key=[], caption="", note="", plot=None, mosaic=None, scene={}, frame={})
        try:
            yield
        finally:
            self.__dict__.update(draft)
            draft.clear()

    def draw(self) -> None:
        with self.steady(), self._drafting():
            controls = []
            unfinished = self._take_stock()
            self.note = self.unsuited(self.experiment) or unfinished * self.needs_weights
            if not self.note:
                try:
                    self.compose()
                except ValueError as refusal:
                    self.note = str(refusal)
                with suppress(ValueError):
                    controls = list(filter(None, self.controls()))
            self._deliver(controls)

    def picture(self) -> Any:
        """What was last drawn, as a Matplotlib figure or a list of them."""
        from nblab.sharing import pictures

        with self.steady():
            last = {"heading": self.heading} | vars(self)
        return pictures.words(last["note"], last["heading"]) if last["note"] else self.still(last)

    def still(self, last: dict[str, Any]) -> Any:
        """The picture of one composition, whose parts `last` has by name. The run goes on."""
        from nblab.ui.core.renderers import still

        around = last["heading"], last["key"], last["caption"]
        if last["mosaic"]:
            return still.tiled(*around, last["mosaic"])
        return last["plot"] and still.plotted(*around, last["plot"], *self.still_size)

    def _take_stock(self) -> str:
        """Drop what was kept of another net or other data. Returns what the net lacks to run."""
        if not self.follows:
            return ""
        model, self.unfinished = queries.model_of(self.experiment)
        basis = model, self.experiment.prepared
        if model is None or any(a is not b for a, b in zip(basis, self._basis, strict=True)):
            self._basis, self._kept = basis, {}
        return self.unfinished

    def _choose(self, settings: dict[str, Any]) -> None:
        known, before = self.settings(), dict(self.chosen)
        if unknown := [name for name in settings if name not in known]:
            raise ValueError(
                f"{type(self).__name__} has no setting {unknown[0]!r}. "
                f"It has {', '.join(known) or 'none'}."
            )
        try:
            with self.steady():
                self._take_stock()
                for name in (name for name in known if name in settings):  # Menus build on others.
                    self.chosen[name] = known[name].checked(self, settings[name])
                self.changed(settings)
        except ValueError:
            self.chosen = before
            raise

    def changed(self, settings: dict[str, Any]) -> None:
        """Act on settings that were just chosen, or refuse them with a ValueError."""

    def _deliver(self, controls: list[Control]) -> None:
        if plot := self.plot:
            self.scene, self.frame = self.scene | plot.scene(), self.frame | {"marks": plot.marks}
        if self.mosaic:
            self.frame |= {"mosaic": self.mosaic.frame()}
        self.widget.show(
            head={"title": self.heading, "key": self.key, "note": self.note},
            controls=[c | {"disabled": True} if self.refusal(c["name"]) else c for c in controls],
            caption=self.caption,
            scene=self.scene,
            frame=self.frame,
        )

    def _perform(self, name: str, values: list[Any]) -> Answer:
        def gesture() -> None:
            if refusal := self.refusal(name):
                raise ValueError(refusal)
            if setting := self.settings().get(name):
                self.set(**{name: setting.received(self, *values)})
            elif name in self.gestures:
                getattr(self, name)(*values)

        return {"refusal": not self.attempt(gesture)}
