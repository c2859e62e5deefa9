// The page's side of the worker: calls into Python, and Python's calls back. Importing it starts Python.

import { messageOf, TabloopError } from "./errors.js";
import { giveHeadStart } from "./head-start.js";
import { pack, unpack } from "./packets.js";
import { allSettings, isRemembered, readSetting, settings, writeSetting } from "./settings.js";

/**
 * @typedef {object} CallOptions
 * @property {(event: any) => void} [onEvent] Gets what the operation emits.
 * @property {Record<string, (...args: any[]) => unknown>} [callbacks] What it may reach with `call_page`.
 * @property {AbortSignal} [signal] Cancels its task. The call then rejects with kind "cancelled".
 * @property {number} [scope] Runs it inside another operation's `shared_scope()`.
 *
 * @typedef {object} Status
 * @property {"download" | "start" | "ready" | "failed"} stage
 * @property {number} fraction How much of Pyodide has arrived, from 0 to 1.
 * @property {string} [message] Why it failed.
 */

/** Work for the next visit begins this long after the start, so that a first goal has the device to itself. */
export const QUIET_MS = 5000;

const WORKER = new URL("worker.js", import.meta.url);
const WORKER_NAME = `tabloop worker ${Math.random()}`;

/** Fires "progress" (detail: a Status) while Python loads, and "restart" (detail: {message}). */
export const progress = new EventTarget();

/** The latest "progress", for those who come late. @type {Status} */
export let status = { stage: "download", fraction: 0 };

/** @type {Map<number, CallOptions & {resolve(value: any): void, reject(error: Error): void}>} */
const pending = new Map();
let lastId = 0;
let session = openSession();

/** Resolves when Python is first up, and rejects if that first try fails. Calls need not wait for it. */
export const ready = session.ready;

/** Resolves when Python is first up, however many tries that takes. @type {Promise<void>} */
export const started = new Promise((resolve) =>
  progress.addEventListener("progress", () => status.stage === "ready" && resolve()),
);

settings.addEventListener("change", sendSettings);

/**
 * Run an operation: "runs.stop" is `stop` in py/tabloop/worker/runs.py. exposed.py there lists them all.
 * @param {string} operation
 * @param {Record<string, unknown>} [params]
 * @param {CallOptions} [options]
 * @returns {Promise<any>}
 */
export async function call(operation, params = {}, options = {}) {
  if (status.stage === "failed") session = openSession();
  const id = ++lastId;
  const cancel = () => send({ type: "cancel", id });
  // Settings can also be written straight into localStorage, which tells no listener in this tab.
  sendSettings();
  send({ type: "call", id, operation, params, scope: options.scope });
  if (options.signal?.aborted) cancel();
  options.signal?.addEventListener("abort", cancel);
  try {
    return await new Promise((resolve, reject) => pending.set(id, { ...options, resolve, reject }));
  } finally {
    pending.delete(id);
    options.signal?.removeEventListener("abort", cancel);
  }
}

/** End Python, whatever it is doing, and start it afresh. Calls in flight reject with kind "restarted". */
export function restart(cause = "Python was restarted.") {
  const message = `${cause} What was stored is safe, and a run can be resumed.`;
  session.end(new TabloopError(message, "restarted"));
  const wasReady = status.stage === "ready";
  const previous = session;
  session = openSession();
  if (!wasReady) previous.handOver(session.ready);
  progress.dispatchEvent(new CustomEvent("restart", { detail: { message } }));
  return session.ready;
}

function openSession() {
  const worker = createWorker(WORKER, WORKER_NAME);
  giveHeadStart(worker);
  const lifetime = new AbortController();
  const { signal } = lifetime;
  /** @type {PromiseWithResolvers<void>} */
  const { promise: ready, resolve, reject } = Promise.withResolvers();
  // A failure is also told to "progress" listeners and to each call, so nobody has to wait on this.
  ready.catch(() => {});

  /** @param {TabloopError} error */
  function end(error) {
    worker.terminate();
    lifetime.abort();
    for (const waiting of pending.values()) waiting.reject(error);
    pending.clear();
  }

  /** @param {string} cause */
  function fail(cause) {
    const error = new TabloopError(`Python could not start. ${cause}`, "start");
    end(error);
    reject(error);
    report({ stage: "failed", fraction: 0, message: error.message });
  }

  /** @param {MessageEvent} event */
  function onMessage({ data, ports }) {
    if (data.type === "packet") receive(unpack(data), signal);
    else if (data.type === "progress") report({ stage: data.stage, fraction: data.fraction });
    else if (data.type === "ready") {
      report({ stage: "ready", fraction: 1 });
      resolve();
      if (!data.isRestored) setTimeout(createWorker, QUIET_MS, new URL("?snapshot", WORKER));
    } else if (data.type === "sandbox") {
      import("../sandbox/open.js").then(({ openSandbox }) => openSandbox(ports[0], signal));
    } else if (data.type === "preview") {
      import("../preview/capture.js").then(({ serveCapture }) => serveCapture(ports[0], signal));
    } else if (data.type === "crashed" && status.stage === "ready") {
      restart(`Python crashed (${data.message}) and was restarted.`);
    } else if (data.type === "crashed" || data.type === "failed") fail(data.message);
  }

  /** @param {ErrorEvent} event */
  function onError(event) {
    // Later, an uncaught error is a page author's own, and Python goes on.
    if (status.stage !== "ready") fail(event.message ?? "Its scripts did not load. Check the network.");
  }

  worker.addEventListener("message", onMessage, { signal });
  worker.addEventListener("error", onError, { signal });
  report({ stage: "download", fraction: 0 });
  return { worker, ready, end, handOver: resolve, settings: "" };
}

/**
 * @param {URL} script
 * @param {string} [name]
 */
export function createWorker(script, name) {
  if (script.origin === location.origin) return new Worker(script, { type: "module", name });
  // A worker must come from the page's origin, though it may import from another.
  const stub = new Blob([`import ${JSON.stringify(script)};`], { type: "text/javascript" });
  return new Worker(URL.createObjectURL(stub), { type: "module", name });
}

/** @param {Status} next */
function report(next) {
  status = next;
  progress.dispatchEvent(new CustomEvent("progress", { detail: next }));
}

/** @param {object} message */
function send(message) {
  const { worker, ready } = session;
  const packet = pack(message);
  const transfer = packet.buffers.map((bytes) => bytes.buffer);
  // A worker that is still loading would miss it. If it never starts, the call is told elsewhere.
  ready.then(() => worker.postMessage(packet, transfer)).catch(() => {});
}

function sendSettings() {
  const values = allSettings();
  const text = JSON.stringify(values);
  if (text !== session.settings) send({ type: "settings", values });
  session.settings = text;
}

/**
 * @param {any} message
 * @param {AbortSignal} ended
 */
async function receive({ type, id, value, ...rest }, ended) {
  const waiting = pending.get(id);
  if (type === "event") waiting?.onEvent?.(value);
  else if (type === "result") waiting?.resolve(value);
  else if (type === "error") waiting?.reject(new TabloopError(rest.message, rest.kind, rest.details));
  else if (type === "setting") {
    // Python has renewed a token. It is kept as the old one was, unless that has been forgotten since.
    if (readSetting(rest.key)) writeSetting(rest.key, value, isRemembered(rest.key));
  } else if (type === "question") {
    const answer = { type: "answer", id: rest.question };
    try {
      const callback = waiting?.callbacks?.[rest.name];
      if (!callback) throw new Error(`The page offers no "${rest.name}" here.`);
      const result = await callback(...value);
      if (!ended.aborted) send({ ...answer, value: result });
    } catch (error) {
      if (!ended.aborted) send({ ...answer, error: messageOf(error) });
    }
  }
}
