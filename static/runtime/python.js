// Starts Pyodide with the tabloop package in it.

import { loadBytecode } from "./bytecode.js";
import { TabloopError } from "./errors.js";
import { importBytes, libraryFile, pyodidePackages, ROOT } from "./vendor.js";

// Only the progress bar depends on this.
const PYODIDE_BYTES = 13_530_000;

/** @param {(stage: "download" | "start", fraction: number) => void} onProgress */
export async function startPython(onProgress) {
  let received = 0;
  /** @param {string} name */
  const file = (name) =>
    libraryFile("pyodide", name, (count) => {
      received += count;
      onProgress("download", Math.min(received / PYODIDE_BYTES, 1));
    });

  const [wasm, stdlib, engine, loader, lock, sources, bytecode] = await Promise.all([
    file("pyodide.asm.wasm"),
    file("python_stdlib.zip"),
    file("pyodide.asm.mjs").then(importBytes),
    file("pyodide.mjs").then(importBytes),
    file("pyodide-lock.json"),
    fetchSources(),
    loadBytecode(),
  ]);
  onProgress("start", 1);

  const wasmUrl = URL.createObjectURL(new Blob([wasm], { type: "application/wasm" }));
  const stdLibURL = URL.createObjectURL(new Blob([stdlib]));
  const { loadPyodide } = /** @type {typeof import("pyodide")} */ (loader);
  const pyodide = await loadPyodide({
    // Pyodide adds the file's name to this. After the "#" it does no harm.
    indexURL: `${wasmUrl}#/`,
    stdLibURL,
    createPyodideModule: engine.default,
    lockFileContents: new TextDecoder().decode(lock),
    packageBaseUrl: await pyodidePackages(),
    async fsInit(fs, { sitePackages }) {
      for (const [path, text] of Object.entries(sources)) {
        fs.mkdirTree(`${sitePackages}/${path.slice(0, path.lastIndexOf("/"))}`);
        fs.writeFile(`${sitePackages}/${path}`, new TextEncoder().encode(text));
      }
      fs.writeFile(`${sitePackages}/sitecustomize.py`, sources["tabloop/hosts/browser/bytecode.py"]);
      if (bytecode) fs.writeFile("/lib/bytecode", new Uint8Array(bytecode), { canOwn: true });
    },
  });
  URL.revokeObjectURL(wasmUrl);
  URL.revokeObjectURL(stdLibURL);
  return pyodide;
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
