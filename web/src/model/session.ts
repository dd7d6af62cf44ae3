// The model that is open. Every change goes through its text, and all that is shown follows from that.

import { Lane, Refused, Stopped, refusalOf } from "../base/engine";
import type { Outline, Refusal } from "../base/protocol";
import { type Draft, type Shelf, filesOf, plainDraft } from "./shelf";

/** `opened` is followed by `changed`, and that by `read` once the text has been understood or refused. */
type Happening = "opened" | "changed" | "read";

const MOST_UNDONE = 200;

export class Session {
  draft: Draft = plainDraft("", "");
  outline: Outline | undefined;
  mistake: Refusal | undefined;
  private earlier: string[] = [];
  private later: string[] = [];
  private readonly lane = new Lane();
  private readonly answers = new Lane();
  private readonly events = new EventTarget();

  constructor(private readonly shelf: Shelf) {}

  on(happening: Happening, listener: () => void): void {
    this.events.addEventListener(happening, listener);
  }

  /** Whether it is on the shelf, and no other tab has changed it since. Any other goes there as a copy when it changes. */
  get isOwn(): boolean {
    return this.shelf.named(this.draft.name) === this.draft;
  }

  get canUndo(): boolean {
    return this.earlier.length > 0;
  }

  get canRedo(): boolean {
    return this.later.length > 0;
  }

  open(draft: Draft): void {
    this.draft = draft;
    this.earlier = [];
    this.later = [];
    this.outline = undefined;
    this.tell("opened");
    this.tell("changed");
    void this.read();
  }

  /** With `isStep`, Undo comes back to the text before it. Else it is part of the last step. */
  write(text: string, isStep: boolean): void {
    this.replace(text, isStep);
    void this.read();
  }

  /** Applies `PATH=VALUE` settings to `base`, and keeps its comments. */
  async set(settings: string[], base: Draft): Promise<void> {
    const { draft } = this;
    try {
      const { text, outline } = await this.lane.run("edit", { file: base.file, settings }, filesOf(base));
      if (draft !== this.draft) throw new Stopped();
      this.replace(text, true);
      this.understood(outline);
    } catch (error) {
      // This job may have taken the place of the one that read the text as it is.
      if (error instanceof Refused) void this.read();
      throw error;
    }
  }

  /** Writes one of the text's own values, which is then no guess. With no value, the guess there is right. */
  async answer(path: string, value: string | null, isStep: boolean): Promise<void> {
    const { draft } = this;
    const text = await this.answers.run("answer", { file: draft.file, path, value }, filesOf(draft));
    if (draft !== this.draft) throw new Stopped();
    this.replace(text, isStep);
    await this.read();
  }

  undo(): void {
    this.travel(this.earlier, this.later);
  }

  redo(): void {
    this.travel(this.later, this.earlier);
  }

  async read(): Promise<void> {
    const { draft } = this;
    try {
      this.understood((await this.lane.run("edit", { file: draft.file, settings: [] }, filesOf(draft))).outline);
    } catch (error) {
      const mistake = refusalOf(error);
      if (mistake) this.understood(undefined, mistake);
    }
  }

  private travel(from: string[], to: string[]): void {
    const text = from.pop();
    if (text === undefined) return;
    to.push(this.draft.text);
    this.keep(text);
    void this.read();
  }

  private replace(text: string, isStep: boolean): void {
    if (text === this.draft.text) return;
    if (isStep || !this.canUndo) this.earlier = [...this.earlier, this.draft.text].slice(-MOST_UNDONE);
    this.later = [];
    this.keep(text);
  }

  private keep(text: string): void {
    const name = this.isOwn ? this.draft.name : this.shelf.unusedName(`my ${this.draft.name.replace(/^my /, "")}`);
    this.draft = { ...this.draft, name, text };
    this.shelf.keep(this.draft);
    this.tell("changed");
  }

  private understood(outline?: Outline, mistake?: Refusal): void {
    this.outline = outline;
    this.mistake = mistake;
    this.tell("read");
  }

  private tell(happening: Happening): void {
    this.events.dispatchEvent(new Event(happening));
  }
}
