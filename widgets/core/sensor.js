// A panel's unseen agent: tells Python whether anyone is looking and how far the page has got.

const PATIENCE_MS = 600; // with no frame for this long in a run, ask for one
const ASKING_MS = 80; // the wait between frames while they come only when asked for

const labelOf = (part) =>
  part.closest(".widget-slider")?.querySelector(".widget-label")?.textContent ?? "";

/** ipywidgets gives a slider's handle no name, so a screen reader would say only "slider". */
function nameSliders(panel) {
  for (const handle of panel.querySelectorAll('[role="slider"]:not([aria-label])')) {
    handle.setAttribute("aria-label", labelOf(handle));
  }
}

export default () => {
  const onScreen = new Map(); // one model can be shown in several outputs

  function report(model) {
    const seen = !document.hidden && [...onScreen.values()].includes(true);
    model.set("visibility", seen ? "visible" : onScreen.size ? "hidden" : "gone");
    model.save_changes();
  }

  function hold(model, label) {
    model.set("held", label);
    model.save_changes();
  }

  function initialize({ model }) {
    let timer;
    let heard = null; // The kernel's time in its last message, by which it knows an old answer.
    function askAfter(delay) {
      clearTimeout(timer);
      if (!model.get("running") || model.get("visibility") !== "visible") return;
      timer = setTimeout(() => model.send({ ask: true, at: heard }), delay);
    }
    model.on("change:running", () => askAfter(PATIENCE_MS));
    model.on("change:visibility", () => askAfter(PATIENCE_MS));
    model.on("msg:custom", ({ asked, at }) => {
      heard = at;
      // Messages are handled in order, so all frames sent before this one have been drawn.
      if (!asked) model.send({ drawn: true, at });
      askAfter(asked ? ASKING_MS : PATIENCE_MS);
    });
    return () => clearTimeout(timer);
  }

  function render({ model, el }) {
    const changed = () => report(model);
    const ending = new AbortController();
    const listen = (target, event, handle) =>
      target.addEventListener(event, handle, { capture: true, signal: ending.signal });
    listen(document, "visibilitychange", changed);
    listen(document, "focusin", ({ target }) => {
      // Or a key pressed on a control would also be taken for one of the notebook's shortcuts.
      if (el.closest(".nblab")?.contains(target)) target.dataset.lmSuppressShortcuts = "true";
    });
    listen(document, "pointerup", () => hold(model, ""));
    listen(document, "pointercancel", () => hold(model, ""));
    listen(document, "pointerdown", ({ target }) => {
      const track = target.closest?.(".slider-container");
      if (track && track.closest(".nblab") === el.closest(".nblab")) hold(model, labelOf(track));
    });
    const watcher = new IntersectionObserver(
      (entries) => {
        onScreen.set(el, entries.at(-1).isIntersecting);
        changed();
      },
      { scrollMargin: "300px" },
    );
    // The element is given its place, and so a size, only after this function has returned.
    const arrival = new ResizeObserver(() => {
      const panel = el.closest(".nblab");
      if (!panel) return;
      nameSliders(panel);
      watcher.observe(panel);
    });
    arrival.observe(el);
    return () => {
      arrival.disconnect();
      watcher.disconnect();
      ending.abort();
      onScreen.delete(el);
      changed();
    };
  }

  return { initialize, render };
};
