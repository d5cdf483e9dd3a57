// The explorer's menus, and its buttons that turn pages.

import { makeControl } from "../core/controls.js";
import { button, element } from "../core/elements.js";

/** A menu that Python has described, which calls `choose` with the value of an option. */
export function menu(control, choose) {
  const { root } = makeControl(control, choose);
  root.classList.add("ex-menu");
  return root;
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
    ".ex-pager",
    null,
    element("span.ex-faint", null, caption),
    to("«", "First", 0),
    to("‹", "Previous", Math.max(page - 1, 0)),
    to("›", "Next", Math.min(page + 1, pages - 1)),
    to("»", "Last", pages - 1),
  );
}
