// A run over time, with the cause and the visitor's moves marked, and the present moment in words.

import { type Mark, type Plot, type Series, highest } from "../base/chart";
import type { Frame, Moves, Played } from "../base/protocol";
import { duration, perSecond } from "../base/words";

/** From the start of the first event to the end of the last. */
function causeOf({ causes }: Played): [start: number, end: number] | undefined {
  if (causes.length === 0) return undefined;
  return [Math.min(...causes.map((cause) => cause.start)), Math.max(...causes.map((cause) => cause.end))];
}

function marksOf(played: Played, { sheds, fix }: Moves): Mark[] {
  const marks: Mark[] = sheds.map(({ at, admit }) => ({
    label: admit < 1 ? "load shed" : "load restored",
    ink: "plain",
    at,
  }));
  if (fix && !played.is_fixed_from_the_start) marks.push({ label: "fix applied", ink: "good", at: fix.at });
  const cause = causeOf(played);
  if (!cause) return marks;
  const [start, end] = cause;
  if (start === end) return [...marks, { label: "cause", ink: "cause", at: start }];
  return [...marks, { label: "cause starts", ink: "cause", at: start }, { label: "cause ends", ink: "cause", at: end }];
}

/** Up to the frame of this index, on the axes of the whole run. */
export function timeline(played: Played, moves: Moves, shown: number): Plot {
  const seriesOf = (frames: Frame[]): Series[] => [
    { label: "requests", ink: "plain", points: frames.map((frame) => [frame.time, frame.requests]) },
    { label: "with retries", ink: "bad", points: frames.map((frame) => [frame.time, frame.attempts]) },
    { label: "succeed", ink: "good", isFilled: true, points: frames.map((frame) => [frame.time, frame.succeeded]) },
  ];
  return {
    x: { label: "", unit: "seconds", max: played.frames.at(-1)?.time ?? 1 },
    y: { label: "Per second:", unit: "per_second", max: highest(seriesOf(played.frames)) },
    series: seriesOf(played.frames.slice(0, shown + 1)),
    marks: marksOf(played, moves),
    bands: played.causes.map(({ start, end }) => [start, end]),
    labelRows: 1,
  };
}

/** What is played, from the very events of the run. */
export function caption({ causes, is_cut_short, is_fixed_from_the_start }: Played, { fix }: Moves): string {
  const MOST_CAUSES = 3;
  const events = causes.slice(0, MOST_CAUSES).map(({ text, start }) => `${text}, at ${duration(start)}`);
  const rest = causes.length > MOST_CAUSES ? `; and ${causes.length - MOST_CAUSES} more` : "";
  return [
    causes.length ? `The cause: ${events.join("; ")}${rest}.` : "This run has no trigger.",
    fix && `The fix: ${fix.action}.`,
    is_fixed_from_the_start && "A running system cannot take on that fix, so it has it from the start.",
    is_cut_short && "The run is too large for a browser to play to its end.",
  ]
    .filter(Boolean)
    .join(" ");
}

export function moment(played: Played, { time, requests, succeeded }: Frame): string {
  const [, end = Infinity] = causeOf(played) ?? [];
  const when = time > end ? `${duration(time - end)} after the cause ended` : `At ${duration(time)}`;
  return `${when}, ${perSecond(succeeded)} succeed and ${perSecond(requests)} come in.`;
}
