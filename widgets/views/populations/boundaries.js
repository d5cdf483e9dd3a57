// Small multiples: one little plot for each of some members of a population.

import { addCanvas } from "../../core/canvas.js";
import { element, write } from "../../core/elements.js";
import { paintMarks, scale } from "../../core/plot.js";
import { sheet } from "../../core/sheet.js";
import { opensMembers } from "./members.js";

function addTile(grid, model, place, small) {
  const [picture, label, score] = [element("div"), element("span"), element("b")];
  const button = grid.appendChild(element("button", { type: "button" }, picture, label, score));
  const canvas = addCanvas(picture, (pen, look) => {
    const tile = model.get("frame").tiles?.[place];
    const { axes, marks } = tile?.scene ?? model.get("scene");
    if (!(tile && axes)) return;
    const { width, height } = look;
    const [x, y] = [scale(axes[0], 0, width), scale(axes[1], height, 0)];
    const box = { left: 0, top: 0, width, height, x, y };
    paintMarks(pen, look, box, [...tile.marks, ...marks], small);
  });
  return {
    show(tile) {
      write(label, tile.label);
      write(score, tile.score);
      button.dataset.member = tile.member;
      button.ariaLabel = `Open member ${tile.member}, which scores ${tile.score}`;
      button.title = [...new Set([`member ${tile.member}`, tile.label])].join(": ");
      button.ariaCurrent = tile.open ? "true" : null;
      canvas.repaint();
    },
    remove() {
      canvas.dispose();
      button.remove();
    },
  };
}

export default sheet((body, model, ask) => {
  const grid = body.appendChild(element("div", { className: "nblab-multiples" }));
  const [made, small] = [[], element("canvas")];
  opensMembers(grid, ask);
  function show(tiles) {
    while (made.length > tiles.length) made.pop().remove();
    for (const [place, tile] of tiles.entries()) {
      made[place] ??= addTile(grid, model, place, small);
      made[place].show(tile);
    }
  }
  const showFrame = () => show(model.get("frame").tiles ?? []);
  showFrame();
  model.on("change:frame", showFrame);
  return () => show([]);
});
