// The changes with which the model passes. They stay on offer while the visitor tries one after another.

import { button, find, html, onClick, prose, titledList } from "../base/dom";
import { refusalOf } from "../base/engine";
import type { Advice, Fix } from "../base/protocol";
import { Task } from "../base/task";
import { capitalised, quantity, sentence } from "../base/words";
import type { Player } from "./player";
import type { Session } from "./session";
import { type Draft, filesOf } from "./shelf";

const settingsOf = (fix: Fix): string[] => Object.entries(fix.set).map(([path, value]) => `${path}=${value}`);

function effect({ exit_load_per_s: exit, remaining }: Fix): string {
  const load =
    exit === null ? "No load is then too much." : `It then recovers below ${quantity(exit, "per_second", 2)}.`;
  return `${load} ${remaining ?? ""}`;
}

export class Fixes {
  private readonly task = new Task(find("#fixing"), () => this.say("The search for fixes was cancelled."));
  /** `base` is the model that was searched, and `applied` has its text with each fix that has been tried. */
  private found: { advice: Advice; base: Draft; applied: Map<string, Fix> } | undefined;
  private applying: Fix | undefined;

  constructor(
    private readonly session: Session,
    private readonly player: Player,
  ) {}

  start(): void {
    const { session } = this;
    session.on("opened", () => {
      this.found = undefined;
      this.task.lane.stop();
    });
    session.on("changed", () => {
      if (this.applying) this.found?.applied.set(session.draft.text, this.applying);
      this.say(this.task.lane.isBusy ? "The search for fixes was stopped, because the model has changed." : "");
      this.task.lane.stop();
      this.show();
    });
    onClick("#find", () => this.search());
    onClick("#cure", () => this.cure());
  }

  private isOfTheBase(): boolean {
    return this.found?.base.text === this.session.draft.text;
  }

  private async search(): Promise<void> {
    const base = this.session.draft;
    this.say("");
    try {
      const running = this.task.lane.run("fix", { file: base.file }, filesOf(base));
      this.found = { advice: await this.task.watch("searching for fixes", running), base, applied: new Map() };
      this.show();
    } catch (error) {
      this.refuse(error);
    }
  }

  /** Applies the cheapest fix to the run that is playing, and not to the model. */
  private async cure(): Promise<void> {
    const caption = find("#caption");
    this.player.pause();
    if (!this.isOfTheBase()) {
      caption.textContent = "Searching for fixes…";
      await this.search();
    }
    const advice = this.isOfTheBase() ? this.found?.advice : undefined;
    const [cheapest] = advice?.fixes ?? [];
    if (cheapest) this.player.tryFix(cheapest.action, settingsOf(cheapest));
    else caption.textContent = advice?.summary ?? find("#fix-note").textContent;
  }

  private async apply(fix: Fix, base: Draft): Promise<void> {
    this.applying = fix;
    await this.session.set(settingsOf(fix), base).catch((error) => this.refuse(error));
    this.applying = undefined;
    document.querySelector<HTMLElement>("#fixes .applied button")?.focus();
  }

  private show(): void {
    const applied = this.found?.applied.get(this.session.draft.text);
    const found = applied || this.isOfTheBase() ? this.found : undefined;
    find("#find").hidden = found !== undefined;
    if (!found) return find("#fixes").replaceChildren();
    const { advice, base } = found;
    const watch = (fix: Fix) => {
      find("#stage").scrollIntoView({ block: "nearest" });
      this.player.tryFix(fix.action, settingsOf(fix));
    };
    const item = (fix: Fix) => {
      const actions =
        fix === applied
          ? [html("strong", {}, "Applied"), button("Undo the fix", () => this.session.write(base.text, true))]
          : [
              button("Apply", () => this.apply(fix, base)),
              ...(applied ? [] : [button("Try it in the run", () => watch(fix))]),
            ];
      return html(
        "li",
        { class: fix === applied ? "applied" : "" },
        html("p", {}, html("strong", {}, ...prose(`${capitalised(fix.action)}.`)), " ", effect(fix)),
        ...fix.in_source.map((line) => html("pre", {}, line)),
        html("p", { class: "tools" }, ...actions),
      );
    };
    const deadEnds = advice.would_not_help.map(({ name, reason }) => `${name}. ${reason}`);
    find("#fixes").replaceChildren(
      advice.fixes.length ? html("ol", {}, ...advice.fixes.map(item)) : html("p", {}, advice.summary),
      ...titledList("What would not help", deadEnds),
    );
  }

  private refuse(error: unknown): void {
    const refusal = refusalOf(error);
    if (refusal) this.say(sentence(refusal.message));
  }

  private say(text: string): void {
    find("#fix-note").textContent = text;
  }
}
