"""The cache on disk, and other processors. Most of these compile everything afresh."""

import platform
import shutil
from pathlib import Path

import psutil
import pytest

from nblab.kernels import code_cache
from nblab.kernels.cpu.cpu_device import IMAGE_CODE
from nblab.training.engine.precompile import built_in_code
from tests.training.making import python

TRAIN = """
import nblab as nl
exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(3), nl.Sigmoid()), nl.samples.xor())
exp.train(5)
print(exp.latest["error"])
"""


def test_importing_loads_nothing_heavy():
    code = "import sys, nblab; print({'numba', 'pandas', 'sklearn', 'bqplot'} & set(sys.modules))"
    assert python(code).stdout.strip() == "set()"


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture
def package(root, tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(root / "nblab", tmp_path / "nblab", ignore=ignore)


@pytest.mark.full
def test_the_cache_is_used_but_never_when_stale(package, tmp_path):
    def run():
        done = python(TRAIN, cwd=tmp_path, NUMBA_CACHE_DIR=tmp_path / "cache")
        return "compiling" in done.stderr, done.stdout

    (announced, first), second = run(), run()
    assert announced
    assert second == (False, first)
    edit(package / "blocks/layers.py", "return tanh(x)", "return tanh(2 * x)")
    after_a_formula = run()[1]
    edit(package / "kernels/cpu/simd/vector_math.py", "return m / (m + 2)", "return m / (m + 3)")
    assert len({first, after_a_formula, run()[1]}) == 3


@pytest.mark.full
def test_a_first_net_compiles_what_it_needs_and_the_rest_follows_in_the_background(tmp_path):
    code = f"""{TRAIN}
import time
from numba.core import event
from nblab.kernels.cpu.cpu_device import IMAGE_CODE
from nblab.training.engine.precompile import all_code, compile_all
assert not any("address" in vars(code) for code in IMAGE_CODE)
every = [*all_code()]
while not all(code.is_cached for code in every):
    time.sleep(0.2)
with event.install_recorder("numba:run_pass") as compiled:
    compile_all()
assert not compiled.buffer
"""
    assert python(code, NUMBA_CACHE_DIR=tmp_path).stdout == python(TRAIN).stdout


def test_what_is_compiled_ahead_does_not_depend_on_what_has_been_imported():
    listing = """
from nblab.training.engine.precompile import built_in_code
print(sorted({code.name for code in built_in_code()}))
"""
    everything = "from nblab import *"
    assert python(listing).stdout == python(everything + listing).stdout


def test_the_second_process_ends_with_the_first_and_a_full_cache_needs_none(tmp_path):
    children = "import psutil; print(*(child.pid for child in psutil.Process().children()))"
    python("from nblab.cli import main; main(['compile'])")
    assert python(TRAIN + children).stdout.splitlines()[1] == ""

    (tmp_path / "nblab-kernels").mkdir()
    for code in set(built_in_code()) - set(IMAGE_CODE):
        shutil.copy(code_cache.writable_folder() / code.name, tmp_path / "nblab-kernels")
    child = python(TRAIN + children, NUMBA_CACHE_DIR=tmp_path).stdout.splitlines()[1]
    assert not psutil.pid_exists(int(child))


@pytest.mark.full
def test_it_trains_when_no_cache_folder_can_be_written(package, tmp_path):
    # A file in the folder's place stops even a user whom permissions do not.
    for folder in [tmp_path, *(path.parent for path in package.rglob("__init__.py"))]:
        (folder / "__pycache__").touch()
    blocked = tmp_path / "__pycache__"
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], blocked)
    assert python(TRAIN, cwd=tmp_path, **places).stdout == python(TRAIN).stdout
    assert not list(tmp_path.rglob("nblab-kernels"))


@pytest.mark.full
@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize(
    ("name", "features", "lanes"), [("haswell", "+avx,+avx2,+fma", 8), ("x86-64", "+sse2", 4)]
)
def test_narrower_vectors_pass_the_oracle(name, features, lanes, tmp_path):
    if lanes == 8 and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor has no AVX2")
    suites = [
        "tests/blocks",
        "tests/kernels/test_functions.py",
        "tests/kernels/test_learning.py",
        "tests/training/test_arithmetic.py",
    ]
    code = f"""
        import pytest
        from nblab.kernels.cpu.simd.vectors import LANES
        assert LANES == {lanes}
        raise SystemExit(pytest.main(["-q", "--tb=no", "-pno:cacheprovider", *{suites}]))
    """
    python(code, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features, NUMBA_CACHE_DIR=tmp_path)
