"""From a config to a model and its prepared rows. Nothing here changes an experiment."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nblab.compiler.forward import ColumnMap
from nblab.data.learned_rows import LearnedRows, PreserveSplit
from nblab.data.preparation.pipeline import Preparation, Prepared
from nblab.data.tables.rows import Rows
from nblab.nets.flat import FlatNet
from nblab.nets.plan import Plan
from nblab.nets.shape_inference import Ends, ShapeInference
from nblab.training.config import ExperimentConfig
from nblab.training.data_binding import DataRequest, ends_of, output_loss_for, rule_after
from nblab.training.engine import initialization
from nblab.training.engine.data_loader import needs_review, stored_columns
from nblab.training.engine.model import Model, Supervision
from nblab.training.engine.passes import InferencePasses
from nblab.training.engine.precompile import precompile
from nblab.training.engine.row_order import fresh_ages
from nblab.training.engine.weights import WeightTransfer
from nblab.training.engine.world_loader import WorldRows
from nblab.training.sources import AbsentData
from nblab.training.state import Snapshot

_LOOKS_AHEAD = (
    "This net lets a step see later tokens, among them the one that it is to predict. Its scores "
    "will look good and its text will not. Make each layer causal, as in "
    "np.where(np.tri(steps), scores, -np.inf)."
)


@dataclass(frozen=True, eq=False)
class Build:
    """A model, with the rows that it is to learn."""

    request: DataRequest
    prepared: Prepared
    model: Model
    ends: Ends
    """The shapes that the data gives to the net's inputs and outputs."""
    transfer: WeightTransfer | None
    """Carries its weights over to the next build. With None, that one is initialized afresh."""
    learned: LearnedRows
    """Which of these rows its initial weights had already been trained on."""
    warnings: tuple[str, ...] = ()
    rows_are_current: bool = True
    """False once data has been set, even the same data: a replay would prepare it again."""


def build(
    config: ExperimentConfig,
    previous: Build | None = None,
    *,
    draws: int = 0,
    keep: Preparation | None = None,
    prepared: Prepared | None = None,
) -> Build:
    """A model for `config`, or a ValueError that says what does not fit.

    It takes the weights of `previous` that still fit, and its rows if they would be the same. The
    rest are initialized anew, seeded by `draws`. `keep` is a preparation whose scales should stay,
    and `prepared` the rows, if they are at hand.
    """
    flat = FlatNet(config.net)
    request = DataRequest.of(config.sources["data"], config.sources["validation"], flat)
    learned, warnings = LearnedRows(), tuple[str, ...]()
    if previous is None:
        prepared = prepared or _prepare(config, request, flat, keep, config.split)
        warnings = tuple(prepared.warnings)
    elif previous.rows_are_current and request.same_as(previous.request):
        prepared, learned = previous.prepared, previous.learned
    else:
        prepared, learned, warnings = _prepare_after(previous, config, request, flat, keep)
    built = _with_a_model(config, request, flat, prepared, learned)
    initialization.draw(built.model, (config.seed, draws))
    if previous is not None and previous.transfer is not None and built.transfer is not None:
        same_optimizer = previous.model.optimizer is config.optimizer
        built.transfer.take_from(previous.transfer, moments=same_optimizer)
    return replace(built, warnings=warnings + (_LOOKS_AHEAD,) * _looks_ahead(built))


def _looks_ahead(built: Build) -> bool:
    """Whether a language model's outputs at earlier steps change with a row's last token."""
    rows = built.prepared.train
    if not (built.ends.predicts_next and isinstance(rows, Rows)):
        return False
    x = np.repeat(rows.x[:1], 2, axis=0)
    x[1, -1] = x[0, -1] == 0
    outputs = InferencePasses(built.model).forward(x)[
        :, : -built.prepared.preparation.tokens.classes
    ]
    return not np.array_equal(outputs[0], outputs[1], equal_nan=True)


def build_for(snapshot: Snapshot, config: ExperimentConfig) -> Build:
    """An uninitialized model for this snapshot's weights. `config` has the parts to use."""
    flat = FlatNet(config.net)
    request = DataRequest.of(config.sources["data"], config.sources["validation"], flat)
    saved = snapshot.preparation, snapshot.config.split
    prepared = snapshot.prepared or _prepare(config, request, flat, *saved)
    return _with_a_model(config, request, flat, prepared, snapshot.learned, snapshot)


def check_settings(settings: dict[str, Any], built: Build) -> None:
    """Raise a ValueError if the settings do not suit the build's rows or net."""
    train, warm_up = built.prepared.train, built.model.supervision.warm_up
    if settings["batch_size"] is None and not isinstance(train, Rows | AbsentData | WorldRows):
        raise ValueError("A stream cannot be one batch. Give a batch_size, such as 32.")
    if (settings["training_rows"] or math.inf) <= warm_up:
        raise ValueError(f"training_rows must be above the {warm_up} of warm-up.")


def _prepare(
    config: ExperimentConfig,
    request: DataRequest,
    flat: FlatNet,
    keep: Preparation | None,
    rule: Any,
    learned: LearnedRows | None = None,
) -> Prepared:
    for source in (request.data, request.validation):
        if isinstance(source, AbsentData):
            return source.prepare(keep=keep, split=rule)
    return request.prepare(flat, config.seed_for_data, keep, rule, learned)


def _prepare_after(
    previous: Build,
    config: ExperimentConfig,
    request: DataRequest,
    flat: FlatNet,
    keep: Preparation | None,
) -> tuple[Prepared, LearnedRows, tuple[str, ...]]:
    """The prepared rows, those that the weights have already learned, and any new warnings."""
    before, learned = previous.prepared, previous.learned
    rule = rule_after(learned, before, previous.request, request)
    keep = keep if request.requirements == previous.request.requirements else None
    prepared = _prepare(config, request, flat, keep, config.split or rule, learned)
    warnings = [each for each in prepared.warnings if each not in before.warnings]
    if isinstance(rule, PreserveSplit):
        learned = rule.learned_rows()
        if rule.shortfall and rule.shortfall not in before.notes:
            warnings.append(rule.shortfall)
    return prepared, learned, tuple(warnings)


def _with_a_model(
    config: ExperimentConfig,
    request: DataRequest,
    flat: FlatNet,
    prepared: Prepared,
    learned: LearnedRows,
    snapshot: Snapshot | None = None,
) -> Build:
    preparation = prepared.preparation
    ends, columns = ends_of(flat, preparation)
    _refuse_stray_columns(ends, columns)
    plan = Plan(ShapeInference(flat, ends))
    if snapshot is not None:
        shapes = {name: array.shape for name, array in plan.arrays.items()}
        snapshot.train_state.check(shapes, config.optimizer.moments)
    losses = [
        output_loss_for(plan, layer, columns.outputs[str(layer.name)], config.loss, prepared)
        for layer in flat.outputs
    ]
    warm_up = _warm_up(plan, config.settings["warm_up"], prepared)
    supervision = Supervision(
        columns, losses, warm_up, needs_review(prepared), stored_columns(prepared)
    )
    precompile()
    model = Model(plan, supervision, config.optimizer, config.settings["device"])
    transfer = WeightTransfer(model, preparation.input_names, preparation.output_names)
    built = Build(request, prepared, model, ends, transfer, learned)
    check_settings(config.settings, built)
    return built


def _warm_up(plan: Plan, chosen: int | None, prepared: Prepared) -> int:
    """How many rows at the start of each sequence are left out of the error."""
    if not plan.schedule.in_order:
        return 0
    warm_up, rows = plan.schedule.reach if chosen is None else chosen, prepared.train
    if isinstance(rows, AbsentData):
        return warm_up
    if not isinstance(rows, Rows):
        raise ValueError(
            "A net with memory takes the rows of a table in order, and a stream has no "
            "order. Serve each sample as a short sequence, as Stream.windows does."
        )
    if not (fresh_ages(rows.ages, len(rows)) >= warm_up).any():
        raise ValueError(
            f"The first {warm_up:,} rows of each sequence only warm the net up, and no "
            "sequence is longer. Use fewer taps, or set warm_up lower."
        )
    return warm_up


def _refuse_stray_columns(ends: Ends, columns: ColumnMap) -> None:
    """Kernels gather by these positions and shapes, which may have come from a file."""
    for shapes, places, width in (
        (ends.inputs, columns.inputs, columns.input_width),
        (ends.outputs, columns.outputs, columns.output_width),
    ):
        for name, shape in shapes.items():
            at = places[name]
            last = at[-1] if isinstance(at, range) and at else max(at, default=-1)
            whole = all(type(side) is int and side >= 0 for side in shape)
            if not whole or math.prod(shape) != len(at) or last >= width:
                raise ValueError(f"The prepared columns of {name} do not make the shape {shape}.")
