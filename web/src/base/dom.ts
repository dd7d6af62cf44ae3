// Elements are only ever built from nodes and strings, so that no name from a model or a link can become markup.

type Attributes = Record<string, string | number>;
export type Child = Node | string;

function filled<T extends Element>(element: T, attributes: Attributes, children: Child[]): T {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(text: string, act: () => unknown, attributes: Attributes = {}): HTMLButtonElement {
  const element = html("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", act);
  return element;
}

export function find<T extends HTMLElement = HTMLElement>(selector: string): T {
  const element = document.querySelector<T>(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return element;
}

export function onClick(selector: string, act: () => unknown): void {
  find(selector).addEventListener("click", act);
}

/** Says something at the top of the page, or takes that away. */
export function notify(...content: Child[]): void {
  const notice = find("#notice");
  notice.replaceChildren(...content);
  notice.hidden = content.length === 0;
  if (content.length > 0) notice.scrollIntoView({ block: "nearest" });
}

/** The program puts the names of settings between backticks. */
export function prose(text: string): Child[] {
  return text.split("`").map((piece, place) => (place % 2 ? html("code", {}, piece) : piece));
}

/** Nothing if there are no lines. */
export function titledList(title: string, lines: string[]): Node[] {
  if (lines.length === 0) return [];
  return [html("h3", {}, title), html("ul", {}, ...lines.map((line) => html("li", {}, ...prose(line))))];
}

export function download(name: string, content: string): void {
  const KEPT_MS = 10_000;
  const link = html("a", { download: name, href: URL.createObjectURL(new Blob([content])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEPT_MS);
}

const ruler = document.createElement("canvas").getContext("2d");

/** In pixels, in the page's font. */
export function textWidth(text: string, size: number): number {
  if (!ruler) return text.length * size;
  ruler.font = `600 ${size}px ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler.measureText(text).width);
}
