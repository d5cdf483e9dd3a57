// Generated text: the prompt, what has been written, and what is left of the sample before.

import { element, write } from "../../core/elements.js";
import { sheet } from "../../core/sheet.js";

export default sheet((body, view) => {
  const described = { role: "group", "aria-label": "Generated text", tabindex: 0 };
  const page = body.appendChild(element(".nblab-sample", described));
  const passage = () => element("div", null, element("b"), element("span"), element("i"));
  view.watch("frame", ({ passages = [] }) => {
    if (page.children.length !== passages.length) page.replaceChildren(...passages.map(passage));
    for (const [i, parts] of passages.entries()) {
      for (const [j, text] of parts.entries()) {
        write(page.children[i].children[j], text.replaceAll("\n", "↵\n"));
      }
    }
  });
});
