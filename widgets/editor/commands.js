// Everything that the menus, the toolbar and the keys can do, each said once.

import { ARROWS, element } from "../core/elements.js";
import { dialog, editMacro, prompt } from "./dialogs.js";
import { exportCanvas } from "./export.js";
import { around, GRID } from "./geometry.js";

const MOUSE = [
  ["Drag from the palette", "Add. A layer dropped on a wire goes into it."],
  ["Click in the palette", "Add. A layer is wired after the selected one."],
  ["Drag from a dot", "Wire one layer to another."],
  ["Drag on the background", "Select all in a box. With Alt, pan."],
  ["Shift and click", "Add to the selection."],
  ["Ctrl and wheel", "Zoom."],
  ["Double-click", "Step into a nested net, or edit a label."],
  ["Tab, Space, Enter", "Go from block to block, select, open."],
  ["Arrow keys", "Move the selection, or pan if there is none."],
];

/** "Ctrl+Shift+Z" for that key, with Command taken for Ctrl. */
function chordOf({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  const letter = /^[a-z]$/i.test(key);
  const held = [(ctrlKey || metaKey) && "Ctrl", altKey && "Alt", shiftKey && letter && "Shift"];
  return [...held.filter(Boolean), letter ? key.toUpperCase() : key].join("+");
}

/** The menus, by title. A command is `{ label, keys, able, run, checked }`; null is a rule. */
export function menusOf(editor) {
  const { canvas, model } = editor;
  const blocks = () => [...editor.selected];
  const layers = () => blocks().filter((id) => id.startsWith("layer:"));
  const placed = () => blocks().filter((id) => canvas.boxes.has(id));
  const boxes = () =>
    Object.fromEntries(
      placed().map((id) => {
        const { x, y, width, height } = canvas.boxes.get(id);
        return [id, [x, y, width, height]];
      }),
    );
  const free = (label, keys, run, checked) => ({ label, keys, run, checked, able: () => true });
  const edit = (label, keys, able, run) => ({
    label,
    keys,
    run,
    able: () => !editor.locked("Editor") && Boolean(able()),
  });
  const onSelection = (label, keys, gesture, least = 1, among = placed) =>
    edit(
      label,
      keys,
      () => among().length >= least,
      () => editor.ask(gesture, { blocks: blocks() }),
    );
  const file = (label, keys, run) => edit(label, keys, () => !editor.locked("File"), run);
  const lineUp = (label, gesture, values, least) =>
    edit(
      label,
      [],
      () => placed().length >= least,
      () => editor.ask(gesture, { boxes: boxes(), ...values }),
    );
  const resize = (label, keys, by) =>
    edit(
      label,
      keys,
      () => layers().length,
      () => editor.ask("resize", { blocks: layers(), by }),
    );
  const afterwardsFit = (gesture) => () => editor.ask(gesture).then(() => canvas.fit());

  async function askForFile(gesture, title, verb) {
    const { files: choices, usual } = await editor.ask("files");
    const value = gesture === "save" ? usual : (choices[0] ?? "");
    prompt(editor, gesture, {}, { name: "path", label: "File", value, choices }, { title, verb });
  }

  function help() {
    const rows = MOUSE.flatMap(([how, what]) => [
      element("dt", null, how),
      element("dd", null, what),
    ]);
    dialog(editor, { title: "Mouse and keys", text: element("dl", null, rows) });
  }

  const inGroup = () => editor.scene.groups.flat().some((id) => editor.selected.has(id));
  return {
    File: [
      file("New", [], afterwardsFit("new")),
      file("Open…", ["Ctrl+O"], () => askForFile("open_file", "Open", "Open")),
      file("Save…", ["Ctrl+S"], () => askForFile("save", "Save", "Save")),
      null,
      free("Export as SVG", [], () => exportCanvas(editor, "svg")),
      free("Export as PNG", [], () => exportCanvas(editor, "png")),
    ],
    Edit: [
      edit(
        "Undo",
        ["Ctrl+Z"],
        () => editor.scene.undo,
        () => editor.ask("undo"),
      ),
      edit(
        "Redo",
        ["Ctrl+Shift+Z", "Ctrl+Y"],
        () => editor.scene.redo,
        () => editor.ask("redo"),
      ),
      null,
      onSelection("Cut", ["Ctrl+X"], "cut"),
      onSelection("Copy", ["Ctrl+C"], "copy"),
      edit(
        "Paste",
        ["Ctrl+V"],
        () => true,
        () => editor.ask("paste"),
      ),
      onSelection("Duplicate", ["Ctrl+D"], "duplicate"),
      onSelection("Delete", ["Delete", "Backspace"], "delete", 1, blocks),
      free("Select all", ["Ctrl+A"], () => editor.select([...canvas.boxes.keys()])),
      null,
      edit(
        "Wire first to second",
        ["W"],
        () => layers().length === 2,
        () => {
          const [source, target] = layers();
          editor.ask("connect", { source, target });
        },
      ),
      resize("One unit more", ["+", "="], 1),
      resize("One unit fewer", ["-"], -1),
      onSelection("Nest", ["N"], "nest", 1, layers),
      edit(
        "New macro…",
        [],
        () => model.get("example"),
        () => editMacro(editor, {}),
      ),
    ],
    Arrange: [
      edit("Lay out automatically", ["L"], () => true, afterwardsFit("tidy_up")),
      free(
        "Snap to grid",
        [],
        () => editor.flip("snapping"),
        () => editor.snapping,
      ),
      null,
      onSelection("Group", ["Ctrl+G"], "group", 2),
      edit("Ungroup", ["Ctrl+Shift+G"], inGroup, () => editor.ask("ungroup", { blocks: blocks() })),
      onSelection("Bring to front", ["]"], "bring_to_front"),
      onSelection("Send to back", ["["], "send_to_back"),
      null,
      ...["left", "centre", "right", "top", "middle", "bottom"].map((edge) =>
        lineUp(`Align ${edge}`, "align", { edge }, 2),
      ),
      lineUp("Distribute across", "distribute", { across: true }, 3),
      lineUp("Distribute down", "distribute", { across: false }, 3),
    ],
    View: [
      free("Zoom in", ["Ctrl+=", "Ctrl++"], () => canvas.zoom(1.25)),
      free("Zoom out", ["Ctrl+-"], () => canvas.zoom(0.8)),
      free("Fit", ["F"], () => canvas.fit()),
      free(
        "Drag to pan",
        ["H"],
        () => editor.flip("panning"),
        () => editor.panning,
      ),
      null,
      free("Mouse and keys…", ["?"], help),
    ],
  };
}

function nudge(editor, [across, down], far) {
  const { canvas } = editor;
  const origins = editor.locked("Editor") ? new Map() : editor.movable();
  if (!origins.size) {
    return canvas.look({ x: canvas.view.x - 40 * across, y: canvas.view.y - 40 * down });
  }
  const step = (editor.snapping ? GRID : 1) * (far ? 5 : 1);
  const moved = ([id, { x, y }]) => [id, { x: x + across * step, y: y + down * step }];
  editor.move(new Map([...origins].map(moved)));
}

/** Keys on the canvas itself. Returns whether this was one of them. */
function onCanvas(editor, event) {
  const id = event.target.dataset?.id;
  const only = editor.selected.size === 1 ? [...editor.selected][0] : undefined;
  if (event.key in ARROWS) nudge(editor, ARROWS[event.key], event.shiftKey);
  else if (event.key === " ") id && editor.toggle(id);
  else if (event.key === "Enter") (id ?? only) && editor.open(id ?? only);
  else if (event.key === "Escape") editor.select([]);
  else return false;
  return true;
}

export function listenToKeys(editor, menus) {
  const { canvas } = editor;
  const commands = Object.values(menus).flat().filter(Boolean);
  editor.root.addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (event.target.closest("input, textarea, select, dialog, pre")) return;
    const command = commands.find(({ keys }) => keys.includes(chordOf(event)));
    if (command?.able()) command.run();
    if (command || (canvas.node.contains(event.target) && onCanvas(editor, event))) {
      event.preventDefault();
    }
  });
  canvas.node.addEventListener("focusin", ({ target }) => {
    const box = canvas.boxes.get(target.dataset.id);
    if (!box || canvas.shows([target.dataset.id])) return;
    const [{ x, y }, { scale }] = [around([box], 80), canvas.view];
    canvas.look({ x: -x * scale, y: -y * scale });
  });
}
