// Shows the user what a click has opened, when that lies beyond the edge of the window.

const ENOUGH_PX = 60; // With this much of it in sight, the page stays where it is.
const DRAWN_MS = 400; // by when a new widget has about its full height
const PATIENCE_MS = 10_000;

function isInSight(part) {
  const { left, top, width } = part.getBoundingClientRect();
  return part.contains(document.elementFromPoint(left + width / 2, top + ENOUGH_PX));
}

/** Once a child has been added to `box`, scrolls to its last. */
export function revealNext(box) {
  const watcher = new MutationObserver((changes) => {
    if (!changes.some(({ addedNodes }) => addedNodes.length)) return;
    watcher.disconnect();
    setTimeout(() => {
      const part = box.lastElementChild;
      if (part && !isInSight(part)) part.scrollIntoView({ block: "nearest", behavior: "smooth" });
    }, DRAWN_MS);
  });
  watcher.observe(box, { childList: true });
  setTimeout(() => watcher.disconnect(), PATIENCE_MS);
}
