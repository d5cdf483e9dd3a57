// A plot that can be brushed. Python sends every place as a share of the plot's width or height.
// Axes are page elements, so they follow the theme; the many dots are drawn on a canvas.

import { dot, element, onDrag, percent, sheet } from "./elements.js";

const FADED = "#8c8c8c";

const floats = (view) =>
  new Float32Array(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));

function drawLine(pen, width, height, { xs, ys, colour }) {
  const across = floats(xs);
  pen.beginPath();
  floats(ys).forEach((y, i) => {
    pen.lineTo(across[i] * width, (1 - y) * height);
  });
  Object.assign(pen, { strokeStyle: colour, lineWidth: 1.2, lineJoin: "round" });
  pen.stroke();
}

function drawDots(pen, width, height, plot, { palette, shades, selected }) {
  const [xs, ys] = [floats(plot.xs), floats(plot.ys)];
  const radius = plot.line || xs.length > 1500 ? 1.8 : 3;
  for (const chosen of [false, true]) {
    pen.globalAlpha = chosen ? 0.8 : 0.2;
    for (let i = 0; i < xs.length; i++) {
      if ((!selected || selected.getUint8(i) === 1) !== chosen) continue;
      const colour = (chosen && palette[shades.getUint8(i)]) || FADED;
      dot(pen, xs[i] * width, (1 - ys[i]) * height, radius, colour); // a gap is NaN: not drawn
    }
  }
}

function ticks(axis, side) {
  const room = side === "left" ? { maxWidth: percent(1 / axis.ticks.length) } : {};
  return axis.ticks.map(([place, text]) =>
    element(
      side === "left" ? ".across" : ".up",
      { style: { [side]: percent(place), ...(axis.named ? room : {}) } },
      element("span", { title: text }, text),
    ),
  );
}

/** `dots` says how rows are coloured. `brushed([left, right, bottom, top] or null)` ends a drag. */
export function plot(state, dots, brushed) {
  const { canvas } = sheet((pen, width, height) => {
    if (state.line) drawLine(pen, width, height, state.line);
    drawDots(pen, width, height, state, dots);
  });
  const frame = element(".brush");
  const label = `${state.y.name} against ${state.x.name}`;
  const area = element(
    ".area",
    { role: "img", "aria-label": label },
    ticks(state.x, "left"),
    ticks(state.y, "bottom"),
    canvas,
    frame,
  );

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
    ([x, y], [x0, y0]) => outline([...span(x, x0), ...(state.line ? [0, 1] : span(y, y0))]),
    () => {
      if (box && (box[1] - box[0]) * area.clientWidth < 3) outline(null); // a click clears
      brushed(box);
    },
  );
  return element(".plot", null, area);
}
