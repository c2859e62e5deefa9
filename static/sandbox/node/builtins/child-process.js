// The `child_process` module, over the sandbox's processes.

import { resolve } from "../../paths.js";
import { abortError, codedError, invalidType } from "../errors.js";
import { toBuffer } from "./buffer.js";
import { pathText } from "./fs-core.js";
import { ChildLink, LINK_FD, LINK_VARIABLE } from "./ipc.js";
import { SIGNALS } from "./os.js";
import { toText } from "./v8.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

/** @typedef {{file: string, args: string[], options: Record<string, any>, callback?: Callback}} Command */

/** What the shell ends with when it finds no such command. */
const NOT_FOUND = 127;

/** @param {NodeRuntime} node */
export function createChildProcess(node) {
  const { loop, system, process } = node;
  const { Buffer } = node.builtin("buffer");
  let lastPid = process.pid;

  /** @param {Command} command */
  function jobOf({ file, args, options }) {
    const argv = options.shell ? ["sh", "-c", [file, ...args].join(" ")] : [file, ...args];
    const variables = Object.entries(options.env ?? process.env).filter(([, value]) => value !== undefined);
    const env = {
      PATH: "/usr/local/bin:/usr/bin:/bin",
      ...Object.fromEntries(variables.map(([name, value]) => [name, `${value}`])),
    };
    return { argv, env, cwd: resolve(system.cwd, pathText(options.cwd || ".")) };
  }

  class ChildProcess extends node.builtin("events") {
    pid = ++lastPid;
    /** @type {number | null} */
    exitCode = null;
    /** @type {string | null} */
    signalCode = null;
    killed = false;
    connected = false;
    /** @type {any[]} */
    stdio = [];
    /** How much output a restarted child will print a second time. */
    #repeated = 0;
    /** @type {string | undefined} */
    #signal;
    /** @type {ReturnType<typeof system.spawn> | undefined} */
    #child;
    /** @type {ChildLink | undefined} */
    #link;
    /** @type {any[]} */
    #targets = [];

    /** @param {Command} command */
    start(command) {
      const { options } = command;
      const job = jobOf(command);
      const stdio = stdioOf(options);
      Object.assign(this, { spawnfile: job.argv[0], spawnargs: job.argv });
      if (stdio.includes("ipc")) this.#openLink(job.env, options.thread);
      this.#openStreams(stdio);
      if (system.fs.find(job.cwd)?.kind !== "folder" || loop.isHalted) {
        loop.defer(() => this.#end(NOT_FOUND, { ...command, options: {} }));
        return this;
      }
      this.#child = system.spawn({
        ...job,
        onOutput: (fd, bytes) => loop.call(() => this.#receive(fd, bytes)),
        onRestart: (count) => (this.#repeated += count),
      });
      if (!this.stdin) this.#feed(stdio[0]);
      const { setTimeout, clearTimeout } = node.builtin("timers");
      const timer = options.timeout > 0 && setTimeout(() => this.kill(options.killSignal), options.timeout);
      options.signal?.addEventListener(
        "abort",
        () => this.kill(options.killSignal) && this.emit("error", abortError(options.signal)),
      );
      loop.ref(this);
      loop.nextTick(() => this.emit("spawn"));
      this.#child.exited.then((status) => {
        clearTimeout(timer);
        loop.call(() => this.#end(status, command));
        loop.unref(this);
      });
      return this;
    }

    /** No child can catch a signal here. @param {string | number} [signal] */
    kill(signal = "SIGTERM") {
      if (!this.#child) return false;
      if (signal === 0) return true;
      this.#signal = typeof signal === "string" ? signal : Object.keys(SIGNALS)[signal - 1];
      this.killed = true;
      this.#child.kill(SIGNALS[this.#signal]);
      return true;
    }

    ref() {
      if (this.#child) loop.ref(this);
    }

    unref() {
      loop.unref(this);
    }

    /** @type {(env: Record<string, string>, thread: unknown) => void} */
    #openLink(env, thread) {
      const link = new ChildLink(node, (bytes) => this.#child?.write(bytes));
      this.#link = link;
      this.connected = true;
      env[LINK_VARIABLE] = toText(node, thread);
      /** @type {Functions} */
      const methods = {
        send: (message, ...rest) => {
          link.send("message", message);
          if (typeof rest.at(-1) === "function") loop.nextTick(() => rest.at(-1)(null));
          return true;
        },
        disconnect: () => {
          link.send("disconnect");
          this.#disconnect();
        },
      };
      Object.assign(this, methods);
    }

    #disconnect() {
      if (this.connected) loop.nextTick(() => this.emit("disconnect"));
      this.connected = false;
    }

    /** @param {any[]} stdio */
    #openStreams(stdio) {
      const { Readable, Writable } = node.builtin("stream");
      /** @type {Functions} */
      const input = {
        write: (bytes, _, done) => this.#input(bytes) ?? done(),
        final: (done) => this.#input(null) ?? done(),
      };
      this.stdio = [0, 1, 2].map((fd) =>
        stdio[fd] !== "pipe" ? null : fd === 0 ? new Writable(input) : new Readable({ read() {} }),
      );
      [this.stdin, this.stdout, this.stderr] = this.stdio;
      this.#targets = stdio.map((each, fd) => (each === "inherit" ? fd : (each?.fd ?? each)));
    }

    /** Gives the child an input that is not a pipe from the program. @param {any} source */
    #feed(source) {
      const fd = source === "inherit" ? 0 : (source?.fd ?? source);
      if (fd === 0) for (const bytes of node.parent ? [] : system.input) this.#input(bytes);
      else if (typeof fd === "number") this.#input(node.builtin("fs").readFileSync(fd));
      else if (source?.on)
        return source
          .on("data", (/** @type {Uint8Array} */ bytes) => this.#input(bytes))
          .on("end", () => this.#input(null));
      this.#input(null);
    }

    /** @param {Uint8Array | null} bytes */
    #input(bytes) {
      if (this.#link) this.#link.writeInput(bytes);
      else if (bytes) this.#child?.write(bytes);
      else this.#child?.end();
    }

    /** @type {(fd: number, bytes: Uint8Array) => void} */
    #receive(fd, all) {
      const bytes = all.subarray(this.#repeated);
      this.#repeated = Math.max(this.#repeated - all.length, 0);
      const target = this.#targets[fd];
      if (bytes.length === 0) return;
      if (fd === LINK_FD) {
        for (const [event, value] of this.#link?.receive(bytes) ?? [])
          event === "disconnect" ? this.#disconnect() : this.emit(event, value);
      } else if (this.stdio[fd]) this.stdio[fd].push(Buffer.from(bytes));
      else if (typeof target === "number") node.builtin("fs").writeSync(target, bytes);
      else target?.write?.(Buffer.from(bytes));
    }

    /** @type {(status: number, command: Command) => void} */
    #end(status, command) {
      this.#child = undefined;
      this.#disconnect();
      const error = startError(status, command, "spawn");
      if (this.#signal && status > 128) this.signalCode = this.#signal;
      else this.exitCode = error ? -2 : status;
      const outputs = [this.stdout, this.stderr].filter((stream) => stream && !stream.destroyed);
      let open = outputs.length + 1;
      const close = () => --open === 0 && this.emit("close", this.exitCode, this.signalCode);
      for (const stream of outputs) stream.once("close", close).push(null);
      loop.defer(() => {
        for (const stream of outputs) stream.resume();
        this.stdin?.destroy();
        close();
      });
      if (error) this.emit("error", error);
      else this.emit("exit", this.exitCode, this.signalCode);
    }
  }

  /** @type {(bytes: Uint8Array, encoding: unknown) => any} */
  const decoded = (bytes, encoding) =>
    Buffer.isEncoding(encoding) ? Buffer.from(bytes).toString(encoding) : Buffer.from(bytes);

  /** @param {Command} command */
  function execute({ callback, ...command }) {
    const { encoding = "utf8" } = command.options;
    const child = new ChildProcess().start({ ...command, options: { ...command.options, stdio: "pipe" } });
    const chunks = [child.stdout, child.stderr].map((stream) => {
      /** @type {unknown[]} */
      const pieces = [];
      if (Buffer.isEncoding(encoding)) stream.setEncoding(encoding);
      stream.on("data", (/** @type {unknown} */ piece) =>
        pieces.push(toBuffer(node, piece, encoding ?? undefined)),
      );
      return pieces;
    });
    /** @type {Error | undefined} */
    let failure;
    child.on("error", (/** @type {Error} */ error) => (failure = error));
    return child.on("close", (/** @type {number} */ code, /** @type {string} */ signal) => {
      const [stdout, stderr] = chunks.map((pieces) => decoded(Buffer.concat(pieces), encoding));
      const cmd = [command.file, ...command.args].join(" ");
      if (code !== 0)
        failure ??= Object.assign(new Error(`Command failed: ${cmd}\n${stderr}`), {
          code,
          killed: child.killed,
          signal,
        });
      callback?.(failure ? Object.assign(failure, { cmd }) : null, stdout, stderr);
    });
  }

  /** @param {Command} command */
  function runNow(command) {
    const { input = "", timeout, encoding } = command.options;
    const result = node.replay.runChild({ ...jobOf(command), input: toBuffer(node, input) }, timeout);
    const stdio = stdioOf(command.options);
    const [stdout, stderr] = [result.stdout, result.stderr].map((bytes, at) => {
      const target = stdio[at + 1] === "inherit" ? at + 1 : (stdio[at + 1]?.fd ?? stdio[at + 1]);
      if (typeof target === "number") node.builtin("fs").writeSync(target, bytes);
      return target === "pipe" ? decoded(bytes, encoding) : null;
    });
    const error = result.timedOut
      ? codedError("ETIMEDOUT", `spawnSync ${command.file} ETIMEDOUT`)
      : startError(result.status, command, "spawnSync");
    const outcome = { status: error ? null : result.status, signal: result.timedOut ? "SIGTERM" : null };
    return {
      ...(error && { error }),
      ...outcome,
      output: [null, stdout, stderr],
      pid: ++lastPid,
      stdout,
      stderr,
    };
  }

  /** @param {Command} command */
  function executeNow(command) {
    const { error, ...result } = runNow(command);
    if (!command.options.stdio && result.stderr.length > 0) process.stderr.write(result.stderr);
    if (result.status === 0) return result.stdout;
    const message = `Command failed: ${[command.file, ...command.args].join(" ")}${result.stderr?.length ? `\n${result.stderr}` : ""}`;
    throw Object.assign(error ?? new Error(message), result);
  }

  /** @type {Functions} */
  const functions = {
    spawn: (...args) => new ChildProcess().start(commandOf(args)),
    exec: (...args) => execute(commandOf(args, { shell: true })),
    execFile: (...args) => execute(commandOf(args)),
    spawnSync: (...args) => runNow(commandOf(args)),
    execSync: (...args) => executeNow(commandOf(args, { shell: true })),
    execFileSync: (...args) => executeNow(commandOf(args)),
    fork(path, ...rest) {
      const { file, args, options } = commandOf([pathText(path), ...rest]);
      const stdio = [...stdioOf({ stdio: options.stdio ?? (options.silent ? "pipe" : "inherit") }), "ipc"];
      return new ChildProcess().start({
        file: "node",
        args: [...(options.execArgv ?? process.execArgv), file, ...args],
        options: { ...options, stdio },
      });
    },
  };
  for (const start of [functions.exec, functions.execFile]) {
    /** @param {unknown[]} args */
    const promised = (...args) => {
      const { promise, resolve, reject } = Promise.withResolvers();
      /** @type {Callback} */
      const settle = (error, stdout, stderr) =>
        error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr });
      return Object.assign(promise, { child: start(...args, settle) });
    };
    Object.assign(start, { [Symbol.for("nodejs.util.promisify.custom")]: promised });
  }
  return { ...functions, ChildProcess };
}

/**
 * Sorts out arguments, of which all but the first may be left out.
 * @type {(args: any[], defaults?: object) => Command}
 */
function commandOf([file, ...rest], defaults) {
  if (typeof file !== "string") throw invalidType("file", "of type string", file);
  const options = rest.find((each) => typeof each === "object" && each !== null && !Array.isArray(each));
  const args = rest.find(Array.isArray)?.map(String) ?? [];
  return {
    file,
    args,
    options: { ...options, ...defaults },
    callback: rest.find((each) => typeof each === "function"),
  };
}

/** @param {Record<string, any>} options @returns {any[]} */
function stdioOf({ stdio = "pipe" }) {
  const given = typeof stdio === "string" ? [stdio, stdio, stdio] : stdio;
  return [...[0, 1, 2].map((fd) => given[fd] ?? "pipe"), ...given.slice(3)];
}

/**
 * The error for a command that does not exist.
 * @type {(status: number, command: Command, call: string) => Error | undefined}
 */
function startError(status, { file, args, options }, call) {
  if (status !== NOT_FOUND || options.shell || /(^|\/)(node|sh|bash)$/.test(file)) return undefined;
  const error = codedError("ENOENT", `${call} ${file} ENOENT: there is no such command in the sandbox`);
  return Object.assign(error, { errno: -2, syscall: `${call} ${file}`, path: file, spawnargs: args });
}
