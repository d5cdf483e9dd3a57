// How blocks, notes and wires look. Each is drawn at the origin; the canvas puts it in its place.

import { svg } from "../core/elements.js";
import { fontOf, HEIGHT, sizeOf, WIDTH, widthOf } from "./geometry.js";

const FONT = "system-ui, sans-serif";

/** Text that fits in `room`: a little smaller if that is enough, and else cut short. */
function fitted(selector, text, room, size, weight, attributes) {
  const width = (words, px) => widthOf(words, `${weight} ${px}px ${FONT}`);
  const px = Math.max(Math.min(size, Math.floor((size * room) / width(text, size))), 9);
  let shown = text.slice(0, 40);
  while (shown.length > 1 && width(shown, px) > room) shown = `${shown.slice(0, -2)}…`;
  const font = { "font-family": FONT, "font-size": px, "font-weight": weight };
  return svg(selector, { ...font, ...attributes }, shown);
}

function stepper(x, by) {
  const sign = by > 0 ? "M-3.5,0H3.5M0,-3.5V3.5" : "M-3.5,0H3.5";
  return svg(
    "g.ed-stepper",
    { transform: `translate(${x},35)`, "data-by": by },
    svg("title", null, by > 0 ? "One unit more (+)" : "One unit fewer (−)"),
    svg("circle", { r: 8 }),
    svg("path", { d: sign }),
  );
}

function port(x, way) {
  return svg(
    `g.ed-port.ed-${way}`,
    { transform: `translate(${x},${HEIGHT / 2})`, "data-port": way },
    svg("circle.ed-reach", { r: 10 }),
    svg("circle", { r: 4 }),
  );
}

const warning = (x, y) =>
  svg(
    "g.ed-warning",
    { transform: `translate(${x},${y})` },
    svg("circle", { r: 8 }),
    svg("path", { d: "M0,-4V0.5M0,3.4V3.6" }),
  );

function card(block) {
  const { title, detail, curve, name, sizable } = block;
  const body = { width: WIDTH, height: HEIGHT, rx: 8 };
  const isLayer = block.role === "layer";
  const indent = curve ? 10 : 0;
  const heading = fitted("text.ed-title", title, WIDTH - 14 - 2 * indent, 13, 600, {
    x: WIDTH / 2 + indent,
    y: detail ? 20 : 30,
  });
  const headingWidth = widthOf(
    heading.textContent,
    `600 ${heading.getAttribute("font-size")}px ${FONT}`,
  );
  const caption = `${name}${block.frozen ? " · frozen" : ""}`;
  return [
    block.nested && svg("rect.ed-body", { ...body, x: 4, y: -4 }),
    svg("rect.ed-body.ed-front", body),
    curve && svg("path.ed-curve", { d: curvePath(curve, (WIDTH - headingWidth) / 2 - 10, 10) }),
    heading,
    detail &&
      fitted("text.ed-detail", detail, WIDTH - (sizable ? 46 : 12), 11, 400, {
        x: WIDTH / 2,
        y: 39,
      }),
    sizable && [stepper(14, -1), stepper(WIDTH - 14, 1)],
    isLayer &&
      fitted("text.ed-name", caption, WIDTH + 30, 10, 400, { x: WIDTH / 2, y: HEIGHT + 13 }),
    block.takes && port(block.turned ? WIDTH : 0, "in"),
    isLayer && port(block.turned ? 0 : WIDTH, "out"),
    block.wrong.length > 0 && warning(WIDTH - 3, 2),
  ];
}

function note(block) {
  const { width, height } = sizeOf(block);
  if (block.kind === "Label") {
    const text = svg("text.ed-words", { y: block.font_size }, block.text);
    text.style.font = fontOf(block);
    return [
      svg("rect.ed-halo", { x: -4, y: -1, width: width + 8, height: height + 3, rx: 3 }),
      text,
    ];
  }
  const [rx, ry] = [width / 2, height / 2];
  const [tag, place] = {
    Box: ["rect", { width, height, rx: 6 }],
    Ellipse: ["ellipse", { cx: rx, cy: ry, rx, ry }],
    Line: ["path", { d: `M0,0L${width},${height}` }],
  }[block.kind];
  const turn = (Math.atan2(height, width) * 180) / Math.PI;
  const looks = { "data-dashed": Boolean(block.dashed), "data-filled": Boolean(block.filled) };
  return [
    svg(`${tag}.ed-outline`, { ...place, ...looks }),
    svg(`${tag}.ed-hit`, place),
    block.arrow &&
      svg("path.ed-outline", {
        d: "M-9,-5L0,0L-9,5",
        transform: `translate(${width},${height}) rotate(${turn})`,
      }),
    svg("rect.ed-handle", {
      x: width - 5,
      y: height - 5,
      width: 10,
      height: 10,
      "data-handle": "",
    }),
  ];
}

function chart(block) {
  return [
    svg("rect.ed-body.ed-front", { ...sizeOf(block), rx: 13 }),
    svg("path.ed-curve", { d: "M10,17L14,10L18,15L22,8" }),
    fitted("text.ed-title", "Chart", 40, 11, 600, { x: 45, y: 17 }),
  ];
}

function item(selector, { id, wrong }, label, attributes, parts) {
  const described = { role: "option", tabindex: 0, "aria-label": [label, ...wrong].join(". ") };
  return svg(
    selector,
    { "data-id": id, "data-wrong": Boolean(wrong.length), ...described, ...attributes },
    svg("title", null, [label, ...wrong].join("\n")),
    parts.flat(),
  );
}

export function blockShape(block) {
  const { role, title, name, detail, text, inferred } = block;
  const how = inferred && role === "layer" && detail !== "size open" ? " (inferred)" : "";
  const label = [title, name, text, detail && detail + how].filter(Boolean).join(", ");
  const looks = {
    "data-role": role,
    "data-colour": block.colour,
    "data-ghost": Boolean(block.ghost),
    "data-inferred": Boolean(inferred),
  };
  return item("g.ed-block", block, label, looks, ({ note, chart }[role] ?? card)(block));
}

/** The canvas gives the paths their `d`, and the tag its place. */
export function wireShape(wire) {
  const words = wire.kind + (wire.lagged ? " t−1" : "");
  const width = widthOf(words, `10px ${FONT}`) + 10;
  const label = `${wire.kind} synapse ${wire.id.slice(5)}${wire.off ? ", switched off" : ""}`;
  const tag = svg(
    "g.ed-tag",
    null,
    svg("rect", { x: -width / 2, y: -8, width, height: 16, rx: 8 }),
    svg("text", { y: 3.5, "font-family": FONT, "font-size": 10 }, words),
    wire.wrong.length > 0 && warning(0, -18),
  );
  const looks = { "data-kind": wire.kind, "data-off": Boolean(wire.off) };
  return item("g.ed-wire", wire, label, looks, [svg("path.ed-hit"), svg("path.ed-strand"), tag]);
}

/** A 16 by 16 line drawing. */
export const icon = (d) =>
  svg("svg.ed-icon", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d }));

/** The path of a layer's function, whose values run from 0 to 1, in a 14 by 10 box. */
export const curvePath = (values, x, y) =>
  `M${values.map((v, i) => `${x + (14 * i) / (values.length - 1)},${y + 10 - 10 * v}`).join("L")}`;
