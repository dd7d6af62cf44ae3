// Makes the README's animation: a collapse, and a fix that ends it.

import { expect, test } from "@playwright/test";
import sharp from "sharp";

const VIEW = { width: 1200, height: 736 };
/** Of a run's frames, every so many is filmed, for so long. */
const STRIDE = 3;
const FRAME_MS = 140;
const HOLD_MS = 1800;
/** Well after the cause has ended, and well after the system has come back. */
const FIXED_AT = 72;
const LAST = 135;
/** How far the dots move from one picture to the next, in the time of their own animation. */
const DOTS_MS = 60;

test("a collapse and its cure", async ({ page }) => {
  const pictures: Buffer[] = [];
  const delay: number[] = [];
  const film = async (first: number, last: number) => {
    if (first > last) return delay.splice(-1, 1, HOLD_MS);
    await page.locator("#time").fill(String(first));
    await page.locator("#time").blur();
    const moveDots = (time: number) => {
      for (const dots of document.getAnimations()) Object.assign(dots, { playbackRate: 0, currentTime: time });
    };
    await page.evaluate(moveDots, DOTS_MS * pictures.length);
    pictures.push(await page.screenshot());
    delay.push(FRAME_MS);
    return film(first + STRIDE, last);
  };

  await page.setViewportSize(VIEW);
  await page.goto("./");
  await expect(page.locator("#verdict[data-stage=checked]")).toBeVisible();
  await film(0, FIXED_AT);
  await page.getByRole("button", { name: "Apply a fix" }).click();
  await expect(page.locator("#caption")).toContainText("The fix");
  await film(FIXED_AT, LAST);
  await sharp(pictures, { join: { animated: true } })
    .gif({ delay, colours: 64, dither: 0, interFrameMaxError: 4 })
    .toFile("../docs/playground.gif");
});
