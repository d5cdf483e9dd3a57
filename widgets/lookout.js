// A panel's unseen agent: tells Python whether anyone is looking and how far the page has got.

const PATIENCE_MS = 600; // with no frame for this long in a run, ask for one
const ASKING_MS = 80; // the wait between frames while they come only when asked for

/** ipywidgets gives a slider's handle no name, so a screen reader would say only "slider". */
function nameSliders(panel) {
  for (const handle of panel.querySelectorAll('[role="slider"]:not([aria-label])')) {
    const label = handle.closest(".widget-slider")?.querySelector(".widget-label");
    if (label?.textContent) handle.setAttribute("aria-label", label.textContent);
  }
}

export default () => {
  const onScreen = new Map(); // one model can be shown in several outputs

  function report(model) {
    const seen = !document.hidden && [...onScreen.values()].includes(true);
    model.set("sight", seen ? "visible" : onScreen.size ? "hidden" : "gone");
    model.save_changes();
  }

  function initialize({ model }) {
    let timer;
    function askAfter(delay) {
      clearTimeout(timer);
      if (!model.get("running") || model.get("sight") !== "visible") return;
      timer = setTimeout(() => model.send({ ask: true }), delay);
    }
    model.on("change:running", () => askAfter(PATIENCE_MS));
    model.on("change:sight", () => askAfter(PATIENCE_MS));
    model.on("msg:custom", ({ asked }) => {
      // Messages are handled in order, so all frames sent before this one have been drawn.
      if (!asked) model.send({ drawn: true });
      askAfter(asked ? ASKING_MS : PATIENCE_MS);
    });
    return () => clearTimeout(timer);
  }

  function render({ model, el }) {
    const changed = () => report(model);
    const watcher = new IntersectionObserver((entries) => {
      onScreen.set(el, entries.at(-1).isIntersecting);
      changed();
    }, { rootMargin: "100px" });
    // The element is given its place, and so a size, only after this function has returned.
    const arrival = new ResizeObserver(() => {
      const panel = el.closest(".nblab");
      if (!panel) return;
      panel.dataset.lmSuppressShortcuts = "true"; // or an arrow key would also change cells
      nameSliders(panel);
      watcher.observe(panel);
    });
    arrival.observe(el);
    document.addEventListener("visibilitychange", changed);
    return () => {
      arrival.disconnect();
      watcher.disconnect();
      document.removeEventListener("visibilitychange", changed);
      onScreen.delete(el);
      changed();
    };
  }

  return { initialize, render };
};
