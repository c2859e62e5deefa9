// ES modules as they link and run, and the namespace that stands for any other kind of module.
//
// The steps are generators that yield a promise wherever they must wait. So the same code serves `import`,
// which waits, and `require`, which cannot.

import { codedError } from "../errors.js";

/** @import { Compiled } from "./compiler.js" */

/** @template T @typedef {Generator<Promise<any>, T, any>} Steps */

/**
 * What an import leads to: an ES module, or a function that loads anything else and gives a namespace for it.
 * @typedef {ModuleRecord | (() => Steps<object>)} Dependency
 */

/**
 * @typedef {object} Surroundings
 * @property {(specifier: string) => Dependency} find
 * @property {object} meta
 * @property {boolean} isStrict It is an ES module by Node's rules, and not only by its syntax.
 * @property {boolean} linksFirst Its whole graph is found before any of it runs, which a mock cannot allow.
 * @property {boolean} checksNames
 * @property {() => void} onFailure
 */

const { defineProperty, hasOwn } = Object;

export class ModuleRecord {
  /** @type {Record<string, any>} */
  namespace = Object.create(null, { [Symbol.toStringTag]: { value: "Module" } });

  /** @type {"new" | "running" | "done" | "failed"} */
  #state = "new";
  #isLinked = false;
  /** @type {unknown} */
  #error;
  /** The import that it is running now. @type {ModuleRecord | undefined} */
  #waitsFor;
  /** @type {(() => void)[]} */
  #waiting = [];
  /** The modules that have `export *` from this one. @type {Set<ModuleRecord>} */
  #starredBy = new Set();
  /** @type {Dependency[]} */
  #dependencies = [];
  /** @type {((namespace: object) => void)[]} */
  #setters = [];
  /** @type {(() => unknown)[]} */
  #hoisted = [];
  /** @type {any} */
  #body;
  #requests;
  #compiled;
  #surroundings;

  /**
   * @param {Compiled} compiled
   * @param {Surroundings} surroundings
   */
  constructor(compiled, surroundings) {
    this.#compiled = compiled;
    this.#requests = compiled.requests ?? [];
    this.#surroundings = surroundings;
    if (!surroundings.isStrict)
      defineProperty(this.namespace, "__esModule", { value: true, configurable: true });
  }

  /**
   * Declares the module's names, and runs none of its statements.
   * @param {unknown[]} values Of its variables.
   */
  instantiate(values) {
    /** @type {(getters: [string, () => unknown][], setters: any[], hoisted: any[]) => void} */
    const link = (getters, setters, hoisted) => {
      for (const [name, get] of getters) this.#export(name, get);
      this.#setters = setters;
      this.#hoisted = hoisted;
    };
    this.#body = this.#compiled.run(...values)(link, this.#surroundings.meta);
    this.#body.next();
  }

  /** Runs what it imports and then itself, once. @param {ModuleRecord} [importer] @returns {Steps<void>} */
  *evaluate(importer) {
    if (this.#state === "running" && importer && !this.#leadsTo(importer)) yield this.finished();
    if (this.#state === "failed") throw this.#error;
    if (this.#state !== "new") return;
    this.#state = "running";
    try {
      if (this.#surroundings.linksFirst) this.#link();
      for (const [index, { isEarly }] of this.#requests.entries()) if (isEarly) yield* this.#import(index);
      for (const statement of this.#hoisted) {
        const result = statement();
        if (result instanceof Promise) yield result;
      }
      for (const [index, { isEarly }] of this.#requests.entries()) if (!isEarly) yield* this.#import(index);
      if (this.#compiled.isAsync) yield this.#body.next();
      else this.#body.next();
      this.#settleExports();
      this.#state = "done";
    } catch (error) {
      this.#state = "failed";
      this.#error = error;
      this.#surroundings.onFailure();
      throw error;
    } finally {
      for (const wake of this.#waiting.splice(0)) wake();
    }
  }

  /** Waits for a run that someone else has begun. */
  async finished() {
    if (this.#state === "running") await new Promise((wake) => this.#waiting.push(() => wake(undefined)));
    if (this.#state === "failed") throw this.#error;
  }

  /** Whether waiting for this module would be waiting for `other`: a cycle. @param {ModuleRecord} other */
  #leadsTo(other) {
    const seen = new Set();
    /** @type {ModuleRecord | undefined} */
    let record = this;
    for (; record && !seen.has(record); record = record.#waitsFor) seen.add(record);
    return seen.has(other);
  }

  #link() {
    if (this.#isLinked) return;
    this.#isLinked = true;
    for (const index of this.#requests.keys()) {
      const dependency = this.#find(index);
      if (dependency instanceof ModuleRecord && dependency.#surroundings.linksFirst) dependency.#link();
    }
  }

  /** @param {number} index */
  #find(index) {
    if (this.#dependencies[index]) return this.#dependencies[index];
    const { specifier, isStar } = this.#requests[index];
    const dependency = this.#surroundings.find(specifier);
    this.#dependencies[index] = dependency;
    if (dependency instanceof ModuleRecord) {
      this.#setters[index](dependency.namespace);
      if (isStar) {
        dependency.#starredBy.add(this);
        this.#exportAll(dependency.namespace);
      }
    }
    return dependency;
  }

  /** @param {number} index @returns {Steps<void>} */
  *#import(index) {
    const { specifier, names, isStar } = this.#requests[index];
    const dependency = this.#find(index);
    if (!(dependency instanceof ModuleRecord)) {
      const namespace = yield* dependency();
      this.#setters[index](namespace);
      if (isStar) this.#exportAll(namespace);
      return;
    }
    this.#waitsFor = dependency;
    yield* dependency.evaluate(this);
    this.#waitsFor = undefined;
    if (!this.#surroundings.checksNames || dependency.#state !== "done") return;
    const missing = names.find((name) => !(name in dependency.namespace));
    if (missing)
      throw new SyntaxError(
        `The requested module '${specifier}' does not provide an export named '${missing}'`,
      );
  }

  /** @param {Record<string, any>} namespace */
  #exportAll(namespace) {
    for (const name of Object.keys(namespace)) this.#exportAgain(name, namespace);
  }

  /**
   * @param {string} name
   * @param {Record<string, any>} namespace
   */
  #exportAgain(name, namespace) {
    if (name !== "default" && !hasOwn(this.namespace, name)) this.#export(name, () => namespace[name]);
  }

  /**
   * An export can be replaced, because that is how tests spy on one.
   * @param {string} name
   * @param {() => unknown} get
   */
  #export(name, get) {
    const set = (/** @type {unknown} */ value) =>
      defineProperty(this.namespace, name, { value, writable: true });
    defineProperty(this.namespace, name, { get, set, enumerable: true, configurable: true });
    for (const record of this.#starredBy) record.#exportAgain(name, this.namespace);
  }

  /**
   * Makes the constant exports plain properties, which are quicker and print better. Node sorts the names.
   */
  #settleExports() {
    const { namespace } = this;
    for (const name of this.#compiled.constants ?? []) {
      defineProperty(namespace, name, { value: namespace[name], writable: true });
    }
    if (!this.#surroundings.isStrict) return;
    for (const name of Object.keys(namespace).sort()) {
      const descriptor = Object.getOwnPropertyDescriptor(namespace, name) ?? {};
      delete namespace[name];
      defineProperty(namespace, name, descriptor);
    }
  }
}

/**
 * What `import` sees of a module that is not an ES module. It reads through, so it follows later changes.
 * @param {any} exports
 * @param {boolean} followsFlag Whether `__esModule` says that the default export is `exports.default`.
 * @returns {object}
 */
export function namespaceOf(exports, followsFlag) {
  const named = Object(exports);
  if (followsFlag && (named[Symbol.toStringTag] === "Module" || (named.__esModule && "default" in named)))
    return exports;
  const has = (/** @type {string | symbol} */ key) => key === "default" || hasOwn(named, key);
  /** @param {string | symbol} key */
  const read = (key) => {
    if (key === "default") return exports;
    if (key === Symbol.toStringTag) return "Module";
    // An exported promise must not be taken for the result of `import()`.
    return key === "then" && !has(key) ? undefined : named[key];
  };
  return new Proxy(Object.create(null), {
    get: (_, key) => read(key),
    has: (_, key) => has(key) || key in named,
    set: (_, key, value) => Reflect.set(named, key, value),
    defineProperty: (_, key, descriptor) => Reflect.defineProperty(named, key, descriptor),
    ownKeys: () => [
      ...new Set([
        ...(typeof exports === "string" || Array.isArray(exports) ? [] : Object.keys(named)),
        "default",
      ]),
    ],
    getOwnPropertyDescriptor: (_, key) =>
      has(key) ? { value: read(key), writable: true, enumerable: true, configurable: true } : undefined,
  });
}

/**
 * @template T
 * @param {Steps<T>} steps
 */
export async function runWaiting(steps) {
  let step = steps.next();
  while (!step.done) {
    step = await step.value.then(
      (value) => steps.next(value),
      (error) => steps.throw(error),
    );
  }
  return step.value;
}

/**
 * @template T
 * @param {Steps<T>} steps
 * @param {string} path For the error, if a step would have to wait.
 */
export function runAtOnce(steps, path) {
  let step = steps.next();
  while (!step.done) {
    step.value.catch(() => {});
    const message = `require() cannot be used on an ESM graph with top-level await. Use import() instead: ${path}`;
    step = steps.throw(codedError("ERR_REQUIRE_ASYNC_MODULE", message));
  }
  return step.value;
}
