// A form of text fields that marks the one at fault.

import { html, prose } from "./dom";
import type { Field, Form, Refusal, Values } from "./protocol";
import { sentence } from "./words";

type Control = HTMLInputElement | HTMLSelectElement;

const controlsOf = (form: HTMLElement) => [...form.querySelectorAll<Control>("input[name], select[name]")];

export function labelled(label: string, control: Control, note = ""): HTMLElement {
  const title = html("span", {}, label, ...(note ? [" ", html("small", {}, note)] : []));
  return html("label", { class: "field" }, title, control);
}

export function textBox(name: string, value: string, placeholder = ""): HTMLInputElement {
  return html("input", { name, value, placeholder, autocapitalize: "off", autocomplete: "off", spellcheck: "false" });
}

/** With `values` or, if none have been typed, with its example. */
export function fieldsOf({ fields, choose }: Form, values: Values): HTMLElement[] {
  const hasValues = Object.keys(values).length > 0;
  const field = ({ name, label, example, usual, need }: Field) => {
    const box = textBox(name, hasValues ? (values[name] ?? "") : example, usual ?? "");
    return labelled(label, box, need === "optional" ? "optional" : "");
  };
  const needing = (need: Field["need"]) => fields.filter((each) => each.need === need).map(field);
  const title = html("legend", {}, `Fill in ${choose === 1 ? "one" : "two"} of these`);
  const choice = choose > 0 ? [html("fieldset", {}, title, ...needing("choice"))] : [];
  return [...needing("required"), ...choice, ...needing("optional")];
}

/** Blank fields too, so that an address tells them from those that were never touched. */
export function typedIn(form: HTMLElement): Values {
  return Object.fromEntries(controlsOf(form).map(({ name, value }) => [name, value]));
}

export function filledIn(form: HTMLElement): Values {
  const trimmed = controlsOf(form).map(({ name, value }) => [name, value.trim()]);
  return Object.fromEntries(trimmed.filter(([, value]) => value));
}

/** Clears any earlier mark. Returns whether the refusal is about a field of this form. */
export function mark(form: HTMLElement, refusal?: Refusal): boolean {
  form.querySelector(".mistake")?.remove();
  const controls = controlsOf(form);
  const atFault = controls.filter(({ name }) => refusal?.fields?.includes(name));
  for (const control of controls) control.ariaInvalid = atFault.includes(control) ? "true" : null;
  const message = html("p", { class: "mistake", role: "alert" }, ...prose(sentence(refusal?.message ?? "")));
  atFault.at(-1)?.closest(".field")?.after(message);
  return atFault.length > 0;
}
