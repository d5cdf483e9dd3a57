"""The computation graph of an export, from raw rows to predictions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nblab.blocks.unsupervised import SOM, Learner
from nblab.data.messages import listed
from nblab.data.plugins import OneHot, SequenceScale
from nblab.data.plugins.plugin import learned_by_input
from nblab.data.preparation.pipeline import Preparation
from nblab.data.tables.named_arrays import array_of
from nblab.sharing.exports import input_precision
from nblab.sharing.exports.net_tracer import NetTracer
from nblab.sharing.exports.preparation_tracer import ColumnLocations, PreparationTracer, cells_of
from nblab.sharing.exports.values import Value, dependencies_of, do, reshape
from nblab.sharing.exports.vocabularies import vocabularies_of
from nblab.training.experiment import Experiment
from nblab.user_warnings import warn


@dataclass
class ExportGraph:
    """A traced model, with the names of its inputs and outputs.

    An all-numeric table is one input matrix, the operation "rows". Any other table has an input for
    each column: "numbers", "text", "tokens" or "dates". A named array is one input of "numbers".
    """

    result: Value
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
    steps: int = 0
    """If not 0, the answers are (rows, steps, labels)."""
    takes_prompts: bool = False
    """Whether it is a language model, whose matrix holds the tokens of its one vocabulary."""
    values: list[Value] = field(init=False)

    def __post_init__(self) -> None:
        self.values = dependencies_of(self.result)

    @property
    def takes_a_matrix(self) -> bool:
        return any(value.operation == "rows" for value in self.values)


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
    read: dict[str, Any] = {"vocabularies": vocabularies}
    if not scaling or (tokens.predicts_next and vocabularies):
        names = preparation.input_names
        outputs = net.outputs(Value("rows", (), len(names), whole=scaling).named("x"))
        if not scaling:
            return ExportGraph(outputs, names, preparation.output_names, **read)
        return _by_step(outputs, names, preparation, takes_prompts=True, **read)

    layout, undoing = preparation.layout, preparation.inverse
    names, cells, codes = _raw_inputs(preparation, data, onnx, vocabularies)
    read |= {"named": layout.named, "plain": input_precision.are_plain(data, preparation)}
    plugins = PreparationTracer(preparation, codes, next(iter(cells.values()))[0])
    x = plugins.inputs(cells)
    if undoing.needs_targets:
        plugins.trace_target_bases(cells)
    skipped = sum(plugin.warm_up(layout.setting.ahead) for plugin in preparation.chain)
    early = (plugins.ages < skipped).named("too early") if skipped else 0.0
    restarts = skipped or isinstance(layout.sequences, int)
    outputs = net.outputs(do("where", early, 0, x), plugins.ages <= skipped if restarts else None)
    if learners := model.plan.learners:
        result, answers = _unsupervised_result(next(reversed(learners)), outputs)
        return ExportGraph(result, names, answers, None, False, **read)
    if tokens.classes:
        return _by_step(outputs, names, preparation, **read)
    result, answers = plugins.answers(outputs)
    labels = None if undoing.classes is None else list(map(_plain, undoing.classes.tolist()))
    flat = len(answers) == 1 and layout.flat
    return ExportGraph(do("where", early, np.nan, result), names, answers, labels, flat, **read)


def _by_step(
    outputs: Value, names: list[str], preparation: Preparation, **more: Any
) -> ExportGraph:
    """The graph of a net that has a class at each step."""
    tokens, steps = preparation.tokens, preparation.output_names
    labels = tokens.vocabulary.tokens if "takes_prompts" in more else [*range(tokens.classes)]
    result = reshape(outputs, (-1, len(steps), tokens.classes)).named("chances")
    return ExportGraph(result, names, steps, labels, steps=len(steps), **more)


def _unsupervised_result(layer: Learner, outputs: Value) -> tuple[Value, list[str]]:
    """What `predict` makes of the outputs of a layer that learns with no target."""
    if type(layer).answer is Learner.answer:
        return outputs, [f"{layer.name} {unit}" for unit in range(outputs.width)]
    if not (isinstance(layer, SOM) and type(layer).answer is SOM.answer):
        raise ValueError(
            f"The layer {layer.name} cannot be exported: it has its own way to answer. "
            "Export the net alone with scaling=False."
        )
    places = np.column_stack(np.divmod(np.arange(outputs.width), layer.grid[1]))
    return do("matmul", outputs, places).named("winner"), ["row", "column"]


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
            length, codes[key] = vocabularies[key]["length"], {}
            cells[key] = Value("tokens", (), length, column=key, shape=(length,)).named(key), 0
            continue
        kind = {"number": "numbers", "category": "text", "date": "dates"}[layout.kinds[names[0]]]
        options: dict[str, Any] = {"column": key, "shape": layout.arrays.get(key, ())}
        if kind == "text":
            options["codes"] = codes[key] = _codes(preparation, key)
        value = Value(kind, (), len(names), **options).named(key)
        value.double = True
        cells |= cells_of(value, names)
    used = set(wanted)
    keys = [key for key, names in fields.items() if not used.isdisjoint(names)]
    return keys, dict(sorted(cells.items(), key=lambda cell: cell[0] not in used)), codes


def _matrix(preparation: Preparation, data: Any, names: list[str], onnx: bool) -> Value:
    """The input matrix: float32 if precise enough, as it is faster and works on any device."""
    x = Value("rows", (), len(names)).named("x")
    imprecise = input_precision.too_fine_for_float32(data, preparation, names)
    if imprecise and onnx and not preparation.layout.named:
        warn(
            f"The ONNX model of arrays takes float32, which has too few digits for column "
            f"{listed(imprecise)}, so its answers may differ from predict's. Train on a DataFrame, "
            "whose model then takes float64, or first subtract a typical value from the column."
        )
    else:
        x.double = bool(imprecise)
    return x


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
