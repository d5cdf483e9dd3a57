"""The computation graph of an export, from raw rows to predictions."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nblab.blocks.unsupervised import SOM, Learner
from nblab.compiler.arrays.functions import reshape
from nblab.compiler.arrays.graph import Array, Constant, in_order
from nblab.data.messages import listed
from nblab.data.plugins import OneHot, SequenceScale
from nblab.data.plugins.plugin import learned_by_input
from nblab.data.preparation.pipeline import Preparation
from nblab.data.tables.named_arrays import array_of
from nblab.sharing.exports import input_precision
from nblab.sharing.exports.dtypes import (
    assign_dtypes,
    function_name,
    is_truth,
)
from nblab.sharing.exports.net_tracer import NetTracer
from nblab.sharing.exports.operations import (
    FLOAT32,
    FLOAT64,
    ROWS,
    Cast,
    Loop,
    Read,
    Variable,
    constant,
    new_graph,
    simplified,
)
from nblab.sharing.exports.preparation_tracer import ColumnLocations, PreparationTracer, cells_of
from nblab.sharing.exports.vocabularies import vocabularies_of
from nblab.training.experiment import Experiment
from nblab.user_warnings import warn

_ROLES = {"add": "offsets", "subtract": "offsets", "multiply": "gains", "divide": "gains"}
_ROLES |= {"where": "fillers", "equal": "categories"}
"""What to call a constant, by the function that uses it."""


@dataclass
class ExportGraph:
    """A traced model, with the names of its inputs and outputs.

    An all-numeric table is read as one matrix. Any other has an input for each column.
    """

    arrays: list[Array]
    """Operands first: it begins with the inputs and ends with the result."""
    columns: list[str]
    """The names of the matrix's columns, or else of the separate inputs."""
    outputs: list[str]
    labels: list[Any] | None = None
    flat: bool = False
    """Whether the answers are (rows,), not (rows, 1)."""
    named: bool = False
    """Whether the columns' names are the user's."""
    plain: bool = True
    """Whether NumPy can read the columns of numbers without `readers.numbers`."""
    vocabularies: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By column of text."""

    @property
    def first_input(self) -> Array:
        """It tells how many rows there are."""
        return self.arrays[0]

    @property
    def result(self) -> Array:
        return self.arrays[-1]

    @cached_property
    def reads(self) -> list[Read]:
        return [x.operation for x in self.arrays if isinstance(x.operation, Read)]

    @property
    def takes_a_matrix(self) -> bool:
        return self.reads[0].column is None

    @property
    def takes_prompts(self) -> bool:
        return self.reads[0].kind == "prompts"

    @property
    def takes_one_text(self) -> bool:
        return self.reads[0].kind == "tokens" and len(self.columns) == 1

    @cached_property
    def bodies(self) -> dict[Loop | None, list[Array]]:
        """The arrays that each loop computes at every step, and under None the rest."""
        bodies: dict[Loop | None, list[Array]] = defaultdict(list)
        within: dict[Array, Loop | None] = {}
        for x in self.arrays:
            if isinstance(x.operation, Variable):
                within[x] = x.operation.loop
            else:
                loops = [] if isinstance(x.operation, Loop) else map(within.get, x.operands)
                within[x] = next(filter(None, loops), None)
                bodies[within[x]].append(x)
        return bodies


@new_graph()
def trace(experiment: Experiment, scaling: bool, *, onnx: bool = False) -> ExportGraph:
    if not isinstance(experiment, Experiment):
        raise ValueError(
            f"Only an Experiment has weights to export, but this is {experiment!r:.60}. "
            "Make one with nl.Experiment(net, data)."
        )
    with experiment.lock:
        model, preparation = experiment.predictor.model, experiment.prepared.preparation
        net = NetTracer(model.plan, model.supervision.columns, experiment.weights)
        data = experiment.data
    tokens, vocabularies = preparation.tokens, vocabularies_of(preparation)
    names, answers = preparation.input_names, preparation.output_names
    facts: dict[str, Any] = {"vocabularies": vocabularies}
    if not scaling or (tokens.predicts_next and vocabularies):
        inputs = [Read("prompts" if scaling else "matrix", (len(names),))().named("x")]
        result = net.outputs(inputs[0])
        if scaling:
            result, facts["labels"] = _by_step(result, tokens.classes), tokens.vocabulary.tokens
        return ExportGraph(_finished(result, inputs, net), names, answers, **facts)

    layout, undoing = preparation.layout, preparation.inverse
    names, cells, codes = _raw_inputs(preparation, data, onnx, vocabularies)
    facts |= {"named": layout.named, "plain": input_precision.are_plain(data, preparation)}
    inputs = [*dict.fromkeys(x for x, _ in cells.values())]
    plugins = PreparationTracer(preparation, codes, inputs[0])
    x = plugins.inputs(cells)
    if undoing.needs_targets:
        plugins.trace_target_bases(cells)
    skipped = sum(plugin.warm_up(layout.setting.ahead) for plugin in preparation.chain)
    early = (plugins.ages < skipped).named("too early") if skipped else 0.0
    restarts = skipped or isinstance(layout.sequences, int)
    starts = plugins.ages <= skipped if restarts else None
    outputs = net.outputs(simplified("where", early, 0, x), starts)
    if learners := model.plan.learners:
        result, answers = _unsupervised_result(next(reversed(learners)), outputs)
    elif tokens.classes:
        result, facts["labels"] = _by_step(outputs, tokens.classes), [*range(tokens.classes)]
    else:
        result, answers = plugins.answers(outputs)
        result = simplified("where", early, np.nan, result)
        facts["flat"] = len(answers) == 1 and layout.flat
        if undoing.classes is not None:
            facts["labels"] = [*map(_plain, undoing.classes.tolist())]
    return ExportGraph(_finished(result, inputs, net), names, answers, **facts)


def _finished(result: Array, inputs: list[Array], net: NetTracer) -> list[Array]:
    """What the result needs, with dtypes and names. Inputs and weights keep their order."""
    if is_truth(result) or not result.operands:
        result = Cast(FLOAT32)(result)
    needed = set(in_order([result]))
    inputs = [x for x in inputs if x in needed] or inputs[:1]
    assign_dtypes([*inputs, result])
    arrays = in_order([*inputs, *(x for x in net.weights.values() if x in needed), result])
    for x in arrays:
        for operand in x.operands:
            if isinstance(operand.operation, Constant):
                operand.named(_ROLES.get(function_name(x), "numbers"))
    return arrays


def _by_step(outputs: Array, classes: int) -> Any:
    return reshape(outputs, (ROWS, -1, classes)).named("chances")


def _unsupervised_result(layer: Learner, outputs: Array) -> tuple[Array, list[str]]:
    """What `predict` makes of the outputs of a layer that learns with no target."""
    if type(layer).answer is Learner.answer:
        return outputs, [f"{layer.name} {unit}" for unit in range(outputs.shape[1])]
    if not (isinstance(layer, SOM) and type(layer).answer is SOM.answer):
        raise ValueError(
            f"The layer {layer.name} cannot be exported: it has its own way to answer. "
            "Export the net alone with scaling=False."
        )
    places = np.column_stack(np.divmod(np.arange(outputs.shape[1]), layer.grid[1]))
    return (outputs @ constant(places.astype(float), "places")).named("winner"), ["row", "column"]


def _plain(label: Any) -> Any:
    return label if isinstance(label, str | int | float) else str(label)


def _raw_inputs(
    preparation: Preparation, data: Any, onnx: bool, vocabularies: dict[str, dict[str, Any]]
) -> tuple[list[str], ColumnLocations, dict[str, dict[str, int]]]:
    layout = preparation.layout
    with_targets = layout.reads_targets(labelled=preparation.inverse.needs_targets)
    declared, wanted = layout.declared_columns(with_targets), layout.required_columns(with_targets)
    if isinstance(layout.sequences, str) and _scaled_sequences(preparation):
        declared, wanted = [*declared, layout.sequences], [*wanted, layout.sequences]
    for names in (declared, wanted):
        if not layout.arrays and all(layout.kinds[name] == "number" for name in names):
            return names, cells_of(_matrix(preparation, data, names, onnx), names), {}

    fields: dict[str, list[str]] = {}
    for name in declared:
        key = array_of(name) if array_of(name) in layout.arrays else name
        fields.setdefault(key, []).append(name)
    cells: ColumnLocations = {}
    codes: dict[str, dict[str, int]] = {}
    for key, names in fields.items():
        if key in vocabularies:
            read, codes[key] = Read("tokens", (vocabularies[key]["length"],), column=key), {}
            cells[key] = read().named(key), 0
            continue
        kinds: Any = {"number": "numbers", "category": "text", "date": "dates"}
        read = Read(kinds[layout.kinds[names[0]]], layout.arrays.get(key, ()), FLOAT64, key)
        if read.kind == "text":
            read.codes = codes[key] = _codes(preparation, key)
        cells |= cells_of(read().named(key), names)
    used = set(wanted)
    keys = [key for key, names in fields.items() if not used.isdisjoint(names)]
    return keys, dict(sorted(cells.items(), key=lambda cell: cell[0] not in used)), codes


def _matrix(preparation: Preparation, data: Any, names: list[str], onnx: bool) -> Array:
    """The input matrix: float32 if precise enough, as it is faster and works on any device."""
    read = Read("matrix", (len(names),))
    imprecise = input_precision.too_fine_for_float32(data, preparation, names)
    if imprecise and onnx and not preparation.layout.named:
        warn(
            f"The ONNX model of arrays takes float32, which has too few digits for column "
            f"{listed(imprecise)}, so its answers may differ from predict's. Train on a DataFrame, "
            "whose model then takes float64, or first subtract a typical value from the column."
        )
    elif imprecise:
        read.dtype = FLOAT64
    return read().named("x")


def _scaled_sequences(preparation: Preparation) -> list[str]:
    states = [p.state or {} for p in preparation.chain if isinstance(p, SequenceScale)]
    return [name for state in states for side in state.values() for name in side["sizes"]]


def _codes(preparation: Preparation, column: str) -> dict[str, int]:
    """An integer code for each label seen in training, in the column or its lagged copies."""
    seen = [
        label
        for name, labels in learned_by_input(preparation.chain, OneHot, "labels")
        if name == column or name.startswith(f"{column}[t")
        for label in labels
    ]
    seen += _scaled_sequences(preparation) if column == preparation.layout.sequences else []
    codes = {text: code for code, text in enumerate(dict.fromkeys(map(str, seen)))}
    # A column of whole numbers or truths turns into floats as soon as it has a gap.
    whole = [label for label in seen if isinstance(label, int)]
    return {str(kind(n)): codes[str(n)] for n in whole for kind in (int, float)} | codes
