// Lines over a shared axis. Labels sit above the plot and lines inside it, so that the two never cross.

import { type ScaleLinear, scaleLinear } from "d3-scale";
import { area, line } from "d3-shape";
import { html, svg, textWidth } from "./dom";
import type { Unit } from "./protocol";
import { compact, quantity } from "./words";

/** A line has a gap where there is no value. */
export type Point = [x: number, y: number | null];

/** Each has a colour and a dash of its own. */
export type Ink = "good" | "bad" | "plain" | "cause";

export interface Series {
  label: string;
  ink: Ink;
  points: Point[];
  isFilled?: boolean;
}

export interface Mark {
  label: string;
  ink: Ink;
  at: number;
}

export interface Scale {
  label: string;
  unit: Unit;
  min?: number;
  max: number;
  hasNoTicks?: boolean;
}

export interface Plot {
  x: Scale;
  y: Scale;
  series: Series[];
  marks: Mark[];
  /** Shaded spans along x. */
  bands?: [number, number][];
  /** The rows that are kept for labels, so that the plot does not jump when one is added. */
  labelRows?: number;
}

type Linear = ScaleLinear<number, number>;

const FONT = 12;
const LABEL_ROW = 17;
const LABEL_GAP = 12;
const MARGIN = { left: 52, right: 14, bottom: 38 };
const PIXELS_PER_TICK = { x: 70, y: 45 };
/** So that the highest line does not lie on the frame. */
const HEADROOM = 1.04;

export function paths({ ink, points, isFilled }: Series, x: Linear, y: Linear): SVGElement[] {
  const hasValue = ([, value]: Point) => value !== null;
  const across = ([at]: Point) => x(at);
  const up = ([, value]: Point) => y(value ?? 0);
  const stroke = svg("path", { class: `line ${ink}`, d: line(across, up).defined(hasValue)(points) ?? "" });
  if (!isFilled) return [stroke];
  return [svg("path", { class: `fill ${ink}`, d: area(across, y(0), up).defined(hasValue)(points) ?? "" }), stroke];
}

export function highest(series: Series[]): number {
  return Math.max(0, ...series.flatMap(({ points }) => points.map(([, value]) => value ?? 0)));
}

/** Each is over its mark if there is room, and in the lowest row in which it meets no other. */
function placed(marks: Mark[], x: Linear, width: number): { mark: Mark; centre: number; row: number }[] {
  const rowEnds: number[] = [];
  return marks
    .toSorted((a, b) => a.at - b.at)
    .map((mark) => {
      const half = textWidth(mark.label, FONT) / 2;
      const centre = Math.min(Math.max(x(mark.at), half), width - half);
      const free = rowEnds.findIndex((end) => end + LABEL_GAP <= centre - half);
      const row = free < 0 ? rowEnds.length : free;
      rowEnds[row] = centre + half;
      return { mark, centre, row };
    });
}

function tickText(amount: number, { unit, max }: Scale): string {
  if (unit === "per_second" || unit === "count") return compact(amount);
  // All of an axis is in one unit of time.
  if (unit === "seconds" && max >= 2 && max < 3600) return `${amount} s`;
  return quantity(amount, unit);
}

function axes(plot: Plot, x: Linear, y: Linear): SVGElement[] {
  const [left = 0, right = 0] = x.range();
  const [bottom = 0, top = 0] = y.range();
  const ticks = (scale: Linear, count: number, { unit, hasNoTicks }: Scale) =>
    scale.ticks(hasNoTicks ? 0 : count).filter((tick) => unit !== "count" || Number.isInteger(tick));
  const rows = ticks(y, (bottom - top) / PIXELS_PER_TICK.y, plot.y).flatMap((tick) => [
    svg("path", { class: "grid", d: `M${left} ${y(tick)}H${right}` }),
    svg("text", { class: "tick end", x: left - 7, y: y(tick) }, tickText(tick, plot.y)),
  ]);
  const columns = ticks(x, (right - left) / PIXELS_PER_TICK.x, plot.x).map((tick) =>
    svg("text", { class: "tick", x: Math.min(x(tick), right - 4), y: bottom + 13 }, tickText(tick, plot.x)),
  );
  return [
    ...rows,
    ...columns,
    svg("text", { class: "tick", x: (right + MARGIN.right) / 2, y: bottom + 30 }, plot.x.label),
  ];
}

function drawn(plot: Plot, width: number, plotHeight: number): SVGElement {
  const domain = [plot.x.min ?? 0, plot.x.max || 1] as const;
  const x = scaleLinear(domain, [MARGIN.left, width - MARGIN.right]);
  const inView = plot.marks.filter(({ at }) => at >= domain[0] && at <= domain[1]);
  const labels = placed(inView, x, width);
  const top = 8 + LABEL_ROW * Math.max(plot.labelRows ?? 0, ...labels.map(({ row }) => row + 1));
  const bottom = top + plotHeight;
  const y = scaleLinear([0, HEADROOM * plot.y.max || 1], [bottom, top]);
  const band = ([start, end]: [number, number]) =>
    svg("rect", {
      class: "band",
      x: x(start),
      width: x(Math.min(end, domain[1])) - x(start),
      y: top,
      height: plotHeight,
    });
  const marks = labels.flatMap(({ mark, centre, row }) => [
    svg("path", { class: `mark ${mark.ink}`, d: `M${x(mark.at)} ${top - 3}V${bottom}` }),
    svg("text", { class: `label ${mark.ink}`, x: centre, y: top - 13 - row * LABEL_ROW }, mark.label),
  ]);
  return svg(
    "svg",
    { width, height: bottom + MARGIN.bottom - (plot.x.label ? 0 : LABEL_ROW) },
    ...(plot.bands ?? []).filter(([start]) => start < domain[1]).map(band),
    ...axes(plot, x, y),
    ...marks,
    ...plot.series.flatMap((series) => paths(series, x, y)),
  );
}

function legend({ series, y }: Plot): HTMLElement {
  const key = ({ ink, label }: Series) =>
    html("span", {}, svg("svg", { width: 22, height: 8 }, svg("path", { class: `line ${ink}`, d: "M1 4H21" })), label);
  return html("p", { class: "legend" }, html("span", {}, y.label), ...(series.length > 1 ? series.map(key) : []));
}

/** Keeps a plot as wide as its place. */
export class Chart {
  private plot: Plot | undefined;
  private width = 0;

  constructor(
    private readonly place: HTMLElement,
    private readonly plotHeight: number,
  ) {
    place.classList.add("chart");
    const redraw = () => place.clientWidth !== this.width && this.show(this.plot);
    new ResizeObserver(() => requestAnimationFrame(redraw)).observe(place);
  }

  show(plot?: Plot): void {
    this.plot = plot;
    this.width = this.place.clientWidth;
    this.place.replaceChildren(...(plot && this.width ? [legend(plot), drawn(plot, this.width, this.plotHeight)] : []));
  }
}
