// A small browser: one page at a time in a sandboxed frame, with a way back. The other end is page/main.js.
//
// The page's own code runs beside that end, so nothing that comes from there is trusted.

import { messageOf } from "../runtime/errors.js";
import { loadSandboxed } from "../runtime/frames.js";
import { Channel } from "../sandbox/channel.js";
import { libraryText, pageSources } from "./sources.js";

/**
 * @typedef {object} Page As in py/tabloop/tools/preview/site.py.
 * @property {string} path
 * @property {string} url
 * @property {string} type
 * @property {Uint8Array<ArrayBuffer>} data
 * @property {string | null} [modules]
 *
 * @typedef {{path: string, url?: string}} Address A file's page or, with `url`, where that leads from it.
 * @typedef {{page(address: Address): Promise<Page>, file(address: Address): Promise<object>}} Site
 * @typedef {{level: "log" | "warning" | "error", text: string}} Message
 * @typedef {{frame: HTMLIFrameElement, channel: Channel, closed: Promise<void>, close(): void}} OpenPage
 */

const MAX_MESSAGES = 200;
const MAX_MESSAGE_CHARS = 2000;
const MAX_REFUSED = 20;
const MAX_REDIRECTS = 10;
const REDIRECT_MILLISECONDS = 1000;
const HOST = /^https?:\/\/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?(:\d{1,5})?$/;

/** Fires "change" when anything about it has changed. */
export class Viewer extends EventTarget {
  element = document.createElement("div");
  /** The origins that the page may load from. @type {string[]} */
  hosts = [];
  /** @type {Address | undefined} */
  address;
  /** @type {Message[]} */
  messages = [];
  /** The origins that the page asked for in vain. @type {Set<string>} */
  refused = new Set();
  /** Why there is no page. @type {unknown} */
  failure;
  isLoading = false;
  /** Resolves when the page that was last asked for has loaded, or has failed to. */
  loaded = Promise.resolve();
  /** @type {Address[]} */
  #earlier = [];
  /** How many steps back the page itself can take, as a router makes them. */
  #depth = 0;
  #scroll = [0, 0];
  /** Stands in for the page's localStorage, sessionStorage and cookies. @type {unknown} */
  #stored;
  /** The last is the current one. Those before it stay on show until it has loaded. @type {OpenPage[]} */
  #open = [];
  #loads = 0;
  #redirects = { count: 0, at: 0 };
  #site;
  #isHidden;

  /**
   * @param {Site} site
   * @param {{isHidden?: boolean}} [options] A hidden one keeps its messages from page to page.
   */
  constructor(site, { isHidden = false } = {}) {
    super();
    this.#site = site;
    this.#isHidden = isHidden;
  }

  get canGoBack() {
    return this.#depth > 0 || this.#earlier.length > 0;
  }

  /**
   * @param {Address} address
   * @param {Page} [page] What is there, if that is known.
   */
  go(address, page) {
    if (this.address) this.#earlier.push(this.address);
    return this.#load(address, [0, 0], page);
  }

  back() {
    if (this.#depth > 0) return this.#open.at(-1)?.channel.send("back");
    const address = this.#earlier.pop();
    if (address) this.#load(address, [0, 0]);
  }

  reload() {
    // The router's own steps go with its frame, so Back then leads to the page's start.
    if (this.address && this.#depth > 0) this.#earlier.push({ path: this.address.path });
    if (this.address) this.#load(this.address, this.#scroll);
  }

  /**
   * Calls the page. It gives undefined if another takes its place meanwhile.
   * @param {string} name
   * @param {unknown} [params]
   */
  async ask(name, params) {
    for (let waited; waited !== this.loaded; await waited) waited = this.loaded;
    const page = this.#open.at(-1);
    if (!page) throw this.failure;
    return Promise.race([page.channel.call(name, params), page.closed]);
  }

  /** Ends the page, and forgets all about it. */
  clear() {
    this.#loads++;
    this.#closeAllBut();
    [this.address, this.failure, this.#stored] = [undefined, undefined, undefined];
    [this.#earlier, this.messages, this.#depth, this.isLoading] = [[], [], 0, false];
    this.refused.clear();
    this.#changed();
  }

  /**
   * @param {Address} address
   * @param {number[]} scroll
   * @param {Page} [known]
   */
  #load(address, scroll, known) {
    const load = ++this.#loads;
    const isCurrent = () => load === this.#loads;
    [this.address, this.#scroll, this.#depth, this.isLoading] = [address, scroll, 0, true];
    this.#changed();
    const show = async () => {
      const [page, sources] = await Promise.all([known ?? this.#site.page(address), pageSources()]);
      if (!isCurrent()) return;
      [this.address, this.failure] = [{ path: page.path, url: page.url }, undefined];
      this.#forgetMessages();
      const opened = this.#openPage(page, sources, isCurrent);
      await Promise.race([
        opened.channel.call("show", { page, scroll, stored: this.#stored }),
        opened.closed,
      ]);
      if (isCurrent()) this.#closeAllBut(opened);
    };
    this.loaded = show()
      .catch((error) => isCurrent() && this.#fail(error))
      .then(() => {
        if (isCurrent()) this.isLoading = false;
        this.#changed();
      });
    return this.loaded;
  }

  /**
   * @param {Page} page
   * @param {import("./sources.js").Source[]} sources
   * @param {() => boolean} isCurrent
   */
  #openPage({ path }, sources, isCurrent) {
    const [ports, trouble] = [new MessageChannel(), new MessageChannel()];
    /** @type {(handler: (params: any) => void) => (params: any) => void} */
    const whileCurrent = (handler) => (params) => {
      if (isCurrent()) handler(params);
    };
    const channel = new Channel(ports.port1, {
      file: (url) => this.#site.file({ path, url: `${url}` }),
      library: libraryText,
      drawn: whileCurrent(() => this.#closeAllBut(opened)),
      message: whileCurrent(({ level, text }) => this.#note(level, `${text}`)),
      refused: whileCurrent((host) => this.#refuse(`${host}`)),
      stored: whileCurrent((stored) => (this.#stored = stored)),
      scrolled: whileCurrent(([x, y]) => (this.#scroll = [Number(x), Number(y)])),
      moved: whileCurrent(({ url, depth }) => {
        [this.address, this.#depth] = [{ path, url: `${url}` }, Number(depth)];
        this.#changed();
      }),
      navigate: whileCurrent(({ url, replaces }) => this.#follow({ path, url: `${url}` }, replaces)),
      back: whileCurrent(() => this.back()),
    });
    trouble.port1.onmessage = whileCurrent(() =>
      this.#fail(
        new Error("The page tried to leave in a way that the preview cannot follow, and was ended."),
      ),
    );

    const frame = document.createElement("iframe");
    frame.title = `Preview of ${path}`;
    frame.referrerPolicy = "no-referrer";
    // By the query, a server knows not to forbid every connection. See docs/preview.md.
    const url = new URL(this.hosts.length > 0 ? "frame.html?hosts" : "frame.html", import.meta.url);
    // Forms are allowed only so that `submit` events fire: the frame's policy lets none be sent.
    loadSandboxed(frame, url, ["allow-scripts", "allow-forms"]).then(() => {
      const given = { sources, hosts: this.hosts, isHidden: this.#isHidden };
      frame.contentWindow?.postMessage(given, "*", [ports.port2, trouble.port2]);
    });
    /** @type {PromiseWithResolvers<void>} */
    const { promise: closed, resolve } = Promise.withResolvers();
    const close = () => {
      frame.remove();
      channel.close();
      trouble.port1.close();
      resolve();
    };
    const opened = { frame, channel, closed, close };
    // One that never drew itself may be stuck.
    for (const stuck of this.#open.splice(1)) stuck.close();
    this.#open.push(opened);
    this.element.append(frame);
    return opened;
  }

  /**
   * @param {Address} address
   * @param {boolean} replaces
   */
  #follow(address, replaces) {
    const { count, at } = this.#redirects;
    const now = performance.now();
    const isRedirect = now - at < REDIRECT_MILLISECONDS && !navigator.userActivation.isActive;
    this.#redirects = { count: isRedirect ? count + 1 : 0, at: now };
    if (this.#redirects.count > MAX_REDIRECTS) this.#fail(new Error("The page keeps redirecting."));
    else if (replaces) this.#load(address, [0, 0]);
    else this.go(address);
  }

  /**
   * @param {unknown} level
   * @param {string} text
   */
  #note(level, text) {
    const known = level === "error" || level === "warning" ? level : "log";
    if (this.messages.length >= MAX_MESSAGES) {
      // An error is worth more than a line of a flood.
      const spare = known === "error" ? this.messages.findLastIndex((each) => each.level !== known) : -1;
      if (spare < 0) return;
      this.messages.splice(spare, 1);
    }
    this.messages.push({ level: known, text: text.slice(0, MAX_MESSAGE_CHARS) });
    this.#changed();
  }

  /** @param {string} host */
  #refuse(host) {
    if (!HOST.test(host) || this.hosts.includes(host) || this.refused.size >= MAX_REFUSED) return;
    this.refused.add(host);
    this.#changed();
  }

  /** @param {unknown} error */
  #fail(error) {
    this.#closeAllBut();
    this.#forgetMessages();
    this.#depth = 0;
    this.failure = error instanceof Error ? error : new Error(messageOf(error));
    this.#changed();
  }

  #forgetMessages() {
    if (this.#isHidden) return;
    this.messages = [];
    this.refused.clear();
  }

  /** @param {OpenPage} [kept] */
  #closeAllBut(kept) {
    const { activeElement } = /** @type {ShadowRoot} */ (this.element.getRootNode());
    // Someone who follows a link by keyboard goes on in the next page.
    if (kept && activeElement !== kept.frame && this.element.contains(activeElement)) kept.frame.focus();
    for (const page of this.#open) if (page !== kept) page.close();
    this.#open = this.#open.filter((page) => page === kept);
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
