// The tabs of plots. Only the open one is computed and sent.

import { button, element, percent } from "../core/elements.js";
import { menu } from "./navigation.js";
import { paint } from "./paint.js";
import { plot } from "./plot.js";

function plots(states, ask, signal) {
  return states.map((state) => {
    const axisMenu = (control, i) => {
      const [label, axis] = [["Across", "Up"][i], "xy"[i]];
      if (!control) return element("span.ex-faint", null, `${label}: ${state.axes[i].name}`);
      const choose = (column) => ask("set_axis", { plot: state.name, axis, column });
      return menu({ ...control, label, spoken: `${label} in ${state.name}` }, choose);
    };
    return element(
      ".ex-figure",
      null,
      element(".ex-axes", null, state.menus.map(axisMenu)),
      plot(state, signal, (box) => ask("brush", { plot: state.name, box })),
    );
  });
}

function shares(values) {
  const rows = values.map(([name, share]) => [
    element("span", null, name),
    element(".ex-track", null, element("i", { style: { width: percent(share) } })),
    element("span.ex-number", null, `${Math.round(100 * share)}%`),
  ]);
  return element(
    ".ex-variance",
    null,
    element("span.ex-faint", null, "Share of the variance"),
    element(".ex-shares", null, rows.flat()),
  );
}

function correlations({ names, positions, matrix, colours }, ask) {
  const cell = (r, row, column) => {
    if (column >= row) return element("td");
    const text = r?.toFixed(2).replace("-0.00", "0.00") ?? "–";
    const tint = `color-mix(in srgb, ${colours[r < 0 ? 0 : 1]} ${75 * Math.abs(r)}%, transparent)`;
    return element(
      "td.ex-correlation",
      {
        title: `${names[row]} and ${names[column]}: ${text}`,
        style: { background: tint },
        onclick: () => ask("compare", { x: positions[column], y: positions[row] }),
      },
      element("div", null, element("span", null, text)),
    );
  };
  const rows = matrix.map((values, row) =>
    element(
      "tr",
      null,
      element("th", { title: names[row] }, names[row], element("span.ex-faint", null, row + 1)),
      values.slice(0, -1).map((r, column) => cell(r, row, column)),
    ),
  );
  const numbers = names
    .slice(0, -1)
    .map((name, i) => element("td.ex-faint", { title: name }, i + 1));
  const style = { maxWidth: `${190 + 58 * names.length}px` };
  return element("table.ex-matrix", { style }, rows, element("tr", null, element("th"), numbers));
}

function legend({ key, ends, palette }) {
  if (ends) {
    const ramp = element("i.ex-ramp", {
      style: { background: `linear-gradient(90deg, ${palette})` },
    });
    return element(".ex-legend", null, element("span", null, ends[0], ramp, ends[1]));
  }
  const entry = (name, i) =>
    element("span", null, element("i.ex-swatch", { style: { background: palette[i] } }), name);
  return element(".ex-legend", null, key.map(entry));
}

export function view(state, ask, kept) {
  const tabs = state.tabs.map((tab) =>
    button(tab, () => ask("show_tab", { tab }), {
      role: "tab",
      "aria-selected": tab === state.tab,
    }),
  );
  const colourBy = (column) => ask("colour_by", { column });
  const bar = element(
    ".ex-bar.ex-tabbed",
    null,
    element(".ex-tabs", { role: "tablist" }, tabs),
    state.dots && menu(state.dots.menu, colourBy),
  );
  const figures = [
    state.plots && plots(state.plots, ask, kept.drawing.signal),
    state.shares && shares(state.shares),
    state.matrix && correlations(state, ask),
    state.points && paint(state, ask, kept),
  ];
  return [
    bar,
    state.dots && legend(state.dots),
    element(".ex-figures", { role: "tabpanel" }, figures.flat()),
    element(".ex-faint.ex-caption", null, state.caption),
  ];
}
