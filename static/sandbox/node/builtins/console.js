// The `console` module, with Node's formats.

import { captureStack } from "../errors.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const now = performance.now.bind(performance);

/** @param {NodeRuntime} node */
export function createConsole(node) {
  /** A function, because programs call it with `new` and without. @type {Callback} */
  const Console = function (stdout, stderr) {
    const options = stdout?.write ? { stdout, stderr } : stdout;
    const console = this instanceof Console ? this : Object.create(Console.prototype);
    Object.defineProperties(console, {
      _stdout: { value: options.stdout, writable: true, configurable: true },
      _stderr: { value: options.stderr ?? options.stdout, writable: true, configurable: true },
    });
    const methods = consoleMethods(
      node,
      console,
      (fd, text) => (fd === 1 ? console._stdout : console._stderr).write(text),
      options,
    );
    // A subclass's own methods win.
    for (const [name, method] of Object.entries(methods))
      console[name] = name in console ? console[name].bind(console) : method;
    return console;
  };

  const console = Object.create(Console.prototype, {
    _stdout: { get: () => node.process.stdout, configurable: true },
    _stderr: { get: () => node.process.stderr, configurable: true },
    [Symbol.toStringTag]: { value: "console", configurable: true },
  });
  /**
   * The streams are costly to load, and matter only once the program has touched them.
   * @type {(fd: number, text: string) => void}
   */
  const write = (fd, text) => {
    const name = fd === 1 ? "stdout" : "stderr";
    const isUntouched = !node.hasLoaded("stream") && Object.getOwnPropertyDescriptor(node.process, name)?.set;
    if (isUntouched) node.write(fd, text);
    else node.process[name].write(text);
  };
  return Object.assign(console, consoleMethods(node, console, write, {}), { Console });
}

/**
 * @param {NodeRuntime} node
 * @param {any} console
 * @param {(fd: number, text: string) => void} write
 * @param {{inspectOptions?: object, groupIndentation?: number}} options
 * @returns {Functions}
 */
function consoleMethods(node, console, write, { inspectOptions = {}, groupIndentation = 2 }) {
  const { formatWithOptions, inspect } = node.builtin("util");
  const [counts, starts] = [new Map(), new Map()];
  let indent = "";
  /** @type {(fd: number, args: unknown[]) => void} */
  const print = (fd, args) => {
    const text = formatWithOptions(inspectOptions, ...args);
    write(fd, `${indent ? text.replace(/^/gm, indent) : text}\n`);
  };
  /** @type {Functions} */
  const methods = {
    log: (...args) => print(1, args),
    info: (...args) => print(1, args),
    debug: (...args) => print(1, args),
    dirxml: (...args) => print(1, args),
    warn: (...args) => print(2, args),
    error: (...args) => print(2, args),
    dir: (value, options) => print(1, [inspect(value, { customInspect: false, ...options })]),
    trace(...args) {
      const trace = { name: "Trace", message: formatWithOptions(inspectOptions, ...args), stack: "" };
      captureStack(trace, methods.trace);
      console.error(trace.stack);
    },
    assert(condition, ...args) {
      if (!condition)
        console.warn(args.length > 0 ? `Assertion failed: ${args.shift()}` : "Assertion failed", ...args);
    },
    count(label = "default") {
      counts.set(label, (counts.get(label) ?? 0) + 1);
      console.log(`${label}: ${counts.get(label)}`);
    },
    countReset: (label = "default") => void counts.delete(label),
    group(...args) {
      if (args.length > 0) console.log(...args);
      indent += " ".repeat(groupIndentation);
    },
    groupCollapsed: (...args) => methods.group(...args),
    groupEnd() {
      indent = indent.slice(groupIndentation);
    },
    time: (label = "default") => void starts.set(label, now()),
    timeLog(label = "default", ...args) {
      if (starts.has(label))
        console.log("%s: %s", label, `${(now() - starts.get(label)).toFixed(3)}ms`, ...args);
    },
    timeEnd(label = "default") {
      methods.timeLog(label);
      starts.delete(label);
    },
    table: (data, columns) =>
      console.log(typeof data === "object" && data ? drawTable(data, columns, inspect) : data),
    clear() {},
    profile() {},
    profileEnd() {},
    timeStamp() {},
  };
  return methods;
}

/**
 * @param {object} data
 * @param {string[] | undefined} chosen
 * @param {(value: unknown, options: object) => string} inspect
 */
function drawTable(data, chosen, inspect) {
  const entries = Object.entries(data).map(([key, row]) => [
    key,
    Object(row) === row ? row : { Values: row },
  ]);
  const columns = chosen ?? [...new Set(entries.flatMap(([, row]) => Object.keys(row)))];
  const show = (/** @type {unknown} */ value) => inspect(value, { depth: 0, breakLength: Infinity });
  const rows = [
    ["(index)", ...columns],
    ...entries.map(([key, row]) => [key, ...columns.map((name) => (name in row ? show(row[name]) : ""))]),
  ];
  const widths = rows[0].map((_, index) => Math.max(...rows.map((row) => row[index].length)));
  const [head, ...body] = rows.map(
    (row) => `│ ${row.map((cell, index) => cell.padEnd(widths[index])).join(" │ ")} │`,
  );
  const rule = (/** @type {string} */ ends) =>
    ends[0] + widths.map((width) => "─".repeat(width + 2)).join(ends[1]) + ends[2];
  return [rule("┌┬┐"), head, rule("├┼┤"), ...body, rule("└┴┘")].join("\n");
}
