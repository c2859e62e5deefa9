// The service worker: serves one release of the site from a cache, so that the page starts with no network.
//
// It answers only for the files that the release lists, and caches only bytes that have the listed hash. So it never
// holds a request to a forge or a model, nor the query of a sign-in.

/**
 * Filled in by cli/release.py. `files` has each path's SHA-256. Those in `optional` are cached at their first use.
 * The paths in `bundled` are not cached one by one: their texts are in the file BUNDLE.
 * @type {{id: string, files: Record<string, string>, optional: string[], bundled: string[]}}
 */
const RELEASE = JSON.parse("{}");

// The types of a service worker cannot be loaded beside a page's.
const worker = /** @type {any} */ (self);

/** @type {string} */
const ROOT = worker.registration.scope;
const CACHE_PREFIX = `tabloop release ${ROOT} `;
const CACHE = CACHE_PREFIX + RELEASE.id;
const BUNDLE = "static/offline/bundle.json";
/** Fewer than a browser's six connections to a host, so that the page's own requests do not queue. */
const DOWNLOADS_AT_ONCE = 4;
/** What the `sandbox` attribute would give each frame. See runtime/frames.js. @type {Record<string, string>} */
const SANDBOXED = {
  "static/sandbox/frame.html": "allow-scripts",
  "static/preview/frame.html": "allow-scripts allow-forms",
  "static/preview/frame.html?hosts": "allow-scripts allow-forms",
};

/** The ids of the tabs whose Python has not started yet, and which so have no run to lose. @type {Set<string>} */
const starting = new Set();

/** @type {Promise<{texts: Record<string, string>, headers: Headers}> | undefined} */
let bundle;

worker.addEventListener("install", (/** @type {any} */ event) => event.waitUntil(fillCache()));
worker.addEventListener("activate", (/** @type {any} */ event) => event.waitUntil(takeOver()));
worker.addEventListener("message", (/** @type {any} */ event) => event.waitUntil(answer(event)));

worker.addEventListener("fetch", (/** @type {any} */ event) => {
  const { request, resultingClientId } = event;
  const path = request.method === "GET" && pathOf(request.url);
  if (!path) return;
  if (request.mode === "navigate" && !path.includes("/")) starting.add(resultingClientId);
  // runtime/engine.js asks so. The compiler checks the file, and if it refuses, the file is asked for as usual.
  // Not told by `request.cache`, which crashes Chromium when its developer tools have turned the cache off.
  if (request.mode === "same-origin" && path.endsWith(".wasm"))
    return event.respondWith(entry(path, CACHE).then((response) => response ?? Response.error()));
  if (RELEASE.bundled.includes(path)) return event.respondWith(serveBundled(path));
  event.respondWith(serve(path, request.url).then((response) => sandboxed(path, response)));
});

/** The file of the release that an address names, if any. @param {string} url */
function pathOf(url) {
  if (!url.startsWith(ROOT)) return undefined;
  const [withQuery] = url.slice(ROOT.length).split("#");
  return [withQuery, withQuery.split("?")[0] || "index.html"].find(
    (path) => Object.hasOwn(RELEASE.files, path) || RELEASE.bundled.includes(path),
  );
}

/**
 * @param {string} path
 * @param {string} url As it was asked for.
 */
async function serve(path, url) {
  const kept = await cached(path, CACHE);
  if (kept) return kept;
  const response = await download(path);
  if (await isIntact(path, response.clone())) {
    await keep(path, response.clone()).catch(() => {}); // With no room, it is downloaded again.
    return rewrapped(response);
  }
  // A third-party file has its version in its path, and the page checks it and can get it elsewhere.
  if (path.startsWith("vendor/") || !(response.ok || response.status === 404)) return Response.error();
  await retire();
  return path.includes("/") ? Response.error() : Response.redirect(url);
}

/** @param {string} path */
async function serveBundled(path) {
  bundle ??= serve(BUNDLE, ROOT + BUNDLE).then(async (whole) => ({
    texts: await whole.json(),
    headers: whole.headers,
  }));
  try {
    const { texts, headers: ofSite } = await bundle;
    // The site's own headers stay, such as a policy for workers. Safari reads the type once, as the response is made.
    const headers = new Headers(ofSite);
    headers.set("Content-Type", path.endsWith(".css") ? "text/css" : "text/javascript");
    for (const name of ["Content-Length", "Content-Encoding", "ETag"]) headers.delete(name);
    return new Response(texts[path], { headers });
  } catch {
    bundle = undefined;
    return Response.error();
  }
}

/** Makes the next load go to the network, since the site no longer has a file that the cache has lost. */
async function retire() {
  await worker.registration.unregister();
  for (const id of starting) {
    starting.delete(id);
    // Not awaited: a tab whose own page is the lost file exists only once that request is answered.
    worker.clients.get(id).then((/** @type {any} */ tab) => tab?.navigate(tab.url.split("#")[0]));
  }
}

/** Gets every file that is needed and missing. What did not change is copied from an earlier release. */
async function fillCache() {
  const present = new Set((await (await caches.open(CACHE)).keys()).map((request) => request.url));
  const missing = Object.keys(RELEASE.files).filter((path) => !present.has(ROOT + path));
  const earlier = await otherReleases();
  const work = async () => {
    for (let path = missing.pop(); path; path = missing.pop()) {
      let response;
      for (const cacheName of earlier) response ??= await cached(path, cacheName);
      if (!response) {
        if (RELEASE.optional.includes(path)) continue;
        response = await download(path, "low");
        if (!(await isIntact(path, response.clone())))
          throw new Error(`The site's ${path} is not this release's.`);
      }
      await keep(path, response);
    }
  };
  await Promise.all(Array.from({ length: DOWNLOADS_AT_ONCE }, work));
}

async function takeOver() {
  await Promise.all((await otherReleases()).map((name) => caches.delete(name)));
  await worker.clients.claim();
}

/** The messages of page.js and updating.js. @param {any} event */
async function answer({ data, source, ports }) {
  if (data === "started") starting.delete(source.id);
  else if (data === "repair") await fillCache();
  else if (data === "alone?") ports[0].postMessage(await isOnlyTab(source.id));
  else if (data === "take over") {
    if (await isOnlyTab(source.id)) await worker.skipWaiting();
    else ports[0].postMessage("refused");
  }
}

/** @param {string} tabId */
async function isOnlyTab(tabId) {
  /** @type {{id: string, url: string}[]} */
  const tabs = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  return tabs.every(({ id, url }) => id === tabId || !url.startsWith(ROOT));
}

async function otherReleases() {
  return (await caches.keys()).filter((name) => name.startsWith(CACHE_PREFIX) && name !== CACHE);
}

/**
 * The cached file, if it is intact.
 * @param {string} path
 * @param {string} cacheName
 */
async function cached(path, cacheName) {
  try {
    // Two reads, since the browser passes an unread one to the page directly, with the code compiled from it.
    const [response, copy] = await Promise.all([entry(path, cacheName), entry(path, cacheName)]);
    return copy && (await isIntact(path, copy)) ? response : undefined;
  } catch {
    return undefined; // The browser could not read it.
  }
}

/**
 * @param {string} path
 * @param {string} cacheName
 */
function entry(path, cacheName) {
  return caches.match(ROOT + path, { cacheName, ignoreVary: true });
}

/**
 * @param {string} path
 * @param {RequestPriority} [priority]
 */
function download(path, priority) {
  return fetch(ROOT + path, { cache: "no-cache", priority });
}

/**
 * @param {string} path
 * @param {Response} response
 */
async function isIntact(path, response) {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", await response.arrayBuffer()));
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("") === RELEASE.files[path];
}

/**
 * @param {string} path
 * @param {Response} response
 */
async function keep(path, response) {
  await (await caches.open(CACHE)).put(ROOT + path, rewrapped(response));
}

/** Drops the mark of a redirect, with which a browser refuses it as a page. @param {Response} response */
function rewrapped(response) {
  return response.redirected ? new Response(response.body, response) : response;
}

/**
 * @param {string} path
 * @param {Response} response
 */
function sandboxed(path, response) {
  if (!response.ok || !SANDBOXED[path]) return response;
  const headers = new Headers(response.headers);
  headers.append("Content-Security-Policy", `sandbox ${SANDBOXED[path]}`);
  return new Response(response.body, { headers });
}
