// What every sheet has around its picture: a heading with a legend, controls and a caption.

import { addControls } from "./controls.js";
import { element, write } from "./elements.js";

/**
 * Sends gestures one at a time, so that a dragged slider never floods the kernel: while one is
 * under way, a newer gesture takes the place of any like it that is still waiting.
 */
function gestures(model, settled) {
  const waiting = new Map();
  let sent = null;
  function next() {
    const [key, message = null] = waiting.entries().next().value ?? [];
    waiting.delete(key);
    sent = message;
    if (message) model.send(message);
    else settled();
  }
  model.on("msg:custom", next);
  return {
    ask(name, ...values) {
      waiting.set(JSON.stringify([name, values.slice(0, -1)]), { name, values });
      if (!sent) next();
    },
    busyWith: (name) => [sent, ...waiting.values()].some((message) => message?.name === name),
  };
}

function keyEntry([name, colour, shape]) {
  const sample = element("i", { className: shape });
  sample.style.color = colour === "ink" ? "" : colour;
  return element("span", { className: "nblab-key" }, sample, name);
}

/**
 * An anywidget module from `addBody(body, model, ask)`, which fills the picture's place and
 * returns what undoes that. `ask(name, ...values)` calls a setting or a method in Python.
 */
export function sheet(addBody) {
  function render({ model, el }) {
    const part = (tag, name) => el.appendChild(element(tag, { className: `nblab-${name}` }));
    const [heading, body, note] = [part("div", "heading"), part("div", "body"), part("p", "note")];
    const [box, caption] = [part("div", "controls"), part("p", "caption")];
    el.classList.add("nblab-sheet");

    const { ask, busyWith } = gestures(model, () => shows.controls());
    const showControls = addControls(box, ask);
    const shows = {
      head() {
        const { title = "", key = [], note: instead = "" } = model.get("head");
        const legend = element("span", null, key.map(keyEntry));
        heading.replaceChildren(element("b", null, title), legend);
        write(note, instead);
        [heading.hidden, body.hidden] = [!title, Boolean(instead)];
      },
      controls: () => showControls(model.get("controls"), busyWith),
      caption: () => write(caption, model.get("caption")),
    };
    for (const [name, show] of Object.entries(shows)) {
      model.on(`change:${name}`, show);
      show();
    }
    return addBody(body, model, ask);
  }
  return { render };
}
