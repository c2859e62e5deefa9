// Pyodide's WebAssembly, used as a plain build of CPython. Its bridge to JavaScript is never started: Python reaches
// the sandbox through system calls, as it reaches Linux.

/** Emscripten's `Module`: its file system, its helpers, and every C function with `_` in front. @type {any} */
export const engine = { noInitialRun: true, noFSInit: true, preRun: [], API: { config: {}, runtimeEnv: {} } };

/** The C functions, unwrapped, as `WebAssembly.promising` needs them. @type {any} */
export const c = {};

/**
 * @param {import("../files.js").FileSystem} fs
 * @param {{script: string, binary: string}} paths
 * @param {(stock: any) => object} replace Gives the imports that take the place of Emscripten's.
 */
export async function loadEngine(fs, { script, binary }, replace) {
  const compiling = WebAssembly.compile(/** @type {BufferSource} */ (fs.read(binary)));
  // To import a megabyte from a data: address takes several times as long.
  const body = fs
    .readText(script)
    .replaceAll("import.meta.url", '""')
    .replace(/export default (?=\w+;\s*$)/, "return ");
  const create = new Function(`"use strict";${body}\n//# sourceURL=${script}`)();
  await new Promise((resolve, reject) => {
    engine.instantiateWasm = (/** @type {any} */ imports, /** @type {Function} */ receive) => {
      const bridge = { Jsv_GetError_import: () => null, JsvError_Check: () => 0 };
      Object.assign(imports.env, bridge, replace({ ...imports.env }));
      const instantiate = async (/** @type {WebAssembly.Module} */ module) => {
        const instance = await WebAssembly.instantiate(module, imports);
        Object.setPrototypeOf(c, instance.exports);
        receive(instance, module);
      };
      compiling.then(instantiate).catch(reject);
    };
    create(engine).then(resolve, reject);
  });
}

/** @param {string} code Such as "ENOENT". @returns {number} */
export function errno(code) {
  return engine.ERRNO_CODES[code];
}

/** What a system call throws to fail with that code. @param {string} code */
export function systemError(code) {
  return new engine.FS.ErrnoError(errno(code));
}

/** Python's memory. It is another object after each growth, so do not keep it. */
export function memory() {
  return new DataView(engine.HEAPU8.buffer);
}

/** @param {number} address */
export function readInt(address) {
  return engine.HEAP32[address >>> 2];
}

/**
 * @param {number} address
 * @param {number} value
 */
export function writeInt(address, value) {
  engine.HEAP32[address >>> 2] = value;
}
