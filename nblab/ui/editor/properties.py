"""The property panel as plain values: a field for each option, and what else can be done."""

from typing import Any

from nblab.blocks.nodes import Input, Node
from nblab.data import Data
from nblab.data.file_source import Source
from nblab.data.samples import Sample
from nblab.nets.nested import Nested
from nblab.options import Option, Part
from nblab.training.monitors.macro import Macro
from nblab.ui.core.forms import parsed, typed
from nblab.ui.core.queries import source_of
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


def _field(block: str, name: str, kind: str, value: Any, tip: str, **more: Any) -> Plain:
    """The page calls `gesture` with `values`, and the new value under the name `gives`."""
    call = {"gesture": "set_option", "values": {"block": block, "name": name}, "gives": "value"}
    label = name.replace("_", " ").capitalize()
    return {"label": label, "kind": kind, "value": value, "help": tip} | call | more


def _action(label: str, gesture: str, **values: Any) -> Plain:
    return {"label": label, "gesture": gesture, "values": values}


def _option(block: str, part: Part, option: Option[Any]) -> Plain:
    name, value = option.name, getattr(part, option.name)
    choices = list(option.choices) or ([True, False] if option.kind is bool else [])
    if option.kind is bool and not option.optional:
        return _field(block, name, "switch", value, option.help)
    if choices:
        shown = [[None, "automatic"]] * option.optional + [[c, str(c)] for c in choices]
        return _field(block, name, "menu", value, option.help, choices=shown)
    text = typed(value, option)
    fixed = typed(parsed(text, option), option) != text
    hint = "none" if option.optional else ""
    return _field(block, name, "text", text, option.help, hint=hint, fixed=fixed)


def _kind_menu(block: str, chosen: str) -> Plain:
    role = split(block)[0]
    names = [
        name
        for name, kind in palette.kinds().items()
        if palette.role_of(kind) == role and not palette.required(kind)
    ]
    choices = [["", "automatic"]] * (role == "teacher") + [[name, name] for name in names]
    call = {"gesture": "change_kind", "values": {"block": block}, "gives": "kind"}
    tip = "Put another kind in its place."
    return _field(block, "kind", "menu", chosen, tip, choices=choices, **call)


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
    choices = [["", "choose…"], *([f"layer:{k.name}", k.name] for k in targets)]
    call = {"gesture": "connect", "values": {"source": block}, "gives": "target"}
    tip = "Lead a synapse from this layer to another."
    panel["fields"].append(_field(block, "wire to", "menu", "", tip, choices=choices, **call))
    if not isinstance(layer, Input):
        call = {"gesture": "mark_output", "values": {"block": block}, "gives": "marked"}
        tip = "Otherwise the output is the layer that nothing follows."
        marked = layer in net.marked
        panel["fields"].append(_field(block, "marked as output", "switch", marked, tip, **call))
    if layer.inner is not None:
        panel["actions"] += [
            _action("Step into", "step_into", block=block),
            _action("Unnest", "unnest", block=block),
            _action("Save to library…", "keep_in_library", block=block, name=layer.name),
        ]


def _columns(data: Data) -> list[Plain]:
    choices = [[number, str(name)] for number, name in enumerate(data.header)]
    if len(choices) > _MOST_COLUMNS:
        return []
    targets, inputs = (
        [data.header.index(n) for n in names] for names in (data.targets, data.inputs)
    )
    others = [choice for choice in choices if choice[0] not in targets]
    menu = [[[number], name] for number, name in choices]
    if len(targets) != 1:
        menu.insert(0, [targets, ", ".join(map(str, data.targets)) or "none"])
    tip = "The column to predict."
    return [
        _field("data", "targets", "menu", targets, tip, choices=menu, label="Target"),
        _field("data", "inputs", "ticks", inputs, "The columns to learn from.", choices=others),
    ][: 1 + bool(others)]


def _about_data(draft: Draft) -> Plain:
    data, validation = draft.setup.data, draft.setup.validation
    source = source_of(data)
    chosen = {Sample: "sample:{0.name}", Source: "file:{0.location.public}"}.get(type(source), "")
    chosen = chosen.format(source)
    files = [f"file:{path}" for path in tables_nearby()]
    offers = [*files, *(f"sample:{name}" for name in palette.sample_makers())]
    shown = {"": "choose…" if data is None else "given in Python"} if not chosen else {}
    shown |= {each: split(each)[1] for each in (*offers, chosen) if each}
    call = {"gesture": "choose_data", "values": {}, "gives": "source"}
    tip = "A file beside the notebook, or a sample."
    fields = [_field("data", "source", "menu", chosen, tip, choices=[*shown.items()], **call)]
    if isinstance(data, Data):
        fields += _columns(data)
    if isinstance(source, Sample):
        tip = "An argument of the sample."
        given = data_choice.sample_arguments(source).items()
        fields += [_field("data", name, "text", str(value), tip) for name, value in given]
    if isinstance(source, Source):
        given = source.arguments.items()
        text = ", ".join(f"{n}={v!r}" for n, v in given if n not in ("target", "inputs"))
        tip = "Arguments of nl.read, for what the file leaves open."
        fields.append(_field("data", "reading", "text", text, tip, hint='decimal=","'))
    if isinstance(validation, str | float | int):
        tip, share = "The share of the rows that is held out.", str(validation).replace("auto", "")
        fields.append(
            _field("data", "validation", "text", share, tip, hint="auto", label="Held out")
        )
    return {
        "title": "Data",
        "help": ["The rows to learn from. Text, gaps and scales are seen to by themselves."],
        "fields": fields,
        "notes": [source.summary()] if isinstance(source, Source) else [],
        "actions": [_action("Upload…", "upload"), _action("Path or URL…", "choose_data")],
    }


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
        panel["actions"] = [_action("Write now", "write_output", block=block)]
    elif isinstance(part, Macro):
        text = macros.text_of(part)
        edit = [_action("Edit…", "write_macro", block=block, text=text)] if text else []
        panel["actions"] = [*edit, _action("Call now", "call_macro", block=block)]
    return panel
