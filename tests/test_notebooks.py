import base64
import io
import json
import re

import nbformat
import numpy as np
import pytest
from PIL import Image

from scripts.lessons import LESSONS, ROOT, _smaller, executed

each_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def links_in(cells):
    text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    return re.findall(r"\]\(([^):]+)\)", text)


def exercises_in(cells):
    return [i for i, cell in enumerate(cells) if "exercise" in cell.metadata.get("tags", ())]


def answers_to(path):
    return (ROOT / "answers" / f"{path.stem}.py").read_text().split("# %%")


def verdict_of(cell):
    return cell.outputs[-1].data["text/plain"]


def test_the_contents_list_every_lesson_in_order():
    contents = nbformat.read(ROOT / "notebooks" / "contents.ipynb", 4)
    assert LESSONS[0].name == "00-tour.ipynb"
    assert links_in(contents.cells) == [path.name for path in LESSONS]


@each_lesson
def test_a_lesson_has_its_parts_and_leads_to_the_next(path):
    lesson = nbformat.read(path, 4)
    nbformat.validate(lesson)
    assert lesson.metadata.kernelspec.name == "python3"
    assert "?" in lesson.cells[0].source
    assert any("**What to notice" in cell.source for cell in lesson.cells)
    assert len(exercises_in(lesson.cells)) == len(answers_to(path))
    assert all((path.parent / link).is_file() for link in links_in(lesson.cells))
    following = [*(each.name for each in LESSONS), "contents.ipynb"][LESSONS.index(path) + 1]
    assert following in links_in(lesson.cells[-1:])


@each_lesson
def test_a_lesson_can_be_read_with_no_kernel(path):
    """If this fails, run `python -m scripts.lessons` with the lesson's number."""
    lesson = nbformat.read(path, 4)
    outputs = [output for cell in lesson.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    for place in exercises_in(lesson.cells):
        assert verdict_of(lesson.cells[place]).startswith("Not yet")
    for output in outputs:
        output.get("data", {}).pop("image/png", None)
    unwanted = r"widget-(view|state)|has no picture|stderr|/tmp/|/home/|site-packages| at 0x"
    assert not re.findall(unwanted, json.dumps(lesson))


def test_a_smaller_picture_keeps_the_colour_of_a_large_area():
    pixels = np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8)
    pixels[10:] = 31, 131, 196
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    smaller = base64.b64decode(_smaller(base64.b64encode(file.getvalue()).decode()))
    kept = Image.open(io.BytesIO(smaller)).convert("RGB").getpixel((50, 50))
    assert kept == pytest.approx((31, 131, 196), abs=2)


def test_the_course_is_small_enough_to_ship():
    assert sum(path.stat().st_size for path in LESSONS) < 4_000_000


@pytest.mark.full
@each_lesson
def test_a_lesson_runs_and_its_exercise_passes_only_when_answered(path):
    lesson = nbformat.read(path, 4)
    answers = dict(zip(exercises_in(lesson.cells), answers_to(path), strict=True))
    cells = executed(lesson, answers)
    for place in exercises_in(cells):
        handed_out, answered = map(verdict_of, cells[place : place + 2])
        assert handed_out.startswith("Not yet"), handed_out
        assert answered.startswith("Passed"), answered
