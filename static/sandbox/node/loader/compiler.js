// From a file's text to a function that runs it. The costly steps are kept in /var/cache, by a hash of the
// text.

import { dirname } from "../../paths.js";
import { shiftLines } from "../stacks.js";
import { DYNAMIC_IMPORT, hoistInScript, rewriteModule } from "./rewrite.js";
import { TYPESCRIPT, transpile } from "./typescript.js";

/** @import { Callback } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */
/** @import { Rewritten } from "./rewrite.js" */
/** @import { Jsx } from "./typescript.js" */

/**
 * @typedef {object} Settings
 * @property {string[]} variables The names in the module's scope, which become the function's parameters.
 * @property {boolean} [isModule] It is an ES module whatever its syntax.
 * @property {boolean} [allowsJsx] A .js file may hold JSX.
 * @property {RegExp} [hoist]
 * @property {Jsx} [jsx]
 */

/**
 * @typedef {{code: string, lines?: number[]} & Partial<Rewritten>} Translated Only an ES module has
 *   `requests`.
 */
/**
 * @typedef {Omit<Translated, "code"> & {run: Callback}} Compiled An ES module's `run` gives its generator
 *   function.
 */

const CACHE = "/var/cache/node";

// Code that hides `import()` from a compiler, in a string for `Function` or `eval`.
const HIDDEN_IMPORT = /\b((?:Function|eval)\((?:\s*["'`]\w+["'`],)*\s*["'`][^"'`\n]*?)\bimport\(/g;

// biome-ignore lint/security/noGlobalEval: running the project's code is the job
const evaluate = globalThis.eval;
const { parse, stringify } = JSON;

export class Compiler {
  /** @type {Map<string, {source: string, compiled: Compiled}>} */
  #compiled = new Map();
  /** The files that have a hidden `import()`, which names its file by the index here. @type {string[]} */
  importers = [];
  #node;

  /** @param {NodeRuntime} node */
  constructor(node) {
    this.#node = node;
  }

  /**
   * @param {string} source
   * @param {string} path
   * @param {Settings} settings
   * @returns {Compiled}
   */
  compile(source, path, settings) {
    const key = stringify([path, settings, `${settings.hoist}`]);
    const known = this.#compiled.get(key);
    if (known?.source === source) return known.compiled;
    const text = source.replace(/^\uFEFF/, "").replace(/^#!/, "//");
    const compiled = this.#compileAnySyntax(text, path, settings);
    this.#compiled.set(key, { source, compiled });
    return compiled;
  }

  /** Makes `import()` in a script a call of an ordinary function. @param {string} source */
  rewriteImports(source) {
    return this.#scan(source).code;
  }

  /**
   * @param {string} source
   * @param {string} path
   * @param {Settings} settings
   */
  #compileAnySyntax(source, path, settings) {
    const attempt = (/** @type {boolean} */ isTyped, isModule = settings.isModule) =>
      this.#toFunction(this.#translate(source, path, { ...settings, isModule }, isTyped), path, settings);
    const isTyped = TYPESCRIPT.test(path) || path.endsWith(".jsx");
    // What fails as a script may be a module with a top-level `await`.
    const attempts = [() => attempt(isTyped), () => attempt(isTyped, true)];
    if (settings.allowsJsx && !isTyped) attempts.push(() => attempt(true));
    const failures = [];
    for (const each of attempts) {
      try {
        return each();
      } catch (error) {
        if (!(error instanceof SyntaxError)) throw error;
        failures.push(error);
      }
    }
    throw located(
      failures[0],
      failures.find((error) => "loc" in error),
      source,
      path,
    );
  }

  /**
   * @param {string} source
   * @param {string} path
   * @param {Settings} settings
   * @param {boolean} isTyped Whether it goes through the transpiler.
   * @returns {Translated}
   */
  #translate(source, path, { isModule, hoist, jsx }, isTyped) {
    const { libraries, resolver } = this.#node;
    const toPlain = (/** @type {string} */ text) => {
      const script = isModule ? undefined : this.#scan(text);
      if (!script || script.isModule) return rewriteModule(text, this.#parse(text, "module", isTyped), hoist);
      const code = hoist
        ? hoistInScript(script.code, this.#parse(script.code, "commonjs"), hoist)
        : script.code;
      return { code: TYPESCRIPT.test(path) ? `"use strict";${code}` : code };
    };
    if (!isTyped && !isModule && !hoist) {
      const script = this.#scan(source);
      if (!script.isModule) return script;
    }
    const options = isTyped ? resolver.tsconfigs.optionsIn(dirname(path)) : undefined;
    return this.#cached(stringify([path, isTyped, isModule, `${hoist}`, jsx, options]), source, () => {
      if (!isTyped) return toPlain(source);
      const { code, lines } = transpile(source, path, { libraries, options, jsx });
      return { ...toPlain(code), lines };
    });
  }

  /**
   * A file has one entry for each key, so that edits do not fill the cache.
   * @param {string} key
   * @param {string} source
   * @param {() => Translated} translate
   * @returns {Translated}
   */
  #cached(key, source, translate) {
    const { fs } = this.#node.system;
    const [path, stamp] = [`${CACHE}/${hash(key)}`, `${hash(source)}\n`];
    const stored = fs.find(path) ? fs.readText(path) : "";
    if (stored.startsWith(stamp)) return parse(stored.slice(stamp.length));
    const translated = translate();
    fs.put(path, stamp + stringify(translated));
    return translated;
  }

  /**
   * Tells a module from a script without parsing it, which would take seconds for a large one.
   * @param {string} source
   */
  #scan(source) {
    if (!/\b(import|export)\b/.test(source)) return { code: source, isModule: false };
    try {
      const [imports, exports] = this.#node.libraries.load("es-module-lexer").parse(source);
      let [code, done, isModule] = ["", 0, exports.length > 0];
      for (const { d: bracket, ss: start } of imports) {
        // A static import and `import.meta` have no bracket.
        isModule ||= bracket < 0;
        if (bracket < 0) continue;
        code += source.slice(done, start) + DYNAMIC_IMPORT;
        done = start + DYNAMIC_IMPORT.length;
      }
      return { code: code + source.slice(done), isModule };
    } catch {
      // The next step finds the syntax error, and says more about it.
      return { code: source, isModule: /^(import|export)\s/m.test(source) };
    }
  }

  /**
   * @param {string} source
   * @param {"module" | "commonjs"} sourceType
   * @param {boolean} [wasTyped] Then it may export the name of a type that is gone.
   */
  #parse(source, sourceType, wasTyped) {
    // An older spelling of import attributes, as long as the new one.
    const text = source.replace(/(["'] *)assert(?= *\{ *type:)/g, "$1with  ");
    const { Parser } = this.#node.libraries.load("acorn");
    const parser = new Parser({ ecmaVersion: "latest", sourceType }, text);
    if (wasTyped) parser.checkLocalExport = () => {};
    return parser.parse();
  }

  /**
   * @param {Translated} translated
   * @param {string} path
   * @param {Settings} settings
   * @returns {Compiled}
   */
  #toFunction({ code, ...facts }, path, { variables, isModule }) {
    let body = code.includes("import(")
      ? code.replace(
          HIDDEN_IMPORT,
          (_, before) => `${before}${DYNAMIC_IMPORT}From(${this.importers.push(path) - 1})(`,
        )
      : code;
    if (facts.requests)
      body = `return ${facts.isAsync ? "async " : ""}function*(__link,import_meta){${body}\n}`;
    else if (variables.length > 0) body = `return function(){${body}\n}.call(this)`;
    const name = `${isModule && !variables.includes("require") ? "file://" : ""}${path.replace(/[\s"']/g, encodeURIComponent)}`;
    shiftLines(name, facts.lines);
    return {
      ...facts,
      run: evaluate(`(function(${[DYNAMIC_IMPORT, ...variables]}){${body}\n})\n//# sourceURL=${name}`),
    };
  }
}

/**
 * A syntax error that shows its line, as Node's do.
 * @param {Error} error
 * @param {any} placed An error that has the place, which the engine's own does not.
 * @param {string} source
 * @param {string} path
 */
function located(error, placed, source, path) {
  const result = new SyntaxError(error.message.replace(/ \(\d+:\d+\)$/, ""));
  const { line = 1, column = 0 } = placed?.loc ?? {};
  const excerpt = (source.split("\n")[line - 1] ?? "").slice(0, 200);
  const place = `${path}:${line}\n${excerpt}\n${" ".repeat(Math.min(column, 200))}^\n`;
  result.stack = `${place}\nSyntaxError: ${result.message}\n    at ${path}:${line}:${column + 1}`;
  return result;
}

/** 64 bits, quickly. It guards against chance, not against an attacker. @param {string} text */
function hash(text) {
  let [a, b] = [0x811c9dc5, text.length];
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    a = Math.imul(a ^ code, 0x01000193);
    b = Math.imul((b << 5) | (b >>> 27), 0x9e3779b1) ^ code;
  }
  return `${(a >>> 0).toString(36)}-${(b >>> 0).toString(36)}`;
}
