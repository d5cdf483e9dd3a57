// Draws a plot: see `nblab/ui/core/plots.py`. What moves has a canvas of its own, underneath.

import { addCanvas, array, circle, fitted, paintImage, rgb } from "./canvas.js";
import { element } from "./elements.js";

const [TOP, RIGHT, BOTTOM] = [8, 12, 36];
const FIELD_OPACITY = 0.42;

const labelGap = (up) => (up.name ? 22 : 8);

function scale({ low, high, log }, from, to) {
  const along = log ? Math.log : (value) => value;
  const [start, slope] = [along(low), (to - from) / (along(high) - along(low))];
  return (value) => from + (along(value) - start) * slope;
}

/** The room between the edges of the canvas and the plot: above, right, below and left. */
function insetsOf(pen, look, { axes: [across, up], square, bare, insets }) {
  if (insets) return insets;
  if (bare) {
    const [wide, high] = [across, up].map(({ low, high: end }) => end - low);
    const unit = Math.min(look.width / wide, look.height / high);
    const [beside, above] = [(look.width - unit * wide) / 2, (look.height - unit * high) / 2];
    return [above, beside, above, beside];
  }
  const widest = Math.max(24, ...up.labels.map((label) => pen.measureText(label).width));
  const margin = Math.min(widest, 0.35 * look.width) + labelGap(up);
  const spare = square ? look.width - margin - RIGHT - (look.height - TOP - BOTTOM) : 0;
  const left = Math.round(margin + Math.max(0, spare) / 2);
  return [TOP, RIGHT + Math.max(0, spare) / 2, BOTTOM + Math.max(0, -spare), left, margin];
}

/** Where the plot lies on the canvas, and the functions from values to pixels. */
export function layOut(pen, look, scene) {
  const [top, right, bottom, left, margin = left] = insetsOf(pen, look, scene);
  const [across, up] = scene.axes;
  const [width, height] = [look.width - left - right, look.height - top - bottom];
  const [x, y] = [scale(across, left, left + width), scale(up, top + height, top)];
  const reach = scene.bare ? Math.max(left, top) : 4; // A dot on the edge is drawn whole.
  return { left, top, width, height, labelRoom: margin - labelGap(up), reach, x, y };
}

function trace(pen, points, { x, y }) {
  pen.beginPath();
  let joined = false;
  for (let at = 0; at < points.length; at += 2) {
    const [toX, toY] = [x(points[at]), y(points[at + 1])];
    const known = Number.isFinite(toX + toY);
    if (known && !joined) pen.moveTo(toX, toY);
    if (known) pen.lineTo(toX, toY);
    joined = known;
  }
}

function discs(pen, points, { x, y }, radius) {
  for (let at = 0; at < points.length; at += 2) {
    circle(pen, x(points[at]), y(points[at + 1]), radius);
    pen.fill();
    pen.stroke();
  }
}

const themed = (colour, look) => ({ ink: look.faint, paper: look.paper })[colour] ?? colour;

const PAINTERS = {
  line(pen, points, box, { width = 1.75 }) {
    Object.assign(pen, { lineWidth: width, lineJoin: "bevel", lineCap: "round" });
    trace(pen, points, box);
    pen.stroke();
  },
  dash(pen, points, box) {
    pen.lineWidth = 1.25;
    pen.setLineDash([4, 3]);
    trace(pen, points, box);
    pen.stroke();
  },
  area(pen, points, box, { opacity = 0.75 }) {
    pen.globalAlpha = opacity;
    trace(pen, points, box);
    pen.fill();
  },
  bar(pen, points, { x, y }, { radius = 0, gap = 0 }) {
    pen.beginPath();
    for (let at = 0; at < points.length; at += 4) {
      const [left, top] = [x(points[at]), y(points[at + 3])];
      const [width, height] = [x(points[at + 2]) - left, y(points[at + 1]) - top];
      pen.roundRect(left + gap / 2, top, Math.max(width - gap, 1), height, radius);
    }
    pen.fill();
  },
  scatter(pen, points, { x, y }, { shades, colours, radius, opacity }) {
    pen.globalAlpha = opacity;
    for (let at = 0; at < points.length; at += 2) {
      pen.fillStyle = colours[shades.getUint8(at / 2)];
      circle(pen, x(points[at]), y(points[at + 1]), radius);
      pen.fill();
    }
  },
  dot(pen, points, box, { radius = 3 }, look) {
    Object.assign(pen, { strokeStyle: look.paper, lineWidth: 0.75 });
    discs(pen, points, box, radius);
  },
  ring(pen, points, box, { radius = 3 }, look) {
    Object.assign(pen, { fillStyle: look.paper, lineWidth: 1.6 });
    discs(pen, points, box, radius - 0.4);
  },
  text(pen, points, { x, y }, { texts, align, rooms }) {
    Object.assign(pen, { textAlign: align, textBaseline: "middle" });
    for (const [i, text] of texts.entries()) {
      const shown = rooms ? fitted(pen, text, x(rooms[i]) - x(0) - 4) : text;
      pen.fillText(shown, x(points[2 * i]), y(points[2 * i + 1]));
    }
  },
  field(pen, _, { left, top, width, height }, { side, shades, colours }) {
    const [cells, palette] = [array(Uint8Array, shades), colours.map(rgb)];
    const image = new ImageData(side, side);
    for (let cell = 0; cell < side * side; cell++) {
      image.data.set(palette[cells[2 * cell]], 4 * cell);
      image.data[4 * cell + 3] = FIELD_OPACITY * cells[2 * cell + 1];
    }
    paintImage(pen, image, [left, top, width, height], true);
  },
  shapes(pen, _, { x, y }, { looks, tracks, step }, look) {
    Object.assign(pen, { textAlign: "right", textBaseline: "middle" });
    for (const [i, [kind, colour, text]] of looks.entries()) {
      const [x0, y0, x1, y1, width] = tracks.subarray(5 * (step * looks.length + i));
      pen.fillStyle = pen.strokeStyle = themed(colour, look);
      if (kind === "label") {
        pen.fillText(text, x(x0), y(y0));
        continue;
      }
      pen.lineCap = kind === "rod" ? "round" : "butt";
      pen.lineWidth = Math.max(1, x(width) - x(0));
      pen.beginPath();
      pen.moveTo(x(x0), y(y0));
      pen.lineTo(x(x1) + 0.01, y(y1)); // A stroke of no length would not be drawn.
      pen.stroke();
    }
  },
};

export function paintMarks(pen, look, box, marks) {
  const { left, top, width, height, reach } = box;
  for (const mark of marks) {
    pen.save();
    pen.beginPath();
    pen.rect(left - reach, top - reach, width + 2 * reach, height + 2 * reach);
    pen.clip();
    pen.fillStyle = pen.strokeStyle = themed(mark.colour ?? "ink", look);
    const points = mark.points && array(mark.compact ? Float32Array : Float64Array, mark.points);
    PAINTERS[mark.kind](pen, points, box, mark, look);
    pen.restore();
  }
}

function paintRules(pen, look, { left, top, width, height, y }, { axes, square }) {
  Object.assign(pen, { fillStyle: look.text, strokeStyle: look.text, lineWidth: 1 });
  pen.globalAlpha = 0.16;
  if (square) pen.strokeRect(left - 0.5, top - 0.5, width + 1, height + 1);
  else for (const tick of axes[1].ticks) pen.fillRect(left, Math.floor(y(tick)), width, 1);
  pen.globalAlpha = 1;
}

function paintLabels(pen, look, { left, top, width, height, labelRoom, x, y }, [across, up]) {
  Object.assign(pen, { fillStyle: look.faint, textBaseline: "middle", textAlign: "right" });
  for (const [i, tick] of up.ticks.entries()) {
    pen.fillText(fitted(pen, up.labels[i], labelRoom + 1), left - 6, y(tick));
  }
  pen.textAlign = "center";
  let taken = 0;
  for (const [i, tick] of across.ticks.entries()) {
    const room = across.categories ? width / across.ticks.length - 5 : look.width;
    const label = fitted(pen, across.labels[i], room);
    const half = pen.measureText(label).width / 2;
    const middle = Math.min(x(tick), look.width - half);
    if (middle - half < taken) continue;
    pen.fillText(label, middle, top + height + 12);
    taken = middle + half + 4;
  }
  pen.fillText(fitted(pen, across.name, width), left + width / 2, top + height + 27);
  pen.save();
  pen.translate(left - labelRoom - 15, top + height / 2);
  pen.rotate(-Math.PI / 2);
  pen.fillText(fitted(pen, up.name, height), 0, 0);
  pen.restore();
}

/**
 * Adds a plot of the axes and fixed marks in `scene()`, and of the marks in `moving()`.
 * `overlay(pen, look, box)` may paint more on top. Returns `el`, its `box`, and how to repaint.
 */
export function plotCanvases(parent, signal, scene, moving, overlay) {
  const plot = { el: parent.appendChild(element(".nblab-picture", { role: "img" })), box: null };
  const layer = (paint) =>
    addCanvas(plot.el, signal, (pen, look) => {
      plot.box = scene().axes ? layOut(pen, look, scene()) : null;
      if (plot.box) paint(pen, look, plot.box);
    });
  plot.repaintUnder = layer((pen, look, box) => {
    paintRules(pen, look, box, scene());
    paintMarks(pen, look, box, moving() ?? []);
  });
  plot.repaintOver = layer((pen, look, box) => {
    paintMarks(pen, look, box, scene().marks ?? []);
    paintLabels(pen, look, box, scene().axes);
    overlay?.(pen, look, box);
  });
  return plot;
}

/** Adds a sheet's plot, and keeps it current. By default it is that of `scene` and `frame`. */
export function addPlot(parent, { model, watch, signal }, own = {}) {
  const { scene = () => model.get("scene"), moving = () => model.get("frame").marks } = own;
  const plot = plotCanvases(parent, signal, scene, moving, own.overlay);
  watch("scene", () => {
    const names = scene()
      .axes?.map((axis) => axis.name)
      .filter(Boolean);
    const described =
      own.describe?.() ?? `${model.get("head").title}: a plot of ${names?.join(" and ")}`;
    Object.assign(plot.el, { hidden: !names, ariaLabel: described });
    plot.repaintUnder();
    plot.repaintOver();
  });
  if (!own.fixed) watch("frame", plot.repaintUnder);
  return plot;
}
