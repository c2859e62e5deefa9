import { guardRepeatedPresses } from "./controls.js";

/** @type {Map<string, Promise<CSSStyleSheet>>} */
const sheets = new Map();

// Until its sheets arrive, an element is unseen and takes no click, since its controls will move.
// A modal dialog is drawn apart from its host, so it needs the rule itself.
// The last rule stands in for base.css, or a dialog that opens now would focus a field of a hidden tab.
const UNSTYLED = new CSSStyleSheet();
UNSTYLED.replaceSync(`
  :host, dialog { opacity: 0; pointer-events: none }
  dialog .unselected { display: none }
`);

/**
 * Adopted sheets are parsed once for all elements, and need no `style-src` from the page that embeds them.
 *
 * @param {string} url
 */
function loadSheet(url) {
  const sheet =
    sheets.get(url) ??
    fetch(url).then(async (response) => new CSSStyleSheet().replace(await response.text()));
  sheets.set(url, sheet);
  sheet.catch(() => sheets.delete(url)); // The next element asks again.
  return sheet;
}

/** A custom element with a shadow root that has the shared styles. */
export class Component extends HTMLElement {
  root = this.attachShadow({ mode: "open" });
  #connection = new AbortController();

  /** @param {...string} styles URLs of its own sheets, as from `import.meta.resolve('./name.css')`. */
  constructor(...styles) {
    super();
    guardRepeatedPresses(this.root);
    this.root.adoptedStyleSheets = [UNSTYLED];
    // With a sheet missing it looks plain, but can be used.
    Promise.allSettled([import.meta.resolve("../styles/base.css"), ...styles].map(loadSheet)).then((all) => {
      this.root.adoptedStyleSheets = all.flatMap((each) => (each.status === "fulfilled" ? each.value : []));
    });
  }

  /**
   * Listens to something outside the element until the element leaves the page. For `connectedCallback`.
   *
   * @param {EventTarget} target
   * @param {string} type
   * @param {(event: any) => void} listener
   */
  listen(target, type, listener) {
    target.addEventListener(type, listener, { signal: this.#connection.signal });
  }

  disconnectedCallback() {
    this.#connection.abort();
    this.#connection = new AbortController();
  }

  /**
   * Dispatches an event that bubbles out of shadow roots.
   *
   * @param {string} type
   * @param {unknown} [detail]
   */
  emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
  }
}
