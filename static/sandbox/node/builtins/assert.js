// The `assert` module, with the messages of Node's.

import { captureStack, checkFunction, codedError, invalidType } from "../errors.js";
import { isDeepEqual } from "./equality.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/** For each comparison: its test, and how its failure begins. @type {Record<string, [Callback, string]>} */
const COMPARISONS = {
  // biome-ignore lint/suspicious/noDoubleEquals: that is what it asserts
  equal: [(a, b) => a == b || Object.is(a, b), "=="],
  // biome-ignore lint/suspicious/noDoubleEquals: that is what it asserts
  notEqual: [(a, b) => a != b && !Object.is(a, b), "!="],
  strictEqual: [Object.is, "Expected values to be strictly equal:"],
  notStrictEqual: [(a, b) => !Object.is(a, b), 'Expected "actual" to be strictly unequal to:'],
  deepEqual: [(a, b) => isDeepEqual(a, b, "loose"), "Expected values to be loosely deep-equal:"],
  notDeepEqual: [(a, b) => !isDeepEqual(a, b, "loose"), 'Expected "actual" not to be loosely deep-equal to:'],
  deepStrictEqual: [(a, b) => isDeepEqual(a, b, "strict"), "Expected values to be strictly deep-equal:"],
  notDeepStrictEqual: [
    (a, b) => !isDeepEqual(a, b, "strict"),
    'Expected "actual" not to be strictly deep-equal to:',
  ],
  partialDeepStrictEqual: [
    (a, b) => isDeepEqual(a, b, "partial"),
    "Expected values to be partially and strictly deep-equal:",
  ],
};

const NOTHING_THROWN = Symbol("nothing thrown");
const CONTEXT_LINES = 5;
const MAX_DIFF_CELLS = 4_000_000;

/** @param {NodeRuntime} node */
export function createAssert(node) {
  const { inspect } = node.builtin("util");
  /** @param {unknown} value */
  const show = (value) =>
    inspect(value, {
      compact: false,
      customInspect: false,
      depth: 1000,
      maxArrayLength: Infinity,
      sorted: true,
      getters: true,
    });

  class AssertionError extends Error {
    /** @param {Record<string, any>} options */
    constructor(options) {
      if (typeof options !== "object" || options === null)
        throw invalidType("options", "of type object", options);
      const { message, actual, expected, operator, stackStartFn } = options;
      super(
        message === undefined || message === null
          ? explain(show(actual), show(expected), options)
          : String(message),
      );
      Object.assign(this, { generatedMessage: !message, code: "ERR_ASSERTION", actual, expected, operator });
      captureStack(this, stackStartFn ?? AssertionError);
    }
  }
  Object.defineProperty(AssertionError.prototype, "name", {
    value: "AssertionError",
    writable: true,
    configurable: true,
  });

  /**
   * @param {unknown} message The caller's, which wins over `generated`.
   * @param {{operator: string, stackStartFn: Function, actual?: unknown, expected?: unknown, generated?:
   *   string}} facts
   * @returns {never}
   */
  function fail(message, { generated, ...facts }) {
    if (message instanceof Error) throw message;
    throw Object.assign(new AssertionError({ ...facts, message: message ?? generated }), {
      generatedMessage: !message,
    });
  }

  /** @returns {any} */
  const createOk = () =>
    function ok(/** @type {unknown[]} */ ...args) {
      if (args[0]) return;
      const generated =
        args.length === 0 ? "No value argument passed to `assert.ok()`" : describeCall(node, ok);
      fail(args[1], { actual: args[0], expected: true, operator: "==", stackStartFn: ok, generated });
    };

  /**
   * Why an error is not as expected, if it is not.
   * @type {(actual: any, expected: any) => string | undefined}
   */
  function mismatch(actual, expected) {
    if (expected instanceof RegExp) {
      if (expected.test(String(actual))) return undefined;
      return `The input did not match the regular expression ${expected}. Input:\n\n${inspect(String(actual))}\n`;
    }
    if (typeof expected === "function") {
      if (expected.prototype !== undefined && actual instanceof expected) return undefined;
      if (expected === Error || Object.prototype.isPrototypeOf.call(Error, expected)) {
        const received =
          actual instanceof Error
            ? `"${actual.constructor.name}"\n\nError message:\n\n${actual.message}`
            : `"${inspect(actual)}"`;
        return `The error is expected to be an instance of "${expected.name}". Received ${received}`;
      }
      const result = expected.call({}, actual);
      if (result === true) return undefined;
      const name = expected.name ? `"${expected.name}" ` : "";
      return `The ${name}validation function is expected to return "true". Received ${inspect(result)}\n\nCaught error:\n\n${actual}`;
    }
    if (typeof expected !== "object")
      throw invalidType("error", "of type function or an instance of Error, RegExp, or Object", expected);
    const options = { operator: "deepStrictEqual", actual, expected };
    if (typeof actual !== "object" || actual === null) return explain(show(actual), show(expected), options);
    const keys = [...Object.keys(expected), ...(expected instanceof Error ? ["name", "message"] : [])];
    const matches = (/** @type {string} */ key) =>
      typeof actual[key] === "string" && expected[key] instanceof RegExp && expected[key].test(actual[key]);
    if (
      keys.every(
        (key) => matches(key) || (key in actual && isDeepEqual(actual[key], expected[key], "strict")),
      )
    )
      return undefined;
    const found = Object.fromEntries(keys.filter((key) => key in actual).map((key) => [key, actual[key]]));
    const wanted = Object.fromEntries(keys.map((key) => [key, matches(key) ? actual[key] : expected[key]]));
    return explain(`Comparison ${show(found)}`, `Comparison ${show(wanted)}`, options);
  }

  /** @type {(operator: "throws" | "rejects", actual: unknown, args: any[]) => void} */
  function expectError(operator, actual, args) {
    const [expected, message] = typeof args[0] === "string" ? [undefined, args[0]] : args;
    const facts = { operator, stackStartFn: functions[operator], expected };
    if (actual === NOTHING_THROWN) {
      const details = `${expected?.name ? ` (${expected.name})` : ""}${message ? `: ${message}` : "."}`;
      fail(`Missing expected ${operator === "throws" ? "exception" : "rejection"}${details}`, facts);
    }
    const generated = expected ? mismatch(actual, expected) : undefined;
    if (generated) fail(message, { ...facts, actual, generated });
  }

  /** @type {(operator: "doesNotThrow" | "doesNotReject", actual: any, args: any[]) => void} */
  function expectNoError(operator, actual, args) {
    if (actual === NOTHING_THROWN) return;
    const [expected, message] = typeof args[0] === "string" ? [undefined, args[0]] : args;
    if (expected && mismatch(actual, expected)) throw actual;
    const text = `Got unwanted ${operator === "doesNotThrow" ? "exception" : "rejection"}${message ? `: ${message}` : "."}`;
    fail(`${text}\nActual message: "${actual?.message}"`, {
      operator,
      stackStartFn: functions[operator],
      actual,
      expected,
    });
  }

  /** @type {(operator: "match" | "doesNotMatch", args: any[]) => void} */
  function checkMatch(operator, [actual, expected, message]) {
    if (!(expected instanceof RegExp)) throw invalidType("regexp", "an instance of RegExp", expected);
    const isText = typeof actual === "string";
    if (isText && expected.test(actual) === (operator === "match")) return;
    const generated = isText
      ? `The input ${operator === "match" ? "did not match" : "was expected to not match"} the regular expression ${expected}. Input:\n\n${inspect(actual)}\n`
      : `The "string" argument must be of type string. Received type ${typeof actual} (${inspect(actual)})`;
    fail(message, { operator, stackStartFn: functions[operator], actual, expected, generated });
  }

  /** @type {Functions} */
  const functions = {
    fail(...args) {
      const [actual, expected, message, operator = "!="] = args;
      if (args.length > 1) fail(message, { actual, expected, operator, stackStartFn: functions.fail });
      fail(args[0], { operator: "fail", stackStartFn: functions.fail, generated: "Failed" });
    },
    throws: (action, ...args) => expectError("throws", thrownBy(action), args),
    doesNotThrow: (action, ...args) => expectNoError("doesNotThrow", thrownBy(action), args),
    rejects: async (action, ...args) => expectError("rejects", (await rejectionOf(action)).reason, args),
    doesNotReject: async (action, ...args) =>
      expectNoError("doesNotReject", (await rejectionOf(action)).reason, args),
    match: (...args) => checkMatch("match", args),
    doesNotMatch: (...args) => checkMatch("doesNotMatch", args),
    ifError(actual) {
      if (actual === undefined || actual === null) return;
      const message = `ifError got unwanted exception: ${typeof actual.message === "string" ? actual.message || actual.constructor.name : inspect(actual)}`;
      fail(message, { actual, expected: null, operator: "ifError", stackStartFn: functions.ifError });
    },
  };
  for (const [name, [holds, title]] of Object.entries(COMPARISONS)) {
    functions[name] = (...args) => {
      const [actual, expected, message] = args;
      if (args.length < 2)
        throw codedError(
          "ERR_MISSING_ARGS",
          'The "actual" and "expected" arguments must be specified',
          TypeError,
        );
      if (!holds(actual, expected))
        fail(message, {
          actual,
          expected,
          operator: title.length === 2 ? title : name,
          stackStartFn: functions[name],
        });
    };
  }

  const [assert, strict] = [createOk(), createOk()];
  Object.assign(assert, functions, { ok: assert, AssertionError, strict });
  Object.assign(strict, assert, {
    equal: assert.strictEqual,
    notEqual: assert.notStrictEqual,
    deepEqual: assert.deepStrictEqual,
    notDeepEqual: assert.notDeepStrictEqual,
  });
  return assert;
}

/** @param {Callback} action */
function thrownBy(action) {
  checkFunction(action, "fn");
  try {
    action();
    return NOTHING_THROWN;
  } catch (error) {
    return error;
  }
}

/** @param {any} action A promise, or a function that gives one. */
async function rejectionOf(action) {
  const promise = typeof action === "function" ? action() : action;
  if (typeof promise?.then !== "function")
    throw invalidType("promiseFn", "of type function or an instance of Promise", promise);
  try {
    await promise;
    return { reason: NOTHING_THROWN };
  } catch (reason) {
    return { reason };
  }
}

/**
 * The message for a falsy value, which quotes the call from its source file.
 * @param {NodeRuntime} node
 * @param {Function} callee
 */
function describeCall({ system: { fs } }, callee) {
  const trace = { stack: "" };
  captureStack(trace, callee);
  const [, path = "", line] = `${trace.stack}`.match(/\n.*?(?:file:\/\/|[ (])(\/[^:]+):(\d+):\d+/) ?? [];
  const text =
    path && fs.find(path)?.kind === "file" ? fs.readText(path).split("\n")[Number(line) - 1] : undefined;
  const call = text?.match(/(?:[\w$]+\.)*(?:assert|ok|strict)\(.*\)/)?.[0];
  return call && `The expression evaluated to a falsy value:\n\n  ${call}\n`;
}

/**
 * The message for two values that failed a comparison.
 * @param {string} actual As it is shown.
 * @param {string} expected
 * @param {Record<string, any>} options
 */
function explain(actual, expected, { operator, actual: value, expected: wanted }) {
  const title = COMPARISONS[operator]?.[1];
  if (!title) return `${actual} ${operator} ${expected}`;
  if (operator === "deepEqual") return `${title}\n\n${actual}\n\nshould loosely deep-equal\n\n${expected}`;
  if (operator.startsWith("not"))
    return actual.length > 5
      ? `${title}\n\n${actual}${actual.includes("\n") ? "\n" : ""}`
      : `${title} ${actual}`;
  const areObjects = [value, wanted].every((each) => Object(each) === each);
  if (actual === expected && areObjects)
    return `Values have same structure but are not reference-equal:\n\n${actual}\n`;
  const length = [actual, expected].join("").replace(/^'|'$|''/g, "").length;
  if (length <= 12 && !areObjects && !`${actual}${expected}`.includes("\n"))
    return `${title}\n\n${actual} !== ${expected}\n`;
  const heading =
    operator === "strictEqual" && areObjects
      ? 'Expected "actual" to be reference-equal to "expected":'
      : title;
  return `${heading}\n+ actual - expected\n\n${diffLines(actual.split("\n"), expected.split("\n")).join("\n")}\n`;
}

/**
 * @param {string[]} actual
 * @param {string[]} expected
 */
function diffLines(actual, expected) {
  /** @type {(a: number, b: number) => boolean} */
  const isSame = (a, b) =>
    actual[a] === expected[b] || actual[a] === `${expected[b]},` || `${actual[a]},` === expected[b];
  // The length of the longest common run from each pair of lines on. Huge values are compared line by line.
  const fits = actual.length * expected.length <= MAX_DIFF_CELLS;
  const common = Array.from(
    { length: fits ? actual.length + 1 : 0 },
    () => new Uint32Array(expected.length + 1),
  );
  for (let a = common.length - 2; a >= 0; a--) {
    for (let b = expected.length - 1; b >= 0; b--) {
      common[a][b] = isSame(a, b) ? common[a + 1][b + 1] + 1 : Math.max(common[a + 1][b], common[a][b + 1]);
    }
  }
  /** @type {string[]} */
  const lines = [];
  for (let [a, b] = [0, 0]; a < actual.length || b < expected.length; ) {
    const [hasActual, hasExpected] = [a < actual.length, b < expected.length];
    if (hasActual && hasExpected && isSame(a, b)) {
      lines.push(`  ${actual[a].length > expected[b].length ? actual[a] : expected[b]}`);
      [a, b] = [a + 1, b + 1];
    } else if (hasActual && (!hasExpected || (fits ? common[a + 1][b] >= common[a][b + 1] : a <= b)))
      lines.push(`+ ${actual[a++]}`);
    else lines.push(`- ${expected[b++]}`);
  }
  const isNearChange = (/** @type {number} */ at) =>
    lines.slice(Math.max(at - CONTEXT_LINES, 0), at + CONTEXT_LINES + 1).some((line) => line[0] !== " ");
  return lines.flatMap((line, at) =>
    isNearChange(at) ? line : at === 0 || isNearChange(at - 1) ? "..." : [],
  );
}
