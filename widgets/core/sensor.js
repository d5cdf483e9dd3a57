// A panel's unseen agent: tells Python whether anyone is looking and how far the page has got.

const BUSY_POLL_MS = 50; // the wait after an answer that brought something
const IDLE_POLL_MS = 1000; // it doubles up to this with each that did not
const UNSEEN_POLL_MS = 5000; // and is always this for a panel that is out of sight

const labelOf = (part) =>
  part.closest(".widget-slider")?.querySelector(".widget-label")?.textContent ?? "";

/** ipywidgets gives a slider's handle no name, so a screen reader would say only "slider". */
function nameSliders(panel) {
  for (const handle of panel.querySelectorAll('[role="slider"]:not([aria-label])')) {
    handle.setAttribute("aria-label", labelOf(handle));
  }
}

/** Fetches what background threads have to show. See `nblab/ui/core/polling.py`. */
function poll(model, panel, signal) {
  let wait = BUSY_POLL_MS;
  let timer = null; // None while a poll is unanswered, as it is for as long as a cell runs.
  function ask() {
    timer = null;
    if (!signal.aborted) model.send({ poll: true });
  }
  function askAfter(delay) {
    wait = delay;
    clearTimeout(timer);
    timer = setTimeout(ask, model.get("visibility") === "visible" ? wait : UNSEEN_POLL_MS);
  }
  const hurry = () => timer !== null && askAfter(BUSY_POLL_MS);
  model.on("msg:custom", ({ polled, busy }) => {
    if (polled) askAfter(busy ? BUSY_POLL_MS : Math.min(2 * wait, IDLE_POLL_MS));
  });
  model.on("change:visibility", hurry);
  for (const event of ["click", "keyup"]) {
    panel.addEventListener(event, hurry, { capture: true, signal });
  }
  ask();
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
    model.on("msg:custom", ({ at }) => {
      // Messages are handled in order, so all frames sent before this one have been drawn.
      if (at) model.send({ drawn: true, at });
    });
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
    let polls = model.get("polling");
    const arrival = new ResizeObserver(() => {
      const panel = el.closest(".nblab");
      if (!panel) return;
      nameSliders(panel);
      watcher.observe(panel);
      if (polls && !panel.parentElement?.closest(".nblab")) poll(model, panel, ending.signal);
      polls = false;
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
