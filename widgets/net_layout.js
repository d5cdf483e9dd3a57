// Gives every unit of a net's plan a place. Layers stand in columns; a link that skips a column
// gets a lane through it, so that its wires never seem to touch the layers there.

const CAPTION = 34; // pixels under a layer, for its name and kind
const LANE = 26;
const WIDEST_PITCH = 38;

const slots = (layer) => layer.shown + (layer.size > layer.shown ? 1 : 0);
const sum = (values) => values.reduce((a, b) => a + b, 0);

/** `margins` is the room kept at the left and right for the names of inputs and outputs. */
export function layOut(plan, width, height, margins) {
  const layers = plan.layers.map((layer) => ({ ...layer }));
  const count = 1 + Math.max(0, ...layers.map((layer) => layer.column));
  const columns = Array.from({ length: count }, (_, i) => layers.filter((l) => l.column === i));
  const links = plan.links.map((link) => {
    const [source, target] = [layers[link.source], layers[link.target]];
    const lanes = columns.slice(source.column + 1, target.column).map((column) => {
      column.unshift({ lane: true });
      return column[0];
    });
    return { ...link, source, target, lanes };
  });

  const gap = (width - margins[0] - margins[1]) / Math.max(1, count - 1);
  columns.forEach((column, i) => {
    const x = count > 1 ? margins[0] + i * gap : width / 2;
    const fixed = sum(column.map((item) => (item.lane ? LANE : CAPTION)));
    const units = sum(column.map((item) => (item.lane ? 0 : slots(item))));
    const pitch = Math.max(1, Math.min(WIDEST_PITCH, (height - fixed) / Math.max(1, units)));
    let top = (height - fixed - units * pitch) / 2;
    for (const item of column) {
      Object.assign(item, { x, top, pitch });
      top += item.lane ? LANE : slots(item) * pitch + CAPTION;
      if (item.lane) item.top = column.indexOf(item) * LANE; // level with its lane in other columns
      item.bottom = top - (item.lane ? 0 : CAPTION);
    }
  });
  const tightest = Math.min(...layers.map((layer) => layer.pitch));
  const radius = Math.max(1.5, Math.min(8, 0.34 * tightest, gap / 5));
  return { layers, links, gap, radius };
}

export const unitY = (layer, unit) => layer.top + (unit + 0.5) * layer.pitch;

/** The points that the wire from unit `i` to unit `j` of a link passes through. */
export function route({ source, target, lanes }, i, j) {
  const across = 0.2 + (0.6 * (i + 0.5)) / source.shown;
  return [
    [source.x, unitY(source, i)],
    ...lanes.map((lane) => [lane.x, lane.top + LANE * across]),
    [target.x, unitY(target, j)],
  ];
}
