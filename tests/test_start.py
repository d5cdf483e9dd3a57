"""./start in a clone whose environment is ready."""

import shutil
import sys

from nblab.cli import TOUR
from tests.as_a_user import run


def test_start_works_on_a_copy_so_that_a_fresh_lesson_can_be_had(root, tmp_path):
    shutil.copy(root / "start", tmp_path)
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/install.sh").write_text("install() { :; }")
    (python := tmp_path / ".venv/bin/python").parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    python.chmod(0o755)
    mine = tmp_path / "nblab-notebooks" / TOUR

    run(tmp_path / "start", "--copy-only")
    assert not (tmp_path / "notebooks").exists()
    mine.write_text("solved")
    run(tmp_path / "start", "--copy-only")
    assert mine.read_text() == "solved"
    mine.unlink()
    run(tmp_path / "start", "--copy-only")
    assert mine.read_bytes() == (root / "notebooks" / TOUR).read_bytes()
    assert "nblab-notebooks/" in (root / ".gitignore").read_text().split()
