// An error surface and the losses of its racers: see `nblab/ui/views/surface_view.py`.
// Python sends whole tracks, and the race is played here.

import { addCanvas } from "../core/canvas.js";
import { array, element } from "../core/elements.js";
import { addPlot, layOut, paintMarks } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

const RACE_MS = 4000;
const KEY_STEP = 0.05; // Of the map's side.
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** A line as far as a step, which need not be whole, and a dot at its head. */
function upTo(line, step) {
  const all = array(Float64Array, line.points);
  const reached = Math.min(step, all.length / 2 - 1);
  const [points, rest] = [all.slice(0, 2 * Math.ceil(reached) + 2), Math.ceil(reached) - reached];
  for (const at of rest ? [points.length - 2, points.length - 1] : []) {
    points[at] += rest * (points[at - 2] - points[at]);
  }
  const head = { kind: "dot", points: points.slice(-2), colour: line.colour, radius: 4.5 };
  return [{ ...line, points }, head];
}

/** One of the scene's two plots, with a canvas on top for the marks that `moving()` gives. */
function addStage(parent, model, name, still, moving) {
  const scene = () => model.get("scene")[name] ?? {};
  const parts = { scene, frame: () => ({ marks: still() }), head: () => model.get("head") };
  const removePlot = addPlot(parent, {
    get: (part) => parts[part](),
    on: (event, then) => event === "change:scene" && model.on(event, then),
  });
  const stage = { el: parent.lastChild, box: null };
  const top = addCanvas(stage.el, (pen, look) => {
    stage.box = scene().axes ? layOut(pen, look, scene()) : null;
    if (stage.box) paintMarks(pen, look, stage.box, moving());
  });
  function dispose() {
    removePlot();
    top.dispose();
  }
  return Object.assign(stage, { repaint: top.repaint, dispose });
}

/** Lets the pointer and the arrow keys choose the start. */
function addChoosing(map, scene, ask) {
  const { el } = map;
  const within = (share) => Math.min(Math.max(share, 0), 1);
  function startAt(shares) {
    const along = ({ low, high }, i) => low + within(shares[i]) * (high - low);
    ask("start_at", scene().map.axes.map(along));
  }
  Object.assign(el, { role: "application", tabIndex: 0, className: `${el.className} nblab-map` });
  el.dataset.lmSuppressShortcuts = "true";
  el.addEventListener("click", ({ offsetX, offsetY }) => {
    if (!map.box) return;
    const { left, top, width, height } = map.box;
    const shares = [(offsetX - left) / width, 1 - (offsetY - top) / height];
    if (shares.every((share) => share === within(share))) startAt(shares);
  });
  el.addEventListener("keydown", (event) => {
    const move = ARROWS[event.key];
    if (!move) return;
    event.preventDefault();
    const moved = ({ low, high }, i) => (scene().from[i] - low) / (high - low) + KEY_STEP * move[i];
    startAt(scene().map.axes.map(moved));
  });
}

function addSurface(body, model, ask) {
  const row = body.appendChild(element("div", { className: "nblab-surface" }));
  const scene = () => model.get("scene");
  let [step, lap, request] = [Number.POSITIVE_INFINITY, null, 0];
  const racing = () => step < scene().steps;
  const played = (lines) => (racing() ? lines.flatMap((line) => upTo(line, step)) : lines);

  function onTheMap() {
    const { trails, start, finishes } = scene();
    const net = model.get("frame").marks ?? [];
    return [...played(trails), ...start, ...(racing() ? [] : finishes), ...net];
  }
  const map = addStage(row, model, "map", () => scene().ground, onTheMap);
  const descents = () => played(scene().descents);
  const losses = addStage(row, model, "losses", () => [], descents);
  addChoosing(map, scene, ask);

  function show(reached) {
    step = reached;
    row.dataset.step = Math.floor(Math.min(step, scene().steps));
    map.repaint();
    losses.repaint();
  }

  function play(began) {
    // The first steps are the longest, so they are given more of the time.
    const share = Math.min((performance.now() - began) / RACE_MS, 1);
    show(share ** 2 * scene().steps);
    request = share < 1 ? requestAnimationFrame(() => play(began)) : 0;
  }

  /** A new start is raced. A new rate shows its whole track at once, so that a drag can be felt. */
  function restage() {
    const fresh = scene().lap !== undefined && scene().lap !== lap;
    cancelAnimationFrame(request);
    lap = scene().lap;
    if (fresh && !matchMedia("(prefers-reduced-motion)").matches) play(performance.now());
    else show(Number.POSITIVE_INFINITY);
  }
  restage();
  model.on("change:scene", restage);
  model.on("change:frame", map.repaint);
  return () => {
    cancelAnimationFrame(request);
    map.dispose();
    losses.dispose();
  };
}

export default sheet(addSurface);
