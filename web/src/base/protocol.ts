// What the page asks of the program, and gets back. The other side is src/bin/tipover/playground.

export type Values = Record<string, string>;
export type Unit = "count" | "attempts" | "factor" | "seconds" | "per_second" | "share";

/** Each job's request, what it tells on the way, and its result. */
export interface Jobs {
  edit: Job<{ file: string; settings: string[] }, { text: string; outline: Outline }>;
  answer: Job<{ file: string; path: string; value: string | null }, string>;
  preview: Job<{ file: string }, Preview | null>;
  check: Job<{ file: string }, AtLoad[]>;
  fix: Job<{ file: string }, Advice>;
  report: Job<{ file: string; is_whole: boolean }, { html: string; is_whole: boolean }>;
  standalone: Job<{ file: string }, string>;
  play: Job<{ file: string; scenario: Scenario } & Moves, Played>;
  forms: Job<object, { start: Form; calculators: Form[] }>;
  calculate: Job<{ name: string; values: Values }, Calculated>;
  start: Job<{ values: Values }, string>;
  take: Job<{ paths: string[]; values: Values }, Taken>;
}

interface Job<Request, Result> {
  request: Request;
  result: Result;
}

export interface Step {
  stage?: string;
  preview?: Preview;
  checked?: Checked;
}

export type Message = { step: Step } | { done: unknown } | { refused: Refusal };

export interface Refusal {
  message: string;
  fields?: string[];
  file?: string | null;
  location?: { line: number; column: number; width: number } | null;
  path?: string | null;
}

export interface Outline {
  name: string | null;
  nodes: GraphNode[];
  edges: GraphEdge[];
  scenarios: string[];
  guessed: string[];
}

export interface GraphNode {
  path: string;
  name: string;
  /** Its place in a frame's lists. A client has none. */
  service: number | null;
  queue_limit: number | null;
  knobs: Knob[];
}

export interface GraphEdge {
  paths: [string, ...string[]];
  name: string;
  from: string;
  to: string;
  note: string;
  knobs: Knob[];
}

export interface Knob {
  label: string;
  path: string;
  unit: Unit;
  amount: number | null;
  usual: number;
  unset_at: string | null;
}

export type Verdict = "stable" | "vulnerable" | "overloaded" | "broken" | "unknown";

export interface LoopStep {
  path: string;
  text: string;
}

export interface AtLoad {
  scale: number;
  healthy_per_s: number | null;
  tipped_per_s: number | null;
  less_tipped_per_s: number | null;
}

export interface Preview {
  likely: Verdict;
  summary: string;
  load_per_s: number;
  exit: { scale: number } | null;
  tip: { scale: number } | null;
  weak_points: string[];
  loop: LoopStep[];
  curve: AtLoad[];
}

export interface Checked {
  passes: boolean | null;
  report: {
    summary: string;
    verdict: Verdict;
    load_per_s: number;
    exit_scale: number | null;
    tip_scale: number | null;
    exit_is_lower_bound: boolean;
    tip_is_lower_bound: boolean;
    weak_points: { service: string }[];
    loop: LoopStep[];
    caveats: string[];
    hangs_on: Guess[];
    requirements: { requirement: string; holds: boolean | null; detail: string }[];
    witness: { confirmed: boolean; summary: string; scenario: string | null } | null;
  };
}

export interface Guess {
  question: string;
  path: string;
  value: string;
  reason: string | null;
  /** Empty if it is not a number. */
  tried: string;
  advice: string;
  paste: string;
  paste_in: string;
}

export interface Advice {
  summary: string;
  fixes: Fix[];
  would_not_help: { name: string; reason: string }[];
}

export interface Fix {
  action: string;
  exit_load_per_s: number | null;
  remaining: string | null;
  in_source: string[];
  set: Values;
}

export type Scenario = "first" | { named: string } | { witness: string };

/** What the visitor does in the middle of a run. Times are in seconds. */
export interface Moves {
  sheds: { at: number; admit: number }[];
  fix: { at: number; action: string; settings: string[] } | null;
}

export interface Played {
  frames: Frame[];
  causes: { text: string; start: number; end: number }[];
  is_fixed_from_the_start: boolean;
  is_cut_short: boolean;
}

export interface Frame {
  time: number;
  requests: number;
  attempts: number;
  succeeded: number;
  queued: number[];
  serving: number[];
  calls: number[];
  retries: number[];
}

export interface Form {
  name: string;
  title: string;
  about: string;
  fields: Field[];
  choose: number;
}

export interface Field {
  name: string;
  label: string;
  example: string;
  usual: string | null;
  need: "required" | "optional" | "choice";
}

export interface Axis {
  label: string;
  unit: Unit;
}

export interface Calculated {
  is_no: boolean;
  blocks: Block[];
  curve: { x: Axis; y: Axis; points: [number, number][]; here: number | null } | null;
}

export interface Block {
  paragraph?: string;
  heading?: string;
  fields?: [string, string][];
  table?: { rows: string[][]; is_numeric: boolean[] };
}

export type Outcome<T> = { Ok: T } | { Err: Refusal };

export interface Offered {
  file: string;
  text: string;
  sources: string[];
}

export interface Taken {
  roles: Record<string, "model" | "metrics" | "traces" | "settings">;
  headings: string[];
  has_scrapes: boolean;
  models: Offered[];
  imported: Outcome<Imported> | null;
  diagnosed: Outcome<Diagnosed> | null;
}

export interface Imported {
  summary: string;
  policies: string[];
  found: {
    load_per_s: number | null;
    load_is_guessed: boolean;
    matches: string[];
    warnings: string[];
    unmatched: { kind: string; name: string }[];
  };
  model: Offered;
}

export interface Diagnosed {
  found: {
    summary: string;
    state: string;
    advice: string[];
    will_not_help: string[];
    evidence: string[];
    warnings: string[];
  };
  curves: Record<string, (number | null)[]>;
  span: string[];
  model: Offered | null;
}
