// localStorage, sessionStorage and cookies, in memory. The viewer carries them from one page to the next.

import { viewer } from "./outside.js";

/** @typedef {Record<"local" | "session" | "cookies", Map<string, string>>} Stored */

/** @param {Stored} [stored] */
export function provideStorage(stored = { local: new Map(), session: new Map(), cookies: new Map() }) {
  const changed = () => viewer.send("stored", stored);
  Object.defineProperties(window, {
    localStorage: { value: storageOf(stored.local, changed) },
    sessionStorage: { value: storageOf(stored.session, changed) },
  });
  Object.defineProperty(document, "cookie", {
    get: () => [...stored.cookies].map((pair) => pair.join("=")).join("; "),
    set(text) {
      const [, name, value] = `${text}`.match(/^\s*([^=;]*)=?([^;]*)/) ?? [];
      const expiry = Date.parse(`${text}`.match(/;\s*expires=([^;]*)/i)?.[1] ?? "");
      if (expiry < Date.now() || /;\s*max-age=(0|-)/i.test(text)) stored.cookies.delete(name);
      else stored.cookies.set(name, value);
      changed();
    },
  });
}

/**
 * @param {Map<string, string>} items
 * @param {() => void} changed
 */
function storageOf(items, changed) {
  const methods = {
    key: (/** @type {number} */ index) => [...items.keys()][index] ?? null,
    getItem: (/** @type {unknown} */ key) => items.get(String(key)) ?? null,
    /** @type {(key: unknown, value: unknown) => void} */
    setItem(key, value) {
      items.set(String(key), String(value));
      changed();
    },
    removeItem(/** @type {unknown} */ key) {
      items.delete(String(key));
      changed();
    },
    clear() {
      items.clear();
      changed();
    },
  };
  return new Proxy(methods, {
    get: (_, key) => (key === "length" ? items.size : (Reflect.get(methods, key) ?? items.get(String(key)))),
    set(_, key, value) {
      methods.setItem(key, value);
      return true;
    },
    deleteProperty(_, key) {
      methods.removeItem(key);
      return true;
    },
    has: (_, key) => key in methods || items.has(String(key)),
    ownKeys: () => [...items.keys()],
    getOwnPropertyDescriptor: (_, key) =>
      items.has(String(key))
        ? { value: items.get(String(key)), writable: true, enumerable: true, configurable: true }
        : undefined,
  });
}
