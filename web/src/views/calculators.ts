// One-line questions, answered as they are typed.

import { currentAddress, keepInAddress } from "../base/address";
import { Chart, type Series, highest } from "../base/chart";
import { find, html } from "../base/dom";
import { Lane, refusalOf } from "../base/engine";
import { fieldsOf, filledIn, mark, typedIn } from "../base/form";
import type { Block, Calculated, Values } from "../base/protocol";
import { capitalised, quantity, sentence } from "../base/words";
import { forms } from "./forms";

const PLOT_HEIGHT = 200;

function table({ rows: [headings = [], ...rows], is_numeric }: NonNullable<Block["table"]>): HTMLElement {
  const row = (tag: "th" | "td", cells: string[]) =>
    html("tr", {}, ...cells.map((cell, column) => html(tag, { class: is_numeric[column] ? "number" : "" }, cell)));
  const whole = html("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells)));
  return html("div", { class: "scrolls", tabindex: 0 }, whole);
}

function laidOut(block: Block): HTMLElement {
  if (block.table) return table(block.table);
  if (block.heading) return html("h3", {}, block.heading);
  if (block.fields)
    return html("dl", {}, ...block.fields.flatMap(([label, value]) => [html("dt", {}, label), html("dd", {}, value)]));
  return html("p", {}, block.paragraph ?? "");
}

function showCurve(chart: Chart, curve: Calculated["curve"]): void {
  if (!curve) return chart.show();
  const { x, y, points, here } = curve;
  const series: Series[] = [{ label: y.label, ink: "good", points }];
  chart.show({
    x: { ...x, min: points[0]?.[0] ?? 0, max: points.at(-1)?.[0] ?? 1 },
    y: { ...y, label: capitalised(y.label), max: highest(series) },
    series,
    marks: here === null ? [] : [{ label: `yours: ${quantity(here, x.unit)}`, ink: "plain", at: here }],
    labelRows: 1,
  });
}

/** Returns what shows the calculator of the present address. */
export function startCalculators(): () => Promise<void> {
  const lane = new Lane();
  const list = find<HTMLSelectElement>("#question");
  const form = find<HTMLFormElement>("#calc-view form");
  const chart = new Chart(find("#calc-curve"), PLOT_HEIGHT);
  /** What was last typed into each, for a visitor who comes back to it. */
  const typed = new Map<string, Values>();

  const say = (text: string, tone: string) => {
    find("#answer").textContent = text;
    find("#answer").dataset["tone"] = tone;
  };
  const answer = async () => {
    try {
      const { is_no, blocks, curve } = await lane.run("calculate", { name: form.name, values: filledIn(form) });
      const [first, ...rest] = blocks;
      mark(form);
      say(first?.paragraph ?? "", is_no ? "bad" : "plain");
      find("#figures").replaceChildren(...rest.map(laidOut));
      find("#details").hidden = rest.length === 0 && !curve;
      showCurve(chart, curve);
    } catch (error) {
      const refusal = refusalOf(error);
      if (!refusal) return;
      say(mark(form, refusal) ? "There is no answer yet: see what is marked." : sentence(refusal.message), "unsure");
      find("#details").hidden = true;
    }
  };
  list.addEventListener("change", () => (location.hash = `calc/${list.value}`));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    typed.set(form.name, typedIn(form));
    keepInAddress(`calc/${form.name}`, typedIn(form));
    void answer();
  });

  return async () => {
    const { calculators } = await forms();
    const { view, item, values } = currentAddress();
    const chosen = calculators.find(({ name }) => name === (item || form.name)) ?? calculators[0];
    if (view !== "calc" || !chosen) return;
    const shown = Object.keys(values).length > 0 ? values : (typed.get(chosen.name) ?? {});
    list.replaceChildren(...calculators.map(({ name, title }) => html("option", { value: name }, title)));
    list.value = chosen.name;
    find("#about").textContent = sentence(chosen.about);
    form.name = chosen.name;
    form.replaceChildren(...fieldsOf(chosen, shown));
    history.replaceState(null, "", `#calc/${chosen.name}`);
    if (Object.keys(shown).length > 0) keepInAddress(`calc/${form.name}`, shown);
    say("…", "unsure");
    await answer();
  };
}
