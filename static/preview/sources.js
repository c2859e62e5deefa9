// The code that runs beside a previewed page. Its frame can fetch nothing, so it is handed all of it.

import { TabloopError } from "../runtime/errors.js";
import { pinnedFile, readPins } from "../runtime/vendor.js";

/** @typedef {(string | number)[]} Source A module's text, in which a number stands for an earlier module's address. */

const IMPORTED_PATH = /(?<=^(?:import .*|\}) from ")(\.[^"]+)(?=";)/m;

/** @type {Promise<Source[]> | undefined} */
let sources;
/** @type {Map<string, Promise<string>>} */
const libraries = new Map();

/** page/main.js, after all that it imports. */
export function pageSources() {
  sources ??= link(new URL("page/main.js", import.meta.url).href);
  sources.catch(() => (sources = undefined));
  return sources;
}

/** The text of a pinned library that a page may need. @param {unknown} name */
export function libraryText(name) {
  const key = name === "marked" ? name : "acorn";
  const loading = libraries.get(key) ?? libraryBytes(key).then((bytes) => new TextDecoder().decode(bytes));
  libraries.set(key, loading);
  loading.catch(() => libraries.delete(key));
  return loading;
}

/** @param {"marked" | "acorn"} name */
async function libraryBytes(name) {
  const inSandbox = new URL("../sandbox/pins.json", import.meta.url).href;
  const pin = (name === "marked" ? await readPins() : JSON.parse(await download(inSandbox))).npm[name];
  return pinnedFile(pin, pin.module);
}

/** @param {string} entry */
async function link(entry) {
  /** Each module's text, split so that every second part is a module's address. @type {Map<string, string[]>} */
  const texts = new Map();
  /** @param {string} url */
  const gather = async (url) => {
    if (texts.has(url)) return;
    texts.set(url, []);
    const split = (await download(url)).split(IMPORTED_PATH);
    const parts = split.map((part, at) => (at % 2 ? new URL(part, url).href : part));
    texts.set(url, parts);
    await Promise.all(parts.filter((_, at) => at % 2).map(gather));
  };
  await gather(entry);

  /** @type {Source[]} */
  const ordered = [];
  /** @type {Map<string, number>} */
  const numbers = new Map();
  /** @param {string} url @returns {number} */
  const place = (url) => {
    const parts = () => (texts.get(url) ?? []).map((part, at) => (at % 2 ? place(part) : part));
    const number = numbers.get(url) ?? ordered.push(parts()) - 1;
    numbers.set(url, number);
    return number;
  };
  place(entry);
  return ordered;
}

/** @param {string} url */
async function download(url) {
  const response = await fetch(url, { cache: "no-cache" }).catch(() => undefined);
  if (response?.ok) return response.text();
  throw new TabloopError(`Could not load ${url}. Check the network, then try again.`, "unreachable");
}
