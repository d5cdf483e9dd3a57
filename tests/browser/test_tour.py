import re

from playwright.sync_api import expect

# Anything wider than its panel, and any label or button whose text does not fit.
CLIPPED = """() => [...document.querySelectorAll(".nblab :is(label, button, canvas, input, b)")]
    .filter((el) => el.getClientRects().length && !el.closest(".bqplot"))
    .filter((el) => el.scrollWidth > el.clientWidth + 1 || el.getBoundingClientRect().right >
        el.closest(".jp-OutputArea").getBoundingClientRect().right)
    .map((el) => el.outerHTML)"""


def points_of(curve):
    return (curve.get_attribute("d") or "").count(",")


def test_a_newcomer_runs_the_tour_and_the_net_learns_the_penguins(lab, root):
    with lab.open(root / "notebooks" / "00-tour.ipynb", height=3000) as notebook:
        notebook.run_all()
        page = notebook.page
        panel = page.locator(".nblab-lab").first
        expect(panel).to_contain_text("Not trained yet")
        assert notebook.evaluate("exp.steps") == 0

        # However slow this machine is, the run is still going when Stop is pressed.
        panel.get_by_label("Epochs").fill("100000")
        panel.get_by_label("Epochs").press("Enter")
        panel.get_by_role("button", name="Run").click()
        curve = panel.locator(".bqplot path.line[d]").first
        expect(curve).to_have_attribute("d", re.compile(r"(,[^,]*){5}"))
        early = points_of(curve)
        expect(curve).to_have_attribute("d", re.compile(rf"(,[^,]*){{{min(early + 10, 250)}}}"))

        notebook.drag(panel.get_by_role("slider", name="Learning rate"), (0.5, 0.5), (2.5, 0.5))
        expect(panel.locator(".bqplot")).to_contain_text("learning rate")
        moved_at = notebook.evaluate("exp.epoch")
        notebook.wait_until(f"exp.running and exp.epoch > {moved_at} + 50")
        panel.get_by_role("button", name="Stop").click()
        expect(panel).to_contain_text("Stopped in epoch")

        assert notebook.evaluate("exp.latest['learning_rate']") > 0.012
        shown = re.search(r"Validation accuracy\s*([\d.]+)%", panel.inner_text())
        assert float(shown[1]) >= 97
        assert notebook.evaluate("exp.evaluate()['accuracy']") >= 0.97

        for theme, width in [("dark", 800), ("light", 1050), ("light", 1600)]:
            notebook.theme(theme)
            notebook.resize(width)
            page.wait_for_function(f"() => !({CLIPPED})().length")
