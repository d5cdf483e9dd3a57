// The parts of a drawn net that can be pointed at: neurons, biases, wires and cells of matrices.

import { route } from "./layout.js";
import { boxesOf } from "./paint.js";

const REACH = 5; // pixels from a wire within which the pointer is on it

const upTo = (count) => [...Array(count).keys()];

/** The weight in row `i` and column `j` of a patch, with its index in the whole array. */
function weight(patch, i, j) {
  let rest = patch.rows[i];
  const index = [patch.columns[j]];
  for (const side of patch.shape.slice(0, -1).reverse()) {
    index.unshift(rest % side);
    rest = Math.floor(rest / side);
  }
  const label = `${patch.name.replace("->", "→")} [${index.join(", ")}]`;
  return { label, name: patch.name, index, at: patch.at + i * patch.columns.length + j };
}

function wiresOf(link) {
  const [patch] = link.patches;
  const wire = (i, j) => ({ ...weight(patch, i, j), path: route(link, i, j) });
  return upTo(link.source.shown).flatMap((i) => upTo(link.target.shown).map((j) => wire(i, j)));
}

function cellsOf({ patch, left, top, side }) {
  const [high, wide] = [side / patch.rows.length, side / patch.columns.length];
  const cell = (i, j) => ({
    ...weight(patch, i, j),
    area: [left + j * wide, top + i * high, wide, high],
  });
  return upTo(patch.rows.length).flatMap((i) => upTo(patch.columns.length).map((j) => cell(i, j)));
}

function unitsOf(layer, kind) {
  return upTo(layer.shown).map((unit) => {
    const [left, top, side] = boxesOf(layer, unit)[kind];
    if (kind === "bias") return { ...weight(layer.bias, 0, unit), area: [left - 2, top, 6, side] };
    const own = layer.units[unit] ?? `${layer.image ? "channel" : "unit"} ${unit}`;
    const label = `${layer.name}: ${kind === "filter" ? `filter of ${own}` : own}`;
    return { label, layer, unit, kind, area: [left, top, side, side] };
  });
}

/** Groups of parts from left to right: for each layer, the weights into it and then its units. */
export function partsOf({ layers, links }) {
  return layers
    .toSorted((a, b) => a.column - b.column)
    .flatMap((layer) => [
      ...links
        .filter((link) => link.target === layer && link.patches.length)
        .flatMap((link) => (link.style === "wires" ? [wiresOf(link)] : link.matrices.map(cellsOf))),
      ...(layer.bias ? [unitsOf(layer, "bias")] : []),
      ...(layer.filters ? [unitsOf(layer, "filter")] : []),
      unitsOf(layer, "response"),
    ]);
}

/** The point that is a share `t` along the curve between two points of a route. */
export function along([x0, y0], [x1, y1], t) {
  const [ease, drift] = [t * t * (3 - 2 * t), t * (1.5 - 1.5 * t + t * t)];
  return [x0 + (x1 - x0) * drift, y0 + (y1 - y0) * ease];
}

function distance(path, x, y) {
  const leg = path.findIndex(([pathX]) => pathX >= x);
  if (leg < 1) return Number.POSITIVE_INFINITY;
  const points = upTo(49).map((step) => along(path[leg - 1], path[leg], step / 48));
  return Math.min(...points.map(([atX, atY]) => Math.hypot(atX - x, atY - y)));
}

/** The part at a point, or else the nearest wire within reach. */
export function partAt(groups, x, y) {
  let [nearest, least] = [null, REACH];
  for (const part of groups.flat()) {
    const [left, top, width, height] = part.area ?? [];
    if (x >= left && x <= left + width && y >= top && y <= top + height) return part;
    const away = part.path ? distance(part.path, x, y) : least;
    if (away < least) [nearest, least] = [part, away];
  }
  return nearest;
}
