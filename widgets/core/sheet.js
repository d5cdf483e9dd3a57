// What every sheet has around its picture: a heading with a legend, controls and a caption.

import { widget } from "./connection.js";
import { addControls } from "./controls.js";
import { element, write } from "./elements.js";

/**
 * Sends gestures one at a time, so that a dragged slider never floods the kernel: while one is
 * under way, a newer gesture takes the place of any like it that is still waiting.
 */
function gestureQueue(request, settled) {
  const waiting = new Map();
  let sent = null;
  async function drain() {
    for (const [key, gesture] of waiting) {
      waiting.delete(key);
      sent = gesture;
      await request(gesture.name, gesture.values);
    }
    sent = null;
    settled();
  }
  return {
    ask(name, ...values) {
      waiting.set(JSON.stringify([name, values.slice(0, -1)]), { name, values });
      if (!sent) drain();
    },
    busyWith: (name) => [sent, ...waiting.values()].some((gesture) => gesture?.name === name),
  };
}

function keyEntry([name, colour, shape]) {
  const sample = element(`i.${shape}`, { style: { color: colour === "ink" ? "" : colour } });
  return element("span.nblab-key", null, sample, name);
}

/**
 * An anywidget module from `addBody(body, view)`, which fills the picture's place. Besides what
 * `widget` gives it, the view has `ask(name, ...values)`, to call a setting or a method in Python.
 */
export const sheet = (addBody) =>
  widget((el, view) => {
    const part = (tag, name) => el.appendChild(element(`${tag}.nblab-${name}`));
    const [heading, body, note] = [part("div", "heading"), part("div", "body"), part("p", "note")];
    const [box, caption] = [part("div", "controls"), part("p", "caption")];
    el.classList.add("nblab-sheet");

    const update = () => showControls(view.model.get("controls"), busyWith);
    const { ask, busyWith } = gestureQueue(view.request, update);
    const showControls = addControls(box, ask);
    view.watch("head", ({ title = "", key = [], note: instead = "" }) => {
      const legend = element("span", null, key.map(keyEntry));
      heading.replaceChildren(element("b", null, title), legend);
      write(note, instead);
      [heading.hidden, body.hidden] = [!title, Boolean(instead)];
    });
    view.watch("controls", update);
    view.watch("caption", (text) => write(caption, text));
    addBody(body, { ...view, ask });
  });
