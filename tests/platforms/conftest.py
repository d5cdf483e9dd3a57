import os
import re

import pytest

from tests.platforms.environments import PLATFORMS, run_on


@pytest.fixture
def passed_on():
    """`passed_on("arm", *pytest_arguments)` runs tests there, and counts them if all pass."""

    def passed(name, *tests):
        if lacking := PLATFORMS[name].missing():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"for {name}, {lacking}")
        code, said = run_on(name, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests)
        assert code == 0, said
        return int(re.search(r"(\d+) passed", said)[1])

    return passed
