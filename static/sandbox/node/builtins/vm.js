// The `vm` module. A worker has one realm, so a context is only a scope: it shares Object, Array and the rest.

import { invalidType } from "../errors.js";
import { DYNAMIC_IMPORT } from "../loader/rewrite.js";

/** @import { Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

// biome-ignore lint/security/noGlobalEval: running code is the job
const evaluate = globalThis.eval;

/** What Node adds to the language's globals, and a new context lacks. */
const OF_NODE =
  /^(process|Buffer|global|fetch|navigator|performance|crypto|structuredClone|queueMicrotask|(set|clear)(Timeout|Interval|Immediate)|URL.*|Text(En|De)coder.*|Abort.*|Event.*|atob|btoa)$/;

const FUNCTION_NAME = /(?:^|[;}])\s*(?:async\s+)?function[\s*]+([\w$]+)/gm;
const IN_SCOPE = `(function (__scope, __code, __take) {
  const __adopt = () => __take((__name) => eval(\`typeof \${__name} === "function" && \${__name}\`));
  with (__scope) return eval(__code);
})`;

/** @param {NodeRuntime} node */
export function createVm(node) {
  /** Each context's global object. @type {WeakMap<object, any>} */
  const globals = new WeakMap();
  const optionsOf = (/** @type {any} */ options) =>
    typeof options === "string" ? { filename: options } : (options ?? {});

  /** @param {any} context */
  function globalOf(context) {
    const isShared = (/** @type {string | symbol} */ name) =>
      name in globalThis && !OF_NODE.test(String(name));
    /** @type {any} */
    const global = new Proxy(context, {
      has: (_, name) => name in context || isShared(name),
      get: (_, name) =>
        name in context
          ? context[name]
          : name === "globalThis"
            ? global
            : isShared(name)
              ? Reflect.get(globalThis, name)
              : undefined,
    });
    return global;
  }

  class Script {
    #code;
    #options;

    /**
     * @param {string} code
     * @param {any} [options]
     */
    constructor(code, options) {
      this.#options = optionsOf(options);
      const { filename = "evalmachine.<anonymous>", lineOffset = 0 } = this.#options;
      const text = node.compiler
        .rewriteImports(`${code}`.replace(/^#!/, "//"))
        .replaceAll(`${DYNAMIC_IMPORT}(`, () => `${this.#importer()}(`);
      this.#code = `${"\n".repeat(Math.max(lineOffset, 0))}${text}\n//# sourceURL=${filename.replace(/\s/g, "%20")}`;
      // Finds a syntax error now, as Node does.
      new Function(this.#code);
    }

    runInThisContext() {
      return evaluate(this.#code);
    }

    /** @param {object} context */
    runInContext(context) {
      const global = globals.get(context);
      if (!global) throw invalidType("contextifiedObject", "an vm.Context", context);
      // Every name is claimed, so that an assignment or a `var` lands in the context and not among our globals.
      const scope = new Proxy(global, { has: (_, name) => !/^(eval|__code|__adopt)$/.test(String(name)) });
      // A function declaration binds outside `with`, so the script's first act is to hand those over.
      const adopt = (/** @type {(name: string) => unknown} */ declared) => {
        for (const [, name] of this.#code.matchAll(FUNCTION_NAME)) {
          const value = declared(name);
          if (value && value !== Reflect.get(globalThis, name)) global[name] = value;
        }
      };
      const code = this.#code.replace(/^(\s*["']use strict["'];?)?/, "$&;void __adopt();");
      return evaluate(IN_SCOPE).call(global, scope, code, adopt);
    }

    /** @param {object} [context] */
    runInNewContext(context) {
      return this.runInContext(functions.createContext(context));
    }

    createCachedData() {
      return node.builtin("buffer").Buffer.alloc(0);
    }

    #importer() {
      const { filename } = this.#options;
      return `${DYNAMIC_IMPORT}From(${node.compiler.importers.push(filename?.startsWith("/") ? filename : `${node.process.cwd()}/`) - 1})`;
    }
  }

  /** @type {Functions} */
  const functions = {
    createContext(given = {}) {
      const context = typeof given === "symbol" ? {} : given;
      if (!globals.has(context)) globals.set(context, globalOf(context));
      return context;
    },
    isContext: (context) => globals.has(context),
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
  return { ...functions, Script, constants };
}
