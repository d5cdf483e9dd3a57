import pytest
from playwright.sync_api import expect


@pytest.mark.full
def test_a_lesson_is_read_then_run_then_solved(lab, root):
    with lab.open(root / "notebooks" / "02-xor.ipynb", height=3600) as notebook:
        page = notebook.page
        verdict, pictures = (
            page.locator(".nblab-verdict"),
            page.locator(".jp-RenderedImage:visible"),
        )
        expect(verdict).to_contain_text("Not yet")
        expect(verdict).to_have_css("border-left-width", "4px")  # Though it is not yet trusted.
        expect(pictures).to_have_count(2)
        hints = page.get_by_text("Run the cells down to here").filter(visible=True)
        expect(hints).to_have_count(2)

        notebook.run_all()
        expect(page.locator(".nblab-lab")).to_be_visible()
        expect(pictures).to_have_count(0)
        expect(hints).to_have_count(0)

        page.locator(".jp-CodeCell .cm-content").last.click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text((root / "answers" / "02-xor.py").read_text())
        page.keyboard.press("Shift+Enter")
        expect(verdict).to_contain_text("Passed")
