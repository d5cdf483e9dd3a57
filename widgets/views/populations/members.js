// Clicks on the members of a population, which may change places at any moment of a run.

/** A click on an element with a `data-member` opens the member that was there when pressed. */
export function opensMembers(parent, ask) {
  const memberAt = ({ target }) => target.closest("[data-member]")?.dataset.member;
  let pressed;
  parent.addEventListener("pointerdown", (event) => {
    pressed = memberAt(event);
  });
  parent.addEventListener("click", (event) => {
    const member = event.detail ? pressed : memberAt(event); // A key's click has no detail.
    if (member) ask("open_member", Number(member));
  });
}
