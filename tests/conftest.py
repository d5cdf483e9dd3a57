import importlib.util
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).resolve().parents[1]

# The same examples every time, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "nblab",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("nblab")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")


def pytest_sessionstart(session):
    """Otherwise every process that a test starts would compile the kernels in the background."""
    if not hasattr(session.config, "workerinput"):
        from nblab.training.engine.precompile import compile_all

        compile_all()


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [i for i in items if not i.get_closest_marker("full")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and importlib.util.find_spec("cupy") is None:
        pytest.skip("CuPy is not installed")


@pytest.fixture(scope="session")
def root():
    """The checkout."""
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets beside the checkout. They may not be shipped with it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/data beside the checkout")
    return folder


@pytest.fixture
def own_parts():
    """Afterwards, forgets the classes of part that a test defined, so that no palette has them."""
    from nblab.options import Part

    before = dict(Part.registry)
    yield
    for name, kind in list(Part.registry.items()):
        if not kind.__module__.startswith("nblab."):
            del Part.registry[name]
    Part.registry.update(before)
