// Points elements at the repository's files, in the page as it is written and as its scripts change it.

import { addresses } from "./console.js";
import { blobUrl, failedUrl, loadableUrl, ownUrl, readText, rewriteCss } from "./files.js";
import { disarmed } from "./guards.js";
import { prepareModule } from "./modules.js";
import { track } from "./outside.js";
import { adapt, evaluate, loadParser, runScript } from "./scripts.js";

/** The attributes that hold a file's address, by tag. @type {Record<string, string[]>} */
const ADDRESSES = {
  img: ["src", "srcset"],
  source: ["src", "srcset"],
  video: ["src", "poster"],
  audio: ["src"],
  track: ["src"],
  input: ["src"],
  script: ["src"],
  link: ["href"],
  image: ["href", "xlink:href"],
  use: ["href", "xlink:href"],
};

/** The properties that are made to go through `setAttribute`. @type {[{prototype: Element}, ...string[]][]} */
const PROPERTIES = [
  [HTMLImageElement, "src", "srcset"],
  [HTMLMediaElement, "src"],
  [HTMLSourceElement, "src", "srcset"],
  [HTMLScriptElement, "src"],
  [HTMLLinkElement, "href", "rel"],
  [HTMLIFrameElement, "src", "srcdoc"],
  [HTMLMetaElement, "httpEquiv"],
];

const CLASSIC = /^((text|application)\/(x-)?(java|ecma)script)?$/i;
const CSS_WITH_ADDRESS = /url\((?!\s*["']?(blob:|data:|#))|@import\s*["']/i;
const SRCSET_ADDRESS = /(?<=^\s*|,\s*)[^\s,]\S*?(?=,?(\s|$))/g;

const { setAttribute, getAttribute, attachShadow } = Element.prototype;
/** What each element's attributes were last set to, while their files load. @type {WeakMap<Element, Record<string, string>>} */
const wanted = new WeakMap();
/** @type {Map<string, Promise<unknown>>} */
const sprites = new Map();
/** @type {(() => Promise<unknown>)[]} */
const moduleRunners = [];
/** The scripts that the page has created, and that have not run. Those in markup never do. */
const madeScripts = new WeakSet();
const observer = new MutationObserver((records) => {
  for (const record of records) changed(record);
});

/** The symbols of the files that `<use>` names. The page gets them once it has a body. */
export const spriteSheet = document.createElementNS("http://www.w3.org/2000/svg", "svg");
spriteSheet.style.cssText = "position: absolute; width: 0; height: 0";
spriteSheet.ariaHidden = "true";

Object.defineProperty(window, "$run", {
  value: (/** @type {number} */ index) => void moduleRunners[index]().catch(reportError),
});

/**
 * Readies an element of the page before that is written. Its scripts are all in blobs afterwards.
 * @param {Element} element
 * @param {{name: string, line: number}} place For an inline script.
 */
export async function prepare(element, place) {
  if (element instanceof HTMLScriptElement && !element.hasAttribute("src") && isRun(element)) {
    const code = "\n".repeat(place.line) + element.text;
    element.text = "";
    for (const name of ["defer", "async"]) element.removeAttribute(name);
    setAttribute.call(element, "src", await scriptUrl(element, place.name, code));
  } else await repoint(element);
}

/** Follows what the page's scripts do to its elements. */
export function watchElements() {
  /** @this {Element} @param {string} name @param {unknown} value */
  function set(name, value) {
    const key = `${name}`.toLowerCase();
    const allowed = disarmed(this, key, `${value}`);
    if (allowed === null) return;
    if (ADDRESSES[this.localName]?.includes?.(key)) point(this, key, allowed);
    else setAttribute.call(this, name, allowed);
  }
  Element.prototype.setAttribute = set;
  Element.prototype.getAttribute = function (name) {
    const value = wanted.get(this)?.[name] ?? getAttribute.call(this, name);
    return value && (addresses.get(value) ?? value);
  };
  for (const [{ prototype }, ...names] of PROPERTIES) {
    for (const name of names) {
      const { get } = /** @type {{get(): string}} */ (Object.getOwnPropertyDescriptor(prototype, name));
      Object.defineProperty(prototype, name, {
        get() {
          const value = ownUrl(wanted.get(this)?.[name] ?? "")?.href ?? get.call(this);
          return addresses.get(value) ?? value;
        },
        set(value) {
          set.call(this, name.replace("httpEquiv", "http-equiv"), value);
        },
      });
    }
  }
  document.createElement = new Proxy(document.createElement, {
    apply(create, owner, args) {
      const element = Reflect.apply(create, owner, args);
      if (element instanceof HTMLScriptElement) madeScripts.add(element);
      return element;
    },
  });
  Element.prototype.attachShadow = function (options) {
    return observe(attachShadow.call(this, options));
  };
  observe(document);
}

/** @template {Node} Root @param {Root} root */
function observe(root) {
  observer.observe(root, { subtree: true, childList: true, attributes: true });
  return root;
}

/** @param {MutationRecord} record */
function changed({ target, attributeName, addedNodes }) {
  if (attributeName?.startsWith("on")) return compileHandler(/** @type {Element} */ (target), attributeName);
  if (target instanceof HTMLStyleElement || /^(style|href)$/.test(attributeName ?? "")) {
    repoint(/** @type {Element} */ (target));
  }
  for (const node of addedNodes) {
    for (const element of node instanceof Element ? [node, ...node.querySelectorAll("*")] : []) {
      for (const name of element.getAttributeNames())
        if (name.startsWith("on")) compileHandler(element, name);
      repoint(element);
    }
    // The frame's policy refuses an inline script, so one that the page made is run here.
    const isInline = node instanceof HTMLScriptElement && node.text && !node.src && CLASSIC.test(node.type);
    if (isInline && madeScripts.delete(node)) runScript(node.text);
  }
}

/** @param {Element} element */
function repoint(element) {
  const names = ADDRESSES[element.localName]?.filter?.((name) => element.hasAttribute(name)) ?? [];
  const work = names.map(
    (name) => wanted.get(element)?.[name] ?? point(element, name, getAttribute.call(element, name) ?? ""),
  );
  const style = getAttribute.call(element, "style") ?? "";
  /** @type {(css: string, read: () => unknown, write: (css: string) => void) => Promise<void>} */
  const restyle = async (css, read, write) => {
    const rewritten = await rewriteCss(css, document.baseURI);
    if (rewritten !== css && read() === css) write(rewritten);
  };
  if (CSS_WITH_ADDRESS.test(style)) {
    const write = (/** @type {string} */ css) => setAttribute.call(element, "style", css);
    work.push(track(restyle(style, () => getAttribute.call(element, "style"), write)));
  }
  if (element.localName === "style" && CSS_WITH_ADDRESS.test(element.textContent)) {
    work.push(
      track(
        restyle(
          element.textContent,
          () => element.textContent,
          (css) => (element.textContent = css),
        ),
      ),
    );
  }
  return Promise.all(work);
}

/**
 * Sets an attribute that holds an address: at once or, for one of the site's, when the file is here.
 * @param {Element} element
 * @param {string} name
 * @param {string} value
 */
function point(element, name, value) {
  const values = wanted.get(element) ?? {};
  const replacing = replacement(element, name, value);
  delete values[name];
  if (!replacing) {
    if (getAttribute.call(element, name) !== value) setAttribute.call(element, name, value);
    return;
  }
  wanted.set(element, Object.assign(values, { [name]: value }));
  // Remove it meanwhile, or the browser would try the address and tell the page that it failed.
  if (getAttribute.call(element, name) === value) element.removeAttribute(name);
  const setting = replacing.then((address) => {
    if (values[name] !== value) return;
    delete values[name];
    element.removeAttribute("integrity");
    setAttribute.call(element, name.replace("xlink:", ""), address);
    if (element.isConnected && element.ownerDocument === document) loadAgain(element);
  });
  return track(setting);
}

/** @param {Element} element One that has just been given its file. */
function loadAgain(element) {
  if (element.parentNode instanceof HTMLMediaElement) element.parentNode.load();
  if (element.matches("script, link[rel~=stylesheet]")) {
    track(new Promise((ended) => ["load", "error"].map((type) => element.addEventListener(type, ended))));
  }
}

/**
 * What to put in the place of an attribute's value, if anything.
 * @param {Element} element
 * @param {string} name
 * @param {string} value
 * @returns {Promise<string> | undefined}
 */
function replacement(element, name, value) {
  if (name === "srcset") {
    const urls = (value.match(SRCSET_ADDRESS) ?? []).map((each) => ownUrl(each));
    if (!urls.some(Boolean)) return;
    return Promise.all(urls.map((url) => url && loadableUrl(url))).then((loadable) =>
      value.replace(SRCSET_ADDRESS, (address) => loadable.shift() ?? address),
    );
  }
  const url = ownUrl(value);
  if (element instanceof HTMLScriptElement) {
    const address = URL.parse(value, document.baseURI)?.href ?? "";
    const isOurs = element.type === "module" ? address.startsWith("http") : url && isRun(element);
    return isOurs ? scriptUrl(element, address) : undefined;
  }
  // An icon or a manifest is of no use here. A link whose kind is not set yet may become a style sheet.
  if (!url || element.matches("link[rel]:not([rel~=stylesheet i], [as=style])")) return;
  return element.localName === "use" ? addSprites(url) : loadableUrl(url);
}

/** @param {HTMLScriptElement} script */
function isRun(script) {
  return script.type === "module" || CLASSIC.test(script.type.trim());
}

/**
 * A blob that does what a script would.
 * @param {HTMLScriptElement} script
 * @param {string} address
 * @param {string} [code] For an inline one.
 */
async function scriptUrl(script, address, code) {
  const type = "text/javascript;charset=utf-8";
  try {
    if (script.type === "module") {
      const run = await prepareModule(address, code);
      return blobUrl(`$run(${moduleRunners.push(run) - 1})`, type, address);
    }
    const [source] = await Promise.all([code ?? readText(new URL(address)), loadParser()]);
    return blobUrl(adapt(source, "script", address), type, address.replace(/[?#].*/, ""));
  } catch (error) {
    return failedUrl(new URL(address), error instanceof SyntaxError ? new Error(`${error}`) : error);
  }
}

/** A picture of the page can show only symbols that are in it. @param {URL} url */
async function addSprites(url) {
  const add = async () => {
    const { documentElement } = new DOMParser().parseFromString(await readText(url), "image/svg+xml");
    spriteSheet.append(...documentElement.children);
    if (document.readyState === "complete") document.body?.append(spriteSheet);
  };
  if (!sprites.has(url.pathname))
    sprites.set(
      url.pathname,
      add().catch((error) => failedUrl(url, error)),
    );
  await sprites.get(url.pathname);
  return url.hash;
}

/**
 * The policy refuses a handler in an attribute, so it is set as a property, with the scopes that it would have.
 * @param {Element} element
 * @param {string} name
 */
function compileHandler(element, name) {
  const code = getAttribute.call(element, name);
  if (code === null || !(name in element)) return;
  /** @this {any} @param {Event} event */
  function handler(event) {
    const source = `(function (event) { with (document) with (this.form ?? {}) with (this) {${code}\n} })`;
    return evaluate(adapt(source, "script", document.baseURI)).call(this, event);
  }
  Reflect.set(element, name, handler);
}
