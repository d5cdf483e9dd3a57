import os
from pathlib import Path

import pytest

from tests.browser.harness import find_chromium, jupyterlab


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)
            item.add_marker(pytest.mark.xdist_group("browser"))  # One server, one page at a time.


@pytest.fixture(scope="session")
def lab():
    """One JupyterLab for all tests: `with lab.open(cells_or_path) as notebook: ...`."""
    if find_chromium() is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("there is no Chromium; ./check gets one")
    with jupyterlab() as server:
        yield server
