// Starts Pyodide with the tabloop package in it.

import { loadBytecode } from "./bytecode.js";
import { TabloopError } from "./errors.js";
import { importBytes, libraryFile, pyodidePackages, pyodideVersion, ROOT } from "./vendor.js";

// Only the progress bar depends on this.
const PYODIDE_BYTES = 13_530_000;

/** @typedef {(stage: "download" | "start", fraction: number) => void} OnProgress */
/** @typedef {[typeof import("pyodide"), Parameters<typeof import("pyodide").loadPyodide>[0]]} Engine */

/** @typedef {Record<string, string | {part: string}>} Sources By path, a text or the file that holds it. */

/** The files that are still empty, by path. @type {Map<string, {part: string, file: string}>} */
const postponed = new Map();

/** @param {OnProgress} onProgress */
export async function startPython(onProgress) {
  const files = Promise.all([fetchSources(), loadBytecode()]);
  // The engine compiles while they arrive. Pyodide would wait for ever on a failure, so it is raised here.
  const [pyodide] = await Promise.all([startEngine(files, onProgress), files]);
  return pyodide;
}

/**
 * @param {Promise<[Sources, ArrayBuffer | undefined]>} files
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
      sources["sitecustomize.py"] = sources["tabloop/hosts/browser/bytecode.py"];
      for (const [path, source] of Object.entries(sources)) {
        const file = `${sitePackages}/${path}`;
        fs.mkdirTree(file.slice(0, file.lastIndexOf("/")));
        // A postponed file must exist, or its bytecode would be dropped as an earlier release's.
        fs.writeFile(file, new TextEncoder().encode(typeof source === "string" ? source : ""));
        if (typeof source !== "string") postponed.set(path, { part: source.part, file });
      }
      if (bytecode) fs.writeFile("/lib/bytecode", new Uint8Array(bytecode), { canOwn: true });
    },
  });
  for (const url of [location?.indexURL, location?.stdLibURL]) URL.revokeObjectURL(url?.split("#")[0] ?? "");
  return pyodide;
}

/**
 * Fills in the part that holds a module, if it was postponed. It blocks, since Python's `import` cannot wait.
 * @param {import("pyodide").PyodideAPI} pyodide
 * @param {string} module
 * @returns {string} Why it failed, or "".
 */
export function downloadPart(pyodide, module) {
  const stem = module.replaceAll(".", "/");
  const wanted = postponed.get(`${stem}.py`) ?? postponed.get(`${stem}/__init__.py`);
  if (!wanted) return "";
  const url = new URL(wanted.part, ROOT);
  let texts;
  try {
    const request = new XMLHttpRequest();
    request.open("GET", url, false);
    request.send();
    if (request.status === 200) texts = JSON.parse(request.responseText);
  } catch {
    // Reported below, as a refusal is.
  }
  if (!texts) return `Could not load ${url}. Check the network. If the site was updated, reload it.`;
  for (const [path, { part, file }] of postponed) {
    if (part !== wanted.part) continue;
    pyodide.FS.writeFile(file, new TextEncoder().encode(texts[path]));
    postponed.delete(path);
  }
  return "";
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

/** A built site has the texts in one file. A clone has only the names there.
 * @returns {Promise<Sources>}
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
