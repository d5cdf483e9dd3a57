// The property panel: the fields that Python made from the selected block's options.

import { makeControl } from "../core/controls.js";
import { button, each, element, reconcile } from "../core/elements.js";
import { ASKING, askToRead } from "./dialogs.js";

const FIRST_STEPS = [
  "Under Data, choose a sample or a file.",
  "Under Layers, drag out an Input, a Tanh and a Softmax.",
  "Wire them, from the dot on one layer's right to the next layer.",
  "Run appears above, and live pictures at the side.",
];

export function properties(editor) {
  const node = element("section.ed-properties", { "aria-label": "Properties" });
  const kept = new Map();
  const locked = () => editor.locked("Editor") || editor.locked("Properties");

  function field(about) {
    async function send(value) {
      const { refusal } = await askToRead(editor, about.gesture, {
        ...about.values,
        [about.gives]: value,
      });
      if (!refusal) return;
      const shown = [...kept.values()].find((entry) => entry.node === row);
      if (shown) shown.looks = ""; // so that it goes back to the value that Python has
      update();
    }
    const row = makeControl({ ...about, disabled: locked() || about.disabled }, send).root;
    row.classList.add("ed-field");
    return row;
  }

  function action({ label, gesture, values }) {
    const run = () =>
      ASKING[gesture] ? ASKING[gesture](editor, values) : askToRead(editor, gesture, values);
    return button(label, run, { disabled: locked() && gesture !== "step_into" });
  }

  const lines = (selector, texts) => element(selector, null, each("p", texts));
  const MAKERS = {
    field,
    steps: (texts) => element("ol", null, each("li", texts)),
    title: (text) => element("b", null, text),
    help: (texts) => lines(".ed-help", texts),
    notes: (texts) => lines(".ed-help.ed-notes", texts),
    actions: (actions) => element(".ed-actions", null, actions.map(action)),
    remarks: ([texts, offers]) =>
      element(".ed-help.ed-notes", { role: "note" }, each("p", texts), MAKERS.actions(offers)),
    wrong: ([texts, fixes]) => element(".ed-wrong", null, lines("", texts), fixes.map(action)),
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
      ...panel.fields.map((one) => ["field", one]),
      panel.actions.length && ["actions", panel.actions],
      panel.remarks?.length && ["remarks", [panel.remarks, panel.offers]],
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
