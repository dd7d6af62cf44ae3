// The program's own description of its forms.

import { Lane } from "../base/engine";
import type { Jobs } from "../base/protocol";

let asked: Promise<Jobs["forms"]["result"]> | undefined;

export function forms(): Promise<Jobs["forms"]["result"]> {
  asked ??= new Lane().run("forms", {});
  asked.catch(() => (asked = undefined));
  return asked;
}
