// The repository's files, for a page that can make no request: each is asked of the viewer, and becomes a blob.

import { addresses, say } from "./console.js";
import { ORIGIN, track, viewer } from "./outside.js";

/** @typedef {{type: string, data: Uint8Array<ArrayBuffer>}} Served */

const CSS_ADDRESS =
  /\/\*[\s\S]*?\*\/|(@import\s*)?(?:url\(\s*(?:"([^"]*)"|'([^']*)'|([^)\s"']*))\s*\)|"((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])*)')/gi;

/** @type {Map<string, Promise<Served>>} */
const files = new Map();
/** @type {Map<string, Promise<string>>} */
const blobs = new Map();
/** @type {Set<string>} */
const reported = new Set();

/** The browser's own, which reaches blobs and the hosts that are allowed. */
export const request = fetch.bind(globalThis);

/**
 * The whole address, if it is one of the site's.
 * @param {unknown} address
 * @param {string} [base]
 */
export function ownUrl(address, base = document.baseURI) {
  const text = `${address}`.trim();
  const url = text && !text.startsWith("#") ? URL.parse(text, base) : null;
  return url?.origin === ORIGIN ? url : undefined;
}

/** @param {URL} url */
export function read({ pathname }) {
  const reading = files.get(pathname) ?? track(viewer.call("file", pathname));
  files.set(pathname, reading);
  return reading;
}

/** @param {URL} url */
export async function readText(url) {
  return new TextDecoder().decode((await read(url)).data);
}

/**
 * @param {BlobPart} content
 * @param {string} type
 * @param {string} address What it stands for.
 */
export function blobUrl(content, type, address) {
  const url = URL.createObjectURL(new Blob([content], { type }));
  addresses.set(url, address);
  return url;
}

/**
 * Says why a file cannot be had, and gives an address that fails to load in its place.
 * @param {URL} url
 * @param {unknown} error
 */
export function failedUrl(url, error) {
  const { message } = /** @type {Error} */ (error);
  if (!reported.has(message)) say("error", message);
  reported.add(message);
  const failing = blobUrl("", "", url.href);
  URL.revokeObjectURL(failing);
  return failing;
}

/**
 * An address at which the browser can load the file.
 * @param {URL} url
 * @param {string[]} [importers] The style sheets that led here.
 * @returns {Promise<string>}
 */
export async function loadableUrl(url, importers = []) {
  const { pathname } = url;
  if (importers.includes(pathname)) return "data:text/css,";
  const make = async () => {
    const { type, data } = await read(url);
    const css =
      type === "text/css" && (await rewriteCss(await readText(url), url.href, [...importers, pathname]));
    return blobUrl(css || data, css ? `${type};charset=utf-8` : type, ORIGIN + pathname);
  };
  // A sheet is made anew for each importer, or two that import each other would wait for each other.
  const isShared = !pathname.endsWith(".css");
  const making = blobs.get(pathname) ?? track(make().catch((error) => failedUrl(url, error)));
  if (isShared) blobs.set(pathname, making);
  return (await making) + url.hash;
}

/**
 * CSS in which the site's addresses can be loaded.
 * @param {string} css
 * @param {string} base
 * @param {string[]} [importers]
 */
export async function rewriteCss(css, base, importers) {
  const matches = [...css.matchAll(CSS_ADDRESS)];
  const replacements = await Promise.all(
    matches.map(async ([whole, keyword = "", ...forms]) => {
      const url = (keyword || /^url/i.test(whole)) && ownUrl(forms.find(Boolean) ?? "", base);
      return url ? `${keyword}url("${await loadableUrl(url, importers)}")` : whole;
    }),
  );
  let next = 0;
  return css.replace(CSS_ADDRESS, () => replacements[next++]);
}
