"""Fits a net, a loss and data to each other, or says why they do not fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nblab.blocks.layers import Softmax
from nblab.blocks.losses import CrossEntropy, Loss, Losses, SquaredError
from nblab.blocks.nodes import Input, Node, Range, Shape
from nblab.blocks.perceptron import Perceptron, PerceptronRule
from nblab.blocks.unsupervised import Sanger
from nblab.compiler.backward import OutputLoss
from nblab.compiler.forward import ColumnMap
from nblab.data import Data
from nblab.data.learned_rows import LearnedRows, PreserveSplit, without_scoring
from nblab.data.plugins import CenterOnZero
from nblab.data.preparation.pipeline import Preparation, Prepared
from nblab.data.protocols import DataSource, Environment
from nblab.data.splitting.holdout import Split, SplitRule
from nblab.data.streams import Stream, stream_split
from nblab.data.switch import Switch
from nblab.data.tables.one_hot_matrix import OneHotMatrix
from nblab.data.tables.rows import Rows
from nblab.data.training_formats import formats_of
from nblab.nets.flat import FlatNet
from nblab.nets.plan import Plan
from nblab.nets.sequence_axis import modules_in, needs_steps, token_inputs
from nblab.nets.shape_inference import Ends, ShapeInference
from nblab.training.sources import AbsentData, current

Group = tuple[Sequence[int], Shape]
_ROWS_IF_UNKNOWN = 10_000
_USUAL_LOSSES: dict[type, type[Loss]] = {Softmax: CrossEntropy, Perceptron: PerceptronRule}


def checked_data(data: Any, role: str) -> Any:
    if not isinstance(current(data), DataSource):
        raise ValueError(
            f"An experiment's {role} must be a Data, a Stream or a Switch, but it is a "
            f"{type(data).__name__}. Make one with nl.read(path, target=…), nl.Data(x, y) or "
            "nl.Data(frame, target=…)."
        )
    return data


def read_alike(sources: dict[str, Any], data: Any) -> dict[str, Any]:
    """With validation and test files read like `data`'s, so that they are saved that way too."""

    def alike(rows: Any) -> Any:
        if not isinstance(rows, Switch):
            return rows.read_like(formats_of(data)) if isinstance(rows, Data) else rows
        rows.replace({name: alike(rows[name]) for name in rows})  # The user goes on flipping it.
        return rows

    return {role: rows if role == "data" else alike(rows) for role, rows in sources.items()}


@dataclass(frozen=True, eq=False)
class DataRequest:
    """All that the prepared rows depend on. `requirements` are the net's, for `prepare`."""

    data: Any
    validation: Any
    requirements: dict[str, Any]
    remembers: bool

    @classmethod
    def of(cls, data: Any, validation: Any, flat: FlatNet) -> "DataRequest":
        alone = ShapeInference(flat)
        if problems := flat.problems + alone.ranges.contradictions:
            raise ValueError(problems[0].text)
        targets = {
            str(layer.name): _requirement_of(layer, alone, current(data)) for layer in flat.outputs
        }
        requirements: dict[str, Any] = {"per_target": targets}
        if flat.last_learner:
            requirements = {}
        elif len(targets) == 1:
            requirements = dict(
                zip(("classes", "output_range", "outputs"), *targets.values(), strict=True)
            )
        elif unmatched := targets.keys() - set(map(str, current(data).target_names)):
            raise ValueError(
                f"Nothing follows any of {', '.join(targets)}, so each is an output, but the data "
                f"has no target named {min(unmatched)}. Connect them, mark one with net.output = "
                "layer, or name each after its own target."
            )
        if modules_in(flat) and not flat.last_learner:
            requirements |= _for_modules(flat, current(data))
        if alone.ranges.for_data:
            requirements["input_range"] = alone.ranges.for_data
        return cls(
            current(data), current(validation), requirements, flat.remembers and not alone.steps
        )

    def with_sources(self, sources: dict[str, Any]) -> "DataRequest":
        """The same requirements, for other rows."""
        data, validation = current(sources["data"]), current(sources["validation"])
        return replace(self, data=data, validation=validation)

    def same_as(self, other: "DataRequest") -> bool:
        same_rows = self.data is other.data and self.validation is other.validation
        return same_rows and (self.requirements, self.remembers) == (
            other.requirements,
            other.remembers,
        )

    @property
    def validation_data(self) -> Any:
        return self.validation if isinstance(self.validation, DataSource) else self.data

    def prepare(
        self,
        flat: FlatNet,
        seed: int,
        keep: Preparation | None = None,
        rule: SplitRule | None = None,
        learned: LearnedRows | None = None,
    ) -> Prepared:
        """`rule` takes the place of the usual split. No row that is `learned` will be scored."""
        prepared = self._through_the_chain(
            flat, seed, self.requirements | {"keep": keep, "split": rule}
        )
        if isinstance(rule, Split) and prepared.split is not None:
            return without_scoring(prepared, rule.unscored, checks_test=rule.checks_test)
        if isinstance(self.data, Data) and isinstance(self.validation, Data):
            learned = rule.learned_rows() if isinstance(rule, PreserveSplit) else learned
            other = prepared.preparation.layout.as_trained(self.validation, labelled=True)
            found = (learned or LearnedRows()).among(other, self.data, prepared)
            return without_scoring(prepared, np.flatnonzero(found))
        return prepared

    def _through_the_chain(
        self, flat: FlatNet, seed: int, requirements: dict[str, Any]
    ) -> Prepared:
        """Split by time if the net takes rows in order. That depends on the prepared shape."""
        ordered = self.remembers and isinstance(self.data, Data)
        prepared: Prepared = self.data.prepare(
            self.validation, seed, **requirements, ordered=ordered
        )
        if flat.last_learner and prepared.preparation.target_scale is None:
            raise ValueError(f"{flat.last_learner!r} learns no target. Make the data without one.")
        if not (prepared.preparation.output_names or flat.last_learner):
            raise ValueError(
                "This net learns from a target, but the data has none. Choose one with "
                "target=…, or give Data both x and y. An autoencoder learns from Data(x, x)."
            )
        if isinstance(flat.last_learner, Sanger) and _is_off_centre(self.data, prepared):
            # Otherwise the first component that it finds would be the mean.
            centred = self.data | CenterOnZero()
            return centred.prepare(self.validation, seed, **requirements)  # type: ignore[no-any-return]
        if ordered and ShapeInference(flat, ends_of(flat, prepared.preparation)[0]).steps:
            return self.data.prepare(self.validation, seed, **requirements)  # type: ignore[no-any-return]
        return prepared


def rule_after(learned: LearnedRows, prepared: Prepared, old: DataRequest, new: DataRequest) -> Any:
    """How to split once an experiment's data or validation changes. None is the usual rule."""
    if not learned.any:
        return None
    if isinstance(old.data, Stream) and isinstance(new.data, Stream):
        related = prepared.split is not None and new.data.goes_on_from(old.data)
        return stream_split.LearnedSplit(prepared.split) if related and prepared.split else None
    was = old.data if isinstance(old.data, Data) and isinstance(prepared.train, Rows) else None
    now = new.data if isinstance(new.data, Data) else None
    shares = [repr(each.validation) for each in (old, new) if not isinstance(each.validation, Data)]
    same_share = len(shares) == 2 and shares[0] == shares[1]
    return PreserveSplit(learned, was, prepared, now, same_share=same_share)


def _requirement_of(
    output: Node, alone: ShapeInference, data: Any
) -> tuple[bool, Range, int | None]:
    """Whether its targets are classes, their range, and a size of 1 if two classes share a unit."""
    real, given = alone.flat.real_output(output), alone.ranges.given_by(output)
    if isinstance(real, Softmax):
        return True, given, None
    size = math.prod(shape) if (shape := alone.shape(output)) else None
    if isinstance(real, Perceptron) and not isinstance(data, Environment):
        return len(data.target_names) == 1, given, size or 1
    return False, given, size


def _for_modules(flat: FlatNet, data: Any) -> dict[str, Any]:
    embedded = token_inputs(flat)
    if not isinstance(data, Data | AbsentData):
        return {}
    named = len(flat.inputs) > 1
    tokens = tuple(layer.columns or (str(layer.name),) * named for layer in embedded)
    return {"tokens": tokens, "steps": bool(embedded) or needs_steps(flat)}


def _is_off_centre(data: Any, prepared: Prepared) -> bool:
    """Images share one scale, so automatic preparation leaves each pixel with a mean of its own."""
    rows = prepared.train
    automatic = isinstance(rows, Rows) and data.scale is not None
    return automatic and bool(np.abs(rows.x.mean(axis=0)).max() > 0.01)  # type: ignore[union-attr]


def _group_for(layer: Input, groups: Any, alone: bool) -> Group:
    names = layer.columns or (("",) if alone else (str(layer.name),))
    for name in names:
        if name not in groups:
            raise ValueError(
                f"The Input {layer.name} wants the data named {name!r}, but there is only "
                f"{[each for each in groups if each][:30]}. Name each Input after its data, or "
                "give it columns=[…]."
            )
    if len(names) == 1:
        return groups[names[0]]  # type: ignore[no-any-return]
    columns = [column for name in names for column in groups[name][0]]
    return columns, (len(columns),)


def ends_of(flat: FlatNet, preparation: Preparation) -> tuple[Ends, ColumnMap]:
    """The part of the prepared rows that belongs to each input and output layer."""
    widths = len(preparation.input_names), len(preparation.output_names)
    inputs = {
        str(layer.name): _group_for(layer, preparation.input_groups, len(flat.inputs) == 1)
        for layer in flat.inputs
        if layer in flat.needed
    }
    names = [str(layer.name) for layer in flat.outputs]
    shapes = {name: tuple(shape) for name, (_, shape) in inputs.items()}
    if flat.last_learner:
        configuration = ShapeInference(flat, Ends(shapes, {}))
        configuration.require_success()
        widths = widths[0], math.prod(configuration.shape(flat.outputs[0]) or ())
    outputs: dict[str, Sequence[int]] = {names[0]: range(widths[1])}
    if len(names) > 1:
        outputs = {name: preparation.output_groups[name][0] for name in names}
    tokens, counts = preparation.tokens, preparation.tokens.counts("inputs")
    by_input = {
        name: [counts.get(preparation.input_names[column], 0) for column in columns]
        for name, (columns, _) in (inputs.items() if counts else ())
    }
    targets: dict[str, Shape] = {name: (len(columns),) for name, columns in outputs.items()}
    if tokens.classes:
        _refuse_unless_by_step(flat)
        targets = {names[0]: (widths[1], tokens.classes)}
        widths = widths[0], widths[1] * tokens.classes
        outputs = {names[0]: range(widths[1])}
    ends = Ends(
        shapes,
        {} if flat.last_learner else targets,
        {name: max(own) for name, own in by_input.items() if all(own)},
        tokens.padded,
        tokens.predicts_next,
        may_have_steps=not (preparation.inverse.has_labels or preparation.layout.series),
    )
    places = {name: columns for name, (columns, _) in inputs.items()}
    return ends, ColumnMap(places, outputs, *widths, target_tokens=tokens.classes)


def _refuse_unless_by_step(flat: FlatNet) -> None:
    chooses = len(flat.outputs) == 1 and isinstance(flat.real_output(flat.outputs[0]), Softmax)
    if not (chooses and modules_in(flat)):
        raise ValueError(
            "The data has a token to predict at each step, so the net must begin with an Embedding "
            "and end in one Softmax, as in Net(Input(), Embedding(32), LSTM(64), Softmax())."
        )


def _refuse_other_targets(output: Softmax | Perceptron, y: np.ndarray, target: str) -> None:
    if isinstance(output, Perceptron):
        if not ((y == 0) | (y == 1)).all():
            raise ValueError(
                f"A Perceptron answers 0 or 1, but the target {target} holds other numbers. Give "
                "it one column of classes or several of 0 and 1, or end the net with Linear()."
            )
    elif y.shape[1] < 2 or y.min() < 0 or np.abs(y.sum(axis=1) - 1).max() > 1e-3:
        raise ValueError(
            f"Softmax gives the probabilities of two or more classes, but the target {target} is "
            "not one column of such classes. End the net with Linear() to predict numbers, or "
            "with Sigmoid() for several separate answers."
        )


def output_loss_for(
    plan: Plan, output: Node, columns: Sequence[int], loss: Loss | None, prepared: Prepared
) -> OutputLoss[Loss]:
    """The given loss, or else the one that goes with the output layer, or else squared error."""
    preparation, real = prepared.preparation, plan.flat.real_output(output)
    if plan.learners:
        if loss is not None:
            raise ValueError(f"{output.name} learns by its own rule, so leave out loss={loss!r}.")
        train = prepared.train
        count = len(train) if isinstance(train, Rows) else train.rows
        return OutputLoss(
            output, SquaredError(), np.ones(len(columns)), rows=count or _ROWS_IF_UNKNOWN
        )
    weight = 1.0
    if isinstance(loss, Losses):
        loss, weight = loss.of(str(output.name), [str(each.name) for each in plan.outputs])
    usual = (kind for layer, kind in _USUAL_LOSSES.items() if isinstance(real, layer))
    loss = loss or next(usual, SquaredError)()
    if loss.partner and not isinstance(real, loss.partner):
        raise ValueError(
            f"{loss!r} needs a {loss.partner.__name__} output, but {output.name} is {real!r}. "
            "Change the layer, or use SquaredError()."
        )
    if preparation.tokens.classes:
        return OutputLoss(output, loss, np.ones(1), classes=True, weight=weight)
    if isinstance(real, Softmax | Perceptron) and isinstance(rows := prepared.train, Rows):
        assert rows.y is not None
        y = rows.y if len(columns) == rows.y.shape[1] else rows.y[:, list(columns)]
        y = np.asarray(y[:1000]) if isinstance(y, OneHotMatrix) else y  # All its rows are alike.
        _refuse_other_targets(real, y, ", ".join(map(str, preparation.layout.targets)))
    scale, middle = preparation.target_scale, sum(plan.configuration.ranges.given_by(output)) / 2
    return OutputLoss(
        output,
        loss,
        np.ones(len(columns)) if scale is None else scale[list(columns)],
        classes=preparation.classes is not None and len(plan.outputs) == 1,
        middle=middle if math.isfinite(middle) else 0.5,
        weight=weight,
    )
