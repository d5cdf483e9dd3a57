// The button that makes a Lab fill the window. The Lab stays where it is in the page, and is
// shown as a popover, since JupyterLab's panels would clip anything that is merely fixed.

const ICONS = {
  "Fill the window": "M9.5,2.5H13.5V6.5M13.5,2.5L9,7M6.5,13.5H2.5V9.5M2.5,13.5L7,9",
  "Back to the notebook": "M13,7H9V3M9,7L13.5,2.5M3,9H7V13M7,9L2.5,13.5",
};
const USES_ESCAPE = "dialog, .ed-menu, .nblab-card";

/** `signal` ends it. */
export function addFillButton(el, signal) {
  const button = el.appendChild(document.createElement("button"));
  let filling = null;

  function label(text) {
    Object.assign(button, { ariaLabel: text, title: filling ? `${text} (Escape)` : text });
    button.innerHTML = `<svg viewBox="0 0 16 16"><path d="${ICONS[text]}"/></svg>`;
  }

  function fill(lab) {
    filling = { lab, holder: lab.parentElement };
    filling.holder.style.minHeight = `${lab.offsetHeight}px`; // so the notebook keeps its place
    Object.assign(lab, { popover: "manual", tabIndex: -1 });
    lab.dataset.lmSuppressShortcuts = "true"; // Keys must not edit a notebook that is out of sight.
    lab.showPopover();
    // On Colab an output has a frame of its own, which is all that a popover could fill.
    if (window !== top) lab.requestFullscreen().catch(() => {});
    label("Back to the notebook");
    button.focus();
  }

  function leave() {
    if (!filling) return;
    const { lab, holder } = filling;
    filling = null;
    if (document.fullscreenElement === lab) document.exitFullscreen();
    for (const name of ["popover", "tabindex", "data-lm-suppress-shortcuts"]) {
      lab.removeAttribute(name);
    }
    holder.style.minHeight = "";
    label("Fill the window");
  }

  function onKey(event) {
    if (!filling || event.target.closest?.(USES_ESCAPE)) return;
    if (event.key === "Escape") leave();
    else if (!filling.lab.contains(event.target)) {
      event.stopPropagation();
      filling.lab.focus();
    }
  }

  const options = { capture: true, signal };
  addEventListener("keydown", onKey, options);
  addEventListener("fullscreenchange", () => document.fullscreenElement || leave(), options);
  button.addEventListener("click", () => (filling ? leave() : fill(el.closest(".nblab-lab"))));
  label("Fill the window");
  signal.addEventListener("abort", leave);
}
