// Lines over a shared axis. They differ by dash as well as by colour.

import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { perSecond } from "./dom";
import type { Report } from "./results";

/** So that the highest line does not lie on the frame. */
const HEADROOM = 1.05;

const colour = (name: string) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const line = (label: string, name: string, dash: number[] = []): uPlot.Series => ({
  label,
  stroke: colour(name),
  width: 2.5,
  dash,
  points: { show: false },
});
const axis = (label: string): uPlot.Axis => ({
  label,
  stroke: colour("ink"),
  grid: { stroke: colour("line"), width: 0.5 },
  ticks: { show: false },
  labelSize: 20,
});

export class Plot {
  private readonly plot: uPlot;
  private ends: [number, number] = [1, 1];
  private marks: [string, number][] = [];

  constructor(parent: HTMLElement, labels: [string, string], lines: uPlot.Series[]) {
    const range = (end: 0 | 1) => (): uPlot.Range.MinMax => [0, this.ends[end]];
    const options: uPlot.Options = {
      width: 320,
      height: 260,
      padding: [49, 14, 0, 0],
      series: [{}, ...lines],
      axes: [{ ...axis(labels[0]), size: 28 }, axis(labels[1])],
      scales: { x: { time: false, range: range(0) }, y: { range: range(1) } },
      cursor: { show: false },
      legend: { live: false },
      hooks: { draw: [(plot) => this.drawMarks(plot)] },
    };
    this.plot = new uPlot(options, [[], ...lines.map(() => [])], parent);
    new ResizeObserver(
      () => parent.clientWidth && this.plot.setSize({ width: parent.clientWidth, height: 260 }),
    ).observe(parent);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.plot.redraw(true, true));
  }

  show(data: uPlot.AlignedData, ends: [number, number], marks: [string, number][]): void {
    const [right, top] = ends;
    this.ends = [right || 1, HEADROOM * top || 1];
    this.marks = marks;
    this.plot.setData(data);
  }

  private drawMarks(plot: uPlot): void {
    const { ctx, bbox } = plot;
    ctx.save();
    Object.assign(ctx, {
      strokeStyle: colour("ink")(),
      fillStyle: colour("ink")(),
      lineWidth: 1,
      textAlign: "center",
      textBaseline: "bottom",
      font: `${12 * devicePixelRatio}px system-ui`,
    });
    ctx.setLineDash([2, 4]);
    this.marks
      .filter(([, at]) => at <= this.ends[0])
      .forEach(([label, at], row) => {
        const x = plot.valToPos(at, "x", true);
        const top = bbox.top - row * 15 * devicePixelRatio;
        ctx.stroke(new Path2D(`M${x} ${top}V${bbox.top + bbox.height}`));
        const half = ctx.measureText(label).width / 2;
        ctx.fillText(label, Math.min(Math.max(x, half), ctx.canvas.width - half), top - 2);
      });
    ctx.restore();
  }
}

export function hysteresis(parent: HTMLElement): (report?: Report) => void {
  const plot = new Plot(
    parent,
    ["requests a second", "of which succeed"],
    [line("healthy", "good"), line("once tipped (dashed)", "bad", [8, 5])],
  );
  return (report) => {
    const { curve = [], load_per_s: load = 0, exit_load_per_s: exit = null, tip_load_per_s: tip = null } = report ?? {};
    const loads = curve.map((point) => point.scale * load);
    const healthy = curve.map((point) => point.healthy_per_s);
    const tipped = curve.map((point) => point.tipped_per_s);
    const marks: [string, number | null][] = [
      ["recovers below", exit],
      ["you are here", load],
      ["falls over above", tip],
    ];
    const shown = marks.filter((mark): mark is [string, number] => Boolean(mark[1]) && curve.length > 0);
    parent.hidden = curve.length === 0;
    plot.show(
      [loads, healthy, tipped],
      [loads.at(-1) ?? 1, Math.max(...[...healthy, ...tipped].map(Number), 0)],
      shown,
    );
    parent.ariaLabel = `Successes against load. It recovers below ${perSecond(exit)}, and falls over above ${perSecond(tip)}.`;
  };
}

export function overTime(parent: HTMLElement): Plot {
  return new Plot(
    parent,
    ["seconds", "a second"],
    [line("succeed", "good"), line("attempts sent (dashed)", "bad", [8, 5])],
  );
}
