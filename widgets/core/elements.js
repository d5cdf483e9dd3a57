// How every view makes and updates its elements. Strings always become text, never markup.

const SVG = "http://www.w3.org/2000/svg";
const SPELLED_OUT = /^aria-|^spellcheck$/; // These are "true" or "false", not present or absent.

/** By key: how far it moves across, and how far down. */
export const ARROWS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

function build(create, selector, attributes, children) {
  const [tag, ...classes] = selector.split(".");
  const made = create(tag || "div");
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(made.style, value);
    else if (typeof value === "boolean" && !SPELLED_OUT.test(name))
      made.toggleAttribute(name, value);
    else if (value !== undefined && value !== null) made.setAttribute(name, value);
  }
  if (classes.length) made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

/** An element from "tag.class", attributes (or listeners, named on…) and children. */
export const element = (selector, attributes, ...children) =>
  build((tag) => document.createElement(tag), selector, attributes, children);

export const svg = (selector, attributes, ...children) =>
  build((tag) => document.createElementNS(SVG, tag), selector, attributes, children);

export const button = (content, onclick, attributes) =>
  element("button", { type: "button", onclick, ...attributes }, content);

/** An element of this `selector` for each text. */
export const each = (selector, texts) => texts.map((text) => element(selector, null, text));

/** Sets an element's text only if it differs, since any change costs the page a layout. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** Makes these the children of `parent`, without moving any that is in its place already. */
export function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  for (const [place, child] of [...wanted].entries()) {
    const there = parent.children[place] ?? null;
    if (there !== child) parent.insertBefore(child, there);
  }
}

/**
 * Makes the children of `parent` show `items`, in order. Only what has changed is made anew, so
 * the rest keeps its focus. `kept` is the caller's map from key to `{ looks, node }`.
 */
export function reconcile(parent, kept, items, keyOf, looksOf, make) {
  const stale = new Set(kept.keys());
  const focused = [...kept].find(([, { node }]) => node.contains(document.activeElement))?.[0];
  const nodes = items.map((item) => {
    const [key, looks] = [keyOf(item), JSON.stringify(looksOf(item))];
    stale.delete(key);
    if (kept.get(key)?.looks !== looks) kept.set(key, { looks, node: make(item) });
    return kept.get(key).node;
  });
  for (const key of stale) kept.delete(key);
  arrange(parent, nodes);
  const node = kept.get(focused)?.node;
  if (node && !node.contains(document.activeElement)) {
    (node.querySelector("input, select") ?? node).focus({ preventScroll: true });
  }
}

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A number in four figures, or all those before its point. */
export const figure = (value) =>
  String(Math.abs(value) < 1e3 ? Number(value.toPrecision(4)) : Math.round(value));

export const percent = (share) => `${100 * share}%`;

export const clamp = (value, low = 0, high = 1) => Math.min(Math.max(value, low), high);
