// Puts back what a test file did to the objects that every file shares: globals, prototypes and built-in modules.
// Node.js gives each file new ones. Here that takes a new worker, which costs more than most files do.

// Taken now, because a test may replace them.
const { defineProperty, deleteProperty, getOwnPropertyDescriptor, isExtensible, ownKeys } = Reflect;
const { is } = Object;

export class SharedObjects {
  /** @type {Map<object, {properties: Map<string | symbol, PropertyDescriptor>, wasExtensible: boolean}>} */
  #saved = new Map();

  /**
   * Notes an object's properties as they are now, and those of the objects in it.
   * @param {any} object
   * @param {number} depth How many levels below it. Two reach from `globalThis` to `Array.prototype`.
   */
  watch(object, depth) {
    if (Object(object) !== object || this.#saved.has(object)) return;
    const properties = new Map(ownKeys(object).map((key) => [key, describe(object, key)]));
    this.#saved.set(object, { properties, wasExtensible: isExtensible(object) });
    if (depth > 0) for (const { value } of properties.values()) this.watch(value, depth - 1);
  }

  /** Gives false if something cannot be put back, as after `Object.freeze`. */
  restore() {
    let isWhole = true;
    for (const [object, { properties, wasExtensible }] of this.#saved) {
      if (isExtensible(object) !== wasExtensible) isWhole = false;
      for (const key of ownKeys(object)) {
        if (!properties.has(key) && !deleteProperty(object, key)) isWhole = false;
      }
      for (const [key, before] of properties) {
        if (!isSame(before, describe(object, key)) && !defineProperty(object, key, before)) isWhole = false;
      }
    }
    return isWhole;
  }
}

/**
 * @param {object} object
 * @param {string | symbol} key
 */
function describe(object, key) {
  return /** @type {PropertyDescriptor} */ (getOwnPropertyDescriptor(object, key));
}

/**
 * @param {PropertyDescriptor} before
 * @param {PropertyDescriptor | undefined} now
 */
function isSame(before, now) {
  return (
    now !== undefined &&
    is(before.value, now.value) &&
    before.get === now.get &&
    before.set === now.set &&
    before.writable === now.writable &&
    before.configurable === now.configurable
  );
}
