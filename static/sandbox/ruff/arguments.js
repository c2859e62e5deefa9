// ruff's command line.

/** @import { Table } from "./settings.js" */

// By option, the setting that it stands for. A name that ends in "=" takes a value, and one in "," a list.
/** @type {Record<string, string>} */
const SETTINGS = {
  "--select": "lint.select,",
  "--extend-select": "lint.extend-select,",
  "--ignore": "lint.ignore,",
  "--extend-ignore": "lint.ignore,",
  "--fixable": "lint.fixable,",
  "--unfixable": "lint.unfixable,",
  "--exclude": "exclude,",
  "--extend-exclude": "extend-exclude,",
  "--line-length": "line-length=",
  "--target-version": "target-version=",
  "--output-format": "output-format=",
  "--fix": "fix",
  "--fix-only": "fix-only",
  "--unsafe-fixes": "unsafe-fixes",
  "--preview": "preview",
  "--force-exclude": "force-exclude",
  "--respect-gitignore": "respect-gitignore",
};
const FLAGS = [
  ...["--check", "--diff", "--statistics", "--isolated", "--quiet", "--exit-zero", "--exit-non-zero-on-fix"],
  ...["--show-files", "--show-fixes", "--no-cache"],
];
/** @type {Record<string, string>} */
const SHORT = { "-q": "--quiet", "-n": "--no-cache", "-e": "--exit-zero" };

/**
 * @param {string[]} words What follows `check` or `format`.
 * @param {(text: string) => Table} parseToml
 */
export function readArguments(words, parseToml) {
  /** Settings, each of which wins over the files' and over those before it. @type {Table[]} */
  const overrides = [];
  /** @type {Table} */
  const options = { lint: {} };
  /** @type {Set<string>} */
  const flags = new Set();
  const paths = [];
  let [configFile, stdinName] = ["", ""];
  for (const waiting = [...words]; waiting.length > 0; ) {
    const word = /** @type {string} */ (waiting.shift());
    const [, name, attached] = /^(--[^=]+)(?:=(.*))?$/s.exec(SHORT[word] ?? word) ?? [];
    const value = () => attached ?? waiting.shift() ?? refuse(`A value is required for ${name}.`);
    const setting = SETTINGS[name?.replace(/^--no-/, "--")];
    if (word === "--") paths.push(...waiting.splice(0));
    else if (word === "-" || !word.startsWith("-")) paths.push(word);
    else if (FLAGS.includes(name)) flags.add(name);
    else if (name === "--stdin-filename") stdinName = value();
    else if (name === "--color" || name === "--cache-dir") value();
    else if (name === "--config") {
      const text = value();
      if (text.includes("=")) overrides.push(parseToml(text));
      else configFile = text;
    } else if (setting) {
      const [table, key] = [
        setting.startsWith("lint.") ? options.lint : options,
        setting.replace(/^lint\.|[=,]$/g, ""),
      ];
      if (setting.endsWith(",")) table[key] = [...(table[key] ?? []), ...value().split(/\s*,\s*/)];
      else if (setting.endsWith("=")) table[key] = key === "line-length" ? Number(value()) : value();
      else table[key] = !name.startsWith("--no-");
    } else {
      const known = [...Object.keys(SETTINGS), ...FLAGS, "--config", "--stdin-filename"].join(" ");
      refuse(`${word} is not available in the sandbox. These are: ${known}`);
    }
  }
  return { paths, flags, configFile, stdinName, overrides: [...overrides, options] };
}

/**
 * @param {string} message
 * @returns {never}
 */
function refuse(message) {
  throw new Error(message);
}
