// A sheet's controls, built from their descriptions and kept in step with Python.

import { element, figure, write } from "./elements.js";

/** Each maker returns its `root` element, the `input` in it, and how to `show` a description. */
const MAKERS = {
  button({ label }, send) {
    const input = element("button", { type: "button", onclick: () => send() }, label);
    return { root: input, input, show() {} };
  },

  menu(control, send) {
    const options = control.options.map((text) => element("option", null, text));
    const input = element("select", { onchange: () => send(input.selectedIndex) }, options);
    return labelled(control, input, ({ value }) => Object.assign(input, { selectedIndex: value }));
  },

  switch(control, send) {
    const input = element("input", { type: "checkbox", onchange: () => send(input.checked) });
    return labelled(control, input, ({ value }) => Object.assign(input, { checked: value }));
  },

  text: (control, send) => field(control, "text", (input) => send(input.value)),

  number: (control, send) =>
    field(control, "number", ({ value }) => send(value === "" ? null : Number(value))),

  slider(control, send) {
    const readout = element("output");
    const input = element("input", { type: "range" });
    function tell(text) {
      write(readout, text);
      input.style.setProperty("--share", (input.value - input.min) / (input.max - input.min) || 0);
    }
    input.addEventListener("input", () => {
      const { valueAsNumber: value } = input; // On a `log` slider, this is the power of ten.
      tell(figure(control.log ? Number((10 ** value).toPrecision(2)) : value));
      send(value);
    });
    const made = labelled(control, input, ({ low, high, step, value, text }) => {
      Object.assign(input, { min: low, max: high, step }, { value });
      tell(text ?? figure(value));
    });
    made.root.append(readout);
    return made;
  },

  /** A count between a minus and a plus. */
  stepper({ label }, send) {
    let now;
    const step = (by, sign, word) =>
      element("button", { ariaLabel: `${label}: ${word}`, onclick: () => send(now + by) }, sign);
    const [less, count, more] = [step(-1, "−", "fewer"), element("b"), step(1, "+", "more")];
    const input = element("span", null, less, count, more);
    const root = element("div", { role: "group" }, element("span", null, label), input);
    function show({ value, low, high, disabled }) {
      now = value;
      write(count, String(value));
      [less.disabled, more.disabled] = [disabled || value <= low, disabled || value >= high];
    }
    return { root, input, show };
  },
};

function labelled({ label }, input, show) {
  input.ariaLabel = label;
  const root = element("label", null, element("span", { title: label }, label), input);
  return { root, input, show };
}

function field(control, type, commit) {
  const input = element("input", { type, step: "any", placeholder: control.hint ?? "auto" });
  let typing = false;
  function finish() {
    if (typing) commit(input);
    typing = false;
  }
  input.addEventListener("input", () => {
    typing = true;
  });
  input.addEventListener("change", finish);
  // JupyterLab swallows the change that Enter would make.
  input.addEventListener("keydown", ({ key }) => key === "Enter" && finish());
  return labelled(control, input, ({ value }) => {
    if (!typing) input.value = value ?? "";
  });
}

/** Makes these the children of `parent`, without moving any that is in its place already. */
export function arrange(parent, wanted) {
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  for (const [place, child] of [...wanted].entries()) {
    const there = parent.children[place] ?? null;
    if (there !== child) parent.insertBefore(child, there);
  }
}

/** Returns the function that shows a list of controls in `box`. Those that stay keep the focus. */
export function addControls(box, ask) {
  let made = new Map();
  const groups = new Map();
  function groupNamed(ariaLabel) {
    const properties = { className: "nblab-group", role: "group", ariaLabel };
    if (!groups.has(ariaLabel)) groups.set(ariaLabel, element("div", properties));
    return groups.get(ariaLabel);
  }
  return (controls, busyWith) => {
    const before = made;
    made = new Map();
    for (const control of controls) {
      const { kind, name, label, options, about = [], group } = control;
      const key = JSON.stringify([kind, name, label, options, about]);
      const send = (...values) => ask(name, ...about, ...values);
      const one = before.get(key) ?? MAKERS[kind](control, send);
      made.set(key, one);
      one.root.className = `nblab-${kind}`;
      one.parent = group ? groupNamed(group) : box;
      one.root.title = control.tip ?? "";
      one.input.disabled = Boolean(control.disabled);
      // What Python says of a control that is being moved is already out of date.
      if (!before.has(key) || !busyWith(name)) one.show(control);
    }
    const all = [...made.values()];
    arrange(box, new Set(all.map(({ root, parent }) => (parent === box ? root : parent))));
    for (const group of groups.values()) {
      arrange(group, new Set(all.filter(({ parent }) => parent === group).map(({ root }) => root)));
    }
  };
}
