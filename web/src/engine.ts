// The tipover command line, in workers.

import { find, notify } from "./dom";
import programUrl from "./cli.wasm?url";

export type Files = Record<string, string | Uint8Array>;
export interface Job {
  args: string[];
  files: Files;
  output?: string;
}
export interface Ran {
  code: number;
  out: string;
  err: string;
  written: string;
}

/** A job that was cancelled, or whose place a later one took. */
export class Stopped extends Error {}
/** What the program said of bad input. */
export class Refused extends Error {}

const NOT_LOADED = "A part of this page did not load. Check your connection, and try again.";
let program: Promise<WebAssembly.Module> | undefined;

async function download(): Promise<WebAssembly.Module> {
  try {
    const response = await fetch(programUrl);
    return await WebAssembly.compile(await response.arrayBuffer());
  } catch {
    program = undefined; // The next job tries again.
    throw new Error(NOT_LOADED);
  }
}

const busy = new Set<Lane>();

/** Shows a refusal, and says nothing of a job that was stopped. */
export async function guarded(work: () => Promise<unknown>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Stopped)) notify(error instanceof Error ? error.message : String(error));
  }
}

/** Runs one job at a time. A new one ends the last. */
export class Lane {
  private worker: Worker | undefined;
  private fail: ((why: Error) => void) | undefined;
  doing = "";
  since = 0;

  async run(doing: string, job: Job): Promise<Ran> {
    this.stop();
    const worker = (this.worker ??= this.started());
    this.doing = doing;
    this.since = performance.now();
    busy.add(this);
    const ran = await new Promise<Ran>((resolve, reject) => {
      this.fail = reject;
      worker.addEventListener("message", ({ data }: MessageEvent<Ran>) => resolve(data), { once: true });
      program ??= download();
      program.then(
        (module) => worker.postMessage({ module, ...job }, []),
        (error: Error) => worker === this.worker && this.stop(error),
      );
    });
    busy.delete(this);
    if (ran.code === 2) throw new Refused(ran.err.replace(/^error: /, "").split("\n")[0]);
    return ran;
  }

  private started(): Worker {
    const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
    worker.addEventListener("error", () => this.stop(new Error(NOT_LOADED)));
    return worker;
  }

  async json<T>(doing: string, job: Job): Promise<T> {
    return JSON.parse((await this.run(doing, { ...job, args: [...job.args, "--format=json"] })).out) as T;
  }

  stop(why: Error = new Stopped()): void {
    if (!busy.delete(this)) return;
    this.worker?.terminate();
    this.worker = undefined;
    this.fail?.(why);
  }
}

/** Shows whatever has been running for more than a moment, with a way to cancel it. */
export function showProgress(onCancel: () => void): void {
  document.body.append(find("#work"));
  find("#work button").addEventListener("click", () => {
    busy.forEach((lane) => lane.stop());
    onCancel();
  });
  setInterval(() => {
    const slow = [...busy].find((lane) => performance.now() - lane.since > 400);
    find("#work").hidden = !slow;
    if (slow)
      find("#work span").textContent = `${slow.doing}: ${Math.round((performance.now() - slow.since) / 1000)} s`;
  }, 200);
}
