// Vitest's command line. Nearly every option is a setting of `test` in the configuration, under the same name.

const COMMANDS = ["run", "watch", "dev", "related", "list", "bench", "init"];

/** @type {Record<string, string>} */
const SHORT = {
  c: "config",
  h: "help",
  r: "root",
  t: "testNamePattern",
  u: "update",
  v: "version",
  w: "watch",
};

const REPEATABLE = ["exclude", "project", "reporter", "tagsFilter"];
const NUMBERS = ["bail", "hookTimeout", "maxConcurrency", "maxWorkers", "minWorkers", "retry", "testTimeout"];
const TAKE_A_VALUE = [
  ...REPEATABLE,
  ...NUMBERS,
  ...["config", "configLoader", "dir", "environment", "mode", "outputFile", "pool", "root", "shard"],
  ...["slowTestThreshold", "teardownTimeout", "testNamePattern", "workspace"],
];
// Of the options with a dot, such as --coverage.reporter, these stand alone.
const DOTTED_SWITCH =
  /\.(enabled|only|all|clean|headless|concurrent|shuffle|files|tests|isolate|single\w+|100)$/;

/**
 * @typedef {object} CommandLine
 * @property {string} command
 * @property {string[]} filters Parts of the paths of the files to run.
 * @property {Record<string, any>} options
 */

/**
 * @param {string[]} args
 * @returns {CommandLine}
 */
export function parseCommandLine(args) {
  /** @type {Record<string, any>} */
  const options = {};
  const words = [];
  const waiting = [...args];
  for (let arg = waiting.shift(); arg !== undefined; arg = waiting.shift()) {
    const [, negated, given, attached] = /^--?(no-)?([\w][\w.-]*)(?:=(.*))?$/s.exec(arg) ?? [];
    if (!given) {
      if (arg !== "--") words.push(arg);
      continue;
    }
    const name = SHORT[given] ?? given.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
    const takesValue = TAKE_A_VALUE.includes(name) || (name.includes(".") && !DOTTED_SWITCH.test(name));
    const isValueNext = takesValue ? !waiting[0]?.startsWith("--") : /^(true|false)$/.test(waiting[0]);
    const text = negated ? "false" : (attached ?? (isValueNext ? waiting.shift() : undefined));
    if (text === undefined && TAKE_A_VALUE.includes(name))
      throw new Error(`The option ${arg} needs a value.`);
    if (REPEATABLE.includes(name)) options[name] = [...(options[name] ?? []), text];
    else setDotted(options, name, typed(name, text ?? "true"));
  }
  const command = COMMANDS.includes(words[0]) ? /** @type {string} */ (words.shift()) : "run";
  return { command, filters: words, options };
}

/**
 * @param {string} name
 * @param {string} text
 */
function typed(name, text) {
  if (name === "testNamePattern") return text;
  if (text === "true" || text === "false") return text === "true";
  return /^\d+$/.test(text) && (NUMBERS.includes(name) || name.includes(".")) ? Number(text) : text;
}

/**
 * @param {Record<string, any>} options
 * @param {string} name
 * @param {unknown} value
 */
function setDotted(options, name, value) {
  const [first, ...rest] = name.split(".");
  const isSection = ["browser", "coverage", "typecheck"].includes(first);
  if (rest.length === 0 && !isSection) options[first] = value;
  else {
    if (typeof options[first] !== "object") options[first] = {};
    setDotted(options[first], rest.join(".") || "enabled", value);
  }
}
