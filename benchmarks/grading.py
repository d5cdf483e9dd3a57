"""The time that a verdict and a class's marks take."""

import shutil
import tempfile
import time
from pathlib import Path

import nblab as nl


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def main():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(6), nl.Softmax()), nl.samples.moons())
    exp.train(200)
    for rows, students in ((400, 30), (4000, 300)):
        exercise = nl.Exercise("", nl.samples.moons(rows, seed=1), error="5%", hidden_units=6)
        print(f"a verdict on {rows:,} rows: {seconds(exercise.check, exp) * 1000:.1f} ms")
        with tempfile.TemporaryDirectory() as folder:
            nl.save(exp, first := Path(folder, "0.nblab"))
            for student in range(1, students):
                shutil.copy(first, first.with_stem(str(student)))
            print(f"marks for {students} files: {seconds(exercise.grade, folder):.2f} s")


if __name__ == "__main__":
    main()
