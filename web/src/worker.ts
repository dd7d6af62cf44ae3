// Runs the tipover binary once for each message, on files that exist only in memory.

import { Directory, File, OpenFile, PreopenDirectory, WASI } from "@bjorn3/browser_wasi_shim";
import type { Job, Ran } from "./engine";

const text = (file: unknown): string => (file instanceof File ? new TextDecoder().decode(file.data) : "");

function folderOf(files: Job["files"]): Directory {
  const root = new Directory([]);
  for (const [path, content] of Object.entries(files)) {
    const parts = path.split("/");
    let folder = root;
    for (const name of parts.slice(0, -1)) {
      const known = folder.contents.get(name);
      const inner = known instanceof Directory ? known : new Directory([]);
      folder.contents.set(name, inner);
      folder = inner;
    }
    folder.contents.set(
      parts.at(-1) ?? "",
      new File(typeof content === "string" ? new TextEncoder().encode(content) : content),
    );
  }
  return root;
}

addEventListener(
  "message",
  async ({ data: { module, args, files, output } }: MessageEvent<Job & { module: WebAssembly.Module }>) => {
    const input = new File([]);
    const out = new File([]);
    const err = new File([]);
    const root = new PreopenDirectory(".", folderOf(files).contents);
    const wasi = new WASI(["tipover", ...args], [], [new OpenFile(input), new OpenFile(out), new OpenFile(err), root], {
      debug: false,
    });
    // The shim counts an argument's characters, where the program needs its bytes.
    wasi.wasiImport["args_sizes_get"] = (count: number, size: number) => {
      const memory = new DataView(wasi.inst.exports.memory.buffer);
      memory.setUint32(count, wasi.args.length, true);
      memory.setUint32(size, new TextEncoder().encode(wasi.args.join(" ")).length + 1, true);
      return 0;
    };
    let ran: Ran;
    try {
      const instance = await WebAssembly.instantiate(module, { wasi_snapshot_preview1: wasi.wasiImport });
      const code = wasi.start(instance as Parameters<WASI["start"]>[0]);
      ran = { code, out: text(out), err: text(err), written: text(root.dir.contents.get(output ?? "")) };
    } catch {
      ran = { code: 2, out: "", err: "error: this is too large for a browser; use the command line", written: "" };
    }
    postMessage(ran);
  },
);
