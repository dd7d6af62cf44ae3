// A form for each `tipover calc` question, made from its own help so that the two cannot differ.

import { find, html, printed } from "./dom";
import { Lane, Refused, guarded } from "./engine";

const TITLES: Record<string, string> = {
  pool: "What timeout does my pool allow?",
  hysteresis: "What load gets me out? (exit load)",
  drain: "How long does a backlog take to drain?",
  headroom: "Do I have N+1 headroom?",
  retries: "How deep can retries go?",
  little: "Rate, latency and requests in flight",
  latency: "Latency against load",
  limits: "Do all limits fit the dependency?",
  cache: "The load behind a cold cache",
  breaker: "Does my breaker open by chance?",
  "blast-radius": "Cells and shuffle shards",
  "black-hole": "A node that fails fast",
  "slow-node": "One slow node",
  deadline: "Does the work fit the deadline?",
  availability: "The availability of several nodes",
  slo: "The downtime that an objective allows",
  equilibria: "Your own amplification formula",
};

const lane = new Lane();
const calc = async (...args: string[]) => (await lane.run("Calculating", { args: ["calc", ...args], files: {} })).out;

function fields(help: string): Node[] {
  const example =
    help
      .slice(help.search(/^Examples?:/m))
      .replace(/\\\n/g, " ")
      .split("\n")[1] ?? "";
  const given = new Map(
    [...example.matchAll(/--([\w-]+) +(?:'([^']*)'|(\S+))/g)].map(([, name, quoted, plain]) => [name, quoted ?? plain]),
  );
  const options = [...help.matchAll(/^ {6}--([\w-]+)( <.+>)?\n((?: {10}.*\n)+)/gm)].filter(
    ([, name]) => name !== "format",
  );
  return options.map(([, name = "", takesValue, about = ""]) => {
    const [, words = "", usual = ""] = /^(.*?)(?:\[default: (.*?)\].*)?$/.exec(about.replace(/\s+/g, " ")) ?? [];
    const attributes: Record<string, string> = takesValue
      ? { value: given.get(name) ?? "", placeholder: usual, autocapitalize: "off", spellcheck: "false" }
      : { type: "checkbox", value: "" };
    return html("label", {}, words.trim(), html("input", { name, ...attributes }));
  });
}

export function startCalculators(): () => Promise<void> {
  const question = find<HTMLSelectElement>("#question");
  const form = find<HTMLFormElement>("#calculators form");
  question.append(...Object.entries(TITLES).map(([value, title]) => html("option", { value }, title)));
  const saved = () => `calculator ${question.value}`;
  const inputs = () => [...form.querySelectorAll("input")];
  const answer = async () => {
    const flag = ({ name, value, type, checked }: HTMLInputElement) =>
      type === "checkbox" ? checked && `--${name}` : value.trim() && `--${name}=${value.trim()}`;
    try {
      find("#answer").replaceChildren(
        ...printed(await calc(question.value, ...inputs().flatMap((input) => flag(input) || []))),
      );
    } catch (error) {
      if (error instanceof Refused)
        find("#answer").replaceChildren(
          ...printed(error.message.includes("required arguments") ? "Fill in more of the fields." : error.message),
        );
    }
  };
  const open = async () => {
    const help = await calc(question.value, "--help");
    find("#about").textContent = `${help.split("\n\n")[0]}.`;
    form.replaceChildren(...fields(help));
    const typed = JSON.parse(sessionStorage.getItem(saved()) ?? "[]") as string[];
    inputs().forEach((input, place) => (input.value = typed[place] ?? input.value));
    sessionStorage.setItem("question", question.value);
    await answer();
  };
  question.value = sessionStorage.getItem("question") ?? question.value;
  question.addEventListener("change", () => void guarded(open));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    sessionStorage.setItem(saved(), JSON.stringify(inputs().map((input) => input.value)));
    void answer();
  });
  return open;
}
