"""The cache on disk, with one small function in new processes."""

import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nblab.kernels import code_cache
from tests.training.making import python

CALL = """
import numpy as np
from numba.core import event
from nblab.kernels.cpu.simd.kernel import END
from nblab.kernels.train_loop import ANSWER
with event.install_recorder("numba:run_pass") as compiled:
    tape, cursor = np.array([END.address(None)]), np.zeros(5, np.int64)
    ANSWER.call(tape.ctypes.data, cursor.ctypes.data, 100, 3, 1)
print("compiled" if compiled.buffer else "loaded", cursor[4])
"""


def call(shared, own, before=""):
    folders = f"""
import pathlib, platformdirs
platformdirs.user_cache_path = lambda name: pathlib.Path({str(own)!r})
"""
    return python(before + folders + CALL, NUMBA_CACHE_DIR=shared).stdout.strip()


def test_code_is_compiled_once_and_again_if_it_is_damaged(tmp_path):
    places = tmp_path / "shared", tmp_path / "own"
    assert call(*places) == "compiled 108"
    for path in places[0].glob("*/*"):
        entry = bytearray(path.read_bytes())
        entry[200:1000] = bytes(800)  # In the machine code, where no pickle would notice.
        path.write_bytes(entry)
    assert [call(*places), call(*places)] == ["compiled 108", "loaded 108"]
    assert not places[1].exists()


@pytest.mark.skipif(sys.platform != "linux", reason="folders are made read-only in Linux's way")
def test_a_read_only_cache_serves_and_what_it_lacks_goes_to_the_users_own(tmp_path):
    shared, own = tmp_path / "shared", tmp_path / "own"
    call(shared, own)
    (folder,) = shared.iterdir()
    # Root gives up all its capabilities, and then has to obey permissions like a student.
    as_a_student = (os.getuid() == 0) * (
        "import ctypes as c, os\n"
        "c.CDLL(None).capset((c.c_uint32 * 2)(0x20080522, 0), (c.c_uint32 * 6)())\n"
        "os.access = lambda *given, access=os.access: access(*given, effective_ids=True)\n"
    )
    folder.chmod(0o555)
    assert call(shared, own, as_a_student) == "loaded 108"
    assert not own.exists()

    folder.chmod(0o755)
    next(folder.glob("answer_*")).unlink()
    folder.chmod(0o555)
    assert [call(shared, own, as_a_student) for _ in range(2)] == ["compiled 108", "loaded 108"]
    assert [len(list(each.iterdir())) for each in (folder, own)] == [1, 1]


@given(content=st.binary(max_size=50), place=st.integers(0), bit=st.integers(0, 7))
def test_an_entry_reads_back_whole_or_not_at_all(tmp_path_factory, content, place, bit):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(code_cache, "folders", lambda: [folder])
        code_cache.write("a", content)
        assert code_cache.read("a") == content
        whole = (folder / "a").read_bytes()
        flipped = bytearray(whole)
        flipped[place % len(whole)] ^= 1 << bit
        for name, entry in (("a", flipped), ("a", whole[: place % len(whole)]), ("b", whole)):
            (folder / name).write_bytes(entry)
            assert code_cache.read(name) is None
