// The `worker_threads` module. A thread is a process here: it gets copies of messages, and shares no memory.

import { refusing, unavailable } from "../errors.js";
import { pathText } from "./fs-core.js";

/** @import { Callback, Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const { BroadcastChannel, MessageChannel, MessagePort } = globalThis;
const SHARE_ENV = Symbol("nodejs.worker_threads.SHARE_ENV");

/** @param {NodeRuntime} node */
export function createWorkerThreads(node) {
  const { parent, process, loop } = node;
  let lastId = parent?.thread?.threadId ?? 0;
  adaptPorts(node);

  class Worker extends node.builtin("events") {
    threadId = ++lastId;
    #child;

    /**
     * @param {string | URL} script
     * @param {Record<string, any>} [options]
     */
    constructor(
      script,
      { workerData, env, argv = [], execArgv = process.execArgv, transferList, ...options } = {},
    ) {
      super();
      refuseSharing([workerData, ...Object.values(workerData ?? {}), ...(transferList ?? [])]);
      const source = options.eval
        ? script
        : `${script}`.startsWith("data:") && `import(${JSON.stringify(script)})`;
      const stdio = ["stdin", "stdout", "stderr"].map((name, fd) =>
        options[name] ? "pipe" : fd === 0 ? "ignore" : "inherit",
      );
      this.#child = node
        .builtin("child_process")
        .spawn("node", [...execArgv, ...(source ? ["-e", source, "--"] : [pathText(script)]), ...argv], {
          env: env === SHARE_ENV ? undefined : env,
          stdio: [...stdio, "ipc"],
          thread: { workerData, threadId: this.threadId },
        });
      [this.stdin, this.stdout, this.stderr] = this.#child.stdio;
      this.#child.on("spawn", () => this.emit("online"));
      this.#child.on("close", (/** @type {number | null} */ status) => this.emit("exit", status ?? 1));
      for (const event of ["message", "error"])
        this.#child.on(event, (/** @type {unknown} */ value) => this.emit(event, value));
    }

    /** @type {(message: any, transferred?: unknown[]) => void} */
    postMessage(message, transferred = []) {
      refuseSharing([message, ...Array.from(transferred)]);
      this.#child.send(message);
    }

    terminate() {
      this.ref();
      return new Promise((resolve) => (this.#child.kill() ? this.once("exit", resolve) : resolve(undefined)));
    }

    ref() {
      this.#child.ref();
    }

    unref() {
      this.#child.unref();
    }
  }

  /** @type {Functions} */
  const portMethods = {
    postMessage: (message) => parent?.send("message", message),
    addEventListener: (event, listener) =>
      parent?.port.on(event, (/** @type {unknown} */ data) => listener({ data })),
    close: () => parent?.close(),
    ref: () => parent && loop.ref(parent),
    unref: () => parent && loop.unref(parent),
    start() {},
  };
  const data = new Map();
  return {
    isMainThread: !parent?.thread,
    threadId: parent?.thread?.threadId ?? 0,
    workerData: parent?.thread?.workerData ?? null,
    parentPort: parent?.thread ? Object.assign(parent.port, portMethods) : null,
    resourceLimits: {},
    getEnvironmentData: data.get.bind(data),
    setEnvironmentData: data.set.bind(data),
    markAsUncloneable() {},
    markAsUntransferable() {},
    ...refusing("worker_threads", "receiveMessageOnPort moveMessagePortToContext"),
    ...{ Worker, BroadcastChannel, MessageChannel, MessagePort, SHARE_ENV },
  };
}

/** @param {any[]} values */
function refuseSharing(values) {
  const isShared = (/** @type {any} */ value) =>
    (value?.buffer ?? value)?.[Symbol.toStringTag] === "SharedArrayBuffer";
  if (values.some((value) => value instanceof MessagePort || isShared(value)))
    throw unavailable("Sharing memory or a port with a worker thread");
}

/** Gives the browser's message ports the methods of Node's. @param {NodeRuntime} node */
function adaptPorts({ loop }) {
  /** @type {(once: boolean) => Callback} */
  const listen = (once) =>
    function (event, listener) {
      this.addEventListener(
        event,
        (/** @type {MessageEvent} */ { data }) => loop.call(() => listener(data)),
        { once },
      );
      this.start();
      return this;
    };
  Object.assign(MessagePort.prototype, { on: listen(false), once: listen(true), ref() {}, unref() {} });
}
