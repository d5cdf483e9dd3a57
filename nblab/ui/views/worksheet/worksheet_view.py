"""The live worksheet. Each gesture is a call on the `Worksheet` that it shows."""

from typing import Any

from nblab.teaching.worksheet import Worksheet, unsuited
from nblab.teaching.worksheet.page_layout import ShownLine, WorksheetPage
from nblab.teaching.worksheet.worksheet import BLANKS
from nblab.training.experiment import Experiment
from nblab.ui.core.controls import Control, button, control, menu
from nblab.ui.core.typed_numbers import typed_number
from nblab.ui.sheets.sheet import Sheet
from nblab.ui.views.worksheet.worksheet_diagram import diagram

_MENU = ("none", *BLANKS)


class WorksheetView(Sheet):
    """Of an experiment, it keeps up with the weights between runs, until an answer is entered.

    Of a `Worksheet`, it stays with the step that the sheet was written for.
    """

    heading = "Worksheet"
    module = "views/worksheet/main.js"
    styles = ("views/worksheet/worksheet.css",)
    gestures = ("answer", "back", "choose_blanks", "choose_row", "light", "next", "renew", "reveal")
    needs_weights = False
    period = 1.0

    _pictured: tuple[WorksheetPage, Any] | None = None

    def __init__(self, shown: Worksheet | Experiment) -> None:
        self._follows = not isinstance(shown, Worksheet)
        self._sheet: Worksheet | None = None
        super().__init__(shown.experiment if isinstance(shown, Worksheet) else shown)
        if isinstance(shown, Worksheet):
            self._show(shown)
            self.refresh()

    @property
    def sheet(self) -> Worksheet:
        if self._sheet is None:
            raise ValueError(self.note)
        return self._sheet

    @classmethod
    def suits(cls, experiment: Experiment) -> bool:
        return not unsuited(experiment)

    def _show(self, sheet: Worksheet) -> None:
        self._sheet = sheet
        self.on_close(sheet.observe(lambda _: self.scheduler.wake()))

    def compose(self) -> None:
        if self._follows:
            self._keep_up()
        elif self._sheet is None:
            return
        sheet = self.sheet
        self._page = page = self.kept(sheet.page, sheet.changes)
        self.heading = page.title
        self.scene = self.kept(lambda: _scene(page, sheet), sheet.changes)
        self.frame = {"at": sheet.at}
        blanks = [row for row in _rows(page) if row.line.name in self.scene["blanks"]]
        if blanks:
            self.caption = (
                f"{sum(bool(row.mark) for row in blanks)} of {len(blanks)} blanks are right."
            )
        if shown := [row.line.name for row in blanks if row.revealed]:
            self.caption += f" Shown, and so still to answer: {', '.join(shown)}."

    def _keep_up(self) -> None:
        if self._sheet is None or self.sheet.experiment is not self.experiment:
            self._show(Worksheet(self.experiment))
        elif not (self.experiment.running or self.sheet.is_begun or self.sheet.is_current):
            self.sheet.renew()

    def controls(self) -> list[Control | None]:
        if self.note or self._sheet is None:
            return []
        asked = self.sheet.asked or _MENU[:1]
        chosen = asked[0] if len(asked) == 1 and asked[0] in _MENU else "as set"
        stale = not self.sheet.is_current and self.suits(self.experiment)
        return [
            button("back", "Back"),
            button("next", "Next line"),
            control("number", "choose_row", "Row", self.sheet.row),
            menu("choose_blanks", "Blanks", list(dict.fromkeys((*_MENU, chosen))), chosen),
            button("renew", "Use the present weights") if stale else None,
        ]

    def back(self) -> None:
        self.sheet.back()

    def next(self) -> None:
        self.sheet.next()

    def light(self, name: str | None) -> None:
        self.sheet.at = name

    def renew(self) -> None:
        self.sheet.renew()

    def reveal(self, name: str) -> None:
        self.sheet.reveal(name)

    def choose_row(self, row: int | str | None) -> None:
        if row is not None and str(row).strip():
            self.sheet.row = int(typed_number(row, "Row", int))

    def choose_blanks(self, position: int) -> None:
        if position < len(_MENU):
            self.sheet.blanks = _MENU[position] if position else ()

    def answer(self, name: str, typed: str) -> None:
        """A student may copy a minus from the page, or write a decimal comma."""
        try:
            number = float(typed.replace("−", "-").replace(",", ".")) if typed.strip() else None
        except ValueError:
            raise ValueError(
                f"An answer is a number, such as -0.25 or 3e-5, not {typed!r:.40}."
            ) from None
        self.sheet.check({name: number})

    def still(self, last: dict[str, Any]) -> Any:
        from nblab.ui.views.worksheet.worksheet_still import figures_of

        if self._pictured is None or self._pictured[0] is not last["_page"]:
            self._pictured = last["_page"], figures_of(last["_page"], last["scene"]["diagram"])
        return self._pictured[1]


def _rows(page: WorksheetPage) -> list[ShownLine]:
    return [row for section in page.sections for _, rows in section.groups for row in rows]


def _scene(page: WorksheetPage, sheet: Worksheet) -> dict[str, Any]:
    sections = [
        {
            "stage": section.stage,
            "title": section.title,
            "lead": section.lead,
            "groups": [[name, list(map(_sent, rows))] for name, rows in section.groups],
        }
        for section in page.sections
    ]
    drawn = diagram(sheet.measured)
    return {"sections": sections, "closing": page.closing, "diagram": drawn, "blanks": sheet.blanks}


def _sent(row: ShownLine) -> dict[str, Any]:
    line, mark = row.line, row.mark
    return {
        "name": line.name,
        "meaning": line.meaning,
        "place": line.place,
        "given": line.term is None,
        "uses": list(line.operands),
        "sides": row.sides(stacked=True),
        "tag": row.tag(),
        "known": row.known,
        "since": line.since(),
        "open": row.open,
        "revealed": row.revealed,
        "explained": row.is_explained,
        "mark": None if mark is None else [mark.answer, mark.right, mark.hint],
    }
