// The `events` module: the library's EventEmitter, and what Node has added since that was ported.

import { abortError } from "../errors.js";
import { defineLazily } from "../globals.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const errorMonitor = Symbol("events.errorMonitor");
const captureRejectionSymbol = Symbol.for("nodejs.rejection");

/** @param {NodeRuntime} node */
export function createEvents(node) {
  const EventEmitter = node.library("events");
  const { init, prototype } = EventEmitter;
  const { emit } = prototype;
  const capturing = new WeakSet();

  /** @type {Functions} */
  const methods = {
    emit(name, ...args) {
      if (name === "error" && this._events?.[errorMonitor]) emit.call(this, errorMonitor, ...args);
      if (name === "error" || !capturing.has(this)) return emit.call(this, name, ...args);
      const listeners = this.rawListeners(name);
      /** @param {unknown} error */
      const report = (error) =>
        this[captureRejectionSymbol]
          ? this[captureRejectionSymbol](error, name, ...args)
          : this.emit("error", error);
      for (const listener of listeners) {
        listener
          .apply(this, args)
          ?.then?.(undefined, (/** @type {unknown} */ error) => node.loop.nextTick(() => report(error)));
      }
      return listeners.length > 0;
    },
  };

  /** @type {Functions} */
  const statics = {
    init(options) {
      init.call(this);
      if (options?.captureRejections ?? EventEmitter.captureRejections) capturing.add(this);
    },
    async once(emitter, name, options) {
      const events = statics.on(emitter, name, options);
      return new Promise((resolve, reject) => events.take(resolve, reject));
    },
    on: (emitter, name, options) => new EventIterator(emitter, name, options),
    getEventListeners: (emitter, name) => emitter.listeners?.(name) ?? [],
    getMaxListeners: (emitter) => emitter.getMaxListeners?.() ?? EventEmitter.defaultMaxListeners,
    setMaxListeners(count, ...emitters) {
      if (emitters.length === 0) EventEmitter.defaultMaxListeners = count;
      for (const emitter of emitters) emitter.setMaxListeners?.(count);
    },
    addAbortListener(signal, listener) {
      if (signal.aborted) queueMicrotask(listener);
      return { [Symbol.dispose]: listen(signal, "abort", listener) };
    },
  };

  // The library's constructor drops its options, so this one takes its place.
  /** @type {any} */
  const Emitter = new Proxy(EventEmitter, {
    apply: (_, self, [options]) => statics.init.call(self, options),
    construct(target, [options], newTarget) {
      const emitter = Reflect.construct(target, [], newTarget);
      if (options?.captureRejections) capturing.add(emitter);
      return emitter;
    },
  });
  Object.assign(prototype, methods, { constructor: Emitter });
  Object.assign(EventEmitter, statics, {
    EventEmitter: Emitter,
    errorMonitor,
    captureRejectionSymbol,
    captureRejections: false,
  });
  defineLazily(
    EventEmitter,
    "EventEmitterAsyncResource",
    () => class EventEmitterAsyncResource extends Emitter {},
    true,
  );
  return Emitter;
}

/**
 * Listens to an emitter or to an EventTarget. Gives a function that stops.
 * @param {any} source
 * @param {string} name
 * @param {Callback} listener
 */
function listen(source, name, listener) {
  if (source.on) source.on(name, listener);
  else source.addEventListener(name, listener);
  return () =>
    source.on ? source.removeListener(name, listener) : source.removeEventListener(name, listener);
}

/** The events of one name, as they come. */
class EventIterator {
  /** @type {({value: unknown[]} | {error: unknown})[]} */
  #queue = [];
  /** @type {(() => void)[]} */
  #waiting = [];
  /** @type {(() => void)[]} */
  #stops;

  /**
   * @param {any} emitter
   * @param {string} name
   * @param {{signal?: AbortSignal, close?: string[]}} [options]
   */
  constructor(emitter, name, { signal, close = [] } = {}) {
    if (signal?.aborted) throw abortError(signal);
    this.#stops = [listen(emitter, name, (...value) => this.#add({ value }))];
    if (name !== "error" && emitter.on)
      this.#stops.push(listen(emitter, "error", (error) => this.#add({ error })));
    if (signal) this.#stops.push(listen(signal, "abort", () => this.#add({ error: abortError(signal) })));
    for (const each of close) this.#stops.push(listen(emitter, each, () => this.return()));
  }

  /**
   * Hands over the first event, and stops listening at that moment.
   * @param {(value: unknown[]) => void} resolve
   * @param {(error: unknown) => void} reject
   */
  take(resolve, reject) {
    this.#waiting.push(() => {
      const [first] = this.#queue;
      this.return();
      if ("error" in first) reject(first.error);
      else resolve(first.value);
    });
  }

  async next() {
    while (this.#queue.length === 0 && this.#stops.length > 0) {
      await new Promise((wake) => this.#waiting.push(() => wake(undefined)));
    }
    const event = this.#queue.shift();
    if (!event || "value" in event) return { value: event?.value, done: !event };
    this.return();
    throw event.error;
  }

  async return() {
    for (const action of [...this.#stops.splice(0), ...this.#waiting.splice(0)]) action();
    return { value: undefined, done: true };
  }

  [Symbol.asyncIterator]() {
    return this;
  }

  /** @param {{value: unknown[]} | {error: unknown}} event */
  #add(event) {
    this.#queue.push(event);
    this.#waiting.shift()?.();
  }
}
