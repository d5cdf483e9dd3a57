"""Writes docs/blocks.md from the registry of parts.

python -m scripts.reference
"""

import ast
import inspect
import re
import textwrap
from pathlib import Path

import nblab as nl
from nblab.blocks.nodes import Node
from nblab.blocks.synapses import Synapse
from nblab.options import REQUIRED, Option, Part

PAGE = Path(__file__).parents[1] / "docs" / "blocks.md"

OPENING = """# Block reference

<!-- Written by `python -m scripts.reference`. Change the blocks, not this page. -->

Every block and plugin, with its options in the order that it takes them. Those after `*` must be
named. An option is also an attribute, and a field in the editor. The formulas are those that the
engine compiles; [Your own blocks](own-blocks.md) shows how to write one.
"""

FAMILIES = {
    "Layers": (
        Node,
        nl.Layer,
        """[Nets](nets.md) are made of these. In a formula, `x` is a unit's summed input with its
        bias, `y` its value, and `slope` the derivative of that. `total` and `largest` go over the
        units of a row, `noise` is uniform from 0 to 1, and `training` is 1
        while the net learns.""",
    ),
    "Synapses": (Synapse, nl.Full, "They join layers: `net.connect(a, b, synapse=…)`."),
    "Losses": (
        nl.Loss,
        nl.Loss,
        """`nl.Experiment(…, loss=…)`. `y` is an output, and a row's loss is the sum of `value` over
        its outputs. `slope` is what goes back: at `y`, or at the input of the layer it needs.""",
    ),
    "Optimizers": (
        nl.Optimizer,
        nl.Optimizer,
        """`nl.Experiment(…, optimizer=…)`. `step` is added to each weight, `gradient` is the mean
        over the batch, and `t` is 1 on the first step. What an optimizer remembers starts at 0.""",
    ),
    "Monitors": (nl.Monitor, nl.Monitor, "They act during [a run](training.md): `exp.use(…)`."),
    "Data plugins": (
        nl.Plugin,
        nl.Plugin,
        "[Plugins](plugins.md) chain onto data, as in `data | nl.Standardize()`.",
    ),
    "Worlds": (nl.World | nl.Arm, nl.World, "[A world](worlds.md) takes the place of the data."),
}
"""By heading: the classes under it, the one whose options are explained once, and an opening."""


def built_in(family: type) -> list[type[Part]]:
    """By name. A class enters the registry as its module is imported."""
    public = {name: getattr(nl, name) for name in dir(nl) if name[0].isupper()}
    kinds = (kind for name, kind in Part.registry.items() if public.get(name) is kind)
    return sorted((k for k in kinds if issubclass(k, family)), key=lambda k: k.__name__.lower())


def wrapped(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 100, break_on_hyphens=False)


def allowed(option: Option[object]) -> str:
    """In the words of its own refusal."""
    try:
        option.checked(object(), "")
    except ValueError as refusal:
        return str(refusal).partition(" must be ")[2].rpartition(", but it is")[0]
    return "any"


def table(options: list[Option[object]]) -> str:
    def row(option: Option[object]) -> str:
        default = "required" if option.default is REQUIRED else f"`{option.default!r}`"
        values = re.sub(r"(?<=number) that is", ",", allowed(option)).removeprefix("one of ")
        cells = f"`{option.name}`", default, values, option.help
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    head = ["| Option | Default | Values | Meaning |", "| --- | --- | --- | --- |"]
    return "\n".join([*head, *map(row, options)]) if options else ""


def formulas(kind: type[Part]) -> str:
    """Each formula's body, with its results named in place of `return`."""
    lines = []
    for name in getattr(kind, "formulas", ()):
        formula = kind.written_slope() if name == "slope" else getattr(kind, name)
        if formula is None:
            continue
        (function,) = ast.parse(textwrap.dedent(inspect.getsource(formula.function))).body
        for statement in function.body[bool(ast.get_docstring(function)) :]:
            if not isinstance(statement, ast.Return):
                lines.append(ast.unparse(statement))
                continue
            names = ("step", *kind.moments) if name == "update" else (name,)
            values = statement.value.elts if len(names) > 1 else [statement.value]
            pairs = zip(names, map(ast.unparse, values), strict=True)
            lines += [f"{left} = {right}" for left, right in pairs if left != right]
    return "\n".join(["```text", *lines, "```"]) if lines else ""


def entry(kind: type[Part], common: list[Option[object]]) -> list[str]:
    prose = inspect.cleandoc(kind.__doc__ or "").split(">>>")[0].strip().split("\n\n")
    if partner := getattr(kind, "partner", None):
        prose[0] += f" It needs a `{partner.__name__}` output."
    call = inspect.Signature(
        [each.replace(default=each.empty) for each in kind.__signature__.parameters.values()]
    )
    return [
        f"### {kind.__name__}",
        f"`nl.{kind.__name__}{call}`",
        *map(wrapped, prose),
        formulas(kind),
        table([option for option in kind.options.values() if option not in common]),
    ]


def page() -> str:
    contents, sections = ["| Family | Members |", "| --- | --- |"], []
    for heading, (family, base, opening) in FAMILIES.items():
        kinds = built_in(family)
        common = [
            o for o in base.options.values() if sum(o in k.options.values() for k in kinds) > 1
        ]
        links = ", ".join(f"[{kind.__name__}](#{kind.__name__.lower()})" for kind in kinds)
        contents.append(f"| [{heading}](#{heading.lower().replace(' ', '-')}) | {links} |")
        shared = " Those that take these options share their meaning:" * bool(common)
        sections += [f"## {heading}", wrapped(opening + shared), table(common)]
        sections += [part for kind in kinds for part in entry(kind, common)]
    return "\n\n".join(filter(None, [OPENING.strip(), "\n".join(contents), *sections])) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
