// Starts Pyodide with the tabloop package in it.

import { loadBytecode } from "./bytecode.js";
import { TabloopError } from "./errors.js";
import { importBytes, libraryFile, pyodidePackages, pyodideVersion, ROOT } from "./vendor.js";

// Only the progress bar depends on this.
const PYODIDE_BYTES = 13_530_000;

/** @typedef {(stage: "download" | "start", fraction: number) => void} OnProgress */
/** @typedef {[typeof import("pyodide"), Parameters<typeof import("pyodide").loadPyodide>[0]]} Engine */

/** @param {OnProgress} onProgress */
export async function startPython(onProgress) {
  const files = Promise.all([fetchSources(), loadBytecode()]);
  // The engine compiles while they arrive. Pyodide would wait for ever on a failure, so it is raised here.
  const [pyodide] = await Promise.all([startEngine(files, onProgress), files]);
  return pyodide;
}

/**
 * @param {Promise<[Record<string, string>, ArrayBuffer | undefined]>} files
 * @param {OnProgress} onProgress
 */
async function startEngine(files, onProgress) {
  const [{ loadPyodide }, location] = (await cachedEngine()) ?? (await downloadEngine(onProgress));
  onProgress("start", 1);

  const pyodide = await loadPyodide({
    ...location,
    packageBaseUrl: await pyodidePackages(),
    async fsInit(fs, { sitePackages }) {
      const [sources, bytecode] = await files;
      for (const [path, text] of Object.entries(sources)) {
        fs.mkdirTree(`${sitePackages}/${path.slice(0, path.lastIndexOf("/"))}`);
        fs.writeFile(`${sitePackages}/${path}`, new TextEncoder().encode(text));
      }
      fs.writeFile(`${sitePackages}/sitecustomize.py`, sources["tabloop/hosts/browser/bytecode.py"]);
      if (bytecode) fs.writeFile("/lib/bytecode", new Uint8Array(bytecode), { canOwn: true });
    },
  });
  for (const url of [location?.indexURL, location?.stdLibURL]) URL.revokeObjectURL(url?.split("#")[0] ?? "");
  return pyodide;
}

/**
 * This site's own copy, if the browser already holds it. Loaded by its address, it needs no copying or
 * hashing, and the browser can reuse the machine code that it compiled on an earlier visit.
 * @returns {Promise<Engine | undefined>}
 */
async function cachedEngine() {
  const indexURL = new URL(`vendor/npm/pyodide@${await pyodideVersion()}/`, ROOT).href;
  try {
    const wasm = await fetch(`${indexURL}pyodide.asm.wasm`, { cache: "only-if-cached", mode: "same-origin" });
    wasm.body?.cancel();
    if (!wasm.ok || wasm.headers.get("Content-Type") !== "application/wasm") return undefined;
    return [await import(`${indexURL}pyodide.mjs`), { indexURL }];
  } catch {
    return undefined;
  }
}

/**
 * @param {OnProgress} onProgress
 * @returns {Promise<Engine>}
 */
async function downloadEngine(onProgress) {
  let received = 0;
  /** @param {string} name */
  const file = (name) =>
    libraryFile("pyodide", name, (count) => {
      received += count;
      onProgress("download", Math.min(received / PYODIDE_BYTES, 1));
    });
  const [wasm, stdlib, engine, loader, lock] = await Promise.all([
    file("pyodide.asm.wasm"),
    file("python_stdlib.zip"),
    file("pyodide.asm.mjs").then(importBytes),
    file("pyodide.mjs").then(importBytes),
    file("pyodide-lock.json"),
  ]);
  const location = {
    // Pyodide adds the file's name to this. After the "#" it does no harm.
    indexURL: `${URL.createObjectURL(new Blob([wasm], { type: "application/wasm" }))}#/`,
    stdLibURL: URL.createObjectURL(new Blob([stdlib])),
    createPyodideModule: engine.default,
    lockFileContents: new TextDecoder().decode(lock),
  };
  return [loader, location];
}

/** A built site has every text in one file. A clone has only the names there.
 * @returns {Promise<Record<string, string>>}
 */
async function fetchSources() {
  const sources = await (await fetchCurrent("py/sources.json")).json();
  const fill = async (/** @type {string} */ path) => {
    sources[path] ??= await (await fetchCurrent(`py/${path}`)).text();
  };
  await Promise.all(Object.keys(sources).map(fill));
  return sources;
}

/** @param {string} path */
async function fetchCurrent(path) {
  const url = new URL(path, ROOT);
  const response = await fetch(url, { cache: "no-cache" }).catch(() => undefined);
  if (response?.ok) return response;
  throw new TabloopError(
    `Could not load ${url}. Check the network, and that the site is whole: \`tabloop site\` writes one.`,
    "unreachable",
  );
}
