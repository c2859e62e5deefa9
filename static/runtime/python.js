// Starts Pyodide with the tabloop package in it: afresh, or from a snapshot of an earlier start.
//
// A snapshot is Python's memory just after tabloop's imports. A worker of its own makes it, which is never
// told a setting, so it holds no key.

import { loadEngine, startEngine } from "./engine.js";
import { TabloopError } from "./errors.js";
import { fromSnapshot, takeSnapshot } from "./snapshot.js";
import { find, loadBytecode, read, save } from "./start-cache.js";
import { digest, ROOT, readPins } from "./vendor.js";

/** @typedef {(stage: "download" | "start", fraction: number) => void} OnProgress */
/** @typedef {Record<string, string | {part: string}>} Sources By path, a text or the file that holds it. */

/** The files that are not downloaded yet, by path. @type {Map<string, {part: string, file: string}>} */
const postponed = new Map();

/**
 * @param {OnProgress} onProgress
 * @param {Promise<import("./head-start.js").HeadStart>} headStart
 */
export async function startPython(onProgress, headStart) {
  const fetching = fetchSources();
  const [engine, { sources }, bytecode, snapshot] = await Promise.all([
    loadEngine((fraction) => onProgress("download", fraction), headStart),
    fetching,
    loadBytecode(),
    find(
      "snapshot",
      fetching.then(({ version }) => version),
    ),
  ]);
  onProgress("start", 1);
  const fsInit = fileWriter(sources, bytecode);
  if (snapshot) {
    try {
      const pyodide = await startEngine(engine, { fsInit, ...fromSnapshot(read(snapshot), engine.create) });
      pyodide.pyimport("tabloop.worker.snapshot").resume();
      return { pyodide, isRestored: true };
    } catch (error) {
      console.warn("Python starts afresh, since its snapshot did not load.", error);
    }
  }
  return { pyodide: await startEngine(engine, { fsInit }), isRestored: false };
}

export async function makeSnapshot() {
  const [engine, { sources, version }, bytecode] = await Promise.all([
    loadEngine(() => {}, {}),
    fetchSources(),
    loadBytecode(),
  ]);
  // Pyodide wraps the globals to note which ones Python holds. A getter such as `navigator` refuses that wrapper.
  const jsglobals = new Proxy(globalThis, { get: (globals, name) => Reflect.get(globals, name) });
  const fsInit = fileWriter(sources, bytecode);
  const pyodide = await startEngine(engine, { fsInit, jsglobals, _makeSnapshot: true });
  pyodide.pyimport("tabloop.worker.snapshot");
  await save("snapshot", version, await takeSnapshot(pyodide));
}

/**
 * @param {Sources} sources
 * @param {ArrayBuffer | undefined} bytecode
 * @returns {import("./engine.js").Options["fsInit"]}
 */
function fileWriter(sources, bytecode) {
  return async (fs, { sitePackages }) => {
    const all = { ...sources, "sitecustomize.py": sources["tabloop/hosts/browser/bytecode.py"] };
    const folders = Object.keys(all).map((path) => path.slice(0, path.lastIndexOf("/") + 1));
    for (const folder of new Set(folders)) fs.mkdirTree(`${sitePackages}/${folder}`);
    const encoder = new TextEncoder();
    for (const [path, source] of Object.entries(all)) {
      const file = `${sitePackages}/${path}`;
      // A postponed file must exist, or its bytecode would be dropped as an earlier release's.
      fs.writeFile(file, encoder.encode(typeof source === "string" ? source : "raise ImportError"), {
        canOwn: true,
      });
      if (typeof source !== "string") postponed.set(path, { part: source.part, file });
    }
    if (bytecode) fs.writeFile("/lib/bytecode", new Uint8Array(bytecode), { canOwn: true });
  };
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
 * A built site has the texts in one file. A clone has only the names there.
 * `version` names all that a snapshot depends on, with the browser, whose features Pyodide notes at its start.
 * @returns {Promise<{sources: Sources, version: string}>}
 */
async function fetchSources() {
  const bundle = await (await fetchCurrent("py/sources.json")).arrayBuffer();
  const sources = JSON.parse(new TextDecoder().decode(bundle));
  const fill = async (/** @type {string} */ path) =>
    (sources[path] = await (await fetchCurrent(`py/${path}`)).text());
  const filled = await Promise.all(
    Object.keys(sources)
      .filter((path) => sources[path] === null)
      .map(fill),
  );
  const all = JSON.stringify([await digest(bundle), filled, await readPins(), navigator.userAgent]);
  return { sources, version: await digest(new TextEncoder().encode(all)) };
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
