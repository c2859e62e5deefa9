// Which file a specifier means: Node's rules, and TypeScript's where Node's find nothing.

import { basename, dirname, join, resolve } from "../../paths.js";
import { codedError } from "../errors.js";
import { TsConfigs, TYPESCRIPT } from "./typescript.js";

/** @import { FileSystem } from "../../files.js" */

/**
 * @typedef {object} Rules
 * @property {string[]} conditions For `exports` and `imports`.
 * @property {string[]} extensions Tried in order, when the specifier names no file.
 * @property {boolean} [isExact] A relative specifier must name its file in full.
 * @property {boolean} [skipsTsconfig] The `paths` of tsconfig.json are not looked at.
 * @property {string[]} [folders] Where packages are looked for, instead of each node_modules above.
 */

/** @typedef {{folder: string, manifest: Record<string, any>}} PackageScope */

export const EXTENSIONS = [".js", ".json", ".node", ".ts", ".tsx", ".jsx", ".mjs", ".mts", ".cjs", ".cts"];

const { parse } = JSON;

export class Resolver {
  /**
   * By the file's node and time, so that an edit is seen.
   * @type {WeakMap<object, [number, Record<string, any>]>}
   */
  #manifests = new WeakMap();
  #fs;
  #builtinId;

  /**
   * @param {FileSystem} fs
   * @param {(specifier: string) => string | undefined} builtinId A package's `imports` may name a built-in
   *   module.
   */
  constructor(fs, builtinId) {
    this.#builtinId = builtinId;
    this.#fs = fs;
    this.tsconfigs = new TsConfigs(fs, (specifier, folder) => {
      try {
        return this.#inPackages(specifier, folder, { conditions: ["require"], extensions: [] });
      } catch (error) {
        if (!isNotExported(error)) throw error;
      }
    });
  }

  /**
   * The file's real path, or undefined. Throws if a package forbids the specifier, or is not downloaded yet.
   * @param {string} specifier
   * @param {string} parent A file, or a folder with a slash at its end.
   * @param {Rules} rules
   */
  find(specifier, parent, rules) {
    const folder = dirname(parent);
    // From TypeScript, `./a` and `./a.js` mean the source, even if it has been built.
    const prefersSource = TYPESCRIPT.test(parent) && !parent.includes("/node_modules/");
    let path;
    if (/^(\/|\.\.?(\/|$))/.test(specifier)) {
      const target = resolve(folder, specifier);
      if (rules.isExact) path = this.#isFile(target) ? target : undefined;
      else if (/(^|\/)\.{0,2}$/.test(specifier)) path = this.#asFolder(target, rules);
      else path = this.#asFile(target, rules, prefersSource) ?? this.#asFolder(target, rules);
    } else {
      path = this.#byTsconfig(specifier, folder, rules);
      path ??= specifier.startsWith("#")
        ? this.#inImports(specifier, folder, rules)
        : this.#inPackages(specifier, folder, rules);
    }
    return path?.startsWith("/") ? this.#fs.realpath(path) : path;
  }

  /**
   * The nearest package.json at or above a folder.
   * @param {string} start
   * @returns {PackageScope | undefined}
   */
  scopeOf(start) {
    for (let folder = start; basename(folder) !== "node_modules"; folder = dirname(folder)) {
      const manifest = this.#manifest(folder);
      if (manifest) return { folder, manifest };
      if (folder === "/" || folder === ".") return undefined;
    }
  }

  /** Whether Node takes the file for an ES module by its name and its package alone. @param {string} path */
  isModule(path) {
    if (/\.[cm][jt]s$/.test(path)) return path.at(-3) === "m";
    return /\.[jt]sx?$/.test(path) && this.scopeOf(dirname(path))?.manifest.type === "module";
  }

  /**
   * @param {string} path
   * @param {Rules} rules
   */
  #asFile(path, { extensions }, prefersSource = false) {
    const sources = /\.[cm]?jsx?$/.test(path)
      ? [path.replace(/js(x?)$/, "ts$1"), path.replace(/js$/, "tsx")]
      : [];
    const built = [path, ...extensions.map((extension) => path + extension)];
    const candidates = prefersSource
      ? [...sources, `${path}.ts`, `${path}.tsx`, ...built]
      : [...built, ...sources];
    return candidates.find((each) => this.#isFile(each));
  }

  /**
   * @param {string} folder
   * @param {Rules} rules
   */
  #asFolder(folder, rules) {
    const { main, module } = this.#manifest(folder) ?? {};
    for (const entry of [main, "index", module]) {
      if (typeof entry !== "string" || !entry) continue;
      const path =
        this.#asFile(join(folder, entry), rules) ?? this.#asFile(join(folder, entry, "index"), rules);
      if (path) return path;
    }
  }

  /**
   * @param {string} specifier
   * @param {string} folder
   * @param {Rules} rules
   */
  #byTsconfig(specifier, folder, rules) {
    const options = rules.isExact || rules.skipsTsconfig ? undefined : this.tsconfigs.optionsIn(folder);
    if (!options) return undefined;
    const [targets = [], star = ""] = bestMatch(options.paths ?? {}, specifier) ?? [];
    const paths = targets.map((/** @type {string} */ each) =>
      resolve(options.baseUrl ?? options.pathsBase, each.replace("*", star)),
    );
    if (options.baseUrl) paths.push(join(options.baseUrl, specifier));
    for (const each of paths) {
      const path = this.#asFile(each, rules, true) ?? this.#asFolder(each, rules);
      if (path && !/\.d\.[cm]?ts$/.test(path) && (!path.endsWith(".json") || specifier.endsWith(".json")))
        return path;
    }
  }

  /**
   * @param {string} specifier
   * @param {string} folder
   * @param {Rules} rules
   */
  #inImports(specifier, folder, rules) {
    const scope = this.scopeOf(folder);
    const target = mapped(scope?.manifest.imports ?? {}, specifier, rules.conditions);
    if (!scope || !target) {
      const message = `Package import specifier "${specifier}" is not defined in package ${scope?.folder}/package.json`;
      throw codedError("ERR_PACKAGE_IMPORT_NOT_DEFINED", message, TypeError);
    }
    if (target.startsWith("./")) return this.#asFile(join(scope.folder, target), rules);
    return this.#inPackages(target, scope.folder, rules) ?? this.#builtinId(target);
  }

  /**
   * @param {string} specifier
   * @param {string} folder
   * @param {Rules} rules
   */
  #inPackages(specifier, folder, rules) {
    const [, name = specifier, rest = ""] = specifier.match(/^((?:@[^/]+\/)?[^/]+)(.*)$/) ?? [];
    const own = this.scopeOf(folder);
    if (own?.manifest.name === name && own.manifest.exports) return this.#exported(own, `.${rest}`, rules);
    for (const modules of rules.folders ?? moduleFolders(folder)) {
      if (!this.#fs.find(modules)) continue;
      const root = join(modules, name);
      const manifest = this.#manifest(root);
      if (manifest?.exports) return this.#exported({ folder: root, manifest }, `.${rest}`, rules);
      const path = this.#asFile(join(root, rest), rules) ?? this.#asFolder(join(root, rest), rules);
      if (path) return path;
    }
  }

  /**
   * @param {PackageScope} scope
   * @param {string} subpath
   * @param {Rules} rules
   */
  #exported({ folder, manifest: { exports } }, subpath, rules) {
    const hasSubpaths = typeof exports === "object" && Object.keys(exports)[0]?.startsWith(".");
    const target = mapped(hasSubpaths ? exports : { ".": exports }, subpath, rules.conditions);
    if (target) return this.#asFile(join(folder, target), rules);
    const problem =
      subpath === "."
        ? 'No "exports" main defined'
        : `Package subpath '${subpath}' is not defined by "exports"`;
    throw codedError("ERR_PACKAGE_PATH_NOT_EXPORTED", `${problem} in ${folder}/package.json`);
  }

  /** @param {string} folder @returns {Record<string, any> | undefined} */
  #manifest(folder) {
    const path = `${folder}/package.json`;
    const file = this.#fs.find(path);
    if (file?.kind !== "file") return undefined;
    if (this.#manifests.get(file)?.[0] !== file.mtime) {
      try {
        this.#manifests.set(file, [file.mtime, parse(this.#fs.readText(path).trim())]);
      } catch {
        throw codedError("ERR_INVALID_PACKAGE_CONFIG", `Invalid package config ${path}.`);
      }
    }
    return this.#manifests.get(file)?.[1];
  }

  /** @param {string} path */
  #isFile(path) {
    return this.#fs.find(path)?.kind === "file";
  }
}

/** Each node_modules from a folder up to the root. @param {string} folder @returns {string[]} */
export function moduleFolders(folder) {
  const own = basename(folder) === "node_modules" ? [] : [join(folder, "node_modules")];
  return folder === "/" || folder === "." ? own : [...own, ...moduleFolders(dirname(folder))];
}

/** @param {any} error */
export function isNotExported(error) {
  return error?.code === "ERR_PACKAGE_PATH_NOT_EXPORTED";
}

/**
 * What a package's `exports` or `imports` gives for a key.
 * @param {Record<string, any>} table
 * @param {string} key
 * @param {string[]} conditions
 */
function mapped(table, key, conditions) {
  /** Null means that the package forbids it. @type {(target: any) => string | null | undefined} */
  const choose = (target) => {
    if (typeof target !== "object" || target === null) return target;
    const applies = (/** @type {string} */ name) =>
      Array.isArray(target) || name === "default" || conditions.includes(name);
    return Object.keys(target)
      .filter(applies)
      .map((name) => choose(target[name]))
      .find((each) => each !== undefined);
  };
  const [target, star = ""] = bestMatch(table, key) ?? [];
  return choose(target)?.replaceAll("*", star);
}

/**
 * The value of the most specific pattern that matches, and what its `*` stands for.
 * @param {Record<string, any>} table
 * @param {string} key
 * @returns {[any, string] | undefined}
 */
function bestMatch(table, key) {
  if (Object.hasOwn(table, key)) return [table[key], ""];
  const patterns = Object.keys(table).filter((pattern) => pattern.includes("*"));
  for (const pattern of patterns.sort((a, b) => b.indexOf("*") - a.indexOf("*") || b.length - a.length)) {
    const [before, after] = pattern.split("*");
    if (key.length >= pattern.length && key.startsWith(before) && key.endsWith(after)) {
      return [table[pattern], key.slice(before.length, key.length - after.length)];
    }
  }
}
