// The `module` built-in. Every `require` goes through its underscored functions, since tools replace those.

import { basename, dirname, resolve } from "../../paths.js";
import { codedError, invalidType, refusing, unavailable } from "../errors.js";
import { EXTENSIONS, moduleFolders } from "./resolver.js";

/** @import { Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */
/** @import { ModuleLoader } from "./loader.js" */

const WRAPPER = ["(function (exports, require, module, __filename, __dirname) { ", "\n});"];

const { parse } = JSON;

/**
 * @param {NodeRuntime} node
 * @param {ModuleLoader} loader
 * @returns {any}
 */
export function createModuleClass(node, loader) {
  /** @type {any} */
  const Module = function Module(/** @type {string} */ id = "", /** @type {any} */ parent = undefined) {
    // @ts-expect-error: it is a function, and not a class, because tools call it without `new`
    const module = Object.assign(this, { id, path: dirname(id), exports: {}, filename: null, loaded: false });
    Object.assign(module, { children: [], paths: [] });
    Object.defineProperty(module, "parent", { value: parent, writable: true, configurable: true });
    parent?.children?.push(module);
  };
  const placeOf = (/** @type {any} */ module) => module?.filename ?? `${node.process.cwd()}/`;

  /** @type {Functions} */
  const methods = {
    require(specifier) {
      if (typeof specifier !== "string") throw invalidType("id", "of type string", specifier);
      return Module._load(specifier, this, false);
    },
    load(path) {
      Object.assign(this, { filename: path, paths: moduleFolders(dirname(path)) });
      const suffixes = [...basename(path).matchAll(/(?<=.)(?=(\..*))/g)].map((match) => match[1]);
      Module._extensions[suffixes.find((each) => Module._extensions[each]) ?? ".js"](this, path);
      this.loaded = true;
    },
    _compile(source, path) {
      if (Module.wrap("") === WRAPPER.join("")) return loader.execute(this, source, path);
      // A tool has changed the wrapper, to add code to the module.
      const wrapped = Module.wrap(source).replace(/;\s*$/, "");
      return loader.execute(
        this,
        `${wrapped}.call(this, exports, require, module, __filename, __dirname)`,
        path,
      );
    },
  };

  /** @type {Functions} */
  const extensions = {
    ".js": (module, path) => module._compile(loader.read(path), path),
    ".json"(module, path) {
      try {
        module.exports = parse(node.system.fs.readText(path).replace(/^\uFEFF/, ""));
      } catch (error) {
        throw error instanceof SyntaxError ? new SyntaxError(`${path}: ${error.message}`) : error;
      }
    },
    ".node"(_, path) {
      throw unavailable(`The native addon ${path}`);
    },
  };

  /** @type {Functions} */
  const statics = {
    _load(specifier, parent, isMain) {
      const id = Module._resolveFilename(specifier, parent, isMain);
      return loader.requireResolved(id, placeOf(parent), { parent, isMain });
    },
    _resolveFilename(specifier, parent, _, options) {
      if (Module.isBuiltin(specifier) && !loader.hooks.resolve) return specifier;
      const places = options?.paths?.map(
        (/** @type {string} */ each) => `${resolve(node.process.cwd(), each)}/`,
      );
      let failure;
      for (const place of places ?? [placeOf(parent)]) {
        try {
          const folders = places || !parent?.paths?.length ? undefined : parent.paths;
          const id = loader.resolve(specifier, place, "require", folders);
          return id === `node:${specifier}` ? specifier : id;
        } catch (error) {
          failure = error;
        }
      }
      throw failure ?? codedError("MODULE_NOT_FOUND", `Cannot find module '${specifier}'`);
    },
    _findPath(specifier, folders) {
      const rules = { conditions: ["node", "require"], extensions: EXTENSIONS, folders };
      const places = /^\./.test(specifier) ? folders : ["/"];
      const find = (/** @type {string} */ place) =>
        node.packages.orRestart(() => node.resolver.find(specifier, `${place}/`, rules));
      return places.map(find).find(Boolean) ?? false;
    },
    _nodeModulePaths: (folder) => moduleFolders(resolve(node.process.cwd(), folder)),
    _resolveLookupPaths: (specifier, parent) =>
      specifier.startsWith(".") ? [dirname(placeOf(parent))] : parent?.paths,
    _initPaths() {},
    createRequire(place) {
      const path = `${place}`.startsWith("file:") ? decodeURIComponent(new URL(place).pathname) : place;
      if (typeof path === "string" && path.startsWith("/")) return loader.createRequire(path);
      const message = `The argument 'filename' must be a file URL object, file URL string, or absolute path string. Received ${place}`;
      throw codedError("ERR_INVALID_ARG_VALUE", message, TypeError);
    },
    isBuiltin: (specifier) => node.builtinId(specifier) !== undefined,
    wrap: (source) => Module.wrapper[0] + source + Module.wrapper[1],
    runMain: (path = node.process.argv[1]) => node.loop.hold(loader.runMain(path)),
    register(specifier) {
      if (!node.acceptTranspiler(`${specifier}`)) throw unavailable(`The module hook ${specifier}`);
    },
    findPackageJSON(specifier, base) {
      const parent = `${base ?? specifier}`.replace(/^file:\/\//, "");
      const scope = node.resolver.scopeOf(dirname(loader.resolve(`${specifier}`, parent, "import")));
      return scope && `${scope.folder}/package.json`;
    },
    // Imports of built-in modules are always live, and translations always cached.
    syncBuiltinESMExports() {},
    enableCompileCache: () => ({ status: 3 }),
    flushCompileCache() {},
    getCompileCacheDir() {},
    findSourceMap() {},
    ...refusing("module", "SourceMap"),
  };

  Object.assign(Module.prototype, methods);
  return Object.assign(Module, statics, {
    Module,
    _cache: Object.create(null),
    _pathCache: Object.create(null),
    _extensions: Object.assign(Object.create(null), extensions),
    builtinModules: node.builtinNames,
    globalPaths: [],
    constants: { compileCacheStatus: { FAILED: 0, ENABLED: 1, ALREADY_ENABLED: 2, DISABLED: 3 } },
    wrapper: [...WRAPPER],
  });
}

/**
 * @param {any} Module
 * @param {any} module
 * @param {any} main
 */
export function requireFor(Module, module, main) {
  const require = (/** @type {string} */ specifier) => module.require(specifier);
  /** @type {(specifier: string, options?: object) => string} */
  const resolve = (specifier, options) => Module._resolveFilename(specifier, module, false, options);
  const paths = (/** @type {string} */ name) =>
    Module.isBuiltin(name) ? null : Module._resolveLookupPaths(name, module);
  return Object.assign(require, {
    resolve: Object.assign(resolve, { paths }),
    main,
    extensions: Module._extensions,
    cache: Module._cache,
  });
}
