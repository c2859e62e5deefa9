// The worker's global object, made to look like Node's. Libraries tell where they run by what is there.

import { unavailable } from "./errors.js";
import { DYNAMIC_IMPORT } from "./loader/rewrite.js";
import { installStackTraces } from "./stacks.js";
import { adaptWebClasses } from "./web.js";

/** @import { NodeRuntime } from "./runtime.js" */

/** The globals of the language itself. */
export const LANGUAGE =
  `undefined NaN Infinity eval isFinite isNaN parseFloat parseInt escape unescape decodeURI decodeURIComponent
  encodeURI encodeURIComponent Object Function Array Number Boolean String Symbol BigInt Date Promise RegExp JSON Math Intl
  Temporal Reflect Proxy Iterator Map Set WeakMap WeakSet WeakRef FinalizationRegistry DisposableStack AsyncDisposableStack
  Error AggregateError EvalError RangeError ReferenceError SuppressedError SyntaxError TypeError URIError ArrayBuffer
  SharedArrayBuffer Atomics DataView Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array
  Float16Array Float32Array Float64Array BigInt64Array BigUint64Array WebAssembly`.split(/\s+/);

/** The globals that Node shares with browsers. The rest of the browser's go. */
const SHARED = new Set(
  `${LANGUAGE.join(" ")} globalThis AbortController AbortSignal Blob File
  BroadcastChannel ByteLengthQueuingStrategy CountQueuingStrategy CompressionStream DecompressionStream Crypto CryptoKey
  SubtleCrypto CustomEvent DOMException Event EventTarget FormData Headers Request Response MessageChannel MessageEvent
  MessagePort Performance PerformanceEntry PerformanceMark PerformanceMeasure PerformanceObserver ReadableStream
  PerformanceObserverEntryList PerformanceResourceTiming ReadableByteStreamController ReadableStreamBYOBReader
  ReadableStreamBYOBRequest ReadableStreamDefaultController ReadableStreamDefaultReader TransformStream WritableStream
  TransformStreamDefaultController WritableStreamDefaultController WritableStreamDefaultWriter TextDecoder TextEncoder
  TextDecoderStream TextEncoderStream URL URLSearchParams atob btoa crypto performance queueMicrotask structuredClone`.split(
    /\s+/,
  ),
);

/** @param {NodeRuntime} node */
export function installGlobals(node) {
  const scope = /** @type {any} */ (globalThis);
  scope.addEventListener("error", (/** @type {ErrorEvent} */ event) => {
    event.preventDefault();
    node.fail(event.error ?? new Error(event.message));
  });
  scope.addEventListener("unhandledrejection", (/** @type {PromiseRejectionEvent} */ event) => {
    event.preventDefault();
    node.reject(event.reason, event.promise);
  });
  scope.addEventListener("rejectionhandled", (/** @type {PromiseRejectionEvent} */ { promise }) => {
    node.loop.call(() => node.process.emit("rejectionHandled", promise));
  });
  hideBrowser(scope);
  installStackTraces();
  adaptWebClasses(node.loop);

  const { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate } =
    node.builtin("timers");
  Object.assign(scope, {
    setTimeout,
    setInterval,
    setImmediate,
    clearTimeout,
    clearInterval,
    clearImmediate,
  });
  Object.assign(scope, {
    global: scope,
    navigator: {
      hardwareConcurrency: 1,
      language: "en-US",
      languages: ["en-US"],
      platform: "linux",
      userAgent: "Node.js/22",
    },
    fetch: (/** @type {unknown[]} */ ...args) => node.builtin("internal/fetch")(...args),
  });
  defineLazily(scope, "process", () => node.process);
  defineLazily(scope, "console", () => node.builtin("console"));
  defineLazily(scope, "Buffer", () => node.builtin("buffer").Buffer);
  defineLazily(scope, "SharedArrayBuffer", sharedArrayBuffer);
  defineLazily(
    scope,
    "WebSocket",
    () =>
      function WebSocket() {
        throw unavailable("The network");
      },
  );
  defineLazily(
    scope,
    `${DYNAMIC_IMPORT}From`,
    () => (/** @type {number} */ index) => (/** @type {unknown} */ specifier) =>
      node.loader.import(`${specifier}`, node.compiler.importers[index]),
  );
}

/**
 * Adds a property whose value is made when it is first read.
 * @param {object} object
 * @param {string} name
 * @param {() => unknown} make
 */
export function defineLazily(object, name, make, enumerable = false) {
  /** @param {unknown} value */
  const settle = (value) => {
    Reflect.defineProperty(object, name, { value, writable: true, configurable: true, enumerable });
    return value;
  };
  Object.defineProperty(object, name, {
    get: () => settle(make()),
    set: settle,
    configurable: true,
    enumerable,
  });
}

/** @param {any} scope */
function hideBrowser(scope) {
  // Some of the shared ones are on the prototypes, with `importScripts` and the like.
  const inherited = [...SHARED]
    .filter((name) => !Object.hasOwn(scope, name) && name in scope)
    .map((name) => [name, scope[name]]);
  for (let holder = scope; holder !== EventTarget.prototype; holder = Object.getPrototypeOf(holder)) {
    for (const name of Object.getOwnPropertyNames(holder)) {
      if (holder !== scope || !SHARED.has(name)) Reflect.deleteProperty(holder, name);
    }
  }
  for (const [name, value] of inherited)
    scope[name] = typeof value === "function" ? value.bind(scope) : value;
  // EventTarget's own must stay for other objects, so these are covered instead.
  for (const name of ["addEventListener", "removeEventListener", "dispatchEvent", "when"]) {
    Object.defineProperty(Object.getPrototypeOf(scope), name, {
      value: undefined,
      writable: true,
      configurable: true,
    });
  }
  Object.defineProperty(scope, Symbol.toStringTag, { value: "global", configurable: true });
}

/** The class is hidden from pages that are not isolated, but a shared memory still gives one. */
function sharedArrayBuffer() {
  try {
    return new WebAssembly.Memory({ initial: 0, maximum: 0, shared: true }).buffer.constructor;
  } catch {
    return undefined;
  }
}
