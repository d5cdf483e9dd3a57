"""Brings a document of an earlier format version up to the present one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import nblab
from nblab.blocks.initializers import CLASSIC
from nblab.data.reading.location import REMOVED
from nblab.data.splitting.holdout import (
    Candidates,
    HeldOut,
    Split,
    at_random,
    hold_out,
    latest,
    latest_periods,
)

_PUBLIC_MODULES = ("nblab.sharing.library", "nblab.sharing.pictures", "nblab.worlds.jazz")
"""These have functions with the names of others in `nblab`, such as `save`."""

_WORLDS = {"Arm": "arm", "CartPole": "cartpole", "Gym": "gym"}
_WORLDS |= dict.fromkeys(("GapNormalizer", "Lookout"), "rain.predictor")


def as_in_version_1(part: dict[str, Any]) -> dict[str, Any]:
    """An encoded part as version 1 wrote it. A search's folder is identified by a hash of these."""
    if part["class"] == "Impute" and part["options"]["missing"] is None:
        del part["options"]["missing"]
    if "l1_decay" in part["options"] and part["options"].get("warm_up") == 0:
        del part["options"]["warm_up"]
    if "frozen" in part["options"] and part["options"].get("init", "") in (None, CLASSIC):
        del part["options"]["init"]
    world = _WORLDS.get(str(part["class"]))
    return part | ({"world": world} if world else {})


@dataclass(frozen=True, eq=False)
class Version1Split(Split):
    """Version 1 saved no split, so this draws it again as that release did.

    Sequences were held out whole, a table with a calendar was cut by time alone, and no row was
    left out of a score for having been learned.
    """

    rows: int = 0
    checks_test: bool = False
    by_identifier: bool = True
    """Whether rows that share an identifier stay together. After a change of rows they did not."""

    def held_out(self, candidates: Candidates) -> HeldOut:
        candidates = candidates if self.by_identifier else replace(candidates, left_out={})
        return hold_out(candidates, _choice_of_version_1)


def _choice_of_version_1(candidates: Candidates) -> HeldOut:
    if candidates.layout.series:
        return latest(candidates)
    return latest_periods(candidates) if candidates.periods else at_random(candidates)


def migrate(document: dict[str, Any]) -> None:
    """Changes the document in place, one version at a time."""
    for step in _STEPS[document["version"] - 1 :]:
        step(document)


def _tagged_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and "$" in value:
        yield value
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            yield from _tagged_in(item)


def _from_version_1(document: dict[str, Any]) -> None:
    for value in list(_tagged_in(document)):
        if value["$"] == "part":
            value.pop("world", None)
        elif value["$"] == "import" and _is_public(value["module"], value["name"]):
            value["module"] = "nblab"
        elif value["$"] == "Source" and _may_have_lost_a_query(value["place"]):
            value["place"] += f"?query={REMOVED}"
        elif value["$"] == "Life":
            _add_splits(value)
            if _may_have_had_one_input(value):
                _pin_the_initializer(value)
            value["state"]["learned"] = {"$": "LearnedRows", "trained": _has_trained(value)}


def _may_have_lost_a_query(place: str) -> bool:
    """Version 1 dropped every query, and an address such as /export is useless without one."""
    parts = urlsplit(place)
    return bool(parts.netloc) and Path(parts.path).suffix in ("", ".php", ".asp", ".aspx", ".jsp")


def _changes_the_rows(change: dict[str, Any]) -> bool:
    return change["verb"] == "select" or bool({"data", "validation"} & change["options"].keys())


def _may_have_had_one_input(record: dict[str, Any]) -> bool:
    """Whether an Input of the run may ever have had just one unit. Only the last width is saved."""
    preparation = record["state"]["preparation"]
    if preparation["$"] != "Preparation":  # A search's run, whose key says how it was drawn.
        return False
    return (
        len(preparation["input_names"]) == 1
        or not preparation["output_names"]  # An unsupervised net may take the target too.
        or any(map(_gives_an_input_some_columns, _tagged_in(record)))
        or any(_changes_the_rows(entry["change"]) for entry in record["journal"]["entries"])
    )


def _gives_an_input_some_columns(value: dict[str, Any]) -> bool:
    """An Input takes all the columns unless it is told which, or there are several."""
    if value["$"] == "Net":
        inputs = [layer for _, layer in value["layers"] if layer["class"] == "Input"]
        return len(inputs) > 1 or any(layer["options"]["columns"] for layer in inputs)
    if value["$"] == "Change" and value["verb"] in ("add", "replace"):
        return bool(value["values"]["items"][-1]["class"] == "Input")
    return value["$"] == "Change" and "columns" in value["options"]


def _pin_the_initializer(record: dict[str, Any]) -> None:
    """Version 1 never spread a layer's units over a single input, and a replay draws again."""
    for part in (value for value in _tagged_in(record) if value["$"] == "part"):
        is_layer = part["options"].keys() >= {"size", "bias", "frozen"}
        if is_layer and part["class"] not in ("Linear", "Softmax"):
            part["options"].setdefault("init", CLASSIC)


def _add_splits(record: dict[str, Any]) -> None:
    split = record["origin"]["split"] = {"$": "Version1Split", "by_identifier": True}
    for entry in record["journal"]["entries"]:
        if _changes_the_rows(entry["change"]):
            split = split | {"by_identifier": not entry["step"]}
        entry["split"] = split
    record["state"]["recipe"]["split"] = split


def _has_trained(record: dict[str, Any]) -> bool:
    entries = record["journal"]["entries"]
    drawn = [entry["step"] for entry in entries if entry["change"]["verb"] == "randomize"]
    return bool(record["state"]["numbers"]["run"]["steps"] > max(drawn, default=0))


def _is_public(module: str, name: str | None) -> bool:
    """Version 1 named the module that defined a class, which may since have moved."""
    ours = module.startswith("nblab.") and not module.startswith(_PUBLIC_MODULES)
    return ours and name in dir(nblab)


_STEPS = [_from_version_1]
