// Draws a plot: see `nblab/ui/core/plots.py`. What moves has a canvas of its own, underneath.

import { addCanvas, fitted } from "./canvas.js";
import { array, element, rgb } from "./elements.js";

const [TOP, RIGHT, BOTTOM] = [8, 12, 36];
const FIELD_OPACITY = 0.42;

export function scale({ low, high, log }, from, to) {
  const along = log ? Math.log : (value) => value;
  const [start, slope] = [along(low), (to - from) / (along(high) - along(low))];
  return (value) => from + (along(value) - start) * slope;
}

/** Where the plot lies on the canvas, and the functions from values to pixels. */
export function layOut(pen, look, { axes: [across, up], square }) {
  const widest = Math.max(24, ...up.labels.map((label) => pen.measureText(label).width));
  const labelRoom = Math.min(widest, 0.35 * look.width);
  const margin = labelRoom + (up.name ? 22 : 8);
  let [width, height] = [look.width - margin - RIGHT, look.height - TOP - BOTTOM];
  const spare = square ? Math.max(0, width - height) : 0;
  if (square) width = height = Math.min(width, height);
  const left = Math.round(margin + spare / 2);
  const [x, y] = [scale(across, left, left + width), scale(up, TOP + height, TOP)];
  return { left, top: TOP, width, height, labelRoom, x, y };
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
    pen.beginPath();
    pen.arc(x(points[at]), y(points[at + 1]), radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}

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
  dot(pen, points, box, { radius = 3 }, look) {
    Object.assign(pen, { strokeStyle: look.paper, lineWidth: 0.75 });
    discs(pen, points, box, radius);
  },
  ring(pen, points, box, { radius = 3 }, look) {
    Object.assign(pen, { fillStyle: look.paper, lineWidth: 1.6 });
    discs(pen, points, box, radius - 0.4);
  },
  text(pen, points, { x, y }, { texts, align }) {
    Object.assign(pen, { textAlign: align, textBaseline: "middle" });
    for (const [i, text] of texts.entries()) {
      pen.fillText(text, x(points[2 * i]), y(points[2 * i + 1]));
    }
  },
};

function paintField(pen, { left, top, width, height }, { side, shades, colours }, small) {
  const [cells, palette] = [array(Uint8Array, shades), colours.map(rgb)];
  const image = new ImageData(side, side);
  for (let cell = 0; cell < side * side; cell++) {
    image.data.set(palette[cells[2 * cell]], 4 * cell);
    image.data[4 * cell + 3] = FIELD_OPACITY * cells[2 * cell + 1];
  }
  if (small.width !== side) Object.assign(small, { width: side, height: side });
  small.getContext("2d").putImageData(image, 0, 0);
  pen.drawImage(small, left, top, width, height);
}

export function paintMarks(pen, look, box, marks, small) {
  for (const mark of marks) {
    pen.save();
    pen.beginPath();
    pen.rect(box.left - 4, box.top - 4, box.width + 8, box.height + 8);
    pen.clip();
    pen.fillStyle = pen.strokeStyle = mark.colour === "ink" ? look.faint : mark.colour;
    if (mark.kind === "field") paintField(pen, box, mark, small);
    else PAINTERS[mark.kind](pen, array(Float64Array, mark.points), box, mark, look);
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
    const half = pen.measureText(across.labels[i]).width / 2;
    const middle = Math.min(x(tick), look.width - half);
    if (middle - half < taken) continue;
    pen.fillText(across.labels[i], middle, top + height + 12);
    taken = middle + half + 4;
  }
  pen.fillText(fitted(pen, across.name, width), left + width / 2, top + height + 27);
  pen.save();
  pen.translate(left - labelRoom - 15, top + height / 2);
  pen.rotate(-Math.PI / 2);
  pen.fillText(fitted(pen, up.name, height), 0, 0);
  pen.restore();
}

/** Adds the plot that the model's `scene` and `frame` hold, if any. Returns what removes it. */
export function addPlot(parent, model) {
  const el = parent.appendChild(element("div", { className: "nblab-picture", role: "img" }));
  const small = element("canvas");
  const layer = (paint) =>
    addCanvas(el, (pen, look) => {
      const scene = model.get("scene");
      if (scene.axes) paint(pen, look, layOut(pen, look, scene), scene);
    });
  const under = layer((pen, look, box, scene) => {
    paintRules(pen, look, box, scene);
    paintMarks(pen, look, box, model.get("frame").marks ?? [], small);
  });
  const over = layer((pen, look, box, scene) => {
    paintMarks(pen, look, box, scene.marks, small);
    paintLabels(pen, look, box, scene.axes);
  });
  function restage() {
    const { axes } = model.get("scene");
    const names = axes?.map((axis) => axis.name).filter(Boolean);
    el.hidden = !axes;
    el.ariaLabel = `${model.get("head").title}: a plot of ${names?.join(" and ")}`;
    under.repaint();
    over.repaint();
  }
  restage();
  model.on("change:scene", restage);
  model.on("change:frame", under.repaint);
  return () => {
    under.dispose();
    over.dispose();
  };
}
