"""What watching costs: a Lab at full pace in real JupyterLab, beside the same net unwatched.

    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python -m benchmarks.panel [workload ...]

Browser, server and kernel share the machine. Bare and watched runs take turns, and each figure is
the median of the rounds; for Stop the worst round is given too. The watched experiment also has
LinearAnnealing attached. Frames are the browser's animation frames in which the curve had changed.
"""

import statistics
import sys

import numpy as np

from benchmarks.peers import MOMENTUM, RATE, WORKLOADS
from tests.browser.harness import jupyterlab

ROUNDS = 5
SETTLE_MS, MEASURE_MS = 500, 2000

COUNT_FRAMES = """async (ms) => {
    const curve = () => [...document.querySelectorAll(".nblab-lab path.line")]
        .map((path) => path.getAttribute("d")).join();
    const start = performance.now();
    let [frames, last] = [0, curve()];
    const watcher = new MutationObserver(() => requestAnimationFrame(() => {
        const now = curve();
        frames += now !== last;
        last = now;
    }));
    watcher.observe(document.querySelector(".nblab-lab .bqplot"), {
        subtree: true, attributeFilter: ["d"],
    });
    await new Promise((done) => setTimeout(done, ms));
    watcher.disconnect();
    return 1000 * frames / (performance.now() - start);
}"""

TIME_STOP = """(stop) => new Promise((done) => {
    const start = performance.now();
    new MutationObserver((_, watcher) => {
        if (!stop.disabled) return;
        watcher.disconnect();
        requestAnimationFrame(() => done(performance.now() - start));
    }).observe(stop, {attributeFilter: ["disabled"]});
    stop.click();
})"""


def cell(name):
    """Source that makes `bare` and `watched`, and shows a Lab on the second."""
    w = WORKLOADS[name]
    kinds = {"tanh": "Tanh", "relu": "ReLU", "sigmoid": "Sigmoid", "softmax": "Softmax"}
    layers = [f"nl.{kinds[w.hidden]}({size})" for size in w.sizes[1:-1]]
    layers.append(f"nl.{kinds[w.output]}({w.sizes[-1]})")
    rate = RATE[w.optimizer]
    optimizer = f"nl.Adam({rate})" if w.optimizer == "adam" else f"nl.SGD({rate}, {MOMENTUM})"
    return f"""
import time
import numpy as np
import nblab as nl

def make():
    return nl.Experiment(
        nl.Net(nl.Input(), {", ".join(layers)}),
        nl.Data(*np.load("{name}.npz").values(), scale=None),
        optimizer={optimizer}, batch_size={w.batch}, validation=0, shuffle=False,
    )

bare, watched = make(), make()
watched.use(nl.LinearAnnealing(learning_rate=({rate}, {rate / 10}), epochs=100_000))
nl.Lab(watched, epochs=10_000_000, pace=None)
"""


def speed(notebook, name, meanwhile):
    """Steps a second of the running experiment `name`, and the result of `meanwhile()`."""
    notebook.page.wait_for_timeout(SETTLE_MS)
    steps, start = notebook.evaluate(f"{name}.steps, time.perf_counter()")
    result = meanwhile()
    later, end = notebook.evaluate(f"{name}.steps, time.perf_counter()")
    return (later - steps) / (end - start), result


def one_round(notebook):
    page = notebook.page
    notebook.execute("bare.start(10_000_000)")
    bare, _ = speed(notebook, "bare", lambda: page.wait_for_timeout(MEASURE_MS))
    notebook.execute("bare.stop()")
    page.get_by_role("button", name="Continue").click()
    watched, frames = speed(notebook, "watched", lambda: page.evaluate(COUNT_FRAMES, MEASURE_MS))
    stop_ms = page.get_by_role("button", name="Stop").evaluate(TIME_STOP)
    return bare, watched, watched / bare, frames, stop_ms


def main(names):
    print("workload  bare steps/s  watched steps/s  kept  frames/s  Stop ms (worst)")
    with jupyterlab() as lab:
        for name in names:
            np.savez(lab.folder / f"{name}.npz", *WORKLOADS[name].data())
            with lab.open([cell(name)]) as notebook:
                notebook.run_all()
                notebook.page.locator(".nblab-lab .bqplot .axis").first.wait_for()
                rounds = [one_round(notebook) for _ in range(ROUNDS)]
            bare, watched, kept, frames, stop = map(statistics.median, zip(*rounds, strict=True))
            worst = max(measured[-1] for measured in rounds)
            print(
                f"{name:8}  {bare:12,.0f}  {watched:15,.0f}  {kept:4.0%}  {frames:8.1f}"
                f"  {stop:7.0f} ({worst:.0f})"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["spiral", "table"])
