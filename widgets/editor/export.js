// What leaves the editor: code for a cell or the clipboard, and pictures of the canvas.

import { download, element, svg } from "../core/elements.js";

const PAINT = [
  ...["fill", "stroke", "stroke-width", "stroke-dasharray", "stroke-linecap", "stroke-linejoin"],
  ...[
    "opacity",
    "paint-order",
    "font-family",
    "font-size",
    "font-style",
    "font-weight",
    "text-anchor",
  ],
];
const ONLY_FOR_EDITING = ".ed-hit, .ed-stepper, .ed-handle, .ed-reach, .ed-halo, .ed-frames";
const LARGEST_SIDE = 8000; // pixels; browsers refuse much larger canvases

async function eventually(find) {
  for (let tries = 0; tries < 40; tries++) {
    const found = find();
    if (found) return found;
    await new Promise((done) => setTimeout(done, 50));
  }
}

/**
 * Puts `code` into a new cell below the one that holds `el`. Resolves to whether that worked.
 *
 * Jupyter gives a widget no call for this, so it does what a user would: press the notebook's
 * own button, and paste.
 */
export async function intoCell(el, code) {
  const cell = el.closest(".jp-Cell");
  const panel = cell?.closest(".jp-NotebookPanel");
  const insert = panel?.querySelector('[data-command="notebook:insert-cell-below"]');
  if (!insert || !cell.classList.contains("jp-mod-active")) return false;
  const before = new Set(panel.querySelectorAll(".jp-Cell"));
  for (const type of ["mousedown", "mouseup", "click"]) {
    if (panel.querySelector(".jp-Cell.jp-mod-active") !== cell) break;
    insert.dispatchEvent(new MouseEvent(type, { bubbles: true, cancelable: true }));
  }
  const field = await eventually(() => {
    const active = panel.querySelector(".jp-CodeCell.jp-mod-active");
    return !before.has(active) && active?.querySelector(".cm-content");
  });
  if (!field) return false;
  field.focus();
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", code);
  // Firefox drops the data that is given to a ClipboardEvent.
  field.dispatchEvent(Object.assign(new Event("paste", { cancelable: true }), { clipboardData }));
  return Boolean(await eventually(() => field.textContent.includes("nblab")));
}

/** Resolves to whether the page was allowed to. */
export async function ontoClipboard(code) {
  try {
    await navigator.clipboard.writeText(code);
    return true;
  } catch {
    return false;
  }
}

/** The canvas as an SVG that needs no style sheet. */
function standalone(canvas, selected) {
  canvas.mark(new Set());
  const copy = canvas.world.cloneNode(true);
  const twins = copy.querySelectorAll("*");
  // Through a pen, since other programs do not read the colours that color-mix() gives.
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const plain = (value) => {
    if (!value.startsWith("color(")) return value;
    pen.clearRect(0, 0, 1, 1);
    pen.fillStyle = value;
    pen.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = pen.getImageData(0, 0, 1, 1).data;
    return `rgba(${red},${green},${blue},${(alpha / 255).toFixed(2)})`;
  };
  canvas.world.querySelectorAll("*").forEach((node, i) => {
    const style = getComputedStyle(node);
    for (const name of PAINT) twins[i].setAttribute(name, plain(style.getPropertyValue(name)));
  });
  canvas.mark(selected);
  for (const node of copy.querySelectorAll(ONLY_FOR_EDITING)) node.remove();
  copy.removeAttribute("transform");
  const { x, y, width, height } = canvas.extent(44);
  const fill = plain(getComputedStyle(canvas.node).backgroundColor);
  const paper = svg("rect", { x, y, width, height, fill });
  const picture = svg(
    "svg",
    { width, height, viewBox: [x, y, width, height].join(" ") },
    paper,
    copy,
  );
  const text = new XMLSerializer().serializeToString(picture);
  return { width, height, blob: new Blob([text], { type: "image/svg+xml" }) };
}

async function rasterized({ width, height, blob }) {
  const image = element("img", { src: URL.createObjectURL(blob) });
  await image.decode();
  URL.revokeObjectURL(image.src);
  const scale = Math.min(2, LARGEST_SIDE / Math.max(width, height));
  const sheet = new OffscreenCanvas(scale * width, scale * height);
  sheet.getContext("2d").drawImage(image, 0, 0, sheet.width, sheet.height);
  return sheet.convertToBlob();
}

/** Downloads the canvas as "svg" or "png". */
export async function exportCanvas({ canvas, selected }, format) {
  const picture = standalone(canvas, selected);
  download(`net.${format}`, format === "png" ? await rasterized(picture) : picture.blob);
}
