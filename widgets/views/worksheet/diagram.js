// The worksheet's net, on which a line lights the units and wires that it is about.

import { svg } from "../../core/elements.js";
import { tokens } from "./maths.js";

const SPACING = 14;
const MOST_TAGS = 3;

/** The point that lies a share of the way along a wire. */
function along({ points: [a, b, c] }, t) {
  return [0, 1].map((i) => (1 - t) ** 2 * a[i] + 2 * t * (1 - t) * b[i] + t ** 2 * c[i]);
}

/** The transform to that point, turned along the wire. */
function onto(wire, t) {
  const [from, to] = [along(wire, t), along(wire, t + 0.01)];
  const angle = (Math.atan2(to[1] - from[1], to[0] - from[0]) * 180) / Math.PI;
  return `translate(${from}) rotate(${angle})`;
}

function arrow(wire, backward) {
  const d = backward ? "M7 -5L-5 0L7 5Z" : "M-7 -5L5 0L-7 5Z";
  return svg("path", { d, fill: wire.colour, transform: onto(wire, backward ? 0.24 : 0.76) });
}

function tags(rows, [x, y], anchor, own) {
  const written = (text) => tokens(text, (tag, inside) => svg("tspan", { class: tag }, inside));
  return rows.slice(0, MOST_TAGS).map((row, place) => {
    const look = { class: row === own ? "tag own" : "tag", "text-anchor": anchor };
    return svg("text", { x, y: y + SPACING * place, ...look }, written(row.tag));
  });
}

/** Returns the picture, and `light(own, used, backward)` for a line and those it is made from. */
export function diagram({ width, height, radius, crowded, units, wires }) {
  const paths = wires.map(({ points: [a, b, c], colour, width: thickness }) =>
    svg("path", {
      class: "wire",
      d: `M${a}Q${b} ${c}`,
      stroke: colour,
      "stroke-width": thickness,
    }),
  );
  const discs = units.map(({ number, x, y, name, beside: [left, top, anchor] }) => {
    return svg(
      "g",
      { class: "unit" },
      svg("circle", { cx: x, cy: y, r: radius }),
      svg("text", { x, y: y + 1, "text-anchor": "middle" }, String(number)),
      svg("text", { x: left, y: top, class: "name", "text-anchor": anchor }, name),
    );
  });
  const over = svg("g", {});
  const frame = { viewBox: `0 0 ${width} ${height}`, width: 1.1 * width, role: "img" };
  const root = svg("svg", { ...frame, "aria-label": "The net" }, paths, discs, over);

  function light(own, used, backward) {
    const rows = own ? [own, ...used] : used;
    const at = (...place) => rows.filter((row) => String(row.place) === String(place));
    const ends = new Set(rows.flatMap((row) => row.place));
    const drawn = [];
    for (const [i, wire] of wires.entries()) {
      const on = at(...wire.ends);
      const lit = Boolean(own) && (on.length > 0 || wire.ends.every((end) => at(end).length));
      paths[i].classList.toggle("lit", lit);
      if (!lit) continue;
      // Where several wires meet in one unit, their labels go towards the ends that lie apart.
      const transform = onto(wire, own.place.length > 1 ? 0.5 : backward ? 0.57 : 0.43);
      const shown = on.slice(0, 1).filter((row) => !crowded || row === own);
      const label = svg("g", { transform }, tags(shown, [0, -12], "middle", own));
      drawn.push(arrow(wire, backward), label);
    }
    for (const [i, { number, x, y }] of units.entries()) {
      discs[i].classList.toggle("lit", ends.has(number));
      discs[i].classList.toggle("own", String(own?.place) === String(number));
      const shown = at(number).filter((row) => !crowded || row === own);
      drawn.push(...tags(shown, [x, y + radius + 11], "middle", own));
    }
    root.classList.toggle("lighting", Boolean(own));
    over.replaceChildren(...drawn);
  }
  return { root, light };
}
