// Node's built-in modules, by name. Each is made when it is first asked for.

import { refusing } from "../errors.js";
import { createTestModule } from "../test/module.js";
import { createReporters } from "../test/reporters.js";
import { createAssert } from "./assert.js";
import { createAsyncHooks } from "./async-hooks.js";
import { createBuffer, createStringDecoder } from "./buffer.js";
import { createChildProcess } from "./child-process.js";
import { createConsole } from "./console.js";
import { createCrypto } from "./crypto.js";
import { createEvents } from "./events.js";
import { createFs } from "./fs.js";
import { createFetch, createHttp, createHttps } from "./http.js";
import { createDns, createNet } from "./net.js";
import { createOs, createPerfHooks, createTty } from "./os.js";
import { createProcess } from "./process.js";
import { createReadline } from "./readline.js";
import { createConsumers, createStream, createWebStreams } from "./stream.js";
import { createTimers } from "./timers.js";
import { createUtil } from "./util.js";
import { createV8 } from "./v8.js";
import { createVm } from "./vm.js";
import { createWorkerThreads } from "./worker-threads.js";
import { createZlib } from "./zlib.js";

/** @import { NodeRuntime } from "../runtime.js" */

/** A module that unenv has ported from Node's own source. @type {(node: NodeRuntime, name: string) => any} */
const ported = (node, name) => node.library("unenv", `dist/runtime/node/${name}.mjs`).default;

/** @type {Record<string, (node: NodeRuntime) => any>} */
export const BUILTINS = {
  assert: createAssert,
  "assert/strict": (node) => node.builtin("assert").strict,
  async_hooks: createAsyncHooks,
  buffer: createBuffer,
  child_process: createChildProcess,
  cluster: () => ({
    isPrimary: true,
    isMaster: true,
    isWorker: false,
    workers: {},
    ...refusing("cluster", "fork setupPrimary"),
  }),
  console: createConsole,
  constants(node) {
    const { errno, signals } = node.builtin("os").constants;
    return { ...errno, ...signals, ...node.builtin("fs").constants };
  },
  crypto: createCrypto,
  dgram: () => refusing("dgram", "createSocket Socket"),
  diagnostics_channel: (node) => ported(node, "diagnostics_channel"),
  dns: createDns,
  "dns/promises": (node) => node.builtin("dns").promises,
  domain: () => ({ active: null, ...refusing("domain", "create createDomain Domain") }),
  events: createEvents,
  fs: createFs,
  "fs/promises": (node) => node.builtin("fs").promises,
  http: createHttp,
  http2: () => ({
    constants: {},
    ...refusing("http2", "connect createServer createSecureServer Http2ServerRequest Http2ServerResponse"),
  }),
  https: createHttps,
  inspector: () => ({ url() {}, close() {}, ...refusing("inspector", "open Session waitForDebugger") }),
  "inspector/promises": (node) => node.builtin("inspector"),
  "internal/fetch": createFetch,
  // The real ones, whatever a test does to the `timers` module.
  "internal/timers": createTimers,
  // Calling it gives a `require`, as the `esm` package does.
  "internal/transpiler": (node) => (/** @type {any} */ module) => node.loader.createRequire(module.filename),
  module: (node) => node.loader.Module,
  net: createNet,
  os: createOs,
  path: createPath,
  "path/posix": (node) => node.builtin("path"),
  "path/win32": (node) => node.builtin("path").win32,
  perf_hooks: createPerfHooks,
  process: createProcess,
  punycode: (node) => ported(node, "punycode"),
  querystring: (node) => ported(node, "querystring"),
  readline: createReadline,
  "readline/promises": (node) => node.builtin("readline").promises,
  repl: () => refusing("repl", "start REPLServer Recoverable"),
  sqlite: () => refusing("sqlite", "DatabaseSync StatementSync"),
  stream: createStream,
  "stream/consumers": createConsumers,
  "stream/promises": (node) => node.builtin("stream").promises,
  "stream/web": createWebStreams,
  string_decoder: createStringDecoder,
  sys: (node) => node.builtin("util"),
  test: createTestModule,
  "test/reporters": createReporters,
  timers: createTimers,
  "timers/promises": (node) => node.builtin("timers").promises,
  tls: () => ({
    rootCertificates: [],
    ...refusing("tls", "connect createServer createSecureContext Server TLSSocket"),
  }),
  trace_events: () => refusing("trace_events", "createTracing"),
  tty: createTty,
  url: (node) => ported(node, "url"),
  util: createUtil,
  "util/types": (node) => node.builtin("util").types,
  v8: createV8,
  vm: createVm,
  wasi: () => refusing("wasi", "WASI"),
  worker_threads: createWorkerThreads,
  zlib: createZlib,
};

/** @param {NodeRuntime} node */
function createPath(node) {
  const [posix, win32] = ["posix", "win32"].map((name) => ({ ...node.library("path")[name] }));
  const matchesGlob = (/** @type {string} */ path, /** @type {string} */ glob) =>
    node.library("picomatch").isMatch(path, glob);
  for (const each of [posix, win32])
    Object.assign(each, { posix, win32, matchesGlob, _makeLong: each.toNamespacedPath });
  return posix;
}
