import { execSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

const executablePath = process.env["CHROMIUM"] ?? execSync("command -v chromium").toString().trim();
const args = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export default defineConfig({
  projects: ["tests", "benches", "film"].map((name) => ({ name, testDir: name })),
  timeout: 120_000,
  expect: { timeout: 60_000 },
  workers: 1,
  reporter: "list",
  use: { baseURL: "http://127.0.0.1:4179/", launchOptions: { executablePath, args } },
  webServer: { command: "npm run serve -- --port 4179 --strictPort", port: 4179 },
});
