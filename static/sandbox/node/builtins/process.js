// Node's `process` object.

import { resolve } from "../../paths.js";
import { checkFunction, codedError, refusing, unavailable } from "../errors.js";
import { defineLazily } from "../globals.js";
import { setTimeZone } from "../zone.js";
import { systemError } from "./fs-core.js";

import { SIGNALS } from "./os.js";

/** @import { Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

export const VERSION = "22.22.0";

const now = performance.now.bind(performance);
const MEGABYTE = 2 ** 20;

const FLAGS = `conditions deprecation disable-warning enable-source-maps expose-gc import loader
  max-old-space-size pending-deprecation preserve-symlinks preserve-symlinks-main require
  stack-trace-limit throw-deprecation unhandled-rejections warnings`.split(/\s+/);

/** @param {NodeRuntime} node */
export function createProcess(node) {
  const { system, loop } = node;
  const EventEmitter = node.builtin("events");
  // Not a class, because Jest calls each constructor on its copy of the object.
  const process = Object.create(
    Object.setPrototypeOf(function process() {}.prototype, EventEmitter.prototype),
  );
  EventEmitter.call(process);
  let umask = 0o022;

  /** @type {Functions} */
  const methods = {
    cwd: () => system.cwd,
    chdir(folder) {
      const path = resolve(system.cwd, folder);
      const kind = system.fs.find(path)?.kind;
      if (kind !== "folder") throw systemError(kind ? "ENOTDIR" : "ENOENT", "chdir", system.cwd, folder);
      system.cwd = system.fs.realpath(path);
    },
    exit: (status) => node.leave(status),
    reallyExit: (status) => node.exit(status),
    abort: () => node.exit(134),
    kill(pid, signal = "SIGTERM") {
      if (Number(pid) !== process.pid)
        throw Object.assign(codedError("ESRCH", "kill ESRCH"), { errno: -3, syscall: "kill" });
      if (signal !== 0)
        loop.defer(() => process.emit(signal, signal) || node.exit(128 + (SIGNALS[signal] ?? signal)));
      return true;
    },
    nextTick(callback, ...args) {
      checkFunction(callback);
      loop.nextTick(() => callback(...args));
    },
    hrtime([seconds, nanoseconds] = [0, 0]) {
      const elapsed = Math.round(now() * 1e6) - seconds * 1e9 - nanoseconds;
      return [Math.floor(elapsed / 1e9), elapsed % 1e9];
    },
    uptime: () => now() / 1000,
    cpuUsage: (before) => ({ user: Math.round(now() * 1000) - (before?.user ?? 0), system: 0 }),
    // A worker cannot measure its memory.
    memoryUsage: () => ({
      rss: 64 * MEGABYTE,
      heapTotal: 32 * MEGABYTE,
      heapUsed: 16 * MEGABYTE,
      external: 0,
      arrayBuffers: 0,
    }),
    umask(mask) {
      const old = umask;
      if (mask !== undefined) umask = typeof mask === "string" ? Number.parseInt(mask, 8) : mask;
      return old;
    },
    emitWarning(warning, type, code) {
      const options = typeof type === "object" ? type : { type, code };
      const name = typeof options.type === "string" ? options.type : "Warning";
      const error = typeof warning === "string" ? Object.assign(new Error(warning), { name }) : warning;
      for (const key of ["code", "detail"]) if (typeof options[key] === "string") error[key] = options[key];
      if (error.name === "DeprecationWarning" && process.noDeprecation) return;
      if (error.name === "DeprecationWarning" && process.throwDeprecation) throw error;
      loop.nextTick(() => process.emit("warning", error));
    },
    getBuiltinModule: (name) => (node.builtinId(name) ? node.builtin(name.replace("node:", "")) : undefined),
    loadEnvFile(path = ".env") {
      const values = node.builtin("util").parseEnv(node.builtin("fs").readFileSync(path, "utf8"));
      for (const [name, value] of Object.entries(values)) process.env[name] ??= value;
    },
    binding(name) {
      if (name === "natives") return Object.fromEntries(node.builtinNames.map((each) => [each, ""]));
      if (name === "constants") return { os: node.builtin("os").constants, fs: node.builtin("fs").constants };
      throw unavailable(`process.binding("${name}")`);
    },
    // Nothing checks permissions, as for root.
    getuid: () => 0,
    geteuid: () => 0,
    getgid: () => 0,
    getegid: () => 0,
    getgroups: () => [0],
    getActiveResourcesInfo: () => [...loop.timers].map(() => "Timeout"),
    hasUncaughtExceptionCaptureCallback: () => false,
    setSourceMapsEnabled() {},
    ...refusing("process", "dlopen setuid setgid setUncaughtExceptionCaptureCallback"),
  };

  Object.assign(process, methods, {
    title: "node",
    version: `v${VERSION}`,
    versions: {
      node: VERSION,
      v8: "12.4.254.21-node.33",
      uv: "1.51.0",
      modules: "127",
      openssl: "3.5.4",
      unicode: "16.0",
    },
    release: { name: "node", lts: "Jod" },
    arch: "x64",
    platform: "linux",
    pid: 100 + Math.floor(Math.random() * 30000),
    ppid: 1,
    argv: [],
    argv0: "node",
    execArgv: [],
    execPath: "/usr/bin/node",
    exitCode: undefined,
    env: createEnvironment(),
    config: { variables: {}, target_defaults: {} },
    features: { inspector: false, ipv6: false, tls: false, require_module: true, typescript: "transform" },
    allowedNodeEnvironmentFlags: new NodeFlags(),
    report: { getReport: () => ({ header: {}, sharedObjects: [] }) },
  });
  process.hrtime.bigint = () => BigInt(Math.round(now() * 1e6));
  process.memoryUsage.rss = () => process.memoryUsage().rss;
  Object.defineProperty(process, Symbol.toStringTag, {
    value: "process",
    writable: true,
    configurable: true,
  });
  defineLazily(process, "mainModule", () => node.mainModule);
  defineLazily(process, "stdin", () => createInput(node), true);
  defineLazily(process, "stdout", () => createOutput(node, 1), true);
  defineLazily(process, "stderr", () => createOutput(node, 2), true);

  process.on("warning", (/** @type {any} */ { name, code, message, detail }) => {
    if (process.env.NODE_NO_WARNINGS === "1" || process.execArgv.includes("--no-warnings")) return;
    node.write(
      2,
      `(node:${process.pid}) ${code ? `[${code}] ` : ""}${name}: ${message}\n${detail ? `${detail}\n` : ""}`,
    );
  });
  return process;
}

/** Its values are always text, and TZ takes effect at once. */
function createEnvironment() {
  /** @type {ProxyHandler<object>} */
  const handler = {
    set(values, name, value) {
      if (name === "TZ") setTimeZone(`${value}`);
      return Reflect.set(values, name, `${value}`);
    },
    deleteProperty(values, name) {
      if (name === "TZ") setTimeZone(undefined);
      return Reflect.deleteProperty(values, name);
    },
  };
  return new Proxy({}, handler);
}

/** The options that tools such as Mocha pass on to Node. @extends {Set<string>} */
class NodeFlags extends Set {
  /** @param {string} flag */
  has(flag) {
    const name = flag.replaceAll("_", "-").replace(/^--?(no-)?|=.*/g, "");
    return /^(experimental|trace)-/.test(name) || FLAGS.includes(name);
  }
}

/**
 * @param {NodeRuntime} node
 * @param {number} fd
 */
function createOutput(node, fd) {
  const { Writable } = node.builtin("stream");
  /** @type {Functions} */
  const methods = {
    write(bytes, _, done) {
      node.write(fd, new Uint8Array(bytes));
      done();
    },
  };
  return Object.assign(new Writable({ ...methods, highWaterMark: 2 ** 30, autoDestroy: false }), {
    fd,
    _isStdio: true,
  });
}

/** Reading it keeps the process alive, until it is paused. @param {NodeRuntime} node */
function createInput(node) {
  const { loop } = node;
  const { Readable } = node.builtin("stream");
  let isReading = false;
  const stream = new Readable({
    async read() {
      isReading = true;
      loop.ref(stream);
      const bytes = await (node.parent ?? node.system).read();
      isReading = false;
      loop.call(() => stream.push(bytes && node.builtin("buffer").Buffer.from(bytes)));
      if (!isReading) loop.unref(stream);
    },
  });
  const ref = () => isReading && loop.ref(stream);
  const unref = () => loop.unref(stream);
  stream
    .on("resume", ref)
    .on("pause", () => loop.defer(() => stream.isPaused() && unref()))
    .on("close", unref);
  return Object.assign(stream, { fd: 0, ref, unref });
}
