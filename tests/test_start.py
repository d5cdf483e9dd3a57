"""`start` in a clone whose environment is ready. tests/platforms runs this on Windows too."""

import os
import shutil
import subprocess
import sys

import pytest

from nblab.cli import TOUR

READY = """
import pathlib, sys
ROOT, PYTHON = pathlib.Path(__file__).parents[1], pathlib.Path({!r})
def install(name): pass
"""


def start(folder, *options, **environment):
    command = [sys.executable, folder / "start", *options]
    return subprocess.run(
        command, input=b"", capture_output=True, env=os.environ | environment, check=False
    )


@pytest.fixture
def clone(root, tmp_path):
    for name in ("start", "scripts/install.py", "pyproject.toml", "setup.py"):
        (tmp_path / "a clone" / name).parent.mkdir(exist_ok=True)
        shutil.copy(root / name, tmp_path / "a clone" / name)
    return tmp_path / "a clone"


@pytest.fixture
def ready(clone):
    (clone / "scripts/install.py").write_text(READY.format(sys.executable))
    return clone


def test_start_works_on_a_copy_so_that_a_fresh_lesson_can_be_had(root, ready):
    mine = ready / "nblab-notebooks" / TOUR
    assert start(ready, "--copy-only").returncode == 0
    assert not (ready / "notebooks").exists()
    mine.write_text("solved")
    start(ready, "--copy-only")
    assert mine.read_text() == "solved"
    mine.unlink()
    start(ready, "--copy-only")
    assert mine.read_bytes() == (root / "notebooks" / TOUR).read_bytes()
    assert "nblab-notebooks/" in (root / ".gitignore").read_text().split()


def test_start_ends_with_the_commands_exit_code(ready):
    assert start(ready, "--no-such-option").returncode == 2


@pytest.mark.skipif(os.name == "nt", reason="Windows has no #!")
def test_start_is_a_program(ready):
    subprocess.run(["./start", "--copy-only"], cwd=ready, check=True)
    assert (ready / "nblab-notebooks" / TOUR).exists()


def test_a_python_that_will_not_do_is_refused_before_anything_is_made(clone):
    done = start(clone, PYTHON="python-of-no-version")
    assert done.returncode == 1
    assert b"needs Python 3.11" in done.stderr
    assert not (clone / ".venv").exists()
