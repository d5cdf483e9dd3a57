// A heat map for each head. Under them, the prompt is shaded by where one token looks: that of the
// row under the pointer, or else the last.

import { addCanvas, array, fitted, paintImage, rgb } from "../../core/canvas.js";
import { ARROWS, clamp, element, write } from "../../core/elements.js";
import { sheet } from "../../core/sheet.js";

const [TITLE, GAP, WIDEST_LABEL, LEAST_LABELLED_CELL] = [16, 12, 56, 9];

/** The grid in which the maps are largest. Tokens are written beside them if they fit. */
function layOut(pen, { width, height }, { heads, labels }) {
  const widest = Math.min(WIDEST_LABEL, Math.max(...labels.map((l) => pen.measureText(l).width)));
  function largest(margin) {
    const grids = Array.from({ length: heads }, (_, i) => {
      const [columns, rows] = [i + 1, Math.ceil(heads / (i + 1))];
      const side = Math.min(width / columns - GAP, height / rows - TITLE - 2) - margin;
      return { columns, margin, side: Math.floor(side), cell: Math.floor(side) / labels.length };
    });
    return grids.reduce((best, grid) => (grid.side >= best.side ? grid : best));
  }
  const labelled = largest(Math.ceil(widest) + 6);
  const grid = labelled.cell >= LEAST_LABELLED_CELL ? labelled : largest(0);
  const { columns, margin, side } = grid;
  const corners = Array.from({ length: heads }, (_, head) => [
    (head % columns) * (side + margin + GAP) + margin + 1,
    Math.floor(head / columns) * (side + margin + TITLE + 2) + TITLE,
  ]);
  return { ...grid, corners, upright: widest > 14 };
}

function paintLabels(pen, labels, [left, top], { margin, side, cell, upright }) {
  for (const [i, label] of labels.entries()) {
    const [text, middle] = [fitted(pen, label, margin - 5), (i + 0.5) * cell];
    pen.textAlign = "right";
    pen.fillText(text, left - 4, top + middle);
    pen.save();
    pen.translate(left + middle, top + side + (upright ? 4 : 8));
    if (upright) pen.rotate(-Math.PI / 2);
    else pen.textAlign = "center";
    pen.fillText(text, 0, 0);
    pen.restore();
  }
}

export default sheet((body, view) => {
  body.parentElement.classList.add("nblab-prompted");
  body.classList.add("nblab-attention");
  const described = { role: "img", "aria-label": "Each head's attention", tabindex: 0 };
  const picture = body.appendChild(element(".nblab-picture", described));
  const [said, tokens] = [element("span"), element("div")];
  body.append(element(".nblab-looks", null, said, tokens));
  let [frame, roots, grid, pointed] = [{}, null, null, null];

  function chosen() {
    const last = frame.labels.length - 1;
    const { head = 0, query = last } = pointed ?? {};
    return { head: clamp(head, 0, frame.heads - 1), query: clamp(query, 0, last) };
  }

  const repaint = addCanvas(picture, view.signal, (pen, look) => {
    if (!roots) return;
    const [count, colour] = [frame.labels.length, rgb(view.model.get("scene").colour)];
    grid = layOut(pen, look, frame);
    const [{ side, cell, margin }, image, now] = [grid, new ImageData(count, count), chosen()];
    Object.assign(pen, { fillStyle: look.faint, strokeStyle: look.text, textBaseline: "middle" });
    for (const [head, [left, top]] of grid.corners.entries()) {
      for (let at = 0; at < count * count; at++) {
        image.data.set(colour, 4 * at);
        image.data[4 * at + 3] = roots[head * count * count + at];
      }
      paintImage(pen, image, [left, top, side, side], false);
      pen.globalAlpha = 0.16;
      pen.strokeRect(left - 0.5, top - 0.5, side + 1, side + 1);
      pen.globalAlpha = 1;
      if (head === now.head) pen.strokeRect(left - 0.5, top + now.query * cell, side + 1, cell);
      pen.textAlign = "left";
      pen.fillText(`Head ${head + 1}`, left, top - TITLE / 2);
      if (margin) paintLabels(pen, frame.labels, [left, top], grid);
    }
  });

  function show() {
    repaint();
    if (!roots) return;
    const [{ head, query }, { labels }] = [chosen(), frame];
    const colour = rgb(view.model.get("scene").colour).join(" ");
    if (tokens.children.length !== labels.length) {
      tokens.replaceChildren(...labels.map(() => element("span")));
    }
    const row = roots.subarray((head * labels.length + query) * labels.length);
    const share = (key) => `${Math.round(100 * (row[key] / 255) ** 2)}%`;
    for (const [key, token] of [...tokens.children].entries()) {
      write(token, labels[key]);
      token.title = share(key);
      token.style.background = `rgb(${colour} / ${(0.75 * row[key]) / 255})`;
      token.classList.toggle("query", key === query);
    }
    const most = row.indexOf(Math.max(...row.subarray(0, labels.length)));
    write(
      said,
      `Head ${head + 1}: ${labels[query]} looks most at ${labels[most]} (${share(most)})`,
    );
  }

  picture.addEventListener("pointermove", ({ offsetX: x, offsetY: y }) => {
    const within = (at, from) => at >= from && at < from + grid.side;
    const head = grid?.corners.findIndex(([left, top]) => within(x, left) && within(y, top));
    if (!(head >= 0)) return;
    pointed = { head, query: Math.floor((y - grid.corners[head][1]) / grid.cell) };
    show();
  });
  picture.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS && roots)) return;
    const [[across, down], { head, query }] = [ARROWS[event.key], chosen()];
    pointed = { head: head + across, query: query + down };
    event.preventDefault();
    event.stopPropagation();
    show();
  });
  view.watch("frame", (next) => {
    if (next.labels?.length !== frame.labels?.length) pointed &&= { head: pointed.head };
    picture.style.aspectRatio = next.heads < 6 ? 0.88 * next.heads : 2.4;
    [frame, roots] = [next, next.roots && array(Uint8Array, next.roots)];
    show();
  });
});
