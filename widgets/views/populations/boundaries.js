// Small multiples: one little plot for each of some members of a population.

import { addCanvas } from "../../core/canvas.js";
import { element, write } from "../../core/elements.js";
import { layOut, paintMarks } from "../../core/plot.js";
import { sheet } from "../../core/sheet.js";
import { opensMembers } from "./members.js";

function addTile(grid, model, place) {
  const [picture, label, score] = [element("div"), element("span"), element("b")];
  const ending = new AbortController();
  const button = grid.appendChild(element("button", { type: "button" }, picture, label, score));
  const repaint = addCanvas(picture, ending.signal, (pen, look) => {
    const tile = model.get("frame").tiles?.[place];
    const { axes, marks } = tile?.scene ?? model.get("scene");
    if (!(tile && axes)) return;
    const box = layOut(pen, look, { axes, insets: [0, 0, 0, 0] });
    paintMarks(pen, look, box, [...tile.marks, ...marks]);
  });
  return {
    show(tile) {
      write(label, tile.label);
      write(score, tile.score);
      button.dataset.member = tile.member;
      button.ariaLabel = `Open member ${tile.member}, which scores ${tile.score}`;
      button.title = [...new Set([`member ${tile.member}`, tile.label])].join(": ");
      button.ariaCurrent = tile.open ? "true" : null;
      repaint();
    },
    remove() {
      ending.abort();
      button.remove();
    },
  };
}

export default sheet((body, view) => {
  const [grid, made] = [body.appendChild(element(".nblab-multiples")), []];
  opensMembers(grid, view.ask);
  view.watch("frame", ({ tiles = [] }) => {
    while (made.length > tiles.length) made.pop().remove();
    for (const [place, tile] of tiles.entries()) {
      made[place] ??= addTile(grid, view.model, place);
      made[place].show(tile);
    }
  });
  view.signal.addEventListener("abort", () => {
    for (const tile of made) tile.remove();
  });
});
