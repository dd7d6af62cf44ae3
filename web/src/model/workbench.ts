// Puts the parts of the model's view together. Each follows the session and the judge by itself.

import { find, onClick } from "../base/dom";
import { Task } from "../base/task";
import { Controls } from "./controls";
import { startEditor } from "./editor";
import { Fixes } from "./fixes";
import { Graph } from "./graph";
import { startGuesses } from "./guesses";
import { Judge } from "./judge";
import { Player } from "./player";
import type { Session } from "./session";
import { startSharing } from "./sharing";
import { startVerdict } from "./verdict";

function startGraph(session: Session, judge: Judge): Graph {
  const graph = new Graph(find("#graph"), (path) => controls.choose(path));
  const controls = new Controls(session, (path) => {
    graph.choose(path);
    graph.reveal("chosen");
  });
  let hasShownTheWeakPoint = false;
  session.on("opened", () => {
    hasShownTheWeakPoint = false;
    graph.mark(undefined);
    graph.choose("");
    graph.draw(undefined);
  });
  session.on("read", () => graph.draw(session.outline));
  judge.onNews(() => {
    if (judge.finding || judge.isPreviewed) graph.mark(judge.finding);
    if (hasShownTheWeakPoint || !judge.finding?.weakPoints.length) return;
    graph.reveal("weak");
    hasShownTheWeakPoint = true;
  });
  return graph;
}

function startUndo(session: Session): void {
  onClick("#undo", () => session.undo());
  onClick("#redo", () => session.redo());
  session.on("changed", () => {
    find("#name").textContent = session.draft.name;
    find<HTMLButtonElement>("#undo").disabled = !session.canUndo;
    find<HTMLButtonElement>("#redo").disabled = !session.canRedo;
  });
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const isInATextBox = event.target instanceof HTMLInputElement && event.target.type === "text";
    if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || isInATextBox || find("#model-view").hidden)
      return;
    event.preventDefault();
    if (key === "y" || event.shiftKey) session.redo();
    else session.undo();
  });
}

export function startWorkbench(session: Session): void {
  const judge: Judge = new Judge(session, new Task(find("#checking"), () => judge.fail("the check was cancelled")));
  const player = new Player(session, judge, startGraph(session, judge));
  new Fixes(session, player).start();
  startVerdict(session, judge);
  startGuesses(session, judge);
  startEditor(session);
  startSharing(session);
  startUndo(session);
}
