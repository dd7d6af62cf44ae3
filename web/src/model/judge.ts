// What is known of the open model: the solver's answer at once, and the whole check when that is done.

import { Lane, refusalOf } from "../base/engine";
import type { AtLoad, Checked, LoopStep, Preview, Step } from "../base/protocol";
import type { Task } from "../base/task";
import type { Session } from "./session";
import { type Draft, filesOf } from "./shelf";

/** A check waits for this long a pause in the typing, or in a slider's movement. */
export const PAUSE_MS = 400;

export interface Finding {
  summary: string;
  /** Only a check gives `good`. A model that meets its requirements and is not stable is `plain`. */
  tone: "good" | "plain" | "bad" | "unsure";
  load: number;
  /** As factors on the load, where they are known. */
  exit: number | null;
  tip: number | null;
  weakPoints: string[];
  loop: LoopStep[];
  /** The check itself. Without it, this is the solver's word alone. */
  checked?: Checked;
}

export interface Curve {
  points: AtLoad[];
  isChecked: boolean;
}

function ofPreview(preview: Preview): Finding {
  return {
    summary: preview.summary,
    tone: preview.likely === "stable" || preview.likely === "unknown" ? "unsure" : "bad",
    load: preview.load_per_s,
    exit: preview.exit?.scale ?? null,
    tip: preview.tip?.scale ?? null,
    weakPoints: preview.weak_points,
    loop: preview.loop,
  };
}

function toneOf({ report, passes }: Checked): Finding["tone"] {
  if (passes === null) return "unsure";
  if (!passes) return "bad";
  return report.verdict === "stable" ? "good" : "plain";
}

function ofCheck(checked: Checked): Finding {
  const { report } = checked;
  const isInDoubt = report.verdict === "unknown";
  return {
    summary: report.summary,
    tone: toneOf(checked),
    load: report.load_per_s,
    exit: isInDoubt || report.exit_is_lower_bound ? null : report.exit_scale,
    tip: isInDoubt || report.tip_is_lower_bound ? null : report.tip_scale,
    weakPoints: report.weak_points.map(({ service }) => service),
    loop: report.loop,
    checked,
  };
}

export class Judge {
  /** These are about the text as it is now, or they are missing. */
  finding: Finding | undefined;
  curve: Curve | undefined;
  /** Why there is no check, if none is coming. */
  failure = "";
  /** Whether the solver has had its say, which may be nothing. */
  isPreviewed = false;
  private readonly previews = new Lane();
  private readonly listeners: (() => void)[] = [];
  private timer = 0;

  constructor(
    private readonly session: Session,
    private readonly task: Task,
  ) {
    let isNew = true;
    session.on("opened", () => (isNew = true));
    session.on("changed", () => this.forget());
    session.on("read", () => {
      this.forget();
      if (!session.outline) return;
      void this.preview(session.draft);
      this.timer = setTimeout(() => void this.check(), isNew ? 0 : PAUSE_MS);
      isNew = false;
    });
  }

  onNews(listener: () => void): void {
    this.listeners.push(listener);
  }

  fail(why: string): void {
    if (!this.finding?.checked) this.failure = why;
    this.tell();
  }

  async check(): Promise<void> {
    const { draft } = this.session;
    const hear = ({ stage, checked }: Step) => {
      if (stage) this.task.tell(stage);
      if (!checked) return;
      this.task.hide();
      this.finding = ofCheck(checked);
      this.tell();
    };
    this.fail("");
    try {
      const running = this.task.lane.run("check", { file: draft.file }, filesOf(draft), hear);
      this.curve = { points: await this.task.watch("simulating", running), isChecked: true };
      this.previews.stop();
      this.tell();
    } catch (error) {
      const refusal = refusalOf(error);
      if (refusal) this.fail(refusal.message);
    }
  }

  private async preview(draft: Draft): Promise<void> {
    const hear = (preview?: Preview | null) => {
      this.isPreviewed = true;
      if (preview && !this.finding?.checked) this.finding = ofPreview(preview);
      if (preview?.curve.length) this.curve = { points: preview.curve, isChecked: false };
      this.tell();
    };
    // Whatever goes wrong here does so in the check too, which says it.
    await this.previews
      .run("preview", { file: draft.file }, filesOf(draft), (step) => hear(step.preview))
      .then(hear, () => {});
  }

  private forget(): void {
    clearTimeout(this.timer);
    this.previews.stop();
    this.task.lane.stop();
    this.finding = undefined;
    this.curve = undefined;
    this.failure = "";
    this.isPreviewed = false;
    this.tell();
  }

  private tell(): void {
    for (const listener of this.listeners) listener();
  }
}
