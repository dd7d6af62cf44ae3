// Files that are dropped or picked: a model is opened, metrics are diagnosed, and anything else is imported.

import { button, find, html, printed } from "./dom";
import { Lane, Refused, guarded } from "./engine";
import type { Draft } from "./store";

const LARGEST = 300e6;
const lane = new Lane();

export type Picked = [path: string, file: File][];

async function inside(entry: FileSystemEntry): Promise<Picked> {
  if (entry.isFile)
    return [
      [
        entry.fullPath.slice(1),
        await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject)),
      ],
    ];
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  // A reader gives a batch at a time.
  const rest = async (): Promise<Picked> => {
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    return batch.length
      ? [
          ...(await Promise.all(batch.filter((child) => !child.name.startsWith(".")).map(inside))).flat(),
          ...(await rest()),
        ]
      : [];
  };
  return rest();
}

export async function dropped({ items, files }: DataTransfer): Promise<Picked> {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  return entries.length ? (await Promise.all(entries.map(inside))).flat() : [...files].map((file) => [file.name, file]);
}

/** By its mark, if it has one. */
function decoded(bytes: Uint8Array): string {
  return new TextDecoder(bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8").decode(bytes);
}

type Read = (readonly [path: string, bytes: Uint8Array])[];

const start = (bytes: Uint8Array): string => decoded(bytes.subarray(0, 4000));

/** The files that a model in that folder may name, by their paths from there. */
function sourcesIn(folder: string, read: Read): Draft["sources"] {
  const isTraces = (path: string, bytes: Uint8Array) =>
    /\.(gz|pb|binpb|jsonl)$/.test(path) || /"(resourceSpans|spanID|traceId|batches)"/.test(start(bytes));
  const kept = read.filter(
    ([path, bytes]) => path.startsWith(folder) && !path.endsWith(".ron") && !isTraces(path, bytes),
  );
  return Object.fromEntries(kept.map(([path, bytes]) => [path.slice(folder.length), decoded(bytes)]));
}

async function importOrDiagnose(read: Read, open: (draft: Draft) => void): Promise<void> {
  const isMetrics = read.every(([path, bytes]) => /\.[ct]sv$/i.test(path) || start(bytes).includes('"resultType"'));
  const paths = [...new Set(read.map(([path]) => `./${path.split("/")[0]}`))];
  const load = find<HTMLInputElement>("#load").value.trim();
  const args = isMetrics
    ? ["diagnose", ...read.map(([path]) => `./${path}`)]
    : ["import", ...paths, ...(load ? [`--load=${load}`] : [])];
  const { out, written } = await lane.run("Reading your files", {
    args: [...args, "--output=model.ron", "--force"],
    files: Object.fromEntries(read),
    output: "model.ron",
  });
  const draft = { model: written, sources: isMetrics ? {} : sourcesIn("", read) };
  const next = written
    ? [
        html(
          "p",
          {},
          button(isMetrics ? "Open a model of this incident" : "Check this model", () => open(draft)),
        ),
      ]
    : [];
  const [answer = html("p"), ...rest] = printed(out.replace(/\nWrote model\.ron\.[^]*?(\n\n|$)/, "\n"));
  find("#result").replaceChildren(answer, ...next, ...rest);
}

export async function take(picked: Picked, open: (draft: Draft) => void): Promise<void> {
  const shown = picked.filter(([path]) => !/\/\./.test(path));
  if (shown.reduce((sum, [, file]) => sum + file.size, 0) > LARGEST)
    throw new Refused("Over 300 MB is too much for a browser. Use the command line.");
  const read: Read = await Promise.all(
    shown.map(async ([path, file]) => [path, new Uint8Array(await file.arrayBuffer())] as const),
  );
  const models = read.filter(
    ([path, bytes]) =>
      path.endsWith(".ron") || (path.endsWith(".json") && /"clients"\s*:/.test(decoded(bytes.subarray(0, 1 << 20)))),
  );
  if (models.length === 0) return importOrDiagnose(read, open);
  const others = read.filter((file) => !models.includes(file));
  const opening =
    ([path, bytes]: Read[number]) =>
    () =>
      open({ model: decoded(bytes), sources: sourcesIn(path.replace(/[^/]*$/, ""), others) });
  if (models[0] && read.length === 1) return opening(models[0])();
  const afresh =
    others.length > 0
      ? [button("Build a new model from the other files", () => guarded(() => importOrDiagnose(others, open)))]
      : [];
  const choices = html(
    "p",
    { class: "tools" },
    ...models.map((model) => button(`Open ${model[0]}`, opening(model))),
    ...afresh,
  );
  find("#result").replaceChildren(html("p", { class: "answer" }, "There is a model among these files."), choices);
}
