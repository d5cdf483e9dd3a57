"""The property panel as plain values: a field for each option, and what else can be done."""

from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

from nblab.blocks.nodes import Input, Node
from nblab.data import Data
from nblab.data.file_source import Source
from nblab.data.preparation.diagnostics import briefly
from nblab.data.samples import Sample
from nblab.data.text import Text
from nblab.nets.nested import Nested
from nblab.options import Option, Part
from nblab.training.monitors.macro import Macro
from nblab.ui.core.controls import Control, control, for_option, value_menu
from nblab.ui.core.queries import inputs_in_use, source_of
from nblab.ui.core.reading_options import offers, sheet_menu, typed_options
from nblab.ui.core.uploads import tables_nearby
from nblab.ui.editor import palette
from nblab.ui.editor.actions import data_choice, macros
from nblab.ui.editor.actions.building import inferred_size
from nblab.ui.editor.draft import Draft
from nblab.ui.editor.drawing import Output
from nblab.ui.editor.gestures import learner_of, link_of, part_of, split
from nblab.ui.editor.scene import complaints

_MOST_COLUMNS = 300
_NOT_FOR_A_FORM = ("net", "weights", "function")
Plain = dict[str, Any]
_surveys: WeakKeyDictionary[Data, tuple[list[Hashable], list[str]]] = WeakKeyDictionary()


def _field(block: str, control: Control, gesture: str = "set_option", **call: Any) -> Control:
    """The page calls `gesture` with `values`, and the new value under the name `gives`."""
    usual = {"values": {"block": block, "name": control["name"]}, "gives": "value"}
    return control | {"gesture": gesture} | usual | call


def _text(name: str, label: str, text: str, tip: str, hint: str = "") -> Control:
    return _field("data", control("text", name, label, text, tip=tip, hint=hint))


def _action(label: str, gesture: str, **values: Any) -> Plain:
    return {"label": label, "gesture": gesture, "values": values}


def _option(block: str, part: Part, option: Option[Any]) -> Control:
    return _field(block, for_option(option, getattr(part, option.name)))


def _kind_menu(block: str, chosen: str) -> Plain:
    role = split(block)[0]
    names = [
        name
        for name, kind in palette.kinds().items()
        if palette.role_of(kind) == role and not palette.required(kind)
    ]
    choices = [["", "automatic"]] * (role == "teacher") + [[name, name] for name in names]
    menu = value_menu("kind", "Kind", choices, chosen, tip="Put another kind in its place.")
    return _field(block, menu, "change_kind", values={"block": block}, gives="kind")


def _about_layer(draft: Draft, block: str, layer: Node, panel: Plain) -> None:
    net = draft.here
    for field in panel["fields"]:
        if field["label"] == "Size" and layer.size is None:
            size = inferred_size(draft, layer)
            field["hint"] = "open" if size is None else f"{size} (inferred)"
    if layer.size is None and draft.net.configure().shape(layer):
        panel["notes"] = draft.net.explain(f"{draft.prefix}{layer.name}").splitlines()[-4:]
    if panel["wrong"] and layer.size is not None and "size" in "".join(panel["wrong"]):
        fix = _action("Let its size be inferred", "set_option", block=block, name="size", value="")
        panel["fixes"] = [fix]
    wired = {link.target for link in net.links if link.source is layer}
    targets = [k for k in net.layers if k not in wired and not isinstance(k, Input)]
    choices = [("", "choose…"), *((f"layer:{k.name}", k.name) for k in targets)]
    tip = "Lead a synapse from this layer to another."
    menu = value_menu("wire to", "Wire to", choices, "", tip=tip)
    panel["fields"].append(_field(block, menu, "connect", values={"source": block}, gives="target"))
    if not isinstance(layer, Input):
        tip = "Otherwise the output is the layer that nothing follows."
        switch = control("switch", "output", "Marked as output", layer in net.marked, tip=tip)
        call = {"values": {"block": block}, "gives": "marked"}
        panel["fields"].append(_field(block, switch, "mark_output", **call))
    if layer.inner is not None:
        panel["actions"] += [
            _action("Step into", "step_into", block=block),
            _action("Unnest", "unnest", block=block),
            _action("Save to library…", "keep_in_library", block=block, name=layer.name),
        ]


def _survey(data: Data) -> tuple[list[Hashable], list[str]]:
    """Its inputs in use and its notes. Both take a pass over the rows, so they are kept."""
    if data not in _surveys:
        try:
            inputs = inputs_in_use(data, data.with_plugins().treatment())
        except ValueError:  # The canvas says why it cannot be prepared.
            inputs = data.inputs
        _surveys[data] = inputs, briefly(data.notes)
    return _surveys[data]


def _columns(data: Data) -> list[Plain]:
    choices = [[number, str(name)] for number, name in enumerate(data.header)]
    if len(choices) > _MOST_COLUMNS:
        return []
    targets, inputs = (
        [data.header.index(n) for n in names] for names in (data.targets, _survey(data)[0])
    )
    others = [choice for choice in choices if choice[0] not in targets]
    menu = [[[number], name] for number, name in choices]
    if len(targets) != 1:
        menu.insert(0, [targets, ", ".join(map(str, data.targets)) or "none"])
    target = value_menu("targets", "Target", menu, targets, tip="The column to predict.")
    ticks = value_menu("inputs", "Inputs", others, None, tip="The columns to learn from.")
    ticks |= {"kind": "ticks", "value": inputs}
    return [_field("data", target), _field("data", ticks)][: 1 + bool(others)]


def _about_data(draft: Draft) -> Plain:
    data, validation = draft.setup.data, draft.setup.validation
    source = source_of(data)
    chosen = {Sample: "sample:{0.name}", Source: "file:{0.location.public}"}.get(type(source), "")
    chosen = chosen.format(source)
    files = [f"file:{path}" for path in tables_nearby()]
    sources = [*files, *(f"sample:{name}" for name in palette.sample_makers())]
    sources += [f"text:{name}" for name in palette.TEXTS]
    given = "a text" if data_choice.is_text(data) else "given in Python"
    shown = {"": "choose…" if data is None else given} if not chosen else {}
    shown |= {each: split(each)[1] for each in (*sources, chosen) if each}
    tip = "A file beside the notebook, or a sample."
    menu = value_menu("source", "Source", shown.items(), chosen, tip=tip)
    fields = [_field("data", menu, "choose_data", values={}, gives="source")]
    if isinstance(source, Source) and (sheets := sheet_menu(source)):
        fields.append(_field("data", sheets))
    is_table = isinstance(data, Data) and not data_choice.is_text(data)
    if is_table:
        fields += _columns(data)
    elif isinstance(data, Text):
        fields.append(_text("context", "Context", str(data.context), "How many tokens a row has."))
    if isinstance(source, Sample):
        tip = "An argument of the sample."
        arguments = data_choice.sample_arguments(source).items()
        fields += [
            _text(name, name.replace("_", " ").capitalize(), str(value), tip)
            for name, value in arguments
        ]
    others = []
    if isinstance(source, Source):
        text = typed_options(source.arguments)
        others = [
            _action(words, "set_option", block="data", name="reading", value=options)
            for words, options in offers(text, source.choices)
        ]
        tip = "Arguments of nl.read, for what the file leaves open."
        fields.append(_text("reading", "Reading", text, tip, hint='decimal=","'))
    if isinstance(validation, str | float | int):
        tip, share = "The share of the rows that is held out.", str(validation).replace("auto", "")
        fields.append(_text("validation", "Held out", share, tip, hint="auto"))
    return {
        "title": "Data",
        "help": ["The rows to learn from. Text, gaps and scales are seen to by themselves."],
        "fields": fields,
        "remarks": _survey(data)[1] if is_table else [],
        "offers": others,
        "actions": [_action("Upload…", "upload"), _action("Path or URL…", "choose_data")],
    }


def _about_output(block: str, output: Output) -> Plain:
    """Only the options that bear on what it writes."""
    names = ["what", "file", *["steps"] * (output.what == "forecast")]
    fields = [_option(block, output, output.options[name]) for name in names]
    actions = [_action("Write now", "write_output", block=block)]
    if output.what in ("predictions", "forecast"):
        chosen = f"file:{output.rows}" if output.rows else ""
        files = {f"file:{path}": path for path in (*tables_nearby(), output.rows) if path}
        tip = "The rows to predict: those of the data, or of a second file."
        menu = value_menu("rows", "Rows", ({"": "the data"} | files).items(), chosen, tip=tip)
        fields.insert(
            1, _field(block, menu, "choose_rows", values={"block": block}, gives="source")
        )
        if output.rows:
            reading = _option(block, output, output.options["reading"]) | {"hint": 'sheet="2024"'}
            call = {"values": {"block": block, "source": chosen}, "gives": "options"}
            fields.insert(2, _field(block, reading, "choose_rows", **call))
        actions.append(_action("Upload rows…", "upload", block=block))
    return {"fields": fields, "actions": actions}


def properties(draft: Draft, block: str) -> Plain:
    """The panel for one block."""
    panel: Plain = {"id": block, "wrong": complaints(draft)[block], "actions": [], "fields": []}
    role, setup = split(block)[0], draft.setup
    if role == "data" and not isinstance(setup.data, Part):
        return panel | _about_data(draft)
    if role == "teacher" and setup.loss is None:
        if learner := learner_of(draft):
            about = f"{type(learner).__name__} learns by its own rule: there is no loss to choose."
            return panel | {"title": "Teacher", "help": [about]}
        about = "Scores the net's answers: cross-entropy after Softmax, else squared error."
        return panel | {"title": "Teacher", "help": [about], "fields": [_kind_menu(block, "")]}
    part = part_of(draft, block)
    kind = type(part).__name__
    skipped = (*_NOT_FOR_A_FORM, "on") if role == "extra" else _NOT_FOR_A_FORM
    options = [option for name, option in part.options.items() if name not in skipped]
    panel |= {"title": kind, "help": palette.help_for(type(part))}
    panel["fields"] = [_option(block, part, option) for option in options]
    if role in ("layer", "wire", "teacher", "optimizer") and not isinstance(part, Nested):
        panel["fields"].insert(0, _kind_menu(block, kind))
    if isinstance(part, Node):
        _about_layer(draft, block, part, panel)
    elif role == "wire" and panel["wrong"] and link_of(draft, block).synapse.equal_sizes:
        panel["fixes"] = [_action("Make it Full", "change_kind", block=block, kind="Full")]
    elif role == "step":
        moves = {"Earlier": -1, "Later": 1}.items()
        panel["actions"] = [_action(word, "move_plugin", block=block, by=by) for word, by in moves]
    elif isinstance(part, Output):
        panel |= _about_output(block, part)
    elif isinstance(part, Macro):
        text = macros.text_of(part)
        edit = [_action("Edit…", "write_macro", block=block, text=text)] if text else []
        panel["actions"] = [*edit, _action("Call now", "call_macro", block=block)]
    return panel
