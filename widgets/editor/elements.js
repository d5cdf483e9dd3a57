// The small pieces that the editor is built from. Strings always become text, never markup.

const SVG = "http://www.w3.org/2000/svg";

function dress(made, classes, attributes, children) {
  for (const name of classes) made.classList.add(`ed-${name}`);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** An element from "tag.class", attributes (or listeners, named on…) and children. */
export function html(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return dress(document.createElement(tag || "div"), classes, attributes, children);
}

export function svg(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return dress(document.createElementNS(SVG, tag), classes, attributes, children);
}

export const button = (text, onclick, attributes) =>
  html("button", { type: "button", onclick, ...attributes }, text);

/** The value of an attribute that is either there or not. */
export const flag = (on) => (on ? "" : null);

/** A 16 by 16 line drawing. */
export const icon = (d) =>
  svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d }));

/** The path of a layer's function, whose values run from 0 to 1, in a 14 by 10 box. */
export const curvePath = (values, x, y) =>
  `M${values.map((v, i) => `${x + (14 * i) / (values.length - 1)},${y + 10 - 10 * v}`).join("L")}`;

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
  const wanted = new Set(nodes);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  nodes.forEach((node, i) => {
    if (parent.children[i] !== node) parent.insertBefore(node, parent.children[i] ?? null);
  });
  const node = kept.get(focused)?.node;
  if (node && !node.contains(document.activeElement)) {
    (node.querySelector("input, select") ?? node).focus({ preventScroll: true });
  }
}
