import pytest
from playwright.sync_api import expect

SICK = """import nblab as nl
net = nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax())
exp = nl.Experiment(net, nl.samples.circle(), optimizer=nl.Adam(0.00001))
exp.start(60)
exp.wait()"""


@pytest.mark.full
def test_a_fix_is_applied_trained_and_undone_by_mouse(lab):
    with lab.open([SICK, "nl.Doctor(exp)"]) as notebook:
        notebook.run_all()
        view = notebook.page.locator(".nblab-doctor")
        expect(view.get_by_role("heading")).to_have_text("The learning rate is too low")
        expect(view.locator("pre")).to_have_text("exp.learning_rate = 0.01")
        expect(view.get_by_role("img")).to_be_visible()

        view.get_by_role("button", name="Apply the fix").click()
        notebook.wait_until("exp.journal and exp.journal[-1].code == 'exp.learning_rate = 0.01'")
        view.get_by_role("button", name="Train 60 epochs").click()
        notebook.wait_until("exp.epoch == 120 and not exp.running")
        expect(view.get_by_role("heading")).to_have_text("Nothing is wrong")
        assert notebook.evaluate("exp.evaluate()['accuracy']") > 0.95

        view.get_by_role("button", name="Undo the fix").click()
        expect(view.get_by_role("heading")).to_have_text("The learning rate is too low")
        assert notebook.evaluate("[exp.epoch, exp.learning_rate, len(exp.journal)]") == [
            60,
            1e-5,
            0,
        ]
