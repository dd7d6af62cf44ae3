// A simulated run, played on a timeline.

import { find, html, perSecond } from "./dom";
import { overTime } from "./plots";
import type { Run } from "./results";

const SECONDS_TO_PLAY = 6;
const MOST_QUEUES = 4;

function rates(rows: Run["timeline"], key: "succeeded" | "attempts"): number[] {
  return rows.map((row) => row[key] / row.length_s);
}

export class Playback {
  private readonly plot = overTime(find("#timeline"));
  private readonly slider = find<HTMLInputElement>("#time");
  private rows: Run["timeline"] = [];
  /** The longest queues, each with its peak. */
  private queues: [string, number][] = [];
  private frame = 0;

  constructor() {
    this.slider.addEventListener("input", () => {
      cancelAnimationFrame(this.frame);
      this.draw();
    });
  }

  clear(): void {
    cancelAnimationFrame(this.frame);
    find("#playback").hidden = true;
  }

  play({ timeline }: Run): void {
    this.clear();
    // Once arrivals stop, any queue drains, which would look like a recovery.
    this.rows = timeline.slice(0, timeline.findLastIndex((row) => row.requests > 0) + 1);
    const peak = (name: string): [string, number] => [
      name,
      Math.max(...this.rows.map((row) => row.services[name]?.queued ?? 0)),
    ];
    this.queues = Object.keys(timeline[0]?.services ?? {})
      .map(peak)
      .toSorted((a, b) => b[1] - a[1])
      .slice(0, MOST_QUEUES);
    find("#playback").hidden = false;
    this.slider.max = String(this.rows.length - 1);
    const start = matchMedia("(prefers-reduced-motion)").matches ? -Infinity : performance.now();
    const step = () => {
      const share = Math.min(1, (performance.now() - start) / 1000 / SECONDS_TO_PLAY);
      this.slider.value = String(Math.floor(share * (this.rows.length - 1)));
      this.draw();
      if (share < 1) this.frame = requestAnimationFrame(step);
    };
    step();
  }

  private draw(): void {
    const shown = this.rows.slice(0, this.slider.valueAsNumber + 1);
    const now = shown.at(-1);
    if (!now) return;
    const top = Math.max(...rates(this.rows, "attempts"), ...rates(this.rows, "succeeded"));
    this.plot.show(
      [shown.map((row) => row.t_s), rates(shown, "succeeded"), rates(shown, "attempts")],
      [this.rows.at(-1)?.t_s ?? 1, top],
      [],
    );
    find("#moment").textContent =
      `At ${Number(now.t_s.toPrecision(4))} s, ${perSecond(now.succeeded / now.length_s)} succeed, of ${perSecond(now.requests / now.length_s)}.`;
    const queue = ([name, peak]: [string, number]) => {
      const waiting = now.services[name]?.queued ?? 0;
      return html(
        "label",
        { class: "row" },
        html("span", {}, name),
        html("progress", { max: Math.max(peak, 10), value: waiting }),
        html("span", {}, `${waiting} wait`),
      );
    };
    find("#queues").replaceChildren(...this.queues.map(queue));
  }
}
