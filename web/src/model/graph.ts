// Who calls whom. While a scenario plays, calls and retries flow along the lines, and the queues fill.

import { svg, textWidth } from "../base/dom";
import type { Frame, GraphEdge, GraphNode, Outline } from "../base/protocol";
import { compact } from "../base/words";
import type { Finding } from "./judge";
import { type Size, type Spot, layOut } from "./layout";
import { edgesOfLoop } from "./loop";

const NAME_FONT = 14;
const NOTE_FONT = 12;
const LONGEST_NAME = 22;
const SERVICE = { width: 120, height: 57 };
const CLIENT = { width: 72, height: 36 };
const PADDING = 10;
/** For the sign of a weak point. */
const SIGN_WIDTH = 16;
/** Narrower than this, the calls go downward. */
const NARROW = 560;
/** It shrinks to fit only as far as it can be read, and then scrolls. A small one grows a little, unless it goes downward. */
const SCALE = { least: 0.78, most: 1.3 };
/** Between the dots of a flow, from a trickle to a flood. Each divides the distance of their animation. */
const DOT_GAPS = [96, 48, 24, 16, 12, 8];

const shortened = (name: string): string =>
  name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME / 2)}…${name.slice(1 - LONGEST_NAME / 2)}` : name;

function sizeOf({ name, service }: GraphNode): Size {
  const least = service === null ? CLIENT : SERVICE;
  return { ...least, width: Math.max(least.width, textWidth(shortened(name), NAME_FONT) + 2 * PADDING + SIGN_WIDTH) };
}

class Box {
  readonly element: SVGElement;
  private readonly name: SVGElement;
  private readonly level = svg("rect", { class: "level", y: 27, x: PADDING, height: 7, rx: 3.5, width: 0 });
  private readonly count = svg("text", { class: "count", x: PADDING, y: 44 });
  private readonly gaugeWidth: number;

  constructor(
    readonly node: GraphNode,
    { x, y }: Spot,
  ) {
    const { width, height } = sizeOf(node);
    const isClient = node.service === null;
    this.gaugeWidth = width - 2 * PADDING;
    this.name = svg("text", { class: "name", x: isClient ? width / 2 : PADDING, y: isClient ? height / 2 : 15 });
    const track = svg("rect", { class: "track", x: PADDING, y: 27, width: this.gaugeWidth, height: 7, rx: 3.5 });
    this.element = svg(
      "g",
      { class: isClient ? "box client" : "box", transform: `translate(${x - width / 2} ${y - height / 2})` },
      svg("title", {}, node.name),
      svg("rect", { class: "frame", width, height, rx: isClient ? height / 2 : 9 }),
      this.name,
      ...(isClient ? [] : [track, this.level, this.count]),
    );
    this.markWeak(false);
  }

  markWeak(isWeak: boolean): void {
    this.element.classList.toggle("weak", isWeak);
    this.name.textContent = `${isWeak ? "▲ " : ""}${shortened(this.node.name)}`;
  }

  /** A queue with no limit is drawn against `longest`. */
  fill(frame: Frame | undefined, longest: number): void {
    const { service, queue_limit: limit } = this.node;
    if (service === null) return;
    const queued = frame?.queued[service] ?? 0;
    const serving = frame?.serving[service] ?? 1;
    const room = limit === null ? longest : limit * Math.max(serving, 1);
    const share = Math.min(1, queued / Math.max(room, 1));
    this.level.setAttribute("width", String(share * this.gaugeWidth));
    this.element.classList.toggle("full", share > 0.5);
    const waiting = limit === null ? `${compact(queued)} wait` : `${compact(queued)} of ${compact(room)} wait`;
    this.count.textContent = !frame ? "" : serving === 0 ? "none serving" : waiting;
  }
}

class Wire {
  readonly element: SVGElement;
  private readonly calls: SVGElement;
  private readonly retries: SVGElement;

  constructor(
    readonly edge: GraphEdge,
    path: string,
    label: Spot,
  ) {
    this.calls = svg("path", { class: "flow calls", d: path });
    this.retries = svg("path", { class: "flow retries", d: path });
    this.element = svg(
      "g",
      { class: "wire" },
      svg("title", {}, edge.name),
      svg("path", { class: "target", d: path }),
      svg("path", { class: "route", d: path, "marker-end": "url(#arrow)" }),
      this.calls,
      this.retries,
      svg("text", { ...label }, edge.note),
    );
  }

  /** Each as a factor on the calls of a calm moment. */
  flow(calls: number, retries: number): void {
    const NOTICEABLE = 0.03;
    const CALM_GAP = DOT_GAPS.indexOf(24);
    for (const [dots, factor] of [
      [this.calls, calls],
      [this.retries, retries],
    ] as const) {
      const step = Math.min(Math.max(Math.round(CALM_GAP + 1.5 * Math.log2(factor)), 0), DOT_GAPS.length - 1);
      dots.style.visibility = factor > NOTICEABLE ? "visible" : "hidden";
      dots.style.strokeDasharray = `0 ${DOT_GAPS[step]}`;
    }
  }
}

const arrow = () =>
  svg(
    "marker",
    {
      id: "arrow",
      viewBox: "0 0 8 8",
      refX: 8,
      refY: 4,
      markerWidth: 9,
      markerHeight: 9,
      markerUnits: "userSpaceOnUse",
      orient: "auto",
    },
    svg("path", { d: "M0 0L8 4L0 8z" }),
  );

export class Graph {
  private outline: Outline | undefined;
  private boxes: Box[] = [];
  private wires: Wire[] = [];
  private isDownward = false;
  private finding: Finding | undefined;
  private chosen = "";
  private frames: Frame[] = [];
  private now: Frame | undefined;

  /** `onChoose` gets the path of a part that is clicked. */
  constructor(
    private readonly place: HTMLElement,
    private readonly onChoose: (path: string) => void,
  ) {
    const turn = () =>
      place.clientWidth > 0 && place.clientWidth < NARROW !== this.isDownward && this.draw(this.outline);
    new ResizeObserver(() => requestAnimationFrame(turn)).observe(place);
  }

  draw(outline: Outline | undefined): void {
    const { nodes = [], edges = [] } = outline ?? {};
    const boxOf = (path: string) => nodes.findIndex((node) => node.path === path);
    const links = edges.map(({ from, to, note }) => ({
      from: boxOf(from),
      to: boxOf(to),
      label: { width: textWidth(note, NOTE_FONT), height: note ? NOTE_FONT + 2 : 0 },
    }));
    this.outline = outline;
    this.isDownward = this.place.clientWidth < NARROW;
    const { width, height, ...placed } = layOut(nodes.map(sizeOf), links, this.isDownward);
    const nowhere = { x: 0, y: 0 };
    this.boxes = nodes.map((node, index) => new Box(node, placed.boxes[index] ?? nowhere));
    this.wires = edges.map(
      (edge, index) => new Wire(edge, placed.links[index]?.path ?? "", placed.links[index]?.label ?? nowhere),
    );
    for (const { element, node } of this.boxes) element.addEventListener("click", () => this.onChoose(node.path));
    for (const { element, edge } of this.wires) element.addEventListener("click", () => this.onChoose(edge.paths[0]));
    const size = `min-width: ${SCALE.least * width}px; max-width: ${(this.isDownward ? 1 : SCALE.most) * width}px`;
    const parts = [...this.wires, ...this.boxes].map((part) => part.element);
    const picture = () => svg("svg", { viewBox: `0 0 ${width} ${height}`, style: size }, arrow(), ...parts);
    this.place.replaceChildren(...(outline ? [picture()] : []));
    this.mark(this.finding);
    this.choose(this.chosen);
    this.play(this.frames, this.now);
  }

  mark(finding: Finding | undefined): void {
    this.finding = finding;
    const weak = this.boxes.filter(({ node }) => node.service !== null && finding?.weakPoints.includes(node.name));
    const paths = weak.map((box) => box.node.path);
    const loop = edgesOfLoop(this.outline?.edges ?? [], finding?.loop ?? [], paths);
    for (const box of this.boxes) box.markWeak(weak.includes(box));
    for (const wire of this.wires) wire.element.classList.toggle("loop", loop.has(wire.edge));
  }

  choose(path: string): void {
    this.chosen = path;
    for (const { element, node } of this.boxes) element.classList.toggle("chosen", node.path === path);
    for (const { element, edge } of this.wires) element.classList.toggle("chosen", edge.paths[0] === path);
  }

  /** Shows one of a run's frames, or none. */
  play(frames: Frame[], now: Frame | undefined): void {
    /** Against so few, a queue with no limit that is never long does not look full. */
    const SHORT_QUEUE = 100;
    this.frames = frames;
    this.now = now;
    for (const box of this.boxes) {
      box.fill(now, Math.max(SHORT_QUEUE, ...frames.map((frame) => frame.queued[box.node.service ?? 0] ?? 0)));
    }
    this.wires.forEach((wire, index) => {
      const calm = frames.map((frame) => frame.calls[index] ?? 0).find((rate) => rate > 0) ?? 1;
      wire.flow((now?.calls[index] ?? 0) / calm, (now?.retries[index] ?? 0) / calm);
    });
  }

  /** Scrolls the graph, and not the page, to the first part of a kind. */
  reveal(kind: "weak" | "chosen"): void {
    const part = this.place.querySelector(`.${kind}`)?.getBoundingClientRect();
    const view = this.place.getBoundingClientRect();
    if (!part) return;
    this.place.scrollBy(
      part.x + part.width / 2 - view.x - view.width / 2,
      part.y + part.height / 2 - view.y - view.height / 2,
    );
  }
}
