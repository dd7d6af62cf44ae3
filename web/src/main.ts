// Starts the page, and shows the view of its address.

import { currentAddress } from "./base/address";
import { find, notify } from "./base/dom";
import { refusalOf } from "./base/engine";
import { fromFragment, toFragment } from "./base/link";
import { sentence } from "./base/words";
import { Session } from "./model/session";
import { type Draft, Shelf, hasSources, plainDraft } from "./model/shelf";
import { startWorkbench } from "./model/workbench";
import "./style.css";
import { startCalculators } from "./views/calculators";
import { FilesView } from "./views/files";
import { MODELS, startGallery } from "./views/gallery";
import { showMine } from "./views/mine";
import { startNumbers } from "./views/start";

/** What an entry in the browser's history has beside its address. */
interface Entry {
  /** The name of the visitor's own model that was open. */
  own?: string;
}

const EXAMPLE = "checkout";

/** Counts the visitor's moves to other addresses, so that nothing late is written over one. */
let navigations = 0;
const shelf = new Shelf(() => showMine(shelf, session, openOwn));
const session = new Session(shelf);
const files = new FilesView(openNew);
const VIEWS: Record<string, () => unknown> = {
  start: startNumbers(openNew),
  files: () => files.show(),
  calc: startCalculators(),
  gallery: () => {},
  mine: () => showMine(shelf, session, openOwn),
};

function showView(view: string): void {
  for (const link of document.querySelectorAll<HTMLAnchorElement>("nav a")) {
    const isShown = link.hash === `#${view}`;
    find(`${link.hash}-view`).hidden = !isShown;
    link.ariaCurrent = isShown ? "page" : null;
  }
}

/** One that is open already keeps its verdict and its Undo. */
function showModel(draft: Draft): void {
  showView("model");
  if (draft !== session.draft) session.open(draft);
  if (session.isOwn) void keepInAddress();
}

/** A model from the gallery or from a link, which is not the visitor's until it is changed. */
function showOthers(name: string, text: string): void {
  const isOpen = !session.isOwn && session.draft.name === name && session.draft.text === text;
  showModel(isOpen ? session.draft : plainDraft(name, text));
}

function openOwn(draft: Draft): void {
  history.pushState({ own: draft.name } satisfies Entry, "", "#model");
  scrollTo(0, 0);
  showModel(draft);
}

/** It goes on the shelf, under a name of its own unless it is there already. */
function openNew(draft: Draft): void {
  const same = shelf.all().find((kept) => kept.text === draft.text && !hasSources(kept) && !hasSources(draft));
  const named = same ?? { ...draft, name: shelf.unusedName(draft.name) };
  shelf.keep(named);
  openOwn(named);
}

/** The address is a link to the model, unless that would not open without its files. */
async function keepInAddress(): Promise<void> {
  const { draft } = session;
  const entry = navigations;
  const fragment = hasSources(draft) ? "#model" : await toFragment(draft.text);
  if (draft !== session.draft || entry !== navigations || find("#model-view").hidden) return;
  history.replaceState({ own: draft.name } satisfies Entry, "", fragment);
}

async function showModelOfAddress(item: string): Promise<void> {
  const { hash } = location;
  const own = shelf.named((history.state as Entry | null)?.own ?? "");
  if (own) return showModel(own);
  const shipped = MODELS.get(item);
  if (shipped) return showOthers(item, shipped);
  const linked = await fromFragment(hash).catch((error: Error) => notify(error.message));
  if (hash !== location.hash) return;
  if (linked !== undefined) return showOthers("shared model", linked);
  // The tab of the model that is open. On a first visit there is none.
  if (session.draft.text && hash) return showModel(session.draft);
  showOthers(EXAMPLE, MODELS.get(EXAMPLE) ?? "");
}

async function route(): Promise<void> {
  const { view, item } = currentAddress();
  navigations++;
  const show = Object.hasOwn(VIEWS, view) && !(view === "gallery" && item) ? VIEWS[view] : undefined;
  notify();
  if (show) showView(view);
  try {
    await (show ? show() : showModelOfAddress(view === "gallery" ? item : ""));
  } catch (error) {
    notify(sentence(refusalOf(error)?.message ?? ""));
  }
}

startWorkbench(session);
startGallery();
session.on("changed", () => session.isOwn && void keepInAddress());
await shelf.load();
addEventListener("popstate", () => void route());
find("#gallery-view").addEventListener("click", ({ target }) => target instanceof HTMLAnchorElement && scrollTo(0, 0));
await route();
