"""What the Lab and the Playground show is what the experiment has."""

import pytest
from playwright.sync_api import expect

from tests.browser.editing import Hands
from tests.browser.laptop import on_a_laptop


def test_scores_within_an_epoch_are_those_of_the_weights_held(lab):
    with on_a_laptop(lab, "nl.Lab(exp, pace=5)") as screen:
        notebook = screen.notebook

        def assert_scores_are_true():
            true = notebook.evaluate("dict(exp.evaluate('validation'))")
            error = f"{true['rmse']:#.4g}"
            assert error != f"{notebook.evaluate('exp.history.validation_error.iloc[-1]'):#.4g}"
            expect(screen.scores.locator("b").nth(2)).to_have_text(error)
            expect(screen.scores.locator("b").last).to_have_text(f"{true['accuracy']:.1%}")

        notebook.execute("exp.train(60); exp.learning_rate = 0.1")
        screen.button("Step").click()
        expect(screen.status).to_have_text("Stopped in epoch 61, before row 17.")
        assert_scores_are_true()

        notebook.execute("exp.batch_size = 1")  # An epoch now takes a minute.
        screen.button("Continue").click()
        notebook.wait_until("exp.row > 18")
        screen.button("Stop").click()
        expect(screen.status).to_contain_text("Stopped in epoch 61")
        assert_scores_are_true()


def test_a_typed_number_is_taken_as_it_is_or_refused(lab):
    with on_a_laptop(lab, "nl.Lab(exp, epochs=7, views=['Error surface'])") as screen:
        notebook = screen.notebook

        def taken(label, text, expression, value):
            screen.type(label, text)
            notebook.wait_until(f"{expression} == {value!r}")
            expect(screen.field(label)).to_have_value(str(value))

        def refused(label, text, words):
            before = screen.field(label).input_value()
            screen.type(label, text)
            alert = screen.alert.filter(has_text=words)
            screen.assert_in_sight(alert)
            expect(screen.field(label)).to_have_value(before)

        for text, rate in (("0.00001", 1e-05), ("50", 50), ("0,01", 0.01)):
            taken("Learning rate", text, "exp.learning_rate", rate)
        refused("Epochs", "2.5", "Epochs must be a whole number")
        assert notebook.evaluate("lab.epochs") == 7
        taken("Epochs", "10,000", "lab.epochs", 10000)

        screen.button("Settings").click()
        taken("Momentum", "0,995", "exp.momentum", 0.995)
        taken("Noise", "0,5", "lab.noise", 0.5)
        refused("Batch size", "1,5", "Batch size must be a whole number")
        refused("Refresh rate", "50", "at most 20")
        screen.button("Settings").click()

        refused("Steps", "2,5", "Steps must be a whole number")
        taken("Steps", "1e2", "lab.shown['Error surface'].surface.steps", 100)

        hands = Hands(notebook)
        screen.scroll_to_top()
        hands.click("optimizer")
        hands.set("Learning rate", "0,5")
        assert notebook.evaluate("exp.learning_rate") == 0.5


@pytest.mark.full
def test_a_member_opens_where_it_was_clicked_and_leaves_your_run_alone(lab):
    with on_a_laptop(lab, "nl.Lab(exp, epochs=3, pace=50)") as screen:
        notebook = screen.notebook
        notebook.execute("lab.noise = 0.7")
        for _ in range(2):  # The second closes the views of the first.
            screen.button("20 seeds").click()
            notebook.wait_until("lab.population and lab.population.epoch == 3")
            expect(screen.lab.locator(".nblab-multiples button")).to_have_count(20)
            expect(screen.button("20 seeds")).to_be_enabled()
        screen.type("Epochs", "123456")
        screen.button("Run").click()
        notebook.wait_until("exp.running")

        member = screen.lab.locator(".nblab-multiples button").last
        member.click()
        banner = screen.lab.locator(".nblab-member-banner")
        expect(banner).to_contain_text("Your own experiment is still training.")
        screen.assert_in_sight(screen.button("Back to your net"), screen.button("Run"))
        expect(member).to_be_in_viewport()
        state = "lab.experiment is exp, exp.running, lab.epochs, lab.noise"
        assert notebook.evaluate(state) == [False, True, 123456, 0.7]
        expect(screen.field("Epochs")).to_have_value("123456")

        screen.button("Back to your net").click()
        expect(banner).to_have_count(0)
        assert notebook.evaluate(state) == [True, True, 123456, 0.7]
        screen.button("Stop").click()
        expect(screen.status).to_contain_text("Stopped")
        assert "No such comm" not in lab.log.read_text()


@pytest.mark.full
def test_a_new_data_set_leaves_nothing_of_the_playgrounds_last_run(lab):
    with on_a_laptop(lab, "nl.Playground('plane', activation='Linear')") as screen:
        notebook = screen.notebook
        notebook.execute("exp = lab.experiment; exp.train(5); lab.epochs = 3")
        screen.button("20 seeds").click()
        expect(screen.view("Error")).to_contain_text("this net")
        screen.type("Learning rate", "1000")
        screen.button("Continue").click()
        expect(screen.alert).to_contain_text("diverged")
        screen.assert_in_sight(screen.alert)

        screen.button("spiral").click()
        expect(screen.status).to_have_text("Not trained yet.")
        expect(screen.scores.locator("b")).to_have_text(["0", "–", "–", "–"])
        expect(screen.alert).to_have_count(0)
        expect(screen.lab.locator(".nblab-seeds")).to_have_count(0)
        expect(screen.view("Error").locator(".bqplot .axis").first).to_be_attached()
        expect(screen.view("Error").locator("path.line[d*='L']")).to_have_count(0)
        expect(screen.lab.locator(".nblab-lab-timeline")).to_contain_text("0 of 0")

        menu = screen.lab.get_by_label("Regularization", exact=True)
        menu.select_option("L2")
        for text, rate in (("0", 0), ("0,01", 0.01)):
            screen.type("Regularization rate", text)
            notebook.wait_until(f"exp.optimizer.weight_decay == lab.choices.rate == {rate}")
            expect(screen.field("Regularization rate")).to_be_enabled()
            expect(menu).to_have_value("L2")
