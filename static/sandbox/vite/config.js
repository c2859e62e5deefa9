// Reads what the preview takes from a Vite configuration.

import { join, resolve } from "../paths.js";
import { configure } from "../runners/vitest/plugins.js";
import { aliasList, loadEnv, ViteStandIn } from "../runners/vitest/vite.js";

/** @import { NodeRuntime } from "../node/runtime.js" */

/**
 * @typedef {object} Settings
 * @property {string} root
 * @property {{find: string | RegExp, replacement: string}[]} aliases
 * @property {Record<string, string>} defined The code that stands for each name.
 * @property {import("../node/loader/typescript.js").Jsx} jsx
 * @property {Record<string, unknown>} env
 * @property {string[]} warnings
 */

const FILES = ["ts", "mts", "cts", "js", "mjs", "cjs"].map((ending) => `vite.config.${ending}`);
const MODE = "development";
const AS_PREACT = {
  "react-dom/test-utils": "preact/test-utils",
  "react-dom": "preact/compat",
  react: "preact/compat",
};

/**
 * @param {NodeRuntime} node
 * @param {string} folder
 * @param {string} root
 * @returns {Promise<Settings>}
 */
export async function readSettings(node, folder, root) {
  const vite = new ViteStandIn(node);
  const loader = node.createLoader({
    flavor: "bundler",
    resolve: (specifier, parent, next) => vite.resolve(specifier) ?? next(specifier, parent),
    mock: (id) => vite.module(id),
  });
  const file = FILES.map((name) => join(folder, name)).find((path) => node.system.fs.find(path));
  const exported = file
    ? await loader.import(file, "/").then((module) => module.default, failedIn(file))
    : {};
  const written = await (typeof exported === "function"
    ? exported({ command: "serve", mode: MODE })
    : exported);
  const { config, plugins } = await configure({ ...written, root, mode: MODE });

  const { esbuild, oxc } = config;
  const importSource = oxc?.jsx?.importSource ?? esbuild?.jsxImportSource;
  const isClassic = esbuild?.jsx === "transform" || oxc?.jsx?.runtime === "classic";
  const defined = Object.entries({ "process.env.NODE_ENV": `"${MODE}"`, ...config.define });
  const unused = plugins.filter((plugin) => plugin.resolveId || plugin.load || plugin.transform);
  return {
    root,
    aliases: [...aliasList(config.resolve?.alias), ...aliasList(importSource === "preact" ? AS_PREACT : [])],
    defined: Object.fromEntries(
      defined.map(([name, code]) => [name, typeof code === "string" ? code : JSON.stringify(code)]),
    ),
    jsx: {
      importSource,
      runtime: isClassic ? "classic" : undefined,
      factory: oxc?.jsx?.pragma ?? esbuild?.jsxFactory,
      fragment: oxc?.jsx?.pragmaFrag ?? esbuild?.jsxFragment,
    },
    env: {
      ...loadEnv(node, MODE, resolve(root, config.envDir || "."), config.envPrefix ?? "VITE_"),
      ...{ MODE, DEV: true, PROD: false, SSR: false, BASE_URL: "/" },
    },
    warnings: unused.map(({ name }) => `The preview does not run the Vite plugin ${name}.`),
  };
}

/** @param {string} file */
function failedIn(file) {
  return (/** @type {Error} */ error) => {
    throw new Error(`${file} did not load: ${error.message}`);
  };
}
