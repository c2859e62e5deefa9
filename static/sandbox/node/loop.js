// Node's event loop over the browser's: it knows what is pending, so that a process can end when nothing is.

/** @import { Callback } from "./errors.js" */

// Taken now, because tests replace them with fakes.
const setTimeout = globalThis.setTimeout.bind(globalThis);
const clearTimeout = globalThis.clearTimeout.bind(globalThis);
const queueMicrotask = globalThis.queueMicrotask.bind(globalThis);

export class EventLoop {
  /** What AsyncLocalStorage holds now. Callbacks get it back when they run. @type {Map<object, unknown>} */
  context = new Map();
  /** Once it is halted, no more callbacks run. */
  isHalted = false;
  /**
   * The timers that are set, whether or not they keep the process alive.
   * @type {Set<{close(): unknown, _idleTimeout: number}>}
   */
  timers = new Set();

  /** What keeps the process alive. @type {Set<object>} */
  #handles = new Set();
  /** @type {(() => void)[]} */
  #ticks = [];
  /** @type {(() => void)[]} */
  #tasks = [];
  /** @type {(() => void)[]} */
  #waiting = [];
  #channel = new MessageChannel();
  #onError;

  /** @param {(error: unknown) => void} onError Gets what a callback throws. */
  constructor(onError) {
    this.#onError = onError;
    this.#channel.port1.onmessage = () => this.#tasks.shift()?.();
  }

  get isBusy() {
    return this.#handles.size > 0;
  }

  /** @param {object} handle */
  ref(handle) {
    this.#handles.add(handle);
  }

  /** @param {object} handle */
  unref(handle) {
    this.#handles.delete(handle);
    if (!this.isBusy) for (const wake of this.#waiting.splice(0)) wake();
  }

  /**
   * Keeps the process alive until the promise settles.
   * @template T
   * @param {Promise<T>} promise
   */
  hold(promise) {
    const handle = {};
    this.ref(handle);
    return promise.finally(() => this.unref(handle));
  }

  /** Runs a callback from outside, and then the ticks that it has queued. @param {() => unknown} callback */
  call(callback) {
    this.#guard(callback);
    this.#runTicks();
  }

  /** Ties a function to the present context. @param {Callback} callback @returns {Callback} */
  bind(callback) {
    const [loop, { context }] = [this, this];
    return function (...args) {
      if (loop.context === context) return callback.apply(this, args);
      const outer = loop.context;
      loop.context = context;
      try {
        return callback.apply(this, args);
      } finally {
        loop.context = outer;
      }
    };
  }

  /** @param {() => unknown} callback */
  nextTick(callback) {
    if (this.#ticks.push(this.bind(callback)) === 1) queueMicrotask(() => this.#runTicks());
  }

  /** Runs a callback in a later turn, as when input or output is done. @param {() => unknown} callback */
  defer(callback) {
    const bound = this.bind(callback);
    this.ref(bound);
    this.post(() => {
      this.call(bound);
      this.unref(bound);
    });
  }

  /** Queues a task of the browser's, even when halted. It keeps nothing alive. @param {() => void} task */
  post(task) {
    this.#tasks.push(task);
    this.#channel.port2.postMessage(null);
  }

  /**
   * As `post`, after a delay. Gives a function that cancels it.
   * @param {() => void} task
   * @param {number} milliseconds
   */
  postAfter(task, milliseconds) {
    // By way of a message, because browsers slow down a timer that a timer has set.
    const id = setTimeout(() => this.post(task), milliseconds);
    return () => clearTimeout(id);
  }

  /** Lets promises settle, and the browser report those that were rejected with no handler. */
  turn() {
    return new Promise((resolve) => this.post(() => this.post(() => resolve(undefined))));
  }

  /** Waits until nothing is pending. */
  async idle() {
    do {
      if (this.isBusy) await new Promise((wake) => this.#waiting.push(() => wake(undefined)));
      await this.turn();
    } while (this.isBusy);
  }

  /** Cancels every timer. */
  clear() {
    for (const timer of this.timers) timer.close();
  }

  #runTicks() {
    while (this.#ticks.length > 0) for (const tick of this.#ticks.splice(0)) this.#guard(tick);
  }

  /** @param {() => unknown} callback */
  #guard(callback) {
    try {
      if (!this.isHalted) callback();
    } catch (error) {
      this.#onError(error);
    }
  }
}
