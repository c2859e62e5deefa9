// A picture of the page. No browser lets a frame be photographed, so it draws a copy, inside an SVG image.
//
// The copy carries computed styles, which hold whatever sheets, scripts and animations have done. Sizes that
// are `auto` stay so, and the browser lays the copy out as it did the page.

import { request } from "./files.js";

const XHTML = "http://www.w3.org/1999/xhtml";
const SKIPPED_TAGS = "head, script, style, link, noscript, template, source, track";
const SKIPPED_STYLES = /^(--|animation|transition|view-|content-visibility)|(block|inline)-(size|start|end)/;
/** For these `getComputedStyle` gives the pixels that resulted, and not what was asked for. */
const LAID_OUT = /^(width|height|top|right|bottom|left|margin-\w+|grid-template-(rows|columns))$/;
/** What these fall back to depends on other properties. */
const ALWAYS_WRITTEN = /^(border-\w+-(width|color)|outline-width|column-rule-width|display)$/;
const FILE_IN_CSS = /url\("((?:blob|https?):[^"]*)"\)/g;

/**
 * The page from where it is scrolled to, as a PNG in base 64.
 * @param {number} height
 */
export async function takePicture(height) {
  const width = innerWidth;
  const markup = await new PageCopy().markup(width, height);
  const image = new Image();
  await new Promise((resolve, reject) => {
    image.onload = resolve;
    image.onerror = () => reject(new Error("the browser could not draw it"));
    image.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(markup.toWellFormed())}`;
  });
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d")?.drawImage(image, 0, 0);
  return canvas.toDataURL().split(",")[1];
}

class PageCopy {
  /** A document that loads nothing and runs nothing. */
  #inert = document.implementation.createHTMLDocument();
  /** Each distinct set of declarations, and its class. @type {Map<string, string>} */
  #classes = new Map();
  /** @type {Promise<unknown>[]} */
  #images = [];
  /** @type {Map<string, Promise<string>>} */
  #files = new Map();
  #initial;

  constructor() {
    const probe = document.documentElement.appendChild(document.createElement("span"));
    probe.style.cssText = "all: initial !important";
    const style = getComputedStyle(probe);
    const names = [...style].filter((name) => !SKIPPED_STYLES.test(name));
    this.#initial = new Map(names.map((name) => [name, style.getPropertyValue(name)]));
    probe.remove();
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  async markup(width, height) {
    const { documentElement: root, body } = document;
    const copy = /** @type {HTMLElement} */ (this.#copy(root, this.#initial));
    // A browser hands the background and the overflow of these two to the window.
    const [own, bodys] = [root, body ?? root].map((element) => getComputedStyle(element));
    const isBare = own.backgroundImage === "none" && own.backgroundColor === "rgba(0, 0, 0, 0)";
    copy.style.cssText = `position: relative; top: ${-scrollY}px; left: ${-scrollX}px; overflow: visible; background: none`;
    const bodyCopy = copy.querySelector("body");
    if (bodyCopy && isBare) bodyCopy.style.background = "none";
    if (bodyCopy && own.overflow === "visible") bodyCopy.style.overflow = "visible";
    const rules = [
      `@namespace html url(${XHTML}); :where(.window html|*) { all: unset }`,
      `.paper { height: ${height}px; color-scheme: ${own.colorScheme}; background: Canvas }`,
      `.ground { height: 100%; background: ${(isBare ? bodys : own).background} }`,
      `.window { width: ${root.clientWidth}px; height: ${innerHeight}px; contain: layout }`,
      ...(await fontRules([...document.styleSheets, ...document.adoptedStyleSheets])),
      ...[...this.#classes].map(([rule, name]) => `.${name}${rule}`),
    ];
    const style = this.#inert.createElement("style");
    style.textContent = await this.#withFiles(rules.join("\n"));
    await Promise.all(this.#images);
    // XML has no way to write these characters.
    const xml = (/** @type {Node} */ node) =>
      new XMLSerializer().serializeToString(node).replace(/[^\P{Cc}\t\n\r]/gu, "");
    const page = `<div class="paper"><div class="ground"><div class="window">${xml(copy)}</div></div></div>`;
    const content = `<foreignObject width="100%" height="100%"><div xmlns="${XHTML}">${xml(style)}${page}</div></foreignObject>`;
    return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}">${content}</svg>`;
  }

  /**
   * @param {Node} node
   * @param {Map<string, string>} inherited The parent's styles.
   * @returns {Node | undefined}
   */
  #copy(node, inherited) {
    if (node instanceof Text) return this.#inert.createTextNode(node.data);
    if (!(node instanceof Element) || node.matches(SKIPPED_TAGS)) return;
    const style = getComputedStyle(node);
    if (style.display === "none" && !node.closest("svg")) return;
    const copy = this.#bareCopy(node);
    const [values, declarations] = this.#styles(style, inherited, node.computedStyleMap?.());
    const classes = [this.#classFor(`{${declarations}}`)];
    for (const part of ["::before", "::after", "::placeholder", "::marker"]) {
      const isThere =
        part === "::placeholder"
          ? node.hasAttribute("placeholder")
          : part !== "::marker" || style.display === "list-item";
      const own = isThere && getComputedStyle(node, part);
      if (own && own.content !== "none")
        classes.push(this.#classFor(`${part}{${this.#styles(own, values)[1]}}`));
    }
    copy.setAttributeNS(null, "class", classes.join(" "));
    if (!node.computedStyleMap) approximate(node, copy);
    if (node.matches(":modal, :popover-open")) {
      const { backgroundColor } = getComputedStyle(node, "::backdrop");
      copy.style.cssText = `z-index: 2147483647; outline: 9999px solid ${backgroundColor}`;
    }
    if (copy.localName === "img" || node instanceof HTMLTextAreaElement) return copy;
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    for (const child of assigned.length > 0 ? assigned : (node.shadowRoot ?? node).childNodes) {
      const part = this.#copy(child, values);
      if (part) copy.append(part);
      if (
        part instanceof HTMLElement &&
        node !== document.scrollingElement &&
        (node.scrollTop || node.scrollLeft)
      ) {
        part.style.translate = `${-node.scrollLeft}px ${-node.scrollTop}px`;
      }
    }
    return copy;
  }

  /** The element with its attributes and its state, and without styles or children. @param {Element} element */
  #bareCopy(element) {
    const isDrawn = element.matches("canvas, video");
    const tag = isDrawn ? "img" : /^[\w-]+$/.test(element.localName) ? element.localName : "span";
    const copy = /** @type {HTMLElement} */ (this.#inert.createElementNS(element.namespaceURI, tag));
    /** @type {(name: string, value: string) => void} */
    const set = (name, value) => copy.setAttributeNS(null, name, value);
    for (const { name, value } of element.attributes) {
      const plain = name.replace("xlink:", "");
      if (/^(?!on|xmlns|style$|src|loading$|popover$)[a-z][\w-]*$/i.test(plain)) set(plain, value);
    }
    if (element instanceof HTMLInputElement) {
      set("value", element.value);
      copy.toggleAttribute("checked", element.checked);
    } else if (element instanceof HTMLOptionElement) copy.toggleAttribute("selected", element.selected);
    else if (element instanceof HTMLTextAreaElement) copy.textContent = element.value;
    else if (isDrawn) set("src", stillOf(/** @type {HTMLCanvasElement} */ (element)));
    else if (element instanceof HTMLImageElement || element instanceof SVGImageElement) {
      const isSvg = element instanceof SVGImageElement;
      const url = isSvg ? element.href.baseVal : element.currentSrc;
      // The file for a dense screen has more pixels than the page gives it.
      if (!isSvg && element.naturalWidth) copy.style.cssText = `width: ${getComputedStyle(element).width}`;
      this.#images.push(this.#dataUrl(url).then((data) => set(isSvg ? "href" : "src", data)));
    }
    return copy;
  }

  /**
   * All the values, and the declarations of those that `all: unset` might not give.
   * @param {CSSStyleDeclaration} style
   * @param {Map<string, string>} inherited
   * @param {StylePropertyMapReadOnly} [asked] Not in every browser.
   * @returns {[Map<string, string>, string]}
   */
  #styles(style, inherited, asked) {
    const values = new Map();
    let declarations = "";
    for (const [name, initial] of this.#initial) {
      let value = asked && LAID_OUT.test(name) ? `${asked.get(name)}` : style.getPropertyValue(name);
      // A width is given rounded, and text that loses a hair of room breaks its line.
      if (!asked && name === "width" && value.endsWith("px")) value = `${Number.parseFloat(value) + 0.02}px`;
      values.set(name, value);
      if (value !== initial || value !== inherited.get(name) || ALWAYS_WRITTEN.test(name))
        declarations += `${name}:${value};`;
    }
    return [values, declarations];
  }

  /** @param {string} rule */
  #classFor(rule) {
    const name = this.#classes.get(rule) ?? `c${this.#classes.size}`;
    this.#classes.set(rule, name);
    return name;
  }

  /** An SVG image loads nothing, not even blobs. @param {string} css */
  async #withFiles(css) {
    const urls = await Promise.all([...css.matchAll(FILE_IN_CSS)].map(([, url]) => this.#dataUrl(url)));
    return css.replace(FILE_IN_CSS, () => `url("${urls.shift()}")`);
  }

  /** @param {string} url */
  #dataUrl(url) {
    const read = async () => {
      const [blob, reader] = [await (await request(url)).blob(), new FileReader()];
      await new Promise((ended) => Object.assign(reader, { onloadend: ended }).readAsDataURL(blob));
      return `${reader.result}`;
    };
    const reading = this.#files.get(url) ?? read().catch(() => "data:,");
    this.#files.set(url, reading);
    return reading;
  }
}

/**
 * For Firefox, which tells only the sizes that resulted, and draws no checkbox in an image.
 * @param {Element} element
 * @param {HTMLElement} copy
 */
function approximate(element, copy) {
  const bottom = (/** @type {Element | null} */ each) => each?.getBoundingClientRect().bottom;
  // A fixed height would keep the last child's margin from reaching outside.
  const endsWithChild = bottom(element) === bottom(element.lastElementChild);
  if (endsWithChild && getComputedStyle(element).display === "block") copy.style.height = "auto";
  if (element.matches("[type=checkbox], [type=radio]") && getComputedStyle(element).appearance !== "none") {
    const fill = element.matches(":checked") ? "royalblue" : "white";
    copy.style.cssText = `appearance: none; border: 1px solid gray; background: ${fill}`;
  }
}

/** @param {HTMLCanvasElement | HTMLVideoElement} element */
function stillOf(element) {
  const size = element instanceof HTMLVideoElement && [element.videoWidth || 300, element.videoHeight || 150];
  const [width, height] = size || [element.width, element.height];
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  try {
    canvas.getContext("2d")?.drawImage(element, 0, 0, width, height);
    return canvas.toDataURL();
  } catch {
    return "data:,"; // It is empty, or shows another host's pixels.
  }
}

/**
 * The `@font-face` rules of sheets, and of those that they import.
 * @param {CSSStyleSheet[]} sheets
 * @returns {Promise<string[]>}
 */
async function fontRules(sheets) {
  /** @param {CSSStyleSheet} sheet */
  const rulesOf = async (sheet) => {
    try {
      return [...sheet.cssRules];
    } catch {
      // That of another host can be read only by asking for it.
      const text = await request(sheet.href ?? "").then((response) => response.text(), String);
      return [...(await new CSSStyleSheet().replace(text)).cssRules];
    }
  };
  const found = sheets.map(async (sheet) => {
    const rules = await rulesOf(sheet);
    const imported = rules.flatMap((rule) => (rule instanceof CSSImportRule && rule.styleSheet) || []);
    /** @type {(whole: string, url: string) => string} */
    const absolute = (_, url) => `url("${URL.parse(url, sheet.href ?? undefined) ?? url}")`;
    const own = rules.filter((rule) => rule instanceof CSSFontFaceRule);
    return [
      ...(await fontRules(imported)),
      ...own.map((rule) => rule.cssText.replace(/url\("([^"]*)"\)/g, absolute)),
    ];
  });
  return (await Promise.all(found)).flat();
}
