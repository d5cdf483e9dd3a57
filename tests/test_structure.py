"""No package uses another's underscore names. import-linter checks the order and the cycles."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

import nblab


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def defined_by(node):
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
            return name
        case ast.Attribute(ast.Name("self" | "cls"), name, ast.Store()):
            return name
    return None


def used_by(node):
    match node:
        case ast.Attribute(_, name):
            return name
        case ast.Call(ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(name), *_]):
            return name
    return None


def trespasses(folder):
    """Each use of a private name that another top-level package defines, and its own does not."""
    owners, uses, found = defaultdict(set), [], []
    for file in sorted(folder.rglob("*.py")):
        path = file.relative_to(folder)
        package = path.parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            owners[defined_by(node)].add(package)
            if is_private(name := used_by(node) or ""):
                uses.append((name, package, f"{path.as_posix()}: {name}"))
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("nblab."):
                names = [each.name for each in node.names if is_private(each.name)]
                if node.module.split(".")[1] != package:
                    found += [f"{path.as_posix()}: {name}" for name in names]
    return found + [
        at for name, package, at in uses if owners[name] and package not in owners[name]
    ]


def test_no_package_uses_the_private_names_of_another():
    assert trespasses(Path(nblab.__file__).parent) == []


@pytest.mark.parametrize(
    "use",
    [
        "model._store",
        "getattr(model, '_store', None)",
        "from nblab.low.model import _store",
        "class Sub(Model):\n def size(self): return self._store",
    ],
)
def test_the_check_finds_each_kind_of_use(use, tmp_path):
    for name, code in {
        "low/model.py": "class Model:\n def __init__(self): self._store = 1",
        "low/friend.py": use,
        "high/view.py": use,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(code)
    assert trespasses(tmp_path) == ["high/view.py: _store"]
