// How long the verdict and the plot take to follow a slider, beside the same check by the release binary.

import { spawnSync } from "node:child_process";
import { expect, test } from "@playwright/test";

const MOVES = 21;
const spread = (times: number[]): number[] =>
  [MOVES >> 1, MOVES - 1].map((place) => Math.round(times.toSorted((a, b) => a - b)[place] ?? 0));

/** From the slider's event to the frame after the new verdict. */
function move(step: number): Promise<number> {
  const [slider, verdict] = [
    document.querySelector<HTMLInputElement>("#controls [type=range]")!,
    document.querySelector("#verdict")!,
  ];
  const start = performance.now();
  return new Promise((resolve) => {
    const watch = new MutationObserver(
      () => (watch.disconnect(), requestAnimationFrame(() => resolve(performance.now() - start))),
    );
    watch.observe(verdict, { childList: true });
    slider.value = String(step);
    slider.dispatchEvent(new Event("input"));
  });
}

test("the verdict follows a slider within 200 ms", async ({ page }) => {
  await page.goto("./");
  await page.locator("#verdict[data-replayed=true]").waitFor();
  const [browser, binary]: [number[], number[]] = [[], []];
  for (let step = -15; browser.length < MOVES; step++) {
    browser.push(await page.evaluate(move, step));
    const [load, start] = [await page.getByLabel("Load, typed").inputValue(), performance.now()];
    spawnSync("../target/release/tipover", [
      "check",
      "../models/checkout.ron",
      "--no-witness",
      "--curve=20",
      `--set=clients.web.load=${load}`,
    ]);
    binary.push(performance.now() - start);
  }
  console.log(
    `Median and worst, in ms: ${spread(browser).join(", ")} in the browser, and ${spread(binary).join(", ")} in a terminal`,
  );
  expect(spread(browser)[0]).toBeLessThan(200);
});
