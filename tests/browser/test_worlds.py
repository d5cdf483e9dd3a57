"""The lesson on worlds, played as a student would."""

import re

import pytest
from playwright.sync_api import expect

IS_PAINTED = """({ lastChild: canvas }) => canvas.width && canvas.getContext("2d")
    .getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"""


@pytest.mark.full
def test_the_pole_is_balanced_and_the_arm_follows_a_click(lab, pytestconfig, tmp_path):
    lesson = pytestconfig.rootpath / "notebooks" / "13-control.ipynb"
    with lab.open(lesson, height=3000) as notebook:
        notebook.run_all()
        page = notebook.page
        pole = page.get_by_role("img", name="World: an animation").first
        expect(pole).to_have_attribute("data-steps", re.compile(r"^\d\d?$"))
        page.locator(".nblab-lab").get_by_role("button", name="Run").click()
        notebook.wait_until("exp.epoch == 60 and not exp.running")
        expect(pole).to_have_attribute("data-steps", "500")
        expect(pole).to_have_attribute("data-step", re.compile(r"^[1-4]\d\d$"))

        table = page.get_by_role("img", name="Arm: an animation")
        table.scroll_into_view_if_needed()
        box = table.bounding_box()
        axes = notebook.evaluate("view.plot.scene()['axes']")
        (left, right), (bottom, top) = ((axis["low"], axis["high"]) for axis in axes)
        unit = min(box["width"] / (right - left), box["height"] / (top - bottom))
        x = box["width"] / 2 + (-0.8 - (left + right) / 2) * unit
        table.click(position={"x": x, "y": box["height"] / 2 - (0.2 - (bottom + top) / 2) * unit})
        expect(page.get_by_text("Reached the target.")).to_be_visible()
        expect(table).to_have_attribute("data-step", str(notebook.evaluate("len(view.last.path)")))
        assert notebook.evaluate("view.last.path[-1, 4:]") == pytest.approx([-0.8, 0.2], abs=0.02)
        for theme in ("light", "dark"):
            notebook.theme(theme)
            for stage in (pole, table):
                page.wait_for_function(IS_PAINTED, arg=stage.element_handle())
            notebook.screenshot(tmp_path / f"{theme}.png")
