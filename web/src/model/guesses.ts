// The guesses that the verdict hangs on, as a form. An answer goes into the model's text.

import { button, find, html, prose } from "../base/dom";
import { refusalOf } from "../base/engine";
import { labelled, mark, textBox } from "../base/form";
import type { Guess } from "../base/protocol";
import type { Judge } from "./judge";
import type { Session } from "./session";

const keyOf = ({ path, value }: Guess) => `${path}=${value}`;

export function startGuesses(session: Session, judge: Judge): void {
  const place = find("#questions");
  /** The forms that are shown. Each outlives a change, so that several can be answered before the next check is done. */
  let forms = new Map<string, HTMLElement>();

  const show = () => {
    find("#guesses").hidden = forms.size === 0;
    for (const child of Array.from(place.children))
      if (![...forms.values()].includes(child as HTMLElement)) child.remove();
    place.append(...[...forms.values()].filter((form) => !form.isConnected));
  };

  const answer = async (form: HTMLElement, { path }: Guess, value: string | null) => {
    try {
      await session.answer(path, value, true);
      forms = new Map([...forms].filter(([, other]) => other !== form));
      show();
    } catch (error) {
      const refusal = refusalOf(error);
      if (refusal) mark(form, { ...refusal, fields: [path] });
    }
  };

  const formOf = (guess: Guess) => {
    const { question, path, value, reason, tried, advice, paste, paste_in } = guess;
    const hint = (text: string) => html("p", { class: "hint" }, ...prose(text));
    if (!tried)
      return html("div", {}, html("p", {}, question), hint(`${advice} Or write \`${paste}\` in \`${paste_in}\`.`));
    const box = textBox(path, "");
    box.required = true;
    const field = labelled(question, box);
    const form = html(
      "form",
      {},
      field,
      hint(`The guess is ${value}${reason ? `, because ${reason}` : ""}. ${advice}`),
    );
    const isRight = button("The guess is right", () => answer(form, guess, null), { class: "quiet" });
    form.append(html("p", { class: "tools" }, html("button", {}, "Answer"), isRight));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      void answer(form, guess, box.value.trim());
    });
    return form;
  };

  session.on("opened", () => {
    forms.clear();
    show();
  });
  judge.onNews(() => {
    const guesses = judge.finding?.checked?.report.hangs_on;
    if (!guesses) return;
    forms = new Map(guesses.map((guess) => [keyOf(guess), forms.get(keyOf(guess)) ?? formOf(guess)]));
    show();
  });
}
