// The `vm` module. A worker has one realm, so a context is only a scope: it shares Object, Array and the
// rest.

import { invalidType } from "../errors.js";
import { LANGUAGE } from "../globals.js";
import { DYNAMIC_IMPORT } from "../loader/rewrite.js";
import { moduleClasses } from "./vm-modules.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

// biome-ignore lint/security/noGlobalEval: running code is the job
const evaluate = globalThis.eval;

const FUNCTION_NAME = /(?:^|[;}])\s*(?:async\s+)?function[\s*]+([\w$]+)/gm;
const IN_SCOPE = `(function (__scope, __code, __take, ${DYNAMIC_IMPORT}) {
  const __adopt = () => __take((__name) => eval(\`typeof \${__name} === "function" && \${__name}\`));
  with (__scope) return eval(__code);
})`;
const OUR_NAMES = new Set(["eval", "__code", "__adopt", DYNAMIC_IMPORT]);

/** How a script begins that only gives a function, as those do in which test runners wrap each module. */
const WRAPPER = /^\((\{"[^"]*":)?function\b/;

/** @param {NodeRuntime} node */
export function createVm(node) {
  /**
   * For each context, a scope around it that hides the globals of ours which it lacks.
   * @type {WeakMap<object, object>}
   */
  const covers = new WeakMap();
  const optionsOf = (/** @type {any} */ options) =>
    typeof options === "string" ? { filename: options } : (options ?? {});

  /**
   * Compiles an expression. Gives a function that evaluates it in a context, or else among our own globals.
   * @param {string} expression
   * @param {any} options
   * @returns {(context?: object) => any}
   */
  function compileExpression(expression, options) {
    // Each free name is looked up when it is used, which is slow. So the most common one is not left free.
    const body = `with(__cover)with(__context)return(function(undefined){return(${expression}\n)})()`;
    const run = evaluate(`(function(__cover,__context,${DYNAMIC_IMPORT}){${body}})${nameLine(options)}`);
    const nothing = Object.create(null);
    return (context) =>
      run((context && covers.get(context)) ?? nothing, context ?? nothing, importer(options));
  }

  /** What `import()` calls. @param {any} options */
  function importer({ filename, importModuleDynamically }) {
    return async (/** @type {unknown} */ specifier, /** @type {any} */ more) => {
      if (typeof importModuleDynamically !== "function") {
        return node.loader.import(
          `${specifier}`,
          filename?.startsWith("/") ? filename : `${node.process.cwd()}/`,
        );
      }
      const module = await importModuleDynamically(
        `${specifier}`,
        { identifier: filename },
        more?.with ?? {},
      );
      return module[Symbol.toStringTag] === "Module" ? module : module.namespace;
    };
  }

  class Script {
    #code;
    #options;
    /** @type {((context?: object) => Callback) | undefined} */
    #wrapper;

    /**
     * @param {string} code
     * @param {any} [options]
     */
    constructor(code, options) {
      this.#options = optionsOf(options);
      const text = node.compiler.rewriteImports(`${code}`.replace(/^#!/, "//"));
      this.#code = "\n".repeat(Math.max(this.#options.lineOffset ?? 0, 0)) + text;
      try {
        if (WRAPPER.test(text))
          this.#wrapper = compileExpression(this.#code.replace(/;$/, ""), this.#options);
      } catch {
        // It is more than one expression.
      }
      // Finds a syntax error now, as Node does.
      if (!this.#wrapper) new Function(this.#code);
    }

    runInThisContext() {
      if (this.#wrapper) return this.#wrapper();
      const { filename } = this.#options;
      const parent = filename?.startsWith("/") ? filename : `${node.process.cwd()}/`;
      const importing = () => `${DYNAMIC_IMPORT}From(${node.compiler.importers.push(parent) - 1})(`;
      return evaluate(this.#code.replaceAll(`${DYNAMIC_IMPORT}(`, importing) + nameLine(this.#options));
    }

    /** @param {any} context */
    runInContext(context) {
      if (!covers.has(context)) throw invalidType("contextifiedObject", "an vm.Context", context);
      if (this.#wrapper) return this.#wrapper(context);
      // Every name is claimed, so that an assignment or a `var` lands in the context and not among our
      // globals.
      const scope = new Proxy(context, {
        has: (_, name) => !OUR_NAMES.has(String(name)),
        get: (_, name) => context[name],
        set: (_, name, value) => Reflect.set(context, name, value),
      });
      // A function declaration binds outside `with`, so the script's first act is to hand those over.
      const adopt = (/** @type {(name: string) => unknown} */ declared) => {
        for (const [, name] of this.#code.matchAll(FUNCTION_NAME)) {
          const value = declared(name);
          if (value && value !== Reflect.get(globalThis, name)) context[name] = value;
        }
      };
      const code =
        this.#code.replace(/^(\s*["']use strict["'];?)?/, "$&;void __adopt();") + nameLine(this.#options);
      return evaluate(IN_SCOPE).call(context, scope, code, adopt, importer(this.#options));
    }

    /** @param {object} [context] */
    runInNewContext(context) {
      return this.runInContext(functions.createContext(context));
    }

    createCachedData() {
      return node.builtin("buffer").Buffer.alloc(0);
    }
  }

  /** @type {Functions} */
  const functions = {
    createContext(given = {}) {
      const context = typeof given === "symbol" ? {} : given;
      if (!covers.has(context)) covers.set(context, makeGlobal(context));
      return context;
    },
    isContext: (context) => covers.has(context),
    runInThisContext: (code, options) => new Script(code, options).runInThisContext(),
    runInContext: (code, context, options) => new Script(code, options).runInContext(context),
    runInNewContext: (code, context, options) => new Script(code, options).runInNewContext(context),
    compileFunction(code, parameters = [], options = {}) {
      const script = new Script(`(function(${parameters}){${code.replace(/^#!/, "//")}\n})`, options);
      return options.parsingContext ? script.runInContext(options.parsingContext) : script.runInThisContext();
    },
  };
  const constants = {
    USE_MAIN_CONTEXT_DEFAULT_LOADER: Symbol("main loader"),
    DONT_CONTEXTIFY: Symbol("plain context"),
  };
  const flags = [...node.process.execArgv, node.process.env.NODE_OPTIONS].join(" ");
  const modules = flags.includes("--experimental-vm-modules") ? moduleClasses(node, compileExpression) : {};
  return { ...functions, ...modules, Script, constants };
}

/**
 * Gives an object the language's globals. Gives a scope in which the rest of ours are undefined.
 * @param {any} context
 */
function makeGlobal(context) {
  for (const name of [...LANGUAGE, "console", "globalThis"]) {
    if (name in context || !(name in globalThis)) continue;
    const value = name === "globalThis" ? context : Reflect.get(globalThis, name);
    Reflect.defineProperty(context, name, { value, writable: true, configurable: true });
  }
  const cover = Object.create(null);
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    if (name === "globalThis" || LANGUAGE.includes(name) || name.startsWith(DYNAMIC_IMPORT)) continue;
    Object.defineProperty(cover, name, { get() {}, set: (value) => Reflect.set(context, name, value) });
  }
  return cover;
}

/** The comment that names a script in stack traces. @param {{filename?: string}} options */
function nameLine({ filename = "evalmachine.<anonymous>" }) {
  return `\n//# sourceURL=${filename.replace(/\s/g, "%20")}`;
}
