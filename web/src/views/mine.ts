// The list of the visitor's own models.

import { button, find, html, notify } from "../base/dom";
import type { Session } from "../model/session";
import type { Draft, Shelf } from "../model/shelf";

export function showMine(shelf: Shelf, session: Session, open: (draft: Draft) => void): void {
  const row = (listed: Draft): HTMLElement => {
    let draft = listed;
    const box = html("input", { value: draft.name });
    const opener = button("Open", () => open(draft));
    const remover = button("Delete", () => remove(), { class: "quiet" });
    const element = html("li", {}, box, opener, remover);
    const label = () => {
      box.value = draft.name;
      box.ariaLabel = `The name of ${draft.name}`;
      opener.ariaLabel = `Open ${draft.name}`;
      remover.ariaLabel = `Delete ${draft.name}`;
    };
    const rename = (name: string) => {
      if (!name || shelf.named(name)) return notify("Give it a name that no other model has.");
      const isOpen = draft === session.draft;
      shelf.remove(draft.name);
      draft = { ...draft, name };
      shelf.keep(draft);
      if (isOpen) session.open(draft);
    };
    const putBack = () => {
      const kept = shelf.named(draft.name) ? { ...draft, name: shelf.unusedName(draft.name) } : draft;
      shelf.keep(kept);
      element.replaceWith(row(kept));
    };
    const remove = () => {
      shelf.remove(draft.name);
      element.replaceChildren(html("span", {}, `${draft.name} is deleted.`), button("Put it back", putBack));
    };
    box.addEventListener("change", () => {
      rename(box.value.trim());
      label();
    });
    label();
    return element;
  };
  find("#mine-view ul").replaceChildren(...shelf.all().map(row));
  find("#none-yet").hidden = shelf.all().length > 0;
}
