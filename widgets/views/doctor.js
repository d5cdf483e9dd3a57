// The doctor's diagnosis beside its plot, with the fix as code and a button that applies it.

import { addControls } from "../core/controls.js";
import { element, write } from "../core/elements.js";
import { addPlot } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

const tile = ([name, value]) => element("div", null, element("small", null, name), value);

export default sheet((body, view) => {
  const [headline, explanation] = [element("h4"), element("p")];
  const figures = element(".nblab-evidence");
  const [advice, code] = [element("p"), element("pre")];
  const fix = element(".nblab-fix", null, advice, code);
  const buttons = element(".nblab-controls");
  const verdict = element("div", { role: "status" }, headline, explanation);
  const words = element(".nblab-diagnosis", null, verdict, figures, fix, buttons);
  body.classList.add("nblab-doctor");
  body.append(words);
  addPlot(body, view);
  const showButtons = addControls(buttons, view.ask);

  view.watch("scene", (scene) => {
    if (!scene.headline) return;
    words.dataset.mood = scene.mood;
    write(headline, scene.headline);
    write(explanation, scene.explanation);
    figures.replaceChildren(...(scene.figures ?? []).map(tile));
    write(advice, scene.advice ?? "The fix that was applied:");
    write(code, scene.code ?? scene.applied ?? "");
    fix.hidden = !code.textContent;
    showButtons(scene.buttons.map(([name, label]) => ({ kind: "button", name, label })));
  });
});
