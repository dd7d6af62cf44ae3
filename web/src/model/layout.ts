// Where the boxes, lines and labels of a call graph go.
//
// The graph is laid out in ranks, and each label has a place of its own in one. A line runs straight through a rank and
// bends only between two, so it cannot cross a label or a box.

import { graphlib, layout } from "@dagrejs/dagre";

export interface Size {
  width: number;
  height: number;
}

export interface Spot {
  x: number;
  y: number;
}

export interface Link {
  from: number;
  to: number;
  label: Size;
}

export interface Layout extends Size {
  /** Their centres. */
  boxes: Spot[];
  links: { path: string; label: Spot }[];
}

/** The room between a line and its label, and for an arrow's head. */
const CLEARANCE = 6;
/** How far the line of a call to itself stands out. */
const LOOP = 24;

/** Along the direction of the calls, and across it. */
type Place = [along: number, across: number];

export function layOut(boxes: Size[], links: Link[], isDownward: boolean): Layout {
  const graph = new graphlib.Graph({ multigraph: true });
  graph.setGraph({
    rankdir: isDownward ? "TB" : "LR",
    nodesep: 10,
    edgesep: 8,
    ranksep: isDownward ? 44 : 60,
    marginx: 12,
    marginy: 12,
  });
  const breadth = ({ width, height }: Size) => (isDownward ? width : height);
  boxes.forEach(({ width, height }, box) => {
    // A call to itself is a loop at one side of a box, with its label beyond.
    const loops = links.filter(({ from, to }) => from === box && to === box);
    const room = 2 * Math.max(0, ...loops.map(({ label }) => LOOP + CLEARANCE + breadth(label)));
    graph.setNode(String(box), isDownward ? { width: width + room, height } : { width, height: height + room });
  });
  links.forEach(({ from, to, label: { width, height } }, link) => {
    if (from === to) return;
    // The line takes the middle of this room, and the label one side of it.
    const room = isDownward
      ? { width: width && 2 * (width + CLEARANCE), height }
      : { width, height: height && 2 * (height + CLEARANCE) };
    graph.setEdge(String(from), String(to), { ...room, labelpos: "c" }, String(link));
  });
  layout(graph);

  const nodes = boxes.map((_, box) => graph.node(String(box)) as Spot & Size);
  const edges = links.map(({ from, to, label }, link): Partial<Spot> & Size & { points?: Spot[] } =>
    from === to ? label : (graph.edge(String(from), String(to), String(link)) as Spot & Size),
  );
  const place = ({ x, y }: Spot): Place => (isDownward ? [y, x] : [x, y]);
  const written = ([along, across]: Place) => (isDownward ? `${across} ${along}` : `${along} ${across}`);
  const depth = ({ width, height }: Size) => (isDownward ? height : width);
  const rankDepths = new Map<number, number>();
  for (const { x, y, ...size } of [...nodes, ...edges]) {
    if (x === undefined || y === undefined) continue;
    const rank = Math.round(place({ x, y })[0]);
    rankDepths.set(rank, Math.max(depth(size), rankDepths.get(rank) ?? 0));
  }
  const halfRank = (along: number) => (rankDepths.get(Math.round(along)) ?? 0) / 2;

  const route = (from: Spot & Size, to: Spot & Size, points: Spot[]) => {
    const stops = [from, ...points.slice(1, -1), to].map(place);
    const [start, end] = [place(from), place(to)];
    const sign = Math.sign(end[0] - start[0]);
    const bends = stops.slice(1).map(([along, across], index) => {
      const [lastAlong, lastAcross] = stops[index] ?? start;
      const leaves = lastAlong + sign * halfRank(lastAlong);
      const enters = along - sign * (halfRank(along) + (index === stops.length - 2 ? CLEARANCE : 0));
      const middle = (leaves + enters) / 2;
      const curve: Place[] = [
        [middle, lastAcross],
        [middle, across],
        [enters, across],
      ];
      return `L${written([leaves, lastAcross])}C${curve.map(written).join(" ")}`;
    });
    const first = written([start[0] + (sign * depth(from)) / 2, start[1]]);
    return `M${first}${bends.join("")}L${written([end[0] - (sign * depth(to)) / 2, end[1]])}`;
  };

  const loop = (centre: Spot, box: Size, label: Size) => {
    const [along, middle] = place(centre);
    const side = middle + breadth(box) / 2;
    const turn = [-1, 1].map((sign) => written([along + sign * LOOP, side + 1.3 * LOOP]));
    const beyond = side + LOOP + CLEARANCE + breadth(label) / 2;
    return {
      path: `M${written([along - LOOP / 2, side])}C${turn.join(" ")} ${written([along + LOOP / 2, side])}`,
      label: isDownward ? { x: beyond, y: along } : { x: along, y: beyond },
    };
  };

  const placed = links.map(({ from, to, label }, link) => {
    const { x = 0, y = 0, points = [] } = edges[link] ?? {};
    const [source, target] = [nodes[from], nodes[to]];
    const box = boxes[from];
    if (from === to && source && box) return loop(source, box, label);
    return {
      path: source && target ? route(source, target, points) : "",
      label: isDownward ? { x: x + CLEARANCE + label.width / 2, y } : { x, y: y - CLEARANCE - label.height / 2 },
    };
  });
  const { width = 0, height = 0 } = graph.graph() as Partial<Size>;
  return { width, height, boxes: nodes, links: placed };
}
