// The page's part in the sandbox: only a document can make a frame.

import { messageOf } from "../runtime/errors.js";
import { loadSandboxed } from "../runtime/frames.js";

/** @type {ReturnType<typeof loadSources> | undefined} */
let sources;

/**
 * Make a frame, and send Python the port to its kernel, or else why there is none.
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
    sources ??= loadSources();
    const message = { sources: await sources, entry: "kernel.js" };
    if (closed.signal.aborted || pythonEnded.aborted) return;
    frame.style.display = "none";
    const loaded = loadSandboxed(frame, new URL("frame.html", import.meta.url), ["allow-scripts"]);
    document.documentElement.append(frame);
    await loaded;
    const [kernel, trouble] = [new MessageChannel(), new MessageChannel()];
    trouble.port1.onmessage = ({ data }) => control.postMessage(`${data}`);
    frame.contentWindow?.postMessage(message, "*", [kernel.port2, trouble.port2]);
    control.postMessage(null, [kernel.port1]);
  } catch (error) {
    sources = undefined;
    control.postMessage(messageOf(error));
  }
}

/** Our code for the frame, by path. The frame can fetch nothing, so it is handed all of it. */
async function loadSources() {
  const text = async (/** @type {string} */ name) => {
    const response = await fetch(new URL(name, import.meta.url), { cache: "no-cache" });
    if (!response.ok) throw new Error(`${response.url} is missing`);
    return response.text();
  };
  const listed = Object.entries(JSON.parse(await text("sources.json")));
  return Object.fromEntries(
    await Promise.all(listed.map(async ([name, given]) => [name, given ?? (await text(name))])),
  );
}
