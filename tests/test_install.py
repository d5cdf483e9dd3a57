"""The package works outside the checkout, with nothing but the dependencies that it declares."""

import ast
import re
import shutil
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import nblab
from tests.as_a_user import fetch, opened, penguins_in, run, run_notebook


@pytest.mark.parametrize("name", nblab.__all__)
def test_public_name_exists(name):
    assert getattr(nblab, name) is not None


def test_import_loads_no_heavy_library():
    loaded = run(sys.executable, "-c", "import sys, nblab; print(*sys.modules)").split()
    assert {"numba", "pandas", "sklearn", "scipy", "ipywidgets"}.isdisjoint(loaded)


def test_every_library_that_the_package_imports_is_declared(root):
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    declared = {canonicalize_name(Requirement(line).name) for lines in lists for line in lines}
    imported = set()
    for path in (root / "nblab").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions() | {"cupy": ["cupy-cuda12x"]}
    assert "numba" in imported
    assert not [
        name
        for name in imported - sys.stdlib_module_names - {"nblab"}
        if declared.isdisjoint(map(canonicalize_name, providers.get(name, [name])))
    ]


@pytest.fixture(scope="module")
def repository(root, tmp_path_factory):
    """The working tree as it stands, committed in a new repository."""
    copy = tmp_path_factory.mktemp("repository")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=root)
    for name in names.split("\0"):
        if (root / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, copy / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy the working tree"]):
        run(*git, *step, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built by way of a source distribution, as a release would be."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository)
    return next(folder.glob("*.whl"))


@pytest.mark.full
def test_wheel_holds_every_module_widget_and_notebook(repository, wheel):
    names = run("git", "ls-files", "nblab", "widgets", "notebooks", cwd=repository).splitlines()
    expected = {name if name.startswith("nblab/") else f"nblab/{name}" for name in names}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.full
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_tour_and_train_run_outside_the_checkout(origin, repository, wheel, tmp_path):
    url = repository.as_uri().replace("file://", "git+file://localhost")  # Old pips want a host.
    requirement = {"wheel": wheel, "git": f"nblab-notebook[all] @ {url}"}
    programs, work = tmp_path / "env" / "bin", tmp_path / "work"
    work.mkdir()
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", "--quiet", "--no-compile", requirement[origin], cwd=work)
    place = run(programs / "python", "-c", "import nblab; print(nblab.__file__)", cwd=work)
    assert place.startswith(str(programs.parent))

    with opened([programs / "nblab"], work, tmp_path) as link:
        assert "jupyter-config-data" in fetch(link)
    run_notebook(work / "nblab-notebooks" / "00-tour.ipynb", tmp_path, programs / "python")

    said = run(programs / "nblab", "train", penguins_in(work), "--target", "species", cwd=work)
    assert float(re.search(r"^validation +\d+ +([\d.]+)%", said, re.MULTILINE)[1]) > 95
    shutil.rmtree(programs.parent)
