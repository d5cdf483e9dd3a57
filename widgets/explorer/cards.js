// A card for each column: its kind, gaps, histogram and treatment, and its part in learning.

import { button, element, percent } from "../core/elements.js";
import { pager } from "./navigation.js";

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
  const look = selected ? ".ex-histogram.ex-brushed" : ".ex-histogram";
  return [
    element(look, { role: "img", "aria-label": `Histogram of ${name}` }, bars),
    element(
      ".ex-ends",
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
    `.ex-card.ex-${column.role}`,
    { role: "group", "aria-label": column.name },
    element("b", null, breakable(column.name)),
    element(
      ".ex-faint",
      null,
      column.kind,
      column.gaps && element("span.ex-gaps", null, column.gaps),
    ),
    histogram(column),
    element(".ex-treatment", null, column.treatment),
    element(".ex-roles", null, toggle("Input", "input"), toggle("Target", "target")),
  );
}

export function cards(state, ask) {
  return [
    element(
      ".ex-grid",
      null,
      state.columns.map((column) => card(column, ask)),
    ),
    pager("columns", state, (page) => ask("turn_columns", { page })),
  ];
}

/** A name that, if it must wrap, does so after an underscore or a dot. */
const breakable = (name) => name.split(/(?<=[_./])/).flatMap((p) => [p, element("wbr")]);
