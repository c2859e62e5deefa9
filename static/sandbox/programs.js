// The commands that are modules of ours. They win over a package's command of the same name.
//
// A module exports `main(process, prepared)`, which gives the exit status. It may export `prepare(process)`, which
// a spare worker runs ahead of time, and `reusable` if it runs no one else's code, so that its worker can be kept.

import { TOOLS } from "./pip/tools.js";

/** @type {Record<string, string>} */
export const PROGRAMS = {
  bash: "shell/main.js",
  sh: "shell/main.js",
  git: "git/main.js",
  ruff: "ruff/main.js",
  node: "node/main.js",
  tsx: "node/main.js",
  "ts-node": "node/main.js",
  "ts-node-esm": "node/main.js",
  jest: "runners/jest/main.js",
  vitest: "runners/vitest/main.js",
  "vitest-worker": "runners/vitest/worker.js",
  "vite-modules": "vite/main.js",
  npm: "npm/main.js",
  npx: "npm/main.js",
  pnpm: "npm/main.js",
  pnpx: "npm/main.js",
  yarn: "npm/main.js",
  tsc: "npm/checkers.js",
  tsgo: "npm/checkers.js",
  eslint: "npm/checkers.js",
  c8: "npm/coverage.js",
  nyc: "npm/coverage.js",
  python: "python/main.js",
  python3: "python/main.js",
  "python3.14": "python/main.js",
  pytest: "python/main.js",
  "py.test": "python/main.js",
  pip: "python/main.js",
  pip3: "python/main.js",
  uv: "pip/managers.js",
  poetry: "pip/managers.js",
  ...Object.fromEntries(Object.keys(TOOLS).map((name) => [name, "python/main.js"])),
};

/**
 * The module for a command's name, or for its path in a folder of commands.
 * @param {string} command
 * @returns {string | undefined}
 */
export function programFor(command) {
  const name = command.replace(/^(\/usr(\/local)?|(.*\/)?node_modules)?\/\.?bin\//, "");
  return Object.hasOwn(PROGRAMS, name) ? PROGRAMS[name] : undefined;
}
