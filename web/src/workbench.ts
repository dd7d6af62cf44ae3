// The model's view: every change goes through its text, and the verdict, the graph and the plot follow.

import { controls } from "./controls";
import { button, download, find, html, notify, perSecond } from "./dom";
import { Editor } from "./editor";
import { Lane, Refused, Stopped, guarded } from "./engine";
import { drawGraph, reveal } from "./graph";
import { toFragment } from "./link";
import { Mover } from "./mover";
import { type Part, partsOf } from "./parts";
import { Playback } from "./playback";
import { hysteresis } from "./plots";
import type { Advice, Model, Report, Run } from "./results";
import type { Draft, Store } from "./store";

/** Up to this many services, the plot comes with the verdict. */
const SMALL = 8;
/** Typing after a pause this long is a new step for Undo. */
const UNDO_STEP_MS = 3000;
/** A check waits for a pause in the typing, and a replay for one in a slider's movement. */
const TYPING_PAUSE_MS = 250;
const MOVING_PAUSE_MS = 300;
/** The name under which the witness's scenario is offered. */
const WITNESS = "the trigger that it found";

/** The program puts the names of settings between backticks. */
const item = (line: string): Node =>
  html("li", {}, ...line.split("`").map((piece, place) => (place % 2 ? html("code", {}, piece) : piece)));
const list = (title: string, lines: string[]): Node[] =>
  lines.length ? [html("h3", {}, title), html("ul", {}, ...lines.map(item))] : [];

/** What a fix has changed, with a way to take it back. */
function comparison(before: Report, after: Report): Node[] {
  const row = (when: string, report: Report) =>
    html(
      "tr",
      {},
      html("th", {}, when),
      html("td", {}, report.verdict),
      html("td", {}, perSecond(report.exit_load_per_s)),
    );
  const heading = html("tr", {}, html("td"), html("th", {}, "Verdict"), html("th", {}, "Recovers below"));
  const undo = button("Undo the fix", () => find("#undo").click());
  return [html("table", {}, heading, row("Before", before), row("After", after)), undo];
}

export class Workbench {
  private readonly lanes = {
    edit: new Lane(),
    quick: new Lane(),
    replay: new Lane(),
    plot: new Lane(),
    play: new Lane(),
    fix: new Lane(),
    report: new Lane(),
    link: new Lane(),
  };
  private readonly editor: Editor;
  private readonly plot = hysteresis(find("#hysteresis"));
  private readonly playback = new Playback();
  private parts: Part[] = [];
  private report: Report | undefined;
  /** The report from before a fix, to compare with. */
  private before: Report | undefined;
  private chosen = "";
  private readonly mover = new Mover((settings, isStep) => guarded(() => this.move(settings, isStep)));
  private timer = 0;

  constructor(private readonly store: Store) {
    let lastTyped = 0;
    this.editor = new Editor(find("#editor"), (model) => {
      store.set({ ...store.now, model }, Date.now() - lastTyped > UNDO_STEP_MS);
      lastTyped = Date.now();
      this.leaveControls();
      this.invalidate();
      this.timer = setTimeout(() => void this.check(), TYPING_PAUSE_MS);
    });
    const on = (id: string, work: () => Promise<unknown>) =>
      find(id).addEventListener("click", () => void guarded(work));
    on("#undo", () => {
      store.undo();
      return this.open(store.now);
    });
    on("#save", async () => download("model.ron", store.now.model));
    on("#report", () => this.downloadReport());
    on("#link", () => this.copyLink());
    on("#again", () => this.check());
    on("#fit", async () => (find("#fit").ariaPressed = String(find("#graph").classList.toggle("whole"))));
    on("#play", () => this.play());
    on("#find", () => this.findFixes());
    find("#part").addEventListener("change", () => this.choose(find<HTMLSelectElement>("#part").value));
  }

  async open(draft: Draft): Promise<void> {
    this.store.set(draft, true);
    this.editor.show(draft.model);
    this.forget();
    await this.check();
    reveal(find("#graph"), "weak");
  }

  cancelled(): void {
    find("#again").hidden = false;
    find("#no-plot").textContent = "The plot was cancelled.";
    if (find("#verdict").ariaBusy !== "true") return;
    this.forget();
    this.say("Cancelled, so there is no verdict.", "unknown");
  }

  /** The text has changed by other means, so the controls are out of use until they are made anew. */
  private leaveControls(): void {
    this.mover.clear();
    this.lanes.edit.stop();
    this.before = undefined;
    find("#controls").inert = true;
  }

  /** Takes away all that is shown of the last model. */
  private forget(): void {
    this.leaveControls();
    this.report = undefined;
    this.parts = [];
    for (const id of ["#graph", "#part", "#controls", "#why", "#comparison", "#scenario", "#no-plot"])
      find(id).replaceChildren();
    find("#verdict").textContent = "Checking…";
    find("#verdict").dataset["verdict"] = "";
    this.plot();
  }

  private say(text: string, verdict: string, isReplayed = false): void {
    const banner = find("#verdict");
    banner.textContent = text;
    banner.ariaBusy = "false";
    banner.dataset["verdict"] = verdict;
    banner.dataset["replayed"] = String(isReplayed);
  }

  /** Whatever was found is about an earlier text. */
  private invalidate(): void {
    clearTimeout(this.timer);
    for (const name of ["replay", "plot", "play", "fix", "report"] as const) this.lanes[name].stop();
    find("#verdict").ariaBusy = "true";
    find("#again").hidden = true;
    find<HTMLButtonElement>("#undo").disabled = this.store.earlier.length === 0;
    for (const id of ["#fixes", "#story"]) find(id).replaceChildren();
    this.playback.clear();
  }

  private async check(): Promise<void> {
    this.invalidate();
    const { now } = this.store;
    try {
      const model = await this.lanes.quick.json<Model>("Reading", this.store.job("show"));
      const isSmall = Object.keys(model.services).length <= SMALL;
      this.editor.mark();
      const report = await this.lanes.quick.json<Report>(
        "Checking",
        this.store.job("check", "--no-witness", ...(isSmall ? ["--curve=20"] : [])),
      );
      if (now !== this.store.now) return;
      this.parts = partsOf(model);
      this.plot(report);
      this.show(report, model, false);
      find("#no-plot").textContent = report.curve ? "" : "The plot is being calculated.";
      // Controls that are in use stay as they are.
      if (find("#controls").inert) this.choose(this.chosen);
      this.timer = setTimeout(() => void guarded(() => this.replay(model, isSmall)), MOVING_PAUSE_MS);
    } catch (error) {
      if (error instanceof Stopped || now !== this.store.now) return;
      this.forget();
      if (!(error instanceof Refused)) return this.say(error instanceof Error ? error.message : String(error), "error");
      this.say(`The model has a mistake: ${error.message.replace(/^model\.ron:(\d+):\d+/, "line $1")}`, "error");
      this.editor.mark(error.message);
    }
  }

  /** Follows the quick verdict with a whole check, and with the plot if that is still to come. */
  private async replay(model: Model, hasPlot: boolean): Promise<void> {
    const draw = async () => {
      this.plot(
        await this.lanes.plot.json<Report>("Drawing the plot", this.store.job("check", "--no-witness", "--curve=8")),
      );
      find("#no-plot").textContent = "";
    };
    if (!hasPlot) void guarded(draw);
    this.show(
      await this.lanes.replay.json<Report>("Replaying it in the simulator", this.store.job("check")),
      model,
      true,
    );
  }

  private show(report: Report, model: Model, isReplayed: boolean): void {
    this.report = report;
    this.say(
      report.summary + (report.verdict === "stable" && !isReplayed ? " (Not replayed yet.)" : ""),
      report.verdict,
      isReplayed,
    );
    drawGraph(find("#graph"), this.parts, report, this.chosen, (path) => this.choose(path));
    find("#fit").hidden = Object.keys(model.services).length <= 3;
    const guesses = report.hangs_on.map(
      (guess) => `${guess.path} is guessed as ${guess.value}. At ${guess.tried} it may be ${guess.verdict}.`,
    );
    find("#why").replaceChildren(
      ...list(
        "What keeps it down",
        report.loop.slice(0, 4).map((step) => step.text),
      ),
      ...list("It hangs on these guesses", guesses),
      ...list("Not established", report.caveats.slice(0, 5)),
    );
    const scenarios = [...(report.witness?.scenario ? [WITNESS] : []), ...Object.keys(model.scenarios ?? {})];
    find("#scenario").replaceChildren(
      ...scenarios.map((name) => html("option", { value: name }, name)),
      html("option", { value: "" }, "a calm minute"),
    );
    if (find("#playback").hidden) find("#story").textContent = report.witness?.summary ?? "";
    find("#comparison").replaceChildren(...(this.before ? comparison(this.before, report) : []));
  }

  private choose(path: string): void {
    const part = this.parts.find((candidate) => candidate.path === path) ?? this.parts[0];
    if (!part || !this.report) return;
    this.chosen = part.path;
    find("#part").replaceChildren(
      ...this.parts.map((offered) => html("option", { value: offered.path }, offered.label)),
    );
    find<HTMLSelectElement>("#part").value = part.path;
    find("#controls").replaceChildren(
      ...controls(part.knobs, (at, value, isFirst) => this.mover.want(at, value, isFirst)),
    );
    find("#controls").inert = false;
    drawGraph(find("#graph"), this.parts, this.report, this.chosen, (clicked) => this.choose(clicked));
    if (part.path === path) reveal(find("#graph"), "chosen");
  }

  /** Applies a control's change and checks the result. With `isStep`, Undo comes back to the model before it. */
  private async move(settings: string[], isStep: boolean): Promise<void> {
    this.before = undefined;
    this.invalidate();
    this.lanes.quick.stop();
    try {
      await this.apply(settings, isStep);
    } catch (error) {
      if (error instanceof Stopped) return;
      // No control may show a value that the model does not have.
      this.leaveControls();
      void this.check();
      throw new Refused(`That change was not made: ${error instanceof Error ? error.message : String(error)}`);
    }
    // A slow check is ended by the next value, and a quick one is let finish.
    await Promise.race([this.check(), new Promise((resolve) => setTimeout(resolve, MOVING_PAUSE_MS))]);
  }

  /** Writes the settings into the text, and takes away any earlier notice. */
  private async apply(settings: string[], isStep: boolean): Promise<void> {
    const { out } = await this.lanes.edit.run(
      "Editing",
      this.store.job("show", ...settings.map((setting) => `--set=${setting}`)),
    );
    notify();
    this.store.set({ ...this.store.now, model: out }, isStep);
    this.editor.show(out);
  }

  private async play(): Promise<void> {
    const name = find<HTMLSelectElement>("#scenario").value;
    const flags =
      name === WITNESS
        ? [`--set=scenarios.witness=${this.report?.witness?.scenario}`, "--scenario=witness"]
        : [name ? `--scenario=${name}` : "--run=60s"];
    const run = await this.lanes.play.json<Run>("Simulating", this.store.job("simulate", ...flags));
    find("#story").textContent = `${name === WITNESS ? this.report?.witness?.summary : ""} ${run.summary}`;
    this.playback.play(run);
  }

  private async findFixes(): Promise<void> {
    const { summary, fixes } = await this.lanes.fix.json<Advice>("Searching for fixes", this.store.job("fix"));
    const offer = ({ action, exit_load_per_s: exit, set }: Advice["fixes"][number]) => {
      const apply = async () => {
        const before = this.report;
        await this.apply(
          Object.entries(set).map(([path, value]) => `${path}=${value}`),
          true,
        );
        this.leaveControls();
        this.before = before;
        await this.check();
        find("#comparison button").focus();
      };
      return html(
        "li",
        {},
        html("p", {}, `${action[0]?.toUpperCase()}${action.slice(1)}. It then recovers below ${perSecond(exit)}.`),
        button("Apply", () => guarded(apply)),
      );
    };
    find("#fixes").replaceChildren(fixes.length ? html("ol", {}, ...fixes.map(offer)) : html("p", {}, summary));
  }

  private async downloadReport(): Promise<void> {
    const job = { ...this.store.job("report", "--output=report.html"), output: "report.html" };
    const { written } = await this.lanes.report.run("Writing the report", job);
    download("report.html", written);
  }

  private async copyLink(): Promise<void> {
    const hasSources = Object.keys(this.store.now.sources).length > 0;
    const model = hasSources
      ? (await this.lanes.link.run("Reading", this.store.job("show", "--resolved"))).out
      : this.store.now.model;
    const link = new URL(await toFragment(model), location.href).href;
    const isCopied = await navigator.clipboard?.writeText(link).then(
      () => true,
      () => false,
    );
    notify(
      isCopied
        ? `The link is copied. It has the model${hasSources ? " with the values from your files, and not the files" : ""}.`
        : `Copy this link: ${link}`,
    );
  }
}
