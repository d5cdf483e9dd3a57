"""What belongs together is in sight together, at 1366 by 768."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.browser.editing import Hands
from tests.browser.laptop import on_a_laptop

FIRST = "Net", "Boundary", "Error"


def test_the_run_and_three_views_are_in_sight_and_stay_where_they_are(lab):
    with on_a_laptop(lab, "nl.Lab(exp, epochs=20, pace=None)") as screen:
        pictures = [screen.picture(title) for title in FIRST]
        screen.click(screen.button("Run"))
        expect(screen.status).to_have_text("Reached epoch 20.")
        screen.assert_in_sight(*screen.run_controls(), *pictures)
        places = [picture.bounding_box() for picture in pictures]
        assert min(min(place["width"], place["height"]) for place in places) > 240

        expect(screen.field("Batch size")).to_be_hidden()
        screen.click(screen.button("Settings"))
        screen.assert_in_sight(screen.field("Batch size"), *screen.run_controls(), *pictures)
        screen.click(screen.button("Settings"))
        expect(screen.field("Batch size")).to_be_hidden()

        screen.click(screen.button("Histograms"))
        expect(screen.view("Histograms")).to_be_in_viewport()
        screen.page.wait_for_timeout(1000)  # If the page were to scroll, it would have by now.
        assert [picture.bounding_box() for picture in pictures] == places

        # A view that opens out of sight is scrolled to, and the controls stay at the top.
        screen.click(screen.button("Importance"))
        expect(screen.view("Importance")).to_be_in_viewport()
        screen.click(screen.button("Confusion"))
        screen.assert_in_sight(screen.picture("Confusion"), *screen.run_controls())


def test_editing_keeps_run_and_two_views_in_sight_and_the_lab_fills_the_window(lab):
    with on_a_laptop(lab, "nl.Lab(exp, epochs=20, pace=None)") as screen:
        screen.click(screen.button("Edit net"))
        expect(screen.lab.locator(".ed-canvas")).to_be_visible()
        hands = Hands(screen.notebook)
        parts = screen.button("Run"), hands.canvas, *map(screen.picture, ("Boundary", "Error"))
        hands.click("layer:tanh")
        hands.set("Size", "5")
        screen.click(screen.button("Run"))
        expect(screen.status).to_have_text("Reached epoch 20.")
        screen.assert_in_sight(*parts, hands.properties, hands.status)
        before, canvas = screen.lab.bounding_box(), hands.canvas.bounding_box()

        screen.click(screen.button("Fill the window"))
        screen.assert_in_sight(*parts)
        assert screen.lab.bounding_box() == {"x": 0, "y": 0, "width": 1366, "height": 768}
        assert hands.canvas.bounding_box()["width"] > canvas["width"] + 150
        screen.click(screen.button("Continue"))
        expect(screen.status).to_have_text("Reached epoch 40.")
        screen.page.keyboard.press("Escape")
        expect(screen.button("Fill the window")).to_be_visible()
        assert screen.lab.bounding_box()["width"] == before["width"]
        screen.assert_in_sight(*parts)


def test_the_playground_is_one_screen_with_minus_and_plus_on_the_net(lab):
    with on_a_laptop(lab, "nl.Playground(hidden=[7, 2, 2, 2, 2], features=['x'])") as screen:
        net = screen.view("Net")
        screen.click(screen.lab.get_by_label("x", exact=True))
        expect(screen.alert).to_contain_text("at least one input")
        screen.assert_in_sight(screen.alert)
        screen.click(screen.lab.get_by_label("y", exact=True))
        expect(screen.alert).to_have_count(0)
        for label, hidden in (
            ("Hidden layers: more", [7, 2, 2, 2, 2, 2]),
            ("Layer 1: more", [8, 2, 2, 2, 2, 2]),
            ("Layer 6: fewer", [8, 2, 2, 2, 2, 1]),
        ):
            screen.click(net.get_by_label(label))
            screen.notebook.wait_until(f"[*lab.experiment.net.sizes().values()][1:-1] == {hidden}")
        expect(net.get_by_label("Layer 1: more")).to_be_disabled()
        steppers = net.locator('[data-control="widen"]').all()
        choices = screen.lab.locator(".nblab-choices")
        screen.assert_in_sight(
            *screen.run_controls(), *map(screen.picture, FIRST), choices, *steppers
        )
        places = [stepper.bounding_box() for stepper in steppers]
        assert len(places) == 6
        assert all(a["x"] + a["width"] < b["x"] for a, b in pairwise(places))


@pytest.mark.full
@pytest.mark.parametrize("cell", ["nl.Lab(exp)", "nl.Playground()"])
def test_a_projector_is_filled_in_the_dark_theme(lab, cell):
    with on_a_laptop(lab, cell, (1920, 1080)) as screen:
        screen.notebook.theme("dark")
        screen.button("Fill the window").click()
        screen.assert_in_sight(*screen.run_controls(), *map(screen.picture, FIRST))
        assert screen.picture("Boundary").bounding_box()["width"] > 400


@pytest.mark.full
def test_a_member_of_a_population_in_a_cell_opens_in_sight(lab):
    with on_a_laptop(lab, "nl.Population(exp, seeds=8)\nlab.train(2)") as screen:
        screen.lab.get_by_role("table", name="Leaderboard").get_by_role("button").first.click()
        screen.assert_in_sight(screen.button("Run"), screen.picture("Net"))
