// Finds the settings that apply to a file, as ruff does. Its WebAssembly build reads no files.

import { basename, dirname, resolve } from "../paths.js";

/** @import { FileSystem } from "../files.js" */

/** @typedef {Record<string, any>} Table */

const CONFIG_FILES = [".ruff.toml", "ruff.toml", "pyproject.toml"];
const DEFAULTS = {
  include: ["*.py", "*.pyi", "*.ipynb"],
  exclude: `.bzr .direnv .eggs .git .git-rewrite .hg .ipynb_checkpoints .mypy_cache .nox .pants.d .pyenv
    .pytest_cache .pytype .ruff_cache .svn .tox .venv .vscode __pypackages__ _build buck-out dist node_modules
    site-packages venv`.split(/\s+/),
  src: [".", "src"],
};
// Older projects have these at the top.
const LINT_KEYS = /^((extend-)?(select|ignore|per-file-ignores)|extend-(un)?safe-fixes|external|isort)$/;
const PATTERN_LISTS = /^(extend-)?(exclude|include)$/;
const PATTERN_TABLES = /^(extend-)?per-file-/;

export class Projects {
  #fs;
  #parseToml;
  #cwd;
  #overrides;
  /** The settings for every file, if the command line chose them. @type {Table | undefined} */
  #fixed;
  /** @type {Map<string, Table>} */
  #byFolder = new Map();

  /**
   * @param {FileSystem} fs
   * @param {(text: string) => Table} parseToml
   * @param {string} cwd
   * @param {{overrides: Table[], configFile: string, flags: Set<string>}} commandLine
   */
  constructor(fs, parseToml, cwd, { overrides, configFile, flags }) {
    this.#fs = fs;
    this.#parseToml = parseToml;
    this.#cwd = cwd;
    this.#overrides = overrides.map((table) => anchored(table, cwd));
    if (configFile) this.#fixed = this.#complete(this.#load(resolve(cwd, configFile), cwd), cwd);
    else if (flags.has("--isolated")) this.#fixed = this.#complete({}, cwd);
  }

  /**
   * The settings for the files in a folder. Each pattern in them is a JSON pair: the folder that it is relative
   * to, and the glob.
   * @param {string} folder
   * @returns {Table}
   */
  settingsIn(folder) {
    const settings = this.#fixed ?? this.#byFolder.get(folder) ?? this.#find(folder);
    this.#byFolder.set(folder, settings);
    return settings;
  }

  /** @param {string} folder */
  #find(folder) {
    const file = CONFIG_FILES.map((name) => resolve(folder, name)).find((path) => this.#read(path));
    if (file) return this.#complete(this.#load(file, folder), folder);
    if (folder !== "/") return this.settingsIn(dirname(folder));
    let above = this.#cwd;
    while (above !== "/" && !this.#fs.find(`${above}/pyproject.toml`)) above = dirname(above);
    return this.#complete(this.#targetVersion(above), this.#cwd);
  }

  /**
   * A file's settings, on top of those that it extends.
   * @param {string} path
   * @param {string} root
   * @param {string[]} extending
   * @returns {Table}
   */
  #load(path, root, extending = []) {
    if (!this.#fs.find(path)) throw new Error(`Failed to load the configuration ${path}: it does not exist.`);
    if (extending.includes(path)) throw new Error(`Circular configuration detected: ${path}`);
    const { extend, ...own } = this.#read(path) ?? {};
    const base = extend ? this.#load(resolve(dirname(path), extend), root, [...extending, path]) : {};
    return merge({ ...this.#targetVersion(dirname(path)), ...base }, anchored(own, root));
  }

  /**
   * @param {Table} settings
   * @param {string} root
   */
  #complete(settings, root) {
    return [settings, ...this.#overrides].reduce(merge, anchored(DEFAULTS, root));
  }

  /** @param {string} path */
  #read(path) {
    const table = this.#toml(path);
    return basename(path) === "pyproject.toml" ? table?.tool?.ruff : table;
  }

  /** @param {string} path */
  #toml(path) {
    if (this.#fs.find(path)?.kind !== "file") return undefined;
    try {
      return this.#parseToml(this.#fs.readText(path).replace(/^\ufeff/, ""));
    } catch (error) {
      throw new Error(`Failed to parse ${path}: ${/** @type {Error} */ (error).message}`);
    }
  }

  /** The oldest Python that `requires-python` allows, as a setting. @param {string} folder */
  #targetVersion(folder) {
    const range = this.#toml(`${folder}/pyproject.toml`)?.project?.["requires-python"] ?? "";
    const minor = /(?:>=?|~=|==)\s*3\.(\d+)/.exec(range)?.[1];
    return minor ? { "target-version": `py3${Math.max(7, Number(minor))}` } : {};
  }
}

/**
 * Whether one of the patterns matches the path or its last name.
 * @param {string[] | undefined} patterns
 * @param {string} path
 */
export function matches(patterns, path) {
  return (patterns ?? []).some((pattern) => {
    const [root, glob] = JSON.parse(pattern);
    const plain = glob.replace(/^!/, "");
    const isMatch = toRegExp(plain).test(basename(path)) || toRegExp(resolve(root, plain)).test(path);
    return isMatch !== (plain !== glob);
  });
}

/**
 * The values of a `per-file-…` table that apply to a path.
 * @param {Table | undefined} table
 * @param {string} path
 */
export function perFile(table, path) {
  return Object.entries(table ?? {}).flatMap(([pattern, value]) => (matches([pattern], path) ? value : []));
}

/**
 * Whether a selector such as `E`, `E5` or `PL` covers a rule's code, or a narrower selector.
 * @param {string} selector
 * @param {string} code
 */
export function covers(selector, code) {
  const isWholeName = /\d/.test(selector) || selector === "PL" || !/^[A-Z]/.test(code.slice(selector.length));
  return selector === "ALL" || (code.startsWith(selector) && isWholeName);
}

/** @type {Map<string, RegExp>} */
const globs = new Map();

/** In ruff's globs, `*` crosses folders. @param {string} glob */
function toRegExp(glob) {
  /** @type {Record<string, string>} */
  const marks = { "**/": "(?:.*/)?", "**": ".*", "*": ".*", "?": ".", "{": "(?:", "}": ")" };
  const translate = (/** @type {string} */ token) =>
    marks[token] ?? (token.length > 1 ? token.replace(/^\[!/, "[^") : `\\${token}`);
  if (!globs.has(glob)) {
    const source = glob.replace(/\*\*\/?|\[[^\]]+\]|\\.|[^\w,]/g, translate);
    const withChoices = source.replace(/,(?=[^(]*(?<!\\)\))/g, "|");
    globs.set(glob, new RegExp(`^${withChoices}$`, "s"));
  }
  return /** @type {RegExp} */ (globs.get(glob));
}

/**
 * A copy of one source of settings, whose paths and patterns no longer depend on where it was found.
 * @param {Table} table
 * @param {string} root
 */
function anchored(table, root) {
  const anchor = (/** @type {string} */ glob) => JSON.stringify([root, glob]);
  /** @type {Table} */
  const result = { lint: {}, format: {} };
  for (const section of [undefined, "lint", "format"]) {
    for (const [key, value] of Object.entries((section ? table[section] : table) ?? {})) {
      const into = section ? result[section] : LINT_KEYS.test(key) ? result.lint : result;
      if (PATTERN_LISTS.test(key)) into[key] = value.map(anchor);
      else if (PATTERN_TABLES.test(key)) {
        into[key] = Object.fromEntries(Object.entries(value).map(([glob, each]) => [anchor(glob), each]));
      } else if (key === "src") into.src = value.map((/** @type {string} */ path) => resolve(root, path));
      else if (key !== "lint" && key !== "format") into[key] = value;
    }
  }
  return result;
}

/**
 * `over` on top of `base`. Tables are merged, and the lists that are named `extend-…` add up.
 * @param {Table} base
 * @param {Table} over
 * @returns {Table}
 */
function merge(base, over) {
  const result = { ...base };
  for (const [key, value] of Object.entries(over)) {
    if (key === "lint")
      result.lint = { ...merge(base.lint ?? {}, value), ...mergeRules(base.lint ?? {}, value) };
    else if (Array.isArray(value))
      result[key] = key.startsWith("extend-") ? [...(base[key] ?? []), ...value] : value;
    else if (typeof value === "object" && !key.startsWith("per-file-"))
      result[key] = merge(base[key] ?? {}, value);
    else result[key] = value;
  }
  return result;
}

/**
 * ruff applies each source's choice of rules to the result of those before it. This gives one choice that comes
 * to the same.
 * @param {Table} base
 * @param {Table} over
 */
function mergeRules(base, over) {
  const [added, removed] = [
    over["extend-select"] ?? [],
    [...(over.ignore ?? []), ...(over["extend-ignore"] ?? [])],
  ];
  const without = (/** @type {string[] | undefined} */ codes, /** @type {string[]} */ selectors) =>
    codes?.filter((code) => !selectors.some((selector) => covers(selector, code)));
  const kept = over.select ? {} : base;
  return {
    select: over.select ?? without(kept.select, removed),
    "extend-select": [...(without(kept["extend-select"], removed) ?? []), ...added],
    ignore: [...(without(kept.ignore, added) ?? []), ...removed],
    "extend-ignore": [],
  };
}
