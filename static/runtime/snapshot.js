// A snapshot of Python's memory, as bytes. Pyodide calls its options for this private, but its version is pinned.
//
// Pyodide's own format holds all of the memory. Ours leaves out the stack and the unused end, which are over a
// third of it: four bytes for the length of Pyodide's part, that part up to the stack, and then the heap.

/** @param {import("pyodide").PyodideAPI} pyodide Started with `_makeSnapshot`. */
export function takeSnapshot(pyodide) {
  const engine = /** @type {any} */ (pyodide)._module;
  const whole = /** @type {Uint8Array<ArrayBuffer>} */ (pyodide.makeMemorySnapshot());
  const front = whole.subarray(0, whole.length - engine.HEAPU8.length + engine._emscripten_stack_get_end());
  const heap = engine.HEAPU8.slice(engine._emscripten_stack_get_base(), engine._sbrk(0));
  return new Blob([Uint32Array.of(front.length), front, heap]).arrayBuffer();
}

/**
 * Options with which Pyodide starts from a snapshot. The engine is set up while the bytes are being read.
 * @param {Promise<ArrayBuffer | undefined>} reading
 * @param {import("./engine.js").Engine["create"]} create
 * @returns {import("./engine.js").Options}
 */
export function fromSnapshot(reading, create) {
  return {
    // Pyodide would wait for real bytes before it did anything else. It gets them in `restoreSnapshot`.
    _loadSnapshot: new Uint8Array(),
    async createPyodideModule(settings) {
      const [engine, bytes] = await Promise.all([create(settings), reading]);
      if (!bytes) throw new Error("The snapshot is damaged.");
      const [length] = new Uint32Array(bytes, 0, 1);
      const [front, heap] = [new Uint8Array(bytes, 4, length), new Uint8Array(bytes, 4 + length)];
      const start = engine._emscripten_stack_get_base();
      if (start + heap.length > engine.HEAPU8.length) engine.growMemory(start + heap.length);
      engine.HEAPU8.set(heap, start);
      const { restoreSnapshot } = engine.API;
      engine.API.restoreSnapshot = () => restoreSnapshot(front);
      return engine;
    },
  };
}
