// Figures and messages as people read them. A figure that is shown can be typed back.

import type { Refusal, Unit } from "./protocol";

const rounded = (amount: number, digits: number): number => Number(amount.toPrecision(digits));

function time(seconds: number, digits: number): string {
  if (seconds >= 7200) return `${rounded(seconds / 3600, digits)} h`;
  if (seconds >= 600) return `${rounded(seconds / 60, digits)} min`;
  if (seconds >= 1 || seconds === 0) return `${rounded(seconds, digits)} s`;
  return `${rounded(seconds * 1000, digits)} ms`;
}

function rate(aSecond: number, digits: number): string {
  if (aSecond >= 0.5 || aSecond === 0) return `${rounded(aSecond, digits)}/s`;
  if (aSecond >= 1 / 60) return `${rounded(aSecond * 60, digits)}/min`;
  return `${rounded(aSecond * 3600, digits)}/h`;
}

export function quantity(amount: number, unit: Unit, digits = 3): string {
  switch (unit) {
    case "seconds":
      return time(amount, digits);
    case "per_second":
      return rate(amount, digits);
    case "share":
      return `${rounded(amount * 100, digits)}%`;
    case "factor":
      return `${rounded(amount, digits)}×`;
    case "count":
    case "attempts":
      return String(Math.round(amount));
  }
}

export const perSecond = (rate: number): string => quantity(rate, "per_second");
export const duration = (seconds: number): string => quantity(seconds, "seconds");

/** Such as 12K, for where there is little room. */
export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 }).format;

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function sentence(text: string): string {
  return capitalised(text) + (/[.?]$/.test(text) ? "" : ".");
}

/** As a sentence with its place, unless that is the file that the visitor is looking at. */
export function explained({ message, file, location, path }: Refusal, shownFile?: string): string {
  const place = [file !== shownFile && file, location ? `line ${location.line}` : path].filter(Boolean).join(", ");
  return sentence(place ? `in ${place}: ${message}` : message);
}
