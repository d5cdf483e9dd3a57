// A canvas that stays sharp, follows its element's size and the page's theme, and paints lazily.

/**
 * Adds a canvas to `el`. `paint(pen, {width, height, text, faint, paper})` is called at most once
 * a frame: after `repaint()`, a resize or a change of theme. Lengths are in CSS pixels.
 */
export function addCanvas(el, paint) {
  const canvas = el.appendChild(document.createElement("canvas"));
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

  const size = new ResizeObserver(restyle);
  // JupyterLab hides the page for a frame as its theme changes, so measure in the next one.
  const theme = new MutationObserver(() => requestAnimationFrame(restyle));
  size.observe(canvas);
  theme.observe(document.body, { attributeFilter: ["data-jp-theme-name", "data-jp-theme-light"] });

  function dispose() {
    cancelAnimationFrame(request);
    size.disconnect();
    theme.disconnect();
  }

  return { canvas, repaint, dispose };
}

/** `text`, cut short with an ellipsis if it is wider than `room`. */
export function fitted(pen, text, room) {
  if (pen.measureText(text).width <= room) return text;
  let kept = [...text].slice(0, 80);
  while (kept.length && pen.measureText(`${kept.join("")}…`).width > room) kept = kept.slice(0, -1);
  return kept.length ? `${kept.join("")}…` : "";
}

/** The contents of a Bytes trait, as a typed array of the given class. */
export function bytes(Kind, view) {
  return view?.byteLength ? new Kind(view.buffer, view.byteOffset, view.byteLength) : null;
}

export function circle(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}
