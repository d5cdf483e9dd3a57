// A population's leaderboard. Rows are rewritten in place, so that a run does not steal the focus.

import { element, write } from "../../core/elements.js";
import { sheet } from "../../core/sheet.js";
import { opensMembers } from "./members.js";

function fillRow(line, { kind, cells, member, open, tip, bar }, titles, ranksBy) {
  if (line.className !== kind || line.children.length !== titles.length) {
    line.className = kind;
    line.replaceChildren(...titles.map(() => element("td")));
    if (kind === "member") line.children[1].append(element("button", { type: "button" }));
  }
  for (const [place, cell] of [...line.children].entries()) {
    write(cell.firstElementChild ?? cell, cells[place] ?? "");
    cell.classList.toggle("score", place === ranksBy);
  }
  line.dataset.member = member ?? "";
  line.ariaCurrent = open ? "true" : null;
  line.title = tip ?? "";
  line.style.setProperty("--bar", bar);
}

export default sheet((body, { ask, watch }) => {
  const [head, lines] = [element("tr"), element("tbody")];
  const table = element(
    "table",
    { "aria-label": "Leaderboard" },
    element("thead", null, head),
    lines,
  );
  body.append(element(".nblab-leaderboard", null, table));
  opensMembers(lines, ask);
  watch("frame", ({ titles = [], rows = [], ranks_by: ranksBy }) => {
    if (head.textContent !== titles.join("")) {
      head.replaceChildren(...titles.map((title) => element("th", { scope: "col" }, title)));
    }
    while (lines.children.length > rows.length) lines.lastChild.remove();
    for (const [place, row] of rows.entries()) {
      fillRow(lines.children[place] ?? lines.appendChild(element("tr")), row, titles, ranksBy);
    }
  });
});
