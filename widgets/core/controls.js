// Draws controls as page elements, for sheets, the editor and the explorer. They are described by
// `nblab/ui/core/controls.py`.

import { arrange, button, each, element, figure, write } from "./elements.js";

/** Each maker returns its `root` element, the `input` in it, and how to `show` a description. */
const MAKERS = {
  button({ label }, send) {
    const input = button(label, () => send());
    return { root: input, input, show() {} };
  },

  menu(control, send) {
    const { options, sends = [...options.keys()] } = control;
    const onchange = () => send(sends[input.selectedIndex]);
    const input = element("select", { onchange }, each("option", options));
    return labelled(control, input, ({ value }) => Object.assign(input, { selectedIndex: value }));
  },

  switch(control, send) {
    const input = element("input", { type: "checkbox", onchange: () => send(input.checked) });
    return labelled(control, input, ({ value }) => Object.assign(input, { checked: value }));
  },

  /** Any number of the options. Its value lists those of `sends` that are ticked. */
  ticks({ label, options, sends }, send) {
    const onchange = () => send(sends.filter((_, i) => boxes[i].checked));
    const boxes = options.map(() => element("input", { type: "checkbox", onchange }));
    const rows = options.map((text, i) => element("label", null, boxes[i], text));
    const input = element("div", { role: "group", "aria-label": label }, rows);
    function show({ value, disabled }) {
      for (const [i, box] of boxes.entries()) {
        Object.assign(box, { checked: value.includes(sends[i]), disabled });
      }
    }
    return { root: element("div", null, element("span", null, label), input), input, show };
  },

  text: field,

  /** Text of several lines, sent as it is typed. */
  prompt(control, send) {
    const oninput = () => send(input.value);
    const input = element("textarea", { rows: 1, spellcheck: false, oninput });
    return labelled(control, input, ({ value }) => {
      if (document.activeElement !== input) input.value = value;
    });
  },

  /** It sends text for Python to read: the browser's own number field would turn 0,01 into 1. */
  number: field,

  /** If it is `typed`, its value can be typed too, and is then sent as text. */
  slider(control, send) {
    const { label, typed } = control;
    const readout = typed
      ? element("input.nblab-typed", { type: "text", "aria-label": `Value of ${label}` })
      : element("output");
    const isTyping = onCommit(readout, ({ value }) => send(value));
    const input = element("input", { type: "range" });
    function tell(text) {
      if (!typed) write(readout, text);
      else if (!isTyping()) readout.value = text;
      input.style.setProperty("--share", (input.value - input.min) / (input.max - input.min) || 0);
    }
    input.addEventListener("input", () => {
      const { valueAsNumber: place } = input;
      const value = control.log ? Number((10 ** place).toPrecision(2)) : place;
      tell(figure(value));
      send(value);
    });
    const made = labelled(control, input, ({ low, high, step, value, text }) => {
      Object.assign(input, { min: low, max: high, step });
      input.value = control.log ? Math.log10(value) : value;
      tell(text ?? figure(value));
    });
    made.root.append(readout);
    return made;
  },

  /** A count between a minus and a plus. */
  stepper({ label }, send) {
    let now;
    const step = (by, sign, word) =>
      button(sign, () => send(now + by), { "aria-label": `${label}: ${word}` });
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

function labelled({ label, spoken = label, tip }, input, show) {
  input.ariaLabel = spoken;
  const root = element("label", null, element("span", { title: tip ? null : label }, label), input);
  return { root, input, show };
}

/** Calls `commit` when something has been typed and entered. Returns whether typing is going on. */
export function onCommit(input, commit) {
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
  return () => typing;
}

function field(control, send) {
  const { hint: placeholder = "auto" } = control;
  const input = element("input", { type: "text", placeholder, spellcheck: false });
  const isTyping = onCommit(input, ({ value }) => send(value));
  return labelled(control, input, ({ value }) => {
    if (!isTyping()) input.value = value ?? "";
  });
}

/** One control, which calls `send(value)`. Returns its element, and how to `update` it. */
export function makeControl(control, send) {
  const { root, input, show } = MAKERS[control.kind](control, send);
  root.className = `nblab-${control.kind}`;
  function update(described, withValue = true) {
    root.title = described.tip ?? "";
    input.disabled = Boolean(described.disabled);
    if (withValue) show(described);
  }
  update(control);
  return { root, update };
}

/** Returns the function that shows a list of controls in `box`. Those that stay keep the focus. */
export function addControls(box, ask) {
  let made = new Map();
  const groups = new Map();
  function groupNamed(name) {
    const described = { role: "group", "aria-label": name };
    if (!groups.has(name)) groups.set(name, element(".nblab-group", described));
    return groups.get(name);
  }
  return (controls, busyWith = () => false) => {
    const before = made;
    made = new Map();
    for (const control of controls) {
      const { kind, name, label, options, about = [], group } = control;
      const key = JSON.stringify([kind, name, label, options, about]);
      const send = (...values) => ask(name, ...about, ...values);
      const one = before.get(key) ?? makeControl(control, send);
      made.set(key, one);
      one.parent = group ? groupNamed(group) : box;
      one.root.dataset.control = name;
      // What Python says of a control that is being moved is already out of date.
      one.update(control, !busyWith(name));
    }
    const all = [...made.values()];
    arrange(
      box,
      all.map(({ root, parent }) => (parent === box ? root : parent)),
    );
    for (const group of groups.values()) {
      arrange(
        group,
        all.filter(({ parent }) => parent === group).map(({ root }) => root),
      );
    }
  };
}
