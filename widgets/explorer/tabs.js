// The tabs of plots. Only the open one is computed and sent.

import { button, element, menu, percent } from "./elements.js";
import { paint } from "./paint.js";
import { plot } from "./plot.js";

function plots({ plots: states, dots }, ask) {
  return states.map((state) => {
    const axisMenu = (axis, label) => {
      const { name, options, chosen } = state[axis];
      if (!options) return element("span.faint", null, `${label}: ${name}`);
      const choose = (column) => ask("set_axis", { plot: state.name, axis, column });
      return menu(label, options, chosen, choose, `${label} in ${state.name}`);
    };
    return element(
      ".figure",
      null,
      element(".axes", null, axisMenu("x", "Across"), axisMenu("y", "Up")),
      plot(state, dots, (box) => ask("brush", { plot: state.name, box })),
    );
  });
}

function shares(values) {
  const rows = values.map(([name, share]) => [
    element("span", null, name),
    element(".track", null, element("i", { style: { width: percent(share) } })),
    element("span.number", null, `${Math.round(100 * share)}%`),
  ]);
  return element(
    ".variance",
    null,
    element("span.faint", null, "Share of the variance"),
    element(".shares", null, rows.flat()),
  );
}

function correlations({ names, positions, matrix, colours }, ask) {
  const cell = (r, row, column) => {
    if (column >= row) return element("td");
    const text = r?.toFixed(2).replace("-0.00", "0.00") ?? "–";
    const tint = `color-mix(in srgb, ${colours[r < 0 ? 0 : 1]} ${75 * Math.abs(r)}%, transparent)`;
    return element(
      "td.correlation",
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
      element("th", { title: names[row] }, names[row], element("span.faint", null, row + 1)),
      values.slice(0, -1).map((r, column) => cell(r, row, column)),
    ),
  );
  const numbers = names.slice(0, -1).map((name, i) => element("td.faint", { title: name }, i + 1));
  const style = { maxWidth: `${190 + 58 * names.length}px` };
  return element("table.matrix", { style }, rows, element("tr", null, element("th"), numbers));
}

function legend({ key, ends, palette }) {
  if (ends) {
    const ramp = element("i.ramp", { style: { background: `linear-gradient(90deg, ${palette})` } });
    return element(".legend", null, element("span", null, ends[0], ramp, ends[1]));
  }
  const entry = (name, i) =>
    element("span", null, element("i.swatch", { style: { background: palette[i] } }), name);
  return element(".legend", null, key.map(entry));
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
    ".bar.tabbed",
    null,
    element(".tabs", { role: "tablist" }, tabs),
    state.dots && menu("Colour", state.dots.options, state.dots.chosen, colourBy),
  );
  const figures = [
    state.plots && plots(state, ask),
    state.shares && shares(state.shares),
    state.matrix && correlations(state, ask),
    state.points && paint(state, ask, kept),
  ];
  return [
    bar,
    state.dots && legend(state.dots),
    element(".figures", { role: "tabpanel" }, figures.flat()),
    element(".faint.caption", null, state.caption),
  ];
}
