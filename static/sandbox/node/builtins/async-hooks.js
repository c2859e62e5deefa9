// The `async_hooks` module, as far as a script can follow its own callbacks.
//
// A store follows timers, ticks, file operations and `then`. Nothing can see an `await` resume, so the store of an
// async function stays current until that function ends. That is right unless two such functions overlap.

import { refusing } from "../errors.js";

/** @import { Callback } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/** @param {NodeRuntime} node */
export function createAsyncHooks({ loop }) {
  const { then } = Promise.prototype;

  /** Slows every promise a little, so it is done only once a store is set. */
  function followPromises() {
    if (Promise.prototype.then !== then) return;
    // biome-ignore lint/suspicious/noThenProperty: it is the promise's own
    Promise.prototype.then = /** @type {Callback} */ (
      function (...handlers) {
        return Reflect.apply(
          then,
          this,
          handlers.map((each) => (typeof each === "function" ? loop.bind(each) : each)),
        );
      }
    );
  }

  class AsyncLocalStorage {
    /** The stores of the async functions that have not ended. @type {{store: unknown}[]} */
    #running = [];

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
      followPromises();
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
  return { AsyncLocalStorage, AsyncResource, ...ids, ...refusing("async_hooks", "createHook") };
}
