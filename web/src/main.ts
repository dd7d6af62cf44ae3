// Starts the page, and switches between its views.

import { startCalculators } from "./calculators";
import { find, notify } from "./dom";
import { Lane, guarded, showProgress } from "./engine";
import { type Picked, dropped, take } from "./files";
import { MODELS, fillGallery } from "./gallery";
import { fromFragment } from "./link";
import { type Draft, Store } from "./store";
import "./style.css";
import { Workbench } from "./workbench";

const store = new Store();
const workbench = new Workbench(store);
const openCalculator = startCalculators();
const tabs = [...document.querySelectorAll<HTMLElement>("nav button")];

function show(view: string): void {
  for (const tab of tabs) {
    find(`#${tab.dataset["view"]}`).hidden = tab.dataset["view"] !== view;
    tab.ariaCurrent = tab.dataset["view"] === view ? "page" : null;
  }
  sessionStorage.setItem("view", view);
  notify();
  if (view === "calculators") void guarded(openCalculator);
}

function open(draft: Draft): void {
  show("model");
  scrollTo(0, 0);
  tabs[0]?.focus();
  void workbench.open(draft);
}

/** A link's model takes the place of the last one, which Undo brings back. */
async function followLink(): Promise<void> {
  const model = location.hash === store.fragment ? undefined : await fromFragment(location.hash);
  if (model !== undefined) open({ model, sources: {} });
}

let picked: Picked = [];
/** The load that was typed when those files were last read. */
let readAt = "";
const load = find<HTMLInputElement>("#load");
function read(files: Promise<Picked> | Picked): void {
  void guarded(async () => {
    picked = await files;
    readAt = load.value;
    if (picked.length === 0) return;
    show("files");
    find("#result").replaceChildren();
    await take(picked, open);
  });
}

for (const tab of tabs) tab.addEventListener("click", () => show(tab.dataset["view"] ?? "model"));
fillGallery((model) => open({ model, sources: {} }));
showProgress(() => workbench.cancelled());

const numbers = new Lane();
find<HTMLFormElement>("#start form").addEventListener("submit", (event) => {
  event.preventDefault();
  const flags = [...new FormData(find<HTMLFormElement>("#start form"))].map(
    ([name, value]) => `--${name}=${String(value).trim()}`,
  );
  void guarded(async () =>
    open({
      model: (await numbers.run("Writing", { args: ["init", ...flags, "--output=-"], files: {} })).out,
      sources: {},
    }),
  );
});

for (const input of [find<HTMLInputElement>("#pick"), find<HTMLInputElement>("#folder")]) {
  input.addEventListener("change", () => {
    read([...(input.files ?? [])].map((file) => [file.webkitRelativePath || file.name, file]));
    // So that the same files can be picked again once they are corrected.
    input.value = "";
  });
}
// It also changes when it loses the focus, to a click on the result for that very load.
load.addEventListener("change", () => load.value !== readAt && read(picked));
find("#files form").addEventListener("submit", (event) => event.preventDefault());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener(
  "drop",
  (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    read(dropped(event.dataTransfer));
  },
  { capture: true },
);
addEventListener("hashchange", () => void guarded(followLink));

show(sessionStorage.getItem("view") ?? "model");
const first = store.now;
await guarded(followLink);
if (store.now === first)
  void workbench.open(first.model ? first : { model: MODELS.get("checkout") ?? "", sources: {} });
