// Runs Vite plugins: `config`, `configResolved`, `buildStart`, `resolveId`, `load` and `transform`.

import { mergeConfig, pathFilter, toList } from "./vite.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */

const SPECIFIERS =
  /\b(?:from|import|(?:import|importActual|importMock|mock|doMock)\s*(?:<.*?>)?\()\s*["']([^"'\n]+)["']/g;

// The loader reads files, so each module that a plugin makes up gets an empty one here.
export const PLACEHOLDERS = "/tmp/.vitest-modules";

/**
 * Lets the plugins of a configuration change it.
 * @param {Record<string, any>} written
 */
export async function configure(written) {
  const setting = { command: "serve", mode: written.mode };
  const rank = (/** @type {any} */ { enforce }) => (enforce === "pre" ? 0 : enforce === "post" ? 2 : 1);
  const applies = (/** @type {any} */ { apply }) =>
    typeof apply === "function" ? apply(written, setting) : apply !== "build";
  const plugins = (await flatten(written.plugins)).filter(applies).sort((a, b) => rank(a) - rank(b));
  /** @type {Record<string, any>} */
  let config = { test: {}, resolve: {}, ...written };
  for (const plugin of plugins) {
    config = mergeConfig(config, (await handler(plugin.config)?.call({ meta: {} }, config, setting)) ?? {});
  }
  const defaults = {
    ...setting,
    ...{
      base: "/",
      isProduction: false,
      logger: console,
      env: {},
      define: {},
      css: {},
      server: { hmr: false },
    },
    ...{ build: { outDir: "dist", rollupOptions: {} }, ssr: {}, optimizeDeps: {}, experimental: {} },
  };
  /** @type {Record<string, any>} */
  const resolved = { ...mergeConfig(defaults, config), plugins };
  for (const plugin of plugins) await handler(plugin.configResolved)?.call({ meta: {} }, resolved);
  return { config: resolved, plugins };
}

/**
 * @param {any} plugins Lists and promises of them, nested.
 * @returns {Promise<any[]>}
 */
async function flatten(plugins) {
  const value = await plugins;
  if (!Array.isArray(value)) return value ? [value] : [];
  return (await Promise.all(value.map(flatten))).flat();
}

/** @param {any} hook A function, or an object with one. */
function handler(hook) {
  return hook?.handler ?? hook;
}

/** A plugin may answer with a promise, and the loader cannot wait. So they see a file and all it imports beforehand. */
export class PluginResults {
  /** By importer and specifier. @type {Map<string, string>} */
  #paths = new Map();
  /** By path. @type {Map<string, string | Error | undefined>} */
  #code = new Map();
  /** The ids of modules that are no files, by their placeholders. @type {Map<string, string>} */
  #ids = new Map();
  #started = false;
  #node;
  #plugins;
  #options;
  #context;
  #resolveFile;

  /**
   * @param {NodeRuntime} node
   * @param {import("./config.js").Project} project
   * @param {boolean} isServer Whether the environment is not a DOM.
   * @param {(specifier: string, importer: string) => string | undefined} resolveFile Without plugins.
   */
  constructor(node, { plugins, vite }, isServer, resolveFile) {
    this.#node = node;
    this.#plugins = plugins.filter((plugin) => plugin.resolveId || plugin.load || plugin.transform);
    this.#options = { ssr: isServer };
    this.#resolveFile = resolveFile;
    const consumer = isServer ? "server" : "client";
    this.#context = {
      meta: { watchMode: false },
      environment: { name: isServer ? "ssr" : "client", mode: "dev", config: { ...vite, consumer } },
      addWatchFile() {},
      debug() {},
      info() {},
      warn: (/** @type {any} */ warning) => console.warn(warning.message ?? warning),
      error(/** @type {any} */ error) {
        throw error instanceof Error ? error : new Error(error.message ?? error);
      },
      parse: (/** @type {string} */ code) =>
        node.library("acorn").parse(code, { ecmaVersion: "latest", sourceType: "module" }),
      resolve: async (/** @type {string} */ specifier, importer = `${vite.root}/`) => {
        const id = resolveFile(specifier, importer);
        return id ? { id } : null;
      },
    };
  }

  /**
   * Where a plugin sent an import, if one did.
   * @param {string} specifier
   * @param {string} importer
   */
  pathOf(specifier, importer) {
    return this.#paths.get(`${importer}\n${specifier}`);
  }

  /** What the plugins made of a file, if they changed it. @param {string} path */
  codeOf(path) {
    const code = this.#code.get(path);
    if (code instanceof Error) throw code;
    return code;
  }

  /** Has the plugins work on a file, and on the project's files that it leads to. @param {string} path */
  async visit(path) {
    if (this.#plugins.length === 0 || this.#code.has(path) || path.includes("/node_modules/")) return;
    this.#code.set(path, undefined);
    if (!this.#started) {
      this.#started = true;
      for (const { buildStart } of this.#plugins) await handler(buildStart)?.call(this.#context, {});
    }
    try {
      const code = await this.#compile(path);
      for (const [, specifier] of code.matchAll(SPECIFIERS)) {
        const target = await this.#resolve(specifier, path);
        if (target?.startsWith("/")) await this.visit(target);
      }
    } catch (error) {
      // It counts only if the file is imported after all.
      this.#code.set(path, error instanceof Error ? error : new Error(String(error)));
    }
  }

  /** @param {string} path */
  async #compile(path) {
    const { fs } = this.#node.system;
    const id = this.#ids.get(path) ?? path;
    const file = id.replace(/\?.*/, "");
    const source = fs.find(file)?.kind === "file" ? fs.readText(file) : "";
    const loaded = await this.#firstAnswer("load", id, [id, this.#options]);
    /** @type {string} */
    let code = loaded?.code ?? loaded ?? source;
    for (const { transform } of this.#plugins) {
      if (!this.#accepts(transform, id, code)) continue;
      const result = await handler(transform).call(this.#context, code, id, this.#options);
      code = typeof result === "string" ? result : (result?.code?.toString() ?? code);
    }
    if (code !== source) this.#code.set(path, code);
    return code;
  }

  /**
   * @param {string} specifier
   * @param {string} importer
   */
  async #resolve(specifier, importer) {
    const from = this.#ids.get(importer) ?? importer;
    const answer = await this.#firstAnswer("resolveId", specifier, [specifier, from, this.#options]);
    const [name, query] = specifier.split(/(?=\?)/);
    const file = this.#resolveFile(name, from.startsWith("/") ? from.replace(/\?.*/, "") : importer);
    const id = (!answer?.external && (answer?.id ?? answer)) || (file && file + (query ?? ""));
    if (!id || id.startsWith("node:") || (!answer && !query && from === importer)) return file;
    const path = id.startsWith("/") && this.#node.system.fs.find(id) ? id : this.#placeholder(id);
    await this.visit(path);
    // With a query that no plugin knows, such as ?raw, it is left to the loader.
    if (this.#ids.has(path) && this.#code.get(path) === undefined) return undefined;
    this.#paths.set(`${importer}\n${specifier}`, path);
    return path;
  }

  /** @param {string} id */
  #placeholder(id) {
    const path = `${PLACEHOLDERS}/${id.replace(/\W/g, (char) => `-${char.charCodeAt(0)}-`)}.ts`;
    this.#node.system.fs.put(path, "");
    this.#ids.set(path, id);
    return path;
  }

  /**
   * @param {"resolveId" | "load"} name
   * @param {string} id
   * @param {unknown[]} args
   */
  async #firstAnswer(name, id, args) {
    for (const { [name]: hook } of this.#plugins) {
      const answer = this.#accepts(hook, id) ? await handler(hook).apply(this.#context, args) : undefined;
      if (answer !== undefined && answer !== null) return answer;
    }
  }

  /**
   * Whether there is a hook, and its filter lets the module through.
   * @param {any} hook
   * @param {string} id
   */
  #accepts(hook, id, code = "") {
    if (!hook?.filter) return Boolean(hook);
    const parts = (/** @type {any} */ filter) =>
      filter?.include || filter?.exclude ? [filter.include, filter.exclude] : [filter, undefined];
    const [included, excluded] = parts(hook.filter.id);
    const [needed, barred] = parts(hook.filter.code).map(toList);
    const has = (/** @type {string | RegExp} */ part) =>
      typeof part === "string" ? code.includes(part) : code.search(part) >= 0;
    const isWanted = (needed.length === 0 || needed.some(has)) && !barred.some(has);
    return isWanted && pathFilter(this.#node, included, excluded)(id);
  }
}
