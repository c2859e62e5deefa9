// Changes five methods of just-bash's interpreter. The library has no hooks for these.

import { FileError } from "../files.js";
import { explainMissing } from "./missing.js";

/** @import { Script } from "./script.js" */

/**
 * @param {any} interpreter The class's prototype.
 * @param {() => Script} running
 */
export function extend(interpreter, running) {
  const { executeScript, executePipeline, executeSimpleCommand, runCommand } = interpreter;

  // What `xargs`, `env` or `timeout` runs gets an interpreter of its own, which would lose exported variables.
  /** @param {any} script */
  interpreter.executeScript = function (script) {
    const { ctx } = this;
    if (!this.isExtended) {
      const { execFn } = ctx;
      this.isExtended = true;
      forgiveMiscounts(ctx.executionScope);
      ctx.state.exportedVars = new Set([...ctx.state.exportedVars, ...running().inherited.splice(0)]);
      ctx.execFn = (/** @type {string} */ text, /** @type {any} */ options, /** @type {boolean} */ flag) => {
        const exported = this.buildExportedEnv();
        const env = { ...(options?.replaceEnv ? {} : exported), ...options?.env };
        // `env` passes on every variable of the shell's, beside those that it was given.
        running().inherited = Object.keys(env).filter(
          (name) => name in exported || env[name] !== ctx.state.env.get(name),
        );
        return execFn(text, { ...options, env }, flag);
      };
    }
    return executeScript.call(this, script);
  };

  /** @param {any} pipeline */
  interpreter.executePipeline = async function (pipeline) {
    const [outer, isDirect] = [running().isDirect, running().direct?.has(pipeline) ?? false];
    running().isDirect = isDirect && pipeline.commands.length === 1;
    try {
      const result = await executePipeline.call(this, pipeline).catch(asFailure);
      return isDirect ? running().print(result) : result;
    } finally {
      running().isDirect = outer;
    }
  };

  /** @param {any[]} args The command's syntax first. */
  interpreter.executeSimpleCommand = async function (...args) {
    const outer = running().command;
    args[0] = withArgumentsAsCommand(args[0], this.ctx.state.env);
    running().command = args[0];
    try {
      return await executeSimpleCommand.apply(this, args);
    } finally {
      running().command = outer;
    }
  };

  /** @param {any[]} args The command's name first. */
  interpreter.runCommand = async function (...args) {
    const result = await runCommand.apply(this, args);
    const isMissing = result.exitCode === 127 && result.stderr.startsWith(`bash: ${args[0]}: command not `);
    return isMissing ? { ...result, stderr: explainMissing(args[0]) } : result;
  };

  /**
   * @param {string} path
   * @param {string[]} args
   */
  interpreter.executeUserScript = function (path, args, stdin = "") {
    const { cwd, groupStdin, signal } = this.ctx.state;
    const argv = [...running().commandLine(path), ...args];
    return running().runChild(argv, cwd, this.buildExportedEnv(), stdin || groupStdin || "", signal);
  };
}

/**
 * The library fails a result that is shorter than it has counted. Ours are, once printed, and so are bytes that it
 * has counted as text.
 * @param {any} scope
 */
function forgiveMiscounts(scope) {
  const { appendOutput } = Object.getPrototypeOf(scope);
  scope.appendOutput = (/** @type {any[]} */ ...[stream, text, where, counted = 0, kind]) =>
    appendOutput.call(scope, stream, text, where, Math.min(counted, text.length), kind);
}

/**
 * The library takes "$@" for one word where it names the command.
 * @param {any} command
 * @param {Map<string, string>} variables
 */
function withArgumentsAsCommand(command, variables) {
  const [quoted, ...others] = command.name?.parts ?? [];
  const [inner, ...more] = quoted?.type === "DoubleQuoted" ? quoted.parts : [];
  if (inner?.parameter !== "@" || inner.operation || others.length + more.length > 0) return command;
  const words = Array.from({ length: Number(variables.get("#")) }, (_, at) => ({
    type: "Word",
    parts: [{ type: "SingleQuoted", value: variables.get(`${at + 1}`) }],
  }));
  const [name = null, ...args] = [...words, ...command.args];
  return { ...command, name, args };
}

/** A redirection to a file that cannot be written fails its command, and not the script. @param {unknown} error */
function asFailure(error) {
  if (!(error instanceof FileError)) throw error;
  return { stdout: "", stderr: `bash: ${error.message}\n`, exitCode: 1 };
}
