"""The part of a Lab that needs an experiment: its controls, scores and the views that are open."""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

import ipywidgets

from nblab.training.experiment import Experiment
from nblab.ui.catalogue import COLUMNS, NARROW, VIEWS
from nblab.ui.core import cell_widgets, theme
from nblab.ui.core.forms import labelled
from nblab.ui.frames import View
from nblab.ui.lab.panel_state import PanelState
from nblab.ui.lab.run_controls import LABELS, Controls
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.chart import Chart
from nblab.ui.views.comparison import Branches, RewindBar
from nblab.ui.views.overview import Facts
from nblab.ui.views.score_bar import ScoreBar
from nblab.ui.views.text.prompts import PromptSheet

PARTS = ("Scores", "Views", "Timeline", "Facts")
"""As `hide` and `lock` name them. "Views" is the row of buttons that opens and closes views."""

_CURVES = ("Error", "Reward")

Makers = Mapping[str, Callable[[Experiment], View]]


class Dashboard:
    """Widgets for a Lab to arrange. A closed view does not exist, so costs nothing.

    A view keeps the width that it opened with, and a new one goes last, so none moves for another.
    """

    def __init__(
        self,
        experiment: Experiment,
        state: PanelState,
        hidden: Collection[str],
        locked: Collection[str],
        **run: Any,
    ) -> None:
        self.experiment, self._state = experiment, state
        self._barred = {*hidden, *locked}
        hide, lock = (set(LABELS) & set(names) for names in (hidden, locked))
        self.controls = Controls(experiment, hide=hide, lock=lock, state=state, **run)
        self.controls.add_class("nblab-lab-controls")
        self._setting_chips = False
        self._instead: Makers = {}
        self._open: dict[Any, View] = {}
        self._widths: dict[Hashable, int] | None = None
        self._charts: list[tuple[str, str]] = []
        self.chips = {
            title: self._chip(title, disabled=title in locked or "Views" in locked)
            for title in VIEWS
            if title not in hidden
        }
        self.pictures = theme.box("pictures")
        self.chip_row = theme.box("chips", *self.chips.values())
        self.chip_row.layout.display = "none" if "Views" in hidden else None
        self.scores, self.timeline, self.facts = (
            None if title in hidden else kind(experiment).add_class(f"nblab-lab-{title.lower()}")
            for title, kind in (("Scores", ScoreBar), ("Timeline", RewindBar), ("Facts", Facts))
        )
        if self.timeline is not None and "Timeline" in locked:
            self.timeline.gestures = ()
            self.timeline.add_class("nblab-locked")
        self.standing = theme.box("standing", *filter(None, (self.scores, self.timeline)))

    @property
    def shown(self) -> dict[str, View]:
        return {title: view for title, view in self._open.items() if title in VIEWS}

    @property
    def views(self) -> list[View]:
        fixed = self.controls, self.scores, self.timeline, self.facts
        return [*filter(None, fixed), *self._open.values()]

    def show(self, title: str, shown: bool) -> None:
        """Note that a view is to be opened or closed."""
        self._state.set(views=list(dict.fromkeys([*self._state["views"], *self.shown])))
        request_view(self._state, title, shown)

    def update(
        self, charts: list[tuple[str, str]] | None = None, instead: Makers | None = None
    ) -> None:
        """Open and close views to suit the experiment.

        `charts` are pairs of an id and a block. `instead` makes views in place of the usual ones.
        """
        self._charts = self._charts if charts is None else charts
        before, self._instead = self._instead, self._instead if instead is None else instead
        wanted: list[Any] = [*self._wanted_titles(), *self._charts]
        wanted += ["Branches"] * bool(self.timeline and self.experiment.branches)
        old, opened = self._open, {}
        for key in dict.fromkeys([*(key for key in old if key in wanted), *wanted]):
            keep = key in old and before.get(key) == self._instead.get(key)
            if (view := old[key] if keep else self._make(key)) is not None:
                opened[key] = view
        self._open = opened
        self._place()
        for view in set(old.values()) - set(opened.values()):
            view.close()
        self.pictures.children = tuple(opened.values())

    def close(self) -> None:
        for part in (self.controls, self.standing, self.chip_row, self.pictures, self.facts):
            if part is not None:
                cell_widgets.discard(part)

    def _wanted_titles(self) -> list[str]:
        """In order. Their buttons are brought up to date."""
        suiting = [title for title in self.chips if VIEWS[title].suits(self.experiment)]
        first = *_first_row(suiting), *(title for title in suiting if VIEWS[title].below)
        usual = (title for title in first if title not in self._state["closed"])
        wanted = [t for t in dict.fromkeys([*self._state["views"], *usual]) if t in suiting]
        self._setting_chips = True
        for title, chip in self.chips.items():
            chip.layout.display, chip.value = None if title in suiting else "none", title in wanted
        self._setting_chips = False
        return wanted

    def _place(self) -> None:
        """Give each view its width, and mark the two that stand beside the editor."""
        usual = {key: VIEWS[key].width if key in VIEWS else NARROW for key in self._open}
        kept = _filling_a_row(usual) if self._widths is None else self._widths
        self._widths = {key: kept.get(key, width) for key, width in usual.items()}
        curve = next((key for key in usual if key in _CURVES), None)
        # A chart is made in the editor, so that is where it is looked for.
        others = [key for key in usual if key != curve]
        others.sort(key=lambda key: (usual[key], key not in self._charts))
        for key, view in self._open.items():
            marks = {"curve": key == curve, "companion": key in others[:1]}
            for name, marked in (marks | {f"span-{self._widths[key]}": True}).items():
                (view.add_class if marked else view.remove_class)(f"nblab-{name}")

    def _chip(self, title: str, *, disabled: bool) -> Any:
        def toggled(change: Any) -> None:
            if not self._setting_chips:
                self.show(title, change.new)
                with cell_widgets.belonging_to_no_cell():
                    self.controls.attempt(self.update)

        chip = labelled(
            ipywidgets.ToggleButton, title, "Show or hide this view.", disabled=disabled
        )
        chip.observe(toggled, "value")
        return chip

    def _make(self, key: Any) -> View | None:
        if key == "Branches":
            return Branches(self.experiment)
        if key not in VIEWS:
            try:
                return Chart(self.experiment, key[1])
            except ValueError:  # Its block is not yet part of a whole net.
                return None
        view = self._instead.get(key, VIEWS[key].make)(self.experiment)
        if isinstance(view, Sheet) and view.stands_for and self._barred:
            view.barred = self._barred
            view.refresh()
        if isinstance(view, PromptSheet):
            view.join(lambda: [v for v in self._open.values() if isinstance(v, PromptSheet)])
        return view


def request_view(state: PanelState, title: str, shown: bool) -> None:
    views, closed = ([t for t in state[name] if t != title] for name in ("views", "closed"))
    state.set(
        views=[*state["views"], title] if shown else views, closed=closed + [title] * (not shown)
    )


def _first_row(titles: list[str]) -> list[str]:
    """The views that a new Lab opens: the curve of the run, and the two most telling others.

    >>> _first_row(["Net", "Map", "U-matrix", "Error", "Hits"])
    ['Net', 'Map', 'Error']
    """
    first = [title for title in titles if VIEWS[title].first]
    others = [title for title in first if title not in _CURVES]
    return [title for title in first if title not in others[2:]]


def _filling_a_row(widths: dict[Any, int]) -> dict[Hashable, int]:
    """Widths at which the first three views fill one row, if they nearly do or leave room.

    >>> _filling_a_row({"Net": 4, "Error": 3})
    {'Net': 6, 'Error': 4}
    """
    row = dict(list(widths.items())[:3])
    if not 0 < (total := sum(row.values())) <= COLUMNS + 1:
        return {}
    row = {key: round(COLUMNS * width / total) for key, width in row.items()}
    row[max(reversed(row), key=row.__getitem__)] += COLUMNS - sum(row.values())
    return row
