// On a first visit, begins Pyodide's two large downloads from the page.
//
// The worker could ask only after several round trips for its own scripts, and the line would be idle meanwhile.

import { readPins, vendorUrl } from "./vendor.js";

/** @typedef {Record<string, ReadableStream>} HeadStart The bodies of downloads that have begun, by file name. */

const LARGE = ["pyodide.asm.wasm", "python_stdlib.zip"];

/** @type {Promise<HeadStart>} */
let headStart = begin().catch(() => ({}));

/** Sends the worker its first message. After a restart, it holds nothing. @param {Worker} worker */
export function giveHeadStart(worker) {
  headStart.then((bodies) => worker.postMessage(bodies, Object.values(bodies)));
  headStart = Promise.resolve({});
}

async function begin() {
  const [{ npm }, hasVisited] = await Promise.all([readPins(), caches.has("tabloop")]);
  if (hasVisited) return {};
  // Throws in Safari, which cannot hand a stream to a worker.
  const trial = new ReadableStream();
  structuredClone(trial, { transfer: [trial] });
  const bodies = LARGE.map(async (file) => [file, (await fetch(vendorUrl(npm.pyodide, file))).body]);
  return Object.fromEntries(await Promise.all(bodies));
}
