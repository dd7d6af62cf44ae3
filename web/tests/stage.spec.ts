// The graph, and the runs that are played on it.

import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { PHONE, SMALL, confirmed, expect, link, moment, press, test, verdict } from "./page";

/** The successes a second in the present frame. */
async function succeeding(page) {
  return Number(/([\d.]+)\/s succeed/.exec(await moment(page).textContent())?.[1]);
}

/** The labels of the graph that a line or a box touches. */
function crossedLabels() {
  const boxes = [...document.querySelectorAll("#graph .frame")].map((box) => box.getBoundingClientRect());
  const points = [...document.querySelectorAll<SVGPathElement>("#graph .route")].flatMap((path) =>
    Array.from({ length: path.getTotalLength() / 2 }, (_, step) =>
      path.getPointAtLength(2 * step).matrixTransform(path.getScreenCTM()),
    ),
  );
  const isCrossed = (label: Element) => {
    const { left, right, top, bottom } = label.getBoundingClientRect();
    return (
      points.some(({ x, y }) => x > left && x < right && y > top && y < bottom) ||
      boxes.some((box) => box.left < right && left < box.right && box.top < bottom && top < box.bottom)
    );
  };
  return [...document.querySelectorAll("#graph .wire text")].filter(isCrossed).map((label) => label.textContent);
}

test("the outage outlives its cause, and shedding ends it for good", async ({ page }) => {
  await page.goto(link(SMALL));
  await expect(moment(page)).toContainText("30 s after the cause ended, 0/s succeed");
  await expect(page.locator("#timeline .label")).toHaveText(["cause starts", "cause ends"]);
  await expect(page.locator("#graph .full .count")).toContainText("of 2K wait");
  await expect(page.locator("#graph .retries")).toHaveCSS("visibility", "visible");
  await expect(confirmed(page)).toBeVisible();
  await page.locator("#shed").click();
  await press(page, "Restore the load");
  await expect(page.locator("#timeline .label")).toContainText(["load shed", "load restored"]);
  await expect.poll(() => succeeding(page)).toBeGreaterThan(550);
  await expect(page.locator("#graph .retries")).toHaveCSS("visibility", "hidden");
});

test("a fix in mid-collapse brings it back, and leaves the model as it is", async ({ page }) => {
  await page.emulateMedia({ reducedMotion: "no-preference" });
  await page.goto(link(SMALL));
  await expect(moment(page)).toBeVisible();
  await page.locator("#time").fill("60");
  expect(await succeeding(page)).toBe(0);
  await press(page, "Apply a fix");
  await expect(page.locator("#timeline .label")).toContainText(["fix applied"]);
  await expect.poll(() => succeeding(page)).toBeGreaterThan(550);
  await expect(verdict(page)).toContainText("Vulnerable");
});

test("the chosen scenario outlasts the check, and the caption is of the run that is played", async ({ page }) => {
  await page.goto(link(SMALL));
  await page.getByLabel("Scenario").selectOption("blip");
  await expect(confirmed(page)).toBeVisible();
  await expect(page.locator("#scenario option:checked")).toHaveText("blip");
  await page.getByLabel("Scenario").selectOption("the check's trigger");
  const { witness } = JSON.parse(
    spawnSync("../target/debug/tipover", ["check", "-", "--format=json"], { input: SMALL }).stdout,
  );
  const [, amount, unit] = /lasts: ?"([\d.]+)(\w+)"/.exec(witness.scenario);
  await expect(page.locator("#caption")).toContainText(`for ${amount} ${unit}`);
});

test("no line crosses a label, and the loop reaches each weak point, at both widths", async ({ page }) => {
  await page.goto("./#gallery/shop");
  await expect(page.locator("#graph .weak .name").first()).toBeVisible();
  expect(await page.evaluate(crossedLabels)).toEqual([]);
  const loop = await page.locator("#graph .loop title").allTextContents();
  for (const weak of await page.locator("#graph .weak title").allTextContents()) {
    expect(loop.some((call) => call.endsWith(`→ ${weak}`))).toBe(true);
  }
  const wide = await page.locator("#graph svg").getAttribute("viewBox");
  await page.setViewportSize(PHONE);
  await expect(page.locator("#graph svg")).not.toHaveAttribute("viewBox", wide);
  expect(await page.evaluate(crossedLabels)).toEqual([]);
});

test("a hundred services stay readable, with the weak point in view, in the dark", async ({ page }) => {
  const calls = (index) =>
    [1, 2, 3]
      .map((child) => 3 * index + child)
      .filter((to) => to < 100)
      .map((to) => `(to: "s${to}"${to === 77 ? ', timeout: "200ms", retry: (attempts: 3)' : ""})`);
  const service = (_, index) =>
    `"s${index}": (workers: ${index === 77 ? 2 : 500}, work: Exponential("${index === 77 ? 10 : 1}ms"), blocking: false, calls: [${calls(index)}])`;
  const services = Array.from({ length: 100 }, service);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(link(`(services: {${services}}, clients: {"web": (load: Poisson("100/s"), call: (to: "s0"))})`));
  await expect(page.locator("#graph .weak .name")).toHaveText("▲ s77");
  await expect(page.locator("#graph .weak")).toBeInViewport();
  const nameHeight = () => document.querySelector("#graph .weak .name").getBoundingClientRect().height;
  expect(await page.evaluate(nameHeight)).toBeGreaterThan(10);
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(15, 18, 22)");
});

test("the gallery names each failure, with its plot", async ({ page }) => {
  await page.goto("./#gallery");
  const card = page.locator("#gallery-view li").first();
  await expect(card.getByRole("heading")).toHaveText("Retries at two layers");
  await expect(card.locator(".line")).toHaveCount(2);
});

// All of them take a quarter of an hour, so only a release tries each.
const models = process.env["EVERY_MODEL"] ? readdirSync("../models") : ["cold-cache.ron", "small-pool.ron"];
for (const file of models) {
  test(`the verdict on ${file} is the binary's`, async ({ page }) => {
    test.setTimeout(600_000);
    await page.goto(`./#gallery/${file.replace(".ron", "")}`);
    const { summary } = JSON.parse(
      spawnSync("../target/debug/tipover", ["check", `../models/${file}`, "--format=json"]).stdout,
    );
    await expect(confirmed(page)).toHaveText(summary.replaceAll("`", ""), { timeout: 500_000 });
  });
}
