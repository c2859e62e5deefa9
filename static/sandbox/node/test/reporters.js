// The reports of `node:test`, in Node's spec, TAP and dot formats.

import { resolve } from "../../paths.js";
import { refusing } from "../errors.js";

/** @import { NodeOptions } from "../options.js" */
/** @import { NodeRuntime } from "../runtime.js" */
/** @import { TestResult } from "./tests.js" */

/**
 * @typedef {object} ReportFormat
 * @property {string} [start]
 * @property {(result: TestResult, number: number) => string[]} result
 * @property {(text: string) => string} output For what a test file prints.
 * @property {(tally: Tally, cwd: string) => string[]} summary
 */

const now = performance.now.bind(performance);
const indented = (/** @type {string[]} */ lines, /** @type {number} */ width) =>
  lines.flatMap((each) => each.split("\n")).map((line) => " ".repeat(width) + line);
const milliseconds = (/** @type {number} */ duration) => Number(duration.toFixed(3));

export class Tally {
  counts = { tests: 0, suites: 0, pass: 0, fail: 0, cancelled: 0, skipped: 0, todo: 0 };
  /** Those that failed for a reason of their own. @type {TestResult[]} */
  failures = [];
  topLevel = 0;
  hasFailures = false;
  #started = now();

  /** @param {TestResult} result */
  add(result, isTopLevel = true) {
    const { isSuite, skip, todo, failure, children } = result;
    for (const child of children) this.add(child, false);
    const isCancelled = failure?.type === "cancelledByParent" || failure?.type === "testTimeoutFailure";
    this.counts[isSuite ? "suites" : "tests"]++;
    if (!isSuite)
      this.counts[skip ? "skipped" : todo ? "todo" : isCancelled ? "cancelled" : failure ? "fail" : "pass"]++;
    if (failure && failure.type !== "subtestsFailed") this.failures.push(result);
    if (failure && !todo) this.hasFailures = true;
    if (isTopLevel) this.topLevel++;
  }

  get lines() {
    return Object.entries({ ...this.counts, duration_ms: milliseconds(now() - this.#started) }).map((entry) =>
      entry.join(" "),
    );
  }
}

/** @type {Record<string, ReportFormat>} */
const FORMATS = {
  spec: {
    result: specLines,
    output: (text) => text,
    summary: (tally, cwd) => [
      ...tally.lines.map((line) => `ℹ ${line}`),
      ...failureLines(tally, cwd, "✖ failing tests:"),
    ],
  },
  tap: {
    start: "TAP version 13\n",
    result: tapLines,
    output: (text) => text.replace(/^(?=.)/gm, "# "),
    summary: (tally) => [`1..${tally.topLevel}`, ...tally.lines.map((line) => `# ${line}`)],
  },
  dot: {
    result: (result) => [dots(result)],
    output: () => "",
    summary: (tally, cwd) => failureLines(tally, cwd, "Failed tests:"),
  },
};

/** The `node:test/reporters` module. Ours are not streams, and serve only the command line. */
export function createReporters() {
  return refusing("node:test/reporters", "spec tap dot junit lcov");
}

/**
 * Writes to every reporter that the options name.
 * @param {NodeRuntime} node
 * @param {NodeOptions} options
 */
export function createReporter(node, options) {
  const { system } = node;
  const destinations = options.all("test-reporter-destination");
  const names = options.has("test-reporter") ? options.all("test-reporter") : ["spec"];
  const reports = names.flatMap((name, at) => {
    const destination = destinations[at] ?? "stdout";
    const fd = { stdout: 1, stderr: 2 }[destination];
    if (!FORMATS[name])
      node.write(
        2,
        `The reporter ${name} is not available in the sandbox${fd ? ", so spec is used" : ""}.\n`,
      );
    if (!FORMATS[name] && !fd) return [];
    const path = resolve(system.cwd, destination);
    if (!fd) system.fs.put(path, "");
    const write = (/** @type {string} */ text) =>
      fd ? node.write(fd, text) : system.fs.write(path, system.fs.readText(path) + text);
    return [{ format: FORMATS[name] ?? FORMATS.spec, write }];
  });
  /** @param {(format: ReportFormat) => string | string[]} render */
  const print = (render) => {
    for (const { format, write } of reports) {
      const text = render(format);
      write(Array.isArray(text) ? text.map((line) => `${line}\n`).join("") : text);
    }
  };
  let number = 0;
  return {
    /** @param {TestResult} result */
    result(result) {
      if (number++ === 0) print((format) => format.start ?? "");
      print((format) => format.result(result, number));
    },
    output: (/** @type {string} */ text) => print((format) => format.output(text)),
    summary: (/** @type {Tally} */ tally) => print((format) => format.summary(tally, system.cwd)),
  };
}

/** @param {TestResult} result */
function specLine({ name, duration, failure, skip, todo }) {
  const mark = skip || todo;
  const note = mark ? ` # ${typeof mark === "string" ? mark : skip ? "SKIP" : "TODO"}` : "";
  return `${failure ? (todo ? "⚠" : "✖") : skip ? "﹣" : "✔"} ${name} (${milliseconds(duration)}ms)${note}`;
}

/** @param {TestResult} result @returns {string[]} */
function specLines(result) {
  const inner =
    result.children.length > 0
      ? [`▶ ${result.name}`, ...indented(result.children.flatMap(specLines), 2)]
      : [];
  return [...inner, specLine(result), ...result.diagnostics.map((text) => `ℹ ${text}`)];
}

/** @type {(tally: Tally, cwd: string, title: string) => string[]} */
function failureLines({ failures }, cwd, title) {
  const lines = failures.flatMap((result) => [
    "",
    ...(result.place ? [`test at ${result.place.replace(`${cwd}/`, "")}`] : []),
    specLine(result),
    ...indented([result.failure?.shown ?? ""], 2),
  ]);
  return lines.length > 0 ? ["", title, ...lines] : [];
}

/** @type {(result: TestResult, number: number) => string[]} */
function tapLines({ name, isSuite, duration, children, diagnostics, failure, skip, todo, place }, number) {
  const escaped = name.replace(/[\\#]/g, "\\$&").replaceAll("\n", "\\n");
  const mark = skip || todo;
  const directive = mark ? ` # ${skip ? "SKIP" : "TODO"}${typeof mark === "string" ? ` ${mark}` : ""}` : "";
  const inner =
    children.length > 0
      ? [...children.flatMap((child, at) => tapLines(child, at + 1)), `1..${children.length}`]
      : [];
  /** @type {(key: string, text: string) => string[]} */
  const field = (key, text) =>
    text.includes("\n")
      ? [`${key}: |-`, ...indented([text], 2)]
      : [`${key}: '${text.replaceAll("'", "''")}'`];
  const details = [`duration_ms: ${milliseconds(duration)}`, `type: '${isSuite ? "suite" : "test"}'`];
  if (failure) {
    const { stack, ...facts } = failure.facts;
    const frames = `${stack}`.match(/(?<=^ +at ).*/gm);
    details.push(
      ...(place ? field("location", place) : []),
      ...field("failureType", failure.type),
      ...field("error", failure.message),
    );
    details.push(
      ...Object.entries({ code: "'ERR_TEST_FAILURE'", ...facts }).map((entry) => entry.join(": ")),
    );
    if (frames) details.push("stack: |-", ...indented(frames, 2));
  }
  const line = `${failure ? "not ok" : "ok"} ${number} - ${escaped}${directive}`;
  return [
    `# Subtest: ${escaped}`,
    ...indented(inner, 4),
    line,
    ...indented(["---", ...details, "..."], 2),
    ...diagnostics.map((text) => `# ${text}`),
  ];
}

/** @param {TestResult} result @returns {string} */
function dots({ children, failure }) {
  return children.map(dots).join("") + (failure ? "X" : ".");
}
