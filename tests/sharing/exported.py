"""Runs an experiment's three exports, and compares them with its own answers."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd

import nblab as nl
from nblab.data.tables.cell_encoding import plain_label, seconds
from nblab.sharing.exports import readers

NASTY = [
    'say "hi"',
    "it's",
    "<script>alert(1)</script>",
    "=1+1",
    '"""\nraise SystemExit #\\',
    "é{0}",
]


def trained(net, data, **keywords):
    experiment = nl.Experiment(net, data, **keywords)
    experiment.train(2)
    experiment.add_noise(0.1)  # No bias may stay at 0, where leaving it out would not show.
    return experiment


def small(*layers):
    return nl.Net(nl.Input(), *(layers or (nl.Tanh(3), nl.Linear())))


def module_of(source):
    scope = {}
    exec(source, scope)
    return scope


def session_of(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def facts_of(session):
    return {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}


def fed(session, rows, dated=()):
    """As the manual says to."""

    def numbers(cells):
        if isinstance(cells, np.ndarray):
            return cells.astype(float)
        if cells.name in dated:
            return seconds(cells, "")
        cells = cells.dt.total_seconds() if cells.dtype.kind == "m" else cells
        return cells.to_numpy(float, na_value=np.nan)

    def column(end):
        if isinstance(rows, np.ndarray):
            return rows.astype(np.float32).reshape(len(rows), -1)
        if end.name not in rows:
            names = facts_of(session)["columns"]
            x = np.column_stack([numbers(rows[name]) for name in names])
            return x.astype(np.float32 if end.type == "tensor(float)" else float)
        cells = rows[end.name]
        if end.type == "tensor(int64)":
            return readers.tokens(cells, facts_of(session)["vocabularies"][end.name]).astype(
                np.int64
            )
        if end.type == "tensor(string)":
            return np.array(["" if pd.isna(c) else str(plain_label(c)) for c in cells], object)
        return numbers(cells)

    return session.run(None, {end.name: column(end) for end in session.get_inputs()})[0]


def assert_agree(path, experiment, rows, expected=None, *, varies=True, **options):
    preparation = experiment.prepared.preparation
    classes = bool(preparation.classes is not None or preparation.tokens.classes) and not options
    if expected is None:
        expected = np.asarray(experiment.predict(rows, probabilities=classes), float)
    if varies:
        assert np.nanstd(expected, axis=0).max() > 1e-3, "constant answers would prove little"
    nl.to_onnx(experiment, path, **options)
    predict = module_of(nl.to_numpy(experiment, **options))["predict"]
    kinds = preparation.layout.kinds
    answers = {
        "ONNX": fed(session_of(path), rows, [name for name in kinds if kinds[name] == "date"]),
        "PyTorch": nl.to_torch(experiment, **options)(rows).detach().numpy(),
        "NumPy": predict(rows, probabilities=True) if classes else predict(rows),
    }
    for name, answer in answers.items():
        assert answer.shape == expected.shape, name
        np.testing.assert_allclose(answer, expected, rtol=1e-6, atol=1e-4, err_msg=name)
    if classes:
        labels = np.asarray(experiment.predict(rows), object)
        assert predict(rows).tolist() == np.where(pd.isna(labels), None, labels).tolist()
    return path
