"""Saves the files that every later release must open, with what this release makes of them.

Run it once for each released format, with that release first on the path:

    python -P tests/sharing/released/make.py tests/sharing/released/version-N.zip

It imports nothing from the tests, so that it can be run against an older checkout.
"""

import datetime as dt
import decimal
import json
import math
import os
import sys
import tempfile
import warnings
import zipfile
from collections import deque
from pathlib import Path

import numpy as np
import pandas as pd

import nblab as nl
from nblab.worlds import rain


def table(rows=60, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.uniform(5, 50, (2, rows)).round(2)
    return pd.DataFrame(
        {
            "a": a,
            "b": np.where(np.arange(rows) == 7, np.nan, b),
            "colour": random.choice(["red", "green", "blue"], rows),
            "kind": np.where(a + random.normal(0, 5, rows) > 27, "up", "down"),
            "y": (3 * a + b + random.normal(0, 5, rows)).round(2),
        }
    )


def numbers(frame=None, **options):
    frame = table() if frame is None else frame
    return nl.Data(frame.drop(columns="kind"), target="y", **options)


def classes(frame=None, **options):
    frame = table() if frame is None else frame
    return nl.Data(frame.drop(columns="y"), target="kind", **options)


def arrays(rows=60):
    x = np.random.default_rng(1).normal(size=(rows, 3))
    return x, np.sin(x[:, 0]) + x[:, 1]


def wave(rows=80, freq="MS"):
    days = pd.date_range("2010-01-01", periods=rows, freq=freq)
    return pd.DataFrame({"day": days, "y": (100 + 20 * np.sin(np.arange(rows) / 2)).round(2)})


def shops(*, dated=True):
    parts = [wave(40, "D").assign(shop=name) for name in ("north", "south", "east")]
    frame = pd.concat(parts, ignore_index=True)
    frame["y"] *= np.repeat([1, 10, 0.1], 40)
    return frame if dated else frame.drop(columns="day")


def run(data, *layers, epochs=4, **settings):
    layers = layers or (nl.Tanh(3), nl.Softmax() if "kind" in data.targets else nl.Linear())
    exp = nl.Experiment(nl.Net(nl.Input(), *layers), data, **{"batch_size": 16} | settings)
    exp.train(epochs)
    return exp


def splits():
    yield "none", run(numbers(table(30)))
    yield "random", run(numbers(), validation=0.3, seed=3)
    yield "stratified", run(classes(), data_seed=5)
    yield "fold", run(classes(), validation=nl.Fold(1, of=3))
    yield "own-rows", run(classes(), validation=classes(table(20, 1)), test=classes(table(20, 2)))
    yield "learned-rows", run(classes(), validation=classes(table()[:30]), test=classes())
    dotted = table(20, 1).assign(kind=lambda rows: rows["kind"] + ".")
    yield "validation-class", run(classes(), validation=classes(dotted))
    yield "copies", run(numbers(pd.concat([table(), table()[:20]], ignore_index=True)))
    yield "identifier", run(numbers(table(90).assign(invoice_no=np.arange(90) // 2)))
    yield "filter", run(numbers(table(90)) | nl.Filter(columns="a", low=15))
    yield "gaps", run(numbers(table(70).assign(y=lambda rows: rows["y"].where(rows.index % 9 > 0))))
    dated = table().sort_values("kind", ignore_index=True).assign(day=wave(60, "D")["day"])
    yield "calendar", run(classes(dated), validation=0.25)
    yield "calendar-fold", run(numbers(dated), validation=nl.Fold(0, of=2))
    series = nl.Data(wave(), target="y") | nl.Windows(4)
    yield "series", run(series)
    yield "series-fold", run(series, validation=nl.Fold(1, of=3))
    yield "newest-first", run(nl.Data(wave()[::-1].set_index("day"), target="y") | nl.Windows(3))
    holes = wave().drop([11, 30, 31, 70])
    yield "absent-dates", run(nl.Data(holes, target="y") | nl.Difference() | nl.Windows(4))
    years = wave().assign(day=np.arange(2020, 1940, -1)).rename(columns={"day": "year"})
    yield "years", run(nl.Data(years, target="y") | nl.Windows(3))
    for name, frame in (("dated-sequences", shops()), ("sequences", shops(dated=False))):
        yield name, run(nl.Data(frame, target="y", sequences="shop") | nl.Windows(3))
    by_day = shops().sort_values("day", kind="stable")
    yield "shops-as-one", run(nl.Data(by_day, target="y") | nl.Windows(3))
    yield "memory", run(nl.Data(*arrays(), sequences=10), nl.GRU(3), nl.Linear())
    resorted = run(classes())
    resorted.data = classes(table().sort_values("a"))
    resorted.train(2)
    resorted.validation = 0.4
    resorted.train(2)
    yield "resorted", resorted
    switch = nl.Switch(first=numbers(), second=numbers(table(70, 4)))
    flipped = run(switch, nl.Tanh(3), nl.Linear())
    switch.select("second")
    flipped.train(2)
    yield "switch", flipped
    search = nl.Population(run(classes(), epochs=0), {"hidden": [2, 3]}, folds=3)
    search.train(3)
    yield "winner", search.best


def columns():
    towns = table(480).assign(colour=[f"town {n % 80}" for n in range(480)])
    yield "towns", run(numbers(towns))
    essays = table(90).assign(colour=[f"essay {n}" for n in range(90)])
    yield "essays", run(numbers(essays, inputs=["a", "colour"]))
    worded = table(8).astype({"a": object})
    worded.loc[3, "a"] = "unknown"
    yield "word", run(numbers(worded))
    x, y = arrays()
    yield "arrays", run(nl.Data(x, np.eye(2)[(y > 0).astype(int)]), nl.Softmax())
    yield "named-arrays", run(nl.Data({"left": x.reshape(60, 1, 3), "age": y**2}, y))
    yield "sample", run(nl.samples.moons(60, seed=2).choose(inputs=["x"]), nl.Softmax())
    table().to_csv("table.csv", sep=";", decimal=",", index=False)
    yield "file", run(nl.read("table.csv", target="y", missing=[-1], rows=range(1, 58)))
    yield "file-slice", run(nl.read("table.csv", target="y", inputs=slice(0, 2)))
    steps = np.arange(60)
    odd = table().assign(
        zoned=pd.date_range("2020-03-01", periods=60, freq="7h", tz="Europe/Warsaw"),
        month=pd.period_range("2001-01", periods=60, freq="M"),
        band=pd.cut(steps, 3),
        date=[dt.date(2020, 1, 1 + n % 9) for n in steps],
        time=[dt.time(n % 3) for n in steps],
        money=[decimal.Decimal(int(n)) / 4 for n in steps],
        wait=pd.to_timedelta(steps, "min"),
        count=pd.array([None, *steps[1:]], "Int64"),
    )
    yield "cell-types", run(numbers(odd.set_index([steps // 2, steps % 2])))


def plugins():
    for plugin in (
        *(nl.Normalizer(-1, 1), nl.Standardize(together=True), nl.CenterOnZero(), nl.Log()),
        *(nl.Windows(3, ahead=2), nl.Difference(2), nl.MovingAverage(4), nl.Impute("median")),
        *(nl.TurningPoints(20, columns="a"), nl.OneHot(2), nl.Dates(), nl.Select(["a", "colour"])),
        *(nl.Balance(columns="colour"), nl.Noise(), nl.PCA(2), nl.Features(["a", "a*b"])),
        nl.Apply(np.sqrt, np.square),
    ):
        yield type(plugin).__name__, run(numbers(table().assign(day=wave()["day"])) | plugin)


def blocks():
    x, y = arrays()
    plain, pictures = nl.Data(x, y), nl.Data(np.random.default_rng(0).random((60, 5, 5)), y)
    activations = nl.Sigmoid, nl.ReLU, nl.LeakyReLU, nl.Softsign, nl.Sine, nl.Logarithmic
    yield "activations", run(plain, *(kind(3) for kind in activations), nl.Linear())
    glue = nl.Scale(2), nl.Clip(), nl.Jitter(), nl.Bumps(3), nl.Dropout(), nl.Concat()
    yield "glue", run(plain, nl.RadialBasis(3), *glue, nl.Linear(), optimizer=nl.RMSProp())
    seeing = nl.Convolution(2, 2), nl.MaxPool(), nl.AveragePool(), nl.Flatten(), nl.Linear()
    yield "images", run(pictures, *seeing, loss=nl.AbsoluteError())
    yield "two-classes", run(classes(), nl.Sigmoid(), loss=nl.BinaryCrossEntropy())
    yield "rprop", run(classes(), optimizer=nl.RProp(), loss=nl.CrossEntropy(), batch_size=None)
    yield "perceptron", run(classes(), nl.Perceptron(), loss=nl.PerceptronRule())
    for learner in (nl.SOM((3, 2)), nl.RBM(3), nl.Sanger(2)):
        yield type(learner).__name__, run(nl.Data(x), learner)
    timed = run(plain, nl.Tanh(3), nl.Delay(taps=2), nl.Linear(), epochs=0, loss=nl.SquaredError())
    timed.net.connect("tanh", timed.net.add(nl.Context()))
    timed.net.connect("context", "tanh")
    timed.net.connect("input", "tanh", nl.Delayed(2, name="filter"))
    timed.train(3)
    timed.step(2)
    yield "timed", timed
    yield "nested", run(plain, nl.Nested(run(plain)), nl.Linear(), optimizer=nl.SGD(0.01, 0.5))
    yield "cart-pole", run(nl.CartPole(episodes=2, rows=64), nl.Softmax(), epochs=2)
    yield "gym", run(nl.Gym("CartPole-v1", episodes=2, rows=64), nl.Softmax(), epochs=2)
    yield "arm", run(nl.Arm(rows=100), nl.SOM((2, 3)), epochs=2)


def changes():
    exp = run(numbers() | nl.Log(columns="y"), optimizer=nl.Adam(0.05), epochs=1)
    exp.name, exp.net.drawing["places"] = "eventful", {"tanh": [10, 20.5]}
    exp.use(nl.LinearAnnealing((0.05, 0.005), epochs=8))
    exp.use(nl.CosineAnnealing(momentum=(0.5, 0.9), epochs=6))
    for monitor in (nl.StepAnnealing(), nl.DynamicAnnealing(), nl.StopAtError()):
        exp.use(monitor)
    exp.use(nl.Checkpoint(None))
    exp.probe("tanh").record()
    exp.step(4)
    exp.net["tanh"].size = 4
    exp.net.connect("input", "linear")
    exp.net.disconnect("input", "linear")
    exp.net.replace("tanh", nl.ReLU(4, name="tanh"))
    exp.net.remove(exp.net.add(nl.Tanh(2)))
    exp.net.outputs = ["linear"]
    exp.randomize()
    exp.add_noise(0.01)
    exp.weights["linear bias"] = [0.1]
    exp.remove(exp.plugins[2])
    exp.step(4)
    exp.first_row()
    exp.reload()
    exp.step(7)
    yield "eventful", exp
    stopped = run(classes(), optimizer=nl.Adam(0.5), epochs=0)
    stopped.use(nl.EarlyStopping(3))
    stopped.train(200)
    yield "stopped", stopped

    class Bent(nl.Layer):
        def value(self, x):
            return x if x > 0 else math.exp(x) - 1

    class Diary(nl.Monitor):
        def attached(self, exp):
            self.values = [
                *(np.float32(0.1), math.inf, {1, 2}, {3: "three"}, deque([1], 4), Path("a/b")),
                *(pd.Timestamp("2020-01-02"), dt.datetime(2020, 1, 2, 3), pd.Timedelta("1h")),
                *(pd.Series([1, 2], name="s"), np.array([1, "a"], object)),
            ]

    own = run(numbers() | nl.Filter(lambda rows: rows.a > 6), Bent(3), nl.Linear(), epochs=0)
    own.use(Diary())

    @own.macro(every=2)
    def slower(exp):
        exp.learning_rate *= 0.9 if own.epoch else 1  # Code may name its own experiment.

    own.train(4)
    yield "own-code", own


def found_in(exp):
    """What a release must find again. The tests call this too."""
    found = {
        "weights": {name: array.tolist() for name, array in exp.weights.items()},
        "history": exp.history.reset_index().to_numpy().tolist(),
        "net": repr(exp.net),
        "scores": {"usual": dict(exp.evaluate())},
    }
    data = getattr(exp.data, "current", exp.data)
    if isinstance(data, nl.Data):
        held = exp.prepared.validation
        found["trained"] = exp.prepared.train.index.tolist()
        found["held_out"] = [] if held is None else held.index.tolist()
        found["predicted"] = np.asarray(exp.predict(data)).tolist()
        found["scores"]["train"] = dict(exp.evaluate("train"))
    if exp.test is not None:
        found["scores"]["test"] = dict(exp.evaluate("test"))
    exp.train(2)
    found["later_history"] = exp.history.reset_index().to_numpy().tolist()
    return found


def stream():
    return nl.Stream(*arrays(200))


def search(folder):
    exp = run(classes() | nl.Impute("median") | nl.OneHot(5), epochs=0)
    return nl.Population(exp, {"hidden": [2, 3]}, folds=2, folder=folder)


def search_in_a_world(folder):
    exp = run(nl.CartPole(episodes=2, rows=64), nl.Softmax(), epochs=0)
    return nl.Population(exp, seeds=2, folder=folder)


def save_everything():
    expected = {}
    for group in (splits, columns, plugins, blocks, changes):
        for name, exp in group():
            nl.save(exp, file := f"{group.__name__}-{name}.nblab", data="always")
            expected[file] = found_in(exp)
    for name, data in (("table", classes()), ("stream", stream())):
        nl.save(run(data), file := f"without-{name}.nblab", data=False)
        expected[file] = found_in(nl.load(file, data=data))
    half_built = run(numbers())
    half_built.net.disconnect("tanh", "linear")
    nl.save(half_built, "half-built.nblab")
    nl.save(nl.Net(nl.Input(2), nl.Tanh(3), nl.Softmax(2)), "net.nblab")
    for part in (rain.Lookout(), rain.GapNormalizer(), nl.Direct(), nl.Distance(), nl.Full()):
        nl.save(part, f"part-{type(part).__name__}.nblab")
    for make in (search, search_in_a_world):
        (searched := make(make.__name__)).train(3)
        expected[make.__name__] = searched.results[searched.score].tolist()
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    bundle = Path(sys.argv[1]).absolute()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        save_everything()
        with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED) as packed:
            for each in sorted(Path().rglob("*.*")):
                packed.write(each)
