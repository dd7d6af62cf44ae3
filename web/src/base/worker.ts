// Runs the program once for each order, on files that exist only in memory.

import { ConsoleStdout, Directory, File, OpenFile, PreopenDirectory, WASI } from "@bjorn3/browser_wasi_shim";
import type { Files, Order } from "./engine";
import type { Message } from "./protocol";

const fileOf = (content: string | Uint8Array) =>
  new File(typeof content === "string" ? new TextEncoder().encode(content) : content);

function folderOf(files: Files): Directory {
  const root = new Directory([]);
  for (const [path, content] of Object.entries(files)) {
    const names = path.split("/");
    let folder = root;
    for (const name of names.slice(0, -1)) {
      const known = folder.contents.get(name);
      const inner = known instanceof Directory ? known : new Directory([]);
      folder.contents.set(name, inner);
      folder = inner;
    }
    folder.contents.set(names.at(-1) ?? "", fileOf(content));
  }
  return root;
}

const send = (message: Message) => postMessage(message);

addEventListener("message", async ({ data: { program, request, files } }: MessageEvent<Order>) => {
  const complaints = new File([]);
  const wasi = new WASI(
    ["tipover"],
    [],
    [
      new OpenFile(fileOf(JSON.stringify(request))),
      ConsoleStdout.lineBuffered((line) => send(JSON.parse(line) as Message)),
      new OpenFile(complaints),
      new PreopenDirectory(".", folderOf(files).contents),
    ],
    { debug: false },
  );
  try {
    const instance = await WebAssembly.instantiate(program, { wasi_snapshot_preview1: wasi.wasiImport });
    wasi.start(instance as Parameters<WASI["start"]>[0]);
  } catch (error) {
    const cause = new TextDecoder().decode(complaints.data).trim() || String(error);
    send({ refused: { message: `tipover failed in this browser (${cause}); try the command line` } });
  }
});
