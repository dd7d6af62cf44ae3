// The shipped models, each with the start of its own first comment.

import { button, find, html } from "./dom";

const FILES = import.meta.glob<string>("../../models/*.ron", { query: "?raw", import: "default", eager: true });

export const MODELS = new Map(Object.entries(FILES).map(([path, text]) => [path.replace(/^.*\/|\.ron$/g, ""), text]));

export function fillGallery(open: (model: string) => void): void {
  const item = ([name, text]: [string, string]) => {
    const about = (/^(?:\/\/ .*\n)+/.exec(text)?.[0] ?? "").replaceAll("//", "").split(/(?<=\.)\s/)[0] ?? "";
    const fixed = MODELS.get(`${name}-fixed`);
    const safe = fixed ? [" ", button("fixed", () => open(fixed))] : [];
    safe.forEach((link) => typeof link !== "string" && (link.ariaLabel = `${name}-fixed`));
    return html(
      "li",
      {},
      button(name, () => open(text)),
      ...safe,
      html("p", {}, about),
    );
  };
  find("#gallery ul").append(...[...MODELS].filter(([name]) => !name.endsWith("-fixed")).map(item));
}
