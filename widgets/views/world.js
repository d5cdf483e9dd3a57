// Plays a clip of shapes over some marks: see `nblab/ui/views/world_views.py`. Python sends whole clips, so
// that the movement is smooth however busy the kernel is.

import { addCanvas } from "../core/canvas.js";
import { array, element } from "../core/elements.js";
import { paintMarks } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

const PAUSE_S = 0.6; // at the end of a clip, before it starts again
const LEAST_S = 2.5; // that a clip plays during a run before a newer one takes its place

/** The stage in the middle of the canvas, at one scale both ways. */
function layOut({ width, height }, [left, right, bottom, top]) {
  const unit = Math.min(width / (right - left), height / (top - bottom));
  const [midX, midY] = [(left + right) / 2, (bottom + top) / 2];
  return {
    ...{ left: 0, top: 0, width, height, unit },
    x: (value) => width / 2 + (value - midX) * unit,
    y: (value) => height / 2 - (value - midY) * unit,
    place: (across, down) => [
      midX + (across - width / 2) / unit,
      midY - (down - height / 2) / unit,
    ],
  };
}

function paintShapes(pen, look, { x, y, unit }, { looks, tracks }, step) {
  Object.assign(pen, { textAlign: "right", textBaseline: "middle" });
  for (const [i, [kind, colour, text]] of looks.entries()) {
    const [x0, y0, x1, y1, width] = tracks.subarray(5 * (step * looks.length + i));
    pen.fillStyle = pen.strokeStyle = { ink: look.faint, paper: look.paper }[colour] ?? colour;
    if (kind === "label") {
      pen.fillText(text, x(x0), y(y0));
      continue;
    }
    pen.lineCap = kind === "rod" ? "round" : "butt";
    pen.lineWidth = Math.max(1, width * unit);
    pen.beginPath();
    pen.moveTo(x(x0), y(y0));
    pen.lineTo(x(x1) + 0.01, y(y1)); // A stroke of no length would not be drawn.
    pen.stroke();
  }
}

function addStage(parent, model, ask) {
  const el = parent.appendChild(element("div", { className: "nblab-picture", role: "img" }));
  let [clip, position, began, before, inSight] = [null, 0, 0, null, true];
  const scene = () => model.get("scene");
  const layer = (paint) =>
    addCanvas(el, (pen, look) => scene().stage && paint(pen, look, layOut(look, scene().stage)));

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

  const ground = layer((pen, look, box) =>
    paintMarks(pen, look, box, model.get("frame").marks ?? []),
  );
  const actors = layer((pen, look, box) => {
    const now = performance.now() / 1000;
    const more = advance(now);
    before = more ? now : null;
    if (more) actors.repaint();
    if (!clip) return;
    const step = Math.min(Math.floor(position), clip.steps - 1);
    paintShapes(pen, look, box, clip, step);
    Object.assign(pen, { fillStyle: look.faint, textAlign: "left" });
    if (clip.words) pen.fillText(`${clip.words} · step ${step + 1}`, 2, 8);
    Object.assign(el.dataset, { step: step + 1, steps: clip.steps });
  });

  el.addEventListener("click", ({ offsetX, offsetY }) => {
    const size = { width: el.clientWidth, height: el.clientHeight };
    if (scene().clicks) ask("click", ...layOut(size, scene().stage).place(offsetX, offsetY));
  });
  const sensor = new IntersectionObserver((entries) => {
    inSight = entries.at(-1).isIntersecting;
    actors.repaint();
  });
  sensor.observe(el);

  function show() {
    const { clicks, tall, stage: [left, right, bottom, top] = [] } = scene();
    el.style.cursor = clicks ? "crosshair" : "";
    if (tall) {
      const aspectRatio = (right - left) / (top - bottom);
      Object.assign(el.style, { width: "100%", height: "auto", maxHeight: "420px", aspectRatio });
    }
    el.ariaLabel = `${model.get("head").title}: an animation`;
    ground.repaint();
    actors.repaint();
  }
  show();
  model.on("change:scene", show);
  model.on("change:frame", show);
  return () => {
    sensor.disconnect();
    ground.dispose();
    actors.dispose();
  };
}

export default sheet(addStage);
