// What the mouse does on the canvas: select, move, wire, stretch, pan and zoom.

import { svg } from "../core/elements.js";
import { around, inside, overlap, wirePath } from "./geometry.js";

const SLACK = 4; // pixels that a pointer may slip in a click

/** Follows a drag that `event` begins. `end` is told whether the pointer moved at all. */
export function follow(event, { move, end, cancel }) {
  const ending = new AbortController();
  const options = { signal: ending.signal, capture: true };
  let moved = false;
  const finish = (then) => (last) => {
    ending.abort();
    then?.(last, moved);
  };
  const onMove = (next) => {
    moved ||= Math.hypot(next.clientX - event.clientX, next.clientY - event.clientY) > SLACK;
    if (moved) move(next);
  };
  addEventListener("pointermove", onMove, options);
  addEventListener("pointerup", finish(end), options);
  addEventListener("pointercancel", finish(cancel), options);
  addEventListener("keydown", (key) => key.key === "Escape" && finish(cancel)(key), options);
}

/** Lights up the block or wire that something would be dropped on. Call it with none to stop. */
export function aim(canvas, id) {
  canvas.node.querySelector("[data-aimed]")?.removeAttribute("data-aimed");
  canvas.nodeOf(id)?.setAttribute("data-aimed", "");
}

function pan({ canvas }, event) {
  const { x, y } = canvas.view;
  const move = ({ clientX, clientY }) =>
    canvas.look({ x: x + clientX - event.clientX, y: y + clientY - event.clientY });
  follow(event, { move });
}

function boxSelect(editor, event) {
  const { canvas } = editor;
  const before = event.shiftKey ? [...editor.selected] : [];
  const corner = (at) => ({ ...canvas.pointAt(at), width: 0, height: 0 });
  const start = corner(event);
  let caught = [];
  const clear = () => canvas.overlay.replaceChildren();
  follow(event, {
    move(next) {
      const band = around([start, corner(next)]);
      canvas.overlay.replaceChildren(svg("rect.ed-band", band));
      const catches = (box) => (box.block.role === "note" ? inside : overlap)(around([box]), band);
      caught = [...canvas.boxes].filter(([, box]) => catches(box)).map(([id]) => id);
      canvas.mark(new Set([...before, ...caught]));
    },
    end() {
      clear();
      editor.select([...before, ...caught]);
    },
    cancel() {
      clear();
      canvas.mark(editor.selected);
    },
  });
}

function wire(editor, event, id, backwards) {
  const { canvas } = editor;
  const strand = canvas.overlay.appendChild(svg("path.ed-draft"));
  const aimed = (at) => [canvas.idAt(at)].find((other) => other?.startsWith("layer:"));
  const clear = () => {
    strand.remove();
    aim(canvas);
  };
  follow(event, {
    move(next) {
      const ends = [canvas.boxes.get(id), { ...canvas.pointAt(next), width: 0, height: 0 }];
      if (!ends[0]) return;
      strand.setAttribute("d", wirePath(...(backwards ? ends.reverse() : ends)).d);
      aim(canvas, aimed(next));
    },
    end(last, moved) {
      clear();
      const other = aimed(last);
      const loops =
        other === id && !last.target.closest?.(`[data-port=${backwards ? "out" : "in"}]`);
      const [source, target] = backwards ? [other, id] : [id, other];
      if (moved && other && !loops) editor.ask("connect", { source, target });
      else if (!moved) editor.select([id]);
    },
    cancel: clear,
  });
}

function stretch(editor, event, id) {
  const { canvas } = editor;
  const { block, x, y } = canvas.boxes.get(id);
  const least = block.kind === "Line" ? -Infinity : 10;
  const sizeAt = (at) => {
    const point = canvas.pointAt(at);
    const [width, height] = [point.x - x, point.y - y].map((v) => Math.max(editor.snap(v), least));
    return { width, height };
  };
  follow(event, {
    move(next) {
      const resized = (each) => (each.id === id ? { ...each, ...sizeAt(next) } : each);
      canvas.draw({ ...editor.scene, blocks: editor.scene.blocks.map(resized) });
      canvas.mark(editor.selected);
    },
    end: (last, moved) => moved && editor.ask("stretch", { block: id, ...sizeAt(last) }),
    cancel: () => editor.redraw(),
  });
}

function drag(editor, event, id) {
  const { canvas } = editor;
  const adding = event.shiftKey || event.ctrlKey || event.metaKey;
  if (adding) return editor.toggle(id);
  const wasSelected = editor.selected.has(id);
  if (!wasSelected) editor.select([id]);
  const [start, origins, lead] = [canvas.pointAt(event), editor.movable(), canvas.boxes.get(id)];
  const from = lead && { x: lead.x, y: lead.y };
  let places = new Map();
  follow(event, {
    move(next) {
      if (!from || editor.locked("Editor")) return;
      const point = canvas.pointAt(next);
      const [dx, dy] = ["x", "y"].map((a) => editor.snap(from[a] + point[a] - start[a]) - from[a]);
      places = new Map([...origins].map(([key, { x, y }]) => [key, { x: x + dx, y: y + dy }]));
      canvas.hold(places);
    },
    end(_, moved) {
      if (places.size) editor.move(places);
      else if (!moved && wasSelected) editor.select([id]);
    },
    cancel: () => editor.release(),
  });
}

export function listenToPointer(editor) {
  const { canvas } = editor;
  const { node } = canvas;
  node.addEventListener("pointerdown", (event) => {
    if (event.button > 1) return;
    const within = (selector) => event.target.closest(selector);
    const id = within("[data-id]")?.dataset.id;
    const editable = !editor.locked("Editor");
    node.focus({ preventScroll: true });
    if (event.button === 1 || event.altKey || editor.panning) pan(editor, event);
    else if (!id) boxSelect(editor, event);
    else if (editable && within("[data-by]")) {
      editor.select([id]);
      editor.ask("resize", { blocks: [id], by: Number(within("[data-by]").dataset.by) });
    } else if (editable && within("[data-port]")) wire(editor, event, id, !!within(".ed-in"));
    else if (editable && within("[data-handle]")) stretch(editor, event, id);
    else drag(editor, event, id);
  });
  // Or the notebook would select text, or with Shift a range of cells.
  node.addEventListener("mousedown", (event) => {
    event.preventDefault();
    event.stopPropagation();
  });
  node.addEventListener("dblclick", (event) => {
    event.stopPropagation();
    const id = canvas.idAt(event);
    if (id && !event.target.closest("[data-by]")) editor.open(id);
  });
  const onWheel = (event) => {
    const { x, y } = canvas.view;
    const turn = Math.max(Math.min(event.deltaY, 50), -50);
    if (event.ctrlKey || event.metaKey) canvas.zoom(Math.exp(-turn / 250), canvas.pointAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      canvas.look({ x: x - event.deltaX, y });
    else return; // The wheel alone scrolls the notebook, as it does everywhere else.
    event.preventDefault();
  };
  node.addEventListener("wheel", onWheel, { passive: false });
}
