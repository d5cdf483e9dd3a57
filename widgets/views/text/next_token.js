// The likeliest next tokens, as bars. Each is a button that adds its token to the prompt.

import { element, percent, write } from "../../core/elements.js";
import { sheet } from "../../core/sheet.js";

/** A row stays in the page while its token changes, so that it keeps the focus. */
function addRow(list, append) {
  const [name, bar, figure] = ["span", "i", "b"].map((tag) => element(tag));
  const parts = [name, element("div", null, bar), figure];
  const row = list.appendChild(element("button", { type: "button" }, parts));
  return (entry, colour) => {
    row.hidden = !entry;
    if (!entry) return;
    const [number, label, share] = entry;
    row.onclick = () => append(number);
    write(name, label);
    write(figure, `${(100 * share).toFixed(1)}%`);
    Object.assign(bar.style, { width: percent(share), background: colour });
  };
}

export default sheet((body, view) => {
  body.parentElement.classList.add("nblab-prompted");
  const described = { role: "group", "aria-label": "The likeliest next tokens" };
  const list = body.appendChild(element(".nblab-next-tokens", described));
  const rows = [];
  view.watch("frame", ({ tokens = [] }) => {
    while (rows.length < tokens.length) rows.push(addRow(list, (n) => view.ask("append", n)));
    const longest = Math.max(0, ...tokens.map(([, label]) => label.length));
    list.style.setProperty("--letters", longest > 2 ? 11 : 2);
    for (const [i, show] of rows.entries()) show(tokens[i], view.model.get("scene").colour);
  });
});
