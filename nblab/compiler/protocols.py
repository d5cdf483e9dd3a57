"""What the compiler needs of a net and of a loss. `nets/` and `blocks/` provide these."""

from collections.abc import Mapping
from typing import Any, Protocol

from nblab.compiler.circuit import CircuitNode, WeightArray
from nblab.compiler.schedule import Schedule
from nblab.kernels.tape import Rule


class ScheduledNet(Protocol):
    """A scheduled circuit. The keys of its mappings are layers, of which each has a name."""

    schedule: Schedule
    clock: WeightArray
    """With `learners`: how many epochs the net has learned for."""

    @property
    def inputs(self) -> Mapping[Any, CircuitNode]: ...

    @property
    def outputs(self) -> Mapping[Any, CircuitNode]: ...

    @property
    def learners(self) -> Mapping[Any, CircuitNode]:
        """The layers that learn by a local rule, from the input upward."""

    def steps_of(self, layer: Any) -> int | None:
        """The time steps in each row of this input, if its rows are sequences."""


class LossRules(Protocol):
    """Each pair is the rule for all rows, and that for the rows past the warm-up."""

    @property
    def partner(self) -> type | None:
        """The output layer whose slope its own already includes, if any."""

    def compare_rules(self) -> tuple[Rule, Rule]: ...

    def accuracy_rules(self, outputs: int) -> tuple[Rule, Rule]: ...

    def token_rule(self) -> Rule: ...

    def weighted(self, rule: Rule) -> Rule: ...

    def scalars(self) -> dict[str, float]: ...
