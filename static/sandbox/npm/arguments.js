// The command lines of npm, npx, pnpm and Yarn, read into one form.

/**
 * @typedef {object} Call
 * @property {string} manager npm, pnpm or yarn.
 * @property {string} command By its usual name, whichever alias was typed.
 * @property {string[]} words What follows it.
 * @property {Map<string, string[]>} options By their long names. One that takes no value has "true".
 */

const ALIASES = {
  install: "i add",
  ci: "clean-install",
  remove: "rm un uninstall",
  run: "run-script",
  test: "t tst",
  exec: "x",
  ls: "list ll la",
  view: "v info show",
};

/** @type {Record<string, string>} */
const SHORT_OPTIONS = {
  "-C": "prefix",
  "--cwd": "prefix",
  "--dir": "prefix",
  "-D": "save-dev",
  "-d": "save-dev",
  "--dev": "save-dev",
  "-E": "save-exact",
  "--exact": "save-exact",
  "-O": "save-optional",
  "--optional": "save-optional",
  "-P": "save-prod",
  "--peer": "save-peer",
  "-F": "filter",
  "--workspace": "filter",
  "-r": "recursive",
  "-ws": "recursive",
  "--ws": "recursive",
  "--workspaces": "recursive",
  "--immutable": "frozen-lockfile",
  "--lockfile-only": "package-lock-only",
  "-c": "call",
  "-f": "force",
  "-g": "global",
  "-p": "package",
  "-q": "silent",
  "--quiet": "silent",
  "-s": "silent",
  "-v": "version",
};

const WITH_VALUE =
  /^(call|depth|filter|include|loglevel|omit|package|prefix|registry|reporter|tag|[\w-]+-concurrency)$/;

/** The commands whose options may follow their words. Those of any other belong to a script or a package's command. */
const OWN_OPTIONS = /^(install|ci|remove|ls|view|init|update|config)$/;

/** @param {string[]} argv @returns {Call} */
export function parseCall([program, ...given]) {
  const manager = program.replace(/npx$/, "npm");
  const isShorthand = manager !== program;
  const words = isShorthand ? [manager === "npm" ? "exec" : "dlx"] : [];
  /** @type {Call["options"]} */
  const options = new Map();
  const add = (/** @type {string} */ name, value = "true") =>
    options.set(name, [...(options.get(name) ?? []), value]);
  for (let word = given.shift(); word !== undefined && word !== "--"; word = given.shift()) {
    if (/^-./.test(word)) {
      const [flag, value] = word.split(/=(.*)/s);
      // Of the options of `yarn workspaces foreach`, only one bears on which scripts run.
      const isIgnored = options.has("foreach") && flag !== "--include";
      const name = longName(manager, flag);
      if (!isIgnored) add(name, value ?? (WITH_VALUE.test(name) ? given.shift() : undefined));
      else if (/^(-j|--jobs)$/.test(word)) given.shift();
    } else if (manager === "yarn" && words.length === 0 && /^(workspaces?|foreach|global)$/.test(word)) {
      if (word === "workspace") add("filter", given.shift());
      else add(word === "workspaces" ? "recursive" : word);
    } else {
      words.push(word);
      const command = usualName(words[0]);
      const isNamed = words.length > (/^(run|exec|dlx)$/.test(command) ? 1 : 0);
      if (isNamed && (isShorthand || (manager !== "npm" && !OWN_OPTIONS.test(command)))) {
        if (given[0] === "--" && !isShorthand) given.shift();
        break;
      }
    }
  }
  const [command = manager === "yarn" ? "install" : "", ...rest] = [...words, ...given];
  return { manager, command: usualName(command), words: rest, options };
}

/** @param {string} manager @param {string} flag */
function longName(manager, flag) {
  if (flag === "-w") return manager === "npm" ? "filter" : "workspace-root";
  return SHORT_OPTIONS[flag] ?? flag.replace(/^-+/, "");
}

/** @param {string} command */
function usualName(command) {
  return Object.entries(ALIASES).find(([, aliases]) => aliases.split(" ").includes(command))?.[0] ?? command;
}
