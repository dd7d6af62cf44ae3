// The files that the visitor has given so far.

import { Refused } from "../base/engine";

export type Given = [path: string, file: File][];

const MOST_BYTES = 300e6;
/** Folders of other people's code, and of what a build made. */
const NOT_SOURCES = new Set(["node_modules", "target", "vendor", "venv", "__pycache__"]);

/** Compose takes its variables from a hidden file. */
const isWanted = (name: string): boolean =>
  /^\.env(\.|$)/.test(name) || !(name.startsWith(".") || NOT_SOURCES.has(name));

async function inside(entry: FileSystemEntry): Promise<Given> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  // A reader gives a batch at a time.
  const rest = async (): Promise<Given> => {
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return [];
    const found = await Promise.all(batch.filter(({ name }) => isWanted(name)).map(inside));
    return [...found.flat(), ...(await rest())];
  };
  return rest();
}

export async function dropped({ items, files }: DataTransfer): Promise<Given> {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  return entries.length ? (await Promise.all(entries.map(inside))).flat() : [...files].map((file) => [file.name, file]);
}

export function chosenIn({ files }: HTMLInputElement): Given {
  const all: Given = [...(files ?? [])].map((file) => [file.webkitRelativePath || file.name, file]);
  return all.filter(([path]) => path.split("/").slice(1).every(isWanted));
}

/** The file or the folder that was given. */
export const topOf = (path: string): string => path.split("/")[0] ?? "";

const areEqual = (a: Uint8Array, b: Uint8Array) => a.length === b.length && a.every((byte, place) => byte === b[place]);

export class Picked {
  /** By path, in the order given. */
  readonly files = new Map<string, Uint8Array>();

  /** Nothing is replaced: what has the name of something else, and other content, goes into a numbered folder. */
  async add(given: Given): Promise<void> {
    const held = [...this.files.values()].reduce((sum, bytes) => sum + bytes.length, 0);
    if (given.reduce((sum, [, file]) => sum + file.size, held) > MOST_BYTES) {
      throw new Refused({ message: "over 300 MB is too much for a browser; use the command line" });
    }
    const read = await Promise.all(
      given.map(async ([path, file]) => [path, new Uint8Array(await file.arrayBuffer())] as const),
    );
    // A folder is kept together, and each loose file stands by itself.
    const groups = Map.groupBy(read, (file) => (file[0].includes("/") ? topOf(file[0]) : file));
    for (const group of groups.values()) {
      const clashes = (folder: string) =>
        group.some(([path, bytes]) => !areEqual(this.files.get(folder + path) ?? bytes, bytes));
      let folder = "";
      for (let number = 2; clashes(folder); number++) folder = `(${number})/`;
      for (const [path, bytes] of group) this.files.set(folder + path, bytes);
    }
  }

  remove(top: string): void {
    for (const path of this.files.keys()) if (topOf(path) === top) this.files.delete(path);
  }
}
