// The pane with the Python for what is on the screen.

import { button, element } from "../core/elements.js";
import { intoCell, ontoClipboard } from "./export.js";

export function codePane(editor) {
  const { model } = editor;
  const text = element("pre", { tabindex: 0, role: "region", "aria-label": "Python code" });
  const fold = (open) => editor.ask("show_code", { shown: open });
  const opener = button("Python", () => fold(text.hidden));
  opener.classList.add("ed-opener");

  async function hand(toCell) {
    const { code } = await editor.ask("whole_code", { for_cell: toCell });
    if (!code) return;
    if (toCell && (await intoCell(node, code))) return editor.say("The code is in the next cell.");
    if (await ontoClipboard(code)) return editor.say("The code is on the clipboard.");
    await fold(true);
    getSelection().selectAllChildren(text);
    editor.say("This page may not use the clipboard. The code is selected: copy it.");
  }

  const bar = element(
    ".ed-bar",
    null,
    opener,
    button("Copy code", () => hand(false)),
    button("Put in a cell", () => hand(true), { title: "So that it survives a restart." }),
  );
  const node = element(".ed-code", null, bar, text);
  function update() {
    const code = model.get("code");
    text.hidden = code === null;
    text.textContent = code ?? "";
    opener.setAttribute("aria-expanded", code !== null);
  }
  return { node, update };
}
