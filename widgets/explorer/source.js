// Where the table comes from: a file in the folder, a sample, an upload, or a painting.

import { upload } from "../core/connection.js";
import { button, each, element } from "../core/elements.js";
import { menu } from "./navigation.js";

const NOTES_IN_SIGHT = 3; // more of them start folded away

function uploader(ask) {
  const open = button("Upload…", () => chooser.click());
  const chooser = element("input", {
    type: "file",
    hidden: true,
    onchange: async () => {
      if (!chooser.files.length) return;
      open.disabled = true;
      try {
        await upload(chooser.files[0], ask, (text) => open.replaceChildren(text));
      } finally {
        open.disabled = false;
        open.replaceChildren("Upload…");
        chooser.value = ""; // so that the same file can be chosen again
      }
    },
  });
  return [open, chooser];
}

function readingOptions({ file, text, sheets }, ask) {
  const read = () => ask("read_again", { options: field.value });
  const field = element("input", {
    type: "text",
    value: text,
    spellcheck: false,
    placeholder: 'such as decimal=",", sheet="2024"',
    "aria-label": "Reading options",
    onkeydown: (event) => event.key === "Enter" && read(),
  });
  return element(
    ".ex-bar",
    null,
    sheets && menu(sheets, (options) => ask("read_again", { options })),
    element("label.ex-menu.ex-options", null, element("span", null, "Reading options"), field),
    button(`Read ${file} again`, read),
  );
}

/** A button for each way to read the file that a refusal or a note has named. */
function choices({ file, offers }, ask) {
  const offer = ([words, options]) =>
    button(words, () => ask("read_again", { options }), { title: options });
  const about = { role: "group", "aria-label": `Ways to read ${file}` };
  return element(
    ".ex-bar.ex-offers",
    about,
    element("span", null, `Read ${file}:`),
    offers.map(offer),
  );
}

export function source({ title, size, notes, picker, options }, ask) {
  const pick = (choice) => choice && ask("pick", { choice });
  const opener = menu({ ...picker, spoken: "Open a file or a sample" }, pick);
  return [
    options?.offers.length > 0 && choices(options, ask),
    element(
      ".ex-bar",
      null,
      element(".ex-title", null, element("b", null, title), element("span.ex-faint", null, size)),
      opener,
      uploader(ask),
      button("Paint points", () => ask("start_painting")),
    ),
    options !== null && readingOptions(options, ask),
    notes.length > 0 &&
      element(
        "details.ex-faint",
        { open: notes.length <= NOTES_IN_SIGHT },
        element("summary", null, `How the file was read (${notes.length})`),
        each(".ex-note", notes),
      ),
  ];
}
