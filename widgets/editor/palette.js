// The palette: a tab for each sort of block. An item is dragged to the canvas, or clicked.

import { button, element } from "../core/elements.js";
import { dialog, editMacro } from "./dialogs.js";
import { HEIGHT, WIDTH } from "./geometry.js";
import { aim, follow } from "./pointer.js";
import { curvePath, icon } from "./shapes.js";
import { rove } from "./toolbar.js";

/** What an item of each role can be dropped on. */
const LANDS_ON = {
  layer: /^(wire|layer):/,
  wire: /^wire:/,
  step: /^step:/,
  chart: /^(wire:|layer:|data|teacher|optimizer)/,
  note: /^(?!extra:)/,
};

function fits(item, id) {
  const attaches = item.role !== "note" || item.label === "Label";
  return id && attaches && LANDS_ON[item.role]?.test(id) ? id : undefined;
}

function add(editor, { kind, label, tip, needs }, where) {
  if (kind === "macro:Macro") return editMacro(editor, {});
  if (!needs?.length) return editor.ask("add", { kind, ...where });
  const fields = needs.map(({ name, help }) => ({ name, label: `${name}: ${help}` }));
  const submit = (options) => editor.ask("add", { kind, ...where, options }, { quiet: true });
  dialog(editor, { title: label, text: tip, fields, verb: "Add", submit });
}

function carry(editor, item, event, chip) {
  const { canvas, root } = editor;
  const ghost = element(".ed-carried", { "data-role": item.role }, item.label);
  const clear = () => {
    ghost.remove();
    aim(canvas);
  };
  follow(event, {
    move(next) {
      if (!ghost.isConnected) root.append(ghost);
      const { left, top } = root.getBoundingClientRect();
      ghost.style.transform = `translate(${next.clientX - left}px, ${next.clientY - top}px)`;
      aim(canvas, fits(item, canvas.idAt(next)));
    },
    end(last, moved) {
      clear();
      const under = document.elementFromPoint(last.clientX, last.clientY);
      if (!moved || chip.contains(under) || !canvas.node.contains(under)) return;
      const [{ x, y }, onto] = [canvas.pointAt(last), fits(item, canvas.idAt(last))];
      const at = [editor.snap(x - WIDTH / 2), editor.snap(y - HEIGHT / 2)];
      canvas.node.focus({ preventScroll: true });
      add(editor, item, { at, onto });
    },
    cancel: clear,
  });
}

function chipFor(editor, item, section) {
  const locked = ["Editor", "Palette", section, item.label].some((name) => editor.locked(name));
  const onto = () => fits(item, editor.selected.size === 1 && [...editor.selected][0]);
  const emblem = item.curve && icon(curvePath(item.curve, 1, 3));
  const chip = button([emblem, item.label], () => add(editor, item, { onto: onto() }), {
    title: item.tip,
    "data-role": item.role,
    disabled: locked,
    onpointerdown: (event) => event.button === 0 && !locked && carry(editor, item, event, chip),
  });
  return chip;
}

export function palette(editor) {
  const node = element(".ed-palette");
  let open = editor.scene.blocks.some(({ ghost }) => ghost) ? "Data" : "Layers";
  function update() {
    const sections = editor.model.get("palette");
    if (!sections.some(({ title }) => title === open)) open = sections[0]?.title;
    // All shelves share one place, so that the canvas stays put when another tab is chosen.
    const shelves = sections.map(({ title, items }) => {
      const chips = items.map((item) => chipFor(editor, item, title));
      return element(".ed-shelf", { role: "tabpanel", "aria-label": title }, chips);
    });
    const tabs = sections.map(({ title, items }) =>
      button(title, () => show(title), { role: "tab", "data-role": items[0].role }),
    );
    function show(chosen) {
      open = chosen;
      sections.forEach(({ title }, i) => {
        tabs[i].setAttribute("aria-selected", title === open);
        tabs[i].tabIndex = title === open ? 0 : -1;
        shelves[i].style.visibility = title === open ? "" : "hidden";
      });
    }
    const onkeydown = (event) => rove(event, tabs, ["ArrowLeft", "ArrowRight"])?.click();
    show(open);
    node.hidden = !sections.length;
    node.replaceChildren(
      element(".ed-tabs", { role: "tablist", "aria-label": "Palette", onkeydown }, tabs),
      element(".ed-shelves", null, shelves),
    );
  }
  return { node, update };
}
