// A view's line to Python: traits come in, and gestures go out. See `nblab/ui/core/page_widget.py`.

const PIECE_BYTES = 4 << 20; // the server drops any message of 10 MiB or more

/**
 * An anywidget module from `addView(el, view)`. The view has:
 *
 * - `model`, and `watch(trait, show)`, which calls `show(value)` now and after every change;
 * - `request(gesture, values, buffers)`, which resolves to Python's answer;
 * - `pending()`, the number of requests that have no answer yet;
 * - `signal`, which is aborted when the view leaves the page.
 */
export function widget(addView) {
  function render({ model, el }) {
    const [ending, waiting] = [new AbortController(), new Map()];
    function request(gesture, values = {}, buffers = []) {
      const id = Math.random();
      model.send({ id, gesture, values }, undefined, buffers);
      return new Promise((resolve) => waiting.set(id, resolve));
    }
    function watch(trait, show) {
      model.on(`change:${trait}`, () => show(model.get(trait)));
      show(model.get(trait));
    }
    model.on("msg:custom", ({ id, ...answer }) => {
      waiting.get(id)?.(answer);
      waiting.delete(id);
    });
    addView(el, { model, watch, request, pending: () => waiting.size, signal: ending.signal });
    return () => ending.abort();
  }
  return { render };
}

/** Sends a file in pieces, each by `ask("upload", values, buffers)`, until one is refused. */
export async function upload(file, ask, progress) {
  for (let start = 0; ; start += PIECE_BYTES) {
    progress(`Uploading… ${Math.round((100 * start) / Math.max(file.size, 1))}%`);
    const piece = await file.slice(start, start + PIECE_BYTES).arrayBuffer();
    const { refusal } = await ask("upload", { name: file.name, size: file.size, start }, [piece]);
    if (refusal || start + PIECE_BYTES >= file.size) return;
  }
}
