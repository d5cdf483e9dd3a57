// A card for each column: its kind, gaps, histogram and treatment, and its part in learning.

import { breakable, button, element, pager, percent } from "./elements.js";

function histogram({ name, counts, selected, bins, ends }) {
  const tallest = Math.max(1, ...counts);
  const bars = counts.map((count, i) =>
    element(
      "i",
      {
        title: `${bins[i]}: ${count.toLocaleString("en")}`,
        style: { height: count ? `max(1px, ${percent(count / tallest)})` : 0 },
      },
      selected?.[i] ? element("i", { style: { height: percent(selected[i] / count) } }) : null,
    ),
  );
  const look = selected ? ".histogram.brushed" : ".histogram";
  return [
    element(look, { role: "img", "aria-label": `Histogram of ${name}` }, bars),
    element(
      ".ends",
      null,
      ends.map((end) => element("span", { title: end }, end)),
    ),
  ];
}

function card(column, ask) {
  const toggle = (text, role) =>
    button(
      text,
      (event) =>
        ask("set_role", {
          column: column.position,
          role: column.role === role ? "unused" : role,
          add: event.shiftKey,
        }),
      {
        "aria-label": `${text}: ${column.name}`,
        "aria-pressed": column.role === role,
        title: role === "target" ? "Shift-click to add to the other targets" : null,
      },
    );
  return element(
    `.card.${column.role}`,
    { role: "group", "aria-label": column.name },
    element("b", null, breakable(column.name)),
    element(".faint", null, column.kind, column.gaps && element("span.gaps", null, column.gaps)),
    histogram(column),
    element(".treatment", null, column.treatment),
    element(".roles", null, toggle("Input", "input"), toggle("Target", "target")),
  );
}

export function cards(state, ask) {
  return [
    element(
      ".grid",
      null,
      state.columns.map((column) => card(column, ask)),
    ),
    pager("columns", state, (page) => ask("turn_columns", { page })),
  ];
}
