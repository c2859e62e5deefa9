// What a program can ask about its machine: `os`, `tty` and `perf_hooks`.

import { refusing } from "../errors.js";

/** @import { NodeRuntime } from "../runtime.js" */

const { performance, PerformanceEntry, PerformanceMark, PerformanceMeasure, PerformanceObserver } =
  globalThis;
const GIGABYTE = 2 ** 30;

/** @type {Record<string, number>} */
export const SIGNALS = Object.fromEntries(
  `HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP
  TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`
    .split(/\s+/)
    .map((name, index) => [`SIG${name}`, index + 1]),
);

/** It has one processor, so that tools start no pool of workers. @param {NodeRuntime} node */
export function createOs(node) {
  const { errno, priority, dlopen } = node.library("unenv", "dist/runtime/node/internal/os/constants.mjs");
  const homedir = () => node.process.env.HOME ?? "/home/user";
  return {
    EOL: "\n",
    devNull: "/dev/null",
    constants: { errno, priority, dlopen, signals: { ...SIGNALS } },
    arch: () => "x64",
    availableParallelism: () => 1,
    cpus: () => [{ model: "sandbox", speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } }],
    endianness: () => "LE",
    freemem: () => GIGABYTE,
    getPriority: () => 0,
    homedir,
    hostname: () => "sandbox",
    loadavg: () => [0, 0, 0],
    machine: () => "x86_64",
    networkInterfaces: () => ({
      lo: [{ address: "127.0.0.1", netmask: "255.0.0.0", family: "IPv4", internal: true }],
    }),
    platform: () => "linux",
    release: () => "6.0.0",
    setPriority() {},
    tmpdir: () => node.process.env.TMPDIR?.replace(/(.)\/$/, "$1") || "/tmp",
    totalmem: () => 2 * GIGABYTE,
    type: () => "Linux",
    uptime: () => node.process.uptime(),
    userInfo: () => ({ uid: 0, gid: 0, username: "user", homedir: homedir(), shell: "/bin/bash" }),
    version: () => "sandbox",
  };
}

/** Nothing here is a terminal. */
export function createTty() {
  const streams = refusing("tty", "ReadStream WriteStream");
  Object.assign(streams.WriteStream.prototype, { getColorDepth: () => 1, hasColors: () => false });
  return { ...streams, isatty: () => false };
}

export function createPerfHooks() {
  const classes = { PerformanceEntry, PerformanceMark, PerformanceMeasure, PerformanceObserver };
  return {
    performance,
    ...classes,
    constants: {},
    ...refusing("perf_hooks", "createHistogram monitorEventLoopDelay"),
  };
}
