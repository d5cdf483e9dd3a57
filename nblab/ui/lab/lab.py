"""The Lab: an editor, the controls and the live views of one experiment."""

import os
from collections.abc import Callable, Collection
from typing import Any, Literal

import anywidget
import ipywidgets

from nblab.nets.net import Net
from nblab.options import check
from nblab.search.population import Population
from nblab.training.experiment import Experiment
from nblab.ui.catalogue import VIEWS
from nblab.ui.core import bundler, cell_widgets, theme
from nblab.ui.core.forms import Binding, labelled
from nblab.ui.core.pace import Pace
from nblab.ui.core.panels import Panel
from nblab.ui.editor import editor_panel, palette
from nblab.ui.editor.drawing import Drawing
from nblab.ui.editor.gestures import split
from nblab.ui.editor.shared_draft import SharedDraft
from nblab.ui.frames import View
from nblab.ui.lab import dashboard
from nblab.ui.lab.dashboard import Dashboard, request_view
from nblab.ui.lab.panel_state import PanelState, checked_state, usable_state
from nblab.ui.lab.population_panel import MemberBanner, PopulationPanel
from nblab.ui.lab.run_controls import LABELS, USUAL_SEEDS, Controls, chosen
from nblab.ui.views.populations.population_sheet import MemberSelection

_NOT_YET = "<p>Choose data and build a net. Run and the scores then appear here.</p>"


class FillWindow(anywidget.AnyWidget):
    """The button that makes a Lab fill the window. It brings the Lab's script and styles."""

    _esm = bundler.bundle("lab/main.js")
    _css = bundler.style("lab/lab.css")


def _setting(name: str, doc: str) -> property:
    def read(lab: "Lab") -> Any:
        return lab.controls.setting(name)

    def write(lab: "Lab", value: Any) -> None:
        lab.controls.change(name, value)

    return property(read, write, doc=doc)


def _view(title: str) -> property:
    return property(lambda lab: lab.shown.get(title), doc=f"The {title} view, if it is open.")


def _names() -> list[str]:
    """All that a teacher can hide or lock."""
    offered = [item["label"] for section in palette.palette() for item in section["items"]]
    return [
        *offered,
        *palette.SECTIONS.values(),
        *editor_panel.PARTS,
        *dashboard.PARTS,
        *VIEWS,
        *LABELS,
    ]


class Lab(Panel):
    """Build a net, train it and watch it learn.

    `thing` is an experiment, a population, a net, nothing, or the path of a ".nblab" file, which
    is opened if it exists (with `trust` as for `load`) and saved after every change.

    Run and Continue train for `epochs` ("auto" is 200, more for a tiny table and fewer for a text)
    at `pace` steps a second. None is full speed, and "auto" makes a run last several seconds. That
    pace is only for runs started here: `experiment.train()` still goes at full speed, and is drawn
    here too.

    `views` lists the titles of the views that are open at first. `hide` and `lock` list controls,
    views, blocks of the palette and parts such as "Editor", each by the label that it shows.
    """

    epochs = _setting("epochs", "How many epochs Run and Continue train for.")
    pace = _setting("pace", "Steps a second in runs started from the panel; None is full speed.")
    noise = _setting("noise", "The amplitude that Add noise uses.")
    refresh_rate = _setting("refresh_rate", "Frames drawn a second, at most.")
    net, boundary, errors = _view("Net"), _view("Boundary"), _view("Error")

    def __init__(
        self,
        thing: Experiment | Population | Net | str | os.PathLike[str] | None = None,
        *,
        epochs: int | Literal["auto"] = "auto",
        pace: float | Literal["auto"] | None = "auto",
        views: Collection[str] | None = None,
        hide: Collection[str] = (),
        lock: Collection[str] = (),
        trust: bool = False,
    ) -> None:
        names = _names() if hide or lock else []
        self._hidden, self._locked = chosen(hide, names, "hide"), chosen(lock, names, "lock")
        run = {name: now for name, now in (("epochs", epochs), ("pace", pace)) if now != "auto"}
        self._given = checked_state(run | _requested_views(views))
        self._dashboard: Dashboard | None = None
        self._added: list[Any] = []
        self._runs: dict[Experiment, Pace] = {}
        self._ended = False
        self._seeds: PopulationPanel | None = None
        self._banner: MemberBanner | None = None
        self._leave_population: list[Callable[[], None]] = []
        self.editor: editor_panel.Editor | None = None
        population = thing if isinstance(thing, Population) else None
        thing = thing.experiment if isinstance(thing, Population) else thing
        cell_widgets.sweep()  # This closes the cell's last Lab, which saves its file first.
        self._shared = self._own = SharedDraft.of(thing, trust)
        self.bench = self._own.draft
        """What is being built: `bench.net` is the net on the canvas, whole or not."""
        self._saved_panel = self.bench.panel
        saved = usable_state(self._saved_panel) if self.bench.file else {}
        usual = {"editing": not isinstance(thing, Experiment)}
        self.panel_state = PanelState(**usual | saved | self._given)
        """The open views, Epochs and all else that is the panel's and not the experiment's."""
        super().__init__()
        self._make_frame()
        self._leave_shared: Callable[[], None] = lambda: None
        self.on_close(self._end)
        self.on_close(self.panel_state.observe(self._on_panel_change))
        self._attend()
        self._on_panel_change("changed")
        self.on_close(self.panel_state.observe(self._keep_panel))
        if population is not None:
            self.population = population

    @property
    def experiment(self) -> Experiment | None:
        """None until the net and the data make one."""
        return self.bench.experiment

    @property
    def editing(self) -> bool:
        """Whether the editor is open, as after "Edit net"."""
        return "Editor" not in self._hidden and bool(self.panel_state["editing"])

    @editing.setter
    def editing(self, editing: bool) -> None:
        self.panel_state.set(editing=editing)

    @property
    def population(self) -> Population | None:
        """The one whose views are shown, as after "20 seeds". Setting None puts them away."""
        return self._seeds.population if self._seeds else None

    @population.setter
    def population(self, population: Population | None) -> None:
        check("Lab", "population", population, kind=Population, optional=True)
        seeds = None
        if population is not None:
            selection, limits = (
                MemberSelection(population, self._turn_to),
                (self._hidden, self._locked),
            )
            with cell_widgets.belonging_to_no_cell():
                seeds = PopulationPanel(selection, lambda: self.epochs, self._put_away, *limits)
            if not {"Error", "Views"} & self._locked:
                self._request("Error", True)
        self._hold(seeds)
        self._on_event("draw")

    def run_seeds(self, seeds: int = USUAL_SEEDS) -> Population:
        """Train the net afresh from so many seeds in the background, as "20 seeds" does."""
        controls = self.controls
        population = Population(controls.experiment, seeds=seeds)
        self.population = population
        self._leave_population.append(population.stop)
        population.start(controls.setting("epochs"))
        return population

    def open_member(self, member: int | None) -> Experiment | None:
        """Make a member of the population this Lab's experiment. None goes back to your own."""
        if member is None:
            self._turn_to(None)
            if self._seeds is not None:
                self._seeds.selection.mark(None)
        elif self._seeds is None:
            raise ValueError("This Lab has no population. Call run_seeds(), or set its population.")
        else:
            self._seeds.selection.open(member)
        return self.experiment

    @property
    def controls(self) -> Controls:
        if self._dashboard is None:
            raise ValueError(f"This Lab has no experiment yet. {self.bench.problems[0].text}")
        return self._dashboard.controls

    @property
    def scores(self) -> View | None:
        return self._dashboard.scores if self._dashboard else None

    @property
    def shown(self) -> dict[str, View]:
        """The open views, by title."""
        holders = self._dashboard, self._seeds
        return {title: view for each in holders if each for title, view in each.shown.items()}

    @property
    def views(self) -> list[View]:
        """The views that the Lab is made of, its controls included."""
        many = [self._seeds.scores, *self._seeds.shown.values()] if self._seeds else []
        return [*(self._dashboard.views if self._dashboard else []), *many]

    def show(self, title: str, shown: bool = True) -> None:
        """Open or close a view, as its button does."""
        (title,) = chosen([title], VIEWS, "show")
        self._request(title, shown)
        self._on_event("draw")

    def add_controls(self, widget: Any) -> None:
        """Show a widget of your own under the Lab's controls. It is closed with the Lab."""
        self._added.append(widget)
        self.on_close(lambda: cell_widgets.discard(widget))
        self._arrange()

    def refresh(self) -> None:
        """Draw now, without waiting for the next frame."""
        self._shared.catch_up()
        for view in self.views:
            view.refresh()

    def picture(self) -> Any:
        """The canvas stands in for the views until there are some, or if it was drawn on."""
        from nblab.ui.core.widget_pictures import parts_of

        board = self._dashboard
        if board is None:
            return parts_of(*filter(None, [self.editor]))
        canvas = self.editor if Drawing(self.bench.net).extras else None
        above = board.controls, self._banner, *self._own_widgets(), board.scores
        return parts_of(*filter(None, (*above, board.pictures, self._seeds, board.facts, canvas)))

    def _make_frame(self) -> None:
        """The parts that stay while experiments come and go."""
        self.add_class("nblab-lab")
        self._waiting = ipywidgets.HTML(_NOT_YET).add_class("nblab-waiting")
        edit = labelled(ipywidgets.ToggleButton, "Edit net", "Open or close the editor.")
        edit.add_class("nblab-edit").icon = "pencil"
        edit.layout.display = "none" if "Editor" in self._hidden else None
        self._edit_binding = Binding(
            self, edit, lambda: self.editing, lambda now: setattr(self, "editing", now)
        )
        # When a box's children change, the page makes all after the first change anew. So each
        # part that comes and goes has a box to itself.
        names = "head", "chips", "added", "tools", "pictures", "facts", "seeds", "banner"
        self._slots = {name: theme.box("slot") for name in names}
        head, chips, added, tools, pictures, *below = self._slots.values()
        bar = theme.box("lab-bar", edit, chips, FillWindow().add_class("nblab-fill"))
        top, work = theme.box("top", head, bar, self.message), theme.box("work", tools, pictures)
        self.children = (top, added, work, *below, self.sensor)
        self.on_close(lambda: cell_widgets.discard(self._waiting))

    def _request(self, title: str, shown: bool) -> None:
        if self._dashboard is None:
            request_view(self.panel_state, title, shown)
        else:
            self._dashboard.show(title, shown)

    def _on_panel_change(self, event: str) -> None:
        self._edit_binding.refresh()
        (self.add_class if self.editing else self.remove_class)("nblab-editing")

    def _keep_panel(self, event: str) -> None:
        self._own.keep_panel(self.panel_state.values)

    def _take_up_an_opened_file(self) -> None:
        if (panel := self._own.draft.panel) is not self._saved_panel:
            self._saved_panel, staying = panel, self._given | {"editing": self.editing}
            self.panel_state.set(**usable_state(panel) | staying)

    def _on_event(self, event: str) -> None:
        if event == "draw":
            with cell_widgets.belonging_to_no_cell():
                self._update()
        elif not self.editing:
            self.say(self._shared.trouble)

    def _attend(self) -> None:
        """Show the present draft, and follow it."""
        self._update()
        self._leave_shared = self._shared.observe(self._on_event)
        if "Editor" not in self._hidden:
            old = self.editor
            self.editor = editor_panel.Editor(
                self._shared, hidden=self._hidden, locked=self._locked
            )
            self._arrange()
            if old is not None:
                old.close()

    def _turn_to(self, member: Experiment | None) -> None:
        """A member gets a draft of its own, so the user's keeps its undo and its file."""
        shared = self._own if member is None else SharedDraft.of(member)
        old, banner = self._shared, self._banner
        if shared is not old:
            self._leave_shared()
            with cell_widgets.belonging_to_no_cell():
                with self.bench.lock:
                    own, go_back = self._own.draft.experiment, lambda: self.open_member(None)
                    self._banner = MemberBanner(member, own, go_back) if member else None
                    self._show(None)
                    self._shared, self.bench = shared, shared.draft
                self._attend()
            if banner is not None:
                banner.close()
        if old is not self._own:
            old.release()

    def _hold(self, seeds: PopulationPanel | None) -> None:
        while self._leave_population:
            self._leave_population.pop()()
        with self.bench.lock:
            old, self._seeds = self._seeds, seeds
            self._arrange()
        self._end_runs(but=(self.experiment, self._own.draft.experiment))
        if seeds is not None:
            self._leave_population.append(seeds.population.observe(self._on_population))
        if old is not None:
            old.close()

    def _put_away(self) -> None:
        self.population = None

    def _on_population(self, event: str) -> None:
        if event != "progress" and (board := self._dashboard) is not None:
            board.controls.scheduler.wake()

    def _show(self, experiment: Experiment | None) -> None:
        old, self._dashboard, state = self._dashboard, None, self.panel_state
        if experiment is not None:
            if experiment not in self._runs:
                if self._shared is self._own:
                    state.suit(experiment, afresh=True)
                self._runs[experiment] = Pace(experiment, state["pace"])
            run = {"runs": self._runs[experiment], "on_seeds": self.run_seeds}
            self._dashboard = Dashboard(experiment, state, self._hidden, self._locked, **run)
        if old is not None:
            old.close()
        self._arrange()

    def _end_runs(self, but: Collection[Experiment | None] = ()) -> None:
        """A run started here goes on while a member is open, but not once it cannot be reached."""
        for experiment in self._runs.keys() - set(but):
            self._runs.pop(experiment).close()

    def _end(self) -> None:
        self._leave_shared()
        self._hold(None)
        with self.bench.lock:  # A timer may be about to draw, and must not open the views again.
            self._ended = True
            self._show(None)
        self._end_runs()
        for shared in {self._shared, self._own}:
            shared.release()

    def _own_widgets(self) -> list[Any]:
        """What was added belongs to the user's own experiment."""
        return [widget for widget in self._added if widget.comm is not None and not self._banner]

    def _tools(self) -> list[Any]:
        """What stands beside the views."""
        return [self.editor]

    def _substitutes(self) -> dashboard.Makers:
        return {"Error": self._seeds.band} if self._seeds else {}

    def _arrange(self) -> None:
        board = self._dashboard
        parts = {
            "head": (board.controls, board.standing) if board else (self._waiting,),
            "chips": [board and board.chip_row],
            "added": self._own_widgets(),
            "tools": self._tools(),
            "pictures": [board and board.pictures],
            "facts": [board and board.facts],
            "seeds": [self._seeds],
            "banner": [self._banner],
        }
        for name, widgets in parts.items():
            self._slots[name].children = tuple(filter(None, widgets))

    def _update(self) -> None:
        with self.bench.lock:
            self._take_up_an_opened_file()
            shown = self._dashboard.experiment if self._dashboard else None
            if self.experiment is not shown and not self._ended:
                if shown is not None:  # Another file was opened, of which those nets say nothing.
                    self._hold(None)
                self._show(self.experiment)
            if (board := self._dashboard) is None:
                return
            if self._shared is self._own:
                self.panel_state.suit(board.experiment)
            extras = Drawing(self.bench.net).extras.items()
            attached = [(key, str(each.on)) for key, each in extras if each.role == "chart"]
            board.controls.population = self.population
            board.update([(key, split(on)[1] or on) for key, on in attached], self._substitutes())
            board.controls.ready = not self.bench.problems
            board.controls.refresh()

    def __repr__(self) -> str:
        return f"Lab({self.experiment or self.bench.net!r})"


def _requested_views(views: Collection[str] | None) -> dict[str, list[str]]:
    if views is None:
        return {}
    listed = [views] if isinstance(views, str) else views
    titles = [title for name in listed for title in chosen([name], VIEWS, "views")]
    return {"views": titles, "closed": [title for title in VIEWS if title not in titles]}
