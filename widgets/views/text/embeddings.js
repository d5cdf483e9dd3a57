// Tokens on a plane. Pointing at one names it, and a click chooses it.

import { addPlot } from "../../core/plot.js";
import { sheet } from "../../core/sheet.js";

const REACH = 20;

export default sheet((body, view) => {
  const plot = addPlot(body, view, { describe: () => "The tokens' vectors on a plane" });
  function tokenAt({ offsetX, offsetY }) {
    const { places = [], tokens, labels } = view.model.get("frame");
    if (!plot.box) return null;
    const away = places.map(([x, y]) =>
      Math.hypot(plot.box.x(x) - offsetX, plot.box.y(y) - offsetY),
    );
    const nearest = away.indexOf(Math.min(...away));
    return away[nearest] < REACH ? { number: tokens[nearest], label: labels[nearest] } : null;
  }
  plot.el.addEventListener("pointermove", (event) => {
    const token = tokenAt(event);
    plot.el.title = token?.label ?? "";
    plot.el.style.cursor = token ? "pointer" : "";
  });
  plot.el.addEventListener("click", (event) => {
    const token = tokenAt(event);
    if (token) view.ask("pick", token.number);
  });
});
