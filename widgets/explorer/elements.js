// The small pieces that the explorer is built from. Strings always become text, never markup.

/** An element from "tag.class", attributes (or listeners, named on…) and children. */
export function element(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag || "div");
  made.classList.add(...classes.map((name) => `ex-${name}`));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) made.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(made.style, value);
    else if (value !== undefined && value !== null) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

export function button(text, onclick, attributes) {
  return element("button", { type: "button", onclick, ...attributes }, text);
}

/** A labelled menu of `[value, text]` pairs. `name` is what a screen reader calls it. */
export function menu(label, options, chosen, choose, name = label) {
  const select = element(
    "select",
    { "aria-label": name, onchange: () => choose(options[select.selectedIndex][0]) },
    options.map(([, text]) => element("option", null, text)),
  );
  select.selectedIndex = options.findIndex(([value]) => value === chosen);
  return element("label.menu", null, element("span", null, label), select);
}

/** Back and forward through pages of `noun`. Nothing, if there is only one page. */
export function pager(noun, { page, pages, caption }, turn) {
  if (pages <= 1) return null;
  const to = (text, name, wanted) =>
    button(text, () => turn(wanted), {
      "aria-label": `${name} ${noun}`,
      "aria-disabled": wanted === page,
    });
  return element(
    ".pager",
    null,
    element("span.faint", null, caption),
    to("«", "First", 0),
    to("‹", "Previous", Math.max(page - 1, 0)),
    to("›", "Next", Math.min(page + 1, pages - 1)),
    to("»", "Last", pages - 1),
  );
}

/** A name that, if it must wrap, does so after an underscore or a dot. */
export const breakable = (name) => name.split(/(?<=[_./])/).flatMap((p) => [p, element("wbr")]);

export const percent = (share) => `${100 * share}%`;

/** Where a pointer is on `area`, as shares of its size from the bottom left corner. */
export function placeOf(event, area) {
  const box = area.getBoundingClientRect();
  const within = (share) => Math.min(Math.max(share, 0), 1);
  return [
    within((event.clientX - box.left) / box.width),
    within((box.bottom - event.clientY) / box.height),
  ];
}

/** Calls `move(place, start)` all through a drag on `area`, and `end` likewise after it. */
export function onDrag(area, move, end) {
  let start = null;
  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    area.setPointerCapture(event.pointerId);
    start = placeOf(event, area);
    move(start, start);
  });
  function release() {
    if (start) end();
    start = null;
  }
  area.addEventListener("pointermove", (event) => {
    if (!event.buttons) release(); // let go elsewhere, after a redraw had ended the capture
    if (start) move(placeOf(event, area), start);
  });
  area.addEventListener("pointerup", release);
  area.addEventListener("pointercancel", release);
}

/** A canvas that calls `draw(pen, width, height)` when its size changes, and on `redraw()`. */
export function sheet(draw) {
  const canvas = element("canvas");
  function redraw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width) return;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    draw(pen, width, height);
  }
  new ResizeObserver(redraw).observe(canvas);
  return { canvas, redraw };
}

export function dot(pen, x, y, radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}
