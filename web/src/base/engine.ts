// The tipover program, in workers.

import programUrl from "../tipover.wasm?url";
import type { Jobs, Message, Refusal, Step } from "./protocol";

export type Files = Record<string, string | Uint8Array>;

/** What a worker is sent. */
export interface Order {
  program: WebAssembly.Module;
  request: object;
  files: Files;
}

/** A job that was cancelled, or whose place a later one took. */
export class Stopped extends Error {}

/** Bad input. */
export class Refused extends Error {
  constructor(readonly refusal: Refusal) {
    super(refusal.message);
  }
}

/** Nothing if the job was only stopped. */
export function refusalOf(error: unknown): Refusal | undefined {
  if (error instanceof Stopped) return undefined;
  if (error instanceof Refused) return error.refusal;
  return { message: error instanceof Error ? error.message : String(error) };
}

const NOT_LOADED = "a part of this page did not load; check your connection, and try again";
let compiled: Promise<WebAssembly.Module> | undefined;

async function download(): Promise<WebAssembly.Module> {
  try {
    const response = await fetch(programUrl);
    return await WebAssembly.compile(await response.arrayBuffer());
  } catch {
    compiled = undefined; // The next job tries again.
    throw new Error(NOT_LOADED);
  }
}

/** Runs one job at a time. A new one ends the last. */
export class Lane {
  private worker: Worker | undefined;
  private running: { tell: (message: Message) => void; fail: (why: Error) => void } | undefined;

  get isBusy(): boolean {
    return this.running !== undefined;
  }

  run<Name extends keyof Jobs>(
    job: Name,
    request: Jobs[Name]["request"],
    files: Files = {},
    onStep?: (step: Step) => void,
  ): Promise<Jobs[Name]["result"]> {
    this.stop();
    const worker = (this.worker ??= this.newWorker());
    return new Promise((resolve, reject) => {
      const tell = (message: Message) => {
        if ("step" in message) return onStep?.(message.step);
        this.running = undefined;
        if ("done" in message) resolve(message.done as Jobs[Name]["result"]);
        else reject(new Refused(message.refused));
      };
      this.running = { tell, fail: reject };
      compiled ??= download();
      compiled.then(
        (program) => worker.postMessage({ program, request: { job, ...request }, files } satisfies Order, []),
        (error: Error) => worker === this.worker && this.stop(error),
      );
    });
  }

  stop(why: Error = new Stopped()): void {
    const { running } = this;
    if (!running) return;
    this.worker?.terminate();
    this.worker = undefined;
    this.running = undefined;
    running.fail(why);
  }

  private newWorker(): Worker {
    const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
    worker.addEventListener("error", () => worker === this.worker && this.stop(new Error(NOT_LOADED)));
    worker.addEventListener("message", ({ data }: MessageEvent<Message>) => {
      if (worker === this.worker) this.running?.tell(data);
    });
    return worker;
  }
}
