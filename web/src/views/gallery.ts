// The shipped models, each with the start of its own first comment, and a plot of its first scenario.

import { scaleLinear } from "d3-scale";
import { type Series, highest, paths } from "../base/chart";
import { find, html, svg } from "../base/dom";
import { Lane } from "../base/engine";
import type { Played } from "../base/protocol";
import { capitalised } from "../base/words";

const FILES = import.meta.glob<string>("../../../models/*.ron", { query: "?raw", import: "default", eager: true });
const FIXED = "-fixed";
const PLOT = { width: 300, height: 64 };
/** Those whose file's name does not name the failure. */
const TITLES: Record<string, string> = {
  checkout: "Retries at two layers",
  shop: "A shop with two weak points",
  "gc-spiral": "Garbage collection spiral",
  "ttl-herd": "Keys that expire together",
  "night-incident": "A failover at night",
  "liveness-probe": "Restarts by a liveness probe",
  "shared-machine": "Neighbours on one machine",
};
/** The best ones to start with. The others follow by name. */
const FIRST = ["checkout", "retry-storm", "shop", "cold-cache", "liveness-probe", "gc-spiral"];

export const MODELS = new Map(Object.entries(FILES).map(([path, text]) => [path.replace(/^.*\/|\.ron$/g, ""), text]));

function firstSentence(text: string): string {
  const comment = /^(?:\/\/ .*\n)+/.exec(text)?.[0] ?? "";
  return (
    comment
      .replaceAll("//", "")
      .replaceAll("`", "")
      .split(/(?<=\.)\s/)[0] ?? ""
  );
}

function plot(broken: Played, fixed?: Played): SVGElement {
  const seriesOf = ({ frames }: Played, ink: Series["ink"]): Series => ({
    label: "",
    ink,
    isFilled: ink === "bad",
    points: frames.map((frame) => [frame.time, frame.succeeded]),
  });
  const series = [...(fixed ? [seriesOf(fixed, "good")] : []), seriesOf(broken, "bad")];
  const x = scaleLinear([0, broken.frames.at(-1)?.time ?? 1], [0, PLOT.width]);
  const y = scaleLinear([0, highest(series) || 1], [PLOT.height - 2, 4]);
  const bands = broken.causes.map(({ start, end }) =>
    svg("rect", { class: "band", x: x(start), width: Math.max(x(end) - x(start), 2), height: PLOT.height }),
  );
  const size = { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, preserveAspectRatio: "none" };
  return svg("svg", size, ...bands, ...series.flatMap((each) => paths(each, x, y)));
}

function card(name: string): HTMLElement {
  const title = TITLES[name] ?? capitalised(name.replaceAll("-", " "));
  const fixed = html(
    "a",
    { href: `#gallery/${name}${FIXED}`, class: "fixed", "aria-label": `${title}, fixed` },
    "See it fixed",
  );
  return html(
    "li",
    { class: "card", "data-name": name },
    html("h3", {}, html("a", { href: `#gallery/${name}` }, title)),
    html("div", { class: "chart spark", "aria-hidden": "true" }),
    html("p", {}, firstSentence(MODELS.get(name) ?? "")),
    ...(MODELS.has(name + FIXED) ? [fixed] : []),
  );
}

/** A plot is simulated when its card comes into view, so it is never out of date. */
export function startGallery(): void {
  const lane = new Lane();
  const inView = new Set<HTMLElement>();
  let isPlotting = false;
  const play = (text: string) =>
    lane.run("play", { file: "model.ron", scenario: "first", sheds: [], fix: null }, { "model.ron": text });

  const plotNext = async (): Promise<void> => {
    const [next] = inView;
    isPlotting = next !== undefined;
    if (!next) return;
    const name = next.dataset["name"] ?? "";
    const fixed = MODELS.get(name + FIXED);
    observer.unobserve(next);
    inView.delete(next);
    try {
      const picture = plot(await play(MODELS.get(name) ?? ""), fixed ? await play(fixed) : undefined);
      next.querySelector(".spark")?.replaceChildren(picture);
    } catch {
      // The card is of use without its plot.
    }
    await plotNext();
  };
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) inView.add(target as HTMLElement);
      else inView.delete(target as HTMLElement);
    }
    if (!isPlotting) void plotNext();
  });

  const cards = [...new Set([...FIRST, ...MODELS.keys()])].filter((name) => !name.endsWith(FIXED)).map(card);
  find("#gallery-view ul").append(...cards);
  for (const each of cards) observer.observe(each);
}
