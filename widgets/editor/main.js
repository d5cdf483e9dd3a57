// The editor's page. Python holds the net: a gesture is sent there, and a new scene comes back.
// Only the selection, the view and a drag under way live here.

import { widget } from "../core/connection.js";
import { button, element } from "../core/elements.js";
import { Canvas } from "./canvas.js";
import { codePane } from "./code.js";
import { listenToKeys, menusOf } from "./commands.js";
import { GRID } from "./geometry.js";
import { palette } from "./palette.js";
import { listenToPointer } from "./pointer.js";
import { properties } from "./properties.js";
import { toolbar } from "./toolbar.js";

class Editor {
  selected = new Set();
  snapping = true;
  panning = false;
  canvas = new Canvas();
  #view;
  #selections = 0;
  #moves = 0;

  constructor(view) {
    this.#view = view;
    this.model = view.model;
    this.root = element(".ed-editor", { "aria-busy": false });
    this.trail = element("nav.ed-trail", { "aria-label": "Nested nets" });
    this.notice = element(".ed-notice", { role: "status" });
    this.status = element(".ed-status", { role: "status" });
    const menus = menusOf(this);
    this.toolbar = toolbar(this, menus);
    this.palette = palette(this);
    this.properties = properties(this);
    this.code = codePane(this);
    const stage = element(".ed-stage", null, this.canvas.node, this.trail, this.notice);
    const shown = (name, part) => !this.hidden(name) && part.node;
    const sheet = element(".ed-sheet", null, stage, this.status);
    const workspace = element(".ed-workspace", null, sheet, shown("Properties", this.properties));
    const parts = [this.toolbar.node, shown("Palette", this.palette), workspace];
    this.root.append(...[...parts, shown("Code", this.code)].filter(Boolean));
    listenToPointer(this);
    listenToKeys(this, menus);
  }

  get scene() {
    return this.model.get("scene");
  }

  hidden(name) {
    return this.model.get("hidden").includes(name);
  }

  locked(name) {
    return this.hidden(name) || this.model.get("locked").includes(name);
  }

  /** Sends a gesture. Resolves to Python's answer, which has a `refusal` if there was one. */
  async ask(gesture, values = {}, { quiet = false, buffers = [] } = {}) {
    const selections = this.#selections;
    this.root.setAttribute("aria-busy", true);
    const answer = await this.#view.request(gesture, values, buffers);
    if (gesture !== "select")
      this.say(answer.said ?? (quiet ? "" : answer.refusal), answer.refusal);
    if (answer.select && selections === this.#selections) this.#choose(answer.select);
    if (answer.fit) this.canvas.fit();
    if (answer.refusal) this.redraw();
    this.root.setAttribute("aria-busy", this.#view.pending() > 0);
    return answer;
  }

  say(text, refused) {
    const dismiss = button("×", () => this.say(""), { "aria-label": "Dismiss" });
    const line = element("span", { role: refused ? "alert" : null }, text);
    this.notice.replaceChildren(...(text ? [line, dismiss] : []));
  }

  /** A block brings its whole group along. */
  #withGroups(ids) {
    const groups = this.scene.groups.filter((group) => group.some((id) => ids.includes(id)));
    return [...ids, ...groups.flat()];
  }

  #choose(ids) {
    this.selected = new Set(ids.filter((id) => this.canvas.nodeOf(id)));
    this.canvas.mark(this.selected);
    this.toolbar.update();
    this.properties.update();
  }

  select(ids, { alone = false } = {}) {
    this.#selections++;
    this.#choose(alone ? ids : this.#withGroups(ids));
    return this.ask("select", { blocks: [...this.selected] });
  }

  toggle(id) {
    const own = this.#withGroups([id]);
    const others = [...this.selected].filter((each) => !own.includes(each));
    this.select(this.selected.has(id) ? others : [...others, id]);
  }

  /** Steps into a nested net, or else goes to the block's properties. */
  async open(id) {
    if (this.canvas.boxes.get(id)?.block.nested) return this.ask("step_into", { block: id });
    await this.select([id], { alone: true });
    const field = this.properties.node.querySelector("input:enabled, select:enabled");
    field?.focus();
    field?.select?.();
  }

  snap(value) {
    return this.snapping ? Math.round(value / GRID) * GRID : Math.round(value);
  }

  flip(setting) {
    this[setting] = !this[setting];
    this.root.toggleAttribute("data-panning", this.panning);
    this.toolbar.update();
  }

  /** Where the selected blocks are, and all that is attached to them. */
  movable() {
    const goes = ([id, { block }]) => this.selected.has(id) || this.selected.has(block.on);
    return new Map([...this.canvas.boxes].filter(goes).map(([id, { x, y }]) => [id, { x, y }]));
  }

  async move(places) {
    const number = ++this.#moves;
    this.canvas.hold(places);
    const plain = Object.fromEntries([...places].map(([id, { x, y }]) => [id, [x, y]]));
    await this.ask("move", { places: plain });
    if (number === this.#moves) this.release(places);
  }

  /** Lets Python say again where blocks are: those still at `places`, or else all. */
  release(places) {
    const { held } = this.canvas;
    const dragged =
      places && [...held].some(([id, place]) => places.has(id) && places.get(id) !== place);
    if (dragged) return;
    held.clear();
    this.redraw();
  }

  redraw() {
    const { canvas, scene } = this;
    const hadFocus = this.root.contains(document.activeElement);
    const [known, level] = [canvas.boxes, scene.path.join("/")];
    const showedAll = canvas.shows([...known.keys()]);
    canvas.draw(scene);
    // What is new comes into view, and so does all else unless the user had zoomed in on a part.
    const wanted = [...canvas.boxes.keys()].filter((id) => showedAll || !known.has(id));
    if (level !== this.level || !canvas.shows(wanted)) canvas.fit();
    if (level !== this.level) this.#drawTrail(scene.path);
    this.level = level;
    this.#choose([...this.selected]);
    this.#drawStatus(scene);
    this.keepFocus(hadFocus);
  }

  /** Were the focus to fall to the page, the next key would be one of the notebook's. */
  keepFocus(hadFocus) {
    if (hadFocus && !this.root.contains(document.activeElement)) {
      this.canvas.node.focus({ preventScroll: true });
    }
  }

  #drawTrail(path) {
    const steps = ["Whole net", ...path].map((name, depth) =>
      depth < path.length
        ? button(name, () => this.ask("step_out", { depth }))
        : element("b", null, name),
    );
    this.trail.replaceChildren(...(path.length ? steps : []));
  }

  #drawStatus({ problems, training }) {
    const meanwhile = training ? " Meanwhile the experiment keeps its last whole net." : "";
    const text = problems.length ? problems[0] + meanwhile : "The net is whole and ready to learn.";
    this.status.toggleAttribute("data-whole", !problems.length);
    if (this.status.textContent === text) return;
    this.status.replaceChildren(element("span", { title: text }, text));
  }
}

export default widget((el, view) => {
  const editor = new Editor(view);
  const updates = {
    scene: () => editor.redraw(),
    kept: editor.toolbar.update,
    palette: editor.palette.update,
    properties: editor.properties.update,
    code: editor.code.update,
  };
  for (const [name, update] of Object.entries(updates)) {
    view.watch(name, () => {
      const hadFocus = editor.root.contains(document.activeElement);
      update();
      editor.keepFocus(hadFocus);
    });
  }
  view.model.on("msg:custom", ({ trouble }) => trouble && editor.say(trouble, true));
  el.append(editor.root);
  // The canvas has a size only once it is in the page, and another whenever the page is resized.
  const sizes = new ResizeObserver(() => editor.canvas.fit());
  sizes.observe(editor.canvas.node.parentElement);
  view.signal.addEventListener("abort", () => sizes.disconnect());
});
