// Copies of Python's memory, taken before any job's code has run, so that a process need not start from nothing.

import { c, engine } from "./engine.js";

/** @import { FileSystem } from "../files.js" */

export class Snapshot {
  #fs;
  #folder;

  /**
   * @param {FileSystem} fs
   * @param {string} name
   */
  constructor(fs, name) {
    this.#fs = fs;
    this.#folder = `/var/cache/python/${name}`;
  }

  /** Whether it exists, and the files that it was made from are as they were. */
  get isValid() {
    if (!["static", "heap", "sources"].every((name) => this.#fs.find(`${this.#folder}/${name}`)))
      return false;
    /** @type {[string, string][]} */
    const sources = JSON.parse(this.#fs.readText(`${this.#folder}/sources`));
    return sources.every(([path, stamp]) => this.#stamp(path) === stamp);
  }

  /** @param {string[]} sources The files that Python has loaded, and folders where it has looked for them. */
  save(sources) {
    const stamps = JSON.stringify(sources.map((path) => [path, this.#stamp(path)]));
    // The stack lies between the two parts, and is empty.
    this.#fs.mount(this.#folder, [
      ["static", engine.HEAPU8.subarray(0, c.emscripten_stack_get_end())],
      ["heap", engine.HEAPU8.subarray(c.emscripten_stack_get_base(), c.sbrk(0))],
      ["sources", new TextEncoder().encode(stamps)],
    ]);
  }

  /** Gives the two parts of the memory. The first call takes the time. */
  read() {
    return ["static", "heap"].map((name) => this.#fs.read(`${this.#folder}/${name}`));
  }

  /** No Python may be running. */
  restore() {
    const [statics, heap] = this.read();
    const heapStart = c.emscripten_stack_get_base();
    if (heapStart + heap.length > engine.HEAPU8.length) engine.growMemory(heapStart + heap.length);
    engine.HEAPU8.set(statics);
    engine.HEAPU8.set(heap, heapStart);
  }

  /** @param {string} path */
  #stamp(path) {
    const node = this.#fs.find(path);
    if (node?.kind !== "folder") return `${node?.inode} ${node?.mtime}`;
    return `${this.#fs.list(path).filter((name) => name !== "__pycache__")}`;
  }
}
