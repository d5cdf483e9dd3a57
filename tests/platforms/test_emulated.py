"""Some of the usual tests, on Arm under qemu and on Windows under Wine."""

import pytest

from tests.platforms.environments import PLATFORMS

pytestmark = [pytest.mark.full, pytest.mark.timeout(2400)]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_kernels_functions_are_as_exact(passed_on, platform):
    assert passed_on(platform, "tests/kernels/test_functions.py", "-k", "four_ulp") == 5


def test_windows_can_interrupt_waits_print_any_name_and_start(passed_on):
    assert passed_on("windows", "tests/platforms/test_any_system.py", "tests/test_start.py") == 10
