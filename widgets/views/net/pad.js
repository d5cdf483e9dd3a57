// A pad to draw an image on, with the pointer, or with the arrows and the space bar.

import { addCanvas } from "../../core/canvas.js";
import { ARROWS, clamp, element } from "../../core/elements.js";

/** `drawn(ink)` is told each cell's ink, from 0 to 1. Returns what shows `{ ink, shape }`. */
export function addPad(parent, signal, drawn) {
  const el = element(".nblab-picture.nblab-pad", { tabindex: 0 });
  el.role = "application";
  el.ariaLabel = "Drawing pad. Drag to draw, or move with the arrows and ink with the space bar.";
  parent.append(el);
  let [rows, columns, ink, last, cursor] = [1, 1, [], null, null];

  const repaint = addCanvas(el, signal, (pen, look) => {
    const edge = (cell, cells, length) => Math.round((cell * length) / cells);
    const square = (x, y) => {
      const [left, top] = [edge(x, columns, look.width), edge(y, rows, look.height)];
      return [
        left,
        top,
        edge(x + 1, columns, look.width) - left,
        edge(y + 1, rows, look.height) - top,
      ];
    };
    pen.fillStyle = look.text;
    ink.forEach((amount, cell) => {
      pen.globalAlpha = clamp(amount);
      pen.fillRect(...square(cell % columns, Math.floor(cell / columns)));
    });
    Object.assign(pen, { globalAlpha: 1, strokeStyle: "#e69f00", lineWidth: 2 });
    if (cursor) pen.strokeRect(...square(...cursor));
  });

  /** A soft round brush, about as broad as the strokes of handwritten digits at this size. */
  function dab(x, y) {
    const radius = 0.6 + 0.035 * Math.max(rows, columns);
    ink = ink.map((amount, cell) => {
      const away = Math.hypot((cell % columns) + 0.5 - x, Math.floor(cell / columns) + 0.5 - y);
      return Math.max(amount, Math.min(1, Math.round(100 * (radius + 0.3 - away) * 1.4) / 100));
    });
  }

  function stroke({ offsetX, offsetY }) {
    const to = [(offsetX * columns) / el.clientWidth, (offsetY * rows) / el.clientHeight];
    const from = last ?? to;
    const steps = Math.ceil(3 * Math.hypot(to[0] - from[0], to[1] - from[1])) || 1;
    for (let step = 1; step <= steps; step++) {
      dab(...from.map((start, axis) => start + ((to[axis] - start) * step) / steps));
    }
    [last, cursor] = [to, null];
    repaint();
    drawn(ink);
  }

  el.addEventListener("pointerdown", (event) => {
    el.setPointerCapture(event.pointerId);
    stroke(event);
  });
  el.addEventListener("pointermove", (event) => last && stroke(event));
  el.addEventListener("lostpointercapture", () => {
    last = null;
  });
  el.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS) && event.key !== " ") return;
    event.preventDefault();
    const [step, ends] = [ARROWS[event.key] ?? [0, 0], [columns - 1, rows - 1]];
    cursor ??= [columns >> 1, rows >> 1];
    cursor = cursor.map((at, axis) => clamp(at + step[axis], 0, ends[axis]));
    if (event.key === " " || event.shiftKey) {
      dab(cursor[0] + 0.5, cursor[1] + 0.5);
      drawn(ink);
    }
    repaint();
  });

  function show(pad) {
    el.hidden = !pad;
    if (!pad || last) return; // While a stroke is under way, Python's copy is behind.
    [[rows, columns], ink] = [pad.shape, pad.ink];
    el.style.aspectRatio = `${columns} / ${rows}`;
    repaint();
  }
  return show;
}
