// Where the table comes from: a file in the folder, a sample, an upload, or a painting.

import { button, element, menu } from "./elements.js";

const PIECE_BYTES = 4 << 20; // the server drops any message of 10 MiB or more

export async function upload(file, ask, progress) {
  for (let start = 0; ; start += PIECE_BYTES) {
    progress(`Uploading… ${Math.round((100 * start) / Math.max(file.size, 1))}%`);
    const piece = await file.slice(start, start + PIECE_BYTES).arrayBuffer();
    const accepted = await ask("upload", { name: file.name, size: file.size, start }, [piece]);
    if (!accepted || start + PIECE_BYTES >= file.size) return;
  }
}

function uploader(ask) {
  const open = button("Upload…", () => chooser.click());
  const chooser = element("input", {
    type: "file",
    hidden: "",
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

function readingOptions({ file, text }, ask) {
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
    ".bar",
    null,
    element("label.menu.options", null, element("span", null, "Reading options"), field),
    button(`Read ${file} again`, read),
  );
}

export function source({ title, size, notes, choices, options }, ask) {
  const pick = (choice) => choice && ask("pick", { choice });
  const picker = menu("", [["", "Open…"], ...choices], "", pick, "Open a file or a sample");
  return [
    element(
      ".bar",
      null,
      element(".title", null, element("b", null, title), element("span.faint", null, size)),
      picker,
      uploader(ask),
      button("Paint points", () => ask("start_painting")),
    ),
    options !== null && readingOptions(options, ask),
    notes.length > 0 &&
      element(
        "details.faint",
        null,
        element("summary", null, `How the file was read (${notes.length})`),
        notes.map((note) => element(".note", null, note)),
      ),
  ];
}
