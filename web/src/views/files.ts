// Files that are dropped or picked. They add up, and are read again whenever they or the form change.

import { currentAddress, keepInAddress } from "../base/address";
import { find, html } from "../base/dom";
import { refusalOf } from "../base/engine";
import { filledIn, labelled, mark, typedIn } from "../base/form";
import type { Offered, Outcome, Refusal, Taken } from "../base/protocol";
import { Task } from "../base/task";
import type { Draft } from "../model/shelf";
import { type Given, Picked, chosenIn, dropped, topOf } from "./picked";
import { diagnosed, imported, inventory, models, refused } from "./taken";

const COLUMNS = {
  time: "Time",
  requests: "First attempts",
  attempts: "Attempts, retries included",
  retries: "Retries alone",
  succeeded: "Successes",
  failed: "Failures",
  completed: "Completions at the service",
};

export class FilesView {
  private readonly picked = new Picked();
  private readonly form = find<HTMLFormElement>("#files-view form");
  private readonly task = new Task(find("#reading"), () =>
    this.showResults([[refused({ message: "the reading was cancelled" })]]),
  );
  private headings = "";

  constructor(private readonly open: (draft: Draft) => void) {
    for (const input of [find<HTMLInputElement>("#pick"), find<HTMLInputElement>("#folder")]) {
      input.addEventListener("change", () => {
        void this.add(chosenIn(input));
        // So that the same file can be picked again.
        input.value = "";
      });
    }
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", () => {
      keepInAddress("files", typedIn(this.form));
      void this.read();
    });
    addEventListener("dragover", (event) => event.preventDefault());
    const onDrop = (event: DragEvent) => {
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      event.stopPropagation();
      void this.add(dropped(event.dataTransfer));
    };
    addEventListener("drop", onDrop, { capture: true });
  }

  /** Fills in the form from the address. */
  show(): void {
    const { values } = currentAddress();
    for (const box of this.form.querySelectorAll("input")) box.value = values[box.name] ?? box.value;
  }

  private async add(given: Given | Promise<Given>): Promise<void> {
    const wasEmpty = this.picked.files.size === 0;
    if (currentAddress().view !== "files") location.hash = "files";
    try {
      await this.picked.add(await given);
    } catch (error) {
      return this.refuse(error);
    }
    const [model] = (await this.read())?.models ?? [];
    if (!model || !wasEmpty || this.picked.files.size > 1) return;
    this.openOffered(model);
    this.remove(topOf(model.file));
  }

  private remove(top: string): void {
    this.picked.remove(top);
    void this.read();
  }

  private async read(): Promise<Taken | undefined> {
    const paths = [...this.picked.files.keys()];
    const list = (roles?: Taken["roles"]) =>
      find("#picked").replaceChildren(...inventory(paths, roles, (top) => this.remove(top)));
    list();
    find("#results").inert = true;
    try {
      const running = this.task.lane.run(
        "take",
        { paths, values: filledIn(this.form) },
        Object.fromEntries(this.picked.files),
      );
      const taken = await this.task.watch("reading your files", running);
      const asked = JSON.stringify(filledIn(this.form));
      this.offerColumns(taken.headings);
      // A column that was chosen has gone with its file.
      if (JSON.stringify(filledIn(this.form)) !== asked) return await this.read();
      list(taken.roles);
      this.showTaken(taken);
      return taken;
    } catch (error) {
      this.refuse(error);
      return undefined;
    }
  }

  private showTaken(taken: Taken): void {
    const open = (model: Offered) => this.openOffered(model);
    const refusals = [taken.imported, taken.diagnosed].flatMap((outcome) =>
      outcome && "Err" in outcome ? [outcome.Err] : [],
    );
    const section = <T>(outcome: Outcome<T> | null, show: (found: T, open: (model: Offered) => void) => Node[]) => {
      if (!outcome) return [];
      return "Ok" in outcome ? show(outcome.Ok, open) : [refused(outcome.Err)];
    };
    find("#apart").hidden = !taken.has_scrapes;
    this.markField(refusals.find((refusal) => refusal.fields?.length));
    this.showResults([
      taken.models.length ? models(taken.models, open) : [],
      section(taken.imported, imported),
      section(taken.diagnosed, diagnosed),
    ]);
  }

  private markField(refusal?: Refusal): void {
    mark(this.form, refusal);
    if (refusal?.fields?.some((field) => field in COLUMNS)) find<HTMLDetailsElement>("#columns").open = true;
  }

  private offerColumns(headings: string[]): void {
    find("#columns").hidden = headings.length === 0;
    if (JSON.stringify(headings) === this.headings) return;
    this.headings = JSON.stringify(headings);
    const chosen = filledIn(this.form);
    const options = (name: string) =>
      [...new Set(headings)].map((heading) => new Option(heading, heading, false, heading === chosen[name]));
    const list = (name: string) =>
      html("select", { name }, html("option", { value: "" }, "found by its heading"), ...options(name));
    find("#columns div").replaceChildren(
      ...Object.entries(COLUMNS).map(([name, label]) => labelled(label, list(name))),
    );
  }

  private showResults(sections: Node[][]): void {
    const cards = sections
      .filter((nodes) => nodes.length > 0)
      .map((nodes) => html("section", { class: "card" }, ...nodes));
    find("#results").replaceChildren(...cards);
    find("#results").inert = false;
  }

  private refuse(error: unknown): void {
    const refusal = refusalOf(error);
    if (refusal) this.showResults([[refused(refusal)]]);
  }

  private openOffered({ file, text, sources }: Offered): void {
    const kept = [...this.picked.files].filter(([path]) => sources.includes(path));
    const name = file.replace(/^.*\/|\.\w+$/g, "");
    this.open({ name, file, text, sources: Object.fromEntries(kept) });
  }
}
