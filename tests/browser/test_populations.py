import pytest
from playwright.sync_api import expect

from tests.browser.harness import wait_for

SETUP = """import nblab as nl
exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax()), nl.samples.moons(100))"""


def test_twenty_seeds_are_trained_and_the_best_is_opened(lab):
    with lab.open([SETUP, "lab = nl.Lab(exp, epochs=30, pace=None); lab"]) as notebook:
        notebook.run_all()
        page = notebook.page
        page.get_by_role("button", name="20 seeds").click()
        expect(page.get_by_text("The median of 20 nets.")).to_be_visible()
        expect(page.locator(".nblab-seeds")).to_contain_text("Reached epoch 30.")
        expect(page.locator(".nblab-multiples button")).to_have_count(20)
        table = page.get_by_role("table", name="Leaderboard")
        expect(table).to_contain_text("trees")
        best = f"member {notebook.evaluate('lab.population.ranking[0]')}"
        expect(table.get_by_role("button").first).to_have_text(best)
        table.get_by_role("button").first.click()
        expect(page.get_by_text(f"This is {best}.")).to_be_visible()
        assert notebook.evaluate("lab.experiment is lab.population.best")

        page.get_by_role("button", name="Continue").click()
        notebook.wait_until("lab.experiment.epoch == 60 and not lab.experiment.running")
        page.get_by_role("button", name="Back to your net").click()
        notebook.wait_until("lab.experiment is exp and exp.epoch == 0")


@pytest.mark.full
def test_a_cell_that_trains_and_shows_a_population_has_one_board_whose_dots_open(lab):
    cell = """pop = nl.Population(exp, {"hidden": [1, 8]})\npop.train(5)\npop.train(5)\npop"""
    with lab.open([SETUP, cell]) as notebook:
        notebook.run_all()
        page = notebook.page
        expect(page.get_by_text("Reached epoch 10.")).to_have_count(1)
        plot = page.get_by_role("img", name="Error by hidden")
        plot.scroll_into_view_if_needed()

        def dot():
            box = plot.bounding_box()
            across = box["x"] + 32 + 0.75 * (box["width"] - 44)
            for down in range(0, int(box["height"]), 8):
                page.mouse.move(across, box["y"] + down)
                if page.get_by_title("member 1", exact=True).count():
                    return across, box["y"] + down
            return None

        page.mouse.click(*wait_for(dot, "the second member's dot"))
        expect(page.locator(".nblab-member-lab .nblab-lab")).to_contain_text("8 units")
