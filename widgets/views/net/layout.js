// Gives every unit of a net's scene a place. Layers stand in columns; a link that skips a column
// gets a lane through it, so that its wires never seem to touch the layers there.

const CAPTION = 34; // pixels under a layer, for its name and size
const [TOP, LANE] = [3, 26];
const LOOP = 22; // under everything, for the way back round a loop
const [WIDEST_PITCH, USUAL_PITCH] = [56, 28];
const [NARROWEST_GAP, WIDEST_GAP] = [50, 260];
const SQUEEZED_GAP = 45; // where the names at the sides would otherwise be lost

const slots = (layer) => layer.shown + (layer.count > layer.shown ? 0.7 : 0);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const fixedHeight = (column) => sum(column.map((item) => (item.lane ? LANE : CAPTION)));
const unitsIn = (column) => sum(column.map((item) => (item.lane ? 0 : slots(item))));

function arrange(scene) {
  const layers = scene.layers.map((layer, number) => ({ ...layer, number }));
  const count = 1 + Math.max(0, ...layers.map((layer) => layer.column));
  const columns = Array.from({ length: count }, (_, i) => layers.filter((l) => l.column === i));
  const links = scene.links.map((link) => {
    const [source, target] = [layers[link.source], layers[link.target]];
    const skipped = link.style === "loop" ? [] : columns.slice(source.column + 1, target.column);
    const lanes = skipped.map((column) => {
      column.unshift({ lane: true });
      return column[0];
    });
    return { ...link, source, target, lanes };
  });
  const loops = links.filter((link) => link.style === "loop");
  return { layers, columns, links, loops, floor: loops.length ? LOOP : 0 };
}

/** The size in pixels below which the net would be hard to read. */
export function leastSize(scene) {
  const { columns, floor } = arrange(scene);
  const heights = columns.map((column) => fixedHeight(column) + USUAL_PITCH * unitsIn(column));
  return [NARROWEST_GAP * columns.length, Math.min(640, floor + Math.max(...heights))];
}

/** Shares out `room` between two margins. Where it is short, the wider one gives way first. */
function sharedOut(room, [left, right]) {
  const granted = Math.min(left, Math.max(room / 2, room - right));
  return [granted, Math.min(right, room - granted)];
}

/**
 * `margins` is the room wanted at the left and right, beyond the outer units. The layers are
 * centred on each other, unless they hang `fromTop`.
 */
export function layOut(scene, width, wholeHeight, margins, fromTop = false) {
  const { layers, columns, links, loops, floor } = arrange(scene);
  const height = wholeHeight - floor - TOP;
  const pitches = columns.map((c) => (height - fixedHeight(c)) / Math.max(1, unitsIn(c)));
  const pitch = Math.max(2, Math.min(WIDEST_PITCH, ...pitches));
  const gaps = Math.max(1, columns.length - 1);
  const half = Math.max(1, Math.round(Math.min(0.41 * pitch, width / (gaps + 1) / 4.5)));
  const spare = Math.max(0, width - 2 * half - gaps * SQUEEZED_GAP);
  const granted = sharedOut(Math.min(spare, 0.5 * width), margins);
  const [left, right] = granted.map((room) => half + Math.max(14, room));
  const gap = Math.min(WIDEST_GAP, (width - left - right) / gaps);
  const start = left + (width - left - right - gap * (columns.length - 1)) / 2;

  columns.forEach((column, i) => {
    const x = Math.round(start + i * gap);
    let top = TOP + (fromTop ? 0 : (height - fixedHeight(column) - unitsIn(column) * pitch) / 2);
    for (const item of column) {
      const alone = item.image && item.shown === 1 && !item.filters && unitsIn(column) === 1;
      const own = alone ? Math.min(2 * half, Math.max(half, x - 2), gap / 4) : half;
      Object.assign(item, { x, top, pitch, half: own });
      top += item.lane ? LANE : slots(item) * pitch + CAPTION;
      if (item.lane) item.top = column.indexOf(item) * LANE; // level with its lane in other columns
      item.bottom = top - (item.lane ? 0 : CAPTION) + own - half;
      item.left = x - own - (item.filters ? 2 * half + 4 : 0);
    }
  });
  loops.forEach((link, i) => {
    const lowest = Math.max(link.source.bottom, link.target.bottom) + CAPTION + LOOP;
    link.floor = Math.min(wholeHeight, lowest) - 12 + 4 * (i % 3);
  });
  for (const link of links) link.matrices = matricesOf(link, gap);
  return { layers, links, gap };
}

export const unitY = (layer, unit) => Math.round(layer.top + (unit + 0.5) * layer.pitch);

/** The top and bottom of a layer's units. */
export const extent = (layer) => [
  unitY(layer, 0) - layer.half,
  unitY(layer, layer.shown - 1) + layer.half,
];

/** The points that the wire from unit `i` to unit `j` of a link passes through. */
export function route({ source, target, lanes }, i, j) {
  const across = 0.2 + (0.6 * (i + 0.5)) / source.shown;
  const fanned = (1.2 * (i + 0.5)) / source.shown - 0.6; // so that wires arrive side by side
  return [
    [source.x + source.half, unitY(source, i)],
    ...lanes.map((lane) => [lane.x, lane.top + LANE * across]),
    [target.left - (target.bias ? 4 : 0), unitY(target, j) + fanned * target.half],
  ];
}

/** A box for each of a link's arrays of weights, unless they are drawn as wires. */
function matricesOf({ style, patches, source, target, lanes, floor }, gap) {
  if (style === "wires") return [];
  const middle = (layer) => sum(extent(layer)) / 2;
  const small = style === "loop" || lanes.length > 0;
  const room = target.left - source.x - source.half;
  const cells = Math.max(...patches.flatMap(({ rows, columns }) => [rows.length, columns.length]));
  const most = Math.min(84, 10 * cells, gap / 2, room - 16, 200 / patches.length);
  const side = small ? 20 : Math.max(8, most);
  let [x, y] = [source.x + source.half + room / 2, (middle(source) + middle(target)) / 2];
  if (small) [x, y] = [(source.x + target.x) / 2, floor ?? lanes[0].top + LANE / 2];
  return patches.map((patch, i) => {
    const shift = (i - (patches.length - 1) / 2) * (side + 4);
    const [left, top] = [x - side / 2 + (small ? shift : 0), y - side / 2 + (small ? 0 : shift)];
    return { patch, left: Math.round(left), top: Math.round(top), side: Math.round(side) };
  });
}
