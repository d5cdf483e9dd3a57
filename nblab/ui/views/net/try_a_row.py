"""Try a row: make one up with sliders or on a pad, and see the net light up and answer."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nblab.data.messages import written
from nblab.options import check
from nblab.training.experiment import Experiment
from nblab.ui.core import queries, theme
from nblab.ui.core.controls import Control, button, control, menu
from nblab.ui.core.formatting import cell_text
from nblab.ui.core.plots import ends
from nblab.ui.core.ticks import round_numbers
from nblab.ui.sheets.settings import Setting
from nblab.ui.views.net.net_view import NetSheet

CONTROLS = 24
"""The most columns that get a control. The others keep the starting row's values."""

_ANSWERS, _CHOICES, _PAD = 10, 60, 64
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


class TryARow(NetSheet):
    """The net's answer to one row, which starts as the table's row `row`, counting from 0.

    `enter` changes its columns and `sketch` its image. `values` is the row, and `answer` what
    `predict` makes of it.
    """

    heading = "Try a row"
    module = "views/net/try_a_row.js"
    styles = ("views/net/try_a_row.css",)
    gestures = (*NetSheet.gestures, "slide", "sketch", "clear")
    period = 0.15

    row = Setting("Start from row", 0, range=(0, None))

    def __init__(self, experiment: Experiment, **settings: Any) -> None:
        self._entered: dict[str, Any] = {}
        self._revision = 0
        super().__init__(experiment, **settings)

    @classmethod
    def unsuited(cls, experiment: Experiment) -> str:
        if queries.answers_by_step(experiment):
            return queries.BY_STEP
        if experiment.prepared.ordered:
            return "A row of a series means little without those before it. See the forecast."
        if queries.table(experiment) is None:
            return "This experiment keeps no table to take a row from."
        return ""

    @property
    def values(self) -> pd.DataFrame:
        """The row, as a table of one line."""
        with self.steady():
            start = self._start()
            entered = {name: [self._entered[name]] for name in start if name in self._entered}
            if not entered:
                return start
            return pd.DataFrame(start.to_dict("list") | entered)

    @property
    def answer(self) -> Any:
        return self.experiment.predict(self.values).iloc[0]

    def enter(self, values: dict[str, Any] | None = None, /, **named: Any) -> None:
        """Give some columns other values."""
        given = (values or {}) | named
        with self.steady():
            columns = self._start().columns
            if unknown := [name for name in given if name not in columns]:
                raise ValueError(f"There is no input {unknown[0]!r}. There are {[*columns[:20]]}.")
            before, self._entered = self._entered, self._entered | given
            try:
                self.experiment.prepared.preparation.inputs(self.values)
            except ValueError:
                self._entered = before
                raise
            self._revision += 1
            self.refresh()

    def slide(self, column: str, sent: float | str) -> None:
        """What a column's control calls: with a number, text, or the number of a menu's choice."""
        allowed, value = self._ranges()[column], sent
        if "choices" in allowed:
            value = allowed["choices"][int(sent)]
        elif isinstance(sent, str):
            value = (
                _number(column, sent) if allowed else _date(column, sent, self._sample()[column])
            )
        self.enter({column: value})

    def sketch(self, ink: Any) -> None:
        """Replace the image by `ink`, from 0 for the data's lowest value to 1 for its highest."""
        shape, ink = self._pad_shape(), np.asarray(ink, float)
        if shape is None or ink.size != math.prod(shape):
            wanted = f"is {shape[0]} × {shape[1]}" if shape else "has no image"
            raise ValueError(f"This row {wanted}, but the sketch is shaped {ink.shape}.")
        low, high = self._pixel_range()
        pixels = low + (high - low) * ink.ravel().clip(0, 1)
        self.enter(dict(zip(self._start().columns, pixels.tolist(), strict=True)))

    def clear(self) -> None:
        self.sketch(np.zeros(self._pad_shape() or ()))

    def changed(self, settings: dict[str, Any]) -> None:
        if "row" in settings and self.suits(self.experiment):
            check("TryARow", "row", self.row, kind=int, range=(0, self._last_row()))
            self._entered = {}

    def controls(self) -> list[Control | None]:
        if self._pad_shape():
            return [button("clear", "Clear"), *super().controls()]
        return [*self.kept(self._sliders, self.row, self._revision), *super().controls()]

    def compose(self) -> None:
        experiment, preparation = self.experiment, self.experiment.prepared.preparation
        values = self.kept(lambda: self.values, self.row, self._revision)
        rows = self.kept(self._prepared, self.row, self._revision)
        self.compose_net(rows, "row")
        if shape := self._pad_shape():
            low, high = self._pixel_range()
            ink = (values.to_numpy(float, na_value=low).ravel() - low) / (high - low)
            self.frame["pad"] = {"shape": list(shape), "ink": ink.round(3).tolist()}
        elif (more := values.shape[1] - len(self._ranges())) > 0:
            self.caption = f"{more:,} more columns keep the values of the starting row."
        self.frame["answers"] = []
        if preparation.classes is not None:
            shares = queries.answers(experiment, rows.x)[0]
            self.frame["answers"] = [
                [str(preparation.classes[n])[:40], f"{shares[n]:.0%}", float(shares[n])]
                for n in np.sort(np.argsort(-shares)[:_ANSWERS])
            ]
        elif experiment.predictor.has_target:
            answers = pd.DataFrame(experiment.predict(values)).iloc[0][:_ANSWERS]
            self.frame["answers"] = [
                [
                    str(name)[:40],
                    written(value, 5) if isinstance(value, float) else str(value),
                    None,
                ]
                for name, value in answers.items()
            ]
        self.frame["colour"] = theme.BLUE

    def still(self, last: dict[str, Any]) -> Any:
        said = ", ".join(f"{name} {text}" for name, text, _ in last["frame"]["answers"])
        return super().still(last | {"caption": said})

    def _prepared(self) -> Any:
        return queries.unlabelled(self.experiment.prepared.preparation.inputs(self.values))

    def _raw(self, rows: Any) -> pd.DataFrame:
        raw = queries.raw_inputs(self.experiment, rows)
        if raw is None:
            raise ValueError("The net's inputs are not columns of a table, so none can be set.")
        return raw.reset_index(drop=True)

    def _sample(self) -> pd.DataFrame:
        return self.kept(lambda: self._raw(queries.some_rows(self.experiment, "training", 1000)))

    def _start(self) -> pd.DataFrame:
        def start() -> pd.DataFrame:
            position = np.array([min(self.row, self._last_row())])
            return self._raw(replace(queries.unlabelled(np.zeros((1, 0))), index=position))

        self._take_stock()
        return self.kept(start, self.row)

    def _last_row(self) -> int:
        table = queries.table(self.experiment)
        return 0 if table is None else len(table) - 1

    def _pad_shape(self) -> tuple[int, ...] | None:
        layout = self.experiment.prepared.preparation.layout
        sides = tuple(side for side in layout.row_shape or () if side > 1)
        fits = len(sides) == 2 and max(sides) <= _PAD and self._start().size == math.prod(sides)
        return sides if fits else None

    def _pixel_range(self) -> tuple[float, float]:
        return self.kept(lambda: ends(self._sample().to_numpy(float, na_value=np.nan)))

    def _ranges(self) -> dict[str, dict[str, Any]]:
        """By column: a slider's ends and step, a menu's choices, or nothing for a date."""

        def ranges() -> dict[str, dict[str, Any]]:
            sample, kinds = self._sample(), self.experiment.prepared.preparation.layout.kinds
            names = sample.columns[:CONTROLS]
            return {name: _range_of(sample[name].dropna(), kinds[name]) for name in names}

        return self.kept(ranges)

    def _sliders(self) -> list[Control]:
        controls, row = [], self.values
        for name, allowed in self._ranges().items():
            value, own = row[name].iloc[0], {"about": [name], "group": "Columns"}
            gap = pd.isna(value)
            if not allowed:
                text = cell_text(value) or ""
                controls.append(control("text", "slide", name, text, hint="2024-12-31", **own))
            elif (choices := allowed.get("choices")) is None:
                value, text = (allowed["low"], "") if gap else (float(value), written(value, 7))
                shown = allowed | own | {"text": text, "typed": True}
                controls.append(control("slider", "slide", name, value, **shown))
            else:
                value = None if gap else value
                choices += [value] * (value not in choices)
                texts = ["(gap)" if each is None else str(each)[:60] for each in choices]
                controls.append(menu("slide", name, choices, value) | own | {"options": texts})
        return controls


def _number(column: str, typed: str) -> float:
    """A comma groups thousands where it could, as the view writes them. Nothing is a gap.

    >>> [_number("price", typed) for typed in ("203,060", "1 250.5", "0,015", "2,5", "")]
    [203060.0, 1250.5, 0.015, 2.5, nan]
    """
    text = "".join(typed.split())
    try:
        return float(text.replace(",", "" if _GROUPED.fullmatch(text) else ".") or "nan")
    except ValueError:
        raise ValueError(f"{column} needs a number, such as 1250.5, not {typed!r:.40}.") from None


def _date(column: str, typed: str, others: pd.Series) -> Any:
    """On the clock of the `others`. Only the year may come first, so that none is misread."""
    try:
        date = pd.to_datetime(typed.strip(), format="ISO8601")
    except ValueError:
        raise ValueError(
            f"{column} needs a date with the year first, such as 2024-12-31 or 2024-12-31 18:30, "
            f"not {typed!r:.40}."
        ) from None
    return date.tz_localize(None).tz_localize(getattr(others.dtype, "tz", None))


def _range_of(column: pd.Series, kind: str) -> dict[str, Any]:
    if kind == "date":
        return {}
    if kind != "number" or column.dtype.kind not in "iuf":
        return {"choices": sorted(column.value_counts().index[:_CHOICES].tolist(), key=str)}
    low, high = ends(column)
    step = round_numbers((high - low) / 200, (high - low) / 200, (1,))[0]
    if (column == column.round()).all() and high - low > 1:
        step = max(step, 1)
    low, high = math.floor(low / step) * step, math.ceil(high / step) * step
    return {"low": float(f"{low:.12g}"), "high": float(f"{high:.12g}"), "step": step}
