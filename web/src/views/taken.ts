// What was made of the visitor's files: a list of them, a model, and a diagnosis.

import { Chart, type Ink, type Series, highest } from "../base/chart";
import { button, html, prose, titledList } from "../base/dom";
import type { Diagnosed, Imported, Offered, Refusal, Taken } from "../base/protocol";
import { explained, perSecond } from "../base/words";
import { topOf } from "./picked";

const PLOT_HEIGHT = 140;
const MOST_LISTED = 200;
const INKS: Record<string, Ink> = { requests: "plain", attempts: "bad", completed: "cause", succeeded: "good" };

type Open = (model: Offered) => void;

const answer = (text: string, tone: string) => html("p", { class: "answer", "data-tone": tone }, ...prose(text));
const opener = (text: string, act: () => void) => html("p", {}, button(text, act, { class: "main" }));

export const refused = (refusal: Refusal): HTMLElement => answer(explained(refusal), "unsure");

/** An entry for each file or folder that was given. */
export function inventory(
  paths: string[],
  roles: Taken["roles"] | undefined,
  remove: (top: string) => void,
): HTMLElement[] {
  const roleOf = (path: string) => html("small", {}, roles ? (roles[path] ?? "not used") : "");
  return [...Map.groupBy(paths, topOf)].map(([top, inside]) => {
    const used = inside.filter((path) => roles?.[path]);
    const lines = used
      .slice(0, MOST_LISTED)
      .map((path) => html("li", {}, path.slice(top.length + 1), " ", roleOf(path)));
    const [only] = inside;
    const what =
      only && inside.length === 1
        ? html("span", {}, only, " ", roleOf(only))
        : html(
            "details",
            {},
            html("summary", {}, `${top}/ `, html("small", {}, `${used.length} of ${inside.length} files used`)),
            html("ul", {}, ...lines),
          );
    return html(
      "li",
      {},
      what,
      button("Remove", () => remove(top), { class: "quiet", "aria-label": `Remove ${top}` }),
    );
  });
}

export function models(offered: Offered[], open: Open): HTMLElement[] {
  const buttons = offered.map((model) => button(`Open ${model.file}`, () => open(model)));
  return [answer("There is a model among these files.", "plain"), html("p", { class: "tools" }, ...buttons)];
}

export function imported({ summary, policies, found, model }: Imported, open: Open): Node[] {
  const { load_per_s: load, load_is_guessed: isGuessed } = found;
  const guess = isGuessed ? " That is a guess, since traces may be a sample. Type in the real load." : "";
  return [
    answer(summary, "plain"),
    ...(load === null ? [] : [html("p", {}, `Requests come from outside at ${perSecond(load)}.${guess}`)]),
    opener("Check this model", () => open(model)),
    ...titledList("Policies", policies),
    ...titledList("Warnings", found.warnings),
    ...titledList(
      "Matched nothing",
      found.unmatched.map(({ kind, name }) => `The ${kind} ${name}`),
    ),
    ...titledList("Joined", found.matches),
  ];
}

function rates({ curves, span }: Diagnosed): HTMLElement {
  const place = html("div");
  const series: Series[] = Object.entries(INKS)
    .map(([label, ink]): Series => {
      const values = curves[label] ?? [];
      return { label, ink, points: values.map((rate, step) => [step / (values.length - 1), rate]) };
    })
    .filter(({ points }) => points.length > 1 && points.some(([, rate]) => rate !== null));
  if (series.length === 0) return place;
  new Chart(place, PLOT_HEIGHT).show({
    x: { label: span.join(" to "), unit: "share", max: 1, hasNoTicks: true },
    y: { label: "Per second:", unit: "per_second", max: highest(series) },
    series,
    marks: [],
  });
  return place;
}

export function diagnosed(diagnosis: Diagnosed, open: Open): Node[] {
  const { found, model } = diagnosis;
  return [
    answer(found.summary, found.state === "healthy" ? "good" : found.state === "unknown" ? "unsure" : "bad"),
    rates(diagnosis),
    ...titledList("What to do", found.advice),
    ...titledList("What will not help", found.will_not_help),
    ...titledList("What it sees", found.evidence),
    ...titledList("Warnings", found.warnings),
    ...(model ? [opener("Open a model of this incident", () => open(model))] : []),
  ];
}
