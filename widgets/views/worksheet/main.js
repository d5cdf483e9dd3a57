// The worksheet: a page of worked lines, some of them blank, beside the net that they are about.

import { onCommit } from "../../core/controls.js";
import { arrange, button, element } from "../../core/elements.js";
import { sheet } from "../../core/sheet.js";
import { diagram } from "./diagram.js";
import { maths, tokens } from "./maths.js";

const KEYS = { ArrowDown: "next", ArrowUp: "back" };

const span = (className, ...children) => element(`span.${className}`, null, ...children);

function field({ name, mark }, ask) {
  const look = { inputmode: "decimal", autocomplete: "off", "aria-label": `Your ${name}` };
  const input = element("input", { ...look, value: mark?.[0] });
  onCommit(input, () => ask("answer", name, input.value));
  return input;
}

function workedLine(row, ask) {
  const [symbol, ...sides] = row.sides.map(maths);
  const steps = sides.map((side) => span("side", span("equals", "="), side));
  const [, right, hint] = row.mark ?? [];
  if (row.open) steps.push(span("side", span("equals", "="), field(row, ask)));
  else if (row.known) steps.at(-1).classList.add("result");
  if (row.since) steps.push(span("since", tokens(row.since)));
  if (right) steps.push(element("span.right", { "aria-label": "Right" }, "✓"));
  const made = element(
    "div",
    { class: row.mark && !right ? "line wrong" : "line" },
    span("symbol", symbol),
    span("working", steps),
    span("label", row.meaning, element("code", null, row.name)),
  );
  const advise = (...parts) => made.append(element(".hint", { role: "status" }, ...parts));
  if (row.revealed) {
    const again = button("Try it again", () => ask("answer", row.name, ""));
    advise("This was shown, so it does not count until you answer it yourself.", again);
  } else if (hint) {
    advise(hint, row.open && button("Show me", () => ask("reveal", row.name)));
  }
  made.dataset.name = row.name;
  return made;
}

function givenLine(group, rows) {
  const items = rows.map((row) => {
    const meaning = row.explained ? element("small", null, row.meaning) : null;
    const made = span("item", tokens(row.tag), meaning);
    made.dataset.name = row.name;
    return made;
  });
  return element(".given", null, span("label", group), span("items", items));
}

/** Each part of the page: what it shows, and how to make it. Only what changes is made again. */
function* parts({ sections, closing }, ask) {
  for (const { stage, title, lead, groups } of sections) {
    yield [[stage], () => element("h4", null, title)];
    yield [[lead], () => element("p", null, lead)];
    for (const [group, rows] of groups) {
      if (rows[0].given) {
        yield [rows, () => givenLine(group, rows)];
        continue;
      }
      if (group) yield [[stage, group], () => element("h5", null, group)];
      for (const row of rows) yield [row, () => workedLine(row, ask)];
    }
  }
  yield [[closing], () => element("p.closing", null, closing)];
}

export default sheet((body, { model, ask, watch, signal }) => {
  const figure = element("figure");
  const page = element(".page", { tabindex: 0, role: "region" });
  page.ariaLabel = "The working";
  page.dataset.lmSuppressShortcuts = "true";
  body.classList.add("nblab-worksheet");
  body.append(figure, page);
  let [made, rows, net, pointed] = [new Map(), new Map()];

  const nameAt = ({ target }) => target.closest("[data-name]")?.dataset.name;
  const lines = () => [...page.querySelectorAll(".line")];

  function light() {
    const own = rows.get(pointed) ?? rows.get(model.get("frame").at);
    const outputs = [...rows.values()].filter(({ name }) => /^[xa]\d+$/.test(name));
    const used = own ? own.uses.map((name) => rows.get(name)) : outputs;
    net?.light(own, used, own?.stage === "backward");
    for (const item of page.querySelectorAll(".item")) {
      item.classList.toggle("used", Boolean(own?.uses.includes(item.dataset.name)));
    }
  }

  function mark() {
    const all = lines();
    const at = all.findIndex(({ dataset }) => dataset.name === model.get("frame").at);
    for (const [place, line] of all.entries()) {
      line.ariaCurrent = place === at ? "step" : null;
      line.classList.toggle("later", at >= 0 && place > at);
    }
    light();
    return all[at];
  }

  /** Unlike `scrollIntoView`, it leaves the notebook where it is. */
  function scrollTo(line) {
    const least = line.offsetTop + line.offsetHeight + 60 - page.clientHeight;
    page.scrollTop = Math.min(Math.max(page.scrollTop, least), line.offsetTop - 60);
  }

  function step() {
    pointed = undefined;
    const line = mark();
    if (line) scrollTo(line);
  }

  function show(scene) {
    if (!scene.sections) return;
    const typing = document.activeElement.closest(".line");
    const [before, place] = [made, lines().indexOf(typing)];
    made = new Map();
    for (const [shown, make] of parts(scene, ask)) {
      const key = JSON.stringify(shown);
      made.set(key, before.get(key) ?? make());
    }
    arrange(page, made.values());
    if (place >= 0 && !typing.isConnected) {
      const fields = lines().map((line) => line.querySelector("input, button"));
      (fields.slice(place).find(Boolean) ?? page).focus();
    }
    const old = new Set(before.values());
    const advised = lines().find((line) => !old.has(line) && line.querySelector(".hint"));
    // Only the student's own answer may move the notebook.
    if (advised && place >= 0) advised.scrollIntoView({ block: "nearest" });
    else if (advised) scrollTo(advised);
    const staged = ({ stage, groups }) =>
      groups.flatMap(([, some]) => some.map((row) => [row.name, { ...row, stage }]));
    rows = new Map(scene.sections.flatMap(staged));
    net = diagram(scene.diagram);
    figure.replaceChildren(net.root);
    mark();
  }

  function point(name) {
    if (name === pointed) return;
    pointed = name;
    light();
  }

  page.addEventListener("pointermove", (event) => point(nameAt(event)));
  page.addEventListener("focusin", (event) => point(nameAt(event)));
  page.addEventListener("pointerleave", () => point());
  page.addEventListener("click", ({ target }) => {
    const name = target.closest(".line")?.dataset.name;
    if (!name || target.closest("input, button") || String(getSelection())) return;
    ask("light", name === model.get("frame").at ? null : name);
  });
  page.addEventListener("keydown", (event) => {
    if (event.target !== page || !KEYS[event.key]) return;
    event.preventDefault();
    ask(KEYS[event.key]);
  });
  watch("scene", show);
  watch("frame", step);
  // The page cannot be scrolled to the lit line before it has a size.
  const sizing = new ResizeObserver(step);
  sizing.observe(page);
  signal.addEventListener("abort", () => sizing.disconnect());
});
