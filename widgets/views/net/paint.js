// Paints a laid-out net: its wires and neurons, which change in a run, and its names, which do not.

import { array, circle, fitted, paintImage, rgb } from "../../core/canvas.js";
import { extent, route, unitY } from "./layout.js";

export const BESIDE = 6; // from a unit's edge to its name

/** From -1 to 1: how boldly a weight of this patch is drawn. */
const boldness = (weight, { half }) => weight / (Math.abs(weight) + half) || 0;

/** What the painters need of one frame from Python. */
export function unpack(scene, { numbers, tiles, responses = [], filters = [] }) {
  const shades = tiles ? array(Int8Array, tiles) : null;
  const setOf = (found) => {
    if (!found) return null;
    const [at, count, height, width, peaks] = found;
    return { shades: shades.subarray(at, at + count * height * width), height, width, peaks };
  };
  return {
    style: scene.style,
    signs: scene.signs,
    numbers: numbers ? array(Float32Array, numbers) : null,
    responses: responses.map(setOf),
    filters: filters.map(setOf),
  };
}

export function follow(pen, [start, ...rest], begin = true) {
  let [x, y] = start;
  if (begin) pen.beginPath();
  pen.lineTo(x, y);
  for (const [toX, toY] of rest) {
    pen.bezierCurveTo((x + toX) / 2, y, (x + toX) / 2, toY, toX, toY);
    [x, y] = [toX, toY];
  }
}

function paintWires(pen, look, link, { numbers, signs }) {
  const { source, target, lanes, style, enabled } = link;
  const patch = enabled && numbers ? link.patches[0] : null;
  const boldest = Math.min(5, (lanes.length ? 8 : 26) / Math.sqrt(source.shown * target.shown));
  for (let i = 0; i < source.shown; i++) {
    for (let j = 0; j < target.shown; j++) {
      if (style === "direct" && i !== j) continue;
      const bold = patch ? boldness(numbers[patch.at + i * target.shown + j], patch) : 0;
      const strength = patch ? Math.abs(bold) : enabled ? 0.3 : 0.05;
      pen.strokeStyle = patch ? signs[Number(bold > 0)] : look.faint;
      pen.lineWidth = 0.4 + boldest * strength ** 2;
      pen.globalAlpha = 0.16 + 0.8 * strength;
      follow(pen, route(link, i, j));
      pen.stroke();
    }
  }
}

function paintBand(pen, look, { source, target, lanes, enabled }) {
  const edge = (side) => [
    [source.x + source.half, extent(source)[side]],
    ...lanes.map((lane) => [lane.x, lane.top + 6 + 14 * side]),
    [target.left, extent(target)[side]],
  ];
  follow(pen, edge(0));
  follow(pen, edge(1).reverse(), false);
  Object.assign(pen, { fillStyle: look.text, globalAlpha: enabled ? 0.07 : 0.025 });
  pen.fill();
}

function paintLoop(pen, look, { source, target, floor, enabled }) {
  const [from, to, tip] = [source.x + 6, target.x - 6, target.bottom + 31];
  Object.assign(pen, { strokeStyle: look.faint, lineWidth: 1.25, globalAlpha: enabled ? 1 : 0.3 });
  pen.setLineDash([4, 3]);
  pen.beginPath();
  pen.moveTo(from, source.bottom + 31);
  pen.arcTo(from, floor, to, floor, 6);
  pen.arcTo(to, floor, to, tip, 6);
  pen.lineTo(to, tip);
  pen.stroke();
  pen.setLineDash([]);
  pen.stroke(new Path2D(`M${to - 4} ${tip + 5} l4 -5 l4 5`));
}

/** Fills a square with `height` by `width` values from -1 to 1, which `valueAt` gives in turn. */
function paintSigned(pen, [left, top, side], { height, width }, valueAt, colours, smooth) {
  const [image, [low, high]] = [new ImageData(width, height), colours.map(rgb)];
  const pixels = image.data;
  for (let cell = 0; cell < width * height; cell++) {
    const value = valueAt(cell);
    const colour = value > 0 ? high : low;
    for (let part = 0; part < 3; part++) pixels[4 * cell + part] = colour[part];
    pixels[4 * cell + 3] = 255 * Math.abs(value);
  }
  paintImage(pen, image, [left, top, side, side], smooth || width > side);
}

/** One unit's picture from a set, in the square `box`: left, top and side. */
export function paintTile(pen, box, set, unit, { style, signs }, tint) {
  const [left, top, side] = box;
  const cells = set.height * set.width;
  const valueAt = (cell) => set.shades[unit * cells + cell] / 127;
  if (style === "trace") {
    pen.beginPath();
    for (let cell = 0; cell < cells; cell++) {
      pen.lineTo(left + (side * (cell + 0.5)) / cells, top + side * (0.5 - 0.44 * valueAt(cell)));
    }
    Object.assign(pen, { strokeStyle: signs[1], lineWidth: 1.1, lineJoin: "bevel" });
    pen.stroke();
  } else {
    const colours = [tint ? "#8c8c8c" : signs[0], tint ?? signs[1]];
    paintSigned(pen, box, set, (cell) => 0.9 * valueAt(cell), colours, style === "map");
  }
}

/** The squares of a unit: its response, its filter if it has one, and its bias. */
export function boxesOf(layer, unit) {
  const [y, side] = [unitY(layer, unit), 2 * layer.half];
  return {
    response: [layer.x - layer.half, y - layer.half, side],
    filter: [layer.left, y - layer.half, side],
    bias: [layer.left - 4, y - layer.half, side],
  };
}

function paintLayer(pen, look, layer, frame) {
  const sets = { response: frame.responses[layer.number], filter: frame.filters[layer.number] };
  for (let unit = 0; unit < layer.shown; unit++) {
    const boxes = boxesOf(layer, unit);
    for (const [name, set] of Object.entries(sets)) {
      if (name === "filter" && !set) continue;
      const [left, top, side] = boxes[name];
      pen.fillStyle = look.paper;
      pen.fillRect(left, top, side, side);
      if (set) paintTile(pen, boxes[name], set, unit, frame, layer.tints[unit]);
    }
    if (layer.bias && frame.numbers) {
      const bold = boldness(frame.numbers[layer.bias.at + unit], layer.bias);
      const [left, top, side] = boxes.bias;
      pen.fillStyle = frame.signs[Number(bold > 0)];
      pen.fillRect(left, top + side / 2 - (bold > 0), 3, -(bold * side) / 2 + (bold > 0 ? -1 : 1));
    }
  }
}

export function paintMoving(pen, look, { layers, links }, frame) {
  const painters = { wires: paintWires, direct: paintWires, band: paintBand, loop: paintLoop };
  for (const link of links) painters[link.style](pen, look, link, frame);
  for (const { matrices, enabled } of frame.numbers ? links : []) {
    for (const { patch, left, top, side } of matrices) {
      const shape = { height: patch.rows.length, width: patch.columns.length };
      const valueAt = (cell) => boldness(frame.numbers[patch.at + cell], patch);
      Object.assign(pen, { fillStyle: look.paper, globalAlpha: 1 });
      pen.fillRect(left, top, side, side);
      pen.globalAlpha = enabled ? 1 : 0.25;
      paintSigned(pen, [left, top, side], shape, valueAt, frame.signs, false);
    }
  }
  pen.globalAlpha = 1;
  for (const layer of layers) paintLayer(pen, look, layer, frame);
}

/** Text on a rim of the page's colour, so that it can be read where wires pass behind it. */
function caption(pen, look, text, x, y) {
  Object.assign(pen, { strokeStyle: look.paper, lineWidth: 4, lineJoin: "round" });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function paintNames(pen, look, layer, gap) {
  const left = layer.side === "left";
  const [before, after] = [layer.x, look.width - layer.x];
  const x = layer.x + (left ? -1 : 1) * (layer.half + BESIDE);
  Object.assign(pen, { fillStyle: look.faint, textBaseline: "middle" });
  pen.textAlign = left ? "right" : "left";
  layer.units.forEach((name, unit) => {
    const text = fitted(pen, name, left ? x : look.width - x);
    if (layer.pitch > 10) caption(pen, look, text, x, unitY(layer, unit));
  });
  pen.textAlign = "center";
  const room = Math.min(gap - 4, 2 * before, 2 * after);
  const fits = pen.measureText(layer.detail).width <= room;
  const detail = fits ? layer.detail : layer.detail.replace(/ units?| /g, "");
  caption(pen, look, fitted(pen, detail, room), layer.x, layer.bottom + 22);
  pen.fillStyle = look.text;
  caption(pen, look, fitted(pen, layer.title, room), layer.x, layer.bottom + 8);
}

export function paintFixed(pen, look, { layers, links, gap }) {
  const outline = ([left, top, side]) => pen.strokeRect(left - 0.5, top - 0.5, side + 1, side + 1);
  for (const layer of layers) {
    Object.assign(pen, { lineWidth: 1, strokeStyle: look.faint, fillStyle: look.faint });
    pen.setLineDash(layer.count === null ? [3, 2] : []);
    for (let unit = 0; unit < layer.shown; unit++) {
      outline(boxesOf(layer, unit).response);
      pen.globalAlpha = 0.35;
      if (layer.filters) outline(boxesOf(layer, unit).filter);
      pen.globalAlpha = 1;
    }
    pen.setLineDash([]);
    for (const dot of layer.count > layer.shown ? [-6, 0, 6] : []) {
      circle(pen, layer.x + dot, layer.bottom - 0.4 * layer.pitch, 1.2);
      pen.fill();
    }
    paintNames(pen, look, layer, gap);
  }
  Object.assign(pen, { lineWidth: 1, strokeStyle: look.faint, globalAlpha: 0.5 });
  for (const { left, top, side } of links.flatMap((l) => l.matrices)) outline([left, top, side]);
  pen.globalAlpha = 1;
}
