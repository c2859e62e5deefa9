// The `v8` module. `serialize` keeps what structured cloning keeps, in a format of our own.

import { refusing } from "../errors.js";

/** @import { Functions } from "../errors.js" */
/** @import { NodeRuntime } from "../runtime.js" */

const { parse, stringify } = JSON;

/** @param {NodeRuntime} node */
export function createV8(node) {
  const { Buffer } = node.builtin("buffer");
  /** @type {Functions} */
  const functions = {
    serialize: (value) => Buffer.from(toText(node, value)),
    deserialize: (bytes) => fromText(node, Buffer.from(bytes).toString()),
    getHeapStatistics() {
      const { heapTotal, heapUsed } = node.process.memoryUsage();
      return { total_heap_size: heapTotal, used_heap_size: heapUsed, heap_size_limit: 2 ** 31 };
    },
    cachedDataVersionTag: () => 0,
    setFlagsFromString() {},
    // As in Node when no coverage was asked for.
    takeCoverage() {},
    stopCoverage() {},
    ...refusing("v8", "getHeapSnapshot writeHeapSnapshot Serializer Deserializer"),
  };
  return { ...functions, startupSnapshot: { isBuildingSnapshot: () => false } };
}

/**
 * A value as one line of text. Each object becomes a list: its kind, its content and its properties.
 * @param {NodeRuntime} node
 * @param {unknown} root
 */
export function toText(node, root) {
  const { Buffer } = node.builtin("buffer");
  /** @type {Map<object, number>} */
  const seen = new Map();
  /** @param {any} value @returns {unknown} */
  const encode = (value) => {
    if (typeof value === "function" || typeof value === "symbol")
      throw new DOMException(`${String(value)} could not be cloned.`, "DataCloneError");
    if (value === undefined || typeof value === "bigint") return [typeof value, `${value}`];
    if (typeof value === "number" && !Number.isFinite(value)) return ["number", `${value}`];
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value)) return ["seen", seen.get(value)];
    seen.set(value, seen.size);
    if (value instanceof Date) return ["Date", value.getTime()];
    if (value instanceof RegExp) return ["RegExp", [value.source, value.flags]];
    if (value instanceof ArrayBuffer) return ["ArrayBuffer", Buffer.from(value).toString("base64")];
    if (ArrayBuffer.isView(value))
      return [
        value.constructor.name,
        Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64"),
      ];
    /** @param {Iterable<unknown[]>} entries */
    const pairs = (entries) => Array.from(entries, (entry) => entry.map(encode));
    if (value instanceof Map || value instanceof Set)
      return [value instanceof Map ? "Map" : "Set", null, pairs(value.entries())];
    if (!(value instanceof Error))
      return [Array.isArray(value) ? "Array" : "Object", null, pairs(Object.entries(value))];
    const hidden = ["message", "stack", "cause"]
      .filter((name) => name in value)
      .map((name) => [name, Reflect.get(value, name)]);
    return [
      "Error",
      value.name,
      pairs([...hidden, ...Object.entries(value).filter(([, each]) => typeof each !== "function")]),
    ];
  };
  return stringify(encode(root));
}

/**
 * @param {NodeRuntime} node
 * @param {string} text
 */
export function fromText(node, text) {
  const { Buffer } = node.builtin("buffer");
  const scope = /** @type {any} */ (globalThis);
  /** @type {object[]} */
  const seen = [];
  /** @type {(kind: string, content: any) => any} */
  const create = (kind, content) => {
    if (kind === "Date") return new Date(content ?? NaN);
    if (kind === "RegExp") return new RegExp(content[0], content[1]);
    if (kind === "Error")
      return /^\w+Error$/.test(content) && scope[content]
        ? new scope[content]("")
        : Object.defineProperty(new Error(""), "name", { value: content, writable: true });
    if (content === null) return new scope[kind]();
    const { buffer } = new Uint8Array(Buffer.from(content, "base64"));
    return kind === "ArrayBuffer"
      ? buffer
      : kind === "Buffer"
        ? Buffer.from(buffer)
        : new scope[kind](buffer);
  };
  /** @param {any} encoded @returns {any} */
  const decode = (encoded) => {
    if (!Array.isArray(encoded)) return encoded;
    const [kind, content, entries = []] = encoded;
    if (kind === "undefined") return undefined;
    if (kind === "number" || kind === "bigint") return (kind === "number" ? Number : BigInt)(content);
    if (kind === "seen") return seen[content];
    const value = create(kind, content);
    seen.push(value);
    for (const entry of entries) {
      const [key, item] = entry.map(decode);
      if (kind === "Map") value.set(key, item);
      else if (kind === "Set") value.add(key);
      else value[key] = item;
    }
    return value;
  };
  return decode(parse(text));
}
