// The model as a link, a file or a report.

import { button, download, find, notify, onClick } from "../base/dom";
import { Lane, refusalOf } from "../base/engine";
import { fitsALink, toFragment } from "../base/link";
import type { Step } from "../base/protocol";
import { Task } from "../base/task";
import { sentence } from "../base/words";
import type { Session } from "./session";
import { type Draft, filesOf, hasSources } from "./shelf";

function tellOf(error: unknown): void {
  const refusal = refusalOf(error);
  if (refusal) notify(sentence(refusal.message));
}

async function copyLink(lane: Lane, draft: Draft): Promise<void> {
  const text = hasSources(draft) ? await lane.run("standalone", { file: draft.file }, filesOf(draft)) : draft.text;
  if (!fitsALink(text)) return notify("This model is over 1 MB, which is too much for a link. Download it instead.");
  const link = new URL(await toFragment(text), location.href).href;
  try {
    await navigator.clipboard.writeText(link);
    notify(
      `The link is copied. It has the model${hasSources(draft) ? " with the values from your files, and not the files" : ""}.`,
    );
  } catch {
    notify(`Copy this link: ${link}`);
  }
}

/** It is about the model as it was asked for, whatever is changed meanwhile. */
async function downloadReport(task: Task, session: Session, draft: Draft, isWhole: boolean): Promise<void> {
  const tell = ({ stage }: Step) => task.tell(`writing the report: ${stage}`);
  const running = task.lane.run("report", { file: draft.file, is_whole: isWhole }, filesOf(draft), tell);
  const { html, is_whole } = await task.watch("writing the report", running);
  const writeWhole = () => {
    notify();
    downloadReport(task, session, draft, true).catch(tellOf);
  };
  const earlier = [`The report is about ${draft.name} as it was when you asked for it. `];
  const brief = [
    "It leaves out the searches, as for fixes, which take minutes on this model. ",
    button("Write it with those", writeWhole),
  ];
  download(`${draft.name}.html`, html);
  notify(
    "The report is downloaded. ",
    ...(draft.text === session.draft.text ? [] : earlier),
    ...(is_whole ? [] : brief),
  );
}

export function startSharing(session: Session): void {
  const lane = new Lane();
  const task = new Task(find("#reporting"), () => notify("The report was cancelled."));
  onClick("#link", () => copyLink(lane, session.draft).catch(tellOf));
  onClick("#report", () => downloadReport(task, session, session.draft, false).catch(tellOf));
  onClick("#save", () => download(session.draft.file.split("/").at(-1) ?? "", session.draft.text));
}
