// The worker: starts Python, lends it the browser, and carries messages between it and the page.
// Loaded with "?snapshot", it only makes the snapshot that the next visit starts from.

import { setAlarm } from "./alarm.js";
import { Database } from "./database.js";
import "./engine.js"; // This and snapshot.js are python.js's. Named here, they arrive a round trip sooner.
import { messageOf } from "./errors.js";
import { Exchange } from "./exchange.js";
import { outlivePredecessor, requestLock } from "./locks.js";
import { downloadPart, makeSnapshot, startPython } from "./python.js";
import "./snapshot.js";
import { loadBytecode, saveBytecode } from "./start-cache.js";
import { downloadWheel, loadLibrary, localWheel, prefetchWheels, readPins } from "./vendor.js";

const SAVE_BYTECODE_EVERY_MS = 5000;

// Python's `js.tabloopHost`.
const tabloopHost = {
  ...{ Database, Exchange, requestLock, setAlarm, localWheel, downloadWheel, loadLibrary, loadBytecode },
  post,
  downloads: () => import("./downloads.js"),
};
Object.assign(globalThis, { tabloopHost });

if (import.meta.url.endsWith("?snapshot")) snapshotAndEnd();
else start().catch((error) => postMessage({ type: "failed", message: messageOf(error) }));

async function snapshotAndEnd() {
  try {
    await lendPins();
    await makeSnapshot();
  } catch (error) {
    console.warn("Python's snapshot was not made, so the next start is slower.", error);
  }
  close();
}

async function lendPins() {
  Object.assign(tabloopHost, { pins: JSON.stringify(await readPins()) });
}

async function start() {
  if (!isSecureContext) throw new Error("Open this page over https, or at localhost or 127.0.0.1.");
  const alone = outlivePredecessor();
  const headStart = new Promise((resolve) =>
    addEventListener("message", ({ data }) => resolve(data), { once: true }),
  );
  let shown = "";
  /** @type {import("./python.js").OnProgress} */
  const onProgress = (stage, fraction) => {
    const step = `${stage} ${fraction.toFixed(2)}`;
    if (step !== shown) postMessage({ type: "progress", stage, fraction });
    shown = step;
  };
  const [{ pyodide, isRestored }] = await Promise.all([
    startPython(onProgress, headStart),
    headStart, // Also where it is not needed, or Python would get it as a call.
    lendPins(),
    prefetchWheels(),
  ]);
  /** @type {any} */ (pyodide)._api.on_fatal = (/** @type {unknown} */ error) =>
    postMessage({ type: "crashed", message: messageOf(error) });

  const bridge = pyodide.pyimport("tabloop.worker.bridge");
  const failure = await bridge.prepare((/** @type {string} */ name) => downloadPart(pyodide, name));
  if (failure) throw new Error(failure);

  const bytecode = pyodide.pyimport("sitecustomize");
  const save = async () => {
    const unsaved = bytecode.unsaved();
    const bytes = unsaved?.toJs();
    unsaved?.destroy();
    if (bytes) await saveBytecode(bytes);
  };
  await Promise.all([save(), alone]);
  setInterval(save, SAVE_BYTECODE_EVERY_MS);
  // Read once: each read of an attribute makes a new proxy.
  const receive = bridge.receive.copy();
  addEventListener("message", ({ data }) => receive(data.json, data.marker, data.buffers));
  postMessage({ type: "ready", isRestored });
}

/**
 * @param {string} json
 * @param {string} marker
 * @param {Uint8Array<ArrayBuffer>[]} buffers
 */
function post(json, marker, buffers) {
  postMessage({ type: "packet", json, marker, buffers }, { transfer: buffers.map((bytes) => bytes.buffer) });
}
