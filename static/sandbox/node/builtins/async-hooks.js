// The `async_hooks` module, as far as a script can follow its own callbacks.
//
// A store follows timers, ticks, file operations and promises. Nothing can see an `await` of a plain value,
// so after one of those the store is that of the latest async function which has not ended.

/** @import { Callback } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const RealPromise = Promise;
const { then } = Promise.prototype;

/** @param {NodeRuntime} node */
export function createAsyncHooks({ loop }) {
  /**
   * Both `await` and `then` first read the promise's constructor. At that moment we add a handler of our own,
   * which runs just before theirs and brings the context back. That slows every promise, so it waits for the
   * first storage.
   */
  function followPromises() {
    let isOurs = false;
    /** @this {Promise<unknown>} */
    function get() {
      if (isOurs || !(this instanceof RealPromise)) return RealPromise;
      const { context } = loop;
      const restore = () => void Object.assign(loop, { context });
      isOurs = true;
      try {
        then.call(this, restore, restore);
      } catch {
        // It only inherits from a promise.
      }
      isOurs = false;
      return RealPromise;
    }
    /** @type {Callback} */
    const set = function (value) {
      Object.defineProperty(this, "constructor", { value, writable: true, configurable: true });
    };
    Object.defineProperty(RealPromise.prototype, "constructor", { get, set });
  }

  class AsyncLocalStorage {
    /** The stores of the async functions that have not ended. @type {{store: unknown}[]} */
    #running = [];

    constructor() {
      followPromises();
    }

    /** @param {Callback} callback */
    static bind(callback) {
      return loop.bind(callback);
    }

    static snapshot() {
      return loop.bind((callback, ...args) => callback(...args));
    }

    getStore() {
      return loop.context.has(this) ? loop.context.get(this) : this.#running.at(-1)?.store;
    }

    /** @param {unknown} store */
    enterWith(store) {
      loop.context = new Map(loop.context).set(this, store);
    }

    /** @type {(store: unknown, callback: Callback, ...args: unknown[]) => unknown} */
    run(store, callback, ...args) {
      const outer = loop.context;
      this.enterWith(store);
      try {
        const result = callback(...args);
        if (!(result instanceof Promise)) return result;
        const entry = { store };
        this.#running.push(entry);
        return result.finally(() => this.#running.splice(this.#running.indexOf(entry), 1));
      } finally {
        loop.context = outer;
      }
    }

    /** @type {(callback: Callback, ...args: unknown[]) => unknown} */
    exit(callback, ...args) {
      return this.run(undefined, callback, ...args);
    }

    disable() {
      this.enterWith(undefined);
    }
  }

  class AsyncResource {
    #enter = AsyncLocalStorage.snapshot();

    /** @param {Callback} callback */
    static bind(callback) {
      return loop.bind(callback);
    }

    /** @type {(callback: Callback, self?: unknown, ...args: unknown[]) => unknown} */
    runInAsyncScope(callback, self, ...args) {
      return this.#enter(() => callback.apply(self, args));
    }

    /** @param {Callback} callback @returns {Callback} */
    bind(callback) {
      return this.#enter(() => loop.bind(callback));
    }

    emitDestroy() {
      return this;
    }

    asyncId() {
      return 0;
    }

    triggerAsyncId() {
      return 0;
    }
  }

  const ids = {
    executionAsyncId: () => 0,
    triggerAsyncId: () => 0,
    executionAsyncResource: () => loop.context,
  };
  /**
   * Its callbacks are never called. Test runners make one as they load, only to tell which test an error is
   * from.
   */
  const createHook = () => {
    /** @type {Record<string, () => object>} */
    const hook = { enable: () => hook, disable: () => hook };
    return hook;
  };
  return { AsyncLocalStorage, AsyncResource, ...ids, createHook };
}
