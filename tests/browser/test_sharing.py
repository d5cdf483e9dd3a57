import pytest
from playwright.sync_api import expect

SETUP = """import nblab as nl
exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(8), nl.Softmax()), nl.samples.moons())"""
BITS = "[array.tobytes().hex() for array in (*exp.weights.values(), exp.history.to_numpy())]"


@pytest.mark.full
def test_knobs_turned_during_a_run_give_the_same_bits_as_code_in_a_fresh_kernel(lab):
    with lab.open([SETUP, "nl.Lab(exp, epochs=10**6, pace=300)"]) as notebook:
        notebook.run_all()
        panel = notebook.page.locator(".nblab-lab")
        panel.get_by_role("button", name="Run").click()
        notebook.wait_until("exp.epoch > 1")
        panel.get_by_role("button", name="Settings").click()
        for turns, name in enumerate(("Momentum", "Learning rate", "Momentum"), 1):
            panel.get_by_role("slider", name=name).press("ArrowLeft")
            notebook.wait_until(f"len(exp.journal) >= {turns} and exp.steps > exp.journal[-1].step")
        panel.get_by_label("Batch size").fill("20")
        panel.get_by_label("Batch size").press("Enter")
        notebook.wait_until("exp.batch_size == 20 and exp.steps > exp.journal[-1].step")
        panel.get_by_role("button", name="Stop").click()
        expect(panel).to_contain_text("Stopped")
        notebook.execute("code = nl.to_code(exp)")
        code, bits = notebook.evaluate("code"), notebook.evaluate(BITS)
    for knob in ("exp.momentum = ", "exp.learning_rate = ", "exp.batch_size = 20"):
        assert knob in code
    with lab.open([code]) as fresh:
        fresh.run_all()
        assert fresh.evaluate(BITS) == bits
