"""Every tag and field that a file may hold. docs/format.md says what they mean.

The names on the left belong to the format, and never follow a renaming in the code. To add, drop
or change one once `archive.VERSION` has been released, raise that number and give `migrations` a
step from the version before. A new kind of part needs only its line in `PARTS`.
"""

import pkgutil
from typing import Any, NamedTuple

from nblab.changes import Change
from nblab.data.learned_rows import Fingerprints, LearnedRows
from nblab.data.preparation.pipeline import Preparation
from nblab.data.splitting.holdout import Split
from nblab.data.tables.calendar import Calendar
from nblab.data.tables.column_layout import ColumnLayout
from nblab.data.tables.feature_table import TableContext
from nblab.sharing.format.migrations import Version1Split
from nblab.training.config import ExperimentConfig
from nblab.training.journal import JournalEntry
from nblab.training.scoring import OutOfFold
from nblab.training.state import MonitorState, RunRecord, RunTree, Snapshot, TrainState


class RecordType(NamedTuple):
    """A class that is saved as its attributes, and rebuilt by passing them to its constructor."""

    kind: type
    attributes: dict[str, str]
    """From each field's name in the file to the attribute's name in the code."""

    def fields_of(self, value: Any) -> dict[str, Any]:
        return {field: getattr(value, name) for field, name in self.attributes.items()}

    def made_from(self, /, **fields: Any) -> Any:
        return self.kind(**{self.attributes[field]: value for field, value in fields.items()})


def _record(kind: type, fields: str, **renamed: str) -> RecordType:
    """`renamed` gives the attribute for each field whose name the code does not share."""
    return RecordType(kind, {field: renamed.get(field, field) for field in fields.split()})


RECORDS = {
    "Life": _record(RunRecord, "state origin journal history drawing name goal fed out_of_fold"),
    "Branch": _record(RunTree, "content future branches", content="present"),
    "State": _record(
        Snapshot,
        "recipe preparation numbers plugins draws entries learned",
        recipe="config",
        numbers="train_state",
    ),
    "Recipe": _record(ExperimentConfig, "net sources optimizer loss seed settings data_seed split"),
    "Numbers": _record(TrainState, "run weights kept moments tallies recall review"),
    "Attached": _record(MonitorState, "plugin since remembered attributes"),
    "Entry": _record(
        JournalEntry, "step epoch finished into change label whole ended_epoch by_plugin split"
    ),
    "Change": _record(Change, "verb values options path"),
    "Preparation": _record(Preparation, "layout chain input_names output_names origins"),
    "Layout": _record(
        ColumnLayout,
        "setting inputs targets kinds named flat series one_hot scale row_shape one_scale "
        "named_shapes sequences unused customs calendar",
        customs="column_formats",
    ),
    "Setting": _record(TableContext, "header ahead classes seed"),
    "Calendar": _record(Calendar, "columns unit step weekdays parts"),
    "Split": _record(
        Split, "rows validation future trained_until unscored note kept_sides checks_test"
    ),
    "Version1Split": _record(Version1Split, "by_identifier"),
    "LearnedRows": _record(LearnedRows, "trained before former present"),
    "Fingerprints": _record(Fingerprints, "columns by_context bits learned held_out"),
    "OutOfFold": _record(OutOfFold, "scores steps entries answers"),
}
TAG_OF_RECORD = {record.kind: tag for tag, record in RECORDS.items()}

_OTHER_FIELDS = {
    "Journal": "entries stops",
    "Net": "layers links outputs drawing",
    "part": "class options state automatic",
    "Data": "targets inputs scale plugins source rows checksum",
    "Rows": "frame x y named flat row_shape one_scale sequences",
    "Source": "place arguments sheet sheets left_out notes customs",
    "Sample": "name arguments choice",
    "Switch": "choices selected",
    "shared": "place",
    "array": "file",
    "scalar": "dtype value",
    **dict.fromkeys(("float", "Decimal", "Path"), "text"),
    **dict.fromkeys(("Timestamp", "datetime", "date", "time", "Timedelta"), "text"),
    "Period": "text frequency",
    "Interval": "left right closed",
    **dict.fromkeys(("tuple", "set", "dict", "range", "slice"), "items"),
    "deque": "items most",
    **dict.fromkeys(("DataFrame", "Series"), "names rows index matrix columns"),
    "objects": "shape cells",
    "numpy": "name",
    "definition": "name source names",
    "import": "module name",
    "experiment": "",
    "given": "name",
}
FIELDS = {tag: frozenset(fields.split()) for tag, fields in _OTHER_FIELDS.items()} | {
    tag: frozenset(record.attributes) for tag, record in RECORDS.items()
}
"""For every tag, the fields that it may have."""

_LAYER = "size name frozen shares init"
_MODULE = "name frozen shares"
_OPTIMIZER = "learning_rate weight_decay l1_decay clip warm_up"
_MONITOR = "every name"
_WORLD = "steps episodes rows discount nudge exploration sensor_noise goal"
PARTS = {
    "Input": "size name columns sequence range",
    **dict.fromkeys(("Add", "Concat", "Flatten"), "name"),
    **dict.fromkeys(("Sigmoid", "Tanh", "ReLU", "Softsign", "Sine"), f"{_LAYER} bias"),
    **dict.fromkeys(("GELU", "Logarithmic", "Softmax", "Perceptron"), f"{_LAYER} bias"),
    "Linear": f"{_LAYER} bias beta",
    "LeakyReLU": f"{_LAYER} bias leak",
    "RadialBasis": f"{_LAYER} beta",
    **dict.fromkeys(("GRU", "Sanger"), _LAYER),
    "SOM": f"{_LAYER} hexagonal radius last_radius epochs",
    "RBM": f"{_LAYER} steps persistent groups epochs",
    "Delay": "size taps name",
    "Context": "size time_constant beta name",
    "Scale": "times plus name",
    "Clip": "low high name",
    "Jitter": "amplitude name",
    "Bumps": "count low high name",
    "Convolution": "filters kernel stride padding name frozen shares init",
    **dict.fromkeys(("MaxPool", "AveragePool"), "kernel stride name"),
    "Dropout": "rate name",
    "Multiply": _MODULE,
    "LayerNorm": f"{_MODULE} epsilon",
    "BatchNorm": f"{_MODULE} epsilon momentum",
    "Embedding": f"{_MODULE} size tokens",
    "Positions": f"{_MODULE} learned",
    "LSTM": f"{_MODULE} size",
    "Convolution1D": f"{_MODULE} filters kernel stride dilation padding",
    "StepPool": f"{_MODULE} how",
    "Attention": f"{_MODULE} heads causal",
    "FeedForward": f"{_MODULE} widen",
    "TransformerBlock": "heads causal dropout name learning shares",
    "Nested": "net name learning shares weights",
    "Lookout": "pixels units name learning shares",
    **dict.fromkeys(("Full", "Distance"), "name enabled frozen shares init"),
    "Direct": "name enabled",
    "Delayed": "taps name enabled frozen shares init",
    **dict.fromkeys(("SquaredError", "AbsoluteError", "PerceptronRule"), ""),
    **dict.fromkeys(("CrossEntropy", "BinaryCrossEntropy"), ""),
    "Losses": "each weights",
    "SGD": f"{_OPTIMIZER} momentum",
    **dict.fromkeys(("Adam", "AdamW"), f"{_OPTIMIZER} momentum memory epsilon"),
    "RMSProp": f"{_OPTIMIZER} memory epsilon",
    "RProp": f"{_OPTIMIZER} grow shrink largest_step",
    "Normalizer": "low high columns only together",
    **dict.fromkeys(("Standardize", "CenterOnZero"), "columns only together"),
    "Log": "columns only",
    "GapNormalizer": "gap heavy columns",
    "OneHot": "limit columns only on off single",
    "Impute": "strategy value columns missing",
    "Dates": "trend columns",
    "Features": "terms columns",
    "PCA": "components columns",
    "Apply": "function inverse columns only looks_back",
    "Select": "columns drop",
    "Filter": "where columns low high keep",
    "Balance": "method columns",
    "Noise": "amplitude columns",
    "Windows": "taps ahead columns",
    "SequenceScale": "columns",
    "Difference": "lag columns only",
    "MovingAverage": "window columns",
    "TurningPoints": "min_change columns only",
    "Tokens": "tokens length vocabulary lowercase running columns only",
    "Fold": "number of",
    "Monitor": _MONITOR,
    "EarlyStopping": f"{_MONITOR} patience",
    "StopAtError": f"{_MONITOR} error",
    "LinearAnnealing": f"{_MONITOR} learning_rate momentum epochs",
    "CosineAnnealing": f"{_MONITOR} learning_rate momentum epochs",
    "StepAnnealing": f"{_MONITOR} factor",
    "DynamicAnnealing": f"{_MONITOR} step",
    "Macro": f"{_MONITOR} function on change",
    "Recording": f"{_MONITOR} block what most",
    "Checkpoint": f"{_MONITOR} path data",
    "Arm": "upper fore obstacles rows",
    "CartPole": f"{_WORLD} length force gravity",
    "Gym": f"{_WORLD} environment",
}
"""The options of each built-in part, by the name that it has in a file."""

_PATHS = {name: f"nblab.worlds.rain:{name}" for name in ("GapNormalizer", "Lookout")}
"""Import paths of the parts whose class is not `nblab.<name>`."""


def part_class(name: str) -> type | None:
    """The class that a file means by this name, or None if this nblab has none."""
    return pkgutil.resolve_name(_PATHS.get(name, f"nblab:{name}")) if name in PARTS else None


def part_name(kind: type) -> str | None:
    """The reverse of `part_class`."""
    return kind.__name__ if part_class(kind.__name__) is kind else None
