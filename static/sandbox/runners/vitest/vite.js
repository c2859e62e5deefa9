// Stands in for Vite, whose compilers are native programs: the helpers that configurations and plugins import, and
// the plugins whose work the module loader does anyway.

import { join, REPOSITORY, resolve } from "../../paths.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */

const VITE = /^(rolldown-)?vite$/;

// Vitest's modules extend the classes of Vite's loaders. Nothing uses them here.
const VITE_LOADERS = /^(vite\/module-runner|vite-node(\/.*)?)$/;

/** Plugins that compile JSX, with the package whose runtime they import. @type {Record<string, string>} */
const JSX_PLUGINS = {
  "@preact/preset-vite": "preact",
  "@vitejs/plugin-react": "react",
  "@vitejs/plugin-react-oxc": "react",
  "@vitejs/plugin-react-swc": "react",
};

/** Plugins with nothing left to do in a test: the loader reads TypeScript and its paths, and styles are empty. */
const IDLE_PLUGINS = ["@tailwindcss/vite", "unplugin-swc", "vite-plugin-dts", "vite-tsconfig-paths"];

const PREFIX = "stand-in:";

export class ViteStandIn {
  #node;
  /** @type {Map<string, {exports: object}>} */
  #modules = new Map();

  /** @param {NodeRuntime} node */
  constructor(node) {
    this.#node = node;
  }

  /** The id of the module that stands in for a package, if one does. @param {string} specifier */
  resolve(specifier) {
    const isPlugin = Object.hasOwn(JSX_PLUGINS, specifier) || IDLE_PLUGINS.includes(specifier);
    return isPlugin || VITE.test(specifier) || VITE_LOADERS.test(specifier) ? PREFIX + specifier : undefined;
  }

  /** @param {string} id */
  module(id) {
    if (id.startsWith(PREFIX) && !this.#modules.has(id)) {
      this.#modules.set(id, { exports: this.#exportsOf(id.slice(PREFIX.length)) });
    }
    return this.#modules.get(id);
  }

  /** @param {string} name */
  #exportsOf(name) {
    if (VITE_LOADERS.test(name)) {
      return { EvaluatedModules: class {}, ModuleRunner: class {}, ViteNodeRunner: class {} };
    }
    if (VITE.test(name)) return viteExports(this.#node);
    const plugin = (/** @type {any} */ options) => {
      const jsxImportSource = options?.jsxImportSource ?? JSX_PLUGINS[name];
      const esbuild = { jsx: options?.jsxRuntime === "classic" ? "transform" : "automatic", jsxImportSource };
      return { name, config: () => (jsxImportSource ? { esbuild } : {}) };
    };
    return Object.assign(plugin, { vite: plugin, preact: plugin });
  }
}

/** @param {NodeRuntime} node */
function viteExports(node) {
  const compile = async (/** @type {string} */ code, /** @type {string} */ filePath) => {
    const transforms = /x$/.test(filePath) ? ["typescript", "jsx"] : ["typescript"];
    const options = { transforms, filePath, disableESTransforms: true, keepUnusedImports: true };
    return { code: node.library("sucrase").transform(code, options).code, map: null, warnings: [] };
  };
  const missing = ["build", "createServer", "preview", "resolveConfig"].map((name) => [
    name,
    () => {
      throw new Error(
        `Vite's ${name}() is not available in the sandbox, because Vite needs native programs.`,
      );
    },
  ]);
  return {
    ...Object.fromEntries(missing),
    version: "7.0.0",
    defaultClientConditions: ["module", "browser", "development|production"],
    defaultServerConditions: ["module", "node", "development|production"],
    defineConfig: (/** @type {unknown} */ config) => config,
    mergeConfig,
    normalizePath: join,
    isCSSRequest: (/** @type {string} */ id) => STYLES.test(id),
    searchForWorkspaceRoot: () => REPOSITORY,
    createLogger: () => console,
    createFilter: (/** @type {any} */ include, /** @type {any} */ exclude) =>
      pathFilter(node, include, exclude),
    loadEnv: (/** @type {string} */ mode, /** @type {string} */ folder, prefixes = "VITE_") =>
      loadEnv(node, mode, resolve(node.process.cwd(), folder), prefixes),
    transformWithEsbuild: compile,
    transformWithOxc: compile,
  };
}

export const STYLES = /\.(css|less|sass|scss|styl|stylus|pcss|postcss)(\?|$)/;

/**
 * One value or a list of them, as a list.
 * @param {any} value
 * @returns {any[]}
 */
export function toList(value) {
  return value === undefined || value === null ? [] : [value].flat();
}

/**
 * Vite's merge: objects are merged, lists are joined, and later aliases come first.
 * @param {Record<string, any>} defaults
 * @param {Record<string, any>} overrides
 */
export function mergeConfig(defaults, overrides) {
  const isPlain = (/** @type {unknown} */ value) =>
    Object.prototype.toString.call(value) === "[object Object]";
  const merged = { ...defaults };
  for (const [key, value] of Object.entries(overrides)) {
    const before = merged[key];
    if (value === undefined || value === null) continue;
    if (before === undefined || before === null) merged[key] = value;
    else if (key === "alias") merged[key] = [...aliasList(value), ...aliasList(before)];
    else if (Array.isArray(before) || Array.isArray(value))
      merged[key] = [...toList(before), ...toList(value)];
    else merged[key] = isPlain(before) && isPlain(value) ? mergeConfig(before, value) : value;
  }
  return merged;
}

/**
 * @param {any} alias
 * @returns {{find: string | RegExp, replacement: string}[]}
 */
export function aliasList(alias = []) {
  return Array.isArray(alias)
    ? alias
    : Object.entries(alias).map(([find, replacement]) => ({ find, replacement }));
}

/**
 * A test of paths by globs and regular expressions. With nothing to include, it includes everything.
 * @param {NodeRuntime} node
 * @param {any} include
 * @param {any} exclude
 */
export function pathFilter(node, include, exclude) {
  const matcher = (/** @type {string | RegExp} */ pattern) => {
    if (pattern instanceof RegExp) return (/** @type {string} */ id) => id.search(pattern) >= 0;
    const glob = pattern.startsWith("**") ? pattern : resolve(node.process.cwd(), pattern);
    return node.library("picomatch")(glob, { dot: true });
  };
  const [included, excluded] = [toList(include).map(matcher), toList(exclude).map(matcher)];
  return (/** @type {string} */ id) =>
    !excluded.some((matches) => matches(id)) &&
    (included.length === 0 || included.some((matches) => matches(id)));
}

/**
 * The variables with one of the prefixes, from a folder's .env files and from the environment.
 * @param {NodeRuntime} node
 * @param {string} mode
 * @param {string} folder
 * @param {string | string[]} prefixes
 * @returns {Record<string, string>}
 */
export function loadEnv(node, mode, folder, prefixes) {
  const { fs } = node.system;
  /** @type {Record<string, string>} */
  const found = {};
  for (const name of [".env", ".env.local", `.env.${mode}`, `.env.${mode}.local`]) {
    const path = join(folder, name);
    if (fs.find(path)?.kind !== "file") continue;
    for (const [, key, , quoted, bare] of fs.readText(path).matchAll(ENV_LINE)) {
      found[key] = (quoted ?? bare.trim()).replace(/\$\{(\w+)\}/g, (_, other) => {
        return node.process.env[other] ?? found[other] ?? "";
      });
    }
  }
  const all = Object.entries({ ...found, ...node.process.env });
  return Object.fromEntries(all.filter(([key]) => toList(prefixes).some((prefix) => key.startsWith(prefix))));
}

const ENV_LINE = /^[ \t]*(?:export )?([\w.-]+)[ \t]*=[ \t]*(?:(["'`])([\s\S]*?)\2|([^#\n]*))/gm;
