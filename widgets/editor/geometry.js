// Sizes and paths on the canvas. A box is { x, y, width, height }.

export const [WIDTH, HEIGHT, GRID] = [110, 50, 10];
export const FONTS = {
  sans: "system-ui, sans-serif",
  serif: "Georgia, serif",
  mono: "ui-monospace, monospace",
};

const ruler = document.createElement("canvas").getContext("2d");

export function widthOf(text, font) {
  ruler.font = font;
  return ruler.measureText(text).width;
}

export const fontOf = ({ italic, bold, font_size, font }) =>
  `${italic ? "italic " : ""}${bold ? "700 " : ""}${font_size}px ${FONTS[font]}`;

/** A line's width and height may be negative. */
export function sizeOf(block) {
  if (block.kind === "Label") {
    const width = Math.max(Math.ceil(widthOf(block.text, fontOf(block))), 10);
    return { width, height: Math.round(block.font_size * 1.3) };
  }
  if (block.role === "chart") return { width: 70, height: 26 };
  return { width: block.width ?? WIDTH, height: block.height ?? HEIGHT };
}

export function around(boxes, margin = 0) {
  const xs = boxes.flatMap((box) => [box.x, box.x + box.width]);
  const ys = boxes.flatMap((box) => [box.y, box.y + box.height]);
  const [x, y] = [Math.min(...xs) - margin, Math.min(...ys) - margin];
  return { x, y, width: Math.max(...xs) + margin - x, height: Math.max(...ys) + margin - y };
}

export const overlap = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

export const inside = (a, b) =>
  a.x >= b.x && a.y >= b.y && a.x + a.width <= b.x + b.width && a.y + a.height <= b.y + b.height;

/**
 * From one box's out port to another's in port. Returns the path and its middle.
 *
 * Signals flow to the right, except through a block that is `turned` to feed a loop back. A box
 * with no width is a pointer.
 */
export function wirePath(from, to) {
  const [leave, enter] = [from, to].map((box) => (box.block?.turned ? -1 : 1));
  const [x1, y1] = [from.x + (leave > 0 ? from.width : 0), from.y + from.height / 2];
  const [x2, y2] = [to.x + (enter > 0 ? 0 : to.width), to.y + to.height / 2];
  if (leave !== enter) {
    const far = leave * (Math.max(leave * x1, leave * x2) + 56);
    const d = `M${x1},${y1}C${far},${y1} ${far},${y2} ${x2},${y2}`;
    return { d, x: (x1 + x2 + 6 * far) / 8, y: (y1 + y2) / 2 };
  }
  if (leave * (x2 - x1) > 10 || !to.width || !from.width) {
    const reach = leave * Math.max(Math.abs(x2 - x1) / 2, 18);
    const d = `M${x1},${y1}C${x1 + reach},${y1} ${x2 - reach},${y2} ${x2},${y2}`;
    return { d, x: (x1 + x2) / 2, y: (y1 + y2) / 2 };
  }
  // The way back runs between the two, or else below both.
  const apart = Math.abs(y2 - y1) > HEIGHT + 30;
  const y = apart ? (y1 + y2) / 2 + 8 : Math.max(y1, y2) + HEIGHT / 2 + 32;
  const out = 32 * leave;
  const d =
    `M${x1},${y1}C${x1 + out},${y1} ${x1 + out},${y} ${x1},${y}` +
    `L${x2},${y}C${x2 - out},${y} ${x2 - out},${y2} ${x2},${y2}`;
  return { d, x: (x1 + x2) / 2, y };
}

/** The shortest way between the facing sides of two boxes. */
export function tiePath(a, b) {
  const middle = (box) => [box.x + box.width / 2, box.y + box.height / 2];
  const [[ax, ay], [bx, by]] = [middle(a), middle(b)];
  if (Math.abs(by - ay) < (a.height + b.height) / 2) {
    const side = Math.sign(bx - ax) / 2;
    const [x1, x2] = [ax + side * a.width, bx - side * b.width];
    return `M${x1},${ay}C${(x1 + x2) / 2},${ay} ${(x1 + x2) / 2},${by} ${x2},${by}`;
  }
  const side = Math.sign(by - ay) / 2;
  const [y1, y2] = [ay + side * a.height, by - side * b.height];
  return `M${ax},${y1}C${ax},${(y1 + y2) / 2} ${bx},${(y1 + y2) / 2} ${bx},${y2}`;
}
