import shutil
from pathlib import Path

import nbformat
import pytest

from tests.as_a_user import run_notebook

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def test_the_course_starts_with_the_tour():
    assert NOTEBOOKS[0].name == "00-tour.ipynb"


@each_notebook
def test_notebook_is_valid_and_opens_without_asking_for_a_kernel(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert notebook.metadata.kernelspec.name == "python3"


@pytest.mark.full
@each_notebook
def test_notebook_runs_alone_in_an_empty_folder(path, tmp_path):
    (folder := tmp_path / "work").mkdir()
    run_notebook(Path(shutil.copy(path, folder)), tmp_path)
