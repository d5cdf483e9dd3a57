"""What watching costs: a Lab at full pace in real JupyterLab, beside the same net unwatched.

    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python -m benchmarks.panel [case ...]

A case is a workload in a Lab as it opens; or "views", the spiral with every view that suits it
open and in sight, and a chart; or "hidden", that same Lab scrolled out of sight.

Browser, server and kernel share the machine. Bare and watched runs take turns, and each figure is
the median of the rounds, with the quartiles of the share kept and the worst round for Stop.
The watched experiment also has LinearAnnealing attached. Frames are the browser's animation frames
in which the curve had changed, and the times that the net and the boundary were painted.
"""

import statistics
import sys

import numpy as np
from playwright.sync_api import expect

from benchmarks.peers import MOMENTUM, RATE, WORKLOADS
from tests.browser.harness import jupyterlab

ROUNDS = 15  # A shared host changes speed from one second to the next.
SETTLE_MS, MEASURE_MS = 300, 1200
IDLE_MS = 3000  # After a Stop, the doctor and the pictures do work that would slow the bare run.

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
    const canvas = (name) => document.querySelector(`.nblab-lab [aria-label^="${name}"] > canvas`);
    const canvases = [canvas("The net"), canvas("Boundary") ?? canvas("Fitted surface")];
    const [painted, pens] = [[0, 0], CanvasRenderingContext2D.prototype];
    const clear = pens.clearRect;
    pens.clearRect = function (...box) {
        painted[canvases.indexOf(this.canvas)]++;
        clear.apply(this, box);
    };
    await new Promise((done) => setTimeout(done, ms));
    pens.clearRect = clear;
    watcher.disconnect();
    return [frames, ...painted].map((count) => 1000 * count / (performance.now() - start));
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


EVERY_VIEW = """
import time
import nblab as nl
from nblab.ui.catalogue import VIEWS

def make():
    net = nl.Net(nl.Input(), nl.Tanh(8), nl.Tanh(8), nl.Tanh(8), nl.Softmax())
    return nl.Experiment(net, nl.samples.spirals(), batch_size=16)

bare, watched = make(), make()
watched.use(nl.LinearAnnealing(learning_rate=(0.01, 0.001), epochs=100_000))
lab = nl.Lab(watched, epochs=10_000_000, pace=None, views=list(VIEWS))
lab.add_controls(nl.Chart(watched, "tanh2", what="mean outputs"))
lab
"""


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


def one_round(notebook, hidden):
    page, panel = notebook.page, notebook.page.locator(".nblab-lab")
    page.wait_for_timeout(IDLE_MS)
    notebook.execute("bare.start(10_000_000)")
    bare, _ = speed(notebook, "bare", lambda: page.wait_for_timeout(MEASURE_MS))
    notebook.execute("bare.stop()")
    panel.get_by_role("button", name="Continue").click()
    if hidden:
        panel.evaluate("el => el.style.marginTop = '9000px'")
        notebook.wait_until("all(view.sensor.visibility == 'hidden' for view in lab.views)")
    watched, frames = speed(notebook, "watched", lambda: page.evaluate(COUNT_FRAMES, MEASURE_MS))
    if hidden:
        panel.evaluate("el => el.style.marginTop = ''")
    stop = panel.get_by_title("Stop after this step.")
    expect(stop).to_be_enabled()
    return bare, watched, watched / bare, *frames, stop.evaluate(TIME_STOP)


def main(names):
    print(
        "case    bare steps/s   watched  kept (quartiles)"
        "  frames/s: curve   net  boundary  Stop ms (worst)"
    )
    with jupyterlab() as lab:
        for name in names:
            source, height = EVERY_VIEW, 3200
            if name in WORKLOADS:
                np.savez(lab.folder / f"{name}.npz", *WORKLOADS[name].data())
                source, height = cell(name), 1400
            with lab.open([source], height=height) as notebook:
                notebook.run_all()
                notebook.page.locator(".nblab-lab .bqplot .axis").first.wait_for()
                rounds = [one_round(notebook, name == "hidden") for _ in range(ROUNDS)]
            medians = map(statistics.median, zip(*rounds, strict=True))
            bare, watched, kept, curve, net, field, stop = medians
            worst = max(each[-1] for each in rounds)
            low, _, high = statistics.quantiles(each[2] for each in rounds)
            print(
                f"{name:7} {bare:12,.0f} {watched:9,.0f}  {kept:4.0%} ({low:4.0%} {high:4.0%})"
                f" {curve:16.1f} {net:5.1f} {field:9.1f}  {stop:7.0f} ({worst:.0f})"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["spiral", "table", "views", "hidden"])
