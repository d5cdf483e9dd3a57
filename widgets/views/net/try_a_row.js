// One row on its way through the net: the pad it may be drawn on, the net, and the answer.

import { element, percent } from "../../core/elements.js";
import { sheet } from "../../core/sheet.js";
import { addNet } from "./net.js";
import { addPad } from "./pad.js";

function answer([name, text, share], best, colour) {
  const bar = element("i", { style: { width: percent(share ?? 0), background: colour } });
  const className = share === null ? "number" : share === best ? "best" : "";
  const parts = [element("span", { title: name }, name), element("div", null, bar)];
  return element("li", { class: className }, parts, element("b", null, text));
}

export default sheet((body, view) => {
  body.classList.add("nblab-trial");
  const showPad = addPad(body, view.signal, (ink) => view.ask("sketch", ink));
  addNet(body, view);
  const list = body.appendChild(element("ul.nblab-answers"));
  list.ariaLabel = "The net's answer";
  let [shownPad, shownAnswers] = [];
  view.watch("frame", ({ pad: image = null, answers = [], colour }) => {
    const best = Math.max(...answers.map(([, , share]) => share));
    if (shownPad !== JSON.stringify(image)) showPad(image);
    if (shownAnswers !== JSON.stringify(answers)) {
      list.replaceChildren(...answers.map((one) => answer(one, best, colour)));
    }
    [shownPad, shownAnswers] = [JSON.stringify(image), JSON.stringify(answers)];
  });
});
