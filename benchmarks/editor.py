"""How the editor keeps up: dragging among 100 blocks, and the time until a gesture shows.

    env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE python -m benchmarks.editor

Browser, server and kernel share the machine. A drag moves the pointer once in every animation
frame. A gesture is timed in the page, from the key to the frame after Python's answer is drawn.
"""

import statistics

from tests.browser.editing import Hands
from tests.browser.harness import jupyterlab

ROUNDS = 7
CELL = """import nblab as nl
net = nl.Net(nl.Input(), *(nl.Tanh(8) for _ in range({hidden})), nl.Softmax())
exp = nl.Experiment(net, nl.samples.spirals())
nl.Lab(exp, epochs=10**9, pace=None, views={views})"""

DRAG = """async ([block, ms]) => {
    const {x, y} = block.querySelector(".ed-title").getBoundingClientRect();
    const send = (type, turn) => block.dispatchEvent(new PointerEvent(type, {
        bubbles: true, clientX: x + 60 * Math.sin(turn), clientY: y + 40 * (1 - Math.cos(turn)),
    }));
    const [start, places] = [performance.now(), new Set()];
    let frames = 0;
    send("pointerdown", 0);
    while (performance.now() - start < ms) {
        send("pointermove", ++frames / 5);
        places.add(block.getAttribute("transform"));
        await new Promise(requestAnimationFrame);
    }
    const rate = 1000 * frames / (performance.now() - start);
    send("pointerup", 0);
    if (places.size < 4) throw new Error("The block did not move.");
    return rate;
}"""

PRESS = """([canvas, key]) => new Promise((done, fail) => {
    const editor = canvas.closest(".ed-editor");
    const [start, before] = [performance.now(), canvas.innerHTML];
    new MutationObserver((_, watcher) => {
        if (editor.getAttribute("aria-busy") === "true") return;
        watcher.disconnect();
        requestAnimationFrame(() => {
            const took = performance.now() - start;
            canvas.innerHTML === before ? fail(new Error("Nothing changed.")) : done(took);
        });
    }).observe(editor, {attributeFilter: ["aria-busy"]});
    canvas.dispatchEvent(new KeyboardEvent("keydown", {bubbles: true, ...key}));
})"""

GESTURES = {
    "resize": {"key": "+"},
    "duplicate": {"key": "d", "ctrlKey": True},
    "undo": {"key": "z", "ctrlKey": True},
}


def gestures(hands):
    """The median and the worst time of each gesture, in milliseconds."""
    times = {name: [] for name in GESTURES}
    canvas = hands.canvas.element_handle()
    for _ in range(ROUNDS):
        hands.click("layer:tanh")
        for name, key in GESTURES.items():
            times[name].append(hands.page.evaluate(PRESS, [canvas, key]))
            hands.page.wait_for_timeout(150)
    return ", ".join(f"{n} {statistics.median(t):.0f} ({max(t):.0f})" for n, t in times.items())


def drag(hands):
    rate = hands.page.evaluate(DRAG, [hands.block("layer:tanh").element_handle(), 2000])
    hands.settle()
    return f"{rate:.0f} frames/s"


def main():
    print("Gestures are in ms: median (worst).")
    with jupyterlab() as lab:
        with lab.open([CELL.format(hidden=3, views=None)], height=1800) as notebook:
            notebook.run_all()
            hands = Hands(notebook)
            print(f"5 layers, at rest:   {gestures(hands)}")
            hands.lab.get_by_role("button", name="Run").click()
            print(f"5 layers, in a run:  {gestures(hands)}")
        with lab.open([CELL.format(hidden=98, views=["Error"])], height=1800) as notebook:
            notebook.run_all()
            hands = Hands(notebook)
            print(f"100 layers, at rest: {gestures(hands)}")
            print(f"100 layers, dragging one: {drag(hands)}")
            hands.canvas.focus()
            hands.press("Control+a")
            print(f"100 layers, dragging all: {drag(hands)}")


if __name__ == "__main__":
    main()
