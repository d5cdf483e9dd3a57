// Clicks on the members of a population, which may change places at any moment of a run.

import { revealNext } from "../../core/reveal.js";

/** Where there is no Lab around `parent`, the member opens in one underneath. */
export function openMember(parent, ask, member) {
  const panel = parent.closest(".nblab-lab, .nblab:has(> .nblab-member-lab)");
  const room = panel?.querySelector(":scope > .nblab-member-lab");
  if (room) revealNext(room);
  ask("open_member", member);
}

/** A click on an element with a `data-member` opens the member that was there when pressed. */
export function opensMembers(parent, ask) {
  const memberAt = ({ target }) => target.closest("[data-member]")?.dataset.member;
  let pressed;
  parent.addEventListener("pointerdown", (event) => {
    pressed = memberAt(event);
  });
  parent.addEventListener("click", (event) => {
    const member = event.detail ? pressed : memberAt(event); // A key's click has no detail.
    if (member) openMember(parent, ask, Number(member));
  });
}
