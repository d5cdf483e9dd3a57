"""What an experiment is made from: its net, data, optimizer, loss, seed and settings."""

from dataclasses import dataclass
from typing import Any, TypeVar

from nblab.blocks.attention import Attention
from nblab.blocks.losses import Loss
from nblab.blocks.nodes import Node
from nblab.blocks.optimizers import Adam, AdamW, Optimizer
from nblab.blocks.sequences import Positions
from nblab.data.splitting.holdout import Split
from nblab.kernels.devices import DEVICES
from nblab.nets.flat import FlatNet
from nblab.nets.net import Net
from nblab.options import Option
from nblab.training.sources import ROLES

T = TypeVar("T")


class ExperimentSetting(Option[T]):
    """An option of an experiment, whose value lies in its config."""

    def __get__(self, experiment: Any, owner: type) -> Any:
        return self if experiment is None else experiment.trainer.config.settings[self.name]


SETTINGS: dict[str, Option[Any]] = {
    "batch_size": ExperimentSetting(
        None, kind=int, range=(1, None), help="Rows in a step. None is all of them."
    ),
    "training_rows": ExperimentSetting(
        None, kind=int, range=(1, None), help="How many of the training rows to use. None is all."
    ),
    "learning": ExperimentSetting(
        True, help="Whether a run changes the weights, or only measures."
    ),
    "validating": ExperimentSetting(True, help="Whether each epoch ends with the validation rows."),
    "shuffle": ExperimentSetting(
        None,
        kind=bool,
        help="Whether each epoch has a new order. By default, unless the net has memory.",
    ),
    "warm_up": ExperimentSetting(
        None,
        kind=int,
        range=(0, 10**6),
        help="Rows of each sequence left out of the error. By default, as many as the net's taps.",
    ),
    "device": ExperimentSetting("cpu", choices=DEVICES, help="What does the arithmetic."),
}

for _name, _option in SETTINGS.items():
    _option.name = _name


def checked_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Every setting, with the default for any that is not given."""
    return {
        name: option.checked(settings.get(name, option.default), "Experiment")
        for name, option in SETTINGS.items()
    }


@dataclass(frozen=True)
class ExperimentConfig:
    """An experiment's immutable configuration. An edit gives the trainer a new one.

    A trainer's own config holds the net, optimizer and loss that the user can reach and edit. Any
    other holds copies, which nothing edits.
    """

    net: Net
    sources: dict[str, Any]
    """The data for each of `ROLES`."""
    optimizer: Optimizer
    loss: Loss | None
    """None lets it follow from the output layer."""
    seed: int
    settings: dict[str, Any]
    data_seed: int | None = None
    """None is the same as `seed`."""
    split: Split | None = None
    """None leaves it to the usual rule."""

    def __post_init__(self) -> None:
        """Checks each field, since a config may have been read from a file."""
        kinds = (self.net, Net), (self.optimizer, Optimizer), (self.loss, Loss | None)
        if not isinstance(self.split, Split | None):
            raise ValueError("An experiment's split is something else.")
        if not all(isinstance(*pair) for pair in kinds) or set(self.sources) != set(ROLES):
            raise ValueError("An experiment is made from a net, data, an optimizer and a loss.")
        if not isinstance(self.settings, dict) or not self.settings.keys() >= SETTINGS.keys():
            raise ValueError(f"An experiment has the settings {tuple(SETTINGS)}.")
        for seed in (self.seed, self.seed_for_data):
            if type(seed) is not int or seed < 0:
                raise ValueError(f"The seed must be a whole number from 0, not {seed!r:.40}.")

    @property
    def seed_for_data(self) -> int:
        return self.seed if self.data_seed is None else self.data_seed


def usual_optimizer(net: Net) -> Optimizer:
    """Adam, unless the output layer's learning rule needs another, or the net is a transformer.

    The wider that is, the smaller the steps must be.
    """
    layers = FlatNet(net).names
    if any(isinstance(layer, Attention | Positions) for layer in layers):
        width = max((each.size for each in layers if isinstance(each.size, int)), default=1)
        rate = float(f"{min(0.003, 0.3 / width):.1g}")
        return AdamW(rate, memory=0.99, warm_up=100)
    return output.usual_optimizer() if (output := net.output) else Adam()


def usual_batch(net: Net, optimizer: Optimizer) -> int | None:
    return None if optimizer.whole_set else (net.output or Node).usual_batch
