// Questions that need a few words typed, and the gestures that ask them.

import { upload } from "../core/connection.js";
import { button, element } from "../core/elements.js";

/**
 * Asks for `fields`, each `{ name, label, value, choices, lines, optional }`, and calls
 * `submit(values)`. Each of `offers`, `[words, values]`, is a button that submits those values.
 * While that resolves to a refusal, the dialog shows it and stays, so nothing typed is lost,
 * unless a file was refused, which has a dialog of its own.
 */
export function dialog(editor, { title, text, fields = [], offers = [], verb, submit }) {
  const refusal = element("p.ed-refusal");
  const controls = fields.map(({ name, label, value, lines, choices, optional }) => {
    const list = choices && `choices-${Math.random()}`;
    const common = { name, list, spellcheck: false, autocomplete: "off", required: !optional };
    const control = element(lines ? "textarea" : "input", { ...common, rows: lines });
    control.value = value ?? "";
    const listed = choices?.map((choice) => element("option", { value: choice }));
    return element(
      "label",
      null,
      label,
      control,
      list && element("datalist", { id: list }, listed),
    );
  });
  async function send(values) {
    const answer = await submit(values);
    if (answer?.retry) setTimeout(() => offerReadings(editor, answer));
    if (!answer?.refusal || answer.retry) return box.close();
    refusal.setAttribute("role", "alert");
    refusal.textContent = answer.refusal;
  }
  function onsubmit(event) {
    event.preventDefault();
    send(Object.fromEntries(new FormData(form)));
  }
  const offered = offers.map(([words, values]) =>
    button(words, () => send(values), { class: "ed-primary" }),
  );
  const choices = element(
    ".ed-choices",
    null,
    button(submit ? "Cancel" : "Close", () => box.close()),
    submit && element(offers.length ? "button" : "button.ed-primary", { type: "submit" }, verb),
  );
  const about = typeof text === "string" ? element("p", null, text) : text;
  const form = element(
    "form",
    { onsubmit },
    element("b", null, title),
    about,
    offers.length > 0 && element(".ed-actions", null, offered),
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
  if (!offers.length) box.querySelector("input")?.select();
}

/** Says why a file was refused, with a button for each way to read it that Python has named. */
function offerReadings(editor, { refusal, retry: { gesture, values, gives, typed, offers } }) {
  editor.say("");
  dialog(editor, {
    title: offers.length ? "How should this file be read?" : "This file could not be read",
    text: refusal,
    offers: offers.map(([words, options]) => [words, { [gives]: options }]),
    fields: [{ name: gives, label: "Reading options", value: typed, optional: true }],
    verb: "Read",
    submit: (given) => editor.ask(gesture, { ...values, ...given }, { quiet: true }),
  });
}

/** Sends a gesture that may read a file, and asks the user whatever that file leaves open. */
export async function askToRead(editor, ...gesture) {
  const answer = await editor.ask(...gesture);
  if (answer.retry) offerReadings(editor, answer);
  return answer;
}

/** Sends a gesture. If Python wants a confirmation first, asks for it and sends it again. */
async function askToReplace(editor, title, gesture, values, how) {
  const answer = await editor.ask(gesture, values, how);
  if (answer.confirm) {
    const submit = () => editor.ask(gesture, { ...values, replace: true }, { quiet: true });
    setTimeout(() => dialog(editor, { title, text: answer.confirm, verb: "Replace", submit }));
  }
  return answer;
}

/** Asks for one value of a gesture. If Python then wants a confirmation, asks for that too. */
export function prompt(editor, gesture, values, field, about) {
  function submit(typed) {
    const all = { ...values, ...(about.convert?.(typed) ?? typed) };
    return askToReplace(editor, about.title, gesture, all, { quiet: true });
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

function chooseFile(editor, about) {
  const send = (gesture, values, buffers) =>
    askToRead(editor, gesture, { ...about, ...values }, { buffers });
  const onchange = () => upload(chooser.files[0], send, (text) => editor.say(text));
  const chooser = element("input", { type: "file", onchange });
  chooser.click();
}

/** The actions of the property panel that begin in the page. */
export const ASKING = {
  upload: chooseFile,
  write_macro: editMacro,
  write_output: (editor, values) => askToReplace(editor, "Write now", "write_output", values),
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
