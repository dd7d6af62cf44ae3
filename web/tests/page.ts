// What the tests and the benchmarks do with the page.

import { readFileSync } from "node:fs";
import { deflateSync } from "node:zlib";
import { test as plainTest, expect, type Page } from "@playwright/test";

export { expect };

export const PHONE = { width: 360, height: 740 };

/** It fails on an error in the page, and on any request to another host. Runs jump to their end. */
export const test = plainTest.extend({
  page: async ({ page, baseURL }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => {
      if (!new RegExp(`^((blob:)?${baseURL}|data:)`).test(request.url())) faults.push(request.url());
    });
    await page.emulateMedia({ reducedMotion: "reduce" });
    await use(page);
    expect(faults).toEqual([]);
  },
});

export const shipped = (name: string) => readFileSync(`../models/${name}.ron`, "utf8");
export const link = (model: string) => `./#model=${deflateSync(model).toString("base64url")}`;

export const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).first().click();
export const visit = (page: Page, name: string) => page.getByRole("link", { name, exact: true }).first().click();

/** The verdict of the text as it is now: from the solver or the check, or from the check alone. */
export const verdict = (page: Page) => page.locator("#verdict:not([data-stage=none]) #summary");
export const confirmed = (page: Page) => page.locator("#verdict[data-stage=checked] #summary");
export const moment = (page: Page) => page.locator("#stage[aria-busy=false] #moment");

export async function editor(page: Page) {
  await page.locator("#editor").scrollIntoViewIfNeeded();
  return page.locator(".cm-content");
}

export async function type(page: Page, label: string, value: string) {
  await page.getByLabel(`${label}, typed`).fill(value);
  await page.keyboard.press("Enter");
}

export async function downloaded(page: Page, act: () => Promise<unknown>) {
  const [download] = await Promise.all([page.waitForEvent("download"), act()]);
  return readFileSync(await download.path(), "utf8");
}

export function give(page: Page, files: Record<string, string>) {
  const all = Object.entries(files).map(([name, text]) => ({
    name,
    mimeType: "text/plain",
    buffer: Buffer.from(text),
  }));
  return page.locator("#pick").setInputFiles(all);
}

/** One service that serves 1,000/s, under 700/s. */
export const SMALL = `(
  services: {"db": (workers: 20, work: Exponential("20ms"), queue: (limit: 2000))},
  clients: {"web": (load: Poisson("700/s"), call: (to: "db", timeout: "500ms", retry: (attempts: 3)))},
  scenarios: {
    "slow": (run: "40s", events: [Slow(service: "db", by: 10, at: "5s", lasts: "5s")]),
    "blip": (run: "20s", events: [Slow(service: "db", by: 2, at: "5s", lasts: "100ms")]),
  },
)`;
