// What became of a test file, as plain data that a worker can send.

/** @typedef {{name: string, message: string, stack: string, diff?: string, cause?: Failure}} Failure */

/**
 * @typedef {object} Outcome Of a test or a suite.
 * @property {string[]} titles Those of the suites around it, then its own. The file itself has none.
 * @property {"passed" | "failed" | "skipped" | "todo"} status
 * @property {Failure[]} errors
 * @property {number} [duration]
 * @property {object} [meta]
 */

/**
 * @typedef {object} FileResult
 * @property {Outcome[]} tests
 * @property {Outcome[]} suites The first is the file.
 * @property {{kind: string, error: Failure}[]} stray Errors that nothing caught.
 * @property {{added: number, updated: number, matched: number, unmatched: number, unchecked: number}} [snapshot]
 */

/**
 * @param {any} file The tree of tasks that Vitest's runner gives.
 * @returns {Pick<FileResult, "tests" | "suites">}
 */
export function summarize(file) {
  /** @type {Pick<FileResult, "tests" | "suites">} */
  const result = { tests: [], suites: [] };
  const visit = (/** @type {any} */ task, /** @type {string[]} */ titles) => {
    const { state = task.mode, errors = [], duration } = task.result ?? {};
    const status =
      state === "pass" ? "passed" : state === "fail" ? "failed" : task.mode === "todo" ? "todo" : "skipped";
    const outcomes = task.tasks ? result.suites : result.tests;
    outcomes.push({
      titles,
      status,
      duration,
      meta: task.meta,
      errors: errors.map((/** @type {any} */ each) => describeError(each)),
    });
    for (const child of task.tasks ?? []) visit(child, [...titles, child.name]);
  };
  visit(file, []);
  return result;
}

/**
 * The result of a file that could not be run.
 * @param {unknown} error
 * @returns {FileResult}
 */
export function failedFile(error) {
  return { tests: [], suites: [{ titles: [], status: "failed", errors: [describeError(error)] }], stray: [] };
}

/**
 * @param {any} error Anything that was thrown.
 * @returns {Failure}
 */
export function describeError(error, causesLeft = 4) {
  const text = (/** @type {unknown} */ value) => (typeof value === "string" ? value : undefined);
  return {
    name: text(error?.name) ?? "Unknown Error",
    message: text(error?.message) ?? (Object(error) === error ? "" : String(error)),
    stack: text(error?.stack) ?? "",
    diff: text(error?.diff),
    cause: error?.cause && causesLeft > 0 ? describeError(error.cause, causesLeft - 1) : undefined,
  };
}
