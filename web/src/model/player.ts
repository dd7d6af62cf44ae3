// Plays a scenario on the graph and the timeline, and lets the visitor step in.

import { Chart } from "../base/chart";
import { find, html, onClick } from "../base/dom";
import { refusalOf } from "../base/engine";
import type { Moves, Played, Scenario } from "../base/protocol";
import { Task } from "../base/task";
import { quantity, sentence } from "../base/words";
import type { Graph } from "./graph";
import { type Judge, PAUSE_MS } from "./judge";
import type { Session } from "./session";
import { filesOf } from "./shelf";
import { caption, moment, timeline } from "./timeline";

/** A scenario as it is written then takes ten seconds. */
const FRAME_MS = 83;
/** A run with more frames than this skips some. */
const MOST_STEPS = 240;
const PLOT_HEIGHT = 130;
/** The share of the exit load to which load is shed: just under it, a recovery would take very long. */
const UNDER_THE_EXIT = 0.7;
/** The share that is let in where there is no exit load to go by. */
const HALF = 0.5;
/** The values of the list. No scenario's is either, since those have a prefix. */
const WITNESS = "witness";
const CALM = "calm";
const NAMED = "named ";

const noMoves = (): Moves => ({ sheds: [], fix: null });
const prefersStillness = () => matchMedia("(prefers-reduced-motion)").matches;

export class Player {
  private readonly list = find<HTMLSelectElement>("#scenario");
  private readonly slider = find<HTMLInputElement>("#time");
  private readonly chart = new Chart(find("#timeline"), PLOT_HEIGHT);
  private readonly task = new Task(find("#playing"), () => this.say("The run was cancelled."));
  /** The list's value that the visitor chose, if any. */
  private chosen = "";
  private witness: string | undefined;
  private played: Played | undefined;
  private moves = noMoves();
  /** Whether what is shown is no run of the model as it is. */
  private isStale = true;
  private ticker = 0;
  private timer = 0;

  constructor(
    private readonly session: Session,
    private readonly judge: Judge,
    private readonly graph: Graph,
  ) {
    let isNew = true;
    session.on("opened", () => {
      isNew = true;
      this.chosen = "";
      this.witness = undefined;
      this.clear();
    });
    session.on("changed", () => this.stop());
    session.on("read", () => {
      this.stop();
      this.offerScenarios();
      if (!session.outline) return this.clear();
      // After a change it is the outcome that matters.
      const from = isNew ? 0 : Infinity;
      this.timer = setTimeout(() => void this.simulate(noMoves(), from), isNew ? 0 : PAUSE_MS);
      isNew = false;
    });
    judge.onNews(() => this.hear());
    this.list.addEventListener("change", () => {
      this.chosen = this.list.value;
      void this.simulate(noMoves(), 0);
    });
    this.slider.addEventListener("input", () => {
      this.pause();
      this.draw();
    });
    onClick("#play", () => this.toggle());
    onClick("#shed", () => this.shed());
  }

  pause(): void {
    clearInterval(this.ticker);
    this.ticker = 0;
    this.label();
  }

  /** From the present moment on. */
  tryFix(action: string, settings: string[]): void {
    void this.simulate({ ...this.movesSoFar(), fix: { at: this.now(), action, settings } }, this.slider.valueAsNumber);
  }

  private hear(): void {
    const checked = this.judge.finding?.checked;
    const found = checked?.report.witness?.scenario ?? undefined;
    if (checked && found !== this.witness) {
      const wasWitness = this.list.value === WITNESS;
      this.witness = found;
      this.offerScenarios();
      if (wasWitness || this.list.value === WITNESS) void this.simulate(noMoves(), wasWitness ? Infinity : 0);
    }
    this.label();
  }

  private offerScenarios(): void {
    const names = this.session.outline?.scenarios ?? [];
    const options = names.map((name) => html("option", { value: NAMED + name }, name));
    if (this.witness) options.push(html("option", { value: WITNESS }, "the check's trigger"));
    if (names.length === 0) options.push(html("option", { value: CALM }, "a calm minute"));
    this.list.replaceChildren(...options);
    if (options.some(({ value }) => value === this.chosen)) this.list.value = this.chosen;
  }

  private scenario(): Scenario {
    if (this.list.value === WITNESS && this.witness) return { witness: this.witness };
    return this.list.value.startsWith(NAMED) ? { named: this.list.value.slice(NAMED.length) } : "first";
  }

  /** Plays on from the frame of index `from`. */
  private async simulate(moves: Moves, from: number): Promise<void> {
    const { draft } = this.session;
    this.stop();
    try {
      const running = this.task.lane.run(
        "play",
        { file: draft.file, scenario: this.scenario(), ...moves },
        filesOf(draft),
      );
      this.played = await this.task.watch("simulating", running);
    } catch (error) {
      const refusal = refusalOf(error);
      if (refusal) this.say(sentence(refusal.message));
      return;
    }
    const last = this.played.frames.length - 1;
    const isAnotherRun = this.played.is_fixed_from_the_start && moves.fix !== this.moves.fix;
    this.moves = isAnotherRun && moves.fix ? { ...moves, fix: { ...moves.fix, at: 0 } } : moves;
    this.slider.max = String(last);
    this.slider.valueAsNumber = prefersStillness() ? last : isAnotherRun ? 0 : Math.min(from, last);
    this.setStale(false);
    find("#caption").textContent = caption(this.played, moves);
    this.draw();
    this.resume();
  }

  private toggle(): void {
    if (this.ticker) return this.pause();
    if (this.isAtTheEnd() || this.isStale) return void this.simulate(noMoves(), 0);
    this.resume();
  }

  private resume(): void {
    const step = () => {
      this.slider.valueAsNumber += Math.ceil((this.played?.frames.length ?? 1) / MOST_STEPS);
      this.draw();
      if (this.isAtTheEnd()) this.pause();
    };
    if (!this.isAtTheEnd()) this.ticker = setInterval(step, FRAME_MS);
    this.label();
  }

  private shed(): void {
    const moves = this.movesSoFar();
    const admit = this.isShedding() ? 1 : this.shareToAdmit();
    void this.simulate({ ...moves, sheds: [...moves.sheds, { at: this.now(), admit }] }, this.slider.valueAsNumber);
  }

  private shareToAdmit(): number {
    const exit = this.judge.finding?.exit;
    return exit && exit < 1 ? UNDER_THE_EXIT * exit : HALF;
  }

  /** A move in the past takes the place of all later ones. */
  private movesSoFar(): Moves {
    const { sheds, fix } = this.moves;
    return { sheds: sheds.filter(({ at }) => at <= this.now()), fix: fix && fix.at <= this.now() ? fix : null };
  }

  private isShedding(): boolean {
    return (this.movesSoFar().sheds.at(-1)?.admit ?? 1) < 1;
  }

  private now(): number {
    return this.played?.frames[this.slider.valueAsNumber]?.time ?? 0;
  }

  private isAtTheEnd(): boolean {
    return this.slider.valueAsNumber >= (this.played?.frames.length ?? 0) - 1;
  }

  private draw(): void {
    const frame = this.played?.frames[this.slider.valueAsNumber];
    if (!this.played || !frame) return;
    this.chart.show(timeline(this.played, this.moves, this.slider.valueAsNumber));
    this.graph.play(this.played.frames, frame);
    find("#moment").textContent = moment(this.played, frame);
    this.label();
  }

  private label(): void {
    const toShed = quantity(1 - this.shareToAdmit(), "share", 2);
    find("#play").textContent = this.ticker ? "Pause" : this.played && this.isAtTheEnd() ? "Replay" : "Play";
    find("#shed").textContent = this.isShedding() ? "Restore the load" : `Shed ${toShed} of the load`;
    for (const id of ["#shed", "#cure"]) find<HTMLButtonElement>(id).disabled = this.isStale;
  }

  private setStale(isStale: boolean): void {
    this.isStale = isStale;
    find("#stage").ariaBusy = String(isStale);
  }

  private stop(): void {
    clearTimeout(this.timer);
    this.task.lane.stop();
    this.setStale(true);
    this.pause();
  }

  private say(text: string): void {
    this.clear();
    find("#caption").textContent = text;
  }

  private clear(): void {
    this.played = undefined;
    this.moves = noMoves();
    this.chart.show();
    this.graph.play([], undefined);
    for (const id of ["#caption", "#moment"]) find(id).textContent = "";
    this.stop();
  }
}
