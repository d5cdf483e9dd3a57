"""Joins rules that sweep the same rows and units into one kernel.

Starting a kernel takes longer than most rules do. So a product also applies the activation, the
slope or the update that follows it, and an output layer, its loss and its tallies are one kernel.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from nblab.kernels.gpu.cuda_terms import CudaTerm, Launch, Writer, clash
from nblab.kernels.gpu.formulas import Lines
from nblab.kernels.symbols import Graph, Operation, Symbol
from nblab.kernels.tape import OperandKind, Rule

PRODUCT = CudaTerm("product")
"""In the sweep that a product drives, its number for this row and unit."""

_MOST_SWEEPS = 6
_FARTHEST_BACK = 24  # Kernels.
_MOST_BLOCKS = 2048
_TALLY_CELLS = 16
_WARP = 32


class Driver(NamedTuple):
    """The call of a product, which hands each of its numbers to a sweep."""

    call: CudaTerm
    blocks: tuple[int, int]


@dataclass
class Sweep:
    """A rule with a term for each operand."""

    rule: Rule
    terms: dict[str, CudaTerm]
    shape: tuple[int, int]
    driver: Driver | None = None

    def __post_init__(self) -> None:
        self.written = [self.terms[name] for name, _ in self.rule.graph.results]
        self.touched = [*self.terms.values(), *([self.driver.call] if self.driver else [])]
        self.reads = [view for term in self.touched for view in term.views]
        # A term of no kind that is written to is a row of a table, which no kernel reads.
        self.writes = [view for term in self.written if term.kind for view in term.views]
        self.tallies = OperandKind.TALLY in self.rule.operands.values()
        self.reduces = any(self.rule.graph.reductions())

    def depends_on(self, earlier: "Sweep") -> bool:
        return clash(earlier.writes, self.reads) or clash(self.writes, earlier.reads)

    def keeps_to_its_place(self, other: "Sweep") -> bool:
        """Whether `other` meets what this one writes only at the same row and unit."""
        return all(
            term == written or not clash(written.views, term.views)
            for written in self.written
            if written.kind
            for term in other.touched
        )


def _can_join(group: list[Sweep], sweep: Sweep) -> bool:
    first = group[0]
    if sweep.driver or sweep.shape != first.shape or len(group) == _MOST_SWEEPS:
        return False
    if first.driver and (sweep.tallies or sweep.reduces):
        return False
    return all(sweep.keeps_to_its_place(s) and s.keeps_to_its_place(sweep) for s in group)


def fused(sweeps: list[Sweep]) -> list[Launch]:
    """Each sweep joins the first kernel that it can, from the last that it depends on."""
    groups: list[list[Sweep]] = []
    for sweep in sweeps:
        recent = range(max(len(groups) - _FARTHEST_BACK, 0), len(groups))
        needed = (place for place in reversed(recent) if any(map(sweep.depends_on, groups[place])))
        last = next(needed, recent.start - 1)
        if group := next((g for g in groups[max(last, 0) :] if _can_join(g, sweep)), None):
            group.append(sweep)
        else:
            # A sweep goes early, so that products can take in those that wait for it. A product
            # stays late: it can update weights only once they have been read for the last time.
            groups.insert(len(groups) if sweep.driver else last + 1, [sweep])
    return [_Kernel(group).launch() for group in groups]


def _composed(group: list[Sweep]) -> tuple[Graph, dict[str, CudaTerm]]:
    """One graph that does what the sweeps do in turn, and the term behind each of its names."""
    terms: dict[str, CudaTerm] = {}
    names: dict[CudaTerm, str] = {}
    stored: dict[str, Any] = {}

    def name_of(term: CudaTerm) -> str:
        if term not in names or not term.views:  # Two options may be equal only by chance.
            names[term] = f"t{len(terms)}"
            terms[names[term]] = term
        return names[term]

    for sweep in group:

        def perform(
            step: Operation, *operands: Symbol, own: dict[str, CudaTerm] = sweep.terms
        ) -> Any:
            if step.operation != "input":
                return Symbol(step.operation, *(operands or (step.value,)))
            name = name_of(own[step.value])
            return stored.get(name, Symbol("input", name))

        graph, known = sweep.rule.graph, {}  # type: ignore[var-annotated]
        results = [(name, graph.evaluate(at, known, perform)) for name, at in graph.results]
        for operand, value in results:
            name = name_of(term := sweep.terms[operand])
            again = term.kind is OperandKind.TALLY and name in stored
            stored[name] = stored[name] + value if again else value
    return Graph.of(stored), terms


class _Kernel:
    def __init__(self, group: list[Sweep]) -> None:
        self.group, self.writer = group, Writer()
        self.graph, self.terms = _composed(group)
        self.code = {name: self.writer.spell(term) for name, term in self.terms.items()}
        self.lines = Lines(self.graph, self.code)
        self.scope = self.lines.hoist(set(self._all(OperandKind.SCALAR)))

    def _all(self, kind: OperandKind) -> Iterator[str]:
        return (name for name, term in self.terms.items() if term.kind is kind)

    def launch(self) -> Launch:
        (rows, units), driver = self.group[0].shape, self.group[0].driver
        tallies, text = list(self._all(OperandKind.TALLY)), self.lines.text
        text += [f"float {name} = 0;" for name in tallies]
        if any(sweep.reduces for sweep in self.group):
            self._by_rows(rows, units)
            wanted = rows * _WARP
        else:
            self._by_numbers(driver.call if driver else CudaTerm("each<LOADS>($, $", (rows, units)))
            wanted = rows * units
        text += [f"tally({self.code[name]}, {name});" for name in tallies]
        threads, most = (512, _TALLY_CELLS) if tallies else (256, _MOST_BLOCKS)
        return Launch(
            self.writer.source(text, threads),
            self.writer.arguments,
            driver.blocks if driver else (min(-(-wanted // threads), most), 1),
            threads,
            [view for sweep in self.group for view in sweep.reads],
            [view for sweep in self.group for view in sweep.writes],
        )

    def _by_numbers(self, call: CudaTerm) -> None:
        text, scalars = self.lines.text, set(self._all(OperandKind.SCALAR))
        loads = [n for n in self.graph.inputs if n not in scalars and self.terms[n] != PRODUCT]
        text.append(f"constexpr int LOADS = {max(len(loads), 1)};")
        text.append("auto load = [&](int row, int unit, float* loaded) {")
        for place, name in enumerate(loads):
            text.append(f"loaded[{place}] = {self.code[name]};")
            self.lines.inputs[name] = f"loaded[{place}]"
        text += ["};", "auto finish = [&](int row, int unit, float* loaded, float product) {"]
        self._store()
        text += ["};", f"{self.writer.spell(call)}, load, finish);"]

    def _by_rows(self, *shape: int) -> None:
        """A warp takes a row. It stores nothing until its last way across the row."""
        text = self.lines.text
        rows, units = (self.writer.spell(CudaTerm("$", (size,))) for size in shape)
        text.append("const int first = (blockIdx.x * blockDim.x + threadIdx.x) / WARP;")
        text.append(f"for (int row = first; row < {rows}; row += gridDim.x * blockDim.x / WARP) {{")
        for place, step in self.graph.reductions():
            largest = str(step.operation == "largest").lower()
            text.append(f"const float v{place} = across<{largest}>({units}, [&](int unit) {{")
            value = self.lines.value(step.operands[0], dict(self.scope))
            text.append(f"return {value}; }});")
            self.scope[place] = f"v{place}"
        text.append(f"for (int unit = threadIdx.x % WARP; unit < {units}; unit += WARP) {{")
        self._store()
        text.append("}}")

    def _store(self) -> None:
        scope = dict(self.scope)
        values = {name: self.lines.value(place, scope) for name, place in self.graph.results}
        for name, value in values.items():
            adds = self.terms[name].kind is OperandKind.TALLY
            self.lines.text.append(
                f"{name} += {value};" if adds else f"{self.code[name]} = {value};"
            )
