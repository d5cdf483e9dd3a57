"""Nets saved by Joone, the Java Object Oriented Neural Engine."""

import os
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import nblab as nl
from nblab.sharing.imports import java
from nblab.training.sources import AbsentData, current

MOST_BYTES = 16 * 2**20

_ENGINE = "org.joone.engine."
_LAYER = _ENGINE + "Layer"

# For each of Joone's layers: ours, whether it adds its bias, and our options from its fields.
_LAYERS: dict[str, tuple[str, bool, dict[str, str]]] = {
    "LinearLayer": ("Linear", False, {"beta": "beta"}),
    "BiasedLinearLayer": ("Linear", True, {}),
    "SigmoidLayer": ("Sigmoid", True, {}),
    "TanhLayer": ("Tanh", True, {}),
    "LogarithmicLayer": ("Logarithmic", True, {}),
    "SineLayer": ("Sine", True, {}),
    "SoftmaxLayer": ("Softmax", False, {}),
    "DelayLayer": ("Delay", False, {"taps": "taps"}),
    "ContextLayer": ("Context", False, {"beta": "beta", "time_constant": "timeConstant"}),
}
_SYNAPSES = ("FullSynapse", "DirectSynapse", "DelaySynapse")
_LEARNERS = ("BasicLearner", "BatchLearner", "RpropLearner")


def read_joone(path: str | os.PathLike[str]) -> "JooneNet":
    """The layers, synapses, weights and settings in a .snet file, read as data only."""
    path = Path(path)
    try:
        with path.expanduser().open("rb") as file:
            stream = file.read(MOST_BYTES + 1)
    except OSError as problem:
        raise ValueError(f"{path} cannot be opened: {problem.strerror}. Check the path.") from None
    if len(stream) > MOST_BYTES:
        raise ValueError(
            f"{path.name} is over the limit of {MOST_BYTES >> 20} MiB. In Joone, export the net "
            "without the rows in its input buffers."
        )
    try:
        found = _parse_net(stream)
    except ValueError as problem:
        raise ValueError(f"{path.name} cannot be read: {str(problem).rstrip('.')}.") from None
    if found.left_out:
        warnings.warn(f"Left out of {path.name}: {'; '.join(found.left_out)}.", stacklevel=2)
    return found


def _parse_net(stream: bytes) -> "JooneNet":
    if not stream.startswith(java.MAGIC):
        raise ValueError("it is not a serialised Java object. In Joone, use Export NeuralNet")
    try:
        reader = _NetReader(java.parse(stream, without_fields=[_LAYER]), len(stream))
    except (LookupError, TypeError, AttributeError, ArithmeticError) as problem:
        raise ValueError(
            f"it is damaged, or laid out differently ({problem!r:.80}). Export it from Joone 2"
        ) from None
    return JooneNet(reader.net, reader.weights, reader.settings, [*reader.left_out])


class JooneNet:
    """A net from Joone. `weights` are float64, named and shaped as in `Experiment.weights`."""

    def __init__(
        self,
        net: nl.Net,
        weights: dict[str, np.ndarray],
        settings: dict[str, Any],
        left_out: list[str],
    ) -> None:
        self.net = net
        self.weights = weights
        self.settings = settings
        """Its Monitor's learning_rate, momentum, learner, batch_size, epochs, rows and error."""
        self.left_out = left_out
        """What the file has around the net that is not carried over, such as plugins."""
        self._runner = self._for_inference()  # This also refuses shapes that do not fit.

    def experiment(self, data: Any, **settings: Any) -> nl.Experiment:
        """An experiment that trains on as Joone would. `settings` override the Experiment's."""
        rows = current(data)
        if isinstance(rows, nl.Data | nl.Stream | AbsentData) and rows.scale is not None:
            raise ValueError(
                "These weights were learned on numbers as Joone got them, but this data would be "
                "scaled automatically. Make it with scale=None."
            )
        saved = self.settings
        batch = saved["batch_size"]
        # Joone adds up the gradients of a batch, where nblab takes their mean.
        descent = nl.SGD(saved["learning_rate"] * batch, saved["momentum"])
        optimizer = nl.RProp() if saved["learner"] == "RpropLearner" else descent
        usual = {"optimizer": optimizer, "batch_size": batch, "shuffle": False, "validation": 0}
        return self._with_weights(data, usual | settings)

    def _with_weights(self, data: Any, settings: dict[str, Any]) -> nl.Experiment:
        experiment = nl.Experiment(self.net, data, **settings)
        held = experiment.weights
        held.update({name: self.weights[name] for name in held})
        return experiment

    def _for_inference(self) -> nl.Experiment:
        """An experiment that holds the weights. Its two rows are placeholders, never trained on."""
        output: Any = self.net.output
        outputs = output.size * (output.taps + 1 if isinstance(output, nl.Delay) else 1)
        x = np.outer([0, 1], np.ones(self.net["input"].size or 0))
        data = nl.Data(x, np.full((2, outputs), 1 / outputs), scale=None)
        return self._with_weights(data, {"validation": 0, "warm_up": 0})

    def predict(self, rows: Any) -> np.ndarray:
        """The last layer's values, (rows, outputs), for the rows that Joone fed the first.

        Columns go by position. A net with memory starts empty and takes the rows in order.
        """
        inputs = self.net["input"].size
        x = np.atleast_2d(np.asarray(rows, np.float64))
        if x.shape[1:] != (inputs,) or not (np.abs(x) < 3e38).all():
            came = f"have the shape {x.shape}" if x.shape[1:] != (inputs,) else "have gaps"
            raise ValueError(f"This net takes rows of {inputs} finite numbers, but these {came}.")
        return self._runner.forward(x)

    def __repr__(self) -> str:
        return f"<JooneNet {self.net!r}>"


def _short(thing: java.Object) -> str:
    return thing.kind.removeprefix(_ENGINE)


class _Layer:
    """Joone's Layer writes its name, rows, bias, monitor and flags, then two null-ended lists."""

    def __init__(self, thing: java.Object) -> None:
        self.thing = thing
        self.name, rows, self.bias, _, _, *rest = thing.written_by(_LAYER)
        self.rows = int.from_bytes(rows, "big", signed=True)
        ends = rest.index(None)
        self.inputs, self.outputs = rest[:ends], rest[ends + 1 : -1]


class _NetReader:
    """Builds a net from a parsed file. Its errors are clauses that `read_joone` completes."""

    def __init__(self, saved: Any, size: int) -> None:
        if not isinstance(saved, java.Object) or saved.kind != "org.joone.net.NeuralNet":
            raise ValueError(f"it holds {saved!r:.80}, not a net. In Joone, use Export NeuralNet")
        self.net = nl.Net()
        self.weights: dict[str, np.ndarray] = {}
        self.left_out: dict[str, None] = {}
        self._numbers_left = size // 8
        self._nodes: dict[java.Object, Any] = {}
        self._loop_backs: set[Any] = set()
        self._joined: Counter[Any] = Counter()

        things = list(dict.fromkeys(saved["layers"].items()))
        self._refuse_unknown(things, _LAYERS)
        layers = [_Layer(thing) for thing in things]
        sources = {synapse: layer for layer in layers for synapse in layer.outputs}
        arriving = [(s, layer) for layer in layers for s in layer.inputs if s.get("enabled", True)]
        inner = [
            (synapse, layer) for synapse, layer in dict(arriving).items() if synapse in sources
        ]
        self._refuse_unknown([synapse for synapse, _ in inner], _SYNAPSES)
        onward = [(sources[synapse], layer) for synapse, layer in inner if not synapse["loopBack"]]
        first = self._end("input", saved, layers, {target for _, target in onward})
        last = self._end("output", saved, layers, {source for source, _ in onward})
        if any(synapse not in sources and layer is not first for synapse, layer in arriving):
            raise ValueError("data enters it at several layers, which is not supported")

        start = self.net.add(nl.Input(first.rows, name="input"))
        self._names = {"input": 1}
        for layer in layers:
            self._add(layer)
        self.net.connect(start, self._nodes[first.thing], nl.Direct())
        for synapse, layer in inner:
            self._connect(self._nodes[sources[synapse].thing], self._nodes[layer.thing], synapse)
        self.net.output = self._nodes[last.thing]
        self._refuse_other_timing()
        self.settings = self._settings(saved["mon"])
        self._note_plugins(saved, first, last)

    def _refuse_unknown(self, things: list[java.Object], known: Any) -> None:
        if unknown := sorted({_short(thing) for thing in things} - set(known)):
            raise ValueError(
                f"{', '.join(unknown)[:300]} is not supported. These are: {', '.join(known)}"
            )

    def _end(self, role: str, saved: Any, layers: list[_Layer], joined: set[_Layer]) -> _Layer:
        marked = saved.get(f"{role}Layer")
        ends = [k for k in layers if (k.thing == marked if marked else k not in joined)]
        if not marked and len(ends) > 1:
            ends = [k for k in ends if _short(k.thing) != "ContextLayer"]
        if len(ends) != 1:
            raise ValueError(f"it has {len(ends)} {role} layers, and exactly one is supported")
        return ends[0]

    def _count(self, numbers: int) -> None:
        """Bound the net's size by the file's: Joone saves a double for each weight and unit."""
        self._numbers_left -= numbers
        if self._numbers_left < 0:
            raise ValueError("it names more weights or units than it holds")

    def _matrix(self, matrix: java.Object) -> np.ndarray:
        rows = matrix["value"]
        self._count(sum(max(1, len(row)) for row in rows))
        # A net with a mask still answers rightly, but here all its weights would learn.
        for mask, usual in (("enabled", True), ("fixed", False)):
            pairs = zip(matrix.get(mask) or (), rows, strict=False)
            if any((flags[: len(row)] != usual).any() for flags, row in pairs):
                self.left_out["the marks on fixed or disabled weights"] = None
        return np.array(list(rows), np.float64)

    def _add(self, layer: _Layer) -> None:
        thing = layer.thing
        ours, biased, fields = _LAYERS[_short(thing)]
        if ours == "Softmax" and thing["beta"] != 1:
            raise ValueError(f"a SoftmaxLayer with a beta of {thing['beta']} is not supported")
        if thing.get("flatSpotConstant"):
            self.left_out["flatSpotConstant"] = None
        kind = getattr(nl, ours)
        options = {option: thing[field] for option, field in fields.items()}
        options |= {"bias": biased} if "bias" in kind.options else {}
        stem = layer.name or ours.lower()
        name = stem
        while name in self._names:
            self._names[stem] += 1
            name = f"{stem}{self._names[stem]}"
        self._names[name] = 1
        self._nodes[thing] = self.net.add(kind(layer.rows, name=name, **options))
        self._count(layer.rows * (options.get("taps", 0) + 1))
        if biased:
            self.weights[f"{name} bias"] = self._matrix(layer.bias)[:, 0]

    def _connect(self, source: Any, target: Any, synapse: java.Object) -> None:
        weights: Any = None
        if _short(synapse) == "DirectSynapse":
            ours: Any = nl.Direct()
        elif _short(synapse) == "FullSynapse":
            ours, weights = nl.Full(), self._matrix(synapse["array"])
        else:
            filters = [[self._matrix(f["array"])[:, 0] for f in row] for row in synapse["fir"]]
            weights = np.moveaxis(np.array(filters), 2, 0)
            ours = nl.Delayed(len(weights) - 1)  # Joone counts the present row among its taps.
        self._joined[source, target] += 1
        if (number := self._joined[source, target]) > 1:
            ours.name = f"{source.name} -> {target.name} ({number})"
        link = self.net.connect(source, target, ours)
        if weights is not None:
            self.weights[link.name] = weights
        if synapse["loopBack"]:
            self._loop_backs.add(link)

    def _refuse_other_timing(self) -> None:
        """Joone delays loopBack synapses; nblab, those that enter a Context or Delay on a loop."""
        from scipy.sparse import coo_array, csgraph

        places = {layer: place for place, layer in enumerate(self.net.layers)}
        links = self.net.links
        pairs = [(places[link.source], places[link.target]) for link in links]
        ends = np.array(pairs, np.int32).T  # Older SciPys take no wider index.
        graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(places),) * 2)
        loops = csgraph.connected_components(graph, connection="strong")[1]
        memories = {layer for layer in places if isinstance(layer, nl.Context | nl.Delay)}
        on_loops = (k for k in links if loops[places[k.source]] == loops[places[k.target]])
        ours, theirs = {k for k in on_loops if k.target in memories}, self._loop_backs
        # A delay on all that leaves a memory is the same as one on all that enters it.
        shifted = memories - {k.source for k in links if k not in theirs} - {self.net.output}
        shifted -= {k.target for k in theirs}
        theirs = {k for k in theirs if k.source not in shifted}
        if odd := ours ^ (theirs | {k for k in links if k.target in shifted}):
            raise ValueError(
                f"the timing of its {min(map(repr, odd))} is not supported. A loop needs a "
                "ContextLayer or a DelayLayer, with loopBack set just before or just after it"
            )

    def _settings(self, monitor: java.Object) -> dict[str, Any]:
        learners = monitor["learners"].items() if monitor.get("learners") else []
        chosen = dict(enumerate(learners)).get(monitor.get("learningMode", 0), "BasicLearner")
        learner = chosen.removeprefix(_ENGINE)
        if learner not in _LEARNERS or monitor.get("theLearnerFactory"):
            self.left_out[f"the learner {monitor.get('theLearnerFactory') or learner}"] = None
        return {
            "learning_rate": float(monitor["learningRate"]),
            "momentum": float(monitor["momentum"]),
            "learner": learner,
            "batch_size": max(1, monitor["batchSize"]) if learner in _LEARNERS[1:] else 1,
            "epochs": int(monitor["totCicles"]),
            "rows": int(monitor["patterns"]),
            "error": float(monitor["globalError"]),
        }

    def _note_plugins(self, saved: Any, first: _Layer, last: _Layer) -> None:
        targets = [teacher["desired"] for teacher in last.outputs if teacher.get("desired")]
        for side, streams in (("inputs", first.inputs), ("targets", targets)):
            for plugin in filter(None, (stream.get("plugIn") for stream in streams)):
                self.left_out[f"the plugins on its {side}, from {plugin.kind} on"] = None
        listeners = saved["listeners"].items() if saved.get("listeners") else []
        for plugin in filter(None, [saved.get("macroPlugin"), *listeners]):
            self.left_out[plugin.kind] = None
        if saved["mon"].get("preLearning"):
            self.left_out["preLearning"] = None
