"""A population's members from best to worst, with the baselines at their places among them."""

import math
from typing import Any

import numpy as np
import pandas as pd

from nblab.search.population import Population
from nblab.ui.core.controls import Control
from nblab.ui.sheets.settings import Menu
from nblab.ui.views.populations.baseline_scores import BaselineScores
from nblab.ui.views.populations.population_sheet import PopulationSheet, score_written, written

Row = dict[str, Any]

_TITLES = {
    "error": "training error",
    "validation_error": "validation error",
    "spread": "± over folds",
    "validation_accuracy": "accuracy",
}
_ORDINARY = ("trained", "waiting")


class Leaderboard(PopulationSheet):
    """The best `top` members and the worst, beside simple models scored on the same rows."""

    module = "views/populations/leaderboard.js"
    heading = "Leaderboard"

    _has_target = _in_a_world = False

    top = Menu("Show the best", [8, 25, 100])

    def __init__(self, population: Population, **settings: Any) -> None:
        self.baselines: BaselineScores | None = None
        super().__init__(population, **settings)
        member = population.open(0)
        self._has_target, self._in_a_world = (
            member.predictor.has_target,
            member.prepared.from_rewards,
        )
        self.baselines = BaselineScores.of(population)
        self.on_close(self.baselines.observe(lambda event: self.scheduler.wake()))
        self.refresh()

    def compose(self) -> None:
        results, score = self.population.results, self.population.score
        scores = results[score].to_numpy(float)
        ranked = int(np.isfinite(scores).sum())
        columns = self._columns(results)
        places = sorted({*range(min(self.top, len(results))), max(ranked - 1, 0)})
        shown = results.iloc[places]
        rows: list[tuple[float, Row]] = [
            (place, self._member(place if place < ranked else None, member, values, columns))
            for place, member, values in zip(
                places, shown.index.tolist(), shown.to_dict("records"), strict=True
            )
        ]
        baselines = self.baselines.scores if self.baselines else {}
        for name, values in sorted(baselines.items(), key=lambda baseline: baseline[1][score]):
            # A net that only ties with a baseline has not beaten it.
            under = int(np.append(scores < values[score], False).argmin())
            rows.append((under - 0.5, _row("baseline", ["", name], values, columns, score)))
        listed = _with_gaps(sorted(rows, key=lambda row: row[0]), len(results))
        # Bars are measured against what is listed, less any net that is far worse than a guess.
        sizes = [row["score"] for row in listed if row.get("score")]
        longest = max([values[score] for values in baselines.values()] or sizes or [1]) or 1
        for row in listed:
            row["bar"] = round(min(1, (row.pop("score", None) or 0) / longest), 3)
        titles = ["", "model", *(_TITLES.get(name, name) for name in columns)]
        self.frame = {"titles": titles, "rows": listed, "ranks_by": 2 + columns.index(score)}
        self.caption = self._verdict(scores, baselines)

    def controls(self) -> list[Control | None]:
        return super().controls() if len(self.population) > 9 else []

    def picture(self) -> Any:
        if self.baselines is not None:
            self.baselines.wait()
        self.refresh()
        return super().picture()

    def still(self, last: dict[str, Any]) -> Any:
        from nblab.sharing import pictures

        rows = last["frame"]["rows"]
        if len(rows) > 15:  # A picture has less room, and keeps the baselines first.
            baselines = [n for n, row in enumerate(rows) if row["kind"] == "baseline"]
            rows = [row for n, row in enumerate(rows) if n < 15 - len(baselines) or n in baselines]
        table = pictures.table([last["frame"]["titles"], *(row["cells"] for row in rows)])
        return [pictures.words(last["caption"].partition("Click ")[0], last["heading"]), table]

    def _columns(self, results: pd.DataFrame) -> list[str]:
        varied, score = list(self.population.varied), self.population.score
        wanted = [*varied, "seed", "parent", "epoch", "error", score, "spread"]
        wanted += [score.replace("error", "accuracy")] * self._has_target
        if varied and results["seed"].nunique() < 2:
            wanted.remove("seed")
        if not results["status"].isin(_ORDINARY).all():
            wanted.append("status")
        return [name for name in dict.fromkeys(wanted) if name in results]

    def _member(self, place: int | None, member: int, values: Any, columns: list[str]) -> Row:
        names = ["" if place is None else f"{place + 1:,}", f"member {member}"]
        row = _row("member", names, values, columns, self.population.score)
        note = values.get("note")
        tip = note[:300] if isinstance(note, str) else ""
        return row | {"member": member, "tip": tip, "open": member == self.selection.member}

    def _verdict(self, scores: np.ndarray, baselines: dict[str, dict[str, float]]) -> str:
        said, score = [], self.population.score
        if baselines and (ranked := int(np.isfinite(scores).sum())):
            name = min(baselines, key=lambda name: baselines[name][score])
            better = int((scores < baselines[name][score]).sum())
            said.append(f"{better:,} of {ranked:,} nets beat the best baseline, {name}.")
        if self._in_a_world:
            said.append("The error is how far the reward falls short of the goal.")
        elif score == "error" and self._has_target:
            said.append("With no validation rows, this ranks how well each fits, not predicts.")
        said.append(self.baselines.remark if self.baselines else "")
        return " ".join([*filter(None, said), "Click a member to open it."])


def _row(kind: str, names: list[str], values: Any, columns: list[str], score: str) -> Row:
    cells = [_cell(name, values[name]) if name in values else "" for name in columns]
    size = values[score] if math.isfinite(values[score]) else None
    return {"kind": kind, "cells": [*names, *cells], "score": size}


def _cell(column: str, value: Any) -> str:
    if column in ("accuracy", "validation_accuracy"):
        return f"{value:.1%}" if math.isfinite(value) else "–"
    if column in ("error", "validation_error", "spread"):
        return score_written(value)
    return "" if pd.isna(value) or (column == "status" and value in _ORDINARY) else written(value)


def _with_gaps(rows: list[tuple[float, Row]], members: int) -> list[Row]:
    """Says how many members are left out between two rows. A baseline's place is a half."""
    listed, passed = [], 0
    for place, row in [*rows, (members, {})]:
        if (skipped := math.ceil(place) - passed) > 0:
            listed.append({"kind": "gap", "cells": ["", f"{skipped:,} more"]})
        listed.append(row)
        passed = math.floor(place) + 1
    return listed[:-1]
