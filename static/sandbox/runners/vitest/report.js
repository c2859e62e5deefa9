// Prints a run in the formats of Vitest's reporters: default, verbose and json.

import { resolve } from "../../paths.js";
import { toList } from "./vite.js";

/** @import { Process } from "../../process.js" */
/** @import { Project } from "./config.js" */
/** @import { Failure, FileResult, Outcome } from "./results.js" */

/** @typedef {FileResult & {path: string, project: Project}} ReportedFile */

const MARKS = { passed: "✓", failed: "×", skipped: "↓", todo: "□" };
const STATUSES = /** @type {const} */ (["failed", "passed", "skipped", "todo"]);
const FORMATS_FOR_PROGRAMS = ["blob", "html", "junit", "tap", "tap-flat"];
const FRAME = /^\s*at (?:async )?(?:(.*?) \()?(?:file:\/\/)?(\/.*?):(\d+):(\d+)\)?$/;
const RUNNERS_OWN = /^\/usr\/lib\/|\/node_modules\/(@?vitest|chai|tinyspy)\//;

export class VitestReport {
  /** @type {ReportedFile[]} */
  #files = [];
  #start = new Date();
  #system;
  #top;
  /** The options of each reporter that was asked for. @type {Map<unknown, {outputFile?: string}>} */
  #reporters;
  #printsText;

  /**
   * @param {Process} system
   * @param {Project} top
   * @param {string} version
   */
  constructor(system, top, version) {
    this.#system = system;
    this.#top = top;
    const reporters = toList(top.test.reporter ?? top.test.reporters).map(toList);
    this.#reporters = new Map(reporters.map(([name, options = {}]) => [name, options]));
    this.#printsText = !this.#reporters.has("json") || this.#reporters.size > 1;
    this.#print(1, `\n RUN  v${version} ${top.root}\n`);
    for (const name of FORMATS_FOR_PROGRAMS.filter((each) => this.#reporters.has(each))) {
      this.#print(2, `The ${name} reporter is not available in the sandbox. Use default, verbose or json.`);
    }
  }

  /** How many tests have failed so far. */
  get failures() {
    return having("failed", this.#tests).length;
  }

  get #tests() {
    return this.#files.flatMap(({ tests }) => tests);
  }

  /**
   * Ends a run that found nothing. Gives the exit status.
   * @param {string[]} filters
   * @param {Project[]} projects
   */
  noFiles(filters, projects) {
    const status = this.#top.test.passWithNoTests ? 0 : 1;
    const lines = [`No test files found, exiting with code ${status}\n`];
    if (filters.length > 0) lines.push(`filter: ${filters.join(", ")}`);
    for (const { name, test } of projects) {
      if (name) lines.push(`|${name}|`);
      lines.push(
        `include: ${toList(test.include).join(", ")}`,
        `exclude: ${toList(test.exclude).join(", ")}`,
      );
    }
    this.#print(status + 1, lines.join("\n"));
    this.#writeJson(status === 0);
    return status;
  }

  /** @param {ReportedFile} file */
  add(file) {
    this.#files.push(file);
    const { tests, suites } = file;
    const isVerbose = this.#reporters.has("verbose") || this.#reporters.has("tree");
    if (!isVerbose || tests.length === 0) {
      const counts = [
        plural(tests.length, "test"),
        ...STATUSES.filter((status) => status !== "passed").flatMap((status) => count(status, tests)),
      ];
      const mark = suites[0].status === "failed" ? "❯" : MARKS[suites[0].status];
      this.#print(1, ` ${mark} ${nameOf(file)} (${counts.join(" | ")})${timeOf(suites[0])}`);
    }
    for (const test of isVerbose ? tests : having("failed", tests)) {
      const name = isVerbose ? nameOf(file, test) : test.titles.join(" > ");
      const indent = isVerbose ? " " : "   ";
      this.#print(1, `${indent}${MARKS[test.status]} ${name}${timeOf(test)}`);
      if (test.status !== "failed") continue;
      for (const { message } of test.errors) this.#print(1, `${indent}  → ${message.split("\n")[0]}`);
    }
  }

  /** Prints the failures and the totals. Gives the exit status. */
  finish() {
    const files = this.#files.sort((a, b) => a.path.localeCompare(b.path));
    const stray = files.flatMap((file) => file.stray.map((each) => ({ ...each, file })));
    this.#printFailures("Suites", "suites");
    this.#printFailures("Tests", "tests");
    if (stray.length > 0) {
      this.#print(2, `\n${heading("Unhandled Errors")}\n`);
      this.#print(2, `Vitest caught ${plural(stray.length, "unhandled error")} during the test run.`);
    }
    for (const { kind, error, file } of stray) {
      this.#print(2, `\n${heading(kind)}\n${this.#describe(error, file.project.root)}`);
      this.#print(2, `This error originated in "${nameOf(file)}" test file, or while it was running.`);
    }
    const { added, unmatched, updated, unchecked } = this.#snapshotTotals();
    const snapshots = Object.entries({ written: added, failed: unmatched, updated, obsolete: unchecked });
    const wholeFiles = files.map(({ suites }) => suites[0]);
    const rows = {
      Snapshots: snapshots.flatMap(([word, number]) => (number ? `${number} ${word}` : [])).join(" | "),
      "Test Files": totals(wholeFiles),
      Tests: totals(this.#tests),
      Errors: stray.length > 0 && plural(stray.length, "error"),
      "Start at": this.#start.toTimeString().slice(0, 8),
      Duration: `${((Date.now() - this.#start.getTime()) / 1000).toFixed(2)}s`,
    };
    const lines = Object.entries(rows).flatMap(([label, text]) =>
      text ? `${label.padStart(11)}  ${text}` : [],
    );
    this.#print(1, `\n${lines.join("\n")}\n`);
    const hasPassed = having("failed", [...wholeFiles, ...this.#tests]).length === 0;
    this.#writeJson(hasPassed);
    return hasPassed && (stray.length === 0 || this.#top.test.dangerouslyIgnoreUnhandledErrors) ? 0 : 1;
  }

  /**
   * Failures with the same error are printed together.
   * @param {string} title
   * @param {"suites" | "tests"} kind
   */
  #printFailures(title, kind) {
    const failed = this.#files.flatMap((file) =>
      having("failed", file[kind]).flatMap((outcome) => (outcome.errors.length > 0 ? { file, outcome } : [])),
    );
    if (failed.length > 0) this.#print(2, `\n${heading(`Failed ${title} ${failed.length}`)}\n`);
    const failures = failed.flatMap(({ file, outcome }) =>
      outcome.errors.map((error) => ({
        name: outcome.titles.length > 0 ? nameOf(file, outcome) : `${nameOf(file)} [ ${pathOf(file)} ]`,
        text: this.#describe(error, file.project.root),
      })),
    );
    for (const [text, alike] of Map.groupBy(failures, ({ text }) => text)) {
      this.#print(2, `${alike.map(({ name }) => ` FAIL  ${name}\n`).join("")}${text}\n${"⎯".repeat(24)}\n`);
    }
  }

  /**
   * An error's message, difference and stack, with the source around its first place in the project.
   * @param {Failure} error
   * @param {string} root
   * @returns {string}
   */
  #describe({ name, message, diff, stack, cause }, root) {
    const { fs } = this.#system;
    const lines = [`${name}: ${message}`, ...(diff ? [`\n${diff}\n`] : [])];
    let hasSource = false;
    for (const frame of stack.split("\n")) {
      const [, caller, path, line, column] = FRAME.exec(frame) ?? [];
      if (!path || RUNNERS_OWN.test(path)) continue;
      lines.push(` ❯ ${caller ? `${caller} ` : ""}${path.replace(`${root}/`, "")}:${line}:${column}`);
      if (hasSource || path.includes("/node_modules/") || fs.find(path)?.kind !== "file") continue;
      lines.push(...sourceAround(fs.readText(path), Number(line)));
      hasSource = true;
    }
    return `${lines.join("\n")}\n${cause ? `\nCaused by: ${this.#describe(cause, root)}` : ""}`;
  }

  #snapshotTotals() {
    const sum = (/** @type {keyof NonNullable<FileResult["snapshot"]>} */ key) =>
      this.#files.reduce((total, { snapshot }) => total + (snapshot?.[key] ?? 0), 0);
    const [added, matched, unmatched, updated] = [
      sum("added"),
      sum("matched"),
      sum("unmatched"),
      sum("updated"),
    ];
    return {
      added,
      matched,
      unmatched,
      updated,
      unchecked: sum("unchecked"),
      total: added + matched + unmatched + updated,
    };
  }

  /** @param {boolean} success */
  #writeJson(success) {
    if (!this.#reporters.has("json")) return;
    const tests = this.#tests;
    const suites = this.#files.flatMap((file) => file.suites);
    const startTime = this.#start.getTime();
    const json = JSON.stringify({
      numTotalTestSuites: suites.length,
      numPassedTestSuites: suites.length - having("failed", suites).length - having("todo", suites).length,
      numFailedTestSuites: having("failed", suites).length,
      numPendingTestSuites: having("todo", suites).length,
      numTotalTests: tests.length,
      numPassedTests: having("passed", tests).length,
      numFailedTests: having("failed", tests).length,
      numPendingTests: having("skipped", tests).length,
      numTodoTests: having("todo", tests).length,
      snapshot: this.#snapshotTotals(),
      startTime,
      success,
      testResults: this.#files.map(({ path, tests, suites: [whole] }) => ({
        assertionResults: tests.map(({ titles, status, duration, errors, meta }) => ({
          ancestorTitles: titles.slice(0, -1),
          fullName: titles.join(" "),
          status,
          title: titles.at(-1),
          duration,
          failureMessages: errors.map(({ stack, message }) => stack || message),
          meta,
        })),
        startTime,
        endTime: startTime + (whole.duration ?? 0),
        status: whole.status === "failed" ? "failed" : "passed",
        message: whole.errors[0]?.message ?? "",
        name: path,
      })),
    });
    const { root, test } = this.#top;
    const file = this.#reporters.get("json")?.outputFile ?? test.outputFile?.json ?? test.outputFile;
    if (typeof file === "string") this.#system.fs.put(resolve(root, file), json);
    this.#system.write(
      1,
      typeof file === "string" ? `JSON report written to ${resolve(root, file)}\n` : `${json}\n`,
    );
  }

  /**
   * @param {number} fd
   * @param {string} line
   */
  #print(fd, line) {
    if (this.#printsText) this.#system.write(fd, `${line}\n`);
  }
}

/** @param {ReportedFile} file */
function pathOf({ path, project }) {
  return path.replace(`${project.root}/`, "");
}

/**
 * @param {ReportedFile} file
 * @param {Outcome} [outcome]
 */
function nameOf(file, outcome) {
  const label = file.project.name ? `|${file.project.name}| ` : "";
  return label + [pathOf(file), ...(outcome?.titles ?? [])].join(" > ");
}

/** @param {Outcome} outcome */
function timeOf({ duration }) {
  return duration === undefined ? "" : ` ${Math.round(duration)}ms`;
}

/**
 * @param {Outcome["status"]} status
 * @param {Outcome[]} outcomes
 */
function having(status, outcomes) {
  return outcomes.filter((outcome) => outcome.status === status);
}

/**
 * Such as ["2 failed"], or nothing for none.
 * @param {Outcome["status"]} status
 * @param {Outcome[]} outcomes
 */
function count(status, outcomes) {
  const { length } = having(status, outcomes);
  return length > 0 ? [`${length} ${status}`] : [];
}

/** @param {Outcome[]} outcomes */
function totals(outcomes) {
  const counts = STATUSES.flatMap((status) => count(status, outcomes));
  return outcomes.length > 0 ? `${counts.join(" | ")} (${outcomes.length})` : "no tests";
}

/**
 * @param {number} number
 * @param {string} noun
 */
function plural(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} title */
function heading(title) {
  return `⎯⎯⎯⎯⎯⎯ ${title} ⎯⎯⎯⎯⎯⎯`;
}

/**
 * Five numbered lines, with a mark under the middle one.
 * @param {string} source
 * @param {number} line
 */
function sourceAround(source, line) {
  const first = Math.max(line - 2, 1);
  const lines = source.split("\n").slice(first - 1, line + 2);
  return lines.flatMap((text, index) => {
    const shown = `${String(first + index).padStart(7)}| ${text.slice(0, 160)}`;
    return first + index === line ? [shown, `       | ${/^\s*/.exec(text)?.[0]}^`] : [shown];
  });
}
