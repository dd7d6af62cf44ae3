// A model from five numbers.

import { currentAddress, keepInAddress } from "../base/address";
import { find, html, notify } from "../base/dom";
import { Lane, refusalOf } from "../base/engine";
import { fieldsOf, filledIn, mark, typedIn } from "../base/form";
import { sentence } from "../base/words";
import { type Draft, plainDraft } from "../model/shelf";
import { forms } from "./forms";

/** Returns what shows the form. */
export function startNumbers(open: (draft: Draft) => void): () => Promise<void> {
  const lane = new Lane();
  const form = find<HTMLFormElement>("#start-view form");
  const submit = async () => {
    try {
      const text = await lane.run("start", { values: filledIn(form) });
      mark(form);
      open(plainDraft("my service", text));
    } catch (error) {
      const refusal = refusalOf(error);
      if (refusal && !mark(form, refusal)) notify(sentence(refusal.message));
    }
  };
  form.addEventListener("input", () => keepInAddress("start", typedIn(form)));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void submit();
  });

  return async () => {
    const { start } = await forms();
    const { view, values } = currentAddress();
    if (view !== "start") return;
    form.replaceChildren(
      ...fieldsOf(start, { ...typedIn(form), ...values }),
      html("button", { class: "main" }, "Check it"),
    );
    keepInAddress("start", typedIn(form));
  };
}
