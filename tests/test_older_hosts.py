"""nblab with the versions that Google Colab ships, in an environment of their own."""

import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.as_a_user import run
from tests.browser import browsers, test_doctor, test_populations, test_surface, test_worksheet
from tests.browser.harness import jupyterlab, wait_for
from tests.browser.test_stills import LAB, SETUP, press_run, saved_picture

COLAB = [
    *("ipywidgets==7.7.1", "bqplot==0.12.*", "ipykernel==6.17.*", "ipython==7.34.*"),
    *("traitlets==5.7.*", "numba==0.61.*", "numpy==2.0.*", "pandas==2.2.*"),
    *("matplotlib==3.10.*", "scikit-learn==1.6.*", "pyarrow==18.*"),
    *("chardet==5.2.0", "requests==2.32.4", "scipy==1.16.*"),
    "jupyterlab_widgets==1.1.*",  # Colab has a front end of its own. This is JupyterLab's for 7.
]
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

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(sys.version_info >= (3, 13), reason="NumPy 2.0 ends at Python 3.12"),
]


@pytest.fixture(scope="module")
def python(root, tmp_path_factory):
    home = tmp_path_factory.mktemp("older")
    python = home / "env" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", home / "env")
    wanted = ["--editable", f"{root}[spss]", *COLAB, "pytest", "hypothesis", "playwright"]
    run(sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile", *wanted)
    with pytest.MonkeyPatch.context() as patch:
        # Another Numba would overwrite the kernels that are cached beside the source.
        patch.setenv("NUMBA_CACHE_DIR", str(home / "kernels"))
        yield python
    shutil.rmtree(home)


@pytest.mark.parametrize(
    "suites", [ENGINE, READING, TEACHING], ids=["engine", "reading", "teaching"]
)
def test_the_usual_tests_pass(python, root, suites):
    said = run(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *suites, cwd=root)
    assert int(re.search(r"(\d+) passed", said)[1]) > 100


@pytest.mark.browser
def test_the_lab_and_the_teaching_views_run_in_a_browser(python):
    if browsers.find("chromium") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium")
    # Playwright allows one driver to a thread, and the other browser tests keep theirs open.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(drive, python).result()


def drive(python):
    with jupyterlab(python) as lab:
        train_in_the_lab(lab)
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
