// The explorer's page. Python holds all state: a gesture is sent there, and the parts of the
// page whose traits change are drawn again.

import { widget } from "../core/connection.js";
import { button, element } from "../core/elements.js";
import { cards } from "./cards.js";
import { source } from "./source.js";
import { table } from "./table.js";
import { view } from "./tabs.js";

function advice({ lines }) {
  return lines.map((line) => element(".ex-warning", { role: "status" }, line));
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

export default widget((el, { watch, request, pending, signal }) => {
  const root = element(".ex-page", { "aria-busy": false, tabindex: -1 });

  async function ask(...gesture) {
    root.setAttribute("aria-busy", true);
    const answer = await request(...gesture);
    root.setAttribute("aria-busy", pending() > 0);
    return answer;
  }

  for (const [name, draw] of Object.entries(PARTS)) {
    const section = root.appendChild(element(`section.ex-${name}`));
    const kept = { signal }; // what a part remembers between drawings
    watch(name, (state) => {
      kept.drawing?.abort();
      kept.drawing = new AbortController();
      refill(section, state ? draw(state, ask, kept) : []);
    });
    signal.addEventListener("abort", () => kept.drawing.abort());
  }
  el.append(root);
});
