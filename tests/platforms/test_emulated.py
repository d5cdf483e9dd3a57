"""Some of the usual tests, on Arm under qemu and on Windows under Wine."""

import re
import shutil

import pytest

from tests.kernels.same_bits import RUNS
from tests.platforms.environments import PLATFORMS, require, run_on

pytestmark = [pytest.mark.full, pytest.mark.timeout(2400)]


@pytest.fixture
def passed_on():
    """`passed_on("arm", *pytest_arguments)` runs tests there, and counts them if all pass."""

    def passed(name, *tests, **environment):
        require(PLATFORMS[name].missing())
        arguments = "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests
        code, said = run_on(name, *arguments, **environment)
        assert code == 0, said
        return int(re.search(r"(\d+) passed", said)[1])

    return passed


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_kernels_functions_are_as_exact(passed_on, platform):
    assert passed_on(platform, "tests/kernels/test_functions.py", "-k", "four_ulp") == 5


@pytest.mark.parametrize("platform", PLATFORMS)
def test_every_run_gives_its_recorded_bits(passed_on, platform):
    tests = "tests/kernels/test_same_bits.py", "-k", "recorded_bits"
    assert passed_on(platform, *tests) == len(RUNS)


def test_arm_has_32_registers_though_llvm_lists_no_features_as_on_a_mac():
    require(PLATFORMS["arm"].missing())
    code = (
        "import numba; numba.config.CPU_FEATURES = ''\n"
        "from nblab.kernels.cpu.simd import vectors as v; print(v.LANES, v.REGISTERS, v.HAS_FMA)"
    )
    assert run_on("arm", "-c", code) == (0, "4 32 True\n")


def test_windows_has_a_cache(passed_on):
    assert passed_on("windows", "tests/kernels/test_code_cache.py") == 2


def test_windows_can_interrupt_waits_print_any_name_and_start(passed_on, root, tmp_path):
    # The commands get the package as a wheel lays it out, with the course inside.
    shutil.copytree(root / "nblab", tmp_path / "nblab")
    shutil.copytree(root / "notebooks", tmp_path / "nblab" / "notebooks")
    tests = "tests/platforms/test_any_system.py", "tests/test_start.py"
    assert passed_on("windows", *tests, PYTHONPATH=f"Z:{tmp_path}") == 10
