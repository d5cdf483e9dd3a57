// Questions that need a few words typed, and the gestures that ask them.

import { upload } from "../core/connection.js";
import { button, element } from "../core/elements.js";

/**
 * Asks for `fields`, each `{ name, label, value, choices, lines }`, and calls `submit(values)`.
 * While that resolves to a refusal, the dialog shows it and stays, so nothing typed is lost.
 */
export function dialog(editor, { title, text, fields = [], verb, submit }) {
  const refusal = element("p.ed-refusal");
  const controls = fields.map(({ name, label, value, lines, choices }) => {
    const list = choices && `choices-${Math.random()}`;
    const common = { name, list, spellcheck: false, autocomplete: "off", required: true };
    const control = element(lines ? "textarea" : "input", { ...common, rows: lines });
    control.value = value ?? "";
    const offers = choices?.map((choice) => element("option", { value: choice }));
    return element(
      "label",
      null,
      label,
      control,
      list && element("datalist", { id: list }, offers),
    );
  });
  async function onsubmit(event) {
    event.preventDefault();
    const answer = await submit(Object.fromEntries(new FormData(form)));
    if (!answer?.refusal) return box.close();
    refusal.setAttribute("role", "alert");
    refusal.textContent = answer.refusal;
  }
  const choices = element(
    ".ed-choices",
    null,
    button(submit ? "Cancel" : "Close", () => box.close()),
    submit && element("button.ed-primary", { type: "submit" }, verb),
  );
  const about = typeof text === "string" ? element("p", null, text) : text;
  const form = element(
    "form",
    { onsubmit },
    element("b", null, title),
    about,
    controls,
    refusal,
    choices,
  );
  const onclose = () => {
    box.remove();
    editor.canvas.node.focus({ preventScroll: true });
  };
  const box = editor.root.appendChild(element("dialog", { "aria-label": title, onclose }, form));
  box.showModal();
  box.querySelector("input")?.select();
}

/** Asks for one value of a gesture. If Python then wants a confirmation, asks for that too. */
export function prompt(editor, gesture, values, field, about) {
  async function submit(typed) {
    const all = { ...values, ...(about.convert?.(typed) ?? typed) };
    const answer = await editor.ask(gesture, all, { quiet: true });
    if (answer.confirm) {
      const again = () => editor.ask(gesture, { ...all, replace: true }, { quiet: true });
      const question = { title: about.title, text: answer.confirm, verb: "Replace", submit: again };
      setTimeout(() => dialog(editor, question));
    }
    return answer;
  }
  dialog(editor, { ...about, fields: [field], submit });
}

export function editMacro(editor, { block, text }) {
  const value = text ?? editor.model.get("example");
  prompt(
    editor,
    "write_macro",
    { block },
    { name: "text", label: "Python", value, lines: 12 },
    {
      title: "Macro",
      text: "A function of the experiment. When it is called is set among its properties.",
      verb: "Apply",
    },
  );
}

function chooseFile(editor) {
  const send = (gesture, values, buffers) => editor.ask(gesture, values, { buffers });
  const onchange = () => upload(chooser.files[0], send, (text) => editor.say(text));
  const chooser = element("input", { type: "file", onchange });
  chooser.click();
}

/** The actions of the property panel that begin in the page. */
export const ASKING = {
  upload: chooseFile,
  write_macro: editMacro,
  choose_data: (editor) =>
    prompt(
      editor,
      "choose_data",
      {},
      { name: "where", label: "Path or URL" },
      {
        title: "Read a table",
        verb: "Read",
        convert: ({ where }) => ({ source: `file:${where}` }),
      },
    ),
  keep_in_library: (editor, { block, name }) =>
    prompt(
      editor,
      "keep_in_library",
      { block },
      { name: "name", label: "Name", value: name },
      {
        title: "Save to library",
        text: "It will be in the palette of every Lab, with what it has learned.",
        verb: "Save",
      },
    ),
};
