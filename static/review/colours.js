// Syntax colours for diffs. A worker finds them, so that a long file holds nothing up.

import { createWorker } from "../runtime/bridge.js";

/** @import { Tone } from "../explorer/highlight.js" */

/** @type {Worker | null | undefined} Null once it has failed: colours are a nicety. */
let worker;
/** @type {((tones: Tone[][]) => void)[]} The worker answers in order. */
const waiting = [];

/**
 * The colours of some lines of a text. None for a language that is not known.
 *
 * @param {string} path
 * @param {string} text
 * @param {number[]} indexes
 * @returns {Promise<Tone[][]>}
 */
export async function tonesOf(path, text, indexes) {
  if (worker === undefined) start();
  if (!worker) return [];
  worker.postMessage({ path, text, indexes });
  return new Promise((resolve) => waiting.push(resolve));
}

function start() {
  worker = createWorker(new URL("colours-worker.js", import.meta.url));
  worker.onmessage = ({ data }) => waiting.shift()?.(data);
  worker.onerror = (event) => {
    event.preventDefault();
    worker = null;
    for (const resolve of waiting.splice(0)) resolve([]);
  };
}
