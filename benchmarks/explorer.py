"""How soon the explorer answers a click on a million rows by 20 columns, in a real browser.

    python -m benchmarks.explorer

A time runs from the release of the mouse button to the first frame painted after Python's answer
has been drawn. "first" is the first such click on the table, when nothing is cached for it.
"""

import statistics
import sys

from tests.browser.harness import jupyterlab

LIMIT_MS = 300
ROUNDS = 5

TABLE = """
import time, numpy as np, pandas as pd, nblab as nl
random, rows = np.random.default_rng(0), 1_000_000
frame = pd.DataFrame(random.normal(size=(rows, 15)).cumsum(axis=1)).add_prefix("n")
frame.loc[random.random(rows) < 0.05, ["n1", "n2"]] = np.nan
frame["count"] = random.poisson(30, rows)
frame["when"] = pd.date_range("2020", periods=rows, freq="min")
frame["town"] = random.choice([f"town {i}" for i in range(2000)], rows)
frame["size"] = random.choice(["small", "medium", "large"], rows)
frame["label"] = np.where(frame.n0 + random.normal(size=rows) > 0, "yes", "no")
data, Explorer = nl.Data(frame), nl.Explorer
began = time.perf_counter()
explorer = Explorer(data)
opening = time.perf_counter() - began
explorer
"""

STOPWATCH = """() => {
    const page = document.querySelector(".ex-page");
    window.answered = new Promise((done) => {
        let began;
        for (const name of ["pointerup", "change"]) {
            page.addEventListener(name, (e) => began ??= e.timeStamp, {capture: true, once: true});
        }
        const watcher = new MutationObserver(() => {
            if (page.getAttribute("aria-busy") === "true") return;
            watcher.disconnect();
            requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
        });
        watcher.observe(page, {attributeFilter: ["aria-busy"]});
    });
}"""


def clicks(notebook, turn):
    """One round of every kind of click, each on other columns than in the round before."""
    page = notebook.page

    def press(name, role="button"):
        return page.get_by_role(role, name=name, exact=True).click

    def pick(menu, column):
        return lambda: page.get_by_label(menu, exact=True).select_option(label=column)

    def brush():
        notebook.drag(page.locator(".ex-area").first, (0.1, 0.1 + turn / 50), (0.8, 0.9))

    target = ["label", "n14", "size", "count", "n13"][turn % 5]
    return [
        ("choose a target", press(f"Target: {target}")),
        ("switch an input", press(f"Input: n{3 + turn}")),
        ("change an axis", pick("Across in the first plot", ["town", "when", "n9"][turn % 3])),
        ("change the colours", pick("Colour", f"n{8 + turn}")),
        ("brush a scatter plot", brush),
        ("turn a page of rows", press("Next rows")),
        ("open correlations", press("Correlations", "tab")),
        ("open PCA", press("PCA", "tab")),
        ("brush the PCA plane", brush),
        ("switch an input under PCA", press(f"Input: n{3 + turn}")),
        ("open the series", press("Series", "tab")),
        ("brush the series", brush),
        ("open scatter plots", press("Scatter", "tab")),
        ("clear the selection", press("Clear selection")),
    ]


def main():
    times = {}
    with jupyterlab() as lab, lab.open([TABLE], height=2400) as notebook:
        notebook.run_all()
        notebook.page.wait_for_selector(".ex-area")
        print(f"Opening the table took {notebook.evaluate('opening'):.2f} s in Python.\n")
        for turn in range(ROUNDS):
            for name, click in clicks(notebook, turn):
                notebook.page.evaluate(STOPWATCH)
                click()
                times.setdefault(name, []).append(notebook.page.evaluate("answered"))
                assert notebook.evaluate("explorer.message.value") == ""
    print(f"{'click (ms)':28}{'first':>8}{'median':>8}{'worst':>8}")
    for name, taken in times.items():
        print(f"{name:28}{taken[0]:8.0f}{statistics.median(taken):8.0f}{max(taken):8.0f}")
    worst = max(map(max, times.values()))
    print(f"\nThe slowest click took {worst:.0f} ms; the limit is {LIMIT_MS}.")
    return int(worst > LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
