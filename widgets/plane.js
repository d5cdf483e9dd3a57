// Draws a field of shades with the data's dots and axes over it. Only the field changes in a run,
// so it has a canvas of its own.

import { addCanvas, bytes, circle, fitted } from "./canvas.js";

const MARGIN = { left: 44, right: 4, top: 8, bottom: 36 };
const FIELD_OPACITY = 0.42;

const rgb = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
const tickText = new Intl.NumberFormat("en", { maximumSignificantDigits: 6, notation: "compact" });
const written = (tick) => (Math.abs(tick) < 1e4 ? String(tick) : tickText.format(tick));

/** The largest square that fits inside the margins, centred. */
function square({ width, height }) {
  const room = width - MARGIN.left - MARGIN.right;
  const side = Math.min(room, height - MARGIN.top - MARGIN.bottom);
  return { left: MARGIN.left + (room - side) / 2, top: MARGIN.top, side };
}

function drawField(pen, look, { cells, colours }, field, small) {
  const palette = colours.map(rgb);
  const image = new ImageData(cells, cells);
  for (let cell = 0; cell < cells * cells; cell++) {
    image.data.set(palette[field[2 * cell] % palette.length], 4 * cell);
    image.data[4 * cell + 3] = FIELD_OPACITY * field[2 * cell + 1];
  }
  if (small.width !== cells) Object.assign(small, { width: cells, height: cells });
  small.getContext("2d").putImageData(image, 0, 0);
  const { left, top, side } = square(look);
  pen.drawImage(small, left, top, side, side);
}

function drawDots(pen, look, { dots, colours }, toX, toY) {
  const count = dots.flat().length;
  const radius = count < 40 ? 6 : count < 700 ? 3.2 : 2.5;
  dots.forEach((rows, heldOut) => {
    for (const [x, y, colour, strength] of rows) {
      const shade = `color-mix(in srgb, ${colours[colour]} ${strength / 2.55}%, #bdbdbd)`;
      circle(pen, toX(x), toY(y), heldOut ? radius - 0.4 : radius);
      pen.fillStyle = heldOut ? look.paper : shade;
      pen.strokeStyle = heldOut ? shade : look.paper;
      pen.lineWidth = heldOut ? 1.6 : 0.75;
      pen.fill();
      pen.stroke();
    }
  });
}

function drawScene(pen, look, scene) {
  const { left, top, side } = square(look);
  const [across, up] = scene.axes;
  const share = ({ low, high }, value) => (value - low) / (high - low);
  const toX = (x) => left + side * share(across, x);
  const toY = (y) => top + side * (1 - share(up, y));
  drawDots(pen, look, scene, toX, toY);

  Object.assign(pen, { strokeStyle: look.faint, lineWidth: 1, globalAlpha: 0.3 });
  pen.strokeRect(left, top, side, side);
  Object.assign(pen, { fillStyle: look.faint, globalAlpha: 1, textBaseline: "middle" });
  pen.textAlign = "right";
  for (const tick of up.ticks) pen.fillText(written(tick), left - 4, toY(tick), 28);
  pen.textAlign = "center";
  for (const tick of across.ticks)
    pen.fillText(written(tick), toX(tick), top + side + 12, side / 6);
  pen.fillText(fitted(pen, across.name, side), left + side / 2, top + side + 27);
  pen.save();
  pen.translate(left - 38, top + side / 2);
  pen.rotate(-Math.PI / 2);
  pen.fillText(fitted(pen, up.name, side), 0, 0);
  pen.restore();
}

function render({ model, el }) {
  el.classList.add("nblab-picture");
  const small = document.createElement("canvas");
  const under = addCanvas(el, (pen, look) => {
    const field = bytes(Uint8Array, model.get("field"));
    if (field) drawField(pen, look, model.get("scene"), field, small);
  });
  const over = addCanvas(el, (pen, look) => {
    const scene = model.get("scene");
    if (!scene.axes) return;
    drawScene(pen, look, scene);
    const ariaLabel = `${scene.title} over ${scene.axes.map((axis) => axis.name).join(" and ")}`;
    Object.assign(over.canvas, { role: "img", ariaLabel });
  });
  model.on("change:field", under.repaint);
  model.on("change:scene", over.repaint);
  return () => {
    under.dispose();
    over.dispose();
  };
}

export default { render };
