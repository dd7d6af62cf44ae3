// A model in a link's fragment, which a browser never sends to any server.

const LARGEST = 1 << 20;

export const fitsALink = (model: string): boolean => new Blob([model]).size <= LARGEST;

export async function toFragment(model: string): Promise<string> {
  const packed = new Response(new Blob([model]).stream().pipeThrough(new CompressionStream("deflate")));
  const letters = Array.from(new Uint8Array(await packed.arrayBuffer()), (byte) => String.fromCharCode(byte));
  return `#model=${btoa(letters.join("")).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

/** Nothing if it has no model. */
export async function fromFragment(fragment: string): Promise<string | undefined> {
  // Some mail and chat programs escape the sign.
  const packed = /^#model(?:=|%3D)(.*)/i.exec(fragment)?.[1];
  if (packed === undefined) return undefined;
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, next) => ((size += chunk.length) > LARGEST ? next.error() : next.enqueue(chunk)),
  });
  try {
    const bytes = Uint8Array.from(atob(packed.replaceAll("-", "+").replaceAll("_", "/")), (letter) =>
      letter.charCodeAt(0),
    );
    return await new Response(
      new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(limit),
    ).text();
  } catch {
    const why =
      size > LARGEST
        ? "The model in this link is over 1 MB. Ask for it as a file."
        : "This link is damaged, probably cut short. Ask for it again.";
    throw new Error(`${why} What you see below is another model.`);
  }
}
