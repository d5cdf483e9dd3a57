"""Every writer replaces its file only when the new one is complete."""

import ast
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import nblab as nl
from nblab import atomic, cli
from nblab.sharing import library
from nblab.ui.core.uploads import Upload
from nblab.ui.explorer.painting import Painting
from nblab.worlds.jazz import leadsheet

resource = pytest.importorskip("resource")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NBLAB_LIBRARY", str(tmp_path))


@pytest.fixture(scope="module")
def exp():
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Tanh(3), nl.Softmax()), nl.samples.moons(60))
    exp.train(3)
    return exp


@contextmanager
def room_for(size):
    """The system refuses to write a file past `size` bytes, as a full disk does."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def paint(_, path):
    painting = Painting()
    painting.path = Path(path)
    painting.save([[0.1, 0.2, 0], [0.3, 0.4, 1]])


def tune(_, path):
    leadsheet("C | G7 | c4 d4 e2 g1").save(path)


WRITERS = {
    "a.nblab": nl.save,
    "block.nblab": lambda exp, _: library.save(exp, "block"),
    "a.csv": lambda exp, path: nl.write(exp.history, path),
    "a.csv.gz": lambda exp, path: nl.write(exp.history, path),
    "a.xlsx": lambda exp, path: nl.write(exp.history, path),
    "a.html": nl.report,
    "a.png": lambda exp, path: nl.picture(exp.net, path),
    "a.svg": lambda exp, path: nl.picture(exp.net, path),
    "a.onnx": nl.to_onnx,
    "a.py": nl.to_numpy,
    "painted.csv": paint,
    "a.mid": tune,
    "a.wav": tune,
    "a.ls": tune,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_is_named_and_the_old_file_stays(exp, name):
    WRITERS[name](exp, name)
    before = files()
    for size in (0, len(before[name]) * 9 // 10):
        with pytest.raises(ValueError, match=rf"{name}: .* is full.* unchanged"), room_for(size):
            WRITERS[name](exp, name)
        assert files() == before


def test_a_save_is_refused_alike_wherever_the_disk_fills(exp):
    nl.save(exp, "a.nblab")
    before = files()
    for size in range(0, len(before["a.nblab"]), 97):
        with pytest.raises(ValueError, match="is full"), room_for(size):
            nl.save(exp, "a.nblab")
    assert files() == before


def test_a_course_that_did_not_fit_is_completed_the_next_time(root):
    with pytest.raises(ValueError, match="is full"), room_for(1000):
        cli.copy_notebooks(Path("course"))
    cli.copy_notebooks(Path("course"))
    course = (root / "notebooks").glob("*.ipynb")
    assert files() == {f"course/{path.name}": path.read_bytes() for path in course}


def test_an_upload_that_does_not_fit_leaves_nothing():
    upload = Upload("a.csv", 2000)
    upload.add(0, bytes(1000))
    with pytest.raises(ValueError, match="is full"), room_for(1500):
        upload.add(1000, bytes(1000))
    assert files() == {}


def test_no_module_writes_a_file_in_another_way(root):
    def writes(call):
        name = getattr(call.func, "attr", getattr(call.func, "id", ""))
        owner = ast.unparse(getattr(call.func, "value", call.func))
        modes = {each.value for each in call.args if isinstance(each, ast.Constant)}
        opens = name == "open" and modes & {"w", "wb", "a", "ab", "x", "xb"}
        direct = name in ("write_bytes", "write_text") and owner != "atomic"
        copies = owner == "shutil" and name in ("move", "copy", "copy2", "copyfile")
        return (opens and owner not in ("wave", "archive")) or direct or copies

    found = {
        path.relative_to(root).as_posix()
        for path in (root / "nblab").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and writes(node)
    }
    # The pieces of an upload are gathered in a temporary folder.
    assert found == {"nblab/atomic.py", "nblab/ui/core/uploads.py"}


def test_a_link_is_written_through_and_the_mode_is_kept():
    Path("real").write_text("old")
    Path("real").chmod(0o600)
    Path("link").symlink_to("real")
    atomic.write_bytes("link", b"new")
    assert Path("link").is_symlink()
    assert (Path("real").read_text(), Path("real").stat().st_mode & 0o777) == ("new", 0o600)


def age(path):
    then = time.time() - 2 * atomic.STALE_SECONDS
    os.utime(path, (then, then))


def test_a_part_file_is_cleared_once_its_writer_is_killed_and_not_before(root):
    script = """
from nblab import atomic
with atomic.replacing("a.txt") as file:
    print(flush=True)
    input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = os.environ | {"PYTHONPATH": str(root)}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as writer:
        writer.stdout.readline()
        (part,) = Path().glob(".*.part")
        age(part)
        atomic.write_bytes("b.txt", b"")
        assert part.exists()
        part.touch()
        writer.send_signal(signal.SIGKILL)
    atomic.write_bytes("b.txt", b"")
    assert list(files()) == ["b.txt"]


def test_a_part_file_of_another_host_or_an_older_nblab_is_cleared_by_its_age():
    theirs = [".0123456789abcdef.part", ".nblab-00000000-0123456789abcdef.part"]
    own = ["film.part", ".notes.part", "0123456789abcdef.part", ".0123456789abcdef.part.txt"]
    for name in theirs + own:
        Path(name).touch()
    atomic.write_bytes("a.txt", b"")
    assert set(files()) == {"a.txt", *theirs, *own}
    for name in theirs + own:
        age(name)
    atomic.write_bytes("a.txt", b"")
    assert set(files()) == {"a.txt", *own}


def test_writers_in_one_folder_leave_each_others_part_files_alone():
    def write(number):
        for _ in range(100):
            atomic.write_bytes(f"{number % 2}.txt", b"%d" % (number % 2) * 1000)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert files() == {"0.txt": b"0" * 1000, "1.txt": b"1" * 1000}
