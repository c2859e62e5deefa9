// The tree of tests and suites in one file of `node:test`, and how it runs.

/** @import { Callback } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/**
 * What reporters get of a test or a suite.
 * @typedef {object} TestResult
 * @property {string} name
 * @property {boolean} isSuite
 * @property {number} duration
 * @property {TestResult[]} children
 * @property {string[]} diagnostics
 * @property {string} [place] Its file, line and column.
 * @property {string | boolean} [skip]
 * @property {string | boolean} [todo]
 * @property {{type: string, message: string, shown: string, facts: Record<string, unknown>}} [failure]
 */

/**
 * @typedef {object} TestRun What the tests of a file share.
 * @property {NodeRuntime} node
 * @property {(test: TestCase) => boolean} selects
 * @property {(test: TestCase) => any} contextOf
 * @property {(result: TestResult) => void} report Gets each top-level result.
 * @property {TestCase[]} running The innermost is last.
 * @property {number} timeout
 */

/** @typedef {"before" | "after" | "beforeEach" | "afterEach"} HookName */

const now = performance.now.bind(performance);

export class TestCase {
  /** @type {TestCase[]} */
  children = [];
  /** @type {Record<HookName, Callback[]>} */
  hooks = { before: [], after: [], beforeEach: [], afterEach: [] };
  /** @type {string[]} */
  diagnostics = [];
  /** @type {(() => void)[]} */
  cleanUps = [];
  /** Resolves when a suite's function has declared its tests. @type {unknown} */
  declared;
  /** How many assertions and subtests it has promised, and made. @type {{expected?: number, made: number}} */
  plan = { made: 0 };
  controller = new AbortController();
  /** Whether only its subtests marked `only` run. */
  runsOnly = false;
  /** @type {TestResult | undefined} */
  result;

  /** @type {TestResult["failure"]} */
  #failure;
  /** Its subtests run one after another. @type {Promise<unknown>} */
  #queue = Promise.resolve();
  /** Its `before` hooks have run. */
  #prepared = Promise.resolve();
  #interrupted = Promise.withResolvers();
  #hasStarted = false;
  #run;

  /**
   * @param {TestRun} run
   * @param {TestCase | undefined} parent The root has none.
   * @param {{name: string, isSuite: boolean, body?: Callback, options: Record<string, any>, place?: string}}
   *   declaration
   */
  constructor(run, parent, { name, isSuite, body, options, place }) {
    this.#run = run;
    this.parent = parent;
    this.name = name;
    this.isSuite = isSuite;
    this.body = body;
    this.options = options;
    this.place = place;
    /** @type {string | boolean | undefined} */
    this.skip = options.skip;
    /** @type {string | boolean | undefined} */
    this.todo = options.todo || (parent?.isSuite && parent.todo);
    this.plan.expected = options.plan;
    this.#hasStarted = !parent;
    this.context = run.contextOf(this);
  }

  /** From the outermost to this one, without the root. @returns {TestCase[]} */
  get lineage() {
    return this.parent ? [...this.parent.lineage, this] : [];
  }

  /**
   * Takes a child, and runs it in its turn. A suite's children wait until the suite runs.
   * @param {TestCase} child
   */
  add(child) {
    this.children.push(child);
    this.plan.made++;
    return this.#hasStarted ? this.#enqueue(child) : Promise.resolve();
  }

  /** Only its first failure counts. @param {any} error */
  fail(error, type = "testCodeFailure") {
    const { inspect } = this.#run.node.builtin("util");
    const facts = Object.fromEntries(
      ["code", "name", "expected", "actual", "operator", "stack"]
        .filter((key) => key in Object(error))
        .map((key) => [
          key,
          key === "stack" ? error[key] : inspect(error[key], { depth: 6, breakLength: Infinity }),
        ]),
    );
    this.#failure ??= { type, message: `${error?.message ?? error}`, shown: inspect(error), facts };
  }

  /** Fails it, and stops waiting for it. @type {(error: unknown, type: string) => void} */
  interrupt(error, type) {
    this.fail(error, type);
    this.#interrupted.resolve(undefined);
  }

  /** Waits for its subtests, and runs its `after` hooks. */
  async finish() {
    for (let queue; queue !== this.#queue; await queue) queue = this.#queue;
    await this.#runHooks(this.hooks.after.splice(0), this, true);
    const failed = this.children.filter(({ result }) => result?.failure && !result.todo).length;
    if (failed > 0 && this.parent)
      this.fail(`${failed} subtest${failed > 1 ? "s" : ""} failed`, "subtestsFailed");
    return this.#failure;
  }

  /** @param {TestCase} child */
  #enqueue(child) {
    const turn = async () => {
      await child.declared;
      if (!this.#run.selects(child)) return;
      this.#prepared = this.#prepared.then(() => this.#runHooks(this.hooks.before.splice(0), this));
      await this.#prepared;
      const failure = this.#failure;
      if (failure?.type === "hookFailed" && !this.parent) child.#failure = failure;
      else if (failure && (this.isSuite || failure.type !== "testCodeFailure"))
        child.fail("test did not finish before its parent and was cancelled", "cancelledByParent");
      await child.#execute();
      if (!this.parent && child.result) this.#run.report(child.result);
    };
    // The first waits for the file to declare the rest.
    const ready =
      this.parent || this.children.length > 1
        ? undefined
        : this.#run.node.builtin("timers/promises").setImmediate();
    this.#queue =
      this.parent && this.options.concurrency > 0 && this.options.concurrency !== 1
        ? Promise.all([this.#queue, turn()])
        : this.#queue.then(() => ready).then(turn);
    return this.#queue.then(() => {});
  }

  async #execute() {
    const { running } = this.#run;
    const started = now();
    const above = [this.lineage[0].parent ?? this, ...this.lineage.slice(0, -1)];
    const each = (/** @type {HookName} */ name, /** @type {TestCase[]} */ tests) =>
      this.isSuite ? [] : tests.flatMap(({ hooks }) => hooks[name]);
    const runs = !this.skip && !this.#failure;
    running.push(this);
    this.#hasStarted = true;
    if (runs) await this.#runHooks(each("beforeEach", above), this);
    if (this.isSuite) for (const child of this.children) this.#enqueue(child);
    else if (runs && !this.#failure && this.body) await this.#attempt(this.body, this, "testCodeFailure");
    await this.finish();
    const { expected, made } = this.plan;
    if (runs && expected !== undefined && expected !== made)
      this.fail(`plan expected ${expected} assertions but received ${made}`);
    if (runs) await this.#runHooks(each("afterEach", above.toReversed()), this, true);
    this.controller.abort();
    for (const cleanUp of this.cleanUps) cleanUp();
    running.splice(running.indexOf(this), 1);
    const { name, isSuite, place, skip, todo, diagnostics } = this;
    const children = this.children.flatMap(({ result }) => result ?? []);
    this.result = {
      name,
      isSuite,
      place,
      skip,
      todo,
      diagnostics,
      children,
      duration: now() - started,
      failure: this.#failure,
    };
  }

  /** @type {(hooks: Callback[], test: TestCase, evenAfterFailure?: boolean) => Promise<void>} */
  async #runHooks(hooks, test, evenAfterFailure = false) {
    for (const hook of hooks)
      if (evenAfterFailure || !this.#failure) await this.#attempt(hook, test, "hookFailed");
  }

  /**
   * Calls a test's function or a hook, and waits for its promise or its callback.
   * @type {(body: Callback, test: TestCase, type: string) => Promise<void>}
   */
  async #attempt(body, { context }, type) {
    const { setTimeout, clearTimeout } = this.#run.node.builtin("internal/timers");
    const limit =
      this.lineage.findLast(({ options }) => options.timeout)?.options.timeout ?? this.#run.timeout;
    const timer =
      Number.isFinite(limit) &&
      setTimeout(() => this.interrupt(`test timed out after ${limit}ms`, "testTimeoutFailure"), limit);
    this.#interrupted = Promise.withResolvers();
    const called = new Promise((resolve, reject) => {
      if (body.length < 2) return resolve(body.call(context, context));
      const result = body.call(context, context, (/** @type {unknown} */ error) =>
        queueMicrotask(() => (error ? reject(error) : resolve(undefined))),
      );
      if (result instanceof Promise) reject(new Error("passed a callback but also returned a Promise"));
    });
    await Promise.race([called.catch((error) => this.fail(error, type)), this.#interrupted.promise]);
    clearTimeout(timer);
  }
}
