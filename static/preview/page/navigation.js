// The page's address and history. The frame's own address is about:srcdoc, and it can go nowhere.

import { say } from "./console.js";
import { ORIGIN, viewer } from "./outside.js";
import { runScript } from "./scripts.js";

const READ_AND_SET = /** @type {const} */ ([
  "href",
  "protocol",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
]);

const setRealAddress = history.replaceState.bind(history, null, "");
/** @type {{url: string, state: unknown}[]} */
const entries = [];
let at = 0;
/** @type {(url: string) => void} */
let onMove;

/** What the page's scripts get for `location`, which a browser lets nobody replace. See scripts.js. */
const address = {
  origin: ORIGIN,
  assign: (/** @type {unknown} */ url) => navigate(url),
  replace: (/** @type {unknown} */ url) => navigate(url, true),
  reload: () => viewer.send("navigate", { url: pathOf(here()), replaces: true }),
  toString: () => here().href,
};

/**
 * @param {string} url The page's.
 * @param {typeof onMove} moved Is told when a script changes it.
 */
export function provideAddress(url, moved) {
  entries.push({ url, state: null });
  onMove = moved;
  for (const part of READ_AND_SET) {
    const set = (/** @type {string} */ value) =>
      navigate(part === "href" ? value : Object.assign(here(), { [part]: value }), false, part === "hash");
    Object.defineProperty(address, part, { get: () => here()[part], set, enumerable: true });
  }
  Object.defineProperty(window, "$location", {
    value: (/** @type {unknown} */ it) => (it === location ? address : it),
  });
  /** @type {(replaces: boolean) => History["pushState"]} */
  const changer = (replaces) => (state, _, to) => {
    const next = new URL(to ?? here(), document.baseURI);
    setRealAddress(`about:srcdoc${next.hash}`);
    record(next.href, structuredClone(state), replaces);
  };
  Object.assign(history, { pushState: changer(false), replaceState: changer(true) });
  Object.assign(history, { go: travel, back: () => travel(-1), forward: () => travel(1) });
  Object.defineProperties(history, {
    state: { get: () => entries[at].state },
    length: { get: () => entries.length },
  });
  window.open = (to) => {
    if (to) navigate(to);
    return null;
  };
  HTMLFormElement.prototype.submit = function () {
    submit(this);
  };
}

/** Takes over links and forms, unless the page does. It comes after `document.open`, as every listener must. */
export function followLinks() {
  setRealAddress(`about:srcdoc${new URL(entries[at].url).hash}`);
  // A link that is in no document tells no listener of ours.
  const { click } = HTMLElement.prototype;
  HTMLAnchorElement.prototype.click = function () {
    if (this.isConnected) click.call(this);
    else follow(this);
  };
  afterThePage("click", (event) => {
    const link = event
      .composedPath()
      .find((each) => each instanceof Element && each.matches("a[href], area[href]"));
    if (!link) return;
    event.preventDefault();
    follow(/** @type {Element} */ (link));
  });
  afterThePage("submit", (event) => {
    const form = /** @type {HTMLFormElement} */ (event.target);
    if (form.getAttribute("method") === "dialog") return;
    event.preventDefault();
    submit(form, /** @type {SubmitEvent} */ (event).submitter);
  });
}

/**
 * @param {unknown} to
 * @param {boolean} [replaces]
 * @param {boolean} [isFragment]
 */
export function navigate(to, replaces = false, isFragment = `${to}`.includes("#")) {
  const url = new URL(`${to}`, document.baseURI);
  if (url.protocol === "javascript:") return void runScript(decodeURIComponent(url.href.slice(11)));
  if (url.origin !== ORIGIN)
    return say("warning", `${url.href.slice(0, 200)} is outside the preview, and was not opened.`);
  const now = here();
  if (!isFragment || url.pathname !== now.pathname || url.search !== now.search) {
    return viewer.send("navigate", { url: pathOf(url), replaces });
  }
  record(url.href, null, replaces || url.href === now.href);
  location.replace(`about:srcdoc${url.hash || "#"}`);
}

/** @param {number} [steps] */
export function travel(steps = 0) {
  if (steps === 0) return address.reload();
  if (at + steps < 0) return viewer.send("back");
  if (at + steps >= entries.length) return;
  const oldURL = here().href;
  at += steps;
  const { url, state } = entries[at];
  const [before, after] = [location.hash, new URL(url).hash];
  setRealAddress(`about:srcdoc${after}`);
  record(url, state, true);
  dispatchEvent(new PopStateEvent("popstate", { state }));
  if (before !== after) dispatchEvent(new HashChangeEvent("hashchange", { oldURL, newURL: url }));
}

function here() {
  return Object.assign(new URL(entries[at].url), { hash: location.hash });
}

/** @param {URL} url */
function pathOf(url) {
  return url.href.slice(ORIGIN.length);
}

/**
 * @param {string} url
 * @param {unknown} state
 * @param {boolean} replaces
 */
function record(url, state, replaces) {
  if (!replaces) entries.length = ++at;
  entries[at] = { url, state };
  onMove(url);
  viewer.send("moved", { url: pathOf(new URL(url)), depth: at });
}

/** @param {Element} link */
function follow(link) {
  if (link.hasAttribute("download")) say("warning", "The preview downloads no files.");
  else navigate(link.getAttribute("href"));
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} [submitter]
 */
function submit(form, submitter) {
  const url = new URL(form.getAttribute("action") || here(), document.baseURI);
  if (url.origin !== ORIGIN || form.getAttribute("method")?.toLowerCase() === "post") {
    return say("warning", `The form for ${url.href} was not sent: the preview has files, and no server.`);
  }
  url.search = `${new URLSearchParams(/** @type {any} */ (new FormData(form, submitter)))}`;
  navigate(url);
}

/**
 * Acts on an event that the page's own listeners have left to the browser.
 * @param {string} type
 * @param {(event: Event) => void} act
 */
function afterThePage(type, act) {
  /** @param {Event} event */
  const prepare = (event) => {
    const passed = new AbortController();
    // Added now, these are the last on each element. The page may stop the event at any of them.
    for (const target of event.composedPath()) {
      const last = (/** @type {Event} */ heard) => {
        if (heard !== event || !(target === window || event.cancelBubble || !event.bubbles)) return;
        if (!event.defaultPrevented) act(event);
      };
      target.addEventListener(type, last, { signal: passed.signal });
    }
    setTimeout(() => passed.abort());
  };
  addEventListener(type, prepare, { capture: true });
}
