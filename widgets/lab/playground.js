// The Playground's choices: a thumbnail for each data set, above the controls.

import { array } from "../core/canvas.js";
import { button, element } from "../core/elements.js";
import { sheet } from "../core/sheet.js";

const [SIDE, REACH] = [96, 6.2]; // a thumbnail's pixels, and the values at its edges

function thumbnail({ name, marks }, choose) {
  const canvas = element("canvas", { width: SIDE, height: SIDE });
  const pen = canvas.getContext("2d");
  const pixel = (value) => (SIDE / 2) * (1 + value / REACH);
  for (const { points, colour } of marks) {
    const places = array(Float64Array, points);
    pen.fillStyle = colour;
    for (let at = 0; at < places.length; at += 2) {
      pen.fillRect(pixel(places[at]) - 2, pixel(-places[at + 1]) - 2, 4, 4);
    }
  }
  return button([canvas, name], choose);
}

export default sheet((body, { model, ask, watch }) => {
  body.parentElement.classList.add("nblab-choices");
  Object.assign(body, { role: "group", ariaLabel: "Data set" });
  const { patterns = [] } = model.get("scene");
  const buttons = patterns.map((pattern, number) =>
    thumbnail(pattern, () => ask("pattern", number)),
  );
  body.append(...buttons);
  watch("frame", ({ pattern, locked }) => {
    for (const [number, made] of buttons.entries()) {
      Object.assign(made, { ariaPressed: String(number === pattern), disabled: locked });
    }
  });
});
