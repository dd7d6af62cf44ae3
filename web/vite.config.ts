import { defineConfig } from "vite";

// Relative paths, so that the site works from any folder of any host.
export default defineConfig({
  base: "./",
  worker: { format: "es" },
  build: { chunkSizeWarningLimit: 700 },
  logLevel: "warn",
});
