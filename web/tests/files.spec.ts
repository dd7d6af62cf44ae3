// Files that are dropped or picked.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { SMALL, downloaded, expect, give, press, test, type, verdict, visit } from "./page";

const INCIDENT = readFileSync("../docs/example/incident.csv", "utf8");
const results = (page) => page.locator("#results:not([inert])");
const scrape = (seconds: number) =>
  `http_client_request_duration_seconds_count{server_address="orders",http_response_status_code="200"} ${100 * seconds}\n`;

async function drop(page, paths: string[]) {
  const devtools = await page.context().newCDPSession(page);
  const data = { items: [], files: paths.map((path) => resolve(path)), dragOperationsMask: 1 };
  await devtools.send("Input.dispatchDragEvent", { type: "dragEnter", x: 200, y: 200, data });
  await devtools.send("Input.dispatchDragEvent", { type: "dragOver", x: 200, y: 200, data });
  await devtools.send("Input.dispatchDragEvent", { type: "drop", x: 200, y: 200, data });
}

test.beforeEach(({ page }) => page.goto("./#files"));

test("a repository's folder and its traces are dropped, and become a model that reads its hidden .env", async ({
  page,
}) => {
  await page.getByLabel("Requests at the peak").fill("20/s");
  await drop(page, ["../examples/quotes/repo", "../examples/quotes/traces"]);
  await expect(results(page)).toContainText("3 services");
  await expect(page.locator("#picked")).toContainText(".env settings");
  await expect(page.locator("#picked")).toContainText("blip.pb.gz traces");
  await press(page, "Check this model");
  await expect(verdict(page)).toContainText("20/s");
  await page.reload();
  await page.locator("#part").selectOption({ label: "rates" });
  await expect(page.getByLabel("Workers, typed")).toHaveValue("16");
});

test("a CSV with its own headings has a control for which is which", async ({ page }) => {
  await give(page, { "panel.csv": INCIDENT.replace(/.*/, "Time,A,B,C,D") });
  await expect(results(page)).toContainText("which is which");
  const columns = { "First attempts": "A", "Attempts, retries included": "B", Successes: "C", Completions: "D" };
  for (const [label, heading] of Object.entries(columns))
    await page.locator("#columns").getByLabel(label).selectOption(heading);
  await expect(results(page)).toContainText("Metastable");
});

test("saved scrapes are diagnosed, once the time between them is given", async ({ page }) => {
  await give(page, { "before.txt": scrape(60), "after.txt": scrape(120) });
  await expect(page.getByLabel("The time between scrapes")).toHaveAttribute("aria-invalid", "true");
  await page.getByLabel("The time between scrapes").fill("60s");
  await expect(results(page)).toContainText("100/s");
});

test("picks add up, a CSV among other files is diagnosed, and each file is listed with what it was", async ({
  page,
}) => {
  await page.locator("#folder").setInputFiles("../docs/example/shop");
  await expect(results(page)).toContainText("5 services with 6 calls");
  await give(page, { "incident.csv": INCIDENT, "notes.md": "Nothing." });
  await expect(results(page)).toContainText(/5 services with 6 calls[^]*Metastable/);
  await expect(page.locator("#picked > li")).toContainText([
    "7 of 7 files used",
    "incident.csv metrics",
    "notes.md not used",
  ]);
  await press(page, "Remove incident.csv");
  await expect(results(page)).not.toContainText("Metastable");
});

test("two files of one name are both read", async ({ page }) => {
  const manifest = (name) =>
    `apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: ${name}}\nspec: {template: {spec: {containers: [{name: ${name}}]}}}`;
  await give(page, { "deployment.yaml": manifest("cart") });
  await give(page, { "deployment.yaml": manifest("stock") });
  await expect(page.locator("#picked > li")).toContainText([
    "deployment.yaml settings",
    "(2)/deployment.yaml settings",
  ]);
  await press(page, "Check this model");
  await expect(page.locator("#graph .box:not(.client) .name")).toHaveText([/cart|stock/, /cart|stock/]);
});

test("typing a load does not reopen an old model over the current one", async ({ page }) => {
  await give(page, { "old.ron": SMALL });
  await type(page, "Load", "123/s");
  await expect(verdict(page)).toContainText("123/s");
  await visit(page, "Your files");
  await page.getByLabel("Requests at the peak").fill("50/s");
  await page.keyboard.press("Tab");
  await visit(page, "Model");
  expect(await downloaded(page, () => press(page, "Download model"))).toContain("123/s");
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
  await page.locator("#folder").setInputFiles(outputDir);
  await page.getByRole("button", { name: /^Open .*db.ron/ }).click();
  // Three instances serve 300/s.
  await expect(verdict(page)).toContainText("Overloaded: 600/s is more than the 300/s");
});

test("the same model with a changed source is judged anew", async ({ page }) => {
  const model = SMALL.replace("(", '(sources: ["db.yaml"],').replace("700/s", "1500/s");
  const open = async (replicas: number) => {
    const manifest = `apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: db}\nspec: {replicas: ${replicas}, template: {spec: {containers: [{name: db}]}}}`;
    await give(page, { "m.ron": model, "db.yaml": manifest });
    await press(page, "Open m.ron");
  };
  await open(2);
  await expect(verdict(page)).toContainText("Vulnerable");
  await visit(page, "Your files");
  await press(page, "Remove db.yaml");
  await open(1);
  await expect(verdict(page)).toContainText("Overloaded");
});

test("a call under a mesh's policy shows and changes the caller's own numbers", async ({ page }) => {
  await page.locator("#folder").setInputFiles("../docs/example/shop");
  await press(page, "Check this model");
  await page.locator("#part").selectOption({ label: "web → price" });
  await expect(page.getByLabel("Timeout, typed")).toHaveValue("300 s");
  await type(page, "Timeout", "80ms");
  await type(page, "Attempts", "2");
  await expect(page.locator("#graph .wire", { hasText: "web → price" })).toContainText("80 ms ×6");
  await expect(page.getByLabel("Timeout, typed")).toHaveValue("80 ms");
});
