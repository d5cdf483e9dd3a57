// Draws small images side by side, as large as they fit: see `nblab/ui/core/mosaic.py`.

import { addCanvas, array, fitted, paintImage } from "./canvas.js";
import { element } from "./elements.js";

const [GAP, TITLE, TALLEST_CELL] = [5, 16, 48];
const ROW_PITCH = Math.sqrt(0.75); // Of hexagons that are 1 apart.

/** Tries every number of images across, and keeps the one that gives the largest cells. */
function layOut(look, { count, rows, columns, stacked, titles, hexagonal }) {
  const [wide, high] = hexagonal ? [columns + 0.5, (rows + 1 / 3) * ROW_PITCH] : [columns, rows];
  const [stacks, above] = [Math.ceil(count / stacked), titles.length ? TITLE : 0];
  let best = { cell: Number.NEGATIVE_INFINITY };
  for (let across = 1; across <= stacks; across++) {
    const down = Math.ceil(stacks / across);
    const room = (look.height + GAP) / down - GAP - above - (stacked - 1);
    const cell = Math.min(((look.width + GAP) / across - GAP) / wide, room / stacked / high);
    if (cell > best.cell) best = { cell, across, down };
  }
  const cell = Math.min(best.cell, TALLEST_CELL);
  const [width, height] = [cell * wide, cell * high];
  const [along, below] = [width + GAP, stacked * (height + 1) - 1 + GAP + above];
  const left = (look.width + GAP - best.across * along) / 2;
  const top = (look.height + GAP - best.down * below) / 2 + above;
  function corner(number) {
    const stack = Math.floor(number / stacked);
    const y = top + Math.floor(stack / best.across) * below + (number % stacked) * (height + 1);
    return [left + (stack % best.across) * along, y];
  }
  function centre(at) {
    const [row, column] = [Math.floor(at / columns), at % columns];
    if (!hexagonal) return [(column + 0.5) * cell, (row + 0.5) * cell];
    return [(column + 0.5 + (row % 2) / 2) * cell, (row + 2 / 3) * ROW_PITCH * cell];
  }
  return { cell, width, height, corner, centre };
}

function paintSquares(pen, { width, height }, { rows, columns }, colours) {
  const image = new ImageData(columns, rows);
  image.data.fill(255);
  for (let at = 0; at < colours.length; at++) image.data[at + Math.floor(at / 3)] = colours[at];
  paintImage(pen, image, [0, 0, width, height], false);
  Object.assign(pen, { strokeStyle: "#8886", lineWidth: 1 });
  pen.strokeRect(0, 0, width, height);
}

function paintHexagons(pen, { cell, centre }, _, colours) {
  const radius = cell / Math.sqrt(3) + 0.3; // They overlap a little, or seams would show.
  for (let at = 0; 3 * at < colours.length; at++) {
    const [x, y] = centre(at);
    pen.fillStyle = `rgb(${colours.subarray(3 * at, 3 * at + 3).join()})`;
    pen.beginPath();
    for (let side = 0; side < 6; side++) {
      const angle = (side * Math.PI) / 3;
      pen.lineTo(x + radius * Math.sin(angle), y + radius * Math.cos(angle));
    }
    pen.fill();
  }
}

function paintTexts(pen, { cell, centre }, texts, colours) {
  Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
  for (const [at, text] of texts.entries()) {
    if (cell < 14 || pen.measureText(text).width > cell - 2) continue;
    const light = 0.3 * colours[3 * at] + 0.6 * colours[3 * at + 1] + 0.1 * colours[3 * at + 2];
    pen.fillStyle = light > 125 ? "#111" : "#fff";
    pen.fillText(text, ...centre(at));
  }
}

/** Adds the mosaic that the model's `frame` holds, if any. */
export function addMosaic(parent, { model, watch, signal }) {
  const el = parent.appendChild(element(".nblab-picture", { role: "img" }));
  const repaint = addCanvas(el, signal, (pen, look) => {
    const { mosaic } = model.get("frame");
    if (!mosaic) return;
    const [box, all] = [layOut(look, mosaic), array(Uint8Array, mosaic.colours)];
    const each = all.length / mosaic.count;
    for (let number = 0; number < mosaic.count; number++) {
      const colours = all.subarray(number * each, (number + 1) * each);
      pen.save();
      pen.translate(...box.corner(number));
      pen.fillStyle = look.faint;
      pen.fillText(fitted(pen, mosaic.titles[number] ?? "", box.width), 0, -4);
      (mosaic.hexagonal ? paintHexagons : paintSquares)(pen, box, mosaic, colours);
      paintTexts(pen, box, mosaic.texts, colours);
      pen.restore();
    }
  });
  watch("frame", ({ mosaic }) => {
    el.hidden = !mosaic;
    el.ariaLabel = `${model.get("head").title}: ${mosaic?.count} images`;
    repaint();
  });
}
