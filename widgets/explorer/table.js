// One page of rows: all of them, those brushed, or the worst predicted.

import { button, element } from "../core/elements.js";
import { pager } from "./navigation.js";

export function table(state, ask) {
  const cell = (tag, text, i) =>
    element(
      state.numeric[i] ? `${tag}.ex-number` : tag,
      { title: text?.length > 24 ? text : null },
      text ?? element("span.ex-gap", null, "gap"),
    );
  const row = (tag, texts) =>
    element(
      "tr",
      null,
      texts.map((text, i) => cell(tag, text, i)),
    );
  return [
    element(
      ".ex-bar",
      null,
      element(".ex-title", null, element("b", null, state.title)),
      state.brushed && button("Clear selection", () => ask("brush", { plot: null, box: null })),
      state.worst !== null &&
        button("Worst first", () => ask("list_worst", { on: !state.worst }), {
          "aria-pressed": state.worst,
        }),
      pager("rows", state, (page) => ask("turn_rows", { page })),
    ),
    element(
      ".ex-scroll",
      { tabindex: 0, role: "region", "aria-label": "Rows" },
      element(
        "table.ex-rows",
        null,
        element("thead", null, row("th", state.header)),
        element(
          "tbody",
          null,
          state.rows.map((texts) => row("td", texts)),
        ),
      ),
    ),
  ];
}
