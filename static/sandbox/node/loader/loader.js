// One registry of modules, CommonJS and ES alike. A test runner makes its own, with hooks.

import { basename, dirname, resolve } from "../../paths.js";
import { codedError } from "../errors.js";
import { createModuleClass, requireFor } from "./commonjs.js";
import { ModuleRecord, namespaceOf, runAtOnce, runWaiting } from "./records.js";
import { EXTENSIONS, isNotExported, moduleFolders } from "./resolver.js";
import { TYPESCRIPT } from "./typescript.js";

/** @import { NodeRuntime } from "../runtime.js" */
/** @import { Compiled } from "./compiler.js" */
/** @import { Dependency } from "./records.js" */
/** @import { Jsx } from "./typescript.js" */

/**
 * An id is a real path, or "node:fs", or anything that a `resolve` hook makes up and a `mock` hook answers.
 * A parent is a file's path, or a folder's with a slash at its end.
 *
 * @typedef {object} LoaderHooks
 * @property {"node" | "bundler" | "commonjs"} [flavor] How `import` behaves outside node_modules. "node" goes
 *   by the file's name and its package's type. With the others, `__esModule` picks the default export, and
 *   `require` and `__dirname` exist. "bundler" asks packages for their "import" entry, and "commonjs" for
 *   "require".
 * @property {string[]} [conditions] More conditions for `exports`, such as "browser".
 * @property {(specifier: string, parent: string, next: (specifier: string, parent?: string) => string) =>
 *   string} [resolve]
 * @property {(source: string, path: string) => string} [transform] Gets a file's text. May give any syntax
 *   that we load.
 * @property {(id: string, parent: string, kind?: "import" | "require") => {exports: any} | Promise<{exports:
 *   any}> | undefined} [mock] Asked at every import and require. `exports` then stands for the module. Only
 *   an import can wait for a promise.
 * @property {RegExp} [hoist] A top-level statement whose callee matches, as in `vi.mock(…)` or
 *   `const a = await vi.hoisted(…)`, runs before the file's imports. `import("./a")` as its argument means
 *   "./a".
 * @property {(path: string) => Record<string, unknown>} [variables] More variables in a module's scope.
 * @property {(meta: Record<string, unknown>, path: string) => void} [meta] Adds to `import.meta`.
 * @property {(module: {filename: string, exports: any}) => void} [loaded] Is told of each CommonJS module
 *   that has run.
 * @property {Jsx} [jsx] Wins over tsconfig.json.
 */

/** What a transpiler's name resolves to, since this loader does its job. */
const NOTHING = "node:internal/transpiler";

const { URL } = globalThis;

export class ModuleLoader {
  /** For the entries of `Module._cache` that are ES modules. @type {WeakMap<object, ModuleRecord>} */
  #records = new WeakMap();
  /** So that a module is one namespace to all its importers. @type {WeakMap<object, object>[]} */
  #namespaces = [new WeakMap(), new WeakMap()];
  /** @type {string | undefined} */
  #mainPath;
  #ownExtensions;
  #node;

  /**
   * @param {NodeRuntime} node
   * @param {LoaderHooks} hooks
   */
  constructor(node, hooks) {
    this.#node = node;
    this.hooks = hooks;
    this.Module = createModuleClass(node, this);
    this.#ownExtensions = { ...this.Module._extensions };
  }

  /**
   * @param {string} specifier
   * @param {string} parent
   * @param {"import" | "require"} [kind]
   * @param {string[]} [folders] Where packages are looked for, instead of each node_modules above.
   * @returns {string} An id.
   */
  resolve(specifier, parent, kind = "import", folders = undefined) {
    return this.#node.packages.orRestart(
      () => this.resolveIfFetched(specifier, parent, kind, folders),
      this,
      parent,
    );
  }

  /** As `resolve`, but throws NotFetched where that restarts. @type {ModuleLoader["resolve"]} */
  resolveIfFetched(specifier, parent, kind = "import", folders = undefined) {
    /** @type {(specifier: string, from?: string) => string} */
    const next = (name, from = parent) =>
      this.#resolve(name, from, kind, from === parent ? folders : undefined);
    return this.hooks.resolve ? this.hooks.resolve(specifier, parent, next) : next(specifier);
  }

  /**
   * Downloads the packages that it needs first.
   * @param {string} specifier
   * @param {string} parent
   * @param {{actual?: boolean}} [options] `actual` passes the `mock` hook by, for this one module.
   * @returns {Promise<any>} Its namespace.
   */
  async import(specifier, parent, { actual = false } = {}) {
    await this.#node.packages.prefetch(this, [[specifier, parent]]);
    const dependency = this.#find(specifier, parent, actual);
    if (!(dependency instanceof ModuleRecord)) return runWaiting(dependency());
    await runWaiting(dependency.evaluate());
    await dependency.finished();
    return dependency.namespace;
  }

  /**
   * A package that is not downloaded yet restarts the process.
   * @param {string} specifier
   * @param {string} parent
   * @param {{actual?: boolean}} [options]
   */
  require(specifier, parent, options) {
    return this.requireResolved(this.resolve(specifier, parent, "require"), parent, options);
  }

  /** Runs a file as the program. @param {string} file */
  async runMain(file) {
    const { packages, process, loop } = this.#node;
    const parent = `${process.cwd()}/`;
    const specifier = resolve(parent, file);
    await packages.prefetch(this, [[specifier, parent]]);
    const path = this.resolve(specifier, parent, "require");
    this.#mainPath = path;
    // In a turn of its own, so that its ticks come before its promises.
    if (!this.#importsAsModule(path)) return loop.defer(() => this.Module._load(path, null, true));
    await this.import(path, parent);
  }

  /**
   * Downloads the packages that these files name, and the project's files that they import.
   * @param {string[]} paths
   */
  prefetch(paths) {
    return this.#node.packages.prefetch(
      this,
      paths.map((path) => [path, "/"]),
    );
  }

  /** @param {string} parent */
  createRequire(parent) {
    return requireFor(this.Module, this.createModule(parent), this.#node.mainModule);
  }

  /** A module that is in no registry yet. @param {string} path */
  createModule(path) {
    return Object.assign(new this.Module(path), { filename: path, paths: moduleFolders(dirname(path)) });
  }

  /**
   * Forgets modules, so that they run again. Their compiled code is kept.
   * @param {(id: string) => boolean} [keep]
   */
  reset(keep) {
    for (const id of Object.keys(this.Module._cache)) if (!keep?.(id)) delete this.Module._cache[id];
  }

  /** Runs a function, which may be async, with an empty registry. @param {() => any} action */
  isolate(action) {
    const outer = this.Module._cache;
    const restore = () => Object.assign(this.Module, { _cache: outer });
    this.Module._cache = Object.create(null);
    let result;
    try {
      result = action();
      return result instanceof Promise ? result.finally(restore) : result;
    } finally {
      if (!(result instanceof Promise)) restore();
    }
  }

  /**
   * @param {string} resolved An id, or a built-in module's bare name.
   * @param {string} place The parent.
   * @param {{actual?: boolean, parent?: object, isMain?: boolean}} [options]
   */
  requireResolved(resolved, place, { actual, parent, isMain } = {}) {
    const id = this.#node.builtinId(resolved) ?? resolved;
    const mock = actual ? undefined : this.hooks.mock?.(id, place, "require");
    if (mock instanceof Promise)
      throw new Error(`The mock of ${id} is asynchronous, so it cannot be required.`);
    if (mock) return mock.exports;
    if (id === "node:module") return this.Module;
    if (id.startsWith("node:"))
      return this.Module._cache[resolved]?.exports ?? this.#node.builtin(id.slice(5));

    const cache = this.Module._cache;
    let module = cache[id];
    if (!module) {
      module = cache[id] = new this.Module(id, parent);
      if (isMain) this.#node.mainModule = Object.assign(module, { id: "." });
      // With no `catch`, so that a debugger and a stack overflow see the first throw.
      try {
        module.load(id);
      } finally {
        if (!module.loaded) delete cache[id];
      }
      this.hooks.loaded?.(module);
    }
    const record = this.#records.get(module);
    if (!record || module.exports !== record.namespace) return module.exports;
    runAtOnce(record.evaluate(), id);
    const { namespace } = record;
    if ("module.exports" in namespace) return namespace["module.exports"];
    if ("default" in namespace && !namespace.__esModule)
      Object.defineProperty(namespace, "__esModule", { value: true });
    return namespace;
  }

  /** A file's text, as the `transform` hook leaves it. @param {string} path */
  read(path) {
    const source = this.#node.packages.orRestart(() => this.#node.system.fs.readText(path));
    return this.hooks.transform?.(source, path) ?? source;
  }

  /**
   * Runs source text as the module, at once.
   * @param {any} module
   * @param {string} source
   * @param {string} path
   * @param {boolean} [isModule]
   */
  execute(module, source, path, isModule) {
    const compiled = this.compile(source, path, isModule);
    if (compiled.requests) return runAtOnce(this.#instantiate(module, compiled, path).evaluate(), path);
    return compiled.run.apply(module.exports, this.#values(module, compiled, path));
  }

  /**
   * Runs source text that is in no file as an ES module.
   * @param {string} source
   * @param {string} path
   */
  async evaluateModule(source, path) {
    const record = this.#instantiate(this.createModule(path), this.compile(source, path, true), path);
    await runWaiting(record.evaluate());
  }

  /**
   * @param {string} source
   * @param {string} path
   * @param {boolean} [isModule] Left out, Node's rules decide.
   * @returns {Compiled & {variables: string[]}}
   */
  compile(source, path, isModule) {
    const { hoist, jsx, variables } = this.hooks;
    const isStrict = isModule ?? this.#isStrict(path);
    const names =
      isStrict && !this.#node.isTranspiling
        ? []
        : ["exports", "require", "module", "__filename", "__dirname"];
    const isOwn = !path.includes("/node_modules/");
    const settings = {
      variables: [
        ...(isStrict && !TYPESCRIPT.test(path) ? [] : names),
        ...Object.keys(variables?.(path) ?? {}),
      ],
      isModule: isStrict,
      allowsJsx: this.#isLenient(path),
      hoist: isOwn && hoist && mentions(source, hoist) ? hoist : undefined,
      jsx,
    };
    const compile = () => this.#node.compiler.compile(source, path, settings);
    return { ...this.#node.packages.orRestart(compile), variables: settings.variables };
  }

  /** @type {(specifier: string, parent: string, kind: "import" | "require", folders?: string[]) => string} */
  #resolve(specifier, parent, kind, folders) {
    const node = this.#node;
    const builtin = node.builtinId(specifier);
    if (builtin) return builtin;
    if (specifier.startsWith("node:"))
      throw codedError("ERR_UNKNOWN_BUILTIN_MODULE", `No such built-in module: ${specifier}`);
    if (node.acceptTranspiler(specifier)) return NOTHING;
    if (kind === "import" && specifier.startsWith("data:")) return specifier;

    const [name, query] = kind === "import" ? splitUrl(specifier) : [specifier, ""];
    const isLenient = kind === "require" || this.#isLenient(parent) || !this.#isStrict(parent);
    const entry = kind === "require" || this.#compilesToRequire(parent) ? "require" : "import";
    const extraFolders = node.system.env.NODE_PATH?.split(":").map((each) => resolve(node.system.cwd, each));
    const rules = {
      conditions: ["node", entry, "module-sync", ...node.conditions, ...(this.hooks.conditions ?? [])],
      extensions: [...new Set([...Object.keys(this.Module._extensions), ...EXTENSIONS])],
      isExact: !isLenient,
      folders: extraFolders ? [...(folders ?? moduleFolders(dirname(parent))), ...extraFolders] : folders,
    };
    let path;
    try {
      path = node.resolver.find(name, parent, rules);
    } catch (error) {
      if (kind === "require" || entry === "import" || !isNotExported(error)) throw error;
      path = node.resolver.find(name, parent, { ...rules, conditions: [...rules.conditions, "import"] });
    }
    if (path) return path + query;
    throw notFound(name, parent, kind);
  }

  /**
   * @param {string} specifier
   * @param {string} parent
   * @returns {Dependency}
   */
  #find(specifier, parent, actual = false) {
    const id = this.resolve(specifier, parent);
    const followsFlag = !this.#isStrict(parent);
    const mock = actual ? undefined : this.hooks.mock?.(id, parent, "import");
    const loader = this;
    if (mock) {
      return function* () {
        return loader.#namespaceOf((mock instanceof Promise ? yield mock : mock).exports, true);
      };
    }
    const [path] = id.startsWith("/") ? id.split(/[?#](?=[^/]*$)/) : [id];
    const known = this.Module._cache[id];
    const record = known ? this.#records.get(known) : this.#startModule(id, path);
    if (record && (!known || known.exports === record.namespace)) return record;
    // biome-ignore lint/correctness/useYield: it has the form of the steps that do wait
    return function* () {
      const exports = loader.requireResolved(path, parent, {
        actual: true,
        parent: loader.Module._cache[parent],
      });
      return loader.#namespaceOf(exports, followsFlag || exports?.[Symbol.toStringTag] === "Module");
    };
  }

  /**
   * Registers the module, if it is an ES module.
   * @param {string} id
   * @param {string} path
   */
  #startModule(id, path) {
    const isData = id.startsWith("data:");
    if (!isData && !this.#importsAsModule(path)) return undefined;
    const compiled = isData
      ? this.compile(textOfDataUrl(id), "/[data].mjs")
      : this.compile(this.read(path), path);
    const module = Object.assign(this.createModule(path), { id, loaded: true });
    this.Module._cache[id] = module;
    return this.#instantiate(module, compiled, isData ? "/[data].mjs" : path);
  }

  /** Whether an import runs the file itself, and not by way of `require`. @param {string} path */
  #importsAsModule(path) {
    if (!path.startsWith("/") || /\.(json|node|cjs)$/.test(path)) return false;
    if (this.#isStrict(path)) return true;
    if (this.#isHooked(path)) return false;
    const source = this.read(path);
    // One that mixes `import` with `module.exports` is CommonJS to its importers.
    if (!this.compile(source, path).requests) return false;
    return (
      /\bexport\b/.test(source.replace(/\bexport\s*=/, "")) ||
      !/\bmodule\.exports\b|\bexport\s*=/.test(source)
    );
  }

  /**
   * @param {any} module
   * @param {Compiled & {variables: string[]}} compiled
   * @param {string} path
   */
  #instantiate(module, compiled, path) {
    const isStrict = this.#isStrict(path);
    const cache = this.Module._cache;
    const record = new ModuleRecord(compiled, {
      find: (specifier) => this.#find(specifier, path),
      meta: this.#meta(path, module.id.startsWith(path) ? module.id.slice(path.length) : ""),
      isStrict,
      linksFirst: isStrict && !this.hooks.mock,
      checksNames: isStrict && !this.#isLenient(path),
      onFailure: () => delete cache[module.id],
    });
    this.#records.set(module, record);
    module.exports = record.namespace;
    if (path === this.#mainPath && !isStrict) this.#node.mainModule = module;
    record.instantiate(this.#values(module, compiled, path));
    return record;
  }

  /**
   * The arguments for a module's function.
   * @param {any} module
   * @param {{variables: string[]}} compiled
   * @param {string} path
   */
  #values(module, { variables }, path) {
    const { loop, mainModule } = this.#node;
    /** @type {Record<string, unknown>} */
    const values = {
      exports: module.exports,
      require: requireFor(this.Module, module, mainModule),
      module,
      __filename: path,
      __dirname: dirname(path),
      ...this.hooks.variables?.(path),
    };
    const dynamicImport = async (/** @type {unknown} */ specifier) => {
      await new Promise((resolve) => loop.nextTick(() => resolve(undefined)));
      return this.import(`${specifier}`, path);
    };
    return [dynamicImport, ...variables.map((name) => values[name])];
  }

  /**
   * @param {string} path
   * @param {string} query
   */
  #meta(path, query) {
    const resolveUrl = (/** @type {string} */ specifier) => {
      if (/^\.{0,2}\//.test(specifier)) return new URL(specifier, fileUrl(path)).href;
      const id = this.resolve(specifier, path);
      return id.startsWith("/") ? fileUrl(id) : id;
    };
    const meta = Object.assign(Object.create(null), {
      dirname: dirname(path),
      filename: path,
      main: path === this.#mainPath,
      resolve: resolveUrl,
      url: fileUrl(path) + query,
    });
    this.hooks.meta?.(meta, path);
    return meta;
  }

  /**
   * @param {any} exports
   * @param {boolean} followsFlag
   */
  #namespaceOf(exports, followsFlag) {
    if (Object(exports) !== exports) return namespaceOf(exports, false);
    const known = this.#namespaces[Number(followsFlag)];
    const namespace = known.get(exports) ?? namespaceOf(exports, followsFlag);
    // One that is still loading may yet get its default export.
    if (!exports.__esModule || namespace === exports) known.set(exports, namespace);
    return namespace;
  }

  /** @param {string} path */
  #flavorOf(path) {
    return path.includes("/node_modules/") ? "node" : (this.hooks.flavor ?? "node");
  }

  /** Whether the file is an ES module as Node has them. @param {string} path */
  #isStrict(path) {
    return this.#flavorOf(path) === "node" && !path.endsWith("/") && this.#node.resolver.isModule(path);
  }

  /**
   * Whether a transpiler would have handled the file, and forgiven what Node does not.
   * @param {string} path
   */
  #isLenient(path) {
    return (
      this.#flavorOf(path) !== "node" ||
      this.#node.isTranspiling ||
      TYPESCRIPT.test(path) ||
      path.endsWith(".jsx")
    );
  }

  /** Whether a transpiler would have turned the file's imports into `require`. @param {string} path */
  #compilesToRequire(path) {
    const flavor = this.#flavorOf(path);
    return flavor === "commonjs" || (flavor === "node" && TYPESCRIPT.test(path) && !this.#isStrict(path));
  }

  /** Whether a tool has put its own function in `require.extensions` for the file. @param {string} path */
  #isHooked(path) {
    const extension = basename(path).replace(/.*(?=\.)/, "");
    const handler = this.Module._extensions[extension];
    return handler !== undefined && handler !== this.#ownExtensions[extension] && !this.#isStrict(path);
  }
}

/** @param {string} path */
export function fileUrl(path) {
  return new URL(`file://${path.replace(/[%?#\\\t\n\r]/g, encodeURIComponent)}`).href;
}

/** An import's specifier as a name and a query. @param {string} specifier */
function splitUrl(specifier) {
  if (specifier.startsWith("file:")) {
    const { pathname, search, hash } = new URL(specifier);
    return [decodeURIComponent(pathname), search + hash];
  }
  const [, name, query = ""] = specifier.match(/^([./][^?]*)(\?.*)?$/s) ?? ["", specifier];
  return [name, query];
}

/** @param {string} url */
function textOfDataUrl(url) {
  const comma = url.indexOf(",");
  const [type, data] = [url.slice(0, comma), decodeURIComponent(url.slice(comma + 1))];
  const decoded = () =>
    new TextDecoder().decode(Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0)));
  const text = type.endsWith(";base64") ? decoded() : data;
  return type.includes("json") ? `export default ${text}` : text;
}

/**
 * @param {string} source
 * @param {RegExp} callee
 */
function mentions(source, callee) {
  return [...source.matchAll(/\b(\w+)\s*\.(\w+)\s*[(<]/g)].some(([, object, name]) =>
    callee.test(`${object}.${name}`),
  );
}

/**
 * @param {string} name
 * @param {string} parent
 * @param {"import" | "require"} kind
 */
function notFound(name, parent, kind) {
  if (kind === "require") {
    const requireStack = parent.endsWith("/") ? [] : [parent];
    const stack = requireStack.map((path) => `\nRequire stack:\n- ${path}`).join("");
    return Object.assign(codedError("MODULE_NOT_FOUND", `Cannot find module '${name}'${stack}`), {
      requireStack,
    });
  }
  const what = /^[./]/.test(name) ? `module '${resolve(dirname(parent), name)}'` : `package '${name}'`;
  return codedError("ERR_MODULE_NOT_FOUND", `Cannot find ${what} imported from ${parent}`);
}
