import { fileURLToPath } from "node:url";
import { configDefaults, defineConfig } from "vitest/config";

const greetings = {
  name: "greetings",
  resolveId: (id: string) => (id === "virtual:greeting" ? "\0greeting" : undefined),
  load: async (id: string) => (id === "\0greeting" ? 'export default "hello"' : undefined),
  transform: async (code: string, id: string) =>
    id.endsWith(".words") ? `export default ${JSON.stringify(code.trim().split(" "))}` : undefined,
};

export default defineConfig({
  plugins: [greetings],
  define: { __VERSION__: JSON.stringify("1.2.3") },
  resolve: { alias: { "@": fileURLToPath(new URL("./src", import.meta.url)) } },
  test: {
    globals: true,
    exclude: [...configDefaults.exclude, "**/left-out.*"],
    includeSource: ["src/*.ts"],
    setupFiles: "./test/setup.ts",
    globalSetup: "./test/global-setup.ts",
    env: { COLOUR: "green" },
  },
});
