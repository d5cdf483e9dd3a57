// A canvas that stays sharp, follows its element's size and the page's theme, and paints lazily.

import { clamp, element } from "./elements.js";

/**
 * Adds a canvas to `el`. `paint(pen, {width, height, text, faint, paper})` is called at most once
 * a frame: after `repaint()`, a resize or a change of theme. Lengths are in CSS pixels.
 * Returns `repaint`. It all ends when `signal` is aborted.
 */
export function addCanvas(el, signal, paint) {
  const canvas = el.appendChild(element("canvas"));
  const pen = canvas.getContext("2d");
  let look = null;
  let request = 0;

  function measure() {
    const style = getComputedStyle(canvas);
    const [text, faint, paper] = ["text", "faint", "paper"].map((name) =>
      style.getPropertyValue(`--nblab-${name}`),
    );
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.fontFamily}`;
    return { width, height, text, faint, paper };
  }

  function repaint() {
    request ||= requestAnimationFrame(() => {
      request = 0;
      look ??= measure();
      pen.clearRect(0, 0, look.width, look.height);
      if (look.width) paint(pen, look);
    });
  }

  function restyle() {
    look = null;
    repaint();
  }

  const size = new ResizeObserver(() => {
    if (look?.width !== canvas.clientWidth || look.height !== canvas.clientHeight) restyle();
  });
  // JupyterLab hides the page for a frame as its theme changes, so measure in the next one.
  const theme = new MutationObserver(() => requestAnimationFrame(restyle));
  size.observe(canvas);
  theme.observe(document.body, { attributeFilter: ["data-jp-theme-name", "data-jp-theme-light"] });
  signal.addEventListener("abort", () => {
    cancelAnimationFrame(request);
    size.disconnect();
    theme.disconnect();
  });
  return repaint;
}

/** `text`, cut short with an ellipsis if it is wider than `room`. */
export function fitted(pen, text, room) {
  if (pen.measureText(text).width <= room) return text;
  let kept = [...text].slice(0, 80);
  while (kept.length && pen.measureText(`${kept.join("")}…`).width > room) kept = kept.slice(0, -1);
  return kept.length ? `${kept.join("")}…` : "";
}

export const rgb = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));

/** The contents of some bytes from Python, which need not be aligned, as a typed array. */
export function array(Kind, view) {
  return new Kind(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

const scratch = element("canvas");

/** Stretches an ImageData over `box`: left, top, width and height. */
export function paintImage(pen, image, box, smooth) {
  const { width, height } = image;
  if (scratch.width !== width || scratch.height !== height) {
    Object.assign(scratch, { width, height });
  }
  scratch.getContext("2d").putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = smooth;
  pen.drawImage(scratch, ...box);
}

export function circle(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

/** Where a pointer is on `area`, as shares of its size from the bottom left corner. */
function placeOf(event, area) {
  const box = area.getBoundingClientRect();
  return [
    clamp((event.clientX - box.left) / box.width),
    clamp((box.bottom - event.clientY) / box.height),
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
