// Checks and formats one file with ruff's WebAssembly build. That sees only the text, so what ruff would learn from
// the file's path and its neighbours is given to it as settings.

import { basename } from "../paths.js";
import { applyFixes, Source, safetyOf } from "./fixes.js";
import { isortSettings, packagesOf } from "./packages.js";
import { perFile } from "./settings.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Diagnostic } from "./fixes.js" */
/** @import { Table } from "./settings.js" */

export const SYNTAX_ERROR = "invalid-syntax";

const MAX_ROUNDS = 100;
const UTF_16 = 1;
// The rules that cannot be checked without a path, by code and by name.
const ABOUT_PATHS = {
  A005: "stdlib-module-shadowing",
  D104: "undocumented-public-package",
  EXE001: "shebang-not-executable",
  EXE002: "shebang-missing-executable-file",
  INP001: "implicit-namespace-package",
  N999: "invalid-module-name",
  PLC2701: "import-private-name",
  PLW0406: "import-self",
  RUF067: "non-empty-init-module",
};
const NOT_FOR_INIT = ["D100", "F822", "PLC0414"];
const NOT_FOR_PRIVATE = ["D100", "D101", "D102", "D103", "D105", "D106", "D107"];
const NOT_PASSED_ON =
  /^((extend-)?(exclude|include|per-file-.*)|src|cache-dir|namespace-packages|required-version)$/;
const UNKNOWN = /(?:unknown field|Unknown rule selector|Rule) `([^`]+)`/;

export class RuffEngine {
  #Workspace;
  #fs;
  #onUnknown;
  /** @type {Set<string>} */
  #unknown = new Set();
  /** By their settings. @type {Map<string, any>} */
  #workspaces = new Map();

  /**
   * @param {any} Workspace The library's class.
   * @param {FileSystem} fs
   * @param {(name: string) => void} onUnknown Told of each setting or rule that is left out. It may throw.
   */
  constructor(Workspace, fs, onUnknown) {
    this.#onUnknown = onUnknown;
    this.#Workspace = Workspace;
    this.#fs = fs;
  }

  /**
   * @param {string} path
   * @param {string} text
   * @param {Table} settings
   * @returns {string}
   */
  format(path, text, settings) {
    return this.#workspace(forFile(settings, path)).format(text);
  }

  /**
   * @param {string} path
   * @param {string} text
   * @param {Table} settings
   */
  check(path, text, settings) {
    const options = forFile(settings, path);
    const { lint } = options;
    const isInit = basename(path) === "__init__.py";
    const isPrivate = [...packagesOf(this.#fs, path), basename(path)].some((name) =>
      /^_(?!_.*__(\.py)?$)/.test(name),
    );
    const ignored = ["per-file-ignores", "extend-per-file-ignores"].flatMap((key) =>
      perFile(settings.lint[key], path),
    );
    const silenced = [
      ...Object.keys(ABOUT_PATHS),
      ...(isInit ? NOT_FOR_INIT : []),
      ...(isPrivate ? NOT_FOR_PRIVATE : []),
    ];
    lint["per-file-ignores"] = { "*": [...ignored, ...silenced] };
    lint.isort = isortSettings(this.#fs, { path, text, settings }, (name) => this.#isStandard(name));

    /** @type {Diagnostic[]} */
    const found = this.#workspace(options).check(text);
    const source = new Source(text);
    const diagnostics = found.filter(({ code, message }) =>
      code === "RUF100"
        ? !Object.entries(ABOUT_PATHS)
            .flat()
            .some((rule) => message.includes(`\`${rule}\``))
        : !(isInit && message === "Undefined name `__path__`"),
    );
    for (const each of diagnostics) {
      // What an `__init__.py` imports may be meant for others.
      each.safety = isInit && each.code === "F401" ? undefined : safetyOf(each, source, options);
    }
    diagnostics.sort((a, b) => source.offset(a.start_location) - source.offset(b.start_location));
    return { source, diagnostics };
  }

  /**
   * As `check`, of the text once all its fixes are applied.
   * @param {string} path
   * @param {string} text
   * @param {Table} settings
   */
  fix(path, text, settings) {
    let [result, fixed] = [this.check(path, text, settings), 0];
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const fixable = result.diagnostics.filter((each) => isApplicable(each, settings));
      if (fixable.length === 0) break;
      const attempt = (/** @type {Diagnostic[]} */ chosen) => {
        const { text, count } = applyFixes(result.source, chosen);
        const next = this.check(path, text, settings);
        return next.diagnostics.some(({ code }) => code === SYNTAX_ERROR) ? undefined : { next, count };
      };
      // Fixes that are each right can together leave a block empty.
      const done = attempt(fixable) ?? attempt(fixable.slice(0, 1));
      if (!done) break;
      [result, fixed] = [done.next, fixed + done.count];
    }
    return { ...result, fixed };
  }

  close() {
    for (const workspace of this.#workspaces.values()) workspace.free();
  }

  /** @param {Table} options */
  #workspace(options) {
    const key = JSON.stringify(options);
    if (!this.#workspaces.has(key)) this.#workspaces.set(key, this.#create(key));
    return this.#workspaces.get(key);
  }

  /**
   * A project may use another version of ruff, so what this one does not know is left out.
   * @param {string} json
   * @returns {any}
   */
  #create(json) {
    const known = JSON.parse(json, (key, value) => {
      if (this.#unknown.has(key)) return undefined;
      return Array.isArray(value) ? value.filter((each) => !this.#unknown.has(each)) : value;
    });
    try {
      return new this.#Workspace(known, UTF_16);
    } catch (error) {
      const name = UNKNOWN.exec(String(error))?.[1];
      if (!name || this.#unknown.has(name)) throw error;
      this.#onUnknown(name);
      this.#unknown.add(name);
      return this.#create(json);
    }
  }

  /** Asks ruff: only a module of the standard library may not be set apart from another. @param {string} name */
  #isStandard(name) {
    return this.#workspace({ lint: { select: ["I001"] } }).check(`import abc\n\nimport ${name}\n`).length > 0;
  }
}

/**
 * Whether `--fix` applies the diagnostic's fix.
 * @param {Diagnostic} diagnostic
 * @param {Table} settings
 */
export function isApplicable({ safety }, settings) {
  return safety === "safe" || (safety === "unsafe" && settings["unsafe-fixes"] === true);
}

/**
 * The settings without those that name paths.
 * @param {Table} settings
 * @param {string} path
 * @returns {Table}
 */
function forFile(settings, path) {
  const passed = (/** @type {Table} */ table) =>
    Object.fromEntries(Object.entries(table).filter(([key]) => !NOT_PASSED_ON.test(key)));
  const [target = settings["target-version"]] = perFile(settings["per-file-target-version"], path);
  return {
    ...passed(settings),
    "target-version": target,
    "output-prefer-rule-codes": true,
    lint: passed(settings.lint),
    format: passed(settings.format),
  };
}
