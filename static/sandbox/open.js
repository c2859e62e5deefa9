// The page's part in the sandbox: only a document can make a frame.

import { loadBytecode } from "../runtime/bytecode.js";
import { messageOf } from "../runtime/errors.js";
import { libraryFile } from "../runtime/vendor.js";

/** @type {ReturnType<typeof loadParts> | undefined} */
let parts;

/**
 * Make a frame, and send Python the port to its worker, or else why there is none.
 * @param {MessagePort} control Python's. Any message on it removes the frame, which ends whatever runs there.
 * @param {AbortSignal} pythonEnded
 */
export async function openSandbox(control, pythonEnded) {
  const frame = document.createElement("iframe");
  const closed = new AbortController();
  const close = () => {
    closed.abort();
    frame.remove();
    control.close();
  };
  control.onmessage = close;
  pythonEnded.addEventListener("abort", close, { signal: closed.signal });
  try {
    parts ??= loadParts();
    const message = await parts;
    if (closed.signal.aborted || pythonEnded.aborted) return;
    // Without allow-same-origin the frame has an origin of its own, and so none of our storage.
    frame.sandbox.add("allow-scripts");
    frame.style.display = "none";
    frame.src = new URL("frame.html", import.meta.url).href;
    await new Promise((resolve) => {
      frame.onload = resolve;
      document.documentElement.append(frame);
    });
    const [job, trouble] = [new MessageChannel(), new MessageChannel()];
    trouble.port1.onmessage = ({ data }) => control.postMessage(`${data}`);
    frame.contentWindow?.postMessage(message, "*", [job.port2, trouble.port2]);
    control.postMessage(null, [job.port1]);
  } catch (error) {
    parts = undefined;
    control.postMessage(messageOf(error));
  }
}

/** The frame can fetch nothing, so it is handed everything. */
async function loadParts() {
  const file = (/** @type {string} */ name) => libraryFile("pyodide", name);
  const text = async (/** @type {string} */ name) => new TextDecoder().decode(await file(name));
  const [response, loader, engine, lock, wasm, stdlib, bytecode] = await Promise.all([
    fetch(new URL("worker.js", import.meta.url), { cache: "no-cache" }),
    text("pyodide.mjs"),
    text("pyodide.asm.mjs"),
    text("pyodide-lock.json"),
    file("pyodide.asm.wasm"),
    file("python_stdlib.zip"),
    loadBytecode(),
  ]);
  if (!response.ok) throw new Error(`${response.url} is missing`);
  return { source: await response.text(), runtime: { loader, engine, lock, wasm, stdlib, bytecode } };
}
