"""In what order a circuit's units are computed, and which must go one time step at a time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from nblab.compiler.circuit import CircuitNode
from nblab.compiler.graph_order import circles, in_order, leading_to
from nblab.kernels.tape import Traits

MOST_STEPS = 1000
_RECURRENT_LOOK_BACK = 4


class Stage(NamedTuple):
    """One unit, done for all time steps at once, or a loop of units, done step by step."""

    units: list[CircuitNode]
    loops: bool


class Schedule:
    """A net with memory sees time in one of two ways.

    If `steps` is a number, each row is a sequence of that length, and only its last step is
    scored. If `in_order`, the rows themselves are the time steps.
    """

    def __init__(
        self, units: Sequence[CircuitNode], outputs: Sequence[CircuitNode], steps: int | None
    ) -> None:
        if steps is not None and steps > MOST_STEPS:
            raise ValueError(
                f"A row can be a sequence of at most {MOST_STEPS:,} steps, not {steps:,}. Give the "
                "steps as rows instead, with sequences=… to say where each sequence ends."
            )
        needed = leading_to(outputs, [(w.source, unit) for unit in units for w in unit.wires])
        self.units = [unit for unit in units if unit in needed]
        wires = [(wire, unit) for unit in self.units for wire in unit.wires]
        arrows = [(wire.source, unit) for wire, unit in wires]
        self.steps = steps
        self.uses = Counter([wire.source for wire, _ in wires] + list(outputs))

        self.history: dict[CircuitNode, int] = {}
        """For each unit that is read with a lag, the longest."""
        for wire, _ in wires:
            if wire.lag:
                self.history[wire.source] = max(wire.lag, self.history.get(wire.source, 0))
        self.timed = leading_to(self.history, arrows)
        """The units whose earlier values matter. The rest are computed only for the scored step."""
        self.in_order = bool(self.history) and steps is None

        circle = circles(self.units, arrows)
        members = defaultdict(list)
        for unit in in_order(self.units, [(w.source, unit) for w, unit in wires if not w.lag]):
            members[circle[unit]].append(unit)
        looping = {circle[a] for a, b in arrows if circle[a] == circle[b]}
        between = [(circle[a], circle[b]) for a, b in arrows if circle[a] != circle[b]]
        self.stages = [Stage(members[c], c in looping) for c in in_order(members, between)]

        reach: dict[int, int] = {}
        for stage in self.stages:
            here = circle[stage.units[0]]
            reach[here] = max(
                (
                    reach[circle[wire.source]] + wire.lag
                    for unit in stage.units
                    for wire in unit.wires
                    if circle[wire.source] != here
                ),
                default=0,
            )
        self.reach = max(reach.values())
        """How many rows back the outputs see, loops aside."""
        self.unrolled = steps if looping or steps is None else min(steps, self.reach + 1)
        """How many of a row's last steps can matter."""
        self.look_back = self.reach + _RECURRENT_LOOK_BACK * bool(looping) if self.in_order else 0
        """The rows before a batch that are run again, so that its gradient can reach them."""

        self.steps_that_matter = dict.fromkeys(self.units, 1)
        """For each unit, how many of a short sequence's last steps the outputs depend on."""
        for stage in reversed(self.stages):
            for unit in stage.units:
                own = MOST_STEPS if stage.loops else self.steps_that_matter[unit]
                for wire in unit.wires:
                    so_far = self.steps_that_matter[wire.source]
                    self.steps_that_matter[wire.source] = max(so_far, own + wire.lag)

        owners = [unit for unit in self.units if any(array.learns for array in unit.arrays)]
        self.learning = leading_to(owners, [(b, a) for a, b in arrows])
        """The units whose gradient some weight needs."""
        self.draws_noise = any(u.rules and "key" in u.rules[0].operands for u in self.units)
        self.functions = functions = [unit.function for unit in self.units if unit.function]
        self.draws_noise |= any(function.draws_noise for function in functions)
        self.traits = Traits(
            units=sum(
                (unit.size * unit.steps + (unit.function.numbers // 4 if unit.function else 0))
                * ((self.unrolled or 1) if unit in self.timed else 1)
                for unit in self.units
            ),
            images=any(wire.slides for wire, _ in wires),
            unrolled=bool(self.history),
            in_order=self.in_order,
            lines=max(unit.steps for unit in self.units) if functions else 0,
            whole_batches=any(function.needs_whole_batches for function in functions),
        )

    def order(self) -> list[CircuitNode]:
        return [unit for stage in self.stages for unit in stage.units]
