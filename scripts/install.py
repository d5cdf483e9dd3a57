"""Puts the project in the checkout's .venv, for `start` and `check`, on any system.

    python -m scripts.install NAME PIP-ARGUMENTS...

Python 3.8 must be able to read this file, to say that it is too old.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
_IS_TOO_OLD = "import sys; sys.exit(sys.version_info < (3, 11))"


def install(name: str, *arguments: str) -> None:
    """Does nothing if the last install of this name was made from the same files, in this place."""
    project = [(ROOT / file).read_bytes() for file in ("pyproject.toml", "setup.py")]
    wanted = hashlib.sha256(repr([str(ROOT), arguments, project]).encode()).hexdigest()
    stamp = VENV / f"installed-{name}"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    pip = [PYTHON, "-m", "pip"]
    if not _works(*pip, "--version"):
        python = os.environ.get("PYTHON") or sys.executable
        if not _works(python, "-c", _IS_TOO_OLD):
            sys.exit("nblab needs Python 3.11 or later. Set PYTHON to name one, as python3.12.")
        _run(python, "-m", "venv", VENV)
    print("Installing into .venv. The first time, this takes a few minutes.", flush=True)
    _run(*pip, "install", "-qq", "pip>=25.1")  # The first to read dependency groups.
    # An older wheel is better than a newer release that would need a compiler.
    _run(*pip, "install", "-qq", "--prefer-binary", "--editable", ".[all]", *arguments)
    stamp.write_text(wanted)


def _works(*command: object) -> bool:
    try:
        return not subprocess.run(
            list(map(str, command)), capture_output=True, check=False
        ).returncode
    except OSError:
        return False


def _run(*command: object) -> None:
    if code := subprocess.call(list(map(str, command)), cwd=ROOT):
        sys.exit(code)


if __name__ == "__main__":
    install(*sys.argv[1:])
