// Shows the user what a click has opened, when that lies beyond the edge of the window.

const ENOUGH_PX = 60; // With this much of it in sight, the page stays where it is.
const SETTLED_MS = 200; // since a widget that is being drawn last changed its height
const FOLLOW_MS = 10_000; // from its arrival, which a busy kernel may delay

function isInSight(part) {
  const { left, top, width } = part.getBoundingClientRect();
  return part.contains(document.elementFromPoint(left + width / 2, top + ENOUGH_PX));
}

/** Scrolls to the child that is next added to `box`, and follows it while it is drawn. */
export function revealNext(box) {
  const known = new Set(box.children);
  let [timer, deadline, following] = [null, null, false];
  function reveal() {
    const part = box.lastElementChild;
    if (!part?.offsetHeight || known.has(part)) return;
    deadline ??= setTimeout(end, FOLLOW_MS);
    following ||= !isInSight(part);
    if (following) part.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }
  function revealSoon() {
    clearTimeout(timer);
    timer = setTimeout(reveal, SETTLED_MS);
  }
  // The box may have no size of its own, and a child arrives empty.
  const sizes = new ResizeObserver(revealSoon);
  const arrivals = new MutationObserver(() => {
    for (const child of box.children) sizes.observe(child);
  });
  arrivals.observe(box, { childList: true });

  // Whatever the user does next ends it.
  const ending = new AbortController();
  function end() {
    for (const waiting of [timer, deadline]) clearTimeout(waiting);
    for (const watcher of [arrivals, sizes]) watcher.disconnect();
    ending.abort();
  }
  for (const event of ["pointerdown", "wheel", "keydown"]) {
    addEventListener(event, end, { capture: true, passive: true, signal: ending.signal });
  }
}
