// A job that the visitor waits for, with its progress and a way to cancel it, in the flow of the page.

import { button, html } from "./dom";
import { Lane } from "./engine";

const SECOND_MS = 1000;

export class Task {
  readonly lane = new Lane();
  private readonly stage = html("span");
  private readonly clock = html("span", { class: "clock", "aria-hidden": "true" });
  private ticker = 0;

  /** `place` shows its progress. `onCancel` is only for the visitor's own cancelling. */
  constructor(
    private readonly place: HTMLElement,
    private readonly onCancel: () => void,
  ) {}

  /** Shows `doing` until the promise settles, or a later one takes its place. */
  async watch<T>(doing: string, work: Promise<T>): Promise<T> {
    this.hide();
    const start = performance.now();
    const tick = () => (this.clock.textContent = `${Math.round((performance.now() - start) / SECOND_MS)} s`);
    const ticker = (this.ticker = setInterval(tick, SECOND_MS));
    const cancel = () => {
      this.lane.stop();
      this.onCancel();
    };
    this.clock.textContent = "";
    this.tell(doing);
    this.place.replaceChildren(
      html("span", { class: "spinner" }),
      this.stage,
      this.clock,
      button("Cancel", cancel, { class: "quiet" }),
    );
    try {
      return await work;
    } finally {
      if (ticker === this.ticker) this.hide();
    }
  }

  tell(stage: string): void {
    this.stage.textContent = stage;
  }

  hide(): void {
    clearInterval(this.ticker);
    this.ticker = 0;
    this.place.replaceChildren();
  }
}
