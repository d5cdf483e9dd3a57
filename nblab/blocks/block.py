"""What all blocks share: their numeric options reach their formulas by name."""

from collections.abc import Callable, Mapping
from typing import Any

from nblab.kernels.formula import Number
from nblab.kernels.tape import Kind, Rule
from nblab.options import Part


class Block(Part, abstract=True):
    """A layer, synapse, loss or optimizer."""

    @classmethod
    def rules(cls) -> list[Rule]:
        """Every rule that a block of this class may put on a tape."""
        return []

    @classmethod
    def rule(cls, function: Callable[..., Mapping[str, Number]], **kinds: Kind) -> Rule:
        """A rule whose `function` also gets each number among the options, as a scalar."""
        options = {name: Kind.SCALAR for name, o in cls.options.items() if o.kind is float}
        return Rule(function, options | kinds)

    def scalars(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, o in self.options.items() if o.kind is float}
