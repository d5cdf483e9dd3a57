"""nblab with Colab's versions, and the oldest that it accepts, in environments of their own."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from playwright.sync_api import expect

from tests.as_a_user import run
from tests.browser import (
    browsers,
    test_doctor,
    test_populations,
    test_stand_ins,
    test_surface,
    test_worksheet,
)
from tests.browser.harness import jupyterlab, wait_for
from tests.browser.test_stills import LAB, SETUP, press_run, saved_picture
from tests.platforms.environments import EXTRAS, ROOT, dependencies, native

COLAB = re.findall(r"^\w.*", (ROOT / "tests/platforms/colab.txt").read_text("utf-8"), re.MULTILINE)
ENGINE = [
    "tests/kernels/test_functions.py",
    "tests/blocks/test_images.py",
    "tests/blocks/test_memory.py",
    "tests/data/plugins",
]
READING = ["tests/data/reading"]
TEACHING = [
    "tests/search/test_folds.py",
    "tests/teaching/exercises",
    "tests/teaching/test_importances.py",
    "tests/ui/test_doctor_view.py",
    "tests/ui/test_perceptron.py",
    "tests/ui/test_populations.py",
    "tests/ui/test_surface_view.py",
    "tests/ui/test_worksheet.py",
]

OLDEST = [
    "tests/test_cli.py",
    "tests/data/reading",
    "tests/sharing/test_joone.py",
    "tests/ui/test_controls.py",
    "tests/ui/test_stills.py",
    "tests/worlds/test_arm.py",
    "tests/worlds/test_loop.py::TestGym",
]

pytestmark = [pytest.mark.full, pytest.mark.timeout(1800)]


@pytest.fixture(scope="module")
def python():
    """Colab's Python and packages, and then nblab as a student would install it."""
    return native(
        "colab",
        "3.13",
        ["--no-deps", *COLAB],
        ["--editable", f"{ROOT}[all]"],
        # Colab has a front end of its own. This is JupyterLab's for ipywidgets 7.
        ["--no-deps", "jupyterlab_widgets==1.1.*"],
        ["hypothesis", "playwright", "pytest-timeout"],
    )


def passed(python, suites):
    said = run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *suites, cwd=ROOT)
    return int(re.search(r"(\d+) passed", said)[1])


def test_installing_on_colab_changes_no_package_that_it_has(python):
    def versions(lines):
        return {canonicalize_name(r.name): str(r.specifier) for r in map(Requirement, lines)}

    assert run(python, "-V").startswith("Python 3.13.")
    listed = run(sys.executable, "-m", "pip", "--python", python, "list", "--format=freeze")
    before, after = versions(COLAB), versions(listed.split())
    assert "nblab-notebook" in after
    assert [name for name in before if after[name] != before[name]] == ["jupyterlab-widgets"]


def test_the_oldest_versions_that_are_declared_will_do():
    floors = [line.replace(">=", "==") for line in dependencies(*EXTRAS)]
    tools = ["pytest", "hypothesis", "pytest-timeout", "playwright"]
    oldest = native("floors", "3.11", ["--editable", str(ROOT), *floors, *tools])
    assert passed(oldest, OLDEST) > 100


@pytest.mark.parametrize(
    "suites", [ENGINE, READING, TEACHING], ids=["engine", "reading", "teaching"]
)
def test_the_usual_tests_pass(python, suites):
    assert passed(python, suites) > 100


@pytest.mark.browser
def test_the_lab_and_the_teaching_views_run_in_a_browser(python):
    if browsers.find("chromium") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium")
    # Playwright allows one driver to a thread, and the other browser tests keep theirs open.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(drive, python).result()


def drive(python):
    # The front end of ipywidgets 7 takes any MathJax for version 2, and JupyterLab's is newer.
    extensions = python, "-m", "jupyterlab.labextensions"
    run(*extensions, "disable", "--level=sys_prefix", "@jupyterlab/mathjax-extension")
    with jupyterlab(python) as lab:
        train_in_the_lab(lab)
        test_stand_ins.test_on_colab_a_run_is_seen_from_start_to_end_and_each_view_once(lab)
        test_populations.test_twenty_seeds_are_trained_and_the_best_is_opened(lab)
        test_doctor.test_a_fix_is_applied_trained_and_undone_by_mouse(lab)
        test_worksheet.test_a_worksheet_and_a_perceptron_by_mouse_and_keyboard(lab)
        test_surface.test_a_click_starts_a_race_and_a_slider_makes_it_diverge(lab)


def train_in_the_lab(lab):
    cells = [SETUP, LAB, "exp.use(nl.LinearAnnealing((0.01, 0.001)))", "nl.Explorer(exp.data)"]
    with lab.open(cells, height=2400) as notebook:
        notebook.run_all()
        page = notebook.page
        assert notebook.evaluate("__import__('ipywidgets').__version__").startswith("7.7.")
        press_run(page)
        expect(page.locator(".nblab-lab")).to_contain_text("Reached epoch 30")
        expect(page.locator(".nblab-lab .bqplot path.line[d^='M']").first).to_be_attached()
        expect(page.get_by_text("Now at epoch 30")).to_be_visible()
        expect(page.locator(".nblab-message [role=alert]")).to_have_count(0)
        assert notebook.evaluate("exp.evaluate()['accuracy']") > 0.8
        wait_for(lambda: saved_picture(notebook, 1), "the Lab's picture")
        expect(page.locator(".jp-RenderedImage img").first).to_be_hidden()
