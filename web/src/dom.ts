// Elements are only ever built from nodes and strings, so that no name from a model or a link can become markup.

type Attributes = Record<string, string | number>;
type Child = Node | string;

function filled<T extends Element>(element: T, attributes: Attributes, children: Child[]): T {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

export function html<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(text: string, act: () => unknown): HTMLButtonElement {
  const element = html("button", { type: "button" }, text);
  element.addEventListener("click", act);
  return element;
}

export function find<T extends HTMLElement = HTMLElement>(selector: string): T {
  const element = document.querySelector<T>(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return element;
}

export function notify(text = ""): void {
  const notice = find("#notice");
  notice.textContent = text;
  notice.hidden = !text;
  if (text) notice.scrollIntoView({ block: "nearest" });
}

/** What a command printed: its first paragraph is the answer. */
export function printed(text: string): Node[] {
  const [answer = "", ...rest] = text.trim().split("\n\n");
  return [html("p", { class: "answer" }, answer), html("pre", { tabindex: 0 }, rest.join("\n\n"))];
}

export function download(name: string, content: BlobPart): void {
  const link = html("a", { download: name, href: URL.createObjectURL(new Blob([content])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}

export function perSecond(rate: number | null): string {
  return rate === null ? "any load" : `${Number(rate.toPrecision(3)).toLocaleString("en")}/s`;
}
