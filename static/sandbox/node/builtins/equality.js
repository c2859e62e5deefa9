// Deep equality by Node's rules, for `assert` and `util.isDeepStrictEqual`.

/**
 * @typedef {"loose" | "strict" | "partial"} Strictness With "partial", the first value may hold more than the
 *   second.
 */

const { getPrototypeOf, getOwnPropertySymbols, is, keys } = Object;
const { propertyIsEnumerable: isEnumerable, toString: tagOf } = Object.prototype;
const BOXES = [Number, String, Boolean, BigInt, Symbol, Date];

/**
 * @param {unknown} actual
 * @param {unknown} expected
 * @param {Strictness} strictness
 */
export function isDeepEqual(actual, expected, strictness) {
  const [isLoose, isPartial] = [strictness === "loose", strictness === "partial"];
  /**
   * The pairs that are being compared. One that comes up again is part of a cycle.
   * @type {Map<object, Set<object>>}
   */
  const open = new Map();

  /** @type {(a: any, b: any) => boolean} */
  function equal(a, b) {
    if (is(a, b)) return true;
    const objects = [a, b].filter((value) => typeof value === "object" && value !== null).length;
    // biome-ignore lint/suspicious/noDoubleEquals: that is what loose equality is
    if (objects < 2) return isLoose && objects === 0 && a == b;
    if (strictness === "strict" && getPrototypeOf(a) !== getPrototypeOf(b)) return false;
    if (tagOf.call(a) !== tagOf.call(b) || Array.isArray(a) !== Array.isArray(b)) return false;
    const partners = open.get(a) ?? new Set();
    if (partners.has(b)) return true;
    open.set(a, partners.add(b));
    const result = equalContents(a, b) && equalProperties(a, b);
    partners.delete(b);
    return result;
  }

  /** What objects hold apart from their properties. @type {(a: any, b: any) => boolean} */
  function equalContents(a, b) {
    if (Array.isArray(a)) return isPartial ? holdsInOrder(a, b) : a.length === b.length;
    if (ArrayBuffer.isView(a) || a instanceof ArrayBuffer) {
      const [x, y] = [a, b].map((each) => (isLoose && each.length !== undefined ? each : bytesOf(each)));
      return isPartial
        ? holdsInOrder(x, y)
        : x.length === y.length &&
            x.every((/** @type {number} */ item, /** @type {number} */ at) => item === y[at]);
    }
    if (a instanceof Set || a instanceof Map)
      return b instanceof (a instanceof Set ? Set : Map) && equalMembers(a, b);
    if (a instanceof RegExp)
      return a.source === b.source && a.flags === b.flags && a.lastIndex === b.lastIndex;
    if (a instanceof Error) {
      const names = ["name", "message", "cause", "errors"].filter((name) => !isPartial || b[name]);
      return names.every((name) => equal(Reflect.get(a, name), b[name]));
    }
    if (a instanceof URL) return a.href === b.href;
    if (a instanceof URLSearchParams) return `${a}` === `${b}`;
    if (a instanceof Headers) return equal([...a], [...b]);
    if (a instanceof WeakMap || a instanceof WeakSet) return false;
    return BOXES.every((Box) => !(a instanceof Box) || is(unbox(Box, a), unbox(Box, b)));
  }

  /** @type {(a: any, b: any) => boolean} */
  function equalProperties(a, b) {
    const skipsItems = ArrayBuffer.isView(a) || (isPartial && Array.isArray(a));
    const [ours, theirs] = [a, b].map((object) => [
      ...(skipsItems ? keys(object).slice(object.length ?? 0) : keys(object)),
      ...(isLoose ? [] : getOwnPropertySymbols(object).filter((key) => isEnumerable.call(object, key))),
    ]);
    if (!isPartial && ours.length !== theirs.length) return false;
    return theirs.every((key) => isEnumerable.call(a, key) && equal(a[key], b[key]));
  }

  /** @type {(a: any, b: any) => boolean} */
  function equalMembers(a, b) {
    if (isPartial ? a.size < b.size : a.size !== b.size) return false;
    const unmatched = new Map(a.entries());
    return [...b.entries()].every(([key, value]) => {
      if (unmatched.has(key) && equal(unmatched.get(key), value)) return unmatched.delete(key);
      const match = [...unmatched].find((entry) => equal(entry[0], key) && equal(entry[1], value));
      return match !== undefined && unmatched.delete(match[0]);
    });
  }

  /** @type {(whole: any[], part: any[]) => boolean} */
  function holdsInOrder(whole, part) {
    let found = 0;
    for (const item of whole) if (found < part.length && equal(item, part[found])) found++;
    return found === part.length;
  }

  return equal(actual, expected);
}

/** @param {ArrayBuffer | ArrayBufferView} data */
function bytesOf(data) {
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}

/** @type {(Box: {prototype: object}, value: object) => unknown} */
function unbox(Box, value) {
  try {
    return Box.prototype.valueOf.call(value);
  } catch {
    return undefined;
  }
}
