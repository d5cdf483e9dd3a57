// The menus and buttons above the canvas.

import { button, element } from "../core/elements.js";
import { icon } from "./shapes.js";

const ICONS = {
  Undo: "M5.5,3L2.5,6L5.5,9M2.5,6H10A3.5,3.5 0 0 1 10,13H6",
  Redo: "M10.5,3L13.5,6L10.5,9M13.5,6H6A3.5,3.5 0 0 0 6,13H10",
  Nest: "M1.5,2.5H14.5V13.5H1.5ZM4.5,6.5H6.5V9.5H4.5ZM9.5,6.5H11.5V9.5H9.5ZM6.5,8H9.5",
  Delete: "M3,4.5H13M6,4.5V2.5H10V4.5M4.5,4.5L5,13.5H11L11.5,4.5",
  "Lay out automatically": "M1.5,6H5V10H1.5ZM11,2H14.5V6H11ZM11,10H14.5V14H11ZM5,8H8M11,4H8V12H11",
  "Drag to pan":
    "M8,1.5V14.5M1.5,8H14.5M6,3.5L8,1.5L10,3.5M6,12.5L8,14.5L10,12.5M3.5,6L1.5,8L3.5,10M12.5,6L14.5,8L12.5,10",
  "Zoom out": "M7,2.5A4.5,4.5 0 1 0 7.01,2.5M10.3,10.3L14,14M5,7H9",
  "Zoom in": "M7,2.5A4.5,4.5 0 1 0 7.01,2.5M10.3,10.3L14,14M5,7H9M7,5V9",
  Fit: "M2,6V2.5H6M10,2.5H14V6M14,10V13.5H10M6,13.5H2V10",
};

/** Moves the focus among `items` for an arrow key. `keys` are those for back and forward. */
export function rove(event, items, keys) {
  const way = [-1, 1][keys.indexOf(event.key)];
  if (!way) return undefined;
  event.preventDefault();
  const next = items.at((items.indexOf(document.activeElement) + way) % items.length);
  next.focus();
  return next;
}

function menu(editor, title, commands) {
  const list = element(".ed-menu", { role: "menu", "aria-label": title, hidden: "" });
  function show(shown) {
    list.hidden = !shown;
    opener.setAttribute("aria-expanded", shown);
    if (!shown) return;
    list.replaceChildren(...commands.map((command) => (command ? entry(command) : element("hr"))));
    list.querySelector("button").focus({ preventScroll: true });
  }
  function entry({ label, keys, able, run, checked }) {
    const role = checked ? "menuitemcheckbox" : "menuitem";
    const state = { role, "aria-checked": checked?.(), "aria-disabled": !able(), tabindex: -1 };
    const choose = () => {
      if (!able()) return;
      editor.canvas.node.focus({ preventScroll: true });
      run();
    };
    return button([label, element("kbd", { "aria-hidden": true }, keys[0])], choose, state);
  }
  const opener = button(title, () => show(list.hidden), {
    "aria-haspopup": "menu",
    "aria-expanded": false,
  });
  const holder = element(".ed-holder", null, opener, list);
  holder.addEventListener(
    "focusout",
    (event) => holder.contains(event.relatedTarget) || show(false),
  );
  // Safari gives a clicked button no focus, which would close the menu before the click.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  list.addEventListener("keydown", (event) => {
    rove(event, [...list.querySelectorAll("button")], ["ArrowUp", "ArrowDown"]);
    if (event.key !== "Escape") return;
    opener.focus();
    show(false);
  });
  return holder;
}

/** Returns the toolbar, and the function that brings it up to date. */
export function toolbar(editor, menus) {
  const commands = Object.values(menus).flat();
  const quick = Object.entries(ICONS).map(([label, drawing]) => {
    const command = commands.find((each) => each?.label === label);
    const run = () => command.able() && command.run();
    return [command, button(icon(drawing), run, { "aria-label": label })];
  });
  const buttons = quick.map(([, made]) => made);
  const titles = Object.keys(menus).filter((title) => !editor.hidden(title));
  const file = element("span.ed-file");
  const node = element(
    ".ed-toolbar",
    { role: "toolbar", "aria-label": "Editor" },
    titles.map((title) => menu(editor, title, menus[title])),
    element(".ed-cluster", null, buttons.slice(0, 2)),
    element(".ed-cluster", null, buttons.slice(2, 5)),
    file,
    element(".ed-cluster", null, buttons.slice(5)),
  );
  function update() {
    for (const [{ label, keys, able, checked }, made] of quick) {
      const what = editor.scene[label.toLowerCase()];
      made.title = `${label}${what ? ` ${what}` : ""} (${keys[0]})`;
      made.setAttribute("aria-disabled", !able());
      if (checked) made.setAttribute("aria-pressed", checked());
    }
    file.textContent = editor.model.get("kept");
  }
  return { node, update };
}
