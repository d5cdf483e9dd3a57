// The canvas: draws Python's scene, and keeps the view and the places of blocks being dragged.

import { reconcile, svg } from "../core/elements.js";
import { around, GRID, inside, sizeOf, tiePath, wirePath } from "./geometry.js";
import { blockShape, wireShape } from "./shapes.js";

const [SMALLEST, LARGEST] = [0.1, 3];

export class Canvas {
  view = { x: 0, y: 0, scale: 1 };
  /** By id: `{ block, node }` and the block's box. */
  boxes = new Map();
  /** Places that Python has not confirmed yet, by id. */
  held = new Map();
  #kept = new Map();
  #strands = [];
  #scene;

  constructor() {
    this.ties = svg("g.ed-ties");
    this.items = svg("g");
    this.frames = svg("g.ed-frames");
    this.overlay = svg("g.ed-overlay");
    this.world = svg("g", null, this.ties, this.items, this.frames, this.overlay);
    const described = { role: "listbox", "aria-multiselectable": true, "aria-label": "Canvas" };
    this.node = svg("svg.ed-canvas", { tabindex: 0, ...described }, this.world);
  }

  draw(scene) {
    this.#scene = scene;
    // Wires run above the notes that lie at the very back, and below everything else.
    const firstCard = Math.max(
      scene.blocks.findIndex(({ role }) => role !== "note"),
      0,
    );
    const items = scene.blocks.toSpliced(firstCard, 0, ...scene.wires);
    const shape = (item) => (item.from ? wireShape(item) : blockShape(item));
    const looks = ({ x, y, ...rest }) => rest;
    reconcile(this.items, this.#kept, items, ({ id }) => id, looks, shape);
    this.boxes = new Map(
      scene.blocks.map((block) => {
        const box = { x: block.x, y: block.y, ...sizeOf(block), ...this.held.get(block.id) };
        return [block.id, { block, node: this.nodeOf(block.id), ...box }];
      }),
    );
    const wires = new Map(scene.wires.map((wire) => [wire.id, wire]));
    const ends = (id) => (wires.has(id) ? [wires.get(id).from, wires.get(id).to] : [id]);
    const ties = scene.ties.filter((tie) => tie.flatMap(ends).every((id) => this.boxes.has(id)));
    const paths = ties.map(() => svg("path"));
    this.ties.replaceChildren(...paths);
    this.#strands = [
      ...scene.wires.map((wire) => ({ ends: ends(wire.id), lay: () => this.#layWire(wire) })),
      ...ties.map((tie, i) => ({
        ends: tie.flatMap(ends),
        lay: () => {
          const boxes = tie.map((id) => this.boxes.get(id) ?? this.#middleOf(wires.get(id)));
          paths[i].setAttribute("d", tiePath(...boxes));
        },
      })),
    ];
    this.#place(new Set(this.boxes.keys()));
  }

  nodeOf(id) {
    return this.#kept.get(id)?.node;
  }

  /** Puts blocks at these places until Python has its say. */
  hold(places) {
    for (const [id, place] of places) {
      this.held.set(id, place);
      if (this.boxes.has(id)) Object.assign(this.boxes.get(id), place);
    }
    this.#place(new Set([...places.keys()].filter((id) => this.boxes.has(id))));
  }

  mark(selected) {
    for (const [id, { node }] of this.#kept) {
      const value = String(selected.has(id));
      if (node.getAttribute("aria-selected") !== value) node.setAttribute("aria-selected", value);
    }
    this.selected = selected;
    this.#frameGroups();
  }

  #place(ids) {
    for (const id of ids) {
      const { node, x, y } = this.boxes.get(id);
      node.setAttribute("transform", `translate(${x},${y})`);
    }
    for (const { ends, lay } of this.#strands) if (ends.some((id) => ids.has(id))) lay();
    this.#frameGroups();
  }

  #frameGroups() {
    const chosen = this.#scene.groups.filter((ids) => ids.some((id) => this.selected?.has(id)));
    if (!chosen.length && !this.frames.firstChild) return;
    const boxes = (ids) => ids.map((id) => this.boxes.get(id)).filter(Boolean);
    this.frames.replaceChildren(
      ...chosen.map((ids) => svg("rect", { ...around(boxes(ids), 18), rx: 12 })),
    );
  }

  #middleOf({ from, to }) {
    const { x, y } = wirePath(this.boxes.get(from), this.boxes.get(to));
    return { x, y: y - 8, width: 0, height: 16 };
  }

  #layWire({ id, from, to }) {
    const { d, x, y } = wirePath(this.boxes.get(from), this.boxes.get(to));
    const [, hit, strand, tag] = this.nodeOf(id).children;
    hit.setAttribute("d", d);
    strand.setAttribute("d", d);
    tag.setAttribute("transform", `translate(${x},${y})`);
  }

  /** Where a pointer is, in the canvas's own units. */
  pointAt({ clientX, clientY }) {
    const { left, top } = this.node.getBoundingClientRect();
    const { x, y, scale } = this.view;
    return { x: (clientX - left - x) / scale, y: (clientY - top - y) / scale };
  }

  /** The id of the block or wire under a pointer, if there is one. */
  idAt({ clientX, clientY }) {
    const found = document.elementFromPoint(clientX, clientY)?.closest("[data-id]");
    return this.node.contains(found) ? found.dataset.id : undefined;
  }

  look(view) {
    const { x, y, scale } = Object.assign(this.view, view);
    this.world.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
    const dots = 2 * GRID * scale * (scale < 0.5 ? 4 : 1);
    this.node.style.backgroundSize = `${dots}px ${dots}px`;
    this.node.style.backgroundPosition = `${x - dots / 2}px ${y - dots / 2}px`;
  }

  /** Zooms by a factor, about a point of the canvas or else its middle. */
  zoom(factor, about) {
    const { x, y, scale } = this.view;
    const { clientWidth: width, clientHeight: height } = this.node;
    const fixed = about ?? { x: (width / 2 - x) / scale, y: (height / 2 - y) / scale };
    const next = Math.min(Math.max(scale * factor, SMALLEST), LARGEST);
    this.look({ x: x + fixed.x * (scale - next), y: y + fixed.y * (scale - next), scale: next });
  }

  /** The box that holds everything. */
  extent(margin = 34) {
    const boxes = [...this.boxes.values()];
    return around(boxes.length ? boxes : [{ x: 0, y: 0, width: 1, height: 1 }], margin);
  }

  fit() {
    const { clientWidth: width, clientHeight: height } = this.node;
    if (!width) return;
    const all = this.extent();
    const scale = Math.max(Math.min(width / all.width, height / all.height, 1), SMALLEST);
    // A net that has hardly begun sits at the top left, to leave room for it to grow.
    const share = this.boxes.size > 2 ? 0.5 : 0;
    const x = Math.round(share * (width - scale * all.width) - scale * all.x);
    const y = Math.round(share * (height - scale * all.height) - scale * all.y);
    this.look({ x, y, scale });
  }

  /** Whether all of these blocks are in view. */
  shows(ids) {
    const { x, y, scale } = this.view;
    const [width, height] = [this.node.clientWidth / scale, this.node.clientHeight / scale];
    const sight = { x: -x / scale, y: -y / scale, width, height };
    return ids.every((id) => !this.boxes.has(id) || inside(around([this.boxes.get(id)]), sight));
  }
}
