// Who calls whom, at a size that can be read. A large graph scrolls.

import { graphlib, layout } from "@dagrejs/dagre";
import { svg } from "./dom";
import type { Part } from "./parts";
import type { Report } from "./results";
import { segment } from "./results";

/** Beyond this many calls, only those of the loop are labelled. */
const FEW = 24;

const short = (name: string): string => (name.length > 22 ? `${name.slice(0, 11)}…${name.slice(-10)}` : name);

export function drawGraph(
  parent: HTMLElement,
  parts: Part[],
  report: Report,
  chosen: string,
  choose: (path: string) => void,
): void {
  const weak = new Set(report.weak_points.map(({ service }) => `services.${segment(service)}`));
  const steps = new Set(report.loop.map(({ path }) => path));
  const isInLoop = ({ path, ends }: Part) => steps.has(path) || ends?.every((end) => steps.has(end));
  const boxes = parts.filter((part) => part.box);
  const calls = parts.filter((part) => part.ends);
  const title = ({ path, box }: Part) => `${weak.has(path) ? "▲ " : ""}${short(box?.name ?? "")}`;
  const note = (part: Part) => (calls.length <= FEW || isInLoop(part) ? (part.note ?? "") : "");

  const graph = new graphlib.Graph({ multigraph: true }).setGraph({
    rankdir: "LR",
    nodesep: 10,
    edgesep: 6,
    ranksep: 30,
    marginx: 12,
    marginy: 16,
  });
  for (const part of boxes) graph.setNode(part.path, { width: 22 + 7.5 * title(part).length, height: 30 });
  for (const part of calls)
    graph.setEdge(
      part.ends?.[0] ?? "",
      part.ends?.[1] ?? "",
      { width: 6 * note(part).length, height: note(part) ? 12 : 0, labelpos: "c" },
      part.path,
    );
  layout(graph);

  // The list beside the graph reaches every part by keyboard.
  const group = (part: Part, kind: string, ...children: SVGElement[]) => {
    const element = svg(
      "g",
      { class: `${kind} ${part.path === chosen ? "chosen" : ""}` },
      svg("title", {}, part.label),
      ...children,
    );
    element.addEventListener("click", () => choose(part.path));
    return element;
  };
  const lines = calls.map((part) => {
    const {
      points = [],
      x = 0,
      y = 0,
    } = graph.edge(part.ends?.[0] ?? "", part.ends?.[1] ?? "", part.path) as {
      points?: { x: number; y: number }[];
      x?: number;
      y?: number;
    };
    const line = svg("path", {
      d: `M${points.map((point) => `${point.x} ${point.y}`).join("L")}`,
      "marker-end": "url(#arrow)",
    });
    return group(part, isInLoop(part) ? "call loop" : "call", line, svg("text", { x, y: y - 9 }, note(part)));
  });
  const nodes = boxes.map((part) => {
    const { x, y, width, height } = graph.node(part.path) as { x: number; y: number; width: number; height: number };
    const box = svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: part.box?.isClient ? 15 : 4 });
    return group(part, weak.has(part.path) ? "weak" : "", box, svg("text", { x, y }, title(part)));
  });
  const arrow = svg(
    "marker",
    {
      id: "arrow",
      viewBox: "0 0 8 8",
      refX: 7,
      refY: 4,
      markerWidth: 9,
      markerHeight: 9,
      markerUnits: "userSpaceOnUse",
      orient: "auto",
    },
    svg("path", { d: "M0 0L8 4L0 8z" }),
  );
  const { width = 0, height = 0 } = graph.graph() as { width?: number; height?: number };
  // It shrinks to fit, but not below what can be read.
  const size = {
    viewBox: `0 0 ${width} ${height}`,
    style: `width: 100%; max-width: ${width}px; min-width: ${0.8 * width}px`,
  };
  parent.replaceChildren(svg("svg", size, arrow, ...lines, ...nodes));
}

/** Scrolls the graph, and not the page, to the first part of a kind. */
export function reveal(parent: HTMLElement, kind: "weak" | "chosen"): void {
  const part = parent.querySelector(`.${kind}`)?.getBoundingClientRect();
  const frame = parent.getBoundingClientRect();
  if (part)
    parent.scrollBy(
      part.x + part.width / 2 - frame.x - frame.width / 2,
      part.y + part.height / 2 - frame.y - frame.height / 2,
    );
}
