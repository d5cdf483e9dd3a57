"""Ten minutes of training with every view open must leave memory flat, on both sides.

    NBLAB_SOAK_SECONDS=90 pytest --full -s tests/browser/test_soak.py

The first third of the time is for warming up. Growth is that of a line through the later samples.
The nets are small, so their snapshots for rewinding, which are capped, reach that cap early.
"""

import os
import time

import numpy as np
import psutil
import pytest

SECONDS = float(os.environ.get("NBLAB_SOAK_SECONDS", "600"))
SAMPLES = 18
MOST_GROWTH = {"kernel MB": 20, "JS heap MB": 3, "DOM nodes": 150, "renderer MB": 30}

EXPERIMENTS = """
import numpy as np
import nblab as nl
from nblab.worlds import jazz

def chain(data, *layers):
    return nl.Experiment(nl.Net(nl.Input(), *layers), data)

wave = nl.Data({"level": np.sin(np.arange(400) / 5)}, target="level") | nl.Windows(8)
curve = nl.Data(np.linspace(-2, 2, 100), np.sin(np.linspace(-6, 6, 100)))
digits = nl.Text(nl.texts.sorting()[:7000], context=14)
first = chain(nl.samples.moons(noise=0.2), nl.Tanh(4), nl.Softmax())
others = [
    chain(wave, nl.Tanh(6), nl.Linear()),
    chain(nl.samples.moons(noise=0.2), nl.Perceptron()),
    chain(nl.CartPole(episodes=4, steps=100, rows=256), nl.Tanh(4), nl.Softmax()),
    chain(nl.Arm(rows=500), nl.SOM((8, 10), epochs=10**6)),
    jazz.student(jazz.licks(), sizes=[8], beats=1, hop=4),
    chain(curve, nl.Tanh(4), nl.Linear()),
    chain(digits, nl.Embedding(8), nl.Attention(2), nl.Softmax()),
]
"""

VIEWS = """
import ipywidgets
from nblab.ui.catalogue import VIEWS

lab = nl.Lab(first, views=[title for title, entry in VIEWS.items() if entry.suits(first)])
views = lab.shown
for title, entry in VIEWS.items():
    if title not in views:
        suited = [exp for exp in others if entry.suits(exp)]
        assert suited, f"The soak needs an experiment that suits the view {title}."
        views[title] = entry.make(suited[0])
views["Chart"] = nl.Chart(first, "tanh", what="weights")
for number, view in enumerate(views.values()):
    view.add_class(f"soak-{number}")
    if view not in lab.views:
        view.layout.width = "430px"

rest = [view for view in views.values() if view not in lab.views]
lab.layout.flex = "0 0 1200px"
beside = ipywidgets.Box(rest, layout={"flex_flow": "row wrap", "align_content": "flex-start"})
everything = ipywidgets.HBox([lab, beside])
"""

START = """
import threading

for exp in others:
    exp.pace = 200  # The first has a core to itself, and the page needs the other.
for exp in (first, *others):
    exp.start(10**9)

def unsettle():
    while not ending.wait(SECONDS / 12):
        first.stop()  # The doctor, the worksheet and the error surface do their work in a pause.
        ending.wait(1.5)
        for exp in (first, *others):
            exp.randomize()  # A net that has settled draws the same frame, which is never sent.
        first.start(10**9)

ending = threading.Event()
unsettling = threading.Thread(target=unsettle, daemon=True)
unsettling.start()
"""

COUNT_PAINTS = """(count) => {
    window.paints = Array(count).fill(0);
    const numberOf = (el) => el.closest("[class*='soak-']")?.className.match(/soak-(\\d+)/)[1];
    const { clearRect } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.clearRect = function (...area) {
        const number = numberOf(this.canvas);
        if (number) paints[number]++;
        return clearRect.apply(this, area);
    };
    const everything = { subtree: true, childList: true, attributes: true, characterData: true };
    for (let number = 0; number < count; number++) {
        const view = document.querySelector(`.soak-${number}`);
        new MutationObserver(() => paints[number]++).observe(view, everything);
    }
}"""

# JupyterLab fetches its tab's icon whenever the kernel turns busy or idle. The network inspector
# through which a test drives the page keeps a record of every request, and a user's page has none.
NO_FAVICONS = """document.querySelectorAll("link.favicon").forEach((link) => link.remove())"""


def resident(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


def memory_gauge(lab, notebook):
    kernel = notebook.evaluate("__import__('os').getpid()")
    page = notebook.page.context.new_cdp_session(notebook.page)
    browser = lab.browser.new_browser_cdp_session()

    def read():
        page.send("HeapProfiler.collectGarbage")
        page.send("Memory.simulatePressureNotification", {"level": "critical"})  # Empties caches.
        processes = browser.send("SystemInfo.getProcessInfo")["processInfo"]
        return {
            "kernel MB": resident(kernel),
            "JS heap MB": page.send("Runtime.getHeapUsage")["usedSize"] / 1e6,
            "DOM nodes": page.send("Memory.getDOMCounters")["nodes"],
            "renderer MB": max(resident(p["id"]) for p in processes if p["type"] == "renderer"),
        }

    return read


def growth(times, values):
    """Over the whole time, along Theil and Sen's line, which a few spikes cannot tilt."""
    earlier, later = np.triu_indices(len(times), 1)
    slopes = (values[later] - values[earlier]) / (times[later] - times[earlier])
    return np.median(slopes) * np.ptp(times)


def test_growth_sees_a_leak_but_not_a_spike():
    times = np.arange(12.0)
    assert growth(times, 100 + 2 * times + 80 * (times == 3)) == 22
    assert growth(times, 100 + 80 * (times == 11)) == 0


@pytest.mark.full
@pytest.mark.timeout(SECONDS + 600)
def test_training_with_every_view_open_leaves_memory_flat(lab, capsys):
    with lab.open(["everything"], width=2720, height=4000) as notebook:
        notebook.execute(EXPERIMENTS + VIEWS)
        notebook.run_all()
        page, titles = notebook.page, notebook.evaluate("list(views)")
        notebook.wait_until("all(view.sensor.visibility == 'visible' for view in views.values())")
        page.evaluate(COUNT_PAINTS, len(titles))
        page.evaluate(NO_FAVICONS)
        read = memory_gauge(lab, notebook)

        notebook.execute(f"SECONDS = {SECONDS}\n{START}")
        began, times, samples, paints = time.monotonic(), [], [], []
        for due in np.linspace(0, SECONDS, SAMPLES + 1)[1:]:
            page.wait_for_timeout(max(0, 1000 * (began + due - time.monotonic())))
            samples.append(read())
            times.append(time.monotonic() - began)
            paints.append(np.array(page.evaluate("paints")))
        notebook.execute("ending.set(), unsettling.join()")
        assert all(notebook.evaluate("[exp.running for exp in (first, *others)]"))
        said = "{t: v.message.value + getattr(v, 'note', '') for t, v in views.items()}"
        assert not any(notebook.evaluate(said).values()), notebook.evaluate(said)
        steps = notebook.evaluate("first.steps")
        notebook.execute("for exp in (first, *others): exp.stop()")

    warm = SAMPLES // 3 - 1
    grown, lines = {}, [f"\n{len(titles)} views, {times[-1]:.0f} s, {steps:,} steps in the Lab"]
    for name in MOST_GROWTH:
        values = np.array([sample[name] for sample in samples], float)
        grown[name] = growth(np.array(times[warm:]), values[warm:])
        lines.append(f"{name:12} grew {grown[name]:+6.1f}: " + " ".join(f"{v:.0f}" for v in values))
    late = -SAMPLES // 3
    painted = dict(zip(titles, paints[-1] - paints[late], strict=True))
    lines.append(f"Repaints in the last {times[-1] - times[late]:.0f} s:")
    lines.append(", ".join(f"{title} {count}" for title, count in painted.items()))
    with capsys.disabled():
        print(*lines, sep="\n")

    assert [title for title, count in painted.items() if not count] == []
    assert painted["Boundary"] > (times[-1] - times[late]) / 5, "a frame in five seconds, or fewer"
    assert {name: by for name, by in grown.items() if by > MOST_GROWTH[name]} == {}
