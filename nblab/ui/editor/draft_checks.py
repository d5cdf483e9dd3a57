"""What keeps a net and its set-up from training, as sentences about blocks."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from nblab.blocks.layers import Linear
from nblab.blocks.nodes import Input
from nblab.nets.flat import FlatNet, Problem
from nblab.nets.net import Net
from nblab.nets.shape_inference import Ends
from nblab.training.data_binding import DataRequest, ends_of
from nblab.training.sources import current, parts_of
from nblab.ui.editor import net_edits
from nblab.ui.editor.training_setup import Setup


class DraftChecker:
    """Remembers the rows it last prepared, so that most edits do not touch the data."""

    def __init__(self) -> None:
        self._request: DataRequest | None = None
        self._plugins: list[Any] = []
        self._prepared: Any = None
        self._refusal = ""

    def problems(self, net: Net, setup: Setup) -> list[Problem]:
        """All that can be told without making an experiment.

        It gives `net` the data's sizes as far as it can.
        A problem names layers and synapses in full, and any other block by a space and its id.
        """
        found = list(self._find(net, setup))
        return list({problem.text: problem for problem in found}.values())

    def _find(self, net: Net, setup: Setup) -> Iterator[Problem]:
        flat, net.ends = FlatNet(net), None
        misfit, columns = None, None
        if setup.data is None:
            yield Problem("There is no data yet. Add a sample or a file.")
        elif flat.problems or (len(flat.outputs) > 1 and not self._named(flat, setup)):
            net.ends = self._inputs_only(net, setup)
        else:
            try:
                net.ends, columns = ends_of(flat, self._prepare(flat, setup).preparation)
            except ValueError as refusal:
                misfit = Problem(str(refusal), (" data",))
        configuration = net.configure()
        yield from map(_for_the_mouse, configuration.contradictions)
        if misfit is not None:
            yield misfit
        if configuration.contradictions:
            return
        if len(flat.outputs) > 1 and columns is None and misfit is None:
            names = tuple(str(layer.name) for layer in flat.outputs)
            text = f"Nothing follows {_listed(names)}. Wire them so that one output is left."
            yield Problem(text, names)
        elif columns is not None and configuration.open:
            text = f"Nothing settles the size of {_listed(configuration.open)}. Give it one."
            yield Problem(text, tuple(configuration.open))

    @staticmethod
    def _named(flat: FlatNet, setup: Setup) -> bool:
        """Whether each output has a target of its name."""
        targets = set(map(str, current(setup.data).target_names))
        return all(layer.name in targets for layer in flat.outputs)

    def _prepare(self, flat: FlatNet, setup: Setup) -> Any:
        request = DataRequest.of(setup.data, setup.validation, flat)
        if not (self._request and self._has_rows_of(setup) and request.same_as(self._request)):
            self._request, self._plugins, self._refusal = request, _plugins_of(setup), ""
            try:
                self._prepared = request.prepare(flat, 0, None)
            except ValueError as refusal:
                self._prepared, self._refusal = None, str(refusal)
        if self._refusal:
            raise ValueError(self._refusal)
        return self._prepared

    def _has_rows_of(self, setup: Setup) -> bool:
        """The same data gives other rows once one of its plugins has been edited."""
        is_same = self._request is not None and self._request.data is current(setup.data)
        return is_same and self._plugins == _plugins_of(setup)

    def _inputs_only(self, net: Net, setup: Setup) -> Ends | None:
        """While a net is half-built, its Input can already show what the data will give it."""
        inputs = [layer for layer in net.layers if isinstance(layer, Input)]
        if len(inputs) != 1 or inputs[0].columns:
            return None
        with suppress(ValueError):
            if not self._has_rows_of(setup):
                self._prepare(FlatNet(Net(Input(), Linear())), setup)
            if self._prepared is not None:
                shape = self._prepared.preparation.input_groups[""][1]
                return Ends({str(inputs[0].name): tuple(shape)}, {})
        return None


def _plugins_of(setup: Setup) -> list[Any]:
    return [net_edits.described(part) for part in parts_of(setup.data)]


def _listed(names: Any) -> str:
    return ", ".join(names[:6]) + (", …" if len(names) > 6 else "")


def _for_the_mouse(problem: Problem) -> Problem:
    if problem.text.startswith("The net needs an Input"):
        return Problem("The net needs an Input and at least one layer wired after it.")
    return problem
