// Just enough of WebAssembly's binary format to write a small module and to change a large one.
// See https://webassembly.github.io/spec/core/binary.

import { concat } from "../output.js";

const [TYPES, IMPORTS, FUNCTIONS, EXPORTS, CODE] = [1, 2, 3, 7, 10];
export const [I32, FUNCTION_TYPE] = [0x7f, 0x60];
export const [IF, ELSE, END, CALL] = [0x04, 0x05, 0x0b, 0x10];
export const [LOCAL_GET, LOCAL_SET, GLOBAL_GET, GLOBAL_SET] = [0x20, 0x21, 0x23, 0x24];
export const [I32_LOAD, I32_LOAD8, I32_STORE] = [0x28, 0x2d, 0x36];
export const [I32_CONST, I32_LT_U, I32_ADD, I32_AND] = [0x41, 0x49, 0x6a, 0x71];
const decoder = new TextDecoder();
const HEADER = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];

/**
 * The module `f(...args) = a(...args) ? b() : c()`, all of integers. It imports from "_".
 * @param {number} count Of its arguments.
 */
export function choice(count) {
  const sized = (/** @type {number[]} */ ...bytes) => [bytes.length, ...bytes];
  const name = (/** @type {string} */ letter) => sized(letter.charCodeAt(0));
  const types = [2, FUNCTION_TYPE, ...sized(...Array(count).fill(I32)), 1, I32, FUNCTION_TYPE, 0, 1, I32];
  const imports = [3, ...["a", "b", "c"].flatMap((each, at) => [...name("_"), ...name(each), 0, at ? 1 : 0])];
  const body = [0, ...getArguments(count), CALL, 0, IF, I32, CALL, 1, ELSE, CALL, 2, END, END];
  return assemble([
    [TYPES, types],
    [IMPORTS, imports],
    [FUNCTIONS, [1, 0]],
    [EXPORTS, [1, ...name("f"), 0, 3]],
    [CODE, [1, ...sized(...body)]],
  ]);
}

/** A module whose functions can be wrapped. Functions go by their numbers, of which imports have the first. */
export class Binary {
  /** @type {Map<number, Uint8Array>} */
  #sections = new Map();
  #signatures;
  #types;
  #bodies;

  /** @param {Uint8Array} bytes It may import only functions and globals. */
  constructor(bytes) {
    const all = new ByteReader(bytes.subarray(HEADER.length));
    while (!all.isDone) {
      // Of custom sections, which share an id, Emscripten needs the first.
      const [id, content] = [all.number(), all.sized()];
      if (!this.#sections.has(id)) this.#sections.set(id, content);
    }
    /** @type {<T>(id: number, readItem: (reader: ByteReader) => T) => T[]} */
    const read = (id, readItem) => new ByteReader(this.#sections.get(id) ?? new Uint8Array(1)).list(readItem);
    this.#signatures = read(TYPES, (each) => {
      const [, parameters, results] = [each.number(), each.sized(), each.sized()];
      return { parameters, results };
    });
    this.#types = read(FUNCTIONS, (each) => each.number());
    this.#bodies = read(CODE, (each) => each.sized());
    /** The number of each exported function or global. */
    this.exported = Object.fromEntries(
      read(EXPORTS, (each) => [each.text(), [each.number(), each.number()][1]]),
    );
    /** The names of the imported functions. */
    this.imported = read(IMPORTS, (each) => {
      const [, name, isGlobal] = [each.text(), each.text(), each.number(), each.number()];
      if (isGlobal) each.number();
      return isGlobal ? [] : [name];
    }).flat();
  }

  /** @param {number} index */
  sizeOf(index) {
    return this.#bodies[index - this.imported.length].length;
  }

  /** @param {number} index */
  typeOf(index) {
    return this.#signatures[this.#types[index - this.imported.length]];
  }

  /** The functions whose bytes include a call of this one. A few may do so by chance. @param {number} index */
  callersOf(index) {
    const call = [CALL, ...number(index)];
    return this.#bodies.flatMap((body, at) => (includes(body, call) ? [this.imported.length + at] : []));
  }

  /**
   * Moves a function to the end, and puts another in its place.
   * @param {number} index
   * @param {(call: number[]) => number[]} write Gives the new code, from the code that calls the old function.
   */
  wrap(index, write) {
    const at = index - this.imported.length;
    const moved = this.imported.length + this.#bodies.length;
    this.#types.push(this.#types[at]);
    this.#bodies.push(this.#bodies[at]);
    const call = [...getArguments(this.typeOf(index).parameters.length), CALL, ...number(moved)];
    this.#bodies[at] = new Uint8Array([0, ...write(call), END]);
  }

  /**
   * @param {string} name
   * @param {number} index A function's.
   */
  addExport(name, index) {
    const old = this.#sections.get(EXPORTS) ?? new Uint8Array(1);
    const count = new ByteReader(old).number();
    const entry = [name.length, ...new TextEncoder().encode(name), 0, ...number(index)];
    this.#sections.set(EXPORTS, join([number(count + 1), old.subarray(number(count).length), entry]));
  }

  toBytes() {
    const count = number(this.#bodies.length);
    this.#sections.set(FUNCTIONS, join([count, this.#types.flatMap(number)]));
    this.#sections.set(CODE, join([count, ...this.#bodies.flatMap((body) => [number(body.length), body])]));
    return assemble([...this.#sections]);
  }
}

class ByteReader {
  #bytes;
  #at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
  }

  get isDone() {
    return this.#at >= this.#bytes.length;
  }

  /** @returns {number} */
  number() {
    const byte = this.#bytes[this.#at++];
    return byte < 0x80 ? byte : byte - 0x80 + 0x80 * this.number();
  }

  /** Bytes that follow their count. */
  sized() {
    const length = this.number();
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  text() {
    return decoder.decode(this.sized());
  }

  /** @template T @param {(reader: ByteReader) => T} readItem */
  list(readItem) {
    return Array.from({ length: this.number() }, () => readItem(this));
  }
}

/** @param {number} value @returns {number[]} */
export function number(value) {
  return value < 0x80 ? [value] : [(value & 0x7f) | 0x80, ...number(value >>> 7)];
}

/** The code for an integer of up to 28 bits, which may be negative. @param {number} value */
export function constant(value) {
  return [I32_CONST, ...[0, 7, 14, 21].map((shift) => ((value >> shift) & 0x7f) | (shift < 21 ? 0x80 : 0))];
}

/** @param {number} count */
export function getArguments(count) {
  return Array.from({ length: count }, (_, at) => [LOCAL_GET, at]).flat();
}

/**
 * @param {Uint8Array} bytes
 * @param {number[]} part
 */
function includes(bytes, part) {
  for (let at = bytes.indexOf(part[0]); at >= 0; at = bytes.indexOf(part[0], at + 1)) {
    if (bytes[at + 1] === part[1] && part.every((byte, offset) => bytes[at + offset] === byte)) return true;
  }
  return false;
}

/** @param {ArrayLike<number>[]} parts */
function join(parts) {
  return concat(parts.map((part) => (part instanceof Uint8Array ? part : new Uint8Array(part))));
}

/** @param {[id: number, content: ArrayLike<number>][]} sections */
function assemble(sections) {
  const parts = sections.flatMap(([id, content]) => [[id, ...number(content.length)], content]);
  return /** @type {Uint8Array<ArrayBuffer>} */ (join([HEADER, ...parts]));
}
