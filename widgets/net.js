// Draws a net: a circle for each unit, a wire for each weight.

import { addCanvas, bytes, circle, fitted } from "./canvas.js";
import { layOut, route, unitY } from "./net_layout.js";

const EDGE = 34; // from the outer columns to the side, when their units have no names
const NARROWEST_GAP = 48; // between columns, before names are cut short
const BESIDE = 14; // from a unit's centre to its name

const summary = ({ kind, size }) => `${kind}(${size ?? ""})`;

/** The room for names at the left and right: all they need, if the columns can spare it. */
function margins(pen, plan, width) {
  const wanted = ["left", "right"].map((side) => {
    const names = plan.layers.flatMap((layer) => (layer.side === side ? layer.units : []));
    return Math.max(EDGE, ...names.map((name) => pen.measureText(name).width + BESIDE + 2));
  });
  const gaps = Math.max(...plan.layers.map((layer) => layer.column));
  const spare = Math.min(0.7 * width, width - gaps * NARROWEST_GAP);
  const share = Math.min(1, spare / (wanted[0] + wanted[1]));
  return wanted.map((room) => Math.max(EDGE, room * share));
}

function trace(pen, [start, ...rest]) {
  let [x, y] = start;
  pen.beginPath();
  pen.moveTo(x, y);
  for (const [toX, toY] of rest) {
    pen.bezierCurveTo((x + toX) / 2, y, (x + toX) / 2, toY, toX, toY);
    [x, y] = [toX, toY];
  }
  pen.stroke();
}

function drawWires(pen, look, links, strengths, signs) {
  let next = 0;
  for (const link of links) {
    const boldest = Math.min(
      5,
      (link.lanes.length ? 8 : 26) / Math.sqrt(link.source.shown * link.target.shown),
    );
    for (let i = 0; i < link.source.shown; i++) {
      for (let j = 0; j < link.target.shown; j++, next++) {
        if (link.direct && i !== j) continue;
        const plain = link.direct || !strengths;
        const strength = plain ? 0.3 : Math.abs(strengths[next]) / 127;
        pen.strokeStyle = plain ? look.faint : signs[Number(strengths[next] > 0)];
        pen.lineWidth = 0.4 + boldest * strength ** 2;
        pen.globalAlpha = 0.1 + 0.85 * strength;
        trace(pen, route(link, i, j));
      }
    }
  }
  pen.globalAlpha = 1;
}

function drawUnits(pen, look, layer, radius) {
  Object.assign(pen, { lineWidth: 1.25, strokeStyle: look.text, fillStyle: look.paper });
  pen.setLineDash(layer.size === null ? [3, 2] : []);
  for (let unit = 0; unit < layer.shown; unit++) {
    circle(pen, layer.x, unitY(layer, unit), radius);
    pen.fill();
    pen.stroke();
  }
  pen.setLineDash([]);
  pen.fillStyle = look.faint;
  if (layer.size > layer.shown) {
    for (const dot of [-0.22, 0, 0.22]) {
      circle(pen, layer.x, unitY(layer, layer.shown + dot), 1.2);
      pen.fill();
    }
  }
}

/** Text on a rim of the page's colour, so that it can be read where wires pass behind it. */
function caption(pen, look, text, x, y) {
  Object.assign(pen, { strokeStyle: look.paper, lineWidth: 4, lineJoin: "round" });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function drawNames(pen, look, layer, gap) {
  const left = layer.side === "left";
  const [before, after] = [layer.x, look.width - layer.x];
  Object.assign(pen, { fillStyle: look.faint, textBaseline: "middle" });
  pen.textAlign = left ? "right" : "left";
  layer.units.forEach((name, unit) => {
    const text = fitted(pen, name, (left ? before : after) - BESIDE);
    if (layer.pitch > 10)
      pen.fillText(text, layer.x + (left ? -BESIDE : BESIDE), unitY(layer, unit));
  });
  pen.textAlign = "center";
  const room = Math.min(gap - 4, 2 * before, 2 * after);
  const units =
    layer.size === null ? "open size" : `${layer.size} unit${layer.size > 1 ? "s" : ""}`;
  const size = pen.measureText(units).width <= room ? units : String(layer.size ?? "?");
  caption(pen, look, fitted(pen, size, room), layer.x, layer.bottom + 23);
  pen.fillStyle = look.text;
  const named = !layer.name.startsWith(layer.kind.toLowerCase());
  const title = named ? `${layer.name} (${layer.kind})` : layer.kind;
  caption(pen, look, fitted(pen, title, room), layer.x, layer.bottom + 9);
}

function render({ model, el }) {
  el.classList.add("nblab-picture");
  let layers = [];
  const { canvas, repaint, dispose } = addCanvas(el, (pen, look) => {
    const plan = model.get("plan");
    if (!plan.layers?.length) return;
    const placed = layOut(plan, look.width, look.height, margins(pen, plan, look.width));
    const strengths = bytes(Int8Array, model.get("strengths"));
    drawWires(pen, look, placed.links, strengths, model.get("signs"));
    layers = placed.layers;
    for (const layer of layers) {
      drawUnits(pen, look, layer, placed.radius);
      drawNames(pen, look, layer, placed.gap);
    }
  });
  canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y }) => {
    const layer = layers.find((l) => Math.abs(l.x - x) < 24 && y > l.top && y < l.bottom + 30);
    canvas.title = layer ? `${layer.name}: ${summary(layer)}` : "";
  });

  function describe() {
    const said = (model.get("plan").layers ?? []).map(summary).join(", ");
    Object.assign(canvas, { role: "img", ariaLabel: `The net: ${said}` });
  }
  describe();
  model.on("change:plan", describe);
  model.on("change:plan", repaint);
  model.on("change:strengths", repaint);
  return dispose;
}

export default { render };
