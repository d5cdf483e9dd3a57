"""What a worksheet and the perceptron cost: python -m benchmarks.worksheet"""

import time
from statistics import median

import numpy as np
from sklearn.linear_model import Perceptron

import nblab as nl
from nblab.ui import default_views
from nblab.ui.core import saved_pictures


def milliseconds(job, times=5):
    def once():
        began = time.perf_counter()
        job()
        return 1000 * (time.perf_counter() - began)

    job()
    return median(once() for _ in range(times))


def worksheet(title, exp):
    exp.step(3)
    sheet = nl.Worksheet(exp, blanks="some")
    view, last = default_views.view(sheet), sheet.blanks[-1]
    jobs = {
        "made and printed": lambda: repr(nl.Worksheet(exp)),
        "next line": lambda: (view.next(), view.refresh()),
        "wrong answer": lambda: (view.answer(last, "7"), view.refresh()),
        "picture": lambda: saved_pictures.montage_of(view).png(),
    }
    taken = ", ".join(f"{name} {milliseconds(job, 3):,.1f} ms" for name, job in jobs.items())
    print(f"{title}, {len(sheet.lines)} lines: {taken}")


def perceptron(rows):
    x = np.random.default_rng(0).normal(size=(rows, 2)).astype(np.float32)
    y = (x[:, 0] + x[:, 1] ** 2 > 1).astype(int)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Perceptron()), nl.Data(x, y), validation=0)
    ours = milliseconds(lambda: exp.train(20))
    theirs = milliseconds(lambda: Perceptron(max_iter=20, tol=None).fit(x, y))
    view = nl.PerceptronView(exp)
    frame = milliseconds(lambda: (view.next_row(), view.refresh()))
    print(
        f"Perceptron, {rows:,} rows: 20 epochs {ours:,.1f} ms (scikit-learn {theirs:,.1f} ms), "
        f"next row {frame:.1f} ms"
    )


if __name__ == "__main__":
    small = nl.Net(nl.Input(), nl.Sigmoid(2), nl.Sigmoid())
    worksheet("2-2-1, SGD", nl.Experiment(small, nl.samples.xor(), optimizer=nl.SGD()))
    largest = nl.Net(nl.Input(), nl.Tanh(7), nl.Softmax())
    worksheet("4-7-3, Adam", nl.Experiment(largest, nl.samples.iris()))
    for count in (100, 100_000):
        perceptron(count)
