// A slider and a text box for each value of one part.

import { html } from "./dom";
import type { Knob } from "./parts";

/** A slider goes from a tenth of its value to ten times it, in so many steps each way. */
const STEPS = 40;

/** The value with its unit, that many steps from where it is. One that is `none` moves from `start`. */
function scaled({ value, start }: Knob, step: number): string {
  const [, number = "1", unit = ""] = /^([\d.]+)(.*)$/.exec(Number.parseFloat(value) > 0 ? value : start) ?? [];
  const moved = Number(step === 0 ? number : (Number(number) * 10 ** (step / STEPS)).toPrecision(2));
  const isCount = /^\d+$/.test(start);
  return `${isCount ? Math.max(1, Math.round(moved)) : moved}${unit}`;
}

/** `set` is told whether the value is the first of a movement. */
export function controls(knobs: Knob[], set: (path: string, value: string, isFirst: boolean) => void): Node[] {
  return knobs.map((knob) => {
    const isAttempts = knob.path.endsWith(".attempts");
    const range = isAttempts
      ? { min: 1, max: 10, value: Number(knob.value) || 10 }
      : { min: -STEPS, max: STEPS, value: 0 };
    const slider = html("input", { type: "range", ...range, "aria-label": knob.label, "aria-valuetext": knob.value });
    const box = html("input", { value: knob.value, "aria-label": `${knob.label}, typed`, autocapitalize: "off" });
    let isFirst = true;
    slider.addEventListener("input", () => {
      box.value = isAttempts ? slider.value : scaled(knob, slider.valueAsNumber);
      slider.ariaValueText = box.value;
      set(knob.path, box.value, isFirst);
      isFirst = false;
    });
    slider.addEventListener("change", () => (isFirst = true));
    box.addEventListener("change", () => {
      const value = box.value.trim() || "none";
      knob.value = value;
      slider.ariaValueText = value;
      slider.value = isAttempts ? String(Number(value) || (value === "none" ? 1 : 10)) : "0";
      set(value === "none" ? knob.path.replace(/\.ratio$/, "") : knob.path, value, true);
    });
    return html("div", { class: "row" }, html("span", {}, knob.label), slider, box);
  });
}
