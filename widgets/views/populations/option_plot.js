// A plot in which every dot is a member of a population, and opens it when clicked.

import { array } from "../../core/canvas.js";
import { addPlot } from "../../core/plot.js";
import { sheet } from "../../core/sheet.js";
import { openMember } from "./members.js";

const REACH = 10; // pixels

function memberNear({ offsetX, offsetY }, { marks, members }, box) {
  if (!(members && box)) return null;
  const { x, y } = box;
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

export default sheet((body, view) => {
  const plot = addPlot(body, view);
  const under = (event) => memberNear(event, view.model.get("frame"), plot.box);
  body.addEventListener("pointermove", (event) => {
    const member = under(event);
    body.style.cursor = member === null ? "" : "pointer";
    body.title = member === null ? "" : `member ${member}`;
  });
  body.addEventListener("click", (event) => {
    const member = under(event);
    if (member !== null) openMember(body, view.ask, member);
  });
});
