// Node's command line. Options for V8 and for experiments are accepted and mean nothing here.

/** @type {Record<string, string>} */
const SHORT = {
  e: "eval",
  p: "print",
  pe: "print",
  r: "require",
  c: "check",
  v: "version",
  h: "help",
  C: "conditions",
  i: "interactive",
};

/** The options whose value may be the next word. */
const WITH_VALUE = new Set(
  `eval print require import loader experimental-loader conditions input-type env-file
  env-file-if-exists title tsconfig project compiler-options disable-warning
  unhandled-rejections watch-path test-name-pattern test-skip-pattern test-reporter
  test-reporter-destination test-concurrency test-timeout test-shard test-isolation
  experimental-test-isolation test-coverage-include test-coverage-exclude test-coverage-lines
  test-coverage-branches test-coverage-functions`.split(/\s+/),
);

/** What a child process must not be given again. */
const NOT_INHERITED = /^(eval|print|test|input-type)$/;

export class NodeOptions {
  /** @type {Map<string, string[]>} */
  #values = new Map();
  /** The options as they were written. @type {string[]} */
  execArgv = [];
  /** The script and its arguments. @type {string[]} */
  operands = [];

  /**
   * @param {string[]} args
   * @param {string} [fromEnvironment] NODE_OPTIONS.
   */
  constructor(args, fromEnvironment = "") {
    this.#read(fromEnvironment.match(/(?:"[^"]*"|\S)+/g)?.map((word) => word.replaceAll('"', "")) ?? []);
    this.execArgv = [];
    this.#read([...args]);
  }

  /** @param {string} name */
  has(name) {
    return this.#values.has(name);
  }

  /** Every value of these options. @param {string[]} names */
  all(...names) {
    return names.flatMap((name) => this.#values.get(name) ?? []);
  }

  /** @param {string} name */
  last(name) {
    return this.all(name).at(-1);
  }

  /** @param {string[]} words */
  #read(words) {
    while (words.length > 0) {
      const [word] = words.splice(0, 1);
      const [, dashes, spelled, attached] = word.match(/^(--?)([^=-][^=]*)(?:=(.*))?$/s) ?? [];
      if (!dashes) {
        if (word !== "--") this.operands.push(word);
        // With --test every operand is a file, so options may follow.
        if (word === "--" || !this.has("test")) this.operands.push(...words.splice(0));
        continue;
      }
      const name = dashes === "-" ? (SHORT[spelled] ?? spelled) : spelled.replaceAll("_", "-");
      const isBarePrint = name === "print" && /^(-e|--eval)$/.test(words[0]);
      const taken = attached === undefined && WITH_VALUE.has(name) && !isBarePrint ? words.splice(0, 1) : [];
      this.#values.set(name, [...this.all(name), ...(attached === undefined ? taken : [attached])]);
      if (!NOT_INHERITED.test(name)) this.execArgv.push(word, ...taken);
    }
  }
}
