// The confusion matrix beside its ROC curve. Each count is a button that lists its rows.

import { ARROWS, button, each, element, write } from "../core/elements.js";
import { addPlot } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

const heading = (text, scope, more) => element("th", { scope, title: text, ...more }, text);

/** The table for these classes, and the cells of it that change. It is one stop for Tab. */
function build({ names, numbers }, ask) {
  const grid = numbers.map((actual) =>
    numbers.map((predicted) => button("", () => ask("pick", actual, predicted), { tabindex: -1 })),
  );
  grid[0][0].tabIndex = 0;
  const [recall, precision] = [0, 1].map(() => names.map(() => element("td")));
  const line = (...cells) => element("tr", null, ...cells);
  const table = element(
    "table",
    { class: names.length > 6 ? "crowded" : "" },
    line(element("td"), heading("predicted", "colgroup", { colSpan: names.length })),
    line(
      heading("actual", "col"),
      names.map((name) => heading(name, "col")),
      heading("recall", "col"),
    ),
    grid.map((buttons, row) => line(heading(names[row], "row"), each("td", buttons), recall[row])),
    line(heading("precision", "row"), precision),
  );
  table.style.setProperty("--classes", names.length);
  table.addEventListener("keydown", (event) => {
    const row = grid.findIndex((buttons) => buttons.includes(event.target));
    const [right, down] = ARROWS[event.key] ?? [];
    const next = grid[row + down]?.[grid[row].indexOf(event.target) + right];
    if (!next) return;
    event.preventDefault();
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  });
  return { table, grid, recall, precision };
}

function fill(made, { names, numbers, counts, recall, precision, colours, listing }) {
  counts.forEach((line, row) => {
    const total = Math.max(
      1,
      line.reduce((a, b) => a + b, 0),
    );
    line.forEach((count, column) => {
      const cell = made.grid[row][column];
      const picked = listing?.cell[0] === numbers[row] && listing.cell[1] === numbers[column];
      const depth = count ? Math.round(14 + (50 * count) / total) : 0;
      const colour = colours[Number(row !== column)];
      write(cell, String(count));
      cell.style.background = count ? `color-mix(in srgb, ${colour} ${depth}%, transparent)` : "";
      cell.className = count ? "" : "none";
      cell.ariaPressed = String(picked);
      cell.ariaLabel = `${count} of ${names[row]} predicted as ${names[column]}`;
    });
    write(made.recall[row], recall[row]);
    write(made.precision[row], precision[row]);
  });
}

function list({ title, header, lines }) {
  const rows = [each("th", header), ...lines.map((cells) => each("td", cells))];
  return [element("b", null, title), element("table", null, each("tr", rows))];
}

export default sheet((body, view) => {
  body.classList.add("nblab-confusion");
  const matrix = body.appendChild(element(".nblab-matrix"));
  addPlot(body, view);
  const listed = element(".nblab-listing", { tabindex: 0, role: "region" });
  listed.ariaLabel = "The rows of the chosen cell";
  body.append(listed);
  let [made, classes, listing] = [];

  view.watch("frame", (frame) => {
    if (!frame.counts) return;
    if (classes !== JSON.stringify([frame.names, frame.numbers])) {
      classes = JSON.stringify([frame.names, frame.numbers]);
      made = build(frame, view.ask);
      matrix.replaceChildren(made.table);
    }
    fill(made, frame);
    if (listing !== JSON.stringify(frame.listing ?? null)) {
      listing = JSON.stringify(frame.listing ?? null);
      listed.replaceChildren(...(frame.listing ? list(frame.listing) : []));
      listed.hidden = !frame.listing;
    }
  });
});
