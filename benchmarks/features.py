"""Every feature's time from Python and from the command, at the usual size and at ten times it.

    python -m benchmarks.features [--rows 2000] [--seed 0] [--cpu] [word ...]

The table is drawn from the seed: numbers with gaps, text, a date and an identifier. The larger
case has ten times the rows and about ten times the weights. Each figure is the best of two calls.
Words choose the features whose names hold one. `--cpu` counts this thread's own time, for a busy
machine, and leaves out the command.
"""

import argparse
import contextlib
import copy
import subprocess
import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd

import nblab as nl


def table(rows, seed):
    random = np.random.default_rng(seed)
    numbers = random.lognormal(size=(rows, 8)) * random.uniform(1, 500, 8)
    frame = pd.DataFrame(numbers, columns=[f"measure {i}" for i in range(8)]).round(2)
    frame["kind"] = np.array(list("abc"))[np.argmax(numbers[:, :3] / numbers[:, :3].mean(0), 1)]
    frame["town"] = random.choice([f"town {i}" for i in range(12)], rows)
    frame["day"] = pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 999, rows), "D")
    frame["id"] = np.arange(rows)
    frame.loc[random.random(rows) < 0.05, "measure 5"] = np.nan
    return frame


def trained(data, *layers, epochs=10):
    exp = nl.Experiment(nl.Net(nl.Input(), *layers), data)
    exp.train(epochs)
    return exp


def command(line):
    arguments = [sys.executable, "-m", "nblab", *line.split()]
    return lambda: subprocess.run(arguments, check=True, capture_output=True)


def features(rows, units, seed):
    frame = table(rows, seed)
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet")
    data = nl.read("t.csv", target="kind")
    nl.write(frame, "t.xlsx")
    exp = trained(data, nl.Tanh(units), nl.Softmax())
    nl.save(exp, "t.nblab")
    wave = np.sin(np.arange(rows) / 7) + np.random.default_rng(seed).normal(0, 0.1, rows)
    series = trained(nl.Data(wave, target=0) | nl.Windows(10), nl.Tanh(units), nl.Linear())
    unlabelled = nl.Data(frame.iloc[:, :5], target=None)
    beliefs, som = trained(unlabelled, nl.RBM(units)), trained(unlabelled, nl.SOM((units // 8, 8)))
    seeds = nl.Population(exp, seeds=5)
    seeds.train(3)
    exercise = nl.Exercise("Tell the kinds apart.", data, accuracy=0.9, hidden_units=200)

    def edit():
        exp.net["tanh"].size += 1
        exp.step()

    def search(**how):
        return nl.Population(exp, {"learning_rate": [0.003, 0.03]}, **how).train(3)

    return {
        "read csv": lambda: nl.read("t.csv", target="kind"),
        "read xlsx": lambda: nl.read("t.xlsx", target="kind"),
        "read parquet": lambda: nl.read("t.parquet", target="kind"),
        "write csv": lambda: nl.write(frame, "out.csv"),
        "write xlsx": lambda: nl.write(frame, "out.xlsx"),
        "treatment": lambda: nl.Data(frame, target="kind").treatment(),
        "plugins": (data | nl.Log(columns="measure 0") | nl.PCA(4) | nl.Balance()).chain,
        "first epoch": lambda: trained(data.reload(), nl.Tanh(units), nl.Softmax(), epochs=1),
        "ten epochs": lambda: exp.train(10),
        "predict": lambda: exp.predict(frame),
        "predict a row": lambda: exp.predict(frame.iloc[:1]),
        "evaluate": lambda: exp.evaluate(data),
        "errors": lambda: exp.errors(data),
        "gradients": exp.gradients,
        "probe": lambda: exp.probe("tanh").average(),
        "clusters": lambda: exp.probe("tanh").clusters(3),
        "rewind": lambda: (exp.rewind(5), exp.rewind(exp.furthest)),
        "branch": lambda: exp.branch(5),
        "copy": lambda: copy.deepcopy(series),
        "save": lambda: nl.save(exp, "out.nblab"),
        "load": lambda: nl.load("t.nblab").predict(frame.head()),
        "to_code": lambda: nl.to_code(exp),
        "to_numpy": lambda: nl.to_numpy(exp),
        "to_onnx": lambda: nl.to_onnx(exp, "out.onnx"),
        "picture": lambda: nl.picture(exp, "out.png"),
        "report": lambda: nl.report(exp, "out.html"),
        "forecast": lambda: series.forecast(rows // 20),
        "sample": lambda: beliefs.sample(rows // 20),
        "reconstruct": lambda: som.reconstruct(frame),
        "baselines": lambda: nl.baselines(exp),
        "twenty seeds": lambda: search(seeds=10),
        "five folds": lambda: search(folds=5),
        "ensemble": lambda: seeds.ensemble().predict(frame),
        "doctor": lambda: repr(nl.Doctor(exp)),
        "importance": lambda: nl.importance(exp),
        "error surface": lambda: nl.picture(nl.ErrorSurface(exp), "out.png"),
        "exercise": lambda: exercise.check(exp),
        "open a Lab": lambda: nl.Lab(exp).close(),
        "open an Explorer": lambda: nl.Explorer(data).close(),
        "edit": edit,
        "nblab train": command(f"train t.csv --target kind --hidden {units} --epochs 20"),
        "nblab predict": command("predict t.nblab t.csv --output out.csv"),
        "nblab show": command("show t.nblab"),
    }


def times(given, rows, units):
    clock, found = time.thread_time if given.cpu else time.perf_counter, {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, feature in features(rows, units, given.seed).items():
            wanted = any(word in name for word in given.words or [""])
            if wanted and not (given.cpu and name.startswith("nblab")):
                took = []
                for _ in range(2):
                    start = clock()
                    feature()
                    took.append(1000 * (clock() - start))
                found[name] = min(took)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    usual, large = times(given, given.rows, 16), times(given, 10 * given.rows, 160)
    print(f"{'ms':18}{given.rows:>10,}{10 * given.rows:>10,} rows")
    for name in usual:
        print(f"{name:18}{usual[name]:10.1f}{large[name]:10.1f}")


if __name__ == "__main__":
    main()
