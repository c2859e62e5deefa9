// The `node:test` module: what a test file declares its tests with.

import { captureStack, refusing } from "../errors.js";
import { NodeOptions } from "../options.js";
import { MockTracker } from "./mock.js";
import { createReporter, Tally } from "./reporters.js";
import { SnapshotFile } from "./snapshots.js";
import { TestCase } from "./tests.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */
/** @import { HookName, TestRun } from "./tests.js" */

/** Set for a file that `node --test` runs, which then sends its results to that process. */
export const CONTEXT_VARIABLE = "NODE_TEST_CONTEXT";
export const RESULTS_FD = 4;

/** @type {HookName[]} */
const HOOKS = ["before", "after", "beforeEach", "afterEach"];

/** @param {NodeRuntime} node */
export function createTestModule(node) {
  const { process } = node;
  const options = new NodeOptions(process.execArgv, process.env.NODE_OPTIONS);
  const snapshots = new SnapshotFile(node, options.has("test-update-snapshots"));
  const isChild = process.env[CONTEXT_VARIABLE] === "child";
  // The test's own children are not ours.
  if (isChild) process.env[CONTEXT_VARIABLE] = "child-v8";
  const reporter = isChild ? undefined : createReporter(node, options);
  const tally = new Tally();

  /** @type {TestRun} */
  const run = {
    node,
    running: [],
    timeout: Number(options.last("test-timeout")) || Infinity,
    selects: selector(options),
    contextOf: (test) => createContext(node, test, snapshots, declare),
    report(result) {
      tally.add(result);
      if (reporter) reporter.result(result);
      else node.write(RESULTS_FD, `${JSON.stringify(result)}\n`);
    },
  };
  const root = new TestCase(run, undefined, { name: "<root>", isSuite: true, options: {} });
  /** The suites whose functions are declaring tests. The innermost is last. @type {TestCase[]} */
  const declaring = [];
  const current = () => declaring.at(-1) ?? run.running.at(-1) ?? root;
  let isWatching = false;

  /**
   * @type {(parent: TestCase, args: any[], facts: {isSuite: boolean, marks?: object, caller: Function}) =>
   *   Promise<void>}
   */
  function declare(parent, args, { isSuite, marks, caller }) {
    if (!isWatching) watchProcess();
    const body = args.find((each) => typeof each === "function");
    const name = (typeof args[0] === "string" && args[0]) || body?.name || "<anonymous>";
    const given = { ...args.find((each) => typeof each === "object"), ...marks };
    const test = new TestCase(run, parent, { name, isSuite, body, options: given, place: placeOf(caller) });
    if (isSuite && body && !test.skip) test.declared = declareWithin(test, body);
    return parent.add(test);
  }

  /**
   * Nothing can follow an `await`, so an async suite is the current one for what is declared in later turns.
   * @type {(suite: TestCase, body: Callback) => Promise<void>}
   */
  async function declareWithin(suite, body) {
    const leave = () => declaring.includes(suite) && declaring.splice(declaring.indexOf(suite), 1);
    try {
      declaring.push(suite);
      // Queued before the function can queue anything, and so it runs after its siblings are declared.
      let isPending = false;
      queueMicrotask(() => isPending && declaring.push(suite));
      const result = body.call(suite.context, suite.context);
      leave();
      isPending = result instanceof Promise;
      if (isPending) await result;
    } catch (error) {
      suite.fail(error);
    }
    leave();
    await Promise.all(suite.children.map((child) => child.declared));
  }

  function watchProcess() {
    isWatching = true;
    /** @type {(error: unknown, type: string) => void} */
    const blame = (error, type) => {
      const test = run.running.at(-1);
      if (test) return test.interrupt(error, type);
      node.write(
        2,
        `A test generated asynchronous activity after it ended: ${node.builtin("util").inspect(error)}\n`,
      );
      process.exitCode = 1;
    };
    process.on("uncaughtException", (/** @type {unknown} */ error) => blame(error, "uncaughtException"));
    process.on("unhandledRejection", (/** @type {unknown} */ error) => blame(error, "unhandledRejection"));
    process.on("beforeExit", () => {
      if (run.running.length === 0) return;
      run.running
        .at(-1)
        ?.interrupt(
          "Promise resolution is still pending but the event loop has already resolved",
          "cancelledByParent",
        );
      node.loop.defer(() => {});
    });
    process.on("exit", () => {
      if (run.running.length > 0)
        node.write(2, `The process ended during the test "${run.running.at(-1)?.name}".\n`);
      if (tally.hasFailures || run.running.length > 0) process.exitCode ||= 1;
      snapshots.save();
      reporter?.summary(tally);
    });
    node.whenLoaded.then(finish);
  }

  /** The file's own `after` hooks often close what keeps it alive, so they do not wait for an idle loop. */
  async function finish() {
    const failure = await root.finish();
    if (failure && !root.children.some(({ result }) => result?.failure === failure)) {
      run.report({
        name: process.argv[1],
        isSuite: false,
        duration: 0,
        children: [],
        diagnostics: [],
        failure,
      });
    }
    if (options.has("test-force-exit")) node.leave();
  }

  /** @param {boolean} isSuite */
  const declarer = (isSuite) => {
    /** @param {object} [marks] */
    const withMarks = (marks) =>
      /** @param {unknown[]} args */
      function caller(...args) {
        return declare(current(), args, { isSuite, marks, caller });
      };
    return Object.assign(withMarks(), {
      skip: withMarks({ skip: true }),
      todo: withMarks({ todo: true }),
      only: withMarks({ only: true }),
    });
  };
  const [test, suite] = [declarer(false), declarer(true)];
  const hooks = Object.fromEntries(
    HOOKS.map((name) => [name, (/** @type {Callback} */ hook) => void current().hooks[name].push(hook)]),
  );
  const parts = {
    test,
    it: test,
    suite,
    describe: suite,
    mock: new MockTracker(node),
    snapshot: snapshots.settings,
  };
  return Object.assign(test, hooks, parts, refusing("node:test", "run"));
}

/**
 * Which tests run, by `only` and by name.
 * @param {NodeOptions} options
 * @returns {(test: TestCase) => boolean}
 */
function selector(options) {
  const patterns = (/** @type {string} */ name) =>
    options.all(name).map((text) => {
      const [, source = text, flags = ""] = text.match(/^\/(.*)\/([a-z]*)$/) ?? [];
      return new RegExp(source, flags);
    });
  const [wanted, unwanted] = [patterns("test-name-pattern"), patterns("test-skip-pattern")];
  /** @type {(list: RegExp[], test: TestCase) => boolean} */
  const matches = (list, test) =>
    list.some(
      (pattern) => pattern.test(test.name) || pattern.test(test.lineage.map(({ name }) => name).join(" ")),
    );
  /** @type {(test: TestCase, holds: (test: TestCase) => boolean) => boolean} */
  const anyBelow = (test, holds) => test.children.some((child) => holds(child) || anyBelow(child, holds));
  const isOnly = (/** @type {TestCase} */ test) => Boolean(test.options.only);

  return (test) => {
    const { parent } = test;
    const isNamed = (/** @type {TestCase} */ each) => matches(wanted, each);
    if (
      matches(unwanted, test) ||
      (wanted.length > 0 && !test.lineage.some(isNamed) && !anyBelow(test, isNamed))
    )
      return false;
    if (!options.has("test-only") || !parent || isOnly(test) || anyBelow(test, isOnly)) return true;
    return parent.isSuite ? test.lineage.some(isOnly) && !anyBelow(parent, isOnly) : !parent.runsOnly;
  };
}

/**
 * The `t` that a test's function gets.
 * @param {NodeRuntime} node
 * @param {TestCase} test
 * @param {SnapshotFile} snapshots
 * @param {(parent: TestCase, args: any[], facts: {isSuite: boolean, caller: Function}) => Promise<void>}
 *   declare
 */
function createContext(node, test, snapshots, declare) {
  const fullName = test.lineage.map(({ name }) => name).join(" > ");
  const mock = new MockTracker(node);
  test.cleanUps.push(() => mock.reset());
  const assertions = { ...node.builtin("assert"), ...snapshots.assertionsFor(fullName) };
  const counted = Object.keys(assertions)
    .filter((name) => /^[a-z]/.test(name) && name !== "strict")
    .map((name) => [
      name,
      new Proxy(assertions[name], {
        apply(target, self, args) {
          test.plan.made++;
          return Reflect.apply(target, self, args);
        },
      }),
    ]);

  /** @type {Functions} */
  const methods = {
    test: (...args) => declare(test, args, { isSuite: false, caller: methods.test }),
    diagnostic: (message) => void test.diagnostics.push(`${message}`),
    plan: (count) => void Object.assign(test.plan, { expected: count }),
    runOnly: (runsOnly) => void Object.assign(test, { runsOnly }),
    skip: (message) => void Object.assign(test, { skip: message || true }),
    todo: (message) => void Object.assign(test, { todo: message || true }),
    async waitFor(condition, { interval = 50, timeout = 1000 } = {}) {
      for (let waited = 0; ; waited += interval) {
        try {
          return await condition();
        } catch (cause) {
          if (waited >= timeout) throw new Error("waitFor() timed out", { cause });
          await new Promise((resolve) => node.builtin("internal/timers").setTimeout(resolve, interval));
        }
      }
    },
  };
  for (const name of HOOKS) methods[name] = (hook) => void test.hooks[name].push(hook);
  const facts = { name: test.name, fullName, filePath: node.process.argv[1], signal: test.controller.signal };
  return { ...methods, ...facts, mock, assert: Object.fromEntries(counted) };
}

/** Where a function was called from. @param {Function} callee */
function placeOf(callee) {
  const trace = { stack: "" };
  captureStack(trace, callee);
  return `${trace.stack}`.match(/\n.*?(?:file:\/\/|[ (])(\/[^:]+:\d+:\d+)/)?.[1];
}
