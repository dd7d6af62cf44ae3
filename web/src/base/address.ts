// The page's address. All of it is in the fragment, so that any host can serve the page and none is told of it.

import type { Values } from "./protocol";

/** As in `#calc/pool?slots=120`. */
export interface Address {
  view: string;
  item: string;
  values: Values;
}

export function currentAddress(): Address {
  const [place = "", ...query] = location.hash.slice(1).split("?");
  const [view = "", item = ""] = place.split("/");
  return { view, item, values: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** Notes what has been typed, with no new step for the Back button, unless the visitor has gone to another place. */
export function keepInAddress(place: string, values: Values): void {
  if (location.hash.split("?")[0] === `#${place}`) {
    history.replaceState(history.state, "", `#${place}?${new URLSearchParams(values)}`);
  }
}
