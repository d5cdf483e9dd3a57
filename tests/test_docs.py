import re
import subprocess
from pathlib import Path

import nbformat
import pytest

from tests.as_a_user import penguins_in, run_notebook

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(text):
    blocks = BLOCK.findall(text)
    return [code for waived, language, code in blocks if language == "python" and not waived]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def test_examples_are_the_python_blocks_that_are_not_waived():
    text = "```python\na\n```\n```sh\nb\n```\n<!-- not run -->\n```python\nc\n```\n"
    assert examples(text) == ["a\n"]


@each(PAGES)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(PAGES)
def test_links_to_a_heading_find_it(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)#([^)]+)\)", page.read_text("utf-8"))
    dead = [link for link in links if link[1] not in anchors(page.parent / (link[0] or page.name))]
    assert dead == []


def test_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def run_examples(codes, tmp_path):
    (folder := tmp_path / "work").mkdir()
    penguins_in(folder)
    cells = [nbformat.v4.new_code_cell(code) for code in codes]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "page.ipynb")
    run_notebook(folder / "page.ipynb", tmp_path)


@pytest.mark.full
@each([page for page in PAGES if page.exists() and examples(page.read_text("utf-8"))])
def test_examples_run_in_order_in_a_notebook(page, tmp_path):
    run_examples(examples(page.read_text("utf-8")), tmp_path)


RELEASE = "7a2d7cb"


def released(*command):
    """What git says of the last release, or nothing in a checkout that lacks its history."""
    done = subprocess.run(["git", *command], cwd=ROOT, capture_output=True, check=False)
    return done.stdout.decode()


@pytest.mark.full
@pytest.mark.parametrize(
    "page", re.findall(r".*\.md", released("ls-tree", "--name-only", RELEASE, "README.md", "docs/"))
)
def test_examples_of_the_released_manual_still_run(page, tmp_path):
    then = examples(released("show", f"{RELEASE}:{page}"))
    if not then or ((ROOT / page).exists() and then == examples((ROOT / page).read_text("utf-8"))):
        pytest.skip("it has no examples but those of the present manual")
    run_examples(then, tmp_path)
