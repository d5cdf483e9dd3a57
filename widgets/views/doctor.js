// The doctor's diagnosis beside its plot, with the fix as code and a button that applies it.

import { element, write } from "../core/elements.js";
import { addPlot } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

const figure = ([name, value]) => element("div", null, element("small", null, name), value);

export default sheet((body, model, ask) => {
  const [headline, explanation] = [element("h4"), element("p")];
  const figures = element("div", { className: "nblab-evidence" });
  const [advice, code] = [element("p"), element("pre")];
  const fix = element("div", { className: "nblab-fix" }, advice, code);
  const buttons = element("div", { className: "nblab-controls" });
  const verdict = element("div", { role: "status" }, headline, explanation);
  const words = element("div", { className: "nblab-diagnosis" }, verdict, figures, fix, buttons);
  body.classList.add("nblab-doctor");
  body.append(words);
  const dispose = addPlot(body, model);

  // A button that stays keeps its element, and so the keyboard's focus.
  const made = new Map();
  function button([name, label]) {
    if (!made.has(name)) {
      made.set(name, element("button", { className: name, onclick: () => ask(name) }));
    }
    write(made.get(name), label);
    return made.get(name);
  }

  function show() {
    const scene = model.get("scene");
    if (!scene.headline) return;
    words.dataset.mood = scene.mood;
    write(headline, scene.headline);
    write(explanation, scene.explanation);
    figures.replaceChildren(...(scene.figures ?? []).map(figure));
    write(advice, scene.advice ?? "The fix that was applied:");
    write(code, scene.code ?? scene.applied ?? "");
    fix.hidden = !code.textContent;
    const wanted = scene.buttons.map(button);
    for (const old of [...buttons.children]) if (!wanted.includes(old)) old.remove();
    for (const [place, each] of wanted.entries()) {
      if (buttons.children[place] !== each) buttons.insertBefore(each, buttons.children[place]);
    }
  }
  show();
  model.on("change:scene", show);
  return dispose;
});
