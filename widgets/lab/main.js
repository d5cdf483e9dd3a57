// What a Lab does in the page: it fills the window, and scrolls to a view that is opened.

import { revealNext } from "../core/reveal.js";
import { addFillButton } from "./fill_window.js";

function render({ el }) {
  const ending = new AbortController();
  function onClick({ target }) {
    const lab = target.closest(".nblab-chips > :not(.mod-active)")?.closest(".nblab-lab");
    if (lab?.contains(el)) revealNext(lab.querySelector(".nblab-pictures"));
  }
  document.addEventListener("click", onClick, { capture: true, signal: ending.signal });
  addFillButton(el, ending.signal);
  return () => ending.abort();
}

export default { render };
