"""The editor as a widget: it sends the draft to the page, and performs the page's gestures."""

import warnings
from collections.abc import Callable, Collection
from typing import Any

from nblab.training.monitors.monitor import Monitor
from nblab.ui.core import bundler
from nblab.ui.core.formatting import error_text
from nblab.ui.core.page_widget import Answer, PageWidget, synced
from nblab.ui.core.panels import Panel
from nblab.ui.core.uploads import Upload
from nblab.ui.editor import palette
from nblab.ui.editor.actions import arranging, data_choice, documents, macros, outputs, subnets  # noqa: F401 (they register their gestures)
from nblab.ui.editor.gestures import GESTURES, named, part_of, split
from nblab.ui.editor.locks import KNOBS, turned_by
from nblab.ui.editor.properties import properties
from nblab.ui.editor.scene import scene
from nblab.ui.editor.shared_draft import SharedDraft

PARTS = ("Editor", "File", "Palette", "Properties", "Code")
"""As `hide` and `lock` name them."""

_LOOKING = ("select", "show_code", "whole_code", "step_into", "step_out", "copy")
_NEEDS = {
    "File": ("new", "open_file", "save", "files", "keep_in_library"),
    "Palette": ("add", "write_macro"),
    "Properties": (
        "set_option",
        "change_kind",
        "mark_output",
        "choose_data",
        "choose_rows",
        "upload",
    ),
    "Macro": ("write_macro",),
}
_LONGEST_LINE, _MOST_LINES = 400, 400


def _knobs_turned(gesture: str, values: dict[str, Any]) -> list[str]:
    """The controls that a gesture is sure to change, or that a macro could. The draft looks at
    what the others do."""
    if gesture in ("write_macro", "call_macro"):
        return list(KNOBS.values())
    on_optimizer = values.get("block") == "optimizer"
    if gesture == "set_option":
        return [KNOBS[values["name"]]] if on_optimizer and values["name"] in KNOBS else []
    if gesture == "add":
        on_optimizer = palette.role_of(palette.kinds().get(values["kind"], object)) == "optimizer"
    if gesture in ("delete", "cut"):
        on_optimizer = "optimizer" in values["blocks"]
    return [KNOBS["learning_rate"]] if on_optimizer else []


class EditorWidget(PageWidget):
    """A trait for each part of the page, so that a reloaded page finds all it needs."""

    _esm = bundler.bundle("editor/main.js")
    _css = bundler.style("editor/editor.css", "editor/canvas.css")

    scene, palette, properties, code, hidden, locked = (synced() for _ in range(6))
    kept, example = synced(""), synced(macros.EXAMPLE)


class Editor(Panel):
    """The canvas of a Lab, with its palette, property panel and code pane."""

    def __init__(
        self,
        shared: SharedDraft,
        *,
        hidden: frozenset[str] = frozenset(),
        locked: frozenset[str] = frozenset(),
    ) -> None:
        super().__init__()
        self.draft, self._shared = shared.draft, shared
        self.selected: list[str] = []
        self._hidden, self._barred = hidden, hidden | locked
        self._shows_code = self.draft.experiment is None and "Code" not in hidden
        self._performing = False
        self._upload: Upload | None = None
        self._own: dict[str, Callable[..., Any]] = {
            "select": lambda blocks: setattr(self, "selected", list(blocks)),
            "show_code": lambda shown: setattr(self, "_shows_code", bool(shown)),
            "upload": self._receive,
        }
        with self.draft.lock:
            self.widget = EditorWidget(
                self._answer, hidden=sorted(hidden), locked=sorted(locked), **self._parts()
            )
        self.sensor.observe(self._visibility_changed, "visibility")
        self.on_close(shared.observe(self._on_event))
        self.fill(self.widget)
        self.add_class("nblab-editor")

    def do(self, gesture: str, /, **values: Any) -> Any:
        """Perform a gesture, as the page would: `do("add", kind="Tanh")`."""
        if gesture not in GESTURES and gesture not in self._own:
            raise ValueError(f"There is no gesture {gesture!r:.40}. There are {[*GESTURES]}.")
        self._refuse_barred(gesture, values)
        with self.draft.barring(self._barred):
            self._performing = True
            try:
                if gesture in self._own:
                    result = self._own[gesture](**values)
                else:
                    result = GESTURES[gesture](self.draft, **values)
                chosen = result.get("select") if isinstance(result, dict) else result
                self.selected = self.selected if chosen is None else list(chosen)
            finally:
                self._performing = False
                self.draw(only_properties=gesture == "select")
        return result

    def draw(self, *, only_properties: bool = False) -> None:
        """Send the page those parts that have changed."""
        with self.draft.lock:
            parts = {"properties": self._properties()} if only_properties else self._parts()
            self.widget.show(**parts)

    def picture(self) -> Any:
        from nblab.ui.editor.canvas_still import still

        with self.draft.lock:
            return still(scene(self.draft))

    def _parts(self) -> dict[str, Any]:
        file = documents.own_file(self.draft)
        return {
            "scene": scene(self.draft),
            "palette": palette.palette(self._hidden),
            "properties": self._properties(),
            "code": self._code() if self._shows_code else None,
            "kept": f"Autosaves to {file.name}" if file else "",
        }

    def _properties(self) -> dict[str, Any] | None:
        try:
            panel = properties(self.draft, *self.selected) if len(self.selected) == 1 else None
        except ValueError:  # The block has gone, as after an undo.
            return None
        part = (
            part_of(self.draft, panel["id"]) if panel and named(self.selected, "monitor") else None
        )
        turned = turned_by(part) if isinstance(part, Monitor) else []
        for field in panel["fields"] if panel else ():
            if self._barred & {*turned, *_knobs_turned(field["gesture"], field["values"])}:
                field["disabled"] = True
        return panel

    def _code(self) -> str:
        """Shortened, if weights set by hand or a long journal make it very long."""
        try:
            lines = documents.code(self.draft).splitlines()
        except ValueError as refusal:
            return f"# {refusal}"
        if (more := len(lines) - _MOST_LINES) > 0:
            lines[_MOST_LINES:] = [f"# … and {more:,} more lines. Copy code gives them all."]
        note = " … (Copy code gives the whole line)"
        return "\n".join(
            line[:_LONGEST_LINE] + note if len(line) > 20 * _LONGEST_LINE else line
            for line in lines
        )

    def _refuse_barred(self, gesture: str, values: dict[str, Any]) -> None:
        needs: Collection[str] = [part for part, gestures in _NEEDS.items() if gesture in gestures]
        if gesture not in _LOOKING:
            needs = ["Editor", *needs]
        if kind := str(values.get("kind") or values.get("source") or ""):
            label = split(kind)[1] or kind
            sections = (s for s in palette.palette() if any(i["kind"] == kind for i in s["items"]))
            if gesture != "connect" and self._barred:
                needs = [*needs, label, *(section["title"] for section in sections)]
        for part in self._barred.intersection([*needs, *_knobs_turned(gesture, values)]):
            raise ValueError(f"{part} is locked in this Lab.")

    def _receive(self, name: str, size: int, start: int, piece: bytes, block: str = "data") -> Any:
        """Take a piece of a file, which is for the data or for an output to predict."""
        if start == 0 or self._upload is None:
            self._upload = Upload(name, size)
        if (path := self._upload.add(start, piece)) is None:
            return None
        if block == "data":
            return data_choice.choose_data(self.draft, f"file:{path.as_posix()}")
        return outputs.choose_rows(self.draft, block, f"file:{path.as_posix()}")

    def _answer(self, gesture: str, values: dict[str, Any]) -> Answer:
        with warnings.catch_warnings(record=True) as warned:  # They would reach only the log.
            warnings.simplefilter("always", UserWarning)
            try:
                result = self.do(gesture, **values)
                answer = result if isinstance(result, dict) else {"select": result}
            except data_choice.ReadingError as refusal:
                answer = {"refusal": str(refusal), "retry": refusal.retry}
            except Exception as problem:  # noqa: BLE001 (likewise)
                answer = {"refusal": error_text(problem)}
        notes = dict.fromkeys(str(each.message) for each in warned if each.category is UserWarning)
        said = {"said": " ".join(notes)} if notes and "refusal" not in answer else {}
        return said | answer

    def _on_event(self, event: str) -> None:
        if event == "trouble":
            self.widget.send({"trouble": self._shared.trouble})
        elif not self._performing and self.sensor.visibility not in ("hidden", "gone"):
            self.draw()

    def _visibility_changed(self, change: Any) -> None:
        if change.new == "visible":
            self.draw()
