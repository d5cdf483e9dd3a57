"""Pre-processing plugins, one family a file. They chain onto data with `|`."""

from nblab.data.plugins.apply import Apply
from nblab.data.plugins.augmenting import Balance, Noise
from nblab.data.plugins.categories import OneHot
from nblab.data.plugins.features import Dates, Features
from nblab.data.plugins.filtering import Filter, Select
from nblab.data.plugins.imputation import Impute
from nblab.data.plugins.plugin import Plugin
from nblab.data.plugins.projection import PCA
from nblab.data.plugins.scaling import CenterOnZero, Log, Normalizer, Standardize
from nblab.data.plugins.series import (
    Difference,
    MovingAverage,
    SequenceScale,
    TurningPoints,
    Windows,
)
from nblab.data.plugins.tokens import Tokens

__all__ = [
    "PCA",
    "Apply",
    "Balance",
    "CenterOnZero",
    "Dates",
    "Difference",
    "Features",
    "Filter",
    "Impute",
    "Log",
    "MovingAverage",
    "Noise",
    "Normalizer",
    "OneHot",
    "Plugin",
    "Select",
    "SequenceScale",
    "Standardize",
    "Tokens",
    "TurningPoints",
    "Windows",
]
