"""Other Pythons on an x86-64 Linux machine: Arm under qemu, Windows under Wine, other versions.

    python -m tests.platforms.environments arm -m pytest tests/kernels/test_same_bits.py

Each is built once, in the user's cache folder, and again when the dependencies change.
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import platformdirs
import pytest
from filelock import FileLock
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[2]
CACHE = platformdirs.user_cache_path("nblab-checks")
VERSION = "3.12"
EXTRAS = ("cluster", "gym", "onnx", "spss")


def missing(needs=None):
    """What this machine lacks, in words, of `needs` (program: where to get it) and micromamba."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return "use Linux on x86-64"
    needs = {"micromamba": "micromamba, which brings Pythons from conda-forge"} | (needs or {})
    lacking = [what for program, what in needs.items() if not shutil.which(program)]
    return f"install {'; '.join(lacking)}" if lacking else None


def built(name, recipe, build):
    """The folder that `build(folder)` has filled, now or earlier, for this recipe."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:10]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            (folder / "complete").touch()
    return folder


def install_python(folder, version, conda_platform="linux-64"):
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", folder]
    source = ["--override-channels", "--channel", "conda-forge", "--platform", conda_platform]
    subprocess.run([*create, *source, f"python={version}"], check=True)


def install_wheels(folder, wheel_platforms, requirements, *options):
    pip = [sys.executable, "-m", "pip", "-qq"]
    foreign = ["--python-version", VERSION, "--only-binary", ":all:", "--target", folder]
    foreign += [f"--platform={name}" for name in wheel_platforms]
    with tempfile.TemporaryDirectory() as wheels:
        # It is pure Python but has no wheel, and pip builds none for another platform.
        subprocess.run([*pip, "wheel", "--wheel-dir", wheels, "liac-arff"], check=True)
        install = ["install", "--no-compile", "--no-warn-conflicts", "--find-links", wheels]
        subprocess.run([*pip, *install, *foreign, *options, *requirements], check=True)


def dependencies(*extras, **markers):
    """The project's requirements where these markers hold. pip would judge them by this machine."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    added = [line for extra in extras for line in project["optional-dependencies"][extra]]
    return [
        f"{each.name}{each.specifier}"
        for each in map(Requirement, [*project["dependencies"], *added])
        if each.marker is None or each.marker.evaluate(markers)
    ]


def require(lacking):
    """Skip a test for what `missing` has named. With CI set, fail it."""
    if lacking:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"to run this, {lacking}")


def native(name, version, *installs):
    """A Python of that version for this machine, after a `pip install` of each of `installs`."""
    require(missing())

    def build(folder):
        install_python(folder, version)
        for arguments in installs:
            pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "-qq"]
            subprocess.run([*pip, "install", *arguments], check=True)

    return built(name, [version, installs, dependencies(*EXTRAS)], build) / "bin/python"


def _for_tests(**markers):
    wanted = [line for line in dependencies(**markers) if not line.startswith("jupyterlab")]
    return [*wanted, "hypothesis", "pytest", "pytest-timeout"]


class Arm:
    """Linux on aarch64. Emulation cannot show weak memory ordering."""

    LIBRARIES = "/usr/aarch64-linux-gnu"
    WHEELS = tuple(f"manylinux{glibc}_aarch64" for glibc in ("_2_28", "_2_27", "_2_26", "2014"))

    def missing(self):
        return missing(
            {
                "qemu-aarch64": "Debian's qemu-user",
                f"{self.LIBRARIES}/lib/ld-linux-aarch64.so.1": "Debian's libstdc++6-arm64-cross",
            }
        )

    def python(self):
        """The command that starts Python, and what to add to its environment."""
        wanted = _for_tests(platform_machine="aarch64")

        def build(folder):
            install_python(folder, VERSION, "linux-aarch64")
            install_wheels(folder / f"lib/python{VERSION}/site-packages", self.WHEELS, wanted)

        folder = built("arm", [VERSION, wanted], build)
        command = ["qemu-aarch64", "-cpu", "max", "-L", self.LIBRARIES, folder / "bin/python"]
        return command, {
            "NUMBA_CACHE_DIR": str(folder / "kernels"),
            # LLVM would ask /proc/cpuinfo, which describes the real processor.
            "NUMBA_CPU_NAME": "apple-m1",
            "NUMBA_CPU_FEATURES": "+neon",
            "PYTHONPATH": str(ROOT),
        }


class Windows:
    """Windows on x86-64. Wine 8 cannot load python-calamine, so workbooks cannot be read."""

    def missing(self):
        return missing({"wine": "Debian's wine and wine64"})

    def python(self):
        """The command that starts Python, and what to add to its environment."""
        wanted = [*_for_tests(sys_platform="win32"), "colorama", "tzdata"]
        wanted.append("typer<0.17")  # Later ones bring pydantic-core, which Wine 8 cannot load.

        def build(folder):
            install_python(folder, VERSION, "win-64")
            install_wheels(folder / "Lib/site-packages", ["win_amd64"], wanted)
            (folder / "DLLs/_wmi.pyd").unlink()  # It crashes Wine 8, and Python does without.

        folder = built("windows", [VERSION, wanted], build)
        return ["wine", folder / "python.exe"], {
            "NUMBA_CACHE_DIR": f"Z:{folder}/kernels",
            "PYTHONPATH": f"Z:{ROOT}",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=;ucrtbase=n,b",
            "WINEPATH": f"Z:{folder};Z:{folder}/Library/bin",
            "WINEPREFIX": str(folder / "wine"),
        }


PLATFORMS = {"arm": Arm(), "windows": Windows()}


def run_on(name, *arguments, **variables):
    """Runs that platform's Python to its end. Gives the exit code, and all that it printed."""
    command, environment = PLATFORMS[name].python()
    done = subprocess.run(
        [*command, *arguments],
        input=b"",  # Under Wine, Python starts only with pipes at both ends.
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=ROOT,
        env=os.environ | environment | variables,
        check=False,
    )
    return done.returncode, done.stdout.decode(errors="replace")


if __name__ == "__main__":
    if lacking := PLATFORMS[sys.argv[1]].missing():
        sys.exit(f"To run tests on {sys.argv[1]}, {lacking}.")
    code, said = run_on(*sys.argv[1:])
    print(said, end="")
    sys.exit(code)
