"""No Mac is run. pip only works out what it would install on one."""

import json

import pytest
from packaging.utils import canonicalize_name

from tests.platforms.environments import EXTRAS, dependencies, install_wheels

pytestmark = pytest.mark.full

LINUX = [f"manylinux{glibc}_x86_64" for glibc in ("_2_34", "_2_28", "_2_27", "_2_26", "2014")]


@pytest.mark.parametrize("processor", ["x86_64", "arm64"])
def test_pip_would_compile_nothing(processor, tmp_path):
    """pip takes the newest release, wheel or not. Linux has wheels of all, and so tells which."""
    wanted = dependencies(*EXTRAS, sys_platform="darwin", platform_machine=processor)

    def wheels(platforms):
        install_wheels(tmp_path, platforms, wanted, "--dry-run", "--report", tmp_path / "report")
        report = json.loads((tmp_path / "report").read_text("utf-8"))
        chosen = (each["metadata"] for each in report["install"])
        return {(canonicalize_name(each["name"]), each["version"]) for each in chosen}

    on_mac, newest = wheels([f"macosx_14_0_{processor}"]), wheels(LINUX)
    assert on_mac == newest, f"Wheels: {sorted(on_mac - newest)}. Newest: {sorted(newest - on_mac)}"
