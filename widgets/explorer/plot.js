// A plot that can be brushed. Its axes run from 0 to 1, so a place is also a share of its area.

import { onDrag } from "../core/canvas.js";
import { element, percent } from "../core/elements.js";
import { plotCanvases } from "../core/plot.js";

const INSETS = [12, 14, 22, 62]; // They are fixed, so that a plot never moves under the pointer.

/** `brushed([left, right, bottom, top] or null)` ends a drag. */
export function plot(state, signal, brushed) {
  const holder = element(".ex-plot");
  const scene = { axes: state.axes.map((axis) => ({ ...axis, name: "" })), insets: INSETS };
  const { el } = plotCanvases(
    holder,
    signal,
    () => scene,
    () => state.marks,
  );
  const frame = element(".ex-brush");
  const inset = INSETS.map((pixels) => `${pixels}px`).join(" ");
  const area = el.appendChild(element(".ex-area", { style: { inset } }, frame));
  el.ariaLabel = `${state.axes[1].name} against ${state.axes[0].name}`;

  let box;
  function outline(corners) {
    box = corners;
    frame.hidden = !box;
    if (!box) return;
    const [left, right, bottom, top] = box;
    frame.style.inset = [1 - top, 1 - right, bottom, left].map(percent).join(" ");
  }
  outline(state.box);
  const span = (a, b) => [Math.min(a, b), Math.max(a, b)];
  onDrag(
    area,
    ([x, y], [x0, y0]) => outline([...span(x, x0), ...(state.series ? [0, 1] : span(y, y0))]),
    () => {
      if (box && (box[1] - box[0]) * area.clientWidth < 3) outline(null); // a click clears
      brushed(box);
    },
  );
  return holder;
}
