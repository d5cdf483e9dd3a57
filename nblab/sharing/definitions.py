"""Finds the source of a user's functions and classes, and defines them again from it."""

import ast
import builtins
import dis
import functools
import hashlib
import linecache
import sys
import sysconfig
import textwrap
import types
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import nblab
from nblab.changes import is_ours
from nblab.compiler.formula import Formula

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_DEFINING = (ast.FunctionDef, ast.Lambda, ast.ClassDef)
_MODULE = "nblab_saved"


@dataclass(frozen=True)
class Definition:
    name: str
    """The name in its definition. A lambda's is "<lambda>"."""
    source: str
    names: dict[str, Any]
    """The globals and closure variables that the source refers to."""


def is_numpy_function(thing: Any) -> bool:
    """Whether it is a NumPy ufunc. Those have no side effects, so loading one needs no trust."""
    return isinstance(thing, np.ufunc) and getattr(np, thing.__name__, None) is thing


def import_path(thing: Any) -> tuple[str, str] | None:
    """The module and the name of something that is installed, and so need not be saved."""
    name, home = getattr(thing, "__name__", ""), getattr(thing, "__module__", None)
    if is_ours(thing) and getattr(nblab, name, None) is thing:
        return "nblab", name  # The module that defines it may move.
    for module_name in [home] if home else ["numpy", "scipy.special"]:
        module = sys.modules.get(module_name)
        if module_name != "__main__" and getattr(module, name, None) is thing:
            return (module_name, name) if is_installed(module_name) else None
    return None


def is_installed(module: str) -> bool:
    """Whether another process with the same packages can import it."""
    if module == "__main__" or module not in sys.modules:
        return False
    file = getattr(sys.modules[module], "__file__", None) or _INSTALLED[0]
    return module.startswith("nblab.") or file.startswith(_INSTALLED) or "site-packages" in file


def definition_of(thing: Any) -> Definition:
    found = None
    if isinstance(thing, types.FunctionType | type):
        found = _located(thing)
    if found is None:
        raise ValueError(
            f"The source of {getattr(thing, '__qualname__', thing)!r:.80} cannot be found, so it "
            "cannot be written down. Define it with def, lambda or class, in a cell or a file."
        )
    text, node = found
    if isinstance(node, ast.Lambda):
        source = ast.unparse(node)
    else:
        # `thing` is the undecorated function, so only a class keeps its decorators.
        first = node.decorator_list[0] if isinstance(thing, type) and node.decorator_list else node
        source = "".join(text[first.lineno - 1 : node.end_lineno]).rstrip()
        if node.col_offset:
            dedented = textwrap.dedent(source)
            node.decorator_list = [] if first is node else node.decorator_list
            source = dedented if _parses_as(dedented, node) else ast.unparse(node)
    around = _visible_names(thing)
    used = _names_used(compile(source, "<saved>", "exec", dont_inherit=True))
    names = {name: around[name] for name in used if name in around and name[:2] != "__"}
    name = _name_of(node)
    return Definition(name, source, {n: v for n, v in names.items() if n != name or v is not thing})


def _parses_as(source: str, node: ast.AST) -> bool:
    """Whether `source` still means `node`. Dedenting would alter a multi-line string."""
    try:
        return ast.dump(ast.parse(source).body[0]) == ast.dump(node)
    except SyntaxError:
        return False


def _functions(thing: Any) -> list[types.FunctionType]:
    """A function itself, or a class's methods, including formulas and properties."""
    if not isinstance(thing, type):
        return [thing]
    members = map(_unwrapped, vars(thing).values())
    found = (each for each in members if isinstance(each, types.FunctionType))
    return [each for each in found if thing.__name__ in each.__qualname__.split(".")]


def _unwrapped(member: Any) -> Any:
    if isinstance(member, Formula):
        return member.function
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    if isinstance(member, property):
        return member.fget
    return member.func if isinstance(member, functools.cached_property) else member


def _name_of(node: ast.FunctionDef | ast.ClassDef | ast.Lambda) -> str:
    return "<lambda>" if isinstance(node, ast.Lambda) else node.name


def _located(thing: Any) -> tuple[list[str], Any] | None:
    """The source lines and AST node. A class from a notebook is found through its methods."""
    code = next((function.__code__ for function in _functions(thing)), None)
    module_file = getattr(sys.modules.get(thing.__module__), "__file__", None)
    cells = [name for name in reversed(list(linecache.cache)) if not name.startswith(_INSTALLED)]
    for file in [code.co_filename] if code else [module_file] if module_file else cells:
        lines = linecache.getlines(file)
        if not code and f"class {thing.__name__}" not in "".join(lines):
            continue
        try:
            nodes = [n for n in ast.walk(ast.parse("".join(lines))) if isinstance(n, _DEFINING)]
        except SyntaxError:
            continue
        if fitting := [node for node in nodes if _defines(node, thing, code)]:
            return lines, fitting[-1]
    return None


def _defines(node: Any, thing: Any, code: types.CodeType | None) -> bool:
    name = code.co_name if code and not isinstance(thing, type) else thing.__name__
    if _name_of(node) != name:
        return False
    if code is None:
        return isinstance(node, ast.ClassDef)
    decorators = [] if isinstance(node, ast.Lambda) else node.decorator_list
    first = min(each.lineno for each in [node, *decorators])
    if isinstance(thing, type):
        return isinstance(node, ast.ClassDef) and first <= code.co_firstlineno <= node.end_lineno  # type: ignore[operator]
    if not isinstance(node, ast.Lambda):
        return bool(first == code.co_firstlineno)
    # A line may hold several lambdas: this one's instructions span just its own body.
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if d]
    spans = [span for span in spans if span[0] != span[1]]
    body = node.body
    within = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    inside = all(within[0] <= start and end <= within[1] for start, end in spans[:-1] or spans)
    return first == code.co_firstlineno and inside


def _visible_names(thing: Any) -> dict[str, Any]:
    around = dict(vars(sys.modules.get(thing.__module__, builtins)))
    for function in _functions(thing):
        around |= function.__globals__
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        around |= {name: cell.cell_contents for name, cell in cells}
    around |= getattr(thing, "__dict__", {}).get("__saved_names__", {})
    bases = {base.__name__: base for base in getattr(thing, "__bases__", ()) if not is_ours(base)}
    return {n: v for n, v in (around | bases).items() if getattr(builtins, n, around) is not v}


def _names_used(code: types.CodeType) -> Iterator[str]:
    own: set[str] = set()
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME":
            own.add(step.argval)
        elif step.opname == "LOAD_GLOBAL" or (
            step.opname == "LOAD_NAME" and step.argval not in own
        ):
            yield step.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_used(constant)


def run(definition: Definition) -> tuple[Any, dict[str, Any]]:
    """Define it again, and return it with its namespace. This runs code: only for trusted files."""
    source = definition.source + "\n"
    file = f"<saved {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace = {"__name__": _MODULE} | definition.names
    if definition.name == "<lambda>":
        return eval(compile(source, file, "eval", dont_inherit=True), namespace), namespace  # noqa: S307
    exec(compile(source, file, "exec", dont_inherit=True), namespace)  # noqa: S102
    thing = namespace[definition.name]
    if isinstance(thing, type):  # A class with no methods has no __globals__ to find them by.
        thing.__saved_names__ = namespace  # type: ignore[attr-defined]
    return thing, namespace
