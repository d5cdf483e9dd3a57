// The property panel: the fields that Python made from the selected block's options.

import { ASKING } from "./dialogs.js";
import { button, flag, html, reconcile } from "./elements.js";

const FIRST_STEPS = [
  "Under Data, choose a sample or a file.",
  "Under Layers, drag out an Input, a Tanh and a Softmax.",
  "Wire them, from the dot on one layer's right to the next layer.",
  "Run appears below, with live pictures.",
];

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** For each kind of field: its control, given a way to send a value and what all controls have. */
const CONTROLS = {
  text({ value, hint }, send, common) {
    const onchange = () => send(input.value);
    const input = html("input", {
      ...common,
      value,
      placeholder: hint,
      spellcheck: false,
      onchange,
    });
    return input;
  },
  switch({ value }, send, common) {
    const onchange = () => send(input.checked);
    const input = html("input", { ...common, type: "checkbox", checked: flag(value), onchange });
    return input;
  },
  menu({ value, choices }, send, common) {
    const options = choices.map(([, text]) => html("option", null, text));
    const onchange = () => send(choices[select.selectedIndex][0]);
    const select = html("select", { ...common, onchange }, options);
    select.selectedIndex = choices.findIndex(([choice]) => same(choice, value));
    return select;
  },
  ticks({ value, choices, label }, send, { disabled }) {
    const onchange = () => send(choices.filter((_, i) => boxes[i].checked).map(([each]) => each));
    const boxes = choices.map(([choice]) =>
      html("input", {
        type: "checkbox",
        checked: flag(value.includes(choice)),
        disabled,
        onchange,
      }),
    );
    const rows = choices.map(([, text], i) => html("label", null, boxes[i], text));
    return html(".ticks", { role: "group", "aria-label": label }, rows);
  },
};

export function properties(editor) {
  const node = html("section.properties", { "aria-label": "Properties" });
  const kept = new Map();
  const locked = () => editor.locked("Editor") || editor.locked("Properties");

  function field(about) {
    async function send(value) {
      const { refusal } = await editor.ask(about.gesture, {
        ...about.values,
        [about.gives]: value,
      });
      if (!refusal) return;
      const shown = [...kept.values()].find((entry) => entry.node === row);
      if (shown) shown.looks = ""; // so that it goes back to the value that Python has
      update();
    }
    const common = { "aria-label": about.label, disabled: flag(locked() || about.fixed) };
    const control = CONTROLS[about.kind](about, send, common);
    const tag = about.kind === "ticks" ? "div" : "label";
    const row = html(
      `${tag}.field`,
      { title: about.help },
      html("span", null, about.label),
      control,
    );
    return row;
  }

  function action({ label, gesture, values }) {
    const run = () =>
      ASKING[gesture] ? ASKING[gesture](editor, values) : editor.ask(gesture, values);
    return button(label, run, { disabled: flag(locked() && gesture !== "step_into") });
  }

  const lines = (selector, texts) =>
    html(
      selector,
      null,
      texts.map((text) => html("p", null, text)),
    );
  const MAKERS = {
    field,
    steps: (texts) =>
      html(
        "ol",
        null,
        texts.map((text) => html("li", null, text)),
      ),
    title: (text) => html("b", null, text),
    help: (texts) => lines(".help", texts),
    notes: (texts) => lines(".help.notes", texts),
    actions: (actions) => html(".actions", null, actions.map(action)),
    wrong: ([texts, fixes]) => html(".wrong", null, lines("", texts), fixes.map(action)),
  };

  function rows() {
    const [panel, count] = [editor.model.get("properties"), editor.selected.size];
    if (count > 1) {
      const advice = "Move them together, nest them, or see the Edit and Arrange menus.";
      return [
        ["title", `${count} selected`],
        ["help", [advice]],
      ];
    }
    if (!count || !panel) {
      const advice = [
        "Select a block to see what it does and to change its options.",
        "Drop a layer on a wire to insert it.",
        "A size in italics was inferred from the data or the neighbours.",
      ];
      if (!editor.scene.training)
        return [
          ["title", "Build a net"],
          ["steps", FIRST_STEPS],
        ];
      return [
        ["title", "Properties"],
        ["help", advice],
      ];
    }
    return [
      ["title", panel.title],
      ["help", panel.help.slice(0, 1)],
      panel.wrong.length && ["wrong", [panel.wrong, panel.fixes ?? []]],
      ...panel.fields.map((each) => ["field", each]),
      panel.actions.length && ["actions", panel.actions],
      ["notes", [...(panel.notes ?? []), ...panel.help.slice(1)]],
    ].filter(Boolean);
  }

  function update() {
    const keyOf = ([kind, about]) => `${kind} ${about.label ?? ""}`;
    reconcile(
      node,
      kept,
      rows(),
      keyOf,
      (row) => row,
      ([kind, about]) => MAKERS[kind](about),
    );
  }
  return { node, update };
}
