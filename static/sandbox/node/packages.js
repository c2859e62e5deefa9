// Packages are downloaded when they are first used. `require` cannot wait for that, so we look ahead in the
// source text, and when a synchronous read still finds a package missing, we download it and start again.

import { NotFetched } from "../files.js";
import { dirname } from "../paths.js";
import { needsCompiler } from "./loader/typescript.js";

/** @import { ModuleLoader } from "./loader/loader.js" */
/** @import { NodeRuntime } from "./runtime.js" */

/** @typedef {[specifier: string, parent: string, kind?: "import" | "require"]} Lead */

const SCRIPT = /\.[cm]?[jt]sx?$|\/[^./]+$/;
const COMMENT_OR_TYPE = /^\s*(\/\/|\/?\*).*|\b(import|export) type\b[^"']*["']/gm;
const SPECIFIER = /(?<![.\w$])(from|import\s*\(?|require(?:\.resolve)?\s*\()\s*["']([^"'\s]+)["']/g;

// So many files beside the one that missed a package are read too, since a runner loads those next.
const MAX_NEIGHBOURS = 300;

export class PackageFetcher {
  /** The files and packages that have been looked through. @type {Set<string>} */
  #seen = new Set();
  /** @type {Promise<unknown>} */
  #lookingAhead = Promise.resolve();
  /**
   * What synchronous code has missed.
   * @type {{error: NotFetched, loader?: ModuleLoader, parent?: string}[]}
   */
  #missed = [];
  #hasInstalled = false;
  #node;

  /** @param {NodeRuntime} node */
  constructor(node) {
    this.#node = node;
  }

  /**
   * Runs something synchronous. If it misses a package, nothing that the process does from then on counts.
   * @template T
   * @param {() => T} action
   * @param {ModuleLoader} [loader]
   * @param {string} [parent] The file that asked.
   */
  orRestart(action, loader, parent) {
    try {
      return action();
    } catch (error) {
      // The caller may catch it and go on, which only tells us more of what it needs.
      if (error instanceof NotFetched && this.#missed.push({ error, loader, parent }) === 1) {
        this.#node.replay.restartAfter(() => this.#fetchMissed());
      }
      throw error;
    }
  }

  /**
   * Runs something again after each download that it needs.
   * @template T
   * @param {() => T} action
   * @returns {Promise<T>}
   */
  async whenFetched(action) {
    for (;;) {
      try {
        return action();
      } catch (error) {
        if (!(error instanceof NotFetched)) throw error;
        await this.#node.loop.hold(this.#fetch([error], false));
      }
    }
  }

  /**
   * Downloads what the specifiers lead to, by way of the project's files and of packages' declared
   * dependencies.
   * @param {ModuleLoader} loader
   * @param {Lead[]} leads
   */
  prefetch(loader, leads) {
    const done = this.#lookingAhead.then(() => this.#follow(loader, leads));
    this.#lookingAhead = done.catch(() => {});
    return this.#node.loop.hold(done);
  }

  /**
   * What source text imports and requires by a literal name.
   * @param {string} source
   * @param {string} path
   * @returns {Lead[]}
   */
  leadsIn(source, path) {
    const matches = [...source.replace(COMMENT_OR_TYPE, "").matchAll(SPECIFIER)];
    return matches.map(([, word, specifier]) => [
      specifier,
      path,
      word.startsWith("require") ? "require" : "import",
    ]);
  }

  /**
   * @param {ModuleLoader} loader
   * @param {Lead[]} first
   */
  async #follow(loader, first) {
    for (let leads = [...first]; leads.length > 0; ) {
      /** @type {NotFetched[]} */
      const missing = [];
      /** @type {Lead[]} */
      const again = [];
      /** @type {Lead[]} */
      const unknown = [];
      for (const lead of leads) {
        try {
          leads.push(...this.#lookThrough(loader.resolveIfFetched(...lead), missing));
        } catch (error) {
          const [specifier, parent] = lead;
          if (error instanceof NotFetched) {
            again.push(lead);
            missing.push(error);
          } else if (/^[@\w]/.test(specifier) && !parent.includes("/node_modules/")) unknown.push(lead);
        }
      }
      if (missing.length > 0) await this.#fetch(missing, true);
      const hasInstalled = unknown.length > 0 && (await this.#install(dirname(unknown[0][1])));
      leads = hasInstalled ? [...again, ...unknown] : again;
    }
  }

  /**
   * @param {string} path
   * @param {NotFetched[]} missing Gets the libraries that the file needs.
   * @returns {Lead[]}
   */
  #lookThrough(path, missing) {
    if (!path.startsWith("/") || this.#seen.has(path)) return [];
    const { resolver, system } = this.#node;
    if (path.includes("/node_modules/")) {
      const [root] = path.match(/.*\/node_modules\/(@[^/]+\/)?[^/]+/) ?? [path];
      if (this.#seen.has(root)) return [];
      this.#seen.add(root);
      return Object.keys(resolver.scopeOf(root)?.manifest.dependencies ?? {}).map((name) => [
        name,
        path,
        "require",
      ]);
    }
    if (!SCRIPT.test(path)) return [];
    const source = system.fs.readText(path);
    // Its tsconfig.json may extend one in a package.
    const options = resolver.tsconfigs.optionsIn(dirname(path));
    this.#seen.add(path);
    if (needsCompiler(source, path)) missing.push(new NotFetched(path, { library: "typescript" }));
    const jsx = /x$/.test(path) ? `require("${options?.jsxImportSource ?? "react"}")` : "";
    return this.leadsIn(`${source}\n${jsx}`, path);
  }

  /** Installs the project, the first time that a package is not found. @param {string} folder */
  async #install(folder) {
    if (this.#hasInstalled) return false;
    this.#hasInstalled = true;
    const { ensureInstalled } = await import("../npm/fetch.js");
    try {
      return await ensureInstalled(this.#node.system, folder);
    } catch (error) {
      // The import may be an optional one, so the program still runs.
      this.#node.write(2, `node: ${/** @type {Error} */ (error).message}\n`);
      return false;
    }
  }

  /**
   * @param {NotFetched[]} missing
   * @param {boolean} deep Whether their dependencies come too.
   */
  async #fetch(missing, deep) {
    const { system } = this.#node;
    const libraries = new Set(missing.flatMap(({ note }) => note?.library ?? []));
    await Promise.all([...libraries].map((name) => system.library(name)));
    const folders = missing.filter(({ note }) => !note?.library).map(({ path }) => path);
    if (folders.length > 0) await (await import("../npm/fetch.js")).fetchPackages(system, folders, { deep });
  }

  async #fetchMissed() {
    const missed = [...this.#missed];
    const errors = (/** @type {boolean} */ isLoad) =>
      missed.filter(({ loader }) => Boolean(loader) === isLoad).map(({ error }) => error);
    await Promise.all([this.#fetch(errors(true), true), this.#fetch(errors(false), false)]);
    for (const { loader, parent } of missed) {
      if (!loader || !parent) continue;
      const paths = parent.includes("/node_modules/")
        ? [parent]
        : [parent, ...this.#neighbours(dirname(parent))];
      await this.#follow(
        loader,
        paths.slice(0, MAX_NEIGHBOURS).map((path) => [path, "/"]),
      );
    }
  }

  /** The files in a folder of tests, at any depth. @param {string} folder @returns {string[]} */
  #neighbours(folder) {
    const { fs } = this.#node.system;
    if (!/\/(__)?(test|spec)s?(__)?(\/|$)/.test(folder)) return [];
    return fs.list(folder).flatMap((name) => {
      const path = `${folder}/${name}`;
      if (fs.find(path, false)?.kind !== "folder") return path;
      return /^(node_modules|(__)?fixtures(__)?)$/.test(name) ? [] : this.#neighbours(path);
    });
  }
}
