"""A trained experiment for use without nblab: in ONNX, in PyTorch, or as NumPy source.

`export_graph.trace` runs the preparation and the net once on the arrays of `compiler/arrays`,
which leave a graph. Each `as_…` module is a table that translates those operations.
"""

import os
from importlib.util import find_spec
from typing import Any

from nblab import atomic
from nblab.sharing.exports.export_graph import trace
from nblab.training.experiment import Experiment

__all__ = ["to_numpy", "to_onnx", "to_torch"]


def to_onnx(experiment: Experiment, path: str | os.PathLike[str], *, scaling: bool = True) -> None:
    """Write an ONNX model from raw rows to the target's own units, or to classes' probabilities.

    With `scaling=False` it is the net alone, as `experiment.forward` is.
    """
    _require("onnx", "to_onnx")
    from nblab.sharing.exports.as_onnx import model

    atomic.write_bytes(path, model(trace(experiment, scaling, onnx=True)).SerializeToString())


def to_torch(experiment: Experiment, *, scaling: bool = True) -> Any:
    """A `torch.nn.Module` that answers as the ONNX model does, and can be trained further."""
    _require("torch", "to_torch")
    from nblab.sharing.exports.as_torch import Exported

    return Exported(trace(experiment, scaling))


def to_numpy(
    experiment: Experiment, path: str | os.PathLike[str] | None = None, *, scaling: bool = True
) -> str:
    """The source of a module that needs only NumPy, whose `predict` is like the experiment's.

    >>> import nblab as nl
    >>> exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(4), nl.Softmax()), nl.samples.iris())
    >>> exp.train(50)
    >>> exec(nl.to_numpy(exp))
    >>> predict([[5.1, 3.5, 1.4, 0.2]]).tolist()
    ['setosa']
    """
    from nblab.sharing.exports.as_numpy import source

    text = source(trace(experiment, scaling))
    if path is not None:
        atomic.write_bytes(path, text.encode())
    return text


def _require(library: str, caller: str) -> None:
    if find_spec(library) is None:
        raise ModuleNotFoundError(
            f"{caller} needs {library}, which is not installed. Run: pip install {library}",
            name=library,
        )
