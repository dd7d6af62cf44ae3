// How long the page takes on a system of twelve services, beside the release binary. Run it on an idle machine.

import { spawnSync } from "node:child_process";
import { confirmed, downloaded, expect, press, test } from "../tests/page";

const MOVES = 21;
const SECOND_MS = 1000;

/** From the slider's event to the frame after the verdict at the new load, in milliseconds. */
function move(step: number): Promise<number> {
  const slider = document.querySelector<HTMLInputElement>("#controls [type=range]");
  const summary = document.querySelector("#summary");
  const load = () => /at (\S+\/s)/.exec(summary.textContent)?.[1];
  const before = load();
  const start = performance.now();
  return new Promise((resolve) => {
    const watcher = new MutationObserver(() => {
      if (!load() || load() === before) return;
      watcher.disconnect();
      requestAnimationFrame(() => resolve(performance.now() - start));
    });
    watcher.observe(summary, { childList: true });
    slider.value = String(step);
    slider.dispatchEvent(new Event("input"));
  });
}

function cpuSecondsOfTheBinary(): number {
  const command = "TIMEFORMAT='%U %S'; time ../target/release/tipover check ../models/shop.ron >/dev/null";
  const [user, system] = spawnSync("bash", ["-c", command]).stderr.toString().split(" ").map(Number);
  return user + system;
}

async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / SECOND_MS;
}

test.setTimeout(600 * SECOND_MS);
const patiently = { timeout: 300 * SECOND_MS };

test("the verdict follows a slider within 300 ms", async ({ page }) => {
  await page.goto("./#gallery/shop");
  await page.locator("#verdict[data-stage=preview]").waitFor();
  const times: number[] = [];
  for (let step = -MOVES; step < 0; step++) {
    times.push(await page.evaluate(move, step));
    // Every other move interrupts a check and a run that have begun.
    await page.waitForTimeout(step % 2 ? 0 : 600);
  }
  const [median, slowest] = [MOVES >> 1, MOVES - 1].map((place) => Math.round(times.toSorted((a, b) => a - b)[place]));
  console.log(`A slider: ${median} ms in the median, and ${slowest} ms at most`);
  expect(median).toBeLessThan(300);
});

test("the check takes at most three times the binary's CPU time, and the report 45 s", async ({ page }) => {
  const binary = cpuSecondsOfTheBinary();
  await page.goto("./#gallery/shop");
  const check = await secondsOf(() => expect(confirmed(page)).toBeVisible(patiently));
  await page.locator("#curve-note", { hasNotText: "solver" }).waitFor();
  const report = await secondsOf(() => downloaded(page, () => press(page, "Download report")));
  console.log(
    `The check: ${check.toFixed(1)} s, against ${binary.toFixed(1)} s of CPU. The report: ${report.toFixed(1)} s`,
  );
  expect(check).toBeLessThan(3 * binary);
  expect(report).toBeLessThan(45);
});
