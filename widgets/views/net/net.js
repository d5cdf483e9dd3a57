// A net, neuron by neuron. Pointing at a part, or reaching it with the arrows, opens its card.

import { addCanvas } from "../../core/canvas.js";
import { ARROWS, clamp, element, figure, write } from "../../core/elements.js";
import { layOut, leastSize } from "./layout.js";
import { BESIDE, follow, paintFixed, paintMoving, paintTile, unpack } from "./paint.js";
import { along, partAt, partsOf } from "./parts.js";

const ENLARGED = 150;

/** The room that the names of inputs and outputs would like, at the left and the right. */
function margins(pen, { layers }) {
  return ["left", "right"].map((side) => {
    const names = layers.flatMap((layer) => (layer.side === side ? layer.units : []));
    return Math.max(22, ...names.map((name) => pen.measureText(name).width + BESIDE + 2));
  });
}

/** The card of one part: its enlarged picture, or its weight, which can be typed over. */
function addCard(el, commit) {
  const [label, value] = [element("b"), element("span")];
  const picture = element("canvas", { width: 2 * ENLARGED, height: 2 * ENLARGED });
  const input = element("input", { type: "text", inputmode: "decimal", "aria-label": "Weight" });
  const card = element(".nblab-card", { hidden: true });
  card.append(label, picture, value, input);
  el.append(card);
  input.addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (event.key === "Enter" && input.value !== "") commit(input.value);
    if (event.key === "Enter" || event.key === "Escape") el.focus();
  });

  function place({ area, path }) {
    const [x, y] = area ? [area[0] + area[2], area[1]] : along(path.at(-2), path.at(-1), 0.5);
    const fits = x + 10 + card.offsetWidth < el.clientWidth;
    const left = fits ? x + 10 : x - (area?.[2] ?? 0) - 10 - card.offsetWidth;
    card.style.left = `${Math.max(0, left)}px`;
    card.style.top = `${Math.max(0, Math.min(y + 8, el.clientHeight - card.offsetHeight))}px`;
  }

  function show(part, frame, editing) {
    card.hidden = !part;
    if (!part) return;
    const set = frame[`${part.kind}s`]?.[part.layer.number];
    const alone = set?.height * set?.width === 1;
    const number = alone
      ? (set.shades[part.unit] * set.peaks[part.unit]) / 127
      : frame.numbers?.[part.at];
    const scaled = set && part.kind === "response";
    const range = scaled ? `on a scale of ±${Number(set.peaks[part.unit].toPrecision(2))}` : "";
    write(label, part.label);
    write(value, number === undefined ? range : alone ? number.toFixed(2) : figure(number));
    [picture.hidden, value.hidden, input.hidden] = [!set || alone, editing, !editing];
    if (!picture.hidden) {
      const pen = picture.getContext("2d");
      pen.setTransform(2, 0, 0, 2, 0, 0);
      pen.clearRect(0, 0, ENLARGED, ENLARGED);
      paintTile(pen, [0, 0, ENLARGED], set, part.unit, frame, part.layer.tints[part.unit]);
    }
    place(part);
  }
  return { show, input };
}

function highlight(pen, look, { area, path }) {
  Object.assign(pen, { strokeStyle: look.text, lineWidth: 1.75 });
  if (area) return pen.strokeRect(area[0] - 1, area[1] - 1, area[2] + 2, area[3] + 2);
  follow(pen, path);
  pen.stroke();
}

/** Adds the net of the model's `scene` and `frame`. `onLayout` is told where its layers are. */
export function addNet(parent, { model, ask, watch, signal, onLayout, fromTop }) {
  const el = element(".nblab-picture", { tabindex: 0, role: "application" });
  const spoken = element("span.nblab-spoken", { "aria-live": "polite" });
  parent.append(element(".nblab-net", null, el, spoken));
  let [frame, placed, groups, pointed, editing] = [null, null, null, null, false];

  function laidOut(pen, { width, height }) {
    const scene = model.get("scene");
    if (placed?.scene !== scene || placed.width !== width || placed.height !== height) {
      const places = layOut(scene, width, height, margins(pen, scene), fromTop);
      placed = { scene, width, height, ...places };
      groups = null;
      onLayout?.(placed.layers);
    }
    return placed;
  }
  const layer = (paint) =>
    addCanvas(el, signal, (pen, look) => {
      if (model.get("scene").layers?.length) paint(pen, look, laidOut(pen, look));
    });
  const repaintMoving = layer((pen, look, net) => {
    paintMoving(pen, look, net, frame);
    if (pointed && !editing) card.show(pointed, frame, false);
  });
  const repaintFixed = layer((pen, look, net) => {
    paintFixed(pen, look, net);
    if (pointed) highlight(pen, look, pointed);
  });
  const card = addCard(el, (value) => ask("set_weight", pointed.name, pointed.index, value));

  function parts() {
    groups ??= placed && partsOf(placed);
    return groups ?? [];
  }

  function point(part, edit = false) {
    [pointed, editing] = [part, edit && Boolean(part?.name)];
    el.style.cursor = part?.name ? "pointer" : "";
    card.show(part, frame, editing);
    repaintFixed();
    if (!editing) return;
    card.input.value = figure(frame.numbers[part.at]);
    card.input.focus();
    card.input.select();
  }

  function under({ clientX, clientY }) {
    const { left, top } = el.getBoundingClientRect();
    return partAt(parts(), clientX - left, clientY - top);
  }

  function move([across, down]) {
    const within = (list, place) => list[clamp(place, 0, list.length - 1)];
    const place = parts().findIndex((group) => group.includes(pointed));
    if (place < 0) return parts()[0]?.[0];
    return within(
      within(parts(), place + across),
      across ? 0 : groups[place].indexOf(pointed) + down,
    );
  }

  el.addEventListener("pointermove", (event) => editing || point(under(event)));
  el.addEventListener("pointerleave", () => editing || point(null));
  el.addEventListener("click", (event) => event.target === card.input || point(under(event), true));
  el.addEventListener("blur", ({ relatedTarget }) => relatedTarget === card.input || point(null));
  card.input.addEventListener("blur", ({ relatedTarget }) =>
    point(relatedTarget === el ? pointed : null),
  );
  el.addEventListener("keydown", (event) => {
    if (event.key in ARROWS) point(move(ARROWS[event.key]));
    else if (event.key === "Enter") point(pointed, true);
    else if (event.key === "Escape") point(null);
    else return;
    event.preventDefault();
    const number = frame.numbers?.[pointed?.at];
    write(spoken, `${pointed?.label ?? ""} ${number === undefined ? "" : figure(number)}`);
  });

  function reframe() {
    frame = unpack(model.get("scene"), model.get("frame"));
    repaintMoving();
  }

  watch("scene", (scene) => {
    const [width, height] = scene.layers?.length ? leastSize(scene) : [0, 0];
    const said = scene.layers?.map(({ title, detail }) => `${title}, ${detail}`).join("; ");
    Object.assign(el.style, { minWidth: `${width}px`, minHeight: `${height}px` });
    el.parentElement.style.flexBasis = `${width + 80}px`;
    el.ariaLabel = `The net: ${said}. Arrows move among its parts; Enter edits a weight.`;
    placed = groups = null;
    reframe();
    point(null);
  });
  watch("frame", reframe);
}
