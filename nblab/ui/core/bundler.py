"""Loads the browser side, the ES modules and style sheets in `widgets/`, for anywidget."""

import json
import posixpath
import re
from importlib.resources import files

_IMPORT = re.compile(r"""(\b(?:from|import)\s*)["'](\.\.?/[^"']+)["']""")

_LOADER = """const urls = {};
for (const [name, source] of %s) {
  const linked = source.replace(/@@(.+?)@@/g, (_, needed) => urls[needed]);
  urls[name] = URL.createObjectURL(new Blob([linked], {type: "text/javascript"}));
}
const entry = import(urls[%s]).finally(() => Object.values(urls).forEach(URL.revokeObjectURL));
export default {render: async (context) => (await entry).default.render(context)};
"""


def bundle(entry: str) -> str:
    """One module, for `_esm`, that holds `entry` and all it imports by relative path.

    anywidget cannot resolve relative imports, so the browser turns each file into a blob and
    links them by URL. The files stay real modules, and stack traces give their own lines.

    An entry with imports exports `{render}` alone. Only that waits for the files: a model that
    anywidget has not set up within two seconds, as on a busy machine, hears nothing ever after.
    """
    linked: dict[str, str] = {}

    def visit(name: str, importers: tuple[str, ...]) -> None:
        def link(found: re.Match[str]) -> str:
            needed = posixpath.normpath(posixpath.join(posixpath.dirname(name), found[2]))
            visit(needed, (*importers, name))
            return f'{found[1]}"@@{needed}@@"'

        if name in importers:
            raise ValueError(f"Modules import each other: {' -> '.join((*importers, name))}.")
        if name not in linked:
            linked[name] = f"{_IMPORT.sub(link, _read(name))}\n//# sourceURL=nblab/{name}"

    visit(entry, ())
    if len(linked) == 1:
        return linked[entry]
    return _LOADER % (json.dumps(list(linked.items())), json.dumps(entry))


def style(*names: str) -> str:
    """The named style sheets, joined, for `_css`."""
    return "\n".join(map(_read, names))


def _read(name: str) -> str:
    return (files("nblab.widgets") / name).read_text("utf-8")
