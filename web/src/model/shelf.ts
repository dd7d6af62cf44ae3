// The visitor's own models, by name. They stay in this browser until the visitor deletes them.

import { createStore, del, set, values } from "idb-keyval";
import { notify } from "../base/dom";
import type { Files } from "../base/engine";

export interface Draft {
  name: string;
  /** Its path among its sources. */
  file: string;
  text: string;
  /** The files that it takes values from. These may have secrets, so they stay out of links. */
  sources: Files;
}

export const plainDraft = (name: string, text: string): Draft => ({ name, file: "model.ron", text, sources: {} });

export const filesOf = ({ file, text, sources }: Draft): Files => ({ ...sources, [file]: text });

export const hasSources = ({ sources }: Draft): boolean => Object.keys(sources).length > 0;

const warn = () => notify("This browser will not keep your models. Download any that you want to have after a reload.");

export class Shelf {
  private readonly store = createStore("tipover", "models");
  private readonly drafts = new Map<string, Draft>();
  /** Tells the page's other tabs of each change: a name, and its model or none. */
  private readonly otherTabs = new BroadcastChannel("tipover");

  /** `onNews` is told when another tab has changed it. */
  constructor(onNews: () => void) {
    this.otherTabs.addEventListener("message", ({ data: [name, draft] }: MessageEvent<[string, Draft?]>) => {
      if (draft) this.drafts.set(name, draft);
      else this.drafts.delete(name);
      onNews();
    });
  }

  async load(): Promise<void> {
    for (const draft of await values<Draft>(this.store).catch(() => [])) this.drafts.set(draft.name, draft);
  }

  all(): Draft[] {
    return [...this.drafts.values()];
  }

  named(name: string): Draft | undefined {
    return this.drafts.get(name);
  }

  /** The name itself, or else with the first number that makes it nobody's. */
  unusedName(name: string): string {
    let unused = name;
    for (let number = 2; this.drafts.has(unused); number++) unused = `${name} ${number}`;
    return unused;
  }

  keep(draft: Draft): void {
    this.drafts.set(draft.name, draft);
    this.otherTabs.postMessage([draft.name, draft]);
    set(draft.name, draft, this.store).catch(warn);
  }

  remove(name: string): void {
    this.drafts.delete(name);
    this.otherTabs.postMessage([name]);
    del(name, this.store).catch(warn);
  }
}
