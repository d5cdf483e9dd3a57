from playwright.sync_api import expect

from tests.browser.harness import wait_for
from tests.browser.test_views import CLIPPED

LINES = "all => all.map(e => e.offsetHeight / parseFloat(getComputedStyle(e).fontSize))"
CELLS = [
    """import nblab as nl
net = nl.Net(nl.Input(), nl.Sigmoid(2), nl.Sigmoid())
data = nl.Data({"<b>a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}, target="y")
exp = nl.Experiment(net, data, optimizer=nl.SGD(0.5))
sheet = nl.Worksheet(exp, row=3, blanks=["delta5", "delta3"])
sheet""",
    """one = nl.Experiment(nl.Net(nl.Input(), nl.Perceptron()), nl.samples.xor())
nl.PerceptronView(one)""",
]


def test_a_worksheet_and_a_perceptron_by_mouse_and_keyboard(lab):
    with lab.open(CELLS) as notebook:
        notebook.run_all()
        page = notebook.page
        net = page.locator(".nblab-worksheet svg")
        expect(net).to_contain_text("<b>a")
        halves = page.locator(".nblab-over > span")
        wait_for(lambda: max(halves.evaluate_all(LINES), default=2) < 2, "fractions on one line")
        page.get_by_role("button", name="Next line").click()
        expect(page.locator(".line[aria-current]")).to_have_attribute("data-name", "z3")
        expect(net.locator(".wire.lit")).to_have_count(2)
        page.locator('.line[data-name="a4"]').click()
        notebook.wait_until("sheet.at == 'a4'")
        page.keyboard.press("ArrowDown")
        notebook.wait_until("sheet.at == 'z5'")
        expect(net.locator(".tag.own")).to_contain_text("z5 = ")

        forgotten, right = notebook.evaluate("[sheet[n].shown for n in ('da5', 'delta5')]")
        gradient = page.locator('.line[data-name="db5"] .result')
        page.get_by_label("Your delta5").fill(str(forgotten))
        page.keyboard.press("Enter")
        expect(page.get_by_text("You forgot to multiply by the slope")).to_be_visible()
        expect(page.get_by_label("Your delta5")).to_be_focused()
        expect(gradient).to_have_count(0)
        page.get_by_label("Your delta5").fill(str(right))
        page.keyboard.press("Enter")
        expect(page.get_by_text("1 of 2 blanks are right.")).to_be_visible()
        expect(gradient).to_contain_text(str(right))
        expect(page.get_by_label("Your delta3")).to_be_focused()
        notebook.execute("sheet.check(delta3=5)")
        page.get_by_role("button", name="Show me").click()
        expect(page.get_by_label("Your delta3")).to_have_count(0)

        page.get_by_role("button", name="Next mistake").click()
        notebook.wait_until("one.steps > 0")
        expect(page.get_by_text("a mistake. The line will move")).to_be_visible()
        notebook.resize(620)
        page.wait_for_function(f"({CLIPPED})().length === 0")


def test_on_a_laptop_a_hint_is_in_sight_and_a_shown_blank_can_still_be_passed(lab):
    with lab.open(CELLS[:1], width=1366, height=768) as notebook:
        notebook.run_all()
        page = notebook.page
        field, hint = page.get_by_label("Your delta5"), page.locator(".nblab-worksheet .hint")

        def answer(text):
            field.fill(text)
            field.evaluate("field => field.scrollIntoView({block: 'end'})")
            page.keyboard.press("Enter")

        answer("7")
        expect(hint).to_contain_text("Not yet")
        expect(hint).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name="Show me").click()
        expect(hint).to_contain_text("does not count until you answer it")
        expect(hint).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name="Try it again").click()
        expect(field).to_be_focused()
        answer(str(notebook.evaluate("sheet['delta5'].shown")))
        expect(page.get_by_text("1 of 2 blanks are right.")).to_be_visible()

        row = page.get_by_label("Row", exact=True)
        for typed, right in (("3", 1), ("2", 0), ("3", 1)):
            changes = notebook.evaluate("sheet.changes")
            row.fill(typed)
            row.press("Enter")
            notebook.wait_until(f"sheet.changes > {changes}")
            expect(page.get_by_text(f"{right} of 2 blanks are right.")).to_be_visible()
