// Sets mathematics from the pieces of `nblab/teaching/worksheet/typesetting.py`, with no library.

import { element } from "../../core/elements.js";

const [LOWERED, RAISED] = ["₀₁₂₃₄₅₆₇₈₉,", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"];
const TOKEN = /([₀-₉]+(?:,[₀-₉]+)?|[⁻⁰¹²³⁴-⁹]+|\p{L}+)/u;

const level = (text, alphabet, plain) => [...text].map((c) => plain[alphabet.indexOf(c)]).join("");

/** Text with its letters in italics and its indices set properly. `make(tag, text)` makes each. */
export function tokens(text, make = (tag, inside) => element(tag, null, inside)) {
  return text.split(TOKEN).map((token, place) => {
    if (place % 2 === 0) return token;
    if (LOWERED.includes(token[0])) return make("sub", level(token, LOWERED, "0123456789,"));
    if (RAISED.includes(token[0])) return make("sup", level(token, RAISED, "0123456789−"));
    return token.length === 1 ? make("i", token) : token;
  });
}

export function maths(pieces) {
  return pieces.flatMap((piece) => {
    // A long line is broken only before a plus or a minus.
    if (typeof piece === "string") return tokens(piece.replace(/ (?![+−] )/g, "\u00a0"));
    const [kind, ...parts] = piece;
    if (kind === "raised") return element("sup", null, maths(parts[0]));
    const inside = parts.map((part) => element("span", null, maths(part)));
    return element(`span.nblab-${kind}`, null, inside);
  });
}
