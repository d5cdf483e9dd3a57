// The Playground's net, with a − and a + above each hidden layer.

import { addControls } from "../core/controls.js";
import { element } from "../core/elements.js";
import { sheet } from "../core/sheet.js";
import { addNet } from "../views/net/net.js";

export default sheet((body, view) => {
  const strip = element(".nblab-controls.nblab-steppers");
  const show = addControls(strip, view.ask);
  function onLayout(layers) {
    for (const [i, stepper] of strip.querySelectorAll('[data-control="widen"]').entries()) {
      stepper.style.left = `${layers[i + 1]?.x}px`;
    }
  }
  addNet(body, { ...view, onLayout, fromTop: true });
  body.firstElementChild.prepend(strip);
  view.watch("scene", ({ steppers = [] }) => show(steppers));
});
