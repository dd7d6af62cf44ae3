import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { deflateSync, gzipSync } from "node:zlib";
import { expect, test } from "@playwright/test";

const link = (model) => `./#model=${deflateSync(model).toString("base64url")}`;
const shipped = (name) => readFileSync(`../models/${name}`, "utf8");
const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();
const verdict = (page) => page.locator("#verdict[aria-busy=false]");
const replayed = (page) => page.locator("#verdict[aria-busy=false][data-replayed=true]");

test.beforeEach(({ page, baseURL }) => {
  page.on("pageerror", (error) => expect(error).toBeUndefined());
  page.on("request", (request) =>
    expect(request.url().replace(/^blob:/, "")).toMatch(new RegExp(`^(${baseURL}|data:)`)),
  );
});

test("the first load is under 3 MB, compressed", async ({ page }) => {
  const fetched = new Set();
  page
    .context()
    .on("request", (request) => fetched.add(new URL(request.url()).pathname.replace(/^\/$/, "/index.html")));
  await page.goto("./");
  await expect(replayed(page)).toBeVisible();
  const files = [...fetched].filter((path) => path.startsWith("/"));
  expect(files.filter((path) => path.endsWith(".wasm"))).toHaveLength(1);
  expect(files.reduce((sum, path) => sum + gzipSync(readFileSync(`dist${path}`)).length, 0)).toBeLessThan(3e6);
});

test("a part that does not load is named, and tried again", async ({ page }) => {
  await page.route("**/*.wasm", (route) => route.abort(), { times: 1 });
  await page.goto("./");
  await expect(verdict(page)).toContainText("did not load");
  await press(page, "Gallery");
  await press(page, "checkout");
  await expect(verdict(page)).toContainText("Vulnerable");
});

test("a hundred services stay readable, with the weak point in view, in the dark", async ({ page }) => {
  const calls = (index) =>
    [3 * index + 1, 3 * index + 2, 3 * index + 3]
      .filter((to) => to < 100)
      .map((to) => `(to: "s${to}"${to === 77 ? ', timeout: "200ms", retry: (attempts: 3)' : ""})`);
  const service = (_, index) =>
    `"s${index}": (workers: ${index === 77 ? 2 : 500}, work: Exponential("${index === 77 ? 10 : 1}ms"), blocking: false, calls: [${calls(index)}])`;
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(
    link(
      `(services: {${Array.from({ length: 100 }, service)}}, clients: {"web": (load: Poisson("100/s"), call: (to: "s0"))})`,
    ),
  );
  await expect(verdict(page)).toContainText("Vulnerable");
  await page.locator("#graph").scrollIntoViewIfNeeded();
  await expect(page.locator("#graph .weak text")).toHaveText("▲ s77");
  await expect(page.locator("#graph .weak")).toBeInViewport();
  const boxes = await page
    .locator("#graph rect")
    .evaluateAll((all) => all.map((box) => box.getBoundingClientRect().toJSON()));
  const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  expect([boxes.length, boxes.some((a) => a.height < 22 || boxes.some((b) => overlap(a, b)))]).toEqual([101, false]);
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(23, 25, 28)");
});

test("it opens on an example, follows the keyboard, and a reload loses nothing", async ({ page }) => {
  await page.goto("./");
  await expect(verdict(page)).toContainText("Vulnerable: healthy at 700/s");
  await expect(page.locator("#graph .weak text")).toHaveText("▲ db");
  await page.getByRole("slider", { name: "Load" }).press("Home");
  await expect(verdict(page)).toContainText("Stable: healthy at 70/s");
  await expect(page.locator("#editor")).toContainText('Poisson("70/s")');
  await page.reload();
  await expect(verdict(page)).toContainText("Stable: healthy at 70/s");
  await press(page, "Undo");
  await expect(verdict(page)).toContainText("Vulnerable");
});

test("the controls, the model and the verdict always agree", async ({ page }) => {
  await page.goto(link(shipped("checkout.ron").replace('Poisson("700/s")', 'Poisson("200/s")')));
  await expect(verdict(page)).toContainText("Stable: healthy at 200/s");
  // Three changes at one instant, of which the last two wait for the first.
  await page.evaluate(() => {
    for (const [label, value] of [
      ["Attempts", "4"],
      ["Load", "900/s"],
      ["Timeout", "3s"],
    ]) {
      Object.assign(document.querySelector(`[aria-label="${label}, typed"]`), { value }).dispatchEvent(
        new Event("change"),
      );
    }
  });
  await expect(verdict(page)).toContainText("Vulnerable: healthy at 900/s");
  await page.getByLabel("Load, typed").fill("2,000/s");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("That change was not made");
  await expect(page.getByLabel("Load, typed")).toHaveValue("900/s");
  await page.getByLabel("Retry budget, typed").fill("0.1");
  await page.keyboard.press("Enter");
  await page.getByRole("slider", { name: "Retry budget" }).press("ArrowLeft");
  await expect(page.getByLabel("Retry budget, typed")).toHaveValue("0.094");
});

test("a model is opened with the files beside it", async ({ page }, { outputDir }) => {
  mkdirSync(`${outputDir}/k8s`, { recursive: true });
  writeFileSync(
    `${outputDir}/k8s/db.yaml`,
    "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: db}\nspec: {replicas: 3, template: {spec: {containers: [{name: db}]}}}",
  );
  writeFileSync(
    `${outputDir}/db.ron`,
    '(sources: ["k8s"], services: {"db": (workers: 1, work: Fixed("10ms"))}, clients: {"web": (load: Poisson("600/s"), call: (to: "db"))})',
  );
  await page.goto("./");
  await page.locator("#folder").setInputFiles(outputDir);
  await page.getByRole("button", { name: /^Open .*db.ron/ }).click();
  // Three instances serve 300/s.
  await expect(verdict(page)).toContainText("Overloaded: 600/s is more than the 300/s");
  await page.reload();
  await expect(verdict(page)).toContainText("more than the 300/s");
});

test("the witness plays, and a fix is applied, compared and undone", async ({ page }) => {
  await page.goto("./");
  await expect(replayed(page)).toBeVisible();
  await press(page, "Play");
  await press(page, "Find fixes");
  await expect(page.locator("#moment")).toContainText(", 0/s succeed");
  await press(page, "Apply");
  await expect(page.locator("#comparison")).toContainText(/Before.?vulnerable.*After.?stable/);
  await press(page, "Undo the fix");
  await expect(verdict(page)).toContainText("Vulnerable");
});

test("five numbers give a verdict, a mistake is marked, and files download", async ({ page }) => {
  await page.goto("./");
  await press(page, "Your numbers");
  await page.getByLabel("Requests at the peak").first().fill("1200/s");
  await press(page, "Check it");
  await expect(verdict(page)).toContainText("Overloaded: 1200/s");
  const downloaded = async (name) =>
    readFileSync(await (await Promise.all([page.waitForEvent("download"), press(page, name)]))[0].path(), "utf8");
  expect(await downloaded("Download model")).toContain("1200/s");
  expect(await downloaded("Download report")).toContain("<h2>What to change</h2>");
  await page.locator(".cm-content").fill(shipped("checkout.ron").replace("workers: 120", "wrokers: 120"));
  await expect(verdict(page)).toContainText('line 10: there is no field "wrokers"');
  await expect(page.locator(".cm-lintRange-error")).toHaveText("wrokers");
});

test("dropped files are imported or diagnosed", async ({ page }) => {
  test.setTimeout(600_000);
  await page.goto("./");
  const drop = (text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "incident.csv"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  };
  await expect(verdict(page)).toBeVisible();
  await page.evaluate(drop, readFileSync("../docs/example/incident.csv", "utf8"));
  await expect(page.locator("#result .answer")).toContainText("Metastable");
  await page.locator("#load").fill("100/s");
  await page.locator("#folder").setInputFiles("../docs/example/shop");
  await expect(page.locator("#result .answer")).toContainText("5 services with 6 calls");
  await press(page, "Check this model");
  await expect(page.locator("#editor")).toContainText("sources");
  await expect(verdict(page)).toContainText("guessed numbers", { timeout: 540_000 });
});

test("names stay text, and a bad link gets a clear message", async ({ page }) => {
  const name = "<img src=x onerror=document.title=42> дб";
  await page.goto(
    link(
      shipped("checkout.ron")
        .replace(/.*services\.db.*/g, "")
        .replaceAll('"db"', `"${name}"`),
    ),
  );
  await page.locator("#part").selectOption({ label: name });
  await page.getByLabel("Workers, typed").fill("21");
  await page.keyboard.press("Enter");
  await expect(page.locator("#editor")).toContainText("workers: 21");
  expect([await page.locator("main img:not(.cm-widgetBuffer)").count(), await page.title()]).toEqual([0, "tipover"]);
  await page.goto(link(shipped("checkout.ron")).slice(0, 200));
  await expect(page.getByRole("alert")).toContainText("damaged");
  await page.goto(link(" ".repeat(50e6)));
  await expect(page.getByRole("alert")).toContainText("over 1 MB");
});

test("long work can be cancelled, and leaves no verdict", async ({ page }) => {
  await page.goto(link(shipped("shop.ron")));
  await press(page, "Cancel");
  await expect(verdict(page)).toContainText("Cancelled");
  await expect(page.locator("#graph svg, #controls input, #why li")).toHaveCount(0);
  await expect(page.getByRole("button", { name: "Check again" })).toBeVisible();
});

test("every calculator answers its example, on a phone", async ({ page }) => {
  await page.setViewportSize({ width: 360, height: 740 });
  await page.goto("./");
  await expect(verdict(page)).toBeVisible();
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  await press(page, "Your files");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  await press(page, "Calculators");
  const names = [
    ...spawnSync("../target/debug/tipover", ["calc", "--help"])
      .stdout.toString()
      .matchAll(/^ {2}([a-z-]+) {2,}[A-Z]/gm),
  ].map((found) => found[1]);
  for (const name of names.filter((command) => command !== "help")) {
    const example = spawnSync("../target/debug/tipover", ["calc", name, "--help"])
      .stdout.toString()
      .replaceAll("\\\n", "")
      .match(/^ {2}tipover (.*)/m)[1];
    await page.locator("#question").selectOption(name);
    await expect(page.locator("#answer .answer")).toHaveText(
      spawnSync(`../target/debug/tipover ${example}`, { shell: true }).stdout.toString().split("\n\n")[0],
    );
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  }
});

test("its verdicts are the binary's on the shipped models", async ({ page }) => {
  test.setTimeout(900_000);
  await page.goto("./");
  // All of them take three minutes, so only a release tries each.
  const step = process.env["EVERY_MODEL"] ? 1 : 7;
  for (const file of readdirSync("../models").filter((_, place) => place % step === 0)) {
    await press(page, "Gallery");
    await press(page, file.replace(".ron", ""));
    const { summary } = JSON.parse(
      spawnSync("../target/debug/tipover", ["check", `../models/${file}`, "--no-witness", "--format=json"]).stdout,
    );
    await expect(verdict(page), file).toContainText(summary, { timeout: 300_000 });
  }
});
