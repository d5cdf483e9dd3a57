"""What each name in a search stands for, and the parts of an experiment with its value set."""

import difflib
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

from nblab.blocks.initializers import takes_init
from nblab.blocks.layers import Layer
from nblab.blocks.losses import Loss
from nblab.blocks.optimizers import Optimizer
from nblab.changes import RATES
from nblab.nets.net import Net
from nblab.options import Part, check
from nblab.search.space import Settings
from nblab.training.config import ExperimentConfig, usual_batch
from nblab.training.experiment import Experiment
from nblab.training.monitors.annealing import Interpolation
from nblab.training.monitors.monitor import Monitor
from nblab.training.sources import current, pinned, plugins_of

PARTS = ("net", "optimizer", "loss", "settings", "plugins", "data")
_SETTINGS = ("batch_size", "training_rows", "shuffle", "warm_up")
_WHOLE_NET = ("net", "hidden", "activation")


def _name_of(part: Part) -> str:
    """Any part may have a name, even a user's own plugin."""
    return getattr(part, "name", None) or type(part).__name__


class Variations:
    """Members that agree on a part get the very same object, and so can share what follows."""

    def __init__(
        self, config: ExperimentConfig, plugins: Sequence[Monitor], loss: Loss, space: Any
    ) -> None:
        self._config, self._plugins, self._loss = config, plugins, loss
        choices = {
            n: v if isinstance(v := space.get(n), list) else [] for n in ("net", "optimizer")
        }
        self._nets = [net for net in choices["net"] if isinstance(net, Net)] or [config.net]
        self._optimizers = [o for o in choices["optimizer"] if isinstance(o, Optimizer)]
        self._chain = plugins_of(current(config.sources["data"]))
        self._hidden_somewhere = "hidden" in space or any(map(_hidden_in, self._nets))
        self._parts: dict[str, str] = {}
        self._made: dict[Hashable, tuple[Any, Settings]] = {}

    def part_of(self, name: str) -> str:
        """Which of `PARTS` this name changes."""
        if name not in self._parts:
            self._parts[name] = self._find(name)
        return self._parts[name]

    def _find(self, name: str) -> str:
        owner = name.rpartition(".")[0]
        options = [n for each in self._optimizers or [self._config.optimizer] for n in each.options]
        if name in _SETTINGS:
            return "settings"
        if name == "optimizer" or name in options or owner == "optimizer":
            self._refuse_if_annealed(name.rpartition(".")[2])
            return "optimizer"
        if "loss" in (name, owner):
            return "loss"
        if name in _WHOLE_NET or any(n.block(owner) or n.block(name) for n in self._nets):
            return "net"
        if owner in map(_name_of, self._plugins):
            return "plugins"
        if owner in map(_name_of, self._chain):
            return "data"
        parts = [*self._nets[0].layers, *self._plugins, *self._chain]
        known = [*_WHOLE_NET, "optimizer", "loss", *_SETTINGS, *options]
        known += [f"{_name_of(part)}.{option}" for part in parts for option in part.options]
        close = difflib.get_close_matches(name, known, 1) or [n for n in known if f".{name}" in n]
        advice = f"Did you mean {close[0]}?" if close else f"It has {', '.join(known[:40])}."
        advice = "Write seeds=…." if name in ("seed", "seeds") else advice
        raise ValueError(f"This experiment has no {name!r:.60} to vary. {advice}")

    def takes_fractions(self, name: str) -> bool:
        """Whether it is an option such as a rate, rather than a size or a count."""
        owner, _, option = name.rpartition(".")
        plugins = [p for p in (*self._plugins, *self._chain) if _name_of(p) == owner]
        owners: dict[str, Sequence[Any]] = {
            "optimizer": self._optimizers or [self._config.optimizer],
            "loss": [self._loss],
            "net": [net.block(owner) for net in self._nets],
        }
        parts = owners.get(self.part_of(name)) or plugins
        return any(option in p.options and p.options[option].kind is float for p in parts if p)

    def annealer_of(self, rate: str) -> str | None:
        """The name of the plugin that sets this rate, whatever the optimizer was given."""
        annealers = (p for p in self._plugins if isinstance(p, Interpolation) and rate in RATES)
        return next((_name_of(plugin) for plugin in annealers if getattr(plugin, rate)), None)

    def _refuse_if_annealed(self, rate: str) -> None:
        if plugin := self.annealer_of(rate):
            raise ValueError(
                f"{plugin} sets the {rate} by itself, so varying it would change nothing. Vary "
                f'"{plugin}.{rate}" over pairs (first, last), or remove the plugin.'
            )

    def made(self, part: str, settings: Settings) -> Any:
        """That part with these settings. It must not be edited."""
        own = {name: value for name, value in settings.items() if self.part_of(name) == part}
        if part == "settings" and "optimizer" in settings:
            # RProp wants all the rows where Adam wants a few, unless the user has chosen.
            usual = partial(usual_batch, self._config.net)
            if self._config.settings["batch_size"] == usual(self._config.optimizer):
                own = {"batch_size": usual(self.made("optimizer", settings))} | own
        key = part, *((n, type(v), v if isinstance(v, Hashable) else id(v)) for n, v in own.items())
        if key not in self._made:
            self._made[key] = getattr(self, f"_make_{part}")(dict(own)), own
        return self._made[key][0]

    def value(self, name: str, settings: Settings) -> Any:
        """What a member with these settings has for a name that is not among them."""
        part, (owner, _, option) = self.part_of(name), name.rpartition(".")
        made = self.made(part, settings)
        if part == "settings":
            return made[name]
        if name in ("hidden", "activation"):
            hidden = _hidden_in(made)
            sizes = tuple(layer.size for layer in hidden if layer.size)
            return sizes if name == "hidden" else next(map(type, hidden), None)
        if part == "net" and name != "net":
            return made.block(name) or getattr(made.block(owner), option, None)
        if part == "plugins":
            made = next(plugin for plugin in made if _name_of(plugin) == owner)
        return made if name == part else getattr(made, option, None)

    def change(self, experiment: Experiment, settings: Settings, changes: Settings) -> None:
        """Make `changes` to a run under way. `settings` are all that it then has."""
        parts = {name: self.part_of(name) for name in changes}
        for part in dict.fromkeys(parts.values()):
            own = {name: changes[name] for name in parts if parts[name] == part}
            if part == "data":
                raise ValueError(f"A clone has its parent's rows, so {[*own]} cannot change.")
            if part == "plugins":
                named = {_name_of(plugin): plugin for plugin in experiment.plugins}
                for owner in {name.rpartition(".")[0] for name in own} & named.keys():
                    named[owner].set(**_options_of(owner, own))
            elif part == "settings":
                experiment.set(**own)
            elif part == "optimizer" and part not in own:  # Its moments stay.
                experiment.optimizer.set(**{n.rpartition(".")[2]: v for n, v in own.items()})
            else:
                experiment.set(**{part: self.made(part, settings)})

    def _make_settings(self, own: Settings) -> Settings:
        checked = {n: getattr(Experiment, n).checked(v, "Experiment") for n, v in own.items()}
        return self._config.settings | checked

    def _make_optimizer(self, own: Settings) -> Any:
        given = own.pop("optimizer", self._config.optimizer)
        return _with_options(check("Experiment", "optimizer", given, kind=Optimizer), own)

    def _make_loss(self, own: Settings) -> Any:
        given = own.pop("loss", self._config.loss)
        loss = check("Experiment", "loss", given, kind=Loss, optional=True)
        return _with_options(loss or self._loss, own) if own else loss

    def _make_plugins(self, own: Settings) -> tuple[Any, ...]:
        owners = list(map(_name_of, self._plugins))
        if twice := [name for name in own if owners.count(name.rpartition(".")[0]) > 1]:
            raise ValueError(f"{twice[0]} could mean two plugins. Give each a name of its own.")
        return _each_with_options(self._plugins, own)

    def _make_data(self, own: Settings) -> Any:
        data = self._config.sources["data"]
        if not own:
            return data
        return pinned(current(data).with_plugins(*_each_with_options(self._chain, own)))

    def _make_net(self, own: Settings) -> Net:
        if not own:
            return self._config.net
        net: Net = check("Experiment", "net", own.pop("net", self._config.net), kind=Net).copy()
        if "hidden" in own:
            net = _with_hidden(net, own.pop("hidden"))
        if "activation" in own:
            if not (_hidden_in(net) or self._hidden_somewhere):
                raise ValueError(f"{net!r} has no hidden layer whose activation could vary.")
            _activate(net, own.pop("activation"))
        for name in [name for name in own if net.block(name)]:
            net.replace(name, check(name, "choice", own.pop(name), kind=Part).copy())
        for name, value in own.items():
            owner, _, option = name.rpartition(".")
            if (block := net.block(owner)) is None:
                raise ValueError(f"{name} cannot be varied in {net!r}, which has no {owner}.")
            block.set(**{option: value})
        return net


def _with_options(part: Any, own: Settings) -> Any:
    twin = part.copy()
    twin.set(**{name.rpartition(".")[2]: value for name, value in own.items()})
    return twin


def _options_of(owner: str, own: Settings) -> Settings:
    return {n.rpartition(".")[2]: v for n, v in own.items() if n.rpartition(".")[0] == owner}


def _each_with_options(plugins: Sequence[Part], own: Settings) -> tuple[Any, ...]:
    return tuple(_with_options(plugin, _options_of(_name_of(plugin), own)) for plugin in plugins)


def _hidden_in(net: Net) -> list[Layer]:
    return [each for each in net.layers if isinstance(each, Layer) and each not in net.outputs]


def _with_hidden(net: Net, sizes: Any) -> Net:
    """A chain that grows repeats its last hidden layer, with what follows it, such as Dropout."""
    listed = sizes if isinstance(sizes, tuple) else (sizes,)
    sizes = [check("A hidden layer", "size", size, kind=int, range=(1, None)) for size in listed]
    hidden = [layer for layer in _hidden_in(net) if layer.size]
    if len(sizes) == len(hidden):
        for layer, size in zip(hidden, sizes, strict=True):
            layer.size = size
        return net
    if not net.is_chain():
        raise ValueError(
            f"This net has {len(hidden)} hidden layers and is not a plain chain, so it cannot "
            f'have {len(sizes)}. Vary "net" over whole nets instead.'
        )
    layers = list(net.layers)
    edges = [*map(layers.index, hidden), len(layers) - 1]
    chain = layers[: edges[min(len(sizes), len(hidden))]]
    repeated = layers[edges[-2] : -1] if hidden else [Part.registry["Tanh"](1)]
    for _ in sizes[len(hidden) :]:
        chain += [type(each)(**each.settings() | {"name": None}) for each in repeated]  # type: ignore[misc]
    return _with_hidden(Net(*(layer.copy() for layer in [*chain, layers[-1]])), tuple(sizes))


def _activate(net: Net, kind: Any) -> None:
    """The layers keep their names, so that other settings find them."""
    if isinstance(kind, str):
        kind = {name.lower(): each for name, each in Part.registry.items()}.get(kind.lower(), kind)
    example = kind() if isinstance(kind, type) and issubclass(kind, Layer) else kind
    if not isinstance(example, Layer):
        raise ValueError(
            f'An activation is a kind of layer, such as nl.ReLU or "relu", not {kind!r:.60}.'
        )
    for layer in _hidden_in(net):
        kept = {name: getattr(layer, name) for name in Layer.options.keys() - {"name", "init"}}
        own = layer.settings() if type(layer) is kind else example.settings()
        if takes_init(layer) and takes_init(example) and example.init is None:
            kept["init"] = layer.init
        net.replace(layer, type(example)(**own | kept))
