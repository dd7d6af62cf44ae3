// The services, clients and calls of a model, each with the values that can be moved.

import { type Call, type Model, segment } from "./results";

export interface Knob {
  label: string;
  path: string;
  /** As a setting has it, and where its slider starts if that is no number. */
  value: string;
  start: string;
}

export interface Part {
  path: string;
  label: string;
  knobs: Knob[];
  /** A box in the graph, or the paths of the two that a call joins. */
  box?: { name: string; isClient: boolean };
  ends?: [string, string];
  note?: string;
}

const knob = (label: string, path: string, value: unknown, start: string): Knob => ({
  label,
  path,
  value: String(value ?? "none"),
  start,
});

function ofCall(path: string, from: string, caller: string, call: Call): Part {
  const { timeout, retry } = call;
  const knobs = [
    knob("Timeout", `${path}.timeout`, timeout, "1s"),
    knob("Attempts", `${path}.retry.attempts`, retry?.attempts ?? 1, "3"),
  ];
  if (retry && (!retry.budget || retry.budget.Ratio))
    knobs.push(knob("Retry budget", `${path}.retry.budget.ratio`, retry.budget?.Ratio?.ratio, "10%"));
  const note = [timeout, retry && retry.attempts !== 1 && `×${retry.attempts}`].filter(Boolean).join(" ");
  return {
    path,
    label: `${caller} → ${call.name ?? call.to}`,
    knobs,
    ends: [from, `services.${segment(call.to)}`],
    note,
  };
}

export function partsOf(model: Model): Part[] {
  const clients = Object.entries(model.clients).flatMap(([name, { load, call }]) => {
    const path = `clients.${segment(name)}`;
    const itsCall = ofCall(`${path}.call`, path, name, call);
    const rate = load.Poisson ?? load.Paced;
    const knobs = [...(rate ? [knob("Load", `${path}.load`, rate, rate)] : []), ...itsCall.knobs];
    return [{ path, label: `${name} (client)`, knobs, box: { name, isClient: true } }, itsCall];
  });
  const services = Object.entries(model.services).flatMap(([name, { workers, instances, queue, calls = [] }]) => {
    const path = `services.${segment(name)}`;
    const knobs = [
      knob("Workers", `${path}.workers`, workers, "10"),
      knob("Instances", `${path}.instances`, instances ?? 1, "1"),
      knob("Queue limit", `${path}.queue.limit`, queue?.limit, "500"),
    ];
    return [
      { path, label: name, knobs, box: { name, isClient: false } },
      ...calls.map((call) => ofCall(`${path}.calls.${segment(call.name ?? call.to)}`, path, name, call)),
    ];
  });
  return [...clients, ...services];
}
