import re

import pytest

from tests.platforms.environments import PLATFORMS, require, run_on


@pytest.fixture
def passed_on():
    """`passed_on("arm", *pytest_arguments)` runs tests there, and counts them if all pass."""

    def passed(name, *tests):
        require(PLATFORMS[name].missing())
        code, said = run_on(name, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests)
        assert code == 0, said
        return int(re.search(r"(\d+) passed", said)[1])

    return passed
