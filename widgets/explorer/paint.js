// A square on which to spray points of a few classes.

import { addCanvas, circle, onDrag } from "../core/canvas.js";
import { button, clamp, element } from "../core/elements.js";

const SPREAD = 0.025; // of the square's side: how far the spray scatters
const SPACING = 0.012; // how far the pointer moves between two points
const ERASER = 0.06;

function scatter(share) {
  const gaussian = Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(6.2832 * Math.random());
  return clamp(share + SPREAD * gaussian);
}

/** Points are `[x, y, class]`, with x and y from 0 to 1. */
export function paint({ points, classes, limit }, ask, kept) {
  // The page's own copy leads while strokes are on their way, so that a quick hand loses none.
  if (!kept.sending) kept.points = [...points];
  if (kept.node) {
    kept.redraw();
    return kept.node;
  }
  const area = element(".ex-area.ex-square", { role: "img", "aria-label": "Painting" });
  const redraw = addCanvas(area, kept.signal, (pen, { width, height }) => {
    pen.globalAlpha = 0.85;
    for (const [x, y, kind] of kept.points) {
      pen.fillStyle = classes[kind][1];
      circle(pen, x * width, (1 - y) * height, 3.5);
      pen.fill();
    }
  });
  let tool = 0;
  let last = null;

  function begin() {
    kept.sending = (kept.sending ?? 0) + 1;
  }
  async function finish() {
    last = null;
    await ask("paint", { points: kept.points });
    kept.sending -= 1;
  }
  function dab([x, y]) {
    last = [x, y];
    if (tool === classes.length) {
      kept.points = kept.points.filter(([px, py]) => Math.hypot(px - x, py - y) > ERASER);
    } else if (kept.points.length < limit) {
      kept.points.push([scatter(x), scatter(y), tool]);
    }
  }
  function stroke([x, y]) {
    if (!last) {
      begin();
      dab([x, y]);
    }
    // Evenly along the way, however fast the pointer went.
    const [x0, y0] = last;
    const dabs = Math.hypot(x - x0, y - y0) / SPACING;
    for (let i = 1; i <= dabs; i++) dab([x0 + ((x - x0) * i) / dabs, y0 + ((y - y0) * i) / dabs]);
    redraw();
  }
  onDrag(area, stroke, finish);

  const tools = [...classes.map(([name, colour]) => [`Class ${name}`, colour]), ["Eraser"]].map(
    ([name, colour], i) =>
      button(
        [colour && element("i.ex-swatch", { style: { background: colour } }), name],
        () => {
          tool = i;
          tools.forEach((other, j) => {
            other.setAttribute("aria-pressed", i === j);
          });
        },
        { "aria-pressed": i === tool },
      ),
  );
  const clear = button("Clear all", () => {
    begin();
    kept.points = [];
    redraw();
    finish();
  });
  const fresh = button("New painting", () => ask("new_painting"), {
    title: "Start another, and keep this one in its file",
  });
  kept.redraw = redraw;
  kept.node = element(".ex-easel", null, area, element(".ex-tools", null, tools, clear, fresh));
  return kept.node;
}
