"""Brings a document of an earlier format version up to the present one."""

from collections.abc import Iterator
from typing import Any

import nblab

_PUBLIC_MODULES = ("nblab.sharing.library", "nblab.sharing.pictures", "nblab.worlds.jazz")
"""These have functions with the names of others in `nblab`, such as `save`."""

_WORLDS = {"Arm": "arm", "CartPole": "cartpole", "Gym": "gym"}
_WORLDS |= dict.fromkeys(("GapNormalizer", "Lookout"), "rain.predictor")


def as_in_version_1(part: dict[str, Any]) -> dict[str, Any]:
    """An encoded part as version 1 wrote it. A search's folder is known by a digest of these."""
    world = _WORLDS.get(str(part["class"]))
    return part | ({"world": world} if world else {})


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


def _is_public(module: str, name: str | None) -> bool:
    """Version 1 named the module that defined a class, which may since have moved."""
    ours = module.startswith("nblab.") and not module.startswith(_PUBLIC_MODULES)
    return ours and name in dir(nblab)


_STEPS = [_from_version_1]
