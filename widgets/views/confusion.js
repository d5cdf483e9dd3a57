// The confusion matrix beside its ROC curve. Each count is a button that lists its rows.

import { element, write } from "../core/elements.js";
import { addPlot } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const heading = (text, scope, more) => element("th", { scope, title: text, ...more }, text);

/** The table for these classes, and the cells of it that change. It is one stop for Tab. */
function build({ names, numbers }, ask) {
  const grid = numbers.map((actual) =>
    numbers.map((predicted) =>
      element("button", { tabIndex: -1, onclick: () => ask("pick", actual, predicted) }),
    ),
  );
  grid[0][0].tabIndex = 0;
  const [recall, precision] = [0, 1].map(() => names.map(() => element("td")));
  const line = (...cells) => element("tr", null, ...cells);
  const table = element(
    "table",
    { className: names.length > 6 ? "crowded" : "" },
    line(element("td"), heading("predicted", "colgroup", { colSpan: names.length })),
    line(
      heading("actual", "col"),
      names.map((name) => heading(name, "col")),
      heading("recall", "col"),
    ),
    grid.map((buttons, row) => {
      const cells = buttons.map((button) => element("td", null, button));
      return line(heading(names[row], "row"), cells, recall[row]);
    }),
    line(heading("precision", "row"), precision),
  );
  table.style.setProperty("--classes", names.length);
  table.addEventListener("keydown", (event) => {
    const row = grid.findIndex((buttons) => buttons.includes(event.target));
    const [down, right] = ARROWS[event.key] ?? [];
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
      const button = made.grid[row][column];
      const picked = listing?.cell[0] === numbers[row] && listing.cell[1] === numbers[column];
      const depth = count ? Math.round(14 + (50 * count) / total) : 0;
      const colour = colours[Number(row !== column)];
      write(button, String(count));
      button.style.background = count ? `color-mix(in srgb, ${colour} ${depth}%, transparent)` : "";
      button.className = count ? "" : "none";
      button.ariaPressed = String(picked);
      button.ariaLabel = `${count} of ${names[row]} predicted as ${names[column]}`;
    });
    write(made.recall[row], recall[row]);
    write(made.precision[row], precision[row]);
  });
}

function list({ title, header, lines }) {
  const line = (tag, cells) =>
    element(
      "tr",
      null,
      cells.map((text) => element(tag, null, text)),
    );
  const rows = lines.map((cells) => line("td", cells));
  return [element("b", null, title), element("table", null, line("th", header), rows)];
}

export default sheet((body, model, ask) => {
  body.classList.add("nblab-confusion");
  const matrix = body.appendChild(element("div", { className: "nblab-matrix" }));
  const dispose = addPlot(body, model);
  const listed = element("div", { className: "nblab-listing", tabIndex: 0, role: "region" });
  listed.ariaLabel = "The rows of the chosen cell";
  body.append(listed);
  let [made, classes, listing] = [];

  function show() {
    const frame = model.get("frame");
    if (!frame.counts) return;
    if (classes !== JSON.stringify([frame.names, frame.numbers])) {
      classes = JSON.stringify([frame.names, frame.numbers]);
      made = build(frame, ask);
      matrix.replaceChildren(made.table);
    }
    fill(made, frame);
    if (listing !== JSON.stringify(frame.listing ?? null)) {
      listing = JSON.stringify(frame.listing ?? null);
      listed.replaceChildren(...(frame.listing ? list(frame.listing) : []));
      listed.hidden = !frame.listing;
    }
  }
  show();
  model.on("change:frame", show);
  return dispose;
});
