// `bash` and `sh`: just-bash, with our programs as commands, scripts run by their #! line, and output as it comes.

import { resolve } from "../paths.js";
import { PROGRAMS } from "../programs.js";
import { directPipelines } from "./direct.js";
import { ShellFiles, toLatin1 } from "./files.js";
import { extend } from "./interpreter.js";
import { loadJustBash } from "./library.js";
import { mustContain } from "./narrow.js";
import { Script } from "./script.js";

/** @import { Process } from "../process.js" */
/** @import { Result } from "./script.js" */

/** @typedef {(args: string[], context: any) => Promise<Result>} Execute */

export const reusable = true;

// The time limit ends a runaway script, so the library's own counts need not.
const NO_LIMIT = Number.MAX_SAFE_INTEGER;
const LIMITS = Object.fromEntries(
  ["CommandCount", "LoopIterations", "AwkIterations", "SedIterations", "WorkUnits"].map((name) => [
    `max${name}`,
    NO_LIMIT,
  ]),
);
// Small commands that the library lacks. Its own `yes` would fill the memory, since a pipe is not a stream.
const SCRIPTS = {
  cmp: 'if [ "$1" = -s ]; then shift; diff -q "$@" >/dev/null; else diff -q "$@"; fi',
  less: 'for word; do case $word in -*) shift;; esac; done; cat "$@"',
  nproc: "echo 1",
  realpath: 'readlink -f "$@"',
  uname: "echo Linux",
  yes: 'text=$*; [ -n "$text" ] || text=y; for _ in $(seq 1000); do echo "$text"; done',
};
const LEFT_OUT = ["gzip", "gunzip", "zcat", "html-to-markdown", "sqlite3", ...Object.keys(SCRIPTS)];
// The library takes its input whole. A parent that leaves ours open is waited for only if one of these may read it.
const READS_INPUT = /\b(cat|read|grep|sed|awk|sort|uniq|wc|head|tail|tr|cut|tee|jq|xargs|base64)\b/;

const SED = {
  name: "sed",
  /** The library would write `\U` as a plain letter. @type {Execute} */
  async execute(args, context) {
    if (!args.some((word) => /(?<!\\)\\[ULul](&|\\\d)/.test(word))) return context.origCommand(args);
    return {
      stdout: "",
      stderr: "sed: Changing case is not available in the sandbox. Use python.\n",
      exitCode: 1,
    };
  },
};

/** The script that this worker is running. @type {Script} */
let current;

/** @param {Process} process */
export async function prepare(process) {
  const library = await loadJustBash(process);
  const commands = library.getCommandNames().filter((/** @type {string} */ name) => !LEFT_OUT.includes(name));
  const stubs = [...commands, ...Object.keys(PROGRAMS)].map((name) => [name, ""]);
  for (const [name, text] of [...stubs, ...Object.entries(SCRIPTS)]) {
    if (!process.fs.find(`/usr/bin/${name}`)) process.fs.write(`/usr/bin/${name}`, text, 0o755);
  }
  process.fs.mkdir("/dev/fd", true);
  process.fs.write("/dev/null", "");
  extend(library.Interpreter.prototype, () => current);
  return { Bash: library.Bash, commands };
}

/**
 * @param {Process} process
 * @param {Awaited<ReturnType<typeof prepare>>} prepared
 */
export async function main(process, { Bash, commands }) {
  const { text, name, args, options } = await readInvocation(process);
  const waits = process.inputEnded || READS_INPUT.test(text === '"$@"' ? args[0] : text);
  const stdin = waits ? toLatin1(await process.readAll()) : "";
  current = new Script(process);
  const files = new ShellFiles(process);
  const bash = new Bash({
    fs: files,
    cwd: process.cwd,
    env: process.env,
    commands,
    executionLimits: LIMITS,
    defenseInDepth: false,
    customCommands: [...Object.keys(PROGRAMS).map(program), search("grep", files), search("rg", files), SED],
  });
  bash.registerTransformPlugin({
    name: "direct",
    transform({ ast } = /** @type {any} */ ({})) {
      current.direct ??= directPipelines(ast);
      return { ast };
    },
  });
  const quoted = args.map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  const preamble = `set ${options.join(" ")} -- ${quoted.join(" ")}; `;
  const result = await bash.exec(preamble + text, {
    rawScript: true,
    stdin,
    stdinKind: "bytes",
    env: { 0: name },
  });
  return current.print(result).exitCode;
}

/** One of our programs, as a command of the library's. @param {string} name */
function program(name) {
  /** @type {Execute} */
  const execute = (args, { cwd, exportedEnv, stdin, signal }) =>
    current.runChild([name, ...args], cwd, exportedEnv, stdin, signal);
  return { name, execute };
}

/**
 * The library's search command, on only those files that can match.
 * @param {string} name
 * @param {ShellFiles} files
 */
function search(name, files) {
  /** @type {Execute} */
  const execute = (args, context) => {
    files.only = mustContain(name, args);
    return context.origCommand(args).finally(() => {
      files.only = undefined;
    });
  };
  return { name, execute };
}

/** The script and its arguments, from `bash [OPTION…] -c TEXT`, `bash FILE` or the standard input. @param {Process} process */
async function readInvocation(process) {
  const [shell, ...words] = process.argv;
  const options = [];
  let isCommand = false;
  while (/^[-+]./.test(words[0] ?? "")) {
    const word = /** @type {string} */ (words.shift());
    if (word === "--") break;
    if (word.startsWith("--")) continue;
    isCommand ||= word.includes("c");
    const letters = word.replace(/[cils]/g, "");
    if (letters.length > 1) options.push(letters, ...(letters.endsWith("o") ? words.splice(0, 1) : []));
  }
  if (isCommand) return { text: words[0] ?? "", name: words[1] ?? shell, args: words.slice(2), options };
  const [file, ...args] = words;
  const bytes = file ? process.fs.read(resolve(process.cwd, file)) : await process.readAll();
  return { text: new TextDecoder().decode(bytes), name: file ?? shell, args, options };
}
