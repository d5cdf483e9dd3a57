import shutil
import sys

import pytest

from nblab.kernels.gpu import gpu_device
from tests.kernels.gpu import stand_in as standing_in


@pytest.fixture(scope="session")
def _stand_in_card(request, tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the stand-in for a GPU needs Linux and g++")
    cache = getattr(request.config, "cache", None)
    return standing_in.card(cache.mkdir("kernels") if cache else tmp_path_factory.mktemp("kernels"))


@pytest.fixture
def stand_in(_stand_in_card, monkeypatch):
    """Makes device="cuda" the stand-in."""
    monkeypatch.setattr(gpu_device, "card", lambda: _stand_in_card)
    monkeypatch.setattr(_stand_in_card.cupy, "room", _stand_in_card.cupy.room)
    return _stand_in_card


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def card(request):
    """The test runs twice: on the stand-in, and on a real card if there is one."""
    if request.param == "stand-in":
        return request.getfixturevalue("stand_in")
    try:
        return gpu_device.card()
    except ValueError as missing:
        pytest.skip(str(missing))
