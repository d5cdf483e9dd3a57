"""Some of the usual tests, on Arm under qemu and on Windows under Wine."""

import pytest

from tests.platforms.environments import PLATFORMS

pytestmark = [pytest.mark.full, pytest.mark.timeout(2400)]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_kernels_functions_are_as_exact(passed_on, platform):
    assert passed_on(platform, "tests/kernels/test_functions.py", "-k", "four_ulp") == 5
