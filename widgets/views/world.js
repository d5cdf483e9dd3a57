// Plays a clip of shapes over some marks: see `nblab/ui/views/world_views.py`. Python sends whole clips, so
// that the movement is smooth however busy the kernel is.

import { array } from "../core/canvas.js";
import { addPlot, paintMarks } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

const PAUSE_S = 0.6; // at the end of a clip, before it starts again
const LEAST_S = 2.5; // that a clip plays during a run before a newer one takes its place

function addWorld(parent, view) {
  const { model, ask, watch, signal } = view;
  let [clip, position, began, before, inSight] = [null, 0, 0, null, true];
  const scene = () => model.get("scene");

  /** Moves on by the time that has passed. Returns whether there is more to play. */
  function advance(now) {
    const [{ pace, loop }, { clip: newest, waits }] = [scene(), model.get("frame")];
    position += before === null ? 0 : Math.min(now - before, 0.1) * pace;
    const over = !clip || !pace || position >= clip.steps + PAUSE_S * pace;
    if (newest && newest.id !== clip?.id && (over || !waits || now - began > LEAST_S)) {
      clip = { ...newest, tracks: array(Float32Array, newest.tracks) };
      [position, began] = [0, now];
    } else if (over && pace && loop) position = 0;
    return Boolean(clip && pace && inSight && (loop || position < clip.steps));
  }

  function overlay(pen, look, box) {
    const now = performance.now() / 1000;
    const more = advance(now);
    before = more ? now : null;
    if (more) plot.repaintOver();
    if (!clip) return;
    const step = Math.min(Math.floor(position), clip.steps - 1);
    paintMarks(pen, look, box, [{ ...clip, step }]);
    Object.assign(pen, { fillStyle: look.faint, textAlign: "left" });
    if (clip.words) pen.fillText(`${clip.words} · step ${step + 1}`, 2, 8);
    Object.assign(el.dataset, { step: step + 1, steps: clip.steps });
  }
  const describe = () => `${model.get("head").title}: an animation`;
  const plot = addPlot(parent, view, { overlay, describe });
  const { el } = plot;

  el.addEventListener("click", ({ offsetX, offsetY }) => {
    if (!(scene().clicks && plot.box)) return;
    const { left, top, width, height } = plot.box;
    const shares = [(offsetX - left) / width, 1 - (offsetY - top) / height];
    ask("click", ...scene().axes.map(({ low, high }, i) => low + shares[i] * (high - low)));
  });
  const sensor = new IntersectionObserver((entries) => {
    inSight = entries.at(-1).isIntersecting;
    plot.repaintOver();
  });
  sensor.observe(el);
  signal.addEventListener("abort", () => sensor.disconnect());

  watch("frame", plot.repaintOver);
  watch("scene", ({ clicks, tall, axes }) => {
    el.style.cursor = clicks ? "crosshair" : "";
    if (!tall) return;
    const [wide, high] = axes.map((axis) => axis.high - axis.low);
    const aspectRatio = wide / high;
    Object.assign(el.style, { width: "100%", height: "auto", maxHeight: "420px", aspectRatio });
  });
}

export default sheet(addWorld);
