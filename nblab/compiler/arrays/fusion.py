"""Orders the steps of a graph, and joins its formulas into as few sweeps over memory as it can.

No size and no constant goes into a sweep's rule. So a resized module needs no new kernel.
"""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

from nblab.compiler.arrays.elementwise import AlongLines, Fusible
from nblab.compiler.arrays.graph import Array, Shape, in_order
from nblab.kernels.tape import OperandKind, Rule

_LONGEST_CHAIN = 48  # A loop over many steps would otherwise make one huge kernel.
_rules: dict[Any, Rule] = {}


@dataclass(eq=False)
class Sweep:
    """Formulas that one kernel computes for each number of an array shaped `domain`."""

    domain: Shape
    arrays: list[Array]
    results: list[Array]
    """Those that are needed later, and so are stored."""

    @property
    def operands(self) -> list[Array]:
        inside = set(self.arrays)
        return [*{x: None for array in self.arrays for x in array.operands if x not in inside}]

    def kind_of(self, array: Array) -> OperandKind:
        is_column = array.shape[-1:] == (1,) != self.domain[-1:]
        return OperandKind.COLUMN if is_column else OperandKind.LINES

    def rule(self) -> Rule:
        """Its operands are "x0", "x1" and so on, and its results "y0" and so on."""
        operands = {f"x{number}": x for number, x in enumerate(self.operands)}
        results = {f"y{number}": y for number, y in enumerate(self.results)}

        def formula(**symbols: Any) -> dict[str, Any]:
            known = {x: symbols[name] for name, x in operands.items()}
            for array in self.arrays:
                assert isinstance(array.operation, Fusible)
                known[array] = array.operation.formula(*(known[x] for x in array.operands))
            return {name: known[y] for name, y in results.items()}

        kinds = {n: self.kind_of(x) if x.shape else OperandKind.SCALAR for n, x in operands.items()}
        rule = Rule(formula, kinds | {name: self.kind_of(y) for name, y in results.items()})
        return _rules.setdefault((rule.graph, *rule.operands.items()), rule)


class Fusion:
    """`steps` compute the results from the `known` arrays. Each comes as late as it can."""

    def __init__(self, results: Sequence[Array], known: Container[Array]) -> None:
        order = [x for x in in_order(results, known) if x.operands and x not in known]
        self.users: dict[Array, list[Array | None]] = defaultdict(list)
        """What takes each array as an operand. None stands for its being a result."""
        for result in results:
            self.users[result].append(None)
        self._domains: dict[Array, Shape] = {}
        for array in order:
            for operand in array.operands:
                self.users[operand].append(array)
            if isinstance(array.operation, Fusible):
                self._domains[array] = self._domain_of(array)

        depths = self._depths(order)
        groups = self._groups(order, depths)
        members = defaultdict(list)
        for array in order:
            members[groups[array]].append(array)
        self.steps: list[Array | Sweep] = []
        for head in sorted(members, key=depths.__getitem__, reverse=True):
            arrays = members[head]
            stored = [x for x in arrays if any(groups.get(u) is not head for u in self.users[x])]
            is_sweep = head in self._domains
            self.steps.append(Sweep(self._domains[head], arrays, stored) if is_sweep else head)

    def _domain_of(self, array: Array) -> Shape:
        """One number for each line, such as a mean, is found while those lines are swept."""
        if isinstance(array.operation, AlongLines):
            return array.operands[0].shape
        alike = (x for x in array.operands if x.shape == array.shape and x in self._domains)
        return max((self._domains[x] for x in alike), default=array.shape)

    def _can_join(self, array: Array, user: Array | None) -> bool:
        return user in self._domains and self._domains.get(array) == self._domains[user]

    def _depths(self, order: list[Array]) -> dict[Array, int]:
        """The most kernels that must follow each array's."""
        places: dict[Array | None, tuple[int, int]] = {None: (-1, 0)}
        for array in reversed(order):
            places[array] = max(
                (depth, chain + 1)
                if self._can_join(array, user) and chain < _LONGEST_CHAIN
                else (depth + 1, 0)
                for user in self.users[array]
                for depth, chain in [places[user]]
            )
        return {array: places[array][0] for array in order}

    def _groups(self, order: list[Array], depths: dict[Array, int]) -> dict[Array | None, Array]:
        """For each array, one that stands for all those joined with it."""
        groups: dict[Array | None, Array] = {}
        for head in order:
            waiting = [] if head in groups else [head]
            while waiting:
                groups[array := waiting.pop()] = head
                waiting += [
                    other
                    for other in (*array.operands, *self.users[array])
                    if other is not None
                    and other not in groups
                    and self._can_join(array, other)
                    and depths[other] == depths[array]
                ]
        return groups
