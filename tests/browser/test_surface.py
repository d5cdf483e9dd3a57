import re

import pytest
from playwright.sync_api import expect

CELLS = [
    """import nblab as nl
line = nl.Data([0, 1, 2, 3], [1, 3, 5, 7], scale=None)
exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), line, validation=0)
surface = nl.ErrorSurface(exp, racers=[nl.SGD(0.1), nl.Adam(0.2)], centre=(0, 0), reach=4)
surface""",
    "nl.importance(exp)",
]

# The middle of the pixels that have the first racer's colour, as shares of the canvas's sides.
ORANGE_AT = """({ lastChild: canvas }) => {
    const { data, width, height } = canvas.getContext("2d")
        .getImageData(0, 0, canvas.width, canvas.height);
    const found = [];
    for (let at = 0; at < data.length; at += 4) {
        if (data[at] === 0xe6 && data[at + 1] === 0x9f && data[at + 3] === 255) found.push(at / 4);
    }
    const mean = (of) => found.reduce((sum, pixel) => sum + of(pixel), 0) / found.length;
    return [mean((pixel) => (pixel % width) / width), mean((pixel) => pixel / width / height)];
}"""

# A race lasts four seconds, which a busy machine's test may sleep through.
NOTE_STEPS = """(race) => {
    window.stepsShown = [];
    new MutationObserver((changes) => stepsShown.push(...changes.map((c) => Number(c.oldValue))))
        .observe(race, { attributeFilter: ["data-step"], attributeOldValue: true });
}"""


@pytest.mark.full
def test_a_click_starts_a_race_and_a_slider_makes_it_diverge(lab):
    with lab.open(CELLS) as notebook:
        notebook.run_all()
        page = notebook.page
        race, chart = page.locator(".nblab-surface"), page.locator(".nblab-map")
        expect(page.get_by_role("img", name="Importance: a plot")).to_be_visible()
        expect(race).to_have_css("display", "flex")
        expect(race).to_have_attribute("data-step", "100")

        race.evaluate(NOTE_STEPS)
        box = chart.bounding_box()
        chart.click(position={"x": 0.3 * box["width"], "y": 0.25 * box["height"]})
        across, up = notebook.wait_until("surface.start")
        assert across < 0 < up
        page.wait_for_function("stepsShown.some((step) => 0 < step && step < 100)")
        page.keyboard.press("ArrowDown")
        notebook.wait_until(f"abs(surface.start[1] - {up - 0.4}) < 1e-6")

        # A racer that stands still is drawn just where the click was.
        notebook.execute(f"surface.set(racers=[nl.SGD(0)], start={(across, up)})")
        expect(race).to_have_attribute("data-step", "100")
        page.wait_for_function(
            f"(el) => Math.hypot(...({ORANGE_AT})(el).map((v, i) => v - [0.3, 0.25][i])) < 0.01",
            arg=chart.element_handle(),
        )

        page.get_by_role("slider", name="SGD").press("End")
        expect(page.get_by_text("SGD: diverged")).to_be_visible()
        assert notebook.evaluate("surface.racers[0].learning_rate") == pytest.approx(10)
        page.get_by_label("Over").select_option("random directions")
        expect(chart).to_have_attribute("aria-label", re.compile("random direction 1"))
