// The explorer's page. Python holds all state: a gesture is sent there, and the parts of the
// page whose traits change are drawn again.

import { cards } from "./cards.js";
import { button, element } from "./elements.js";
import { source } from "./source.js";
import { table } from "./table.js";
import { view } from "./tabs.js";

function advice({ lines }) {
  return lines.map((line) => element(".warning", { role: "status" }, line));
}

function code({ line }) {
  const text = element("code", null, line);
  const copy = button("Copy", () => {
    getSelection().selectAllChildren(text); // where there is no clipboard, Ctrl-C still works
    navigator.clipboard?.writeText(line).catch(() => {});
  });
  return [text, copy];
}

// The plots come before all that changes in height, so that they never move under the pointer.
const PARTS = { source, view, advice, cards, table, code };

/** Fills `section` anew, and gives the focus and scrolling back to what had them. */
function refill(section, children) {
  const nameOf = (control) => control.getAttribute("aria-label") ?? control.textContent;
  const focused = section.contains(document.activeElement) && nameOf(document.activeElement);
  const scrolled = section.querySelector(".ex-scroll")?.scrollLeft;
  section.replaceChildren(...children.filter(Boolean));
  if (scrolled) section.querySelector(".ex-scroll")?.scrollTo({ left: scrolled });
  if (!focused) return;
  const controls = [...section.querySelectorAll("button, select, input")];
  controls.find((control) => nameOf(control) === focused)?.focus({ preventScroll: true });
}

function render({ model, el }) {
  const root = element(".page", { "aria-busy": false, tabindex: -1 });
  const waiting = new Map();

  /** Sends a gesture. Resolves, once Python has answered, to whether it was accepted. */
  function ask(gesture, values = {}, buffers = []) {
    const id = Math.random();
    root.setAttribute("aria-busy", true);
    model.send({ id, gesture, values }, undefined, buffers);
    return new Promise((resolve) => waiting.set(id, resolve));
  }

  model.on("msg:custom", ({ id, accepted }) => {
    waiting.get(id)?.(accepted);
    waiting.delete(id);
    root.setAttribute("aria-busy", waiting.size > 0);
  });

  for (const [name, draw] of Object.entries(PARTS)) {
    const section = root.appendChild(element(`section.${name}`));
    const kept = {}; // what a part remembers between drawings
    const redraw = () => {
      const state = model.get(name);
      refill(section, state ? draw(state, ask, kept) : []);
    };
    model.on(`change:${name}`, redraw);
    redraw();
  }
  el.append(root);
}

export default { render };
