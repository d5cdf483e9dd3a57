// A plot in which every dot is a member of a population, and opens it when clicked.

import { array } from "../../core/elements.js";
import { addPlot, layOut } from "../../core/plot.js";
import { sheet } from "../../core/sheet.js";

const REACH = 10; // pixels

function memberNear({ target, offsetX, offsetY }, model) {
  const [scene, { marks, members }] = [model.get("scene"), model.get("frame")];
  if (!(members && target.getContext)) return null;
  const look = { width: target.clientWidth, height: target.clientHeight };
  const { x, y } = layOut(target.getContext("2d"), look, scene);
  let [nearest, least] = [null, REACH];
  for (const mark of marks.filter(({ kind }) => kind === "dot")) {
    const points = array(Float64Array, mark.points);
    for (const [i, member] of array(Int32Array, members).entries()) {
      const away = Math.hypot(x(points[2 * i]) - offsetX, y(points[2 * i + 1]) - offsetY);
      if (away <= least) [nearest, least] = [member, away];
    }
  }
  return nearest;
}

export default sheet((body, model, ask) => {
  body.addEventListener("pointermove", (event) => {
    const member = memberNear(event, model);
    body.style.cursor = member === null ? "" : "pointer";
    body.title = member === null ? "" : `member ${member}`;
  });
  body.addEventListener("click", (event) => {
    const member = memberNear(event, model);
    if (member !== null) ask("open_member", member);
  });
  return addPlot(body, model);
});
