/** An element with some properties and children. Strings always become text, never markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child !== null));
  return made;
}

/** Sets an element's text only if it differs, since any change costs the page a layout. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** A number in four figures, or all those before its point. */
export const figure = (value) =>
  String(Math.abs(value) < 1e3 ? Number(value.toPrecision(4)) : Math.round(value));

export const rgb = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));

/** The contents of some bytes from Python, which need not be aligned, as a typed array. */
export function array(Kind, view) {
  return new Kind(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}
