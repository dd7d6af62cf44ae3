// The verdict, the controls and the visitor's own work.

import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { SMALL, confirmed, downloaded, editor, expect, link, press, shipped, test, type, verdict, visit } from "./page";

test("the first load is under 3 MB, compressed", async ({ page }) => {
  const fetched = new Set<string>();
  page
    .context()
    .on("request", (request) => fetched.add(new URL(request.url()).pathname.replace(/^\/$/, "/index.html")));
  await page.goto("./");
  await expect(confirmed(page)).toContainText("Vulnerable: healthy at 700/s");
  const files = [...fetched].filter((path) => path.startsWith("/"));
  expect(files.filter((path) => path.endsWith(".wasm"))).toHaveLength(1);
  expect(files.reduce((sum, path) => sum + gzipSync(readFileSync(`dist${path}`)).length, 0)).toBeLessThan(3e6);
});

test("a part that does not load is named, and tried again", async ({ page }) => {
  await page.route("**/*.wasm", (route) => route.abort(), { times: 1 });
  await page.goto("./");
  await expect(verdict(page)).toContainText("did not load");
  await press(page, "Try again");
  await expect(verdict(page)).toContainText("Vulnerable");
});

test("the solver answers first, is never shown as a pass, and a cancelled check confirms nothing", async ({ page }) => {
  await page.goto("./#gallery/shop-fixed");
  await expect(page.locator("#verdict[data-stage=preview]")).toContainText("Not yet confirmed");
  await page.locator("#checking").getByRole("button", { name: "Cancel" }).click();
  await expect(page.locator("#standing")).toHaveText("Not confirmed: the check was cancelled.");
  await expect(verdict(page)).not.toContainText("Stable");
  await expect(page.locator("#verdict")).not.toHaveAttribute("data-tone", "good");
});

test("a pass goes as soon as the model changes", async ({ page }) => {
  await page.goto(link(SMALL.replace("700/s", "100/s")));
  await expect(confirmed(page)).toContainText("Stable");
  const text = await editor(page);
  await text.focus();
  // From within the page, so that the next check cannot come between the typing and the look.
  const inTheNextFrame = await text.evaluate(async () => {
    document.execCommand("insertText", false, " ");
    await new Promise(requestAnimationFrame);
    return document.querySelector("#summary").textContent;
  });
  expect(inTheNextFrame).not.toContain("Stable");
});

test("one's own model outlives a gallery model, any number of moves, and a reload", async ({ page }) => {
  await page.goto("./#start");
  await page.getByLabel("Requests at the peak", { exact: true }).fill("1234/s");
  await press(page, "Check it");
  await expect(verdict(page)).toContainText("Overloaded: 1234/s");
  await visit(page, "Gallery");
  await visit(page, "Retry storm");
  for (let move = 0; move < 35; move++) await page.getByRole("slider", { name: "Load" }).press("ArrowLeft");
  await expect(page.locator("#name")).toHaveText("my retry-storm");
  await visit(page, "Saved");
  await page.reload();
  await page.getByLabel("The name of my service").fill("orders");
  await page.keyboard.press("Enter");
  await press(page, "Open orders");
  await expect(verdict(page)).toContainText("Overloaded: 1234/s");
});

test("Ctrl+Z after opening a link changes nothing, and what is undone can be redone", async ({ page }) => {
  await page.goto(link(SMALL));
  const text = await editor(page);
  await text.press("Control+z");
  await expect(text).toContainText("700/s");
  await type(page, "Load", "100/s");
  await expect(text).toContainText('Poisson("100/s")');
  await text.press("Control+z");
  await expect(text).toContainText("700/s");
  await press(page, "Redo");
  await expect(verdict(page)).toContainText("100/s");
  await page.reload();
  await expect(verdict(page)).toContainText("100/s");
});

test("a control shows the model's value after another part was chosen during a slow check", async ({ page }) => {
  await page.goto("./#gallery/shop");
  await page.locator("#part").selectOption({ label: "payments" });
  await page.getByRole("slider", { name: "Workers" }).press("End");
  await page.locator("#part").selectOption({ label: "mail" });
  await expect(page.getByLabel("Workers, typed")).toHaveValue("4");
  await page.locator("#part").selectOption({ label: "payments" });
  await expect(page.getByLabel("Workers, typed")).toHaveValue("240");
  expect(await downloaded(page, () => press(page, "Download model"))).toContain("instances: 2, workers: 240");
});

test("changes at one instant all arrive, and one that is refused is marked and taken back", async ({ page }) => {
  await page.goto(link(SMALL.replace("700/s", "100/s")));
  await expect(verdict(page)).toContainText("100/s");
  await page.evaluate(() => {
    for (const [label, value] of Object.entries({ Attempts: "4", Load: "900/s", Timeout: "300ms" })) {
      const box = document.querySelector(`[aria-label="${label}, typed"]`);
      Object.assign(box, { value }).dispatchEvent(new Event("change"));
    }
  });
  await expect(await editor(page)).toContainText(/900\/s.*300ms.*attempts: 4/);
  await type(page, "Load", "2,000/s");
  await expect(page.locator("#controls .mistake")).toContainText("can be read two ways");
  await expect(page.getByLabel("Load, typed")).toHaveValue("900/s");
  await type(page, "Retry budget", "10%");
  await page.getByRole("slider", { name: "Retry budget" }).press("ArrowLeft");
  await expect(await editor(page)).toContainText("9.4%");
  await type(page, "Retry budget", "");
  await expect(await editor(page)).not.toContainText("budget");
});

test("a report goes on when a control moves, and says which model it is about", async ({ page }) => {
  await page.goto(link(SMALL));
  const report = await downloaded(page, async () => {
    await press(page, "Download report");
    await type(page, "Load", "100/s");
  });
  expect(report).toContain("Vulnerable: healthy at 700/s");
  expect(report).toContain("<h2>What to change</h2>");
  await expect(page.getByRole("alert")).toContainText("as it was when you asked");
});

test("a search for fixes that is cancelled says so, and the fixes stay after one is applied", async ({ page }) => {
  await page.goto(link(SMALL));
  await expect(verdict(page)).toContainText("Vulnerable");
  // At one instant, so that the search cannot end first.
  await page.evaluate(() => {
    for (const button of ["#find", "#fixing button"]) document.querySelector<HTMLElement>(button).click();
  });
  await expect(page.locator("#fix-note")).toHaveText("The search for fixes was cancelled.");
  await press(page, "Find fixes");
  await press(page, "Apply");
  await expect(confirmed(page)).toContainText("Stable");
  await expect(page.locator("#fixes ol > li").first()).toContainText("Applied");
  await press(page, "Apply");
  await expect(page.locator("#fixes ol > li").nth(1)).toContainText("Applied");
  await press(page, "Undo the fix");
  await expect(verdict(page)).toContainText("Vulnerable");
  expect(await downloaded(page, () => press(page, "Download model"))).toBe(SMALL);
});

test("an answer to a guess goes into the model, and settles the verdict", async ({ page }) => {
  const guesses = 'assumed: {"services.db.workers": "20 in 2..20"}, scenarios';
  await page.goto(link(SMALL.replace("700/s", "200/s").replace("scenarios", guesses)));
  await expect(confirmed(page)).toContainText("Unknown");
  const question = page.getByLabel("How many requests does an instance of db work on at once?");
  await question.fill("lots");
  await press(page, "Answer");
  await expect(question).toHaveAttribute("aria-invalid", "true");
  await question.fill("6");
  await press(page, "Answer");
  await expect(confirmed(page)).toContainText("Vulnerable");
  await press(page, "Undo");
  await press(page, "The guess is right");
  await expect(confirmed(page)).toContainText("Stable: healthy at 200/s");
});

test("a mistake is marked at its place, names stay text, and a bad link gets a clear message", async ({ page }) => {
  const name = "<img src=x onerror=document.title=42> дб";
  await page.goto(link(SMALL.replaceAll('"db"', `"${name}"`)));
  await page.locator("#part").selectOption({ label: name });
  await type(page, "Workers", "21");
  const text = await editor(page);
  await expect(text).toContainText("workers: 21");
  expect([await page.locator("main img:not(.cm-widgetBuffer)").count(), await page.title()]).toEqual([0, "tipover"]);
  await text.fill(shipped("checkout").replace("workers: 120", "wrokers: 120"));
  await expect(verdict(page)).toContainText('In line 10: there is no field "wrokers"');
  await expect(page.locator(".cm-lintRange-error")).toHaveText("wrokers");
  await page.goto(link(shipped("checkout")).slice(0, 200));
  await expect(page.getByRole("alert")).toContainText("damaged");
  await page.goto(link(" ".repeat(50e6)));
  await expect(page.getByRole("alert")).toContainText("over 1 MB");
});

test("two tabs that change one model each keep their own", async ({ page, context }) => {
  const other = await context.newPage();
  await page.goto(link(SMALL));
  await other.goto(link(SMALL));
  await type(page, "Load", "111/s");
  await expect(page.locator("#name")).toHaveText("my shared model");
  await type(other, "Load", "222/s");
  await expect(other.locator("#name")).toHaveText("my shared model 2");
  await visit(other, "Saved");
  await press(other, "Open my shared model");
  await type(other, "Load", "333/s");
  await expect(verdict(other)).toContainText("333/s");
  await type(page, "Attempts", "2");
  await expect(page.locator("#name")).toHaveText("my shared model 3");
});

test("the list in one tab follows the edits in another, and a new name does not swallow a click", async ({
  page,
  context,
}) => {
  await page.goto(link(SMALL));
  await type(page, "Load", "111/s");
  await expect(verdict(page)).toContainText("111/s");
  const other = await context.newPage();
  await other.goto("./#mine");
  await other.getByLabel("The name of my shared model").waitFor();
  await type(page, "Load", "122/s");
  await expect(verdict(page)).toContainText("122/s");
  await other.getByLabel("The name of my shared model").fill("orders");
  await other.getByText("Open", { exact: true }).click();
  await expect(verdict(other)).toContainText("122/s");
  await expect(other.locator("#name")).toHaveText("orders");
});

test("a model that only meets its requirements has no good colour", async ({ page }) => {
  await page.goto(link(SMALL.replace("scenarios", 'require: [UtilizationAtMost("80%")], scenarios')));
  await expect(confirmed(page)).toContainText("It meets its requirements");
  await expect(page.locator("#verdict")).toHaveAttribute("data-tone", "plain");
});
