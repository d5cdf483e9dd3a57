"""Runs the lessons and keeps their outputs, so that they can be read with no kernel.

    python -m scripts.lessons          # all of them
    python -m scripts.lessons 02 14    # only these

A cell's metadata may have "play": code that does what the text asks the reader to do by hand, such
as pressing Run. It is run after the cell, and shows only in the pictures.
"""

import base64
import copy
import io
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from PIL import Image

from nblab.ui.core.saved_pictures import HINT
from tests.as_a_user import run_notebook

ROOT = Path(__file__).parents[1]
LESSONS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))

_KEPT = ("text/plain", "text/html", "text/markdown", "text/latex", "image/png")
_COLOURS = 96
_WIDEST = 1400  # Pixels. JupyterLab shows a picture at about 1,000.
_PASSING_REMARKS = re.compile(r"^(nblab is compiling|Matplotlib is building).*\n", re.MULTILINE)


def executed(lesson: NotebookNode, after: dict[int, str]) -> list[NotebookNode]:
    """Its cells, run in an empty folder. `after` is code to run after some, by their place.

    That code gets cells of its own, with "added" in their metadata.
    """
    cells = []
    for place, cell in enumerate(copy.deepcopy(lesson.cells)):
        cells.append(cell)
        if place in after:
            cells.append(nbformat.v4.new_code_cell(after[place], metadata={"added": True}))
    with tempfile.TemporaryDirectory() as home:
        (folder := Path(home, "work")).mkdir()
        path = folder / "lesson.ipynb"
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=lesson.metadata), path)
        run_notebook(path, Path(home))
        return nbformat.read(path, 4).cells


def with_outputs(lesson: NotebookNode) -> NotebookNode:
    cells = enumerate(lesson.cells)
    plays = {place: cell.metadata.play for place, cell in cells if "play" in cell.metadata}
    ran = [cell for cell in executed(lesson, plays) if "added" not in cell.metadata]
    lesson = copy.deepcopy(lesson)
    for cell, done in zip(lesson.cells, ran, strict=True):
        if cell.cell_type == "code":
            # With no counts, a student can tell which cells they have run themselves.
            cell.execution_count = None
            cell.outputs = [kept for output in done.outputs if (kept := _lasting(output))]
    return lesson


def _lasting(output: NotebookNode) -> NotebookNode | None:
    """What of an output means something without its kernel."""
    if output.output_type == "stream":
        text = _PASSING_REMARKS.sub("", output.text)
        return nbformat.v4.new_output("stream", name=output.name, text=text) if text else None
    data = {kind: output.data[kind] for kind in _KEPT if output.data.get(kind)}
    if not data:
        return None
    if "image/png" in data:
        data["image/png"] = _smaller(data["image/png"])
    if data.get("text/html", "").endswith(HINT):
        data["text/html"] = HINT  # Its styles are for the widget, which is dropped.
    metadata = {kind: value for kind, value in output.metadata.items() if kind in data}
    return nbformat.v4.new_output("display_data", data, metadata=metadata)


def _smaller(png: str) -> str:
    picture = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGBA")
    picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    picture.thumbnail((_WIDEST, picture.height))
    # Coverage alone picks outlying colours. K-means moves each to the middle of its pixels.
    few = picture.convert("RGB").quantize(_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=5)
    few.save(file := io.BytesIO(), "PNG", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def main(numbers: list[str]) -> None:
    for path in LESSONS:
        if not numbers or path.name.startswith(tuple(numbers)):
            nbformat.write(with_outputs(nbformat.read(path, 4)), path)
            print(f"{path.name}: {path.stat().st_size / 1000:,.0f} kB", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
