// Pinned third-party files: from vendor/ where the site carries them, else from a CDN. Checked by hash.

import { TabloopError } from "./errors.js";

/** @import PINS from "./pins.json" with {type: "json"} */

/** @typedef {keyof typeof PINS.npm} Library */
/** @typedef {{package: string, version: string, files: Record<string, string>}} Pin */
/** @typedef {{file: string, sha256: string}} Wheel */
/** @typedef {(count: number) => void} OnBytes */

const CDN = "https://cdn.jsdelivr.net";

export const ROOT = new URL("../../", import.meta.url);

/** @type {Promise<typeof PINS> | undefined} */
let pins;

/** @type {Map<Library, Promise<any>>} */
const modules = new Map();

/** By file name. @type {Map<string, Promise<ArrayBuffer | undefined>>} */
const prefetched = new Map();

/** Fetched, because Firefox cannot import JSON in a worker. */
export function readPins() {
  pins ??= fetch(new URL("pins.json", import.meta.url), { cache: "no-cache" })
    .then((response) => response.json())
    .catch(() => {
      pins = undefined;
      throw new TabloopError("Could not load pins.json. Check the network and reload.", "unreachable");
    });
  return pins;
}

export async function pyodideVersion() {
  return (await readPins()).npm.pyodide.version;
}

/** Where Pyodide keeps its own builds of packages, for micropip. */
export async function pyodidePackages() {
  return `${CDN}/pyodide/v${await pyodideVersion()}/full/`;
}

/** A pinned npm package's ES module. @param {Library} name */
export function loadLibrary(name) {
  const loading =
    modules.get(name) ??
    readPins()
      .then(({ npm }) => pinnedFile(npm[name], npm[name].module))
      .then(importBytes);
  modules.set(name, loading);
  loading.catch(() => modules.delete(name));
  return loading;
}

/**
 * @param {Pin} pin
 * @param {string} file
 * @param {OnBytes} [onBytes]
 * @param {ReadableStream} [begun] The site's copy, if it has been asked for already.
 */
export async function pinnedFile(pin, file, onBytes, begun) {
  const sha256 = pin.files[file];
  const own = begun ? Promise.resolve(new Response(begun)) : fetch(vendorUrl(pin, file));
  const bytes =
    (await checked(own, [sha256], onBytes)) ??
    (await checked(fetch(`${CDN}/${npmPath(pin, file)}`), [sha256], onBytes));
  if (!bytes) throw unavailable(file, CDN);
  return bytes;
}

/**
 * Where a site keeps its own copy.
 * @param {Pin} pin
 * @param {string} file
 */
export function vendorUrl(pin, file) {
  return new URL(`vendor/${npmPath(pin, file)}`, ROOT);
}

/** Begins to get the wheels that every start needs, so that they are there when Python asks. */
export async function prefetchWheels() {
  const { wheels } = await readPins();
  for (const pin of Object.values(wheels)) if (pin.at_start) prefetched.set(pin.file, localWheel(pin));
}

/**
 * A wheel that the site carries or that an earlier visit downloaded.
 * @param {Wheel} pin
 * @returns {Promise<ArrayBuffer | undefined>}
 */
export async function localWheel({ file, sha256 }) {
  if (prefetched.has(file)) return prefetched.get(file);
  const url = wheelUrl(file);
  return (await checked(fetch(url), [sha256])) ?? checked(caches.match(url), [sha256]);
}

/**
 * @param {Wheel} pin
 * @param {string} url
 * @param {string} [otherBuild] The hash of another trusted build of the same version.
 */
export async function downloadWheel({ file, sha256 }, url, otherBuild) {
  const bytes = await checked(fetch(url), [sha256, otherBuild]);
  if (!bytes) throw unavailable(file, new URL(url).origin);
  await keep(wheelUrl(file), new Response(bytes));
  return bytes;
}

/** Cache a response, if there is room: whatever is kept here can be had again.
 * @param {URL} url
 * @param {Response} response
 */
export function keep(url, response) {
  return caches
    .open("tabloop")
    .then((cache) => cache.put(url, response))
    .catch(() => {});
}

/** `import()` takes no hash, so the bytes that were checked are the ones imported.
 * @param {BufferSource} bytes
 */
export async function importBytes(bytes) {
  const url = URL.createObjectURL(new Blob([bytes], { type: "text/javascript" }));
  try {
    return await import(url);
  } finally {
    URL.revokeObjectURL(url);
  }
}

/** @param {BufferSource} bytes */
export async function digest(bytes, algorithm = "SHA-256") {
  const hash = new Uint8Array(await crypto.subtle.digest(algorithm, bytes));
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * The body, unless it cannot be had or has none of these hashes.
 * @param {Promise<Response | undefined>} request
 * @param {(string | undefined)[]} hashes
 * @param {OnBytes} [onBytes]
 */
async function checked(request, hashes, onBytes) {
  try {
    const response = await request;
    if (!response?.ok) return undefined;
    const bytes = await (onBytes ? counted(response, onBytes) : response).arrayBuffer();
    return hashes.includes(await digest(bytes)) ? bytes : undefined;
  } catch {
    return undefined;
  }
}

/**
 * @param {Response} response
 * @param {OnBytes} onBytes
 */
function counted(response, onBytes) {
  const counter = new TransformStream({
    transform(chunk, output) {
      onBytes(chunk.length);
      output.enqueue(chunk);
    },
  });
  return new Response(response.body?.pipeThrough(counter));
}

/**
 * @param {Pin} pin
 * @param {string} file
 */
function npmPath(pin, file) {
  return `npm/${pin.package}@${pin.version}/${file}`;
}

/** @param {string} file */
function wheelUrl(file) {
  return new URL(`vendor/wheels/${file}`, ROOT);
}

/**
 * @param {string} file
 * @param {string} origin
 */
function unavailable(file, origin) {
  return new TabloopError(
    `Could not load ${file}: neither this site nor ${origin} gave the pinned version. ` +
      "Check the network and reload. A site written by `tabloop site` needs no other host.",
    "unreachable",
  );
}
