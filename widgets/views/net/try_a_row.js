// One row on its way through the net: the pad it may be drawn on, the net, and the answer.

import { element } from "../../core/elements.js";
import { sheet } from "../../core/sheet.js";
import { addNet } from "./net.js";
import { addPad } from "./pad.js";

function answer([name, text, share], best, colour) {
  const bar = element("i");
  Object.assign(bar.style, { width: `${100 * (share ?? 0)}%`, background: colour });
  const className = share === null ? "number" : share === best ? "best" : "";
  const parts = [element("span", { title: name }, name), element("div", null, bar)];
  return element("li", { className }, parts, element("b", null, text));
}

export default sheet((body, model, ask) => {
  body.classList.add("nblab-trial");
  const pad = addPad(body, (ink) => ask("sketch", ink));
  const removeNet = addNet(body, model, ask);
  const list = body.appendChild(element("ul", { className: "nblab-answers" }));
  list.ariaLabel = "The net's answer";
  let [shownPad, shownAnswers] = [];
  function show() {
    const { pad: image = null, answers = [], colour } = model.get("frame");
    const best = Math.max(...answers.map(([, , share]) => share));
    if (shownPad !== JSON.stringify(image)) pad.show(image);
    if (shownAnswers !== JSON.stringify(answers)) {
      list.replaceChildren(...answers.map((each) => answer(each, best, colour)));
    }
    [shownPad, shownAnswers] = [JSON.stringify(image), JSON.stringify(answers)];
  }
  show();
  model.on("change:frame", show);
  return () => {
    pad.dispose();
    removeNet();
  };
});
