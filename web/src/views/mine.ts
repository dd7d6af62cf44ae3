// The list of the visitor's own models.

import { button, find, html, notify } from "../base/dom";
import type { Session } from "../model/session";
import type { Draft, Shelf } from "../model/shelf";

export function showMine(shelf: Shelf, session: Session, open: (draft: Draft) => void): void {
  const isOpen = (draft: Draft) => session.isOwn && session.draft.name === draft.name;
  const rename = (draft: Draft, name: string) => {
    if (name && !shelf.named(name)) {
      shelf.remove(draft.name);
      shelf.keep({ ...draft, name });
      if (isOpen(draft)) session.open({ ...draft, name }, true);
    } else {
      notify("Give it a name that no other model has.");
    }
    showMine(shelf, session, open);
  };
  const row = (draft: Draft): HTMLElement => {
    const name = html("input", { value: draft.name, "aria-label": `The name of ${draft.name}` });
    name.addEventListener("change", () => rename(draft, name.value.trim()));
    const putBack = () => {
      shelf.keep(draft);
      element.replaceWith(row(draft));
    };
    const remove = () => {
      shelf.remove(draft.name);
      if (isOpen(draft)) session.open(draft, false);
      element.replaceChildren(html("span", {}, `${draft.name} is deleted.`), button("Put it back", putBack));
    };
    const element = html(
      "li",
      {},
      name,
      button("Open", () => open(draft), { "aria-label": `Open ${draft.name}` }),
      button("Delete", remove, { class: "quiet", "aria-label": `Delete ${draft.name}` }),
    );
    return element;
  };
  find("#mine-view ul").replaceChildren(...shelf.all().map(row));
  find("#none-yet").hidden = shelf.all().length > 0;
}
