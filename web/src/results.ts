// The parts of tipover's JSON that the page uses.

export interface Call {
  to: string;
  name?: string;
  timeout?: string;
  retry?: { attempts: number | string; budget?: { Ratio?: { ratio: string } } };
}

export interface Model {
  services: Record<string, { workers: number; instances?: number; queue?: { limit?: number }; calls?: Call[] }>;
  clients: Record<string, { load: { Poisson?: string; Paced?: string }; call: Call }>;
  scenarios?: Record<string, unknown>;
}

export interface Report {
  summary: string;
  verdict: string;
  load_per_s: number;
  exit_load_per_s: number | null;
  tip_load_per_s: number | null;
  weak_points: { service: string }[];
  loop: { path: string; text: string }[];
  caveats: string[];
  hangs_on: { path: string; value: string; tried: string; verdict: string }[];
  witness: { summary: string; scenario: string | null } | null;
  curve?: { scale: number; healthy_per_s: number | null; tipped_per_s: number | null }[];
}

export interface Advice {
  summary: string;
  fixes: { action: string; exit_load_per_s: number | null; set: Record<string, string> }[];
}

export interface Run {
  summary: string;
  timeline: {
    t_s: number;
    length_s: number;
    requests: number;
    attempts: number;
    succeeded: number;
    services: Record<string, { queued: number }>;
  }[];
}

/** A name as a segment of a path. */
export function segment(name: string): string {
  return /^[\p{L}\p{N}_-]+$/u.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`;
}
