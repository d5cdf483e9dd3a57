"""`Explorer`: the widget, its sources of data, and its face in Python."""

import os
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from nblab.data import Data, samples
from nblab.data.file_source import Source, read
from nblab.data.messages import counted
from nblab.data.reading.context import Choices, FileError
from nblab.data.reading.location import Location, locate
from nblab.ui.core import bundler, polling, reading_options, uploads
from nblab.ui.core.controls import value_menu
from nblab.ui.core.page_widget import Answer, PageWidget, synced
from nblab.ui.core.panels import Panel
from nblab.ui.explorer import listings, tabs
from nblab.ui.explorer.exploration import Exploration, Selection
from nblab.ui.explorer.painting import Painting

if TYPE_CHECKING:
    from nblab.training.experiment import Experiment

_LOOKING = {"set_role", "brush", "set_axis", "compare", "colour_by", "show_tab"}
_LOOKING |= {"turn_columns", "turn_rows", "list_worst"}
_OPENING = {"pick", "upload", "read_again", "start_painting", "new_painting", "paint"}


class Refused(NamedTuple):
    """A file that could not be read with the options that were typed."""

    location: Location
    options: str
    choices: Choices


class ExplorerWidget(PageWidget):
    _esm = bundler.bundle("explorer/main.js")
    _css = bundler.style("explorer/explorer.css")

    source, advice, cards, view, table, code = (synced() for _ in range(6))


class Explorer(Panel):
    """Look at a table, and choose its target and inputs by clicking.

    Takes what `show` takes, or nothing: a file can then be picked or uploaded, or points painted.

    >>> explorer = Explorer(samples.iris())
    >>> explorer.select(explorer.data.frame["petal_length"] < 2)
    >>> explorer
    <Explorer: nl.samples.iris(), 50 rows selected>
    """

    def __init__(self, data: Any = None) -> None:
        self._exploration: Exploration | None = None
        self._painting: Painting | None = None
        self._upload: uploads.Upload | None = None
        self._refused: Refused | None = None
        self._remarks: list[str] = []
        self._nearby = uploads.tables_nearby()
        self._stop_following: Callable[[], None] = lambda: None
        self._lock = threading.RLock()  # A run that ends brings new errors from its own thread.
        super().__init__()
        self.widget = ExplorerWidget(self._perform)
        self.fill(self.message, self.widget)
        self.on_close(lambda: self._stop_following())  # noqa: PLW0108 (it is replaced later)
        if data is None:
            self._draw()
        else:
            self.show(data)

    def show(self, data: Any) -> None:
        """Show a `Data`, a DataFrame, a path or URL, or an experiment's data and errors."""
        if isinstance(
            data, str | os.PathLike | Data | pd.DataFrame | pd.Series | np.ndarray | dict
        ):
            with self._lock:
                if isinstance(data, str | os.PathLike):
                    self._read(data)
                else:
                    self._take(data if isinstance(data, Data) else Data(data))
                self._draw()
            return
        from nblab.training.experiment import Experiment

        if not isinstance(data, Experiment):
            raise ValueError(
                "Explorer shows a Data, a DataFrame, a file or an experiment, with all rows "
                f"in memory, but it was given {data!r:.80}."
            )
        self.show_errors(data)

    @property
    def data(self) -> Data:
        """The table, with the target and inputs that are chosen now."""
        return self._open.choice.data

    @data.setter
    def data(self, data: Data) -> None:
        self.show(data)

    @property
    def code(self) -> str:
        """The Python that makes `data`."""
        return self.data.code()

    @property
    def selection(self) -> pd.DataFrame:
        """The brushed rows of `data.frame`. Brushing is for looking: `data` keeps all its rows."""
        selection = self._open.selection
        return self.data.frame.iloc[selection.rows if selection else []]

    def select(self, rows: Any) -> None:
        """Brush the rows for which `rows`, one truth value for each, is true. None clears."""
        mask = None if rows is None else np.array(rows)
        if mask is not None and (mask.dtype != bool or mask.shape != (len(self.data),)):
            raise ValueError(
                f"select needs True or False for each of the {len(self.data):,} rows, as in "
                f"select(frame.age > 18), but it was given {mask.dtype} of shape {mask.shape}."
            )
        with self._lock:
            self._open.select(None if mask is None else Selection(mask))
            self._draw()

    def picture(self) -> Any:
        """The choices, the warnings, and the open tab's plots."""
        from nblab.sharing import pictures
        from nblab.ui.core.renderers import still

        with self._lock:
            if self._exploration is None:
                return None
            choice, selection = self._exploration.choice, self._exploration.selection
            key, shown = tabs.plots_of(self._exploration)
        said = f"{len(choice.data):,} rows"
        said += f", {len(selection.rows):,} of them selected" if selection else ""
        for role, columns in (("Target", choice.targets), ("Inputs", choice.inputs)):
            names = ", ".join(column.name for column in columns[:100]) or "none"
            said += f"\n{role}: {pictures.shortened(names, 220)}"
        return [
            pictures.words(said, "Explorer"),
            *(pictures.words(line, "Warning") for line in choice.warnings),
            *(still.plotted("", key, "", plot, 440, 320) for plot in shown),
        ]

    def show_errors(self, experiment: "Experiment") -> None:
        """Colour the rows by a net's error and list the worst, now and whenever a run ends."""

        def judge() -> None:
            data = experiment.data
            if not isinstance(data, Data):
                raise ValueError(f"Explorer needs all rows in memory, which {data!r} has not.")
            verdicts = experiment.predictor.errors(data, by_position=True).reindex(range(len(data)))
            with self._lock:
                if self._exploration is None or self.data.frame is not data.frame:
                    self._take(data)
                self._stop_following()
                self._stop_following = experiment.observe(follow)
                self._open.judge(verdicts)
                self._draw()

        @polling.delivered
        def follow(event: str) -> None:
            if event == "stopped" and not self._has_other_strokes(experiment.data):
                self.attempt(judge)

        judge()

    @property
    def _open(self) -> Exploration:
        if self._exploration is None:
            raise ValueError("The explorer has no table yet. Open or upload one, or paint points.")
        return self._exploration

    @property
    def _file(self) -> Source | None:
        source = self.data.source if self._exploration else None
        return source if isinstance(source, Source) else None

    def _has_other_strokes(self, data: Any) -> bool:
        """Whether a painting is open, and `data` is not what it shows now."""
        shown = isinstance(data, Data) and self._exploration and data.frame.equals(self.data.frame)
        return self._painting is not None and not shown

    def _take(self, data: Data | None) -> None:
        """Show `data`. What is brushed and plotted stays as it is if the rows are the same."""
        self._refused = None
        if data is not None and self._exploration and data.frame is self.data.frame:
            self._exploration.choose(data)
            return
        self._exploration = None if data is None else Exploration(data)
        self._stop_following()
        self._painting, self._remarks = None if data is None else Painting.of(data), []

    def _read(self, file: Any, options: str = "", *, again: bool = False) -> None:
        """Read `again`, the open file keeps its target and inputs."""
        location = locate(file)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as said:
            try:
                if again:
                    data = reading_options.read_again(self.data, options)
                else:
                    data = read(location, **reading_options.parsed_options(options))
            except ValueError as refusal:
                choices = refusal.choices if isinstance(refusal, FileError) else {}
                self._refused = Refused(location, options, choices)
                raise
        self._take(data)
        self._remarks = [str(warning.message) for warning in said]
        if self._painting and not again:
            self._open.choose(data if data.targets else data.choose(target="class"))
            self._open.show_tab("Paint")

    # The page

    def _perform(self, gesture: str, values: dict[str, Any]) -> Answer:
        def act() -> None:
            try:
                if gesture in _OPENING:
                    getattr(self, f"_on_{gesture}")(**values)
                elif gesture in _LOOKING and self._exploration:
                    getattr(self._exploration, gesture)(**values)
            finally:
                self._draw()

        with self._lock:
            return {"refusal": not self.attempt(act)}

    def _on_pick(self, choice: str) -> None:
        kind, _, name = choice.partition(":")
        if kind == "sample":
            self._take(getattr(samples, name)())
        else:
            self._read(name)

    def _on_upload(self, name: str, size: int, start: int, piece: bytes = b"") -> None:
        if start == 0 or self._upload is None:
            self._upload = uploads.Upload(name, size)
        if path := self._upload.add(start, piece):
            self._upload, self._nearby = None, uploads.tables_nearby()
            self._read(path.as_posix())

    def _on_read_again(self, options: str) -> None:
        if asked := self._refused or self._file:
            is_open = self._file is not None and self._file.location == asked.location
            self._read(asked.location, options, again=is_open)

    def _on_start_painting(self) -> None:
        if self._painting is None:
            self._on_new_painting()
        elif self._exploration:
            self._exploration.show_tab("Paint")

    def _on_new_painting(self) -> None:
        self._take(None)
        self._painting = Painting()

    def _on_paint(self, points: list[Any]) -> None:
        """A net whose errors were shown is still followed, for when it has learned these too."""
        if self._painting:
            data = self._painting.save(points)
            self._exploration, self._refused = None if data is None else Exploration(data), None
            self._nearby = uploads.tables_nearby()
            self._on_start_painting()

    def _draw(self) -> None:
        exploration = self._exploration
        parts: dict[str, Any] = dict.fromkeys(("advice", "cards", "view", "table", "code"))
        titles = ["Paint"] * bool(self._painting) + list(tabs.TABS) * bool(exploration)
        if titles:
            tab = exploration.tab if exploration else "Paint"
            if self._painting and tab == "Paint":
                picture = self._painting.picture()
            else:
                picture = tabs.TABS[tab](self._open)
            parts["view"] = picture | {"tabs": titles, "tab": tab}
        if exploration:
            parts["advice"] = {"lines": self._remarks + exploration.choice.warnings}
            parts["cards"], parts["table"] = listings.cards(exploration), listings.rows(exploration)
            parts["code"] = {"line": f"data = {self.code}"}
        self.widget.show(source=self._source(), **parts)

    def _source(self) -> dict[str, Any]:
        title, size, notes = "Explorer", "Open or upload a table, or paint your own points.", []
        if self._exploration:
            source, (rows, columns) = self.data.source, self.data.frame.shape
            title = getattr(source, "name", "Table")
            size = f"{counted(rows, 'row')}, {counted(columns, 'column')}"
            if not self.data.targets:
                size += ". Choose a target below."
            if isinstance(source, Source):
                notes = [line.strip() for line in repr(source).split("\n  ")[1:]]
        choices = [["", "Open…"], *([f"file:{path}", path] for path in self._nearby)]
        choices += [[f"sample:{name}", f"Sample: {name}"] for name in samples.TABLES]
        return {
            "title": title,
            "size": size,
            "notes": notes,
            "picker": value_menu("pick", "", choices, ""),
            "options": self._options(),
        }

    def _options(self) -> dict[str, Any] | None:
        """How the file that was last asked for is read, and what else is on offer."""
        if self._refused:
            (location, typed, choices), sheets = self._refused, None
        elif (source := self._file) and not self._painting:
            location, typed = source.location, reading_options.typed_options(source.arguments)
            choices, sheets = source.choices, reading_options.sheet_menu(source)
        else:
            return None
        offers = reading_options.offers(typed, choices) if choices else []
        return {"file": location.name, "text": typed, "offers": offers, "sheets": sheets}

    def __repr__(self) -> str:
        if self._exploration is None:
            return "<Explorer with no table>"
        selection = self._exploration.selection
        selected = f", {counted(len(selection.rows), 'row')} selected" if selection else ""
        return f"<Explorer: {self.code}{selected}>"
