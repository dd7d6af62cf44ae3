// The calls that carry the load which keeps a system down.

import type { GraphEdge, LoopStep } from "../base/protocol";

function reached(from: string[], next: (path: string) => string[]): Set<string> {
  const found = new Set(from);
  for (const path of found) next(path).forEach((other) => found.add(other));
  return found;
}

/**
 * Those that the loop names, and all that lead on from its steps to a weak point. If nothing leads to one, all calls to
 * it are in the loop. `weak` are the paths of nodes.
 */
export function edgesOfLoop(edges: GraphEdge[], steps: LoopStep[], weak: string[]): Set<GraphEdge> {
  const paths = steps.map((step) => step.path);
  const named = edges.filter((edge) => edge.paths.some((path) => paths.includes(path)));
  const below = reached([...paths, ...named.map((edge) => edge.to)], (path) =>
    edges.filter((edge) => edge.from === path).map((edge) => edge.to),
  );
  const above = reached(weak, (path) => edges.filter((edge) => edge.to === path).map((edge) => edge.from));
  const marked = [...named, ...edges.filter((edge) => below.has(edge.from) && above.has(edge.to))];
  const unreached = weak.filter((path) => marked.every((edge) => edge.to !== path));
  return new Set([...marked, ...edges.filter((edge) => unreached.includes(edge.to))]);
}
