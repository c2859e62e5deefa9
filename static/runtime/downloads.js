// What the worker downloads for the sandbox. The bytes stay in Blobs, and nothing here runs them.

import { digest, keep, ROOT } from "./vendor.js";

export { importBytes, pinnedFile } from "./vendor.js";

const STALL_MILLISECONDS = 60_000;
/** How long a registry may stay silent before a kept page stands in for its own. */
const SILENT_MILLISECONDS = 8_000;
const LONG_FOLDER = /\/[\w=-]{20,}\/./;

/** The origins that have left a request unanswered for that long, until one ends. @type {Set<string>} */
const silent = new Set();

export async function sandboxPins() {
  return (await get(new URL("static/sandbox/pins.json", ROOT).href, { cache: "no-cache" })).text();
}

/**
 * A registry's page about a package. While the registry is out of reach, it is the last one that was read.
 * @param {string} url
 * @param {string} accept
 */
export async function index(url, accept) {
  // A mirror's pages repeat its address, so they are not kept where that may hold a token.
  if (LONG_FOLDER.test(url)) return get(url, { headers: { accept } });
  const key = new URL(`packages/page-${encodeURIComponent(url)}`, ROOT);
  const kept = await keptBlob(key);
  const { origin } = new URL(url, ROOT);
  return new Promise((resolve, reject) => {
    const standIn = () => {
      silent.add(origin);
      resolve(kept);
    };
    const timer = kept && setTimeout(standIn, silent.has(origin) ? 0 : SILENT_MILLISECONDS);
    const heard = () => {
      clearTimeout(timer);
      silent.delete(origin);
    };
    get(url, { headers: { accept } }, heard).then(
      (page) => keep(key, new Response(page)).then(() => resolve(page)),
      (error) => (kept && !error.status ? resolve(kept) : reject(error)),
    );
  });
}

/**
 * A package's file, which is kept for later runs.
 * @param {string} url
 * @param {string} algorithm As Web Crypto names it.
 * @param {string} expected Its hash, in hexadecimal.
 */
export async function download(url, algorithm, expected) {
  const key = new URL(`packages/${algorithm}-${expected}`, ROOT);
  const matches = async (/** @type {Blob} */ blob) =>
    (await digest(await blob.arrayBuffer(), algorithm)) === expected;
  const kept = await keptBlob(key);
  if (kept && (await matches(kept))) return kept;
  const blob = await get(url, { cache: "no-store" });
  if (!(await matches(blob))) throw new Error("it does not have the expected hash");
  await keep(key, new Response(blob));
  return blob;
}

/** @param {URL} key */
function keptBlob(key) {
  return caches
    .match(key)
    .then((response) => response?.blob())
    .catch(() => undefined);
}

/**
 * @param {string} url
 * @param {RequestInit} options
 * @param {() => void} [heard] Called when the answer begins, or the request fails.
 */
async function get(url, options, heard) {
  const stalled = new AbortController();
  const wait = () => setTimeout(() => stalled.abort(new Error("the download stalled")), STALL_MILLISECONDS);
  let timer = wait();
  try {
    const response = await fetch(url, {
      ...options,
      referrerPolicy: "no-referrer",
      signal: stalled.signal,
    }).finally(heard);
    const { ok, status } = response;
    if (!ok) throw Object.assign(new Error(`the server answered ${status}`), { status });
    const watch = new TransformStream({
      transform(chunk, output) {
        clearTimeout(timer);
        timer = wait();
        output.enqueue(chunk);
      },
    });
    return await new Response(response.body?.pipeThrough(watch), { headers: response.headers }).blob();
  } finally {
    clearTimeout(timer);
  }
}
