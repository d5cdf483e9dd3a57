"""Undo, the rewind slider, plugins' panels and the Lab's file, by mouse."""

import os
import signal

import pytest
from playwright.sync_api import expect

import nblab as nl
from tests.browser.editing import SAME, Hands
from tests.browser.harness import KERNEL, wait_for

LAPTOP = {"width": 1366, "height": 768}
MOONS = """import nblab as nl
exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(5), nl.ReLU(4), nl.Softmax()), nl.samples.moons())
lab = nl.Lab(exp, pace=None)
lab"""


def rewind(hands, epoch):
    hands.lab.get_by_role("slider", name="Rewind").fill(str(epoch))
    hands.notebook.wait_until(f"lab.experiment.epoch == {epoch}")


def kill_and_run_again(notebook):
    """As when the machine runs out of memory: the kernel gets no chance to save."""
    pid = notebook.evaluate("__import__('os').getpid()")
    os.kill(pid, signal.SIGKILL)
    notebook.page.get_by_role("button", name="OK").click()
    notebook.page.wait_for_function(f"{KERNEL}?.status === 'idle'")
    notebook.run_all()
    assert notebook.evaluate("__import__('os').getpid()") != pid
    return Hands(notebook)


@pytest.mark.full
def test_a_killed_kernel_loses_neither_a_rewound_run_nor_a_long_one(lab):
    file = lab.folder / "killed.nblab"
    nl.save(nl.Experiment(nl.Net(nl.Input(), nl.Tanh(5), nl.Softmax()), nl.samples.moons()), file)
    cell = f"import nblab as nl\nlab = nl.Lab({file.name!r}, pace=None)\nlab"
    with lab.open([cell], **LAPTOP) as notebook:
        notebook.run_all()
        hands = Hands(notebook)
        hands.train(60)
        notebook.execute("lab.show('Confusion')")
        weights = notebook.evaluate("dict(lab.experiment.weights)")
        rewind(hands, 22)
        wait_for(lambda: nl.load(file).epoch == 22, "the file to be saved")

        hands = kill_and_run_again(notebook)
        expect(hands.lab).to_contain_text("22 of 60")
        expect(hands.lab.get_by_label("Epochs")).to_have_value("60")
        assert "Confusion" in notebook.evaluate("[*lab.shown]")
        rewind(hands, 60)
        assert notebook.evaluate("dict(lab.experiment.weights)") == weights

        notebook.execute("lab.epochs = 10**9; lab.pace = 500")
        hands.lab.get_by_role("button", name="Continue").click()
        reached = wait_for(lambda: max(nl.load(file).epoch - 200, 0), "a save in the run") + 200
        kill_and_run_again(notebook)
        assert notebook.evaluate("lab.experiment.epoch") >= reached
        assert [each.name for each in lab.folder.glob("killed*")] == [file.name]


def test_undo_takes_back_a_rewind_and_never_training(lab):
    with lab.open([MOONS], **LAPTOP) as notebook:
        notebook.run_all()
        hands = Hands(notebook)
        hands.train(20)
        hands.click("layer:tanh")
        hands.press("+")
        notebook.execute("exp.train(20)")
        weights = notebook.evaluate("dict(exp.weights)")
        expect(hands.lab).to_contain_text("40 of 40")
        rewind(hands, 10)
        expect(hands.block("layer:tanh")).to_contain_text("5 units")
        hands.click("layer:tanh")
        hands.press("Control+z")
        expect(hands.lab).to_contain_text("40 of 40")
        expect(hands.block("layer:tanh")).to_contain_text("6 units")
        assert notebook.evaluate("dict(exp.weights)") == weights

        hands.press("n")
        expect(hands.block("layer:nested")).to_be_visible()
        notebook.execute("exp.train(50)")
        scores = notebook.evaluate("exp.evaluate()")
        hands.press("Control+z")
        expect(hands.block("layer:tanh")).to_be_visible()
        assert notebook.evaluate("exp.evaluate()") == scores

        hands.click("layer:relu")
        hands.press("-")
        hands.press("Control+z")
        notebook.execute("nl.save(exp, 'slip.nblab')")
        exercise = "nl.Exercise('moons', exp.data, accuracy=0.5, epochs=100)"
        assert notebook.evaluate(f"{exercise}.check(nl.load('slip.nblab')).passed")


@pytest.mark.full
def test_a_plugins_panel_acts_on_the_experiment_and_a_drag_leaves_it_alone(lab):
    cells = [
        """import nblab as nl
pca = nl.PCA(3)
exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(5), nl.Softmax()), nl.samples.iris() | pca)
exp.use(nl.LinearAnnealing((0.1, 0.05), epochs=2))
exp.train(4)
pca""",
        "lab = nl.Lab(exp)\nlab",
    ]
    with lab.open(cells) as notebook:
        notebook.run_all()
        hands = Hands(notebook)
        field = notebook.page.locator(".jp-Cell").first.get_by_label("Components")
        field.fill("2")
        field.press("Enter")
        expect(hands.block("step:0")).to_contain_text("components 2")
        expect(hands.block("layer:input")).to_contain_text("2 units")
        assert notebook.evaluate("exp.prepared.train.x.shape[1]") == 2

        hands.canvas.scroll_into_view_if_needed()
        hands.click("monitor:LinearAnnealing:")
        hands.set("Learning rate", "0.1, 0.002")
        hands.drag("layer:tanh", (200, 40))
        assert notebook.evaluate("round(exp.learning_rate, 6)") == 0.002
        notebook.execute(f"{SAME}\nrebuilt(nl.to_code(exp))")
