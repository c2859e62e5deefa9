// Lays out Python's files at its first use in a sandbox. /usr/local is a virtual environment over /usr, so what pip
// installs there comes before what is pinned, and replaces none of it.

import { concat } from "../output.js";
import { translateErrors } from "./errors.js";
import { guardStacks } from "./stack.js";
import { Binary } from "./wasm.js";

/** @import { FileSystem } from "../files.js" */
/** @import { Process } from "../process.js" */

export const EXECUTABLE = "/usr/local/bin/python";
export const ENGINE = {
  script: "/usr/lib/node_modules/pyodide/pyodide.asm.mjs",
  binary: "/usr/lib/python.wasm",
};
export const LIBRARY = "/usr/lib/python3.14";
export const SITE_PACKAGES = ["/usr/local/lib/python3.14/site-packages", `${LIBRARY}/site-packages`];

const RUNTIME = "/usr/lib/tabloop/python/runtime";
const ABSENT = ["curses", "dbm", "ensurepip", "tkinter", "turtle"];
const BUILD_FACTS = "_sysconfigdata__emscripten_wasm32-emscripten.py";

/** @typedef {[path: string, bytes: Uint8Array]} FileEntry */

/** @param {Process} process */
export async function install(process) {
  const { fs } = process;
  const [{ unzipSync }, pyodide, pytest, tzdata] = await Promise.all([
    process.importLibrary("fflate"),
    ...["pyodide", "pytest", "tzdata"].map((name) => process.library(name)),
  ]);
  /** @type {(path: string) => FileEntry[]} */
  const unzip = (path) => Object.entries(unzipSync(fs.read(path))).filter(([name]) => !name.endsWith("/"));
  const unzipAll = (/** @type {string} */ folder) =>
    fs.list(folder).flatMap((name) => unzip(`${folder}/${name}`));

  const standard = unzip(`${pyodide}/python_stdlib.zip`).filter(([path]) => !/^_?pyodide\//.test(path));
  const runtime = filesIn(fs, RUNTIME);
  const library = new Map([
    ...standard,
    ...runtime,
    ...moved(runtime, "_sandbox/stdlib/", ""),
    // The name follows sys.platform.
    ...moved(standard, BUILD_FACTS, BUILD_FACTS.replace("emscripten", "linux")),
    ...moved(unzipAll(pytest), "", "site-packages/"),
  ]);
  for (const name of ABSENT) library.set(`${name}.py`, fs.read(`${RUNTIME}/_sandbox/absent.py`));
  for (const [path, amendment] of moved(runtime, "_sandbox/amendments/", "")) {
    const original = library.get(path);
    if (original) library.set(path, concat([original, amendment]));
  }
  fs.mount(LIBRARY, [...library]);
  const zones = moved(unzipAll(tzdata), "tzdata/zoneinfo/", "");
  fs.mount(
    "/usr/share/zoneinfo",
    zones.filter(([path]) => !path.endsWith(".py")),
  );
  for (const folder of [`${LIBRARY}/lib-dynload`, SITE_PACKAGES[0], "/etc"]) fs.mkdir(folder, true);
  if (!fs.find("/etc/localtime", false)) fs.symlink("/usr/share/zoneinfo/Etc/UTC", "/etc/localtime");
  fs.put("/usr/local/pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = true\n");
  const binary = new Binary(fs.read(`${pyodide}/pyodide.asm.wasm`));
  guardStacks(binary);
  translateErrors(binary);
  fs.put(ENGINE.binary, binary.toBytes());
  fs.put(EXECUTABLE, "", 0o755);
  await process.sync();
}

/**
 * The files whose paths start with `from`, with `to` in its place.
 * @param {FileEntry[]} files
 * @param {string} from
 * @param {string} to
 * @returns {FileEntry[]}
 */
function moved(files, from, to) {
  return files
    .filter(([path]) => path.startsWith(from))
    .map(([path, bytes]) => [to + path.slice(from.length), bytes]);
}

/**
 * @param {FileSystem} fs
 * @param {string} folder
 * @returns {FileEntry[]}
 */
function filesIn(fs, folder) {
  return fs.list(folder).flatMap((name) => {
    const path = `${folder}/${name}`;
    return fs.lookup(path).kind === "file"
      ? [[name, fs.read(path)]]
      : moved(filesIn(fs, path), "", `${name}/`);
  });
}
