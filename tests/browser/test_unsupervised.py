import mido
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.full

DRAWN = "(el) => [...el.querySelectorAll('canvas')].map((canvas) => canvas.toDataURL()).join()"


def sheet(page, title):
    return page.locator(".nblab-sheet", has=page.locator(f"b:text-matches('^{title}')")).first


def run(notebook, number, name, title, epochs=30):
    """Presses Run in a Lab, and waits for its end and for another picture under `title`."""
    panel = notebook.page.locator(".nblab-lab").nth(number)
    view = sheet(notebook.page, title)
    view.scroll_into_view_if_needed()
    before = view.evaluate(DRAWN)
    panel.get_by_role("button", name="Run").click()
    notebook.wait_until(f"{name}.epoch >= {epochs} and not {name}.running")
    view.scroll_into_view_if_needed()
    changed = f"([el, before]) => ({DRAWN})(el) !== before"
    notebook.page.wait_for_function(changed, arg=[view.element_handle(), before])


def test_the_lesson_on_maps(lab, root):
    with lab.open(root / "notebooks" / "11-maps.ipynb", height=5200) as notebook:
        notebook.run_all()
        run(notebook, 0, "grid", "Map")
        run(notebook, 1, "atlas", "U-matrix")
        expect(sheet(notebook.page, "Hits")).to_contain_text("Gentoo")
        expect(
            notebook.page.locator(".nblab-message [role=alert], .nblab-note:visible")
        ).to_have_count(0)
        assert notebook.evaluate("grid.evaluate()['quantization_error']") < 0.3


def test_the_lesson_on_jazz(lab, root):
    with lab.open(root / "notebooks" / "12-belief-nets-and-jazz.ipynb", height=5200) as notebook:
        notebook.run_all()
        page = notebook.page
        run(notebook, 1, "student", "Improvisation")

        roll = sheet(page, "Improvisation")
        roll.get_by_role("button", name="Another take").click()
        expect(roll).to_contain_text("take 1")
        roll.get_by_role("button", name="Play").click()
        audio = roll.locator("audio").element_handle()
        page.wait_for_function("(audio) => audio.currentTime > 0.5", arg=audio)
        assert audio.evaluate("(audio) => audio.duration") == pytest.approx(16 * 60 / 140, abs=0.2)
        roll.get_by_role("button", name="Stop").click()
        assert audio.evaluate("(audio) => audio.paused")

        with page.expect_download() as saved:
            roll.get_by_role("button", name="Save MIDI").click()
        melody = mido.MidiFile(saved.value.path()).tracks[0]
        expected = notebook.evaluate("[n.pitch for n in jazz.improvise(student, seed=1).notes]")
        assert [message.note for message in melody if message.type == "note_on"] == expected

        roll.get_by_label("Chords").fill("H7 |")
        roll.get_by_label("Chords").press("Enter")
        expect(page.get_by_role("alert").filter(has_text="not a chord")).to_be_visible()
