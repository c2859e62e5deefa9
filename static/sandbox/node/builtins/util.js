// The `util` module. `inspect`, `format` and `parseArgs` are Node's own code, from libraries.

import { checkFunction, codedError, invalidType, refusing } from "../errors.js";
import { isDeepEqual } from "./equality.js";

/** @import { Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const { TextDecoder, TextEncoder } = globalThis;
const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");

/** Set on a function whose callback gets several results: their names in the promise's value. */
export const RESULT_NAMES = Symbol("result names");

/** @param {NodeRuntime} node */
export function createUtil(node) {
  const { inspect, format, formatWithOptions, stripVTControlCharacters } = node.library("inspect");
  const types = createTypes();

  /** @type {Functions} */
  const functions = {
    promisify(original) {
      checkFunction(original, "original");
      if (original[PROMISIFIED]) return original[PROMISIFIED];
      const names = original[RESULT_NAMES];
      /** @this {unknown} @param {unknown[]} args */
      function promisified(...args) {
        return new Promise((resolve, reject) => {
          original.call(this, ...args, (/** @type {unknown} */ error, /** @type {unknown[]} */ ...values) => {
            if (error) reject(error);
            else
              resolve(names ? Object.fromEntries(values.map((value, at) => [names[at], value])) : values[0]);
          });
        });
      }
      Object.setPrototypeOf(promisified, Object.getPrototypeOf(original));
      Object.defineProperty(promisified, PROMISIFIED, { value: promisified, configurable: true });
      return Object.defineProperties(promisified, Object.getOwnPropertyDescriptors(original));
    },
    callbackify(original) {
      checkFunction(original, "original");
      return /** @this {unknown} */ function (/** @type {any[]} */ ...args) {
        const callback = args.pop();
        checkFunction(callback);
        const answer = (/** @type {unknown[]} */ ...results) =>
          node.loop.nextTick(() => callback.apply(this, results));
        const falsy = (/** @type {unknown} */ reason) =>
          Object.assign(codedError("ERR_FALSY_VALUE_REJECTION", "Promise was rejected with falsy value"), {
            reason,
          });
        original.apply(this, args).then(
          (/** @type {unknown} */ value) => answer(null, value),
          (/** @type {unknown} */ reason) => answer(reason || falsy(reason)),
        );
      };
    },
    inherits(child, parent) {
      checkFunction(child, "ctor");
      if (!parent?.prototype) throw invalidType("superCtor", "of type function", parent);
      Object.defineProperty(child, "super_", { value: parent, writable: true, configurable: true });
      Object.setPrototypeOf(child.prototype, parent.prototype);
    },
    deprecate(original, message, code) {
      let hasWarned = false;
      const warn = () => {
        if (!hasWarned) node.process.emitWarning(message, "DeprecationWarning", code);
        hasWarned = true;
      };
      return new Proxy(original, {
        apply: (...args) => warn() ?? Reflect.apply(...args),
        construct: (...args) => warn() ?? Reflect.construct(...args),
      });
    },
    debuglog(section) {
      const { env, pid } = node.process;
      const patterns = (env.NODE_DEBUG ?? "")
        .replace(/[^\w*,-]/g, "")
        .replaceAll("*", ".*")
        .replaceAll(",", "|");
      const enabled = new RegExp(`^(${patterns})$`, "i").test(section);
      const log = (/** @type {unknown[]} */ ...args) =>
        void (enabled && node.write(2, `${section.toUpperCase()} ${pid}: ${format(...args)}\n`));
      return Object.assign(log, { enabled });
    },
    styleText(styles, text, { validateStream = true } = {}) {
      if (typeof text !== "string") throw invalidType("text", "of type string", text);
      const codes = [styles]
        .flat()
        .filter((style) => style !== "none")
        .map((style) => {
          if (inspect.colors[style]) return inspect.colors[style];
          throw codedError(
            "ERR_INVALID_ARG_VALUE",
            `The argument 'format' must be one of: ${Object.keys(inspect.colors).join(", ")}. Received ${inspect(style)}`,
            TypeError,
          );
        });
      // No stream here is a terminal.
      if (validateStream && !/^(|1|2|3|true)$/.test(node.process.env.FORCE_COLOR)) return text;
      return codes.reduceRight((inner, [on, off]) => `\x1b[${on}m${inner}\x1b[${off}m`, text);
    },
    parseArgs(config = {}) {
      if (!config.allowNegative) return node.library("parseargs").parseArgs(config);
      const flags = Object.keys(config.options ?? {}).filter(
        (name) => config.options[name].type === "boolean",
      );
      const options = {
        ...Object.fromEntries(flags.map((name) => [`no-${name}`, { type: "boolean" }])),
        ...config.options,
      };
      const result = node.library("parseargs").parseArgs({ ...config, options });
      for (const name of flags.filter((each) => result.values[`no-${each}`])) {
        delete result.values[`no-${name}`];
        result.values[name] = false;
      }
      return result;
    },
    parseEnv(text) {
      const lines = text.matchAll(
        /^\s*(?:export\s+)?([\w.-]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|`([^`]*)`|([^#\r\n]*))/gm,
      );
      return Object.fromEntries(
        [...lines].map(([, name, double, single, back, bare]) => [
          name,
          double?.replaceAll("\\n", "\n") ?? single ?? back ?? bare.trim(),
        ]),
      );
    },
    getSystemErrorName(number) {
      const { errno } = node.builtin("os").constants;
      return Object.keys(errno).find((name) => errno[name] === -number) ?? `Unknown system error ${number}`;
    },
    getSystemErrorMap: () =>
      new Map(
        Object.entries(node.builtin("os").constants.errno).map(([name, number]) => [-number, [name, name]]),
      ),
    aborted: (signal) =>
      new Promise((resolve) =>
        signal.aborted ? resolve(undefined) : signal.addEventListener("abort", resolve),
      ),
    isDeepStrictEqual: (a, b) => isDeepEqual(a, b, "strict"),
    toUSVString: (text) => `${text}`.toWellFormed(),
    ...refusing("util", "MIMEType MIMEParams getCallSites"),
  };

  /** What Node 22 still has from its first years. @type {Functions} */
  const legacy = {
    _extend: (target, source) => Object.assign(target, typeof source === "object" ? source : {}),
    isArray: Array.isArray,
    isBuffer: (value) => node.builtin("buffer").Buffer.isBuffer(value),
    isDate: types.isDate,
    isError: (value) => value instanceof Error,
    isNull: (value) => value === null,
    isNullOrUndefined: (value) => value === null || value === undefined,
    isObject: (value) => typeof value === "object" && value !== null,
    isPrimitive: (value) => Object(value) !== value,
    isRegExp: types.isRegExp,
  };
  for (const type of ["Boolean", "Function", "Number", "String", "Symbol", "Undefined"]) {
    legacy[`is${type}`] = (value) => `${typeof value}` === type.toLowerCase();
  }
  Object.assign(functions.promisify, { custom: PROMISIFIED });
  return {
    ...legacy,
    ...functions,
    debug: functions.debuglog,
    inspect,
    format,
    formatWithOptions,
    stripVTControlCharacters,
    types,
    TextDecoder,
    TextEncoder,
  };
}

function createTypes() {
  const tagOf = (/** @type {unknown} */ value) => Object.prototype.toString.call(value).slice(8, -1);
  const typedArray = Object.getOwnPropertyDescriptor(
    Object.getPrototypeOf(Int8Array.prototype),
    Symbol.toStringTag,
  )?.get;
  /**
   * A method or getter of a class throws for any value that only claims to be one.
   * @type {(Class: any, name: string) => (value: unknown) => boolean}
   */
  const branded = (Class, name) => {
    const { get, value: method } = Object.getOwnPropertyDescriptor(Class.prototype, name) ?? {};
    return (value) => {
      if (typeof value !== "object" || value === null || value === Class.prototype) return false;
      try {
        (get ?? method).call(value);
        return true;
      } catch {
        return false;
      }
    };
  };
  const tagged =
    (/** @type {string[]} */ ...tags) =>
    (/** @type {unknown} */ value) =>
      tags.includes(tagOf(value));

  /** @type {Functions} */
  const types = {
    isAnyArrayBuffer: (value) => types.isArrayBuffer(value) || types.isSharedArrayBuffer(value),
    isArgumentsObject: tagged("Arguments"),
    isArrayBuffer: branded(ArrayBuffer, "byteLength"),
    isArrayBufferView: ArrayBuffer.isView,
    isAsyncFunction: tagged("AsyncFunction", "AsyncGeneratorFunction"),
    isBoxedPrimitive: (value) =>
      ["Number", "String", "Boolean", "BigInt", "Symbol"].some((name) => types[`is${name}Object`](value)),
    isCryptoKey: tagged("CryptoKey"),
    isDataView: branded(DataView, "buffer"),
    isDate: branded(Date, "getTime"),
    isExternal: () => false,
    isGeneratorFunction: tagged("GeneratorFunction", "AsyncGeneratorFunction"),
    isGeneratorObject: tagged("Generator", "AsyncGenerator"),
    isKeyObject: tagged("KeyObject"),
    isMap: branded(Map, "size"),
    isMapIterator: tagged("Map Iterator"),
    isModuleNamespaceObject: tagged("Module"),
    isNativeError: Reflect.get(Error, "isError") ?? tagged("Error"),
    isPromise: (value) => value instanceof Promise,
    // No script can tell.
    isProxy: () => false,
    isRegExp: branded(RegExp, "source"),
    isSet: branded(Set, "size"),
    isSetIterator: tagged("Set Iterator"),
    isSharedArrayBuffer: tagged("SharedArrayBuffer"),
    isTypedArray: (value) => typedArray?.call(value) !== undefined,
    isWeakMap: branded(WeakMap, "has"),
    isWeakSet: branded(WeakSet, "has"),
  };
  for (const Box of [Number, String, Boolean, BigInt, Symbol])
    types[`is${Box.name}Object`] = branded(Box, "valueOf");
  for (const kind of "Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float16 Float32 Float64 BigInt64 BigUint64".split(
    " ",
  )) {
    types[`is${kind}Array`] = (value) => typedArray?.call(value) === `${kind}Array`;
  }
  return types;
}
