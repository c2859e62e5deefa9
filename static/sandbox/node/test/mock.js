// The `mock` of `node:test`: functions, methods, modules and timers.

import { promisesOver } from "../builtins/timers.js";
import { codedError } from "../errors.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/** A mock function's `mock`. */
class MockCalls {
  /** @type {object[]} */
  #calls = [];
  /** By the call's number. @type {Map<number, Callback>} */
  #once = new Map();
  #implementation;
  #original;
  #times;
  #undo;

  /** @param {{original: Callback, implementation: Callback, times?: number, undo?: () => void}} parts */
  constructor({ original, implementation, times = Infinity, undo }) {
    this.#original = original;
    this.#implementation = implementation;
    this.#times = times;
    this.#undo = undo;
  }

  get calls() {
    return [...this.#calls];
  }

  callCount() {
    return this.#calls.length;
  }

  resetCalls() {
    this.#calls = [];
  }

  /** @param {Callback} implementation */
  mockImplementation(implementation) {
    this.#implementation = implementation;
  }

  /** @param {Callback} implementation */
  mockImplementationOnce(implementation, onCall = this.#calls.length) {
    this.#once.set(onCall, implementation);
  }

  restore() {
    if (this.#undo) this.#undo();
    else this.#implementation = this.#original;
  }

  /** The mock function. @returns {any} */
  createFunction() {
    return new Proxy(this.#original, {
      get: (target, key) => (key === "mock" ? this : Reflect.get(target, key)),
      apply: (_, self, args) =>
        this.#record({ arguments: args, target: undefined, this: self }, (body) =>
          Reflect.apply(body, self, args),
        ),
      construct: (target, args, newTarget) =>
        this.#record({ arguments: args, target }, (body) => Reflect.construct(body, args, newTarget)),
    });
  }

  /** @type {(call: Record<string, unknown>, invoke: (body: Callback) => any) => any} */
  #record(call, invoke) {
    const number = this.#calls.length;
    const body = this.#once.get(number) ?? this.#implementation;
    this.#once.delete(number);
    if (number + 1 === this.#times) this.restore();
    const entry = { ...call, error: undefined, result: undefined, stack: new Error() };
    try {
      const result = invoke(body);
      return Object.assign(entry, { result }, call.target && { this: result }).result;
    } catch (error) {
      throw Object.assign(entry, { error }).error;
    } finally {
      this.#calls.push(entry);
    }
  }
}

export class MockTracker {
  /** @type {{restore(): void}[]} */
  #mocks = [];
  #node;

  /** @param {NodeRuntime} node */
  constructor(node) {
    this.#node = node;
    this.timers = new MockTimers(node);
  }

  /** @param {any[]} args The original, its stand-in and options. Each may be left out. */
  fn(...args) {
    // biome-ignore lint/complexity/useArrowFunction: a mock may be called with `new`
    const [original = function () {}, implementation = original] = args.filter(
      (each) => typeof each === "function",
    );
    return this.#track(
      new MockCalls({ original, implementation, times: optionsIn(args).times }),
    ).createFunction();
  }

  /** @type {(object: any, name: string | symbol, ...rest: any[]) => any} */
  method(object, name, ...rest) {
    const { getter, setter, times } = optionsIn(rest);
    const part = getter ? "get" : setter ? "set" : "value";
    let owner = object;
    while (owner && !Object.hasOwn(owner, name)) owner = Object.getPrototypeOf(owner);
    // Reading it settles a property that is made on first use.
    const value = part === "value" ? object[name] : undefined;
    const descriptor = Object.getOwnPropertyDescriptor(owner ?? {}, name);
    const original = value ?? descriptor?.[part];
    if (!descriptor || typeof original !== "function") {
      throw codedError(
        "ERR_INVALID_ARG_VALUE",
        `The argument 'methodName' must be a method. Received ${this.#node.builtin("util").inspect(original)}`,
        TypeError,
      );
    }
    const undo = () =>
      void (owner === object ? Object.defineProperty(object, name, descriptor) : delete object[name]);
    const implementation = rest.find((each) => typeof each === "function") ?? original;
    const mock = this.#track(new MockCalls({ original, implementation, times, undo })).createFunction();
    const shape = part === "value" ? { writable: true, enumerable: descriptor.enumerable } : descriptor;
    Object.defineProperty(object, name, { ...shape, [part]: mock, configurable: true });
    return mock;
  }

  /** @type {MockTracker["method"]} */
  getter(object, name, ...rest) {
    return this.method(object, name, ...rest, { ...optionsIn(rest), getter: true });
  }

  /** @type {MockTracker["method"]} */
  setter(object, name, ...rest) {
    return this.method(object, name, ...rest, { ...optionsIn(rest), setter: true });
  }

  /**
   * @param {string | URL} specifier From the test file.
   * @param {{defaultExport?: any, namedExports?: object}} [options]
   */
  module(specifier, { defaultExport, namedExports } = {}) {
    const { loader, process } = this.#node;
    const id = loader.resolve(`${specifier}`, process.argv[1]);
    const exports = Object.assign(Object(defaultExport) === defaultExport ? defaultExport : {}, namedExports);
    const namespace = { ...namedExports, default: defaultExport, __esModule: true };
    const outer = loader.hooks.mock;
    let isActive = true;
    loader.hooks.mock = (each, parent) => {
      if (!isActive || each !== id) return outer?.(each, parent);
      return {
        exports:
          this.#node.resolver.isModule(parent) || Object(defaultExport) !== defaultExport
            ? namespace
            : exports,
      };
    };
    return this.#track({
      restore: () => {
        isActive = false;
      },
    });
  }

  restoreAll() {
    for (const mock of this.#mocks.toReversed()) mock.restore();
  }

  reset() {
    this.restoreAll();
    this.timers.reset();
    this.#mocks = [];
  }

  /** @template {{restore(): void}} T @param {T} mock */
  #track(mock) {
    this.#mocks.push(mock);
    return mock;
  }
}

class MockTimers {
  #now = 0;
  /** In the order that they were set. @type {Set<{at: number, interval?: number, run: () => void}>} */
  #pending = new Set();
  /** @type {(() => void)[] | undefined} */
  #undo;
  #node;

  /** @param {NodeRuntime} node */
  constructor(node) {
    this.#node = node;
  }

  /** @param {{apis?: string[], now?: number | Date}} [options] */
  enable({ apis = ["setTimeout", "setInterval", "setImmediate", "Date", "scheduler.wait"], now = 0 } = {}) {
    if (this.#undo) throw codedError("ERR_INVALID_STATE", "Invalid state: MockTimers is already enabled!");
    this.#undo = [];
    this.#now = Number(now);
    /** @type {Functions} */
    const fakes = {
      setTimeout: (callback, delay, ...args) => this.#set(() => callback(...args), delay),
      setInterval: (callback, delay, ...args) =>
        this.#set(() => callback(...args), delay, Math.max(delay || 0, 1)),
      setImmediate: (callback, ...args) => this.#set(() => callback(...args), 0),
    };
    for (const name of Object.keys(fakes))
      fakes[name.replace("set", "clear")] = (timer) => void this.#pending.delete(timer);
    const [timers, promises] = [this.#node.builtin("timers"), promisesOver(fakes)];
    for (const api of apis.filter((each) => each in fakes)) {
      for (const name of [api, api.replace("set", "clear")])
        for (const owner of [globalThis, timers]) this.#replace(owner, name, fakes[name]);
      this.#replace(timers.promises, api, promises[api]);
    }
    if (apis.includes("scheduler.wait"))
      this.#replace(timers.promises.scheduler, "wait", promises.scheduler.wait);
    if (apis.includes("Date")) this.#replace(globalThis, "Date", this.#fakeDate());
  }

  tick(milliseconds = 1) {
    this.#checkEnabled();
    const end = this.#now + milliseconds;
    for (;;) {
      const [timer] = [...this.#pending].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
      if (!timer) break;
      this.#now = Math.max(this.#now, timer.at);
      if (timer.interval) timer.at += timer.interval;
      else this.#pending.delete(timer);
      timer.run();
    }
    this.#now = end;
  }

  runAll() {
    this.tick(Math.max(this.#now, ...[...this.#pending].map(({ at }) => at)) - this.#now);
  }

  /** @param {number} time */
  setTime(time) {
    this.#checkEnabled();
    this.#now = time;
  }

  reset() {
    for (const undo of this.#undo ?? []) undo();
    this.#undo = undefined;
    this.#pending.clear();
  }

  [Symbol.dispose]() {
    this.reset();
  }

  #checkEnabled() {
    if (!this.#undo)
      throw codedError(
        "ERR_INVALID_STATE",
        "Invalid state: You should enable MockTimers first by calling the .enable function",
      );
  }

  /** @type {(run: () => void, delay: number, interval?: number) => object} */
  #set(run, delay, interval) {
    const same = () => timer;
    const refresh = () => this.#pending.add(Object.assign(timer, { at: this.#now + (delay || 0) })) && timer;
    /** @type {any} */
    const timer = { interval, run, ref: same, unref: same, hasRef: () => true, refresh };
    return refresh();
  }

  /** @type {(owner: any, name: string, fake: unknown) => void} */
  #replace(owner, name, fake) {
    const real = owner[name];
    owner[name] = fake;
    this.#undo?.push(() => Object.assign(owner, { [name]: real }));
  }

  #fakeDate() {
    return new Proxy(Date, {
      get: (Real, key) => (key === "now" ? () => this.#now : key === "isMock" || Reflect.get(Real, key)),
      apply: (Real) => new Real(this.#now).toString(),
      construct: (Real, args, newTarget) =>
        Reflect.construct(Real, args.length > 0 ? args : [this.#now], newTarget),
    });
  }
}

/** @param {any[]} args @returns {Record<string, any>} */
function optionsIn(args) {
  return args.findLast((each) => typeof each === "object") ?? {};
}
