// The model's text, the files that it names, and its earlier texts. A reload loses none of them.

import type { Job } from "./engine";
import { notify } from "./dom";
import { toFragment } from "./link";

export interface Draft {
  model: string;
  /** These may have secrets, so they stay in this tab, and out of links. */
  sources: Record<string, string>;
}

const MOST_UNDONE = 30;

export class Store {
  now: Draft = { model: "", sources: {} };
  earlier: Draft[] = [];
  /** The fragment that was last written here, as against one from a link. */
  fragment = "";

  constructor() {
    try {
      Object.assign(this, JSON.parse(sessionStorage.getItem("tipover") ?? "{}"));
    } catch {
      // With no storage, the link still has the model.
    }
  }

  job(command: string, ...flags: string[]): Job {
    return { args: [command, "model.ron", ...flags], files: { ...this.now.sources, "model.ron": this.now.model } };
  }

  /** A step can be undone. What is no step is part of the last one. */
  set(draft: Draft, isStep: boolean): void {
    if (isStep && this.now.model && this.now.model !== draft.model)
      this.earlier = [...this.earlier, this.now].slice(-MOST_UNDONE);
    this.now = draft;
    void this.save();
  }

  undo(): void {
    this.set(this.earlier.pop() ?? this.now, false);
  }

  private async save(): Promise<void> {
    const { model, sources } = this.now;
    this.keep();
    // Without its files the model would not open elsewhere. Copy link puts their values in.
    const fragment = Object.keys(sources).length > 0 ? "" : await toFragment(model);
    if (model !== this.now.model) return;
    this.fragment = fragment;
    history.replaceState(null, "", fragment || location.pathname);
    this.keep();
  }

  private keep(): void {
    const has = (earlier: Draft[]) => {
      try {
        sessionStorage.setItem("tipover", JSON.stringify({ ...this, earlier }));
        return true;
      } catch {
        return false;
      }
    };
    if (!has(this.earlier) && !has([]) && Object.keys(this.now.sources).length > 0)
      notify("These files are too large to keep. After a reload, drop them again.");
  }
}
