// The calculators, the addresses, and a phone.

import { spawnSync } from "node:child_process";
import { PHONE, SMALL, expect, link, press, test, verdict, visit } from "./page";

const answer = (page) => page.locator("#answer");
const field = (page, name) => page.locator(`#calc-view [name=${name}]`);

test("every calculator answers its example as the binary does, on a phone", async ({ page }) => {
  await page.setViewportSize(PHONE);
  await page.goto("./#calc");
  await expect(page.locator("#question option")).toHaveCount(17);
  for (const name of await page.locator("#question option").evaluateAll((all) => all.map((option) => option.value))) {
    await page.locator("#question").selectOption(name);
    const boxes = page.locator(`form[name=${name}] input`);
    await boxes.first().waitFor();
    const flags = await boxes.evaluateAll((all) =>
      all.filter((box) => box.value).map((box) => `--${box.name}=${box.value}`),
    );
    await expect(answer(page)).toHaveText(
      spawnSync("../target/debug/tipover", ["calc", name, ...flags])
        .stdout.toString()
        .split("\n\n")[0],
    );
    expect(await page.evaluate(() => document.documentElement.scrollWidth), name).toBe(PHONE.width);
  }
});

test("a mistake marks its field in the form's own words, and the form shows what is optional or a choice", async ({
  page,
}) => {
  await page.goto("./#calc/breaker");
  await expect(page.getByRole("group", { name: "Fill in one of these" }).getByRole("textbox")).toHaveCount(2);
  await expect(page.getByLabel("It opens when this share of the window fails optional")).toBeVisible();
  await field(page, "window").fill("20");
  await expect(page.locator(".mistake")).toHaveText("Fill in exactly one of these.");
  await field(page, "consecutive").fill("");
  await expect(field(page, "threshold")).toHaveAttribute("aria-invalid", "true");
  await expect(page.locator(".mistake")).toHaveText("This is needed.");
  await field(page, "threshold").fill("50%");
  await expect(page.locator("#calc-curve .line")).toBeVisible();

  await visit(page, "Your numbers");
  await page.getByLabel("Requests that the service works on at once").fill("0");
  await press(page, "Check it");
  await expect(page.locator("#start-view [aria-invalid]")).toHaveAttribute("name", "workers");
  await expect(page.locator("#start-view .mistake")).not.toContainText(/--|services\./);
});

test("the pool form answers for its latency beside its timeout", async ({ page }) => {
  await page.goto("./#calc/pool");
  await field(page, "latency").fill("100ms");
  // 300/s for 3 s, and for 100 ms.
  await expect(answer(page)).toContainText(/needs 900 slots.*at a latency of 100 ms the pool needs 30 of/);
});

test("a comma inside a load makes no two of it, and an availability needs no sign", async ({ page }) => {
  await page.goto("./#calc/latency");
  await field(page, "rate").fill("1,200/s");
  await expect(page.locator(".mistake")).toContainText('write "1200/s" or "1.2/s"');
  await field(page, "rate").fill("100/s, 200/s");
  await expect(page.locator("#figures tr")).toHaveCount(3);
  await page.goto("./#calc/availability?nodes=2&each=99.9");
  await expect(answer(page)).toContainText("99.9999%");
});

test("what is typed while another form loads does not break that", async ({ page }) => {
  await page.goto("./#calc/pool");
  await field(page, "slots").waitFor();
  await page.evaluate(() => {
    location.hash = "calc/headroom";
    Object.assign(document.querySelector("[name=slots]"), { value: "7" }).dispatchEvent(
      new Event("input", { bubbles: true }),
    );
  });
  await expect(answer(page)).toContainText("after losing 1 of 3 nodes at 70%");
  await expect(page).toHaveURL(/#calc\/headroom$/);
});

test("views have addresses, Back stays on the site, and a reload keeps what was typed", async ({ page }) => {
  await page.goto(link(SMALL));
  await expect(verdict(page)).toContainText("700/s");
  await visit(page, "Your numbers");
  await page.getByLabel("Requests at the peak", { exact: true }).fill("77/s");
  await visit(page, "Calculators");
  await page.locator("#question").selectOption("drain");
  await field(page, "backlog").fill("2000");
  await page.reload();
  // 2,000 over 2,000/s.
  await expect(answer(page)).toContainText("drains in 1 s");
  await page.goBack();
  await expect(page.locator("#question")).toHaveValue("pool");
  await page.goBack();
  await expect(page.getByLabel("Requests at the peak", { exact: true })).toHaveValue("77/s");
  await page.goBack();
  await expect(page.locator("#graph .name")).toHaveText(["web", "▲ db"]);
});

test("on a phone no view is too wide, a table keeps its rows whole, and progress covers nothing", async ({ page }) => {
  await page.setViewportSize(PHONE);
  await page.goto("./#gallery/shop");
  await expect(verdict(page)).toBeVisible();
  await expect(page.locator("#checking button")).toBeVisible();
  // Both in one frame, since each new answer moves them.
  const gap = await page.evaluate(() => {
    const box = (selector: string) => document.querySelector(selector).getBoundingClientRect();
    return box("#checking button").top - box("#summary").bottom;
  });
  expect(gap).toBeGreaterThanOrEqual(0);
  for (const view of ["Model", "Gallery", "Your numbers", "Your files", "Saved"]) {
    await visit(page, view);
    await expect(page.locator("nav [aria-current]")).toHaveText(view);
    expect(await page.evaluate(() => document.documentElement.scrollWidth), view).toBe(PHONE.width);
  }
  await page.goto("./#calc/latency");
  await expect(page.locator("#figures tr")).toHaveCount(13);
  const heights = await page.locator("#figures tr").evaluateAll((rows) => rows.map((row) => row.clientHeight));
  expect(Math.max(...heights)).toBeLessThan(1.2 * Math.min(...heights));
});
