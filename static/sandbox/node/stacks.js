// Stack traces as Node.js has them. To the engine, every module is a string that was evaluated.

/** @import { Callback } from "./errors.js" */

const OURS = /\/usr\/lib\/(?:tabloop\/(?:node\/)?|node_modules\/)/;

const OUR_LAST_FRAMES = 2;

/**
 * For the files whose lines a compiler has moved: the source's line for each.
 * @type {Map<string, number[]>}
 */
const shifted = new Map();

/**
 * @param {string} file
 * @param {number[] | undefined} lines
 */
export function shiftLines(file, lines) {
  if (lines) shifted.set(file, lines);
  else shifted.delete(file);
}

/** One line of a stack trace, with the methods of V8's call sites. */
class StackFrame {
  #name;
  #file;
  #line;
  #column;
  #site;

  /**
   * @param {{name: string, file?: string, line?: number, column?: number}} place
   * @param {any} [site] V8's own.
   */
  constructor({ name, file, line, column }, site) {
    this.#name = name;
    this.#file = file?.replace(OURS, "node:internal/");
    this.#line = (file && line && shifted.get(file)?.[line - 1]) || line;
    this.#column = column;
    this.#site = site;
  }

  /** @param {any} site */
  static fromV8(site) {
    const name = `${site}`.match(/^(.*?) \(/)?.[1] ?? (site.isAsync() ? "async" : "");
    const place = {
      name: name.replace(/(^| )eval$/, "").replace(/\.eval\b/, ".<anonymous>"),
      file: site.getScriptNameOrSourceURL() ?? undefined,
      line: site.getLineNumber(),
      column: site.getColumnNumber(),
    };
    return new StackFrame(place, site);
  }

  /** @param {string} text A line such as `name@file:1:2`. */
  static fromFirefox(text) {
    const [, name = "", file, line, column] = text.match(/^(?:.*\*)?([^@]*)@(.*):(\d+):(\d+)$/) ?? [];
    return new StackFrame({
      name: /[/<]$/.test(name) ? "" : name,
      file,
      line: Number(line),
      column: Number(column),
    });
  }

  getFileName() {
    return this.#file;
  }
  getScriptNameOrSourceURL() {
    return this.#file;
  }
  getLineNumber() {
    return this.#line;
  }
  getColumnNumber() {
    return this.#column;
  }
  getFunctionName() {
    return this.#site ? this.#site.getFunctionName()?.replace(/^eval$/, "") || null : this.#name || null;
  }
  isEval() {
    return false;
  }
  getEvalOrigin() {}

  toString() {
    const place = this.#line ? `${this.#file ?? "<anonymous>"}:${this.#line}:${this.#column}` : "<anonymous>";
    return this.#name === "async" ? `async ${place}` : this.#name ? `${this.#name} (${place})` : place;
  }

  static {
    const others = `getThis getTypeName getFunction getMethodName getPosition getPromiseIndex getScriptHash
  getEnclosingLineNumber getEnclosingColumnNumber isToplevel isNative isConstructor isAsync
  isPromiseAll`;
    for (const name of others.split(/\s+/)) {
      /** @type {any} */ (StackFrame.prototype)[name] = /** @this {StackFrame} */ function () {
        return this.#site?.[name]();
      };
    }
  }
}

/**
 * @param {any} error
 * @param {object[]} frames
 */
function formatStack(error, frames) {
  const code =
    /^ERR_[A-Z_]+$/.test(error?.code) && error.constructor?.name === error.name ? ` [${error.code}]` : "";
  const title = Error.prototype.toString.call(error).replace(/^\w*/, `$&${code}`);
  const lines = frames.map((frame) => `\n    at ${frame}`);
  // How our loader and event loop came to call the program is of little use.
  const last = lines.findLastIndex((line) => !/node:internal\/|\(<anonymous>\)$/.test(line));
  return title + lines.slice(0, last + 1 + OUR_LAST_FRAMES).join("");
}

/** Gives errors Node's stack traces, and `Error.prepareStackTrace` frames with true file names. */
export function installStackTraces() {
  /** @type {WeakSet<Callback>} */
  const adapted = new WeakSet();
  /** @param {Callback} format */
  const adapt = (format) => {
    /** @type {(error: unknown, sites: object[]) => unknown} */
    const adapter = (error, sites) =>
      format(
        error,
        sites.map((site) => (site instanceof StackFrame ? site : StackFrame.fromV8(site))),
      );
    adapted.add(adapter);
    return adapter;
  };
  const standard = adapt(formatStack);
  /** @type {Callback} */
  let current = standard;
  Object.defineProperty(Error, "prepareStackTrace", {
    get: () => current,
    set(format) {
      current = typeof format !== "function" ? standard : adapted.has(format) ? format : adapt(format);
    },
    configurable: true,
  });
  const firefoxStack = Object.getOwnPropertyDescriptor(Error.prototype, "stack")?.get;
  if (firefoxStack) imitateV8(firefoxStack);
}

/**
 * Firefox has a form of its own, with no message, and never calls `prepareStackTrace`.
 * @param {Callback} nativeStack
 */
function imitateV8(nativeStack) {
  const V8Error = /** @type {any} */ (Error);
  const { captureStackTrace } = V8Error;
  /** @type {(error: object, text: string) => unknown} */
  const convert = (error, text) => {
    const frames = text
      .split("\n")
      .filter(Boolean)
      .slice(0, V8Error.stackTraceLimit)
      .map(StackFrame.fromFirefox);
    return V8Error.prepareStackTrace(error, frames);
  };
  /** @type {(error: object, value: unknown) => unknown} */
  const keep = (error, value) =>
    Reflect.defineProperty(error, "stack", { value, writable: true, configurable: true });
  Object.defineProperty(Error.prototype, "stack", {
    get() {
      const stack = convert(this, nativeStack.call(this));
      if (this !== Error.prototype) keep(this, stack);
      return stack;
    },
    set(value) {
      keep(this, value);
    },
  });
  V8Error.stackTraceLimit ??= 10;
  V8Error.captureStackTrace = function capture(/** @type {object} */ error, /** @type {unknown} */ above) {
    const holder = { stack: "" };
    captureStackTrace(holder, above ?? capture);
    keep(error, convert(error, holder.stack));
  };
}
