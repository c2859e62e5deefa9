// `bash` and `sh`: just-bash, with our programs as commands, scripts run by their #! line, and output as it comes.

import { FileError } from "../files.js";
import { Output } from "../output.js";
import { basename, resolve } from "../paths.js";
import { PROGRAMS, programFor } from "../programs.js";
import { directPipelines, mergesErrors, redirectsOutput } from "./direct.js";
import { fromLatin1, ShellFiles, toLatin1 } from "./files.js";
import { loadJustBash } from "./library.js";
import { explainMissing } from "./missing.js";
import { mustContain } from "./narrow.js";

/** @import { Process } from "../process.js" */

/** @typedef {{stdout: string, stderr: string, exitCode: number, stdoutKind?: string, stdoutEncoding?: string}} Result */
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
  cmp: 'if [ "$1" = -s ]; then shift; fi; diff -q "$@"',
  nproc: "echo 1",
  realpath: 'readlink -f "$@"',
  uname: "echo Linux",
  yes: 'text=$*; [ -n "$text" ] || text=y; for _ in $(seq 1000); do echo "$text"; done',
};
const LEFT_OUT = ["gzip", "gunzip", "zcat", "html-to-markdown", "sqlite3", ...Object.keys(SCRIPTS)];
// The library takes its input whole. A parent that leaves ours open is waited for only if one of these may read it.
const READS_INPUT = /\b(cat|read|grep|sed|awk|sort|uniq|wc|head|tail|tr|cut|tee|jq|xargs|base64)\b/;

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
  extend(library.Interpreter.prototype);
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
    customCommands: [...Object.keys(PROGRAMS).map(program), search("grep", files), search("rg", files)],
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
  // The library takes "$@" for one word where it names the command.
  const script = text === '"$@"' ? quoted.join(" ") : text;
  const result = await bash.exec(preamble + script, {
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

/** One run of the shell. */
class Script {
  /** @type {Set<any> | undefined} */
  direct;
  /** Whether the pipeline that is running prints straight to our output. */
  isDirect = false;
  /** The syntax of the simple command that is running. @type {any} */
  command;
  /** The names that the next interpreter is to export. @type {string[]} */
  inherited = [];

  /** @param {Process} process */
  constructor(process) {
    this.process = process;
  }

  /** Writes the output, and gives the result without it. @param {Result} result */
  print(result) {
    const isBytes = (result.stdoutKind ?? (result.stdoutEncoding && "bytes")) === "bytes";
    this.process.write(1, isBytes ? fromLatin1(result.stdout) : result.stdout);
    this.process.write(2, result.stderr);
    return withOutput(result, "", "");
  }

  /**
   * @param {string[]} argv
   * @param {string} cwd
   * @param {Record<string, string>} env
   * @param {string} stdin Bytes.
   * @param {AbortSignal} [signal] From `timeout`.
   * @returns {Promise<Result>}
   */
  async runChild(argv, cwd, env, stdin, signal) {
    const { process, command } = this;
    const [isLive, isMerged] = [this.isDirect && !redirectsOutput(command), mergesErrors(command)];
    const output = new Output();
    const child = process.spawn({
      argv,
      cwd,
      env: { ...env, PWD: cwd },
      onOutput: (fd, bytes) =>
        isLive ? process.write(isMerged ? 1 : fd, bytes) : output.add(isMerged ? 1 : fd, bytes),
      onRestart: (count) => (isLive ? process.retract(count) : output.retract(count)),
    });
    if (stdin) child.write(fromLatin1(stdin));
    if (stdin || !isLive || process.inputEnded) child.end();
    else this.#passInput(child);
    signal?.addEventListener("abort", () => child.kill(15));
    const exitCode = await child.exited;
    const stderr = new TextDecoder().decode(output.bytes(2));
    return { stdout: toLatin1(output.bytes(1)), stdoutKind: "bytes", stderr, exitCode };
  }

  /** The command line that runs an executable file. @param {string} path */
  commandLine(path) {
    const { fs } = this.process;
    const program = [path, fs.realpath(path)].find(programFor);
    if (program) return [basename(program)];
    const [, line = "bash"] = /^#!(.+)/.exec(toLatin1(fs.read(path).subarray(0, 256))) ?? [];
    const words = line.trim().split(/\s+/);
    if (basename(words[0]) === "env") words.splice(0, words[1] === "-S" ? 2 : 1);
    return [...words, path];
  }

  /** @param {ReturnType<Process["spawn"]>} child */
  async #passInput(child) {
    for (let piece = await this.process.read(); piece; piece = await this.process.read()) child.write(piece);
    child.end();
  }
}

/**
 * @param {Result} result
 * @param {string} stdout
 * @param {string} stderr
 */
function withOutput(result, stdout, stderr) {
  return { ...result, stdout, stderr, internalOutputAccounting: undefined };
}

/** A redirection to a file that cannot be written fails its command, and not the script. @param {unknown} error */
function asFailure(error) {
  if (!(error instanceof FileError)) throw error;
  return { stdout: "", stderr: `bash: ${error.message}\n`, exitCode: 1 };
}

/** Changes five of the interpreter's methods. The library has no hooks for these. @param {any} interpreter */
function extend(interpreter) {
  const { executeScript, executePipeline, executeSimpleCommand, runCommand } = interpreter;

  // What `xargs`, `env` or `timeout` runs gets an interpreter of its own, which would lose exported variables.
  /** @param {any} script */
  interpreter.executeScript = function (script) {
    const { ctx } = this;
    if (!this.isExtended) {
      const { execFn } = ctx;
      this.isExtended = true;
      ctx.state.exportedVars = new Set([...ctx.state.exportedVars, ...current.inherited.splice(0)]);
      ctx.execFn = (/** @type {string} */ text, /** @type {any} */ options, /** @type {boolean} */ flag) => {
        const exported = this.buildExportedEnv();
        const env = { ...(options?.replaceEnv ? {} : exported), ...options?.env };
        // `env` passes on every variable of the shell's, beside those that it was given.
        current.inherited = Object.keys(env).filter(
          (name) => name in exported || env[name] !== ctx.state.env.get(name),
        );
        return execFn(text, { ...options, env }, flag);
      };
    }
    return executeScript.call(this, script);
  };

  /** @param {any} pipeline */
  interpreter.executePipeline = async function (pipeline) {
    const [outer, isDirect] = [current.isDirect, current.direct?.has(pipeline) ?? false];
    current.isDirect = isDirect && pipeline.commands.length === 1;
    try {
      const result = await executePipeline.call(this, pipeline).catch(asFailure);
      return isDirect ? current.print(result) : result;
    } finally {
      current.isDirect = outer;
    }
  };

  /** @param {any[]} args The command's syntax first. */
  interpreter.executeSimpleCommand = async function (...args) {
    const outer = current.command;
    current.command = args[0];
    try {
      return await executeSimpleCommand.apply(this, args);
    } finally {
      current.command = outer;
    }
  };

  /** @param {any[]} args The command's name first. */
  interpreter.runCommand = async function (...args) {
    const result = await runCommand.apply(this, args);
    const isMissing = result.exitCode === 127 && result.stderr.startsWith(`bash: ${args[0]}: command not `);
    return isMissing ? withOutput(result, "", explainMissing(args[0])) : result;
  };

  /**
   * @param {string} path
   * @param {string[]} args
   */
  interpreter.executeUserScript = function (path, args, stdin = "") {
    const { cwd, groupStdin, signal } = this.ctx.state;
    const argv = [...current.commandLine(path), ...args];
    return current.runChild(argv, cwd, this.buildExportedEnv(), stdin || groupStdin || "", signal);
  };
}
