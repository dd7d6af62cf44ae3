// A slider and a text box for each number of the part that is chosen. They show what the model has, or is about to.

import { find, html } from "../base/dom";
import { refusalOf } from "../base/engine";
import { mark } from "../base/form";
import type { Knob, Outline } from "../base/protocol";
import { quantity } from "../base/words";
import type { Session } from "./session";

/** A slider goes from a tenth of a value to ten times it, in so many steps each way. */
const STEPS = 40;
const MOST_ATTEMPTS = 10;
/** Enough to show any value that a person wrote. */
const DIGITS = 10;

interface Part {
  path: string;
  label: string;
  knobs: Knob[];
}

/** A client comes with the numbers of its call. */
function partsOf({ nodes, edges }: Outline): Part[] {
  return nodes.flatMap(({ path, name, service, knobs }) => {
    const calls = edges.filter((edge) => edge.from === path);
    const own = service === null ? [...knobs, ...calls.flatMap((call) => call.knobs)] : knobs;
    return [
      { path, label: service === null ? `${name} (client)` : name, knobs: own },
      ...calls.map((call) => ({ path: call.paths[0], label: call.name, knobs: call.knobs })),
    ];
  });
}

class Control {
  readonly element: HTMLElement;
  private readonly slider: HTMLInputElement;
  private readonly box: HTMLInputElement;
  /** The amount at the middle of the slider. */
  private middle: number;
  private shown = "";

  /** `want` gets a value, and whether that starts a movement. */
  constructor(
    readonly knob: Knob,
    want: (value: string, isFirst: boolean) => void,
  ) {
    const range = knob.unit === "attempts" ? { min: 1, max: MOST_ATTEMPTS } : { min: -STEPS, max: STEPS };
    this.middle = knob.amount || knob.usual || 1;
    this.slider = html("input", { type: "range", ...range, "aria-label": knob.label });
    this.box = html("input", { name: knob.path, "aria-label": `${knob.label}, typed`, autocapitalize: "off" });
    this.element = html("div", { class: "field knob" }, html("span", {}, knob.label), this.box, this.slider);
    let isFirst = true;
    this.slider.addEventListener("input", () => {
      this.showText(quantity(this.amountAt(this.slider.valueAsNumber), knob.unit));
      want(this.shown, isFirst);
      isFirst = false;
    });
    this.slider.addEventListener("change", () => (isFirst = true));
    this.box.addEventListener("change", () => {
      this.showText(this.box.value.trim() || "none");
      want(this.shown, true);
    });
    this.show(knob);
  }

  show({ amount, unit }: Knob): void {
    const text = amount === null ? (unit === "attempts" ? "unlimited" : "none") : quantity(amount, unit, DIGITS);
    if (text !== this.shown) this.showText(text);
    // Several steps may round to one count, and the slider must be able to pass through them.
    if (this.slider.isConnected && amount === this.amountAt(this.slider.valueAsNumber)) return;
    if (unit === "attempts") {
      this.slider.valueAsNumber = amount ?? MOST_ATTEMPTS;
      return;
    }
    if (amount && Math.abs(Math.log10(amount / this.middle)) > 1) this.middle = amount;
    this.slider.valueAsNumber = amount ? Math.round(STEPS * Math.log10(amount / this.middle)) : 0;
  }

  private showText(text: string): void {
    this.shown = text;
    this.box.value = text;
    this.slider.ariaValueText = text;
  }

  private amountAt(step: number): number {
    if (this.knob.unit === "attempts") return step;
    const amount = step === 0 ? this.middle : Number((this.middle * 10 ** (step / STEPS)).toPrecision(2));
    return this.knob.unit === "count" ? Math.max(1, Math.round(amount)) : amount;
  }
}

export class Controls {
  private readonly list = find<HTMLSelectElement>("#part");
  private readonly place = find("#controls");
  private parts: Part[] = [];
  private controls: Control[] = [];
  private chosen = "";
  /** The latest setting of each control that has not been written yet. */
  private readonly wanted = new Map<string, { path: string; value: string }>();
  private isStep = false;
  private isWriting = false;

  constructor(
    private readonly session: Session,
    private readonly onChoose: (path: string) => void,
  ) {
    this.list.addEventListener("change", () => this.choose(this.list.value));
    session.on("opened", () => {
      this.chosen = "";
      this.wanted.clear();
      this.update();
    });
    session.on("read", () => this.update());
  }

  choose(path: string): void {
    this.chosen = path;
    this.update();
    this.onChoose(path);
  }

  private update(): void {
    this.parts = this.session.outline ? partsOf(this.session.outline) : [];
    const part = this.parts.find(({ path }) => path === this.chosen) ?? this.parts[0];
    const knobs = part?.knobs ?? [];
    this.list.replaceChildren(...this.parts.map(({ path, label }) => html("option", { value: path }, label)));
    this.list.value = part?.path ?? "";
    // A control that is in use is not replaced.
    const controlOf = (knob: Knob) =>
      this.controls.find((control) => control.knob.path === knob.path) ??
      new Control(knob, (value, isFirst) => this.want(knob, value, isFirst));
    const before = this.controls;
    this.controls = knobs.map(controlOf);
    for (const control of before) if (!this.controls.includes(control)) control.element.remove();
    for (const control of this.controls) if (!before.includes(control)) this.place.append(control.element);
    for (const { element, knob } of this.controls) {
      element.classList.toggle("guessed", this.session.outline?.guessed.includes(knob.path));
    }
    find("#about-guesses").hidden = !this.place.querySelector(".guessed");
    if (before.every((control) => !this.controls.includes(control))) mark(this.place);
    knobs.forEach((knob, index) => this.wanted.has(knob.path) || this.controls[index]?.show(knob));
  }

  private want(knob: Knob, value: string, isFirst: boolean): void {
    this.wanted.set(knob.path, { path: value === "none" ? (knob.unset_at ?? knob.path) : knob.path, value });
    this.isStep ||= isFirst;
    if (!this.isWriting) void this.write();
  }

  private async write(): Promise<void> {
    const [next] = this.wanted;
    this.isWriting = next !== undefined;
    if (!next) return;
    const [path, setting] = next;
    const { isStep } = this;
    this.wanted.delete(path);
    this.isStep = false;
    try {
      await this.session.answer(setting.path, setting.value, isStep);
      mark(this.place);
    } catch (error) {
      const refusal = refusalOf(error);
      if (refusal) mark(this.place, { message: `not changed: ${refusal.message}`, fields: [path] });
      this.update();
    }
    await this.write();
  }
}
