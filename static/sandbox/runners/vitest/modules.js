// Loads a project's modules as Vite would for a test: aliases, plugins, styles, assets, `import.meta` and mocks.

import { NotFetched } from "../../files.js";
import { dirname, join, resolve } from "../../paths.js";
import { findPaths } from "./find.js";
import { ModuleMocks } from "./mocks.js";
import { liftNestedMocks } from "./nested-mocks.js";
import { PLACEHOLDERS, PluginResults } from "./plugins.js";
import { STYLES, toList, ViteStandIn } from "./vite.js";

/** @import { NodeRuntime } from "../../node/runtime.js" */
/** @import { Project } from "./config.js" */

/** @typedef {(id: string) => {exports: unknown} | undefined} LastingModules May answer with one that outlasts the registry. */

const ASSETS =
  /\.(a?png|avif|bmp|gif|ico|jpe?g|svg|webp|aac|flac|m4a|mov|mp[34]|ogg|wav|webm|eot|[ot]tf|woff2?|pdf|txt|webmanifest)$/i;
const QUERY = /^(.+)\?((?:raw|url|inline)\b.*)$/;
/** By esbuild's names for them. @type {Record<string, string>} */
const JSX_RUNTIMES = { automatic: "automatic", transform: "classic" };
const ENV_SWITCHES = ["DEV", "PROD", "SSR"];

/** One registry of modules. Each test file gets its own. */
export class ProjectModules {
  #node;
  #project;
  #vite;
  #plugins;
  #lasting;
  /** The file that sees `import.meta.vitest`. */
  testFile = "";

  /**
   * @param {NodeRuntime} node
   * @param {Project} project
   * @param {{isServer?: boolean, lasting?: LastingModules}} [options] `isServer` is false with a DOM.
   */
  constructor(node, project, { isServer = true, lasting } = {}) {
    const { vite } = project;
    this.#node = node;
    this.#project = project;
    this.#lasting = lasting;
    this.#vite = new ViteStandIn(node);
    this.#plugins = new PluginResults(node, project, isServer, (specifier, parent) =>
      this.find(specifier, parent),
    );
    this.mocks = new ModuleMocks(node.system.fs, this, project.root);
    this.env = metaEnv(node.process.env);
    this.loader = node.createLoader({
      flavor: "bundler",
      conditions: [...toList(vite.resolve.conditions), ...toList(vite.ssr.resolve?.conditions)],
      jsx: jsxSettings(vite),
      hoist: /^(vi|vitest)\.(mock|unmock|hoisted)$/,
      resolve: (specifier, parent, next) => this.#resolve(specifier, parent, next),
      transform: (source, path) => this.#transform(source, path),
      mock: (id, parent, kind) => this.#standIn(id, kind === "import" && this.#isOwn(parent)),
      meta: (meta, path) => {
        meta.env = this.env;
        meta.glob = (/** @type {any} */ globs, options = {}) => this.#glob(path, toList(globs), options);
        if (path === this.testFile) meta.vitest = Reflect.get(globalThis, "__vitest_index__");
      },
    });
  }

  /**
   * @param {string} specifier
   * @param {string} [parent]
   * @param {{actual?: true}} [options] `actual` passes over a mock.
   * @returns {Promise<any>}
   */
  async import(specifier, parent = `${this.#project.root}/`, options = {}) {
    const path = this.find(specifier, parent);
    if (path?.startsWith("/")) await this.#plugins.visit(path);
    return this.loader.import(specifier, parent, options);
  }

  /**
   * A module's id, or undefined if there is no such module or it is not downloaded yet.
   * @param {string} specifier
   * @param {string} parent
   * @returns {string | undefined}
   */
  find(specifier, parent) {
    try {
      return this.loader.resolveIfFetched(specifier, parent);
    } catch {
      return undefined;
    }
  }

  /** A specifier with the first alias that fits put in. @param {string} specifier */
  aliased(specifier) {
    for (const { find, replacement } of this.#project.test.alias) {
      if (find instanceof RegExp) {
        if (specifier.search(find) >= 0) return specifier.replace(find, replacement);
      } else if (`${specifier}/`.startsWith(find.replace(/\/?$/, "/"))) {
        return replacement.replace(/\/$/, "") + specifier.slice(find.replace(/\/$/, "").length);
      }
    }
    return specifier;
  }

  /** The path of a file that a setting names, or else the name of a package. @param {string} name */
  named(name) {
    const { root } = this.#project;
    return this.find(resolve(root, name), `${root}/`) ?? name;
  }

  /** Forgets the project's own modules. Packages stay, as they do on Node.js. */
  reset() {
    this.loader.reset((id) => !this.#isOwn(id));
  }

  /** Whether aliases and mocks hold in a file. Vitest leaves packages to Node.js, unless told. @param {string} path */
  #isOwn(path) {
    if (!path.includes("/node_modules/")) return true;
    if (/\/node_modules\/@?vitest\//.test(path)) return false;
    const { test, vite } = this.#project;
    const inlined = [test.server?.deps?.inline, test.deps?.inline, vite.ssr.noExternal].flatMap(toList);
    return inlined.some((each) =>
      each instanceof RegExp
        ? path.search(each) >= 0
        : each === true || path.includes(`/node_modules/${each}`),
    );
  }

  /**
   * @param {string} specifier
   * @param {string} parent
   * @param {(specifier: string, parent?: string) => string} next
   * @returns {string}
   */
  #resolve(specifier, parent, next) {
    const known = this.#vite.resolve(specifier) ?? this.#plugins.pathOf(specifier, parent);
    if (known) return known;
    if (!this.#isOwn(parent)) return next(specifier, parent);
    const [, name = specifier, query] = QUERY.exec(specifier) ?? [];
    const { root, vite } = this.#project;
    const aliased = this.aliased(name);
    const importer = parent.startsWith(PLACEHOLDERS) ? `${root}/` : parent;
    // To Vite, a path may also start at the project's root, and may lack its ending even in an ES module.
    const isRooted = aliased.startsWith("/") || (aliased !== name && aliased.startsWith("./"));
    const endings = ["", ...(vite.resolve.extensions ?? [".mjs", ".js"]), "/index.js"];
    const guesses = [aliased, ...(isRooted ? [join(root, aliased)] : [])].flatMap((path) =>
      endings.map((end) => path + end),
    );
    let failure;
    for (const guess of guesses) {
      try {
        return next(guess, importer) + (query ? `?${query}` : "");
      } catch (error) {
        if (error instanceof NotFetched) throw error;
        failure ??= error;
      }
    }
    const missing = this.mocks.missingId(aliased, parent);
    if (!missing) throw failure;
    return missing;
  }

  /**
   * @param {string} source
   * @param {string} path
   */
  #transform(source, path) {
    return path.includes("/node_modules/") ? source : liftNestedMocks(this.#plugins.codeOf(path) ?? source);
  }

  /**
   * @param {string} id
   * @param {boolean} mayBeMocked
   */
  #standIn(id, mayBeMocked) {
    const lasting = this.#lasting?.(id);
    return (
      this.#vite.module(id) ?? (mayBeMocked ? this.mocks.module(id) : undefined) ?? lasting ?? this.#asset(id)
    );
  }

  /** The module for a file that is not code. @param {string} id */
  #asset(id) {
    const [, path = id, query = ""] = QUERY.exec(id) ?? [];
    if (!query && (!(STYLES.test(id) || ASSETS.test(id)) || this.#plugins.codeOf(id) !== undefined))
      return undefined;
    const { root, test } = this.#project;
    const exporting = (/** @type {unknown} */ value) => ({ exports: { __esModule: true, default: value } });
    if (query.startsWith("raw")) return exporting(this.#node.system.fs.readText(path));
    const url = path.startsWith(`${root}/`) ? path.slice(root.length) : `/@fs${path}`;
    if (!STYLES.test(path) || query.startsWith("url")) return exporting(url);
    if (query || !/\.module\.\w+$/.test(path)) return exporting("");
    // A CSS module gives a class for any name. Its suffix is that of Vitest.
    const hash = this.#node
      .builtin("crypto")
      .createHash("sha1")
      .update(url.slice(1))
      .digest("hex")
      .slice(0, 6);
    const isScoped = test.css?.modules?.classNameStrategy !== "non-scoped";
    return exporting(new Proxy({}, { get: (_, name) => (isScoped ? `_${String(name)}_${hash}` : name) }));
  }

  /**
   * `import.meta.glob`.
   * @param {string} parent
   * @param {string[]} globs
   * @param {{eager?: boolean, import?: string, query?: string, as?: string}} options
   */
  #glob(parent, globs, { eager, as, query = as ? `?${as}` : "", import: name = as && "default" }) {
    const { root } = this.#project;
    const folder = dirname(parent);
    const isRooted = globs[0].startsWith("/");
    const rooted = globs.map((glob) => glob.replace(/^(!?)\//, `$1${root}/`));
    const pick = (/** @type {any} */ module) => (name ? module[name] : module);
    const entries = findPaths(this.#node, folder, rooted)
      .filter((path) => path !== parent && this.#node.system.fs.find(path)?.kind === "file")
      .map((path) => [
        isRooted
          ? path.slice(root.length)
          : this.#node
              .builtin("path")
              .relative(folder, path)
              .replace(/^(?!\.\.\/)/, "./"),
        eager
          ? pick(this.loader.require(path + query, parent))
          : () => this.import(path + query, parent).then(pick),
      ]);
    return Object.fromEntries(entries);
  }
}

/** @param {Record<string, any>} vite */
function jsxSettings({ esbuild, oxc }) {
  const settings = {
    runtime: oxc?.jsx?.runtime ?? JSX_RUNTIMES[esbuild?.jsx],
    importSource: oxc?.jsx?.importSource ?? esbuild?.jsxImportSource,
    factory: oxc?.jsx?.pragma ?? esbuild?.jsxFactory,
    fragment: oxc?.jsx?.pragmaFrag ?? esbuild?.jsxFragment,
  };
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value));
}

/** `import.meta.env`, which is `process.env` with three of its variables as booleans. @param {any} env */
function metaEnv(env) {
  const isSwitch = (/** @type {any} */ key) => ENV_SWITCHES.includes(key);
  return new Proxy(env, {
    get: (_, key) => (isSwitch(key) ? Boolean(env[key]) : env[key]),
    set: (_, key, value) => Reflect.set(env, key, isSwitch(key) ? (value ? "1" : "") : value),
  });
}
