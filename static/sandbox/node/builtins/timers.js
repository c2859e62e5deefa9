// The `timers` module, and its promises.

import { abortError, checkFunction } from "../errors.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { EventLoop } from "../loop.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const LONGEST = 2 ** 31 - 1;

/** The timers whose number has been asked for. @type {Map<string, Timeout>} */
const numbered = new Map();
let count = 0;

class Timeout {
  _destroyed = false;
  #id = ++count;
  #hasRef = true;
  /** Set while it is pending. @type {(() => void) | undefined} */
  #cancel;
  #loop;

  /**
   * @param {EventLoop} loop
   * @param {Callback} callback
   * @param {number} delay Zero for an immediate.
   * @param {boolean} repeats
   */
  constructor(loop, callback, delay, repeats) {
    this.#loop = loop;
    this._onTimeout = loop.bind(callback);
    this._idleTimeout = delay;
    this._repeat = repeats ? delay : null;
    this.refresh();
  }

  refresh() {
    if (this._idleTimeout < 0) return this;
    const loop = this.#loop;
    this.#cancel?.();
    const fire = () => {
      if (this.#cancel !== cancel) return;
      if (this._repeat) this.refresh();
      else this.#stop();
      loop.call(() => this._onTimeout());
    };
    const cancel =
      this._idleTimeout > 0 ? loop.postAfter(fire, this._idleTimeout) : (loop.post(fire) ?? (() => {}));
    this.#cancel = cancel;
    this._destroyed = false;
    loop.timers.add(this);
    return this.#hasRef ? this.ref() : this;
  }

  ref() {
    this.#hasRef = true;
    if (this.#cancel) this.#loop.ref(this);
    return this;
  }

  unref() {
    this.#hasRef = false;
    this.#loop.unref(this);
    return this;
  }

  hasRef() {
    return this.#hasRef;
  }

  close() {
    this._idleTimeout = -1;
    this.#stop();
    return this;
  }

  [Symbol.dispose]() {
    this.close();
  }

  [Symbol.toPrimitive]() {
    numbered.set(`${this.#id}`, this);
    return this.#id;
  }

  #stop() {
    this.#cancel?.();
    this.#cancel = undefined;
    this._destroyed = true;
    numbered.delete(`${this.#id}`);
    this.#loop.timers.delete(this);
    this.#loop.unref(this);
  }
}

/** @param {NodeRuntime} node */
export function createTimers({ loop }) {
  /** @type {(callback: Callback, args: unknown[], delay: number, repeats?: boolean) => Timeout} */
  const start = (callback, args, delay, repeats = false) => {
    checkFunction(callback);
    /** @type {Timeout} */
    const timer = new Timeout(loop, () => callback.apply(timer, args), delay, repeats);
    return timer;
  };
  const clamp = (/** @type {any} */ delay) => (delay >= 1 && delay <= LONGEST ? Number(delay) : 1);
  /** @param {any} timer */
  const clear = (timer) => {
    (timer instanceof Timeout
      ? timer
      : typeof timer === "object"
        ? undefined
        : numbered.get(`${timer}`)
    )?.close();
  };

  /** @type {Functions} */
  const timers = {
    setTimeout: (callback, delay, ...args) => start(callback, args, clamp(delay)),
    setInterval: (callback, delay, ...args) => start(callback, args, clamp(delay), true),
    setImmediate: (callback, ...args) => start(callback, args, 0),
    clearTimeout: (timer) => clear(timer),
    clearInterval: (timer) => clear(timer),
    clearImmediate: (timer) => clear(timer),
  };
  const promises = promisesOver({ ...timers });
  for (const name of ["setTimeout", "setImmediate"]) {
    Object.assign(timers[name], { [Symbol.for("nodejs.util.promisify.custom")]: promises[name] });
  }
  return { ...timers, promises };
}

/**
 * The `timers/promises` module, over real timers or fake ones.
 * @param {Functions} timers
 * @returns {Record<string, any>}
 */
export function promisesOver(timers) {
  /**
   * @type {(set: (done: () => void) => any, value: unknown, options?: {signal?: AbortSignal, ref?: boolean})
   *   => Promise<unknown>}
   */
  const wait = (set, value, { signal, ref = true } = {}) =>
    new Promise((resolve, reject) => {
      if (signal?.aborted) return reject(abortError(signal));
      const abort = () => {
        timers.clearTimeout(timer);
        reject(abortError(/** @type {AbortSignal} */ (signal)));
      };
      const timer = set(() => {
        signal?.removeEventListener("abort", abort);
        resolve(value);
      });
      if (!ref) timer.unref();
      signal?.addEventListener("abort", abort, { once: true });
    });

  /** @type {Functions} */
  const promises = {
    setTimeout: (delay, value, options) => wait((done) => timers.setTimeout(done, delay), value, options),
    setImmediate: (value, options) => wait((done) => timers.setImmediate(done), value, options),
    async *setInterval(delay, value, options) {
      for (;;) yield await promises.setTimeout(delay, value, options);
    },
  };
  /** @type {Functions} */
  const scheduler = {
    wait: (delay, options) => promises.setTimeout(delay, undefined, options),
    yield: () => promises.setImmediate(),
  };
  return { ...promises, scheduler };
}
