// An error surface and the losses of its racers: see `nblab/ui/views/surface_view.py`.
// Python sends whole tracks, and the race is played here.

import { array } from "../core/canvas.js";
import { ARROWS, clamp, element } from "../core/elements.js";
import { addPlot, paintMarks } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

const RACE_MS = 4000;
const KEY_STEP = 0.05; // Of the map's side.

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

/** Lets the pointer and the arrow keys choose the start. */
function addChoosing(map, scene, ask) {
  const { el } = map;
  function startAt(shares) {
    const along = ({ low, high }, i) => low + clamp(shares[i]) * (high - low);
    ask("start_at", scene().map.axes.map(along));
  }
  Object.assign(el, { role: "application", tabIndex: 0, className: `${el.className} nblab-map` });
  el.dataset.lmSuppressShortcuts = "true";
  el.addEventListener("click", ({ offsetX, offsetY }) => {
    if (!map.box) return;
    const { left, top, width, height } = map.box;
    const shares = [(offsetX - left) / width, 1 - (offsetY - top) / height];
    if (shares.every((share) => share === clamp(share))) startAt(shares);
  });
  el.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS)) return;
    const move = [ARROWS[event.key][0], -ARROWS[event.key][1]];
    event.preventDefault();
    const moved = ({ low, high }, i) => (scene().from[i] - low) / (high - low) + KEY_STEP * move[i];
    startAt(scene().map.axes.map(moved));
  });
}

function addSurface(body, view) {
  const { model, ask, watch, signal } = view;
  const row = body.appendChild(element(".nblab-surface"));
  const scene = () => model.get("scene");
  let [step, lap, request] = [Number.POSITIVE_INFINITY, null, 0];
  const racing = () => step < scene().steps;
  const played = (lines) => (racing() ? lines.flatMap((line) => upTo(line, step)) : lines);

  function onTheMap() {
    const { trails, start, finishes } = scene();
    const net = model.get("frame").marks ?? [];
    return [...played(trails), ...start, ...(racing() ? [] : finishes), ...net];
  }
  const addRace = (name, ground, racers) =>
    addPlot(row, view, {
      scene: () => scene()[name] ?? {},
      moving: ground,
      fixed: true,
      overlay: (pen, look, box) => paintMarks(pen, look, box, racers()),
    });
  const map = addRace("map", () => scene().ground, onTheMap);
  const descents = () => played(scene().descents);
  const losses = addRace("losses", () => [], descents);
  addChoosing(map, scene, ask);

  function show(reached) {
    step = reached;
    row.dataset.step = Math.floor(Math.min(step, scene().steps));
    map.repaintOver();
    losses.repaintOver();
  }

  function play(began) {
    // The first steps are the longest, so they are given more of the time.
    const share = Math.min((performance.now() - began) / RACE_MS, 1);
    show(share ** 2 * scene().steps);
    request = share < 1 ? requestAnimationFrame(() => play(began)) : 0;
  }

  /** A new start is raced. A new rate shows its whole track at once, so that a drag can be felt. */
  watch("scene", () => {
    const fresh = scene().lap !== undefined && scene().lap !== lap;
    cancelAnimationFrame(request);
    lap = scene().lap;
    if (fresh && !matchMedia("(prefers-reduced-motion)").matches) play(performance.now());
    else show(Number.POSITIVE_INFINITY);
  });
  watch("frame", map.repaintOver);
  signal.addEventListener("abort", () => cancelAnimationFrame(request));
}

export default sheet(addSurface);
