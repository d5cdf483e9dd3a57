"""Every machine gives the recorded weights, histories and outputs. same_bits.py has the runs."""

import json

import numpy as np
import pytest

from nblab.kernels.cpu.simd.vectors import FEATURES, HAS_FMA
from tests.kernels import same_bits
from tests.training.making import python

RECORDED = json.loads(same_bits.RECORDED.read_text())
pytestmark = pytest.mark.skipif(not HAS_FMA, reason="the promise is for processors with FMA")


def assert_as_recorded(*arguments, **environment):
    code = f"from tests.kernels import same_bits; same_bits.main({[*map(str, arguments)]})"
    assert len(python(code, **environment).stdout.splitlines()) == len(RECORDED)


@pytest.mark.parametrize("name", same_bits.RUNS)
def test_a_run_gives_its_recorded_bits(name):
    assert same_bits.hashes(name) == RECORDED[name]


@pytest.mark.parametrize(
    "cores", [1, 8, *(pytest.param(n, marks=pytest.mark.full) for n in (2, 3, 64))]
)
def test_the_number_of_cores_changes_no_bit(cores):
    assert_as_recorded("--cores", cores)


def test_eight_cores_all_get_work():
    code = """
        import os
        os.cpu_count = lambda: 8
        from nblab.kernels.cpu.instruction_list import InstructionList
        from tests.kernels.same_bits import RUNS
        fork, parts = InstructionList.fork, []
        InstructionList.fork = lambda self, given: parts.append(len(given)) or fork(self, given)
        for name in ("dense", "deep sums", "whole set", "convolutional"):
            parts.clear()
            RUNS[name]()
            print(max(parts))
    """
    assert python(code).stdout.split() == ["8"] * 4


@pytest.mark.full
@pytest.mark.parametrize("lanes", [4, 8, 16])
def test_the_kernels_for_each_width_of_vector_change_no_bit(lanes):
    assert_as_recorded("--lanes", lanes, "--cores", 6)


@pytest.mark.full
@pytest.mark.skipif("avx2" not in FEATURES, reason="this processor has no AVX2")
def test_avx2_alone_changes_no_bit():
    optional = np.show_config("dicts")["SIMD Extensions"]["found"]
    assert_as_recorded(
        NUMBA_CPU_NAME="haswell",
        NUMBA_CPU_FEATURES="+avx,+avx2,+fma",
        NPY_DISABLE_CPU_FEATURES=" ".join(optional),
    )
