import os
from pathlib import Path

import pytest

from tests.browser import browsers
from tests.browser.harness import jupyterlab

ALSO_IN_FIREFOX = ("harness", "lab", "fit", "editor", "explorer", "views", "worksheet")


def pytest_generate_tests(metafunc):
    if "lab" in metafunc.fixturenames:
        names = ["chromium"]
        if metafunc.definition.path.stem.removeprefix("test_") in ALSO_IN_FIREFOX:
            names.append(pytest.param("firefox", marks=pytest.mark.full))
        metafunc.parametrize("lab", names, indirect=True, scope="session")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)
            item.add_marker(pytest.mark.xdist_group("browser"))  # One server, one page at a time.


@pytest.fixture(scope="session")
def lab(request):
    """One JupyterLab for each browser: `with lab.open(cells_or_path) as notebook: ...`."""
    if browsers.find(request.param) is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"there is no {request.param.title()}; ./check --full gets one")
    with jupyterlab(browser=request.param) as server:
        yield server
