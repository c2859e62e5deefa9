// Gets Pyodide's own files, from the browser's cache or by a checked download, and starts it.

import { importBytes, pinnedFile, pyodidePackages, readPins, vendorUrl } from "./vendor.js";

/** @import { HeadStart } from "./head-start.js" */

// Only the progress bar depends on this.
const PYODIDE_BYTES = 13_530_000;

/**
 * @typedef {NonNullable<Parameters<typeof import("pyodide").loadPyodide>[0]>} Options
 * @typedef {object} Engine
 * @property {typeof import("pyodide")} loader
 * @property {(settings: any) => Promise<any>} create Makes Emscripten's module.
 * @property {WebAssembly.Module} module
 * @property {Blob} stdlib
 * @property {string} lockFile
 */

/**
 * @param {(fraction: number) => void} onProgress
 * @param {HeadStart | Promise<HeadStart>} headStart
 * @returns {Promise<Engine>}
 */
export async function loadEngine(onProgress, headStart) {
  return (await cachedEngine().catch(() => undefined)) ?? downloadEngine(onProgress, await headStart);
}

/**
 * @param {Engine} engine
 * @param {Options} options
 */
export async function startEngine({ loader, create, module, stdlib, lockFile }, options) {
  // Pyodide takes no compiled module: it fetches one from `indexURL`. So it gets an empty file, and this function.
  const { instantiateStreaming } = WebAssembly;
  WebAssembly.instantiateStreaming = async (_, imports) => {
    WebAssembly.instantiateStreaming = instantiateStreaming;
    return { module, instance: await WebAssembly.instantiate(module, imports) };
  };
  const [empty, stdLibURL] = [new Blob(), stdlib].map((blob) => URL.createObjectURL(blob));
  try {
    return await loader.loadPyodide({
      createPyodideModule: create,
      indexURL: `${empty}#/`,
      stdLibURL,
      lockFileContents: lockFile,
      packageBaseUrl: await pyodidePackages(),
      ...options,
    });
  } finally {
    for (const url of [empty, stdLibURL]) URL.revokeObjectURL(url);
  }
}

/**
 * This site's own copy, if the browser already holds it. Loaded by its address, it needs no copying or
 * hashing, and the browser can reuse the machine code that it compiled on an earlier visit.
 * @returns {Promise<Engine>}
 */
async function cachedEngine() {
  const folder = vendorUrl((await readPins()).npm.pyodide, "");
  /** @param {string} name */
  const cached = async (name) => {
    const response = await fetch(folder + name, { cache: "only-if-cached", mode: "same-origin" });
    if (!response.ok) throw new Error(`${name} is not cached`);
    return response;
  };
  const lock = cached("pyodide-lock.json");
  // `import` cannot be told to stay off the network, so it waits for a sign that the files are there.
  const script = (/** @type {string} */ name) => lock.then(() => import(folder + name));
  const [loader, { default: create }, module, stdlib, lockFile] = await Promise.all([
    script("pyodide.mjs"),
    script("pyodide.asm.mjs"),
    WebAssembly.compileStreaming(cached("pyodide.asm.wasm")),
    cached("python_stdlib.zip").then((response) => response.blob()),
    lock.then((response) => response.text()),
  ]);
  return { loader, create, module, stdlib, lockFile };
}

/**
 * @param {(fraction: number) => void} onProgress
 * @param {HeadStart} headStart
 * @returns {Promise<Engine>}
 */
async function downloadEngine(onProgress, headStart) {
  const pin = (await readPins()).npm.pyodide;
  let received = 0;
  /** @param {number} count */
  const onBytes = (count) => {
    received += count;
    onProgress(Math.min(received / PYODIDE_BYTES, 1));
  };
  const file = (/** @type {string} */ name) => pinnedFile(pin, name, onBytes, headStart[name]);
  const [module, stdlib, { default: create }, loader, lock] = await Promise.all([
    file("pyodide.asm.wasm").then((bytes) => WebAssembly.compile(bytes)),
    file("python_stdlib.zip"),
    file("pyodide.asm.mjs").then(importBytes),
    file("pyodide.mjs").then(importBytes),
    file("pyodide-lock.json"),
  ]);
  return { loader, create, module, stdlib: new Blob([stdlib]), lockFile: new TextDecoder().decode(lock) };
}
