// What the worker downloads for the sandbox. The bytes stay in Blobs, and nothing here runs them.

import { digest, keep, ROOT } from "./vendor.js";

export { importBytes, pinnedFile } from "./vendor.js";

const STALL_MILLISECONDS = 60_000;

export async function sandboxPins() {
  return (await get(new URL("static/sandbox/pins.json", ROOT).href, { cache: "no-cache" })).text();
}

/**
 * A registry's page about a package.
 * @param {string} url
 * @param {string} accept
 */
export function index(url, accept) {
  return get(url, { headers: { accept } });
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
  const kept = await caches
    .match(key)
    .then((response) => response?.blob())
    .catch(() => undefined);
  if (kept && (await matches(kept))) return kept;
  const blob = await get(url, { cache: "no-store" });
  if (!(await matches(blob))) throw new Error("it does not have the expected hash");
  await keep(key, new Response(blob));
  return blob;
}

/**
 * @param {string} url
 * @param {RequestInit} options
 */
async function get(url, options) {
  const stalled = new AbortController();
  const wait = () => setTimeout(() => stalled.abort(new Error("the download stalled")), STALL_MILLISECONDS);
  let timer = wait();
  try {
    const response = await fetch(url, { ...options, referrerPolicy: "no-referrer", signal: stalled.signal });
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
