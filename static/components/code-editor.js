import { highlighterFor } from "../explorer/highlight.js";
import { indent } from "../explorer/indent.js";
import { call } from "../runtime/bridge.js";
import { Component } from "../ui/component.js";
import { button } from "../ui/controls.js";
import { download, fill, h } from "../ui/dom.js";

/** @typedef {{text: string} | {refusal: keyof typeof REFUSALS}} View What worker/editor.py makes of a file. */
/** @typedef {{path: string, data: Uint8Array, view: View}} ViewedFile */

const REFUSALS = {
  large: "This file is too large to edit here.",
  binary: "This file is binary, so editing it here would damage it.",
};
/** Their paragraphs are often one line each, so they are wrapped, with no line numbers or colours. */
const PROSE = /\.(md|markdown|txt|rst|adoc|org)$/i;
const WAY_OUT = "Escape, then Tab, leaves the editor";
const SMOOTH_MILLISECONDS = 16;
const PAUSE_MILLISECONDS = 300;

/** A text area with coloured text drawn behind it. Fires `input`, and `save` on Ctrl+S. Tab indents. */
export class CodeEditor extends Component {
  static observedAttributes = ["readonly"];

  editable = false;
  #path = "";
  /** @type {Uint8Array} */
  #original = new Uint8Array();
  #originalText = "";
  /** @type {import("../explorer/highlight.js").Highlighter | null} */
  #highlight = null;
  #colouringIsSlow = false;
  #timer = 0;
  /** Whether Tab moves the focus. So it does until the user works here, and again after Escape. */
  #tabLeaves = true;
  #wayOut = h("p", { class: "way-out hint", role: "status" });
  #numbers = h("pre");
  #colours = h("pre");
  #area = h("textarea", {
    wrap: "off",
    spellcheck: false,
    autocapitalize: "off",
    autocorrect: false,
    oninput: () => {
      this.#tabLeaves = false;
      this.#redraw();
    },
    onclick: () => {
      this.#tabLeaves = false;
    },
    onblur: () => this.#freeTab(),
    onscroll: () => this.#follow(),
    onkeydown: this.#onKey.bind(this),
  });
  #layers = [
    h("div", { class: "numbers", ariaHidden: "true" }, this.#numbers),
    h(
      "div",
      { class: "text" },
      h("div", { class: "colours", ariaHidden: "true" }, this.#colours),
      this.#area,
      this.#wayOut,
    ),
  ];

  constructor() {
    super(import.meta.resolve("./code-editor.css"));
  }

  // A browser forgets how far an element was scrolled when it leaves the page.
  connectedCallback() {
    this.#follow();
  }

  attributeChangedCallback() {
    this.#area.readOnly = this.hasAttribute("readonly");
  }

  get dirty() {
    return this.editable && this.#area.value !== this.#originalText;
  }

  get #wraps() {
    return this.#area.wrap === "soft";
  }

  /** @param {ViewedFile} file */
  open({ path, data, view }) {
    [this.#path, this.#original] = [path, data];
    this.editable = "text" in view;
    if ("refusal" in view) {
      fill(this.root, explainRefusal(path, data, REFUSALS[view.refusal]));
      return;
    }
    // Opening what was just saved must not move the caret.
    const caret = this.#area.selectionStart;
    Object.assign(this.#area, { value: view.text, ariaLabel: path }).setSelectionRange(caret, caret);
    this.#originalText = this.#area.value;
    this.#area.wrap = PROSE.test(path) ? "soft" : "off";
    this.#layers[0].hidden = this.#wraps;
    if (!this.root.contains(this.#area)) fill(this.root, this.#layers);
    if (this.#wraps) this.#highlight = null;
    this.#redraw();
    if (this.#wraps) return;
    highlighterFor(path).then((highlight) => {
      if (this.#original !== data) return;
      this.#highlight = highlight;
      this.#colour();
    });
  }

  /**
   * The file as edited, with its encoding, its BOM, its line ends and every untouched byte.
   * @returns {Promise<Uint8Array>}
   */
  async bytes() {
    if (!this.dirty) return this.#original;
    const text = this.#area.value.toWellFormed();
    return call("editor.encode", { path: this.#path, original: this.#original, text });
  }

  focus() {
    this.#area.focus();
  }

  /**
   * Selects whole lines, which count from 1, and scrolls to them. False if the text ends before them.
   *
   * @param {number} first
   * @param {number} last
   */
  select(first, last) {
    const lines = this.#area.value.split(/(?<=\n)/);
    const offset = (/** @type {number} */ count) => lines.slice(0, count).join("").length;
    if (first > lines.length) return false;
    this.focus();
    this.#area.setSelectionRange(offset(first - 1), offset(last));
    // Until its styles have come, a line's height is not known.
    const scroll = () => {
      const { position, lineHeight } = getComputedStyle(this.#area);
      if (position !== "absolute") return void (this.isConnected && requestAnimationFrame(scroll));
      const top = this.#wraps
        ? this.#wrappedHeight(this.#area.value.slice(0, offset(first - 1)))
        : (first - 1) * Number.parseFloat(lineHeight);
      this.#area.scrollTop = top - this.#area.clientHeight / 3;
    };
    scroll();
    return true;
  }

  /** @param {string} text */
  #wrappedHeight(text) {
    const copy = h("pre", { class: "wrapped" }, text);
    copy.style.width = `${this.#area.clientWidth}px`;
    const { offsetHeight } = this.root.appendChild(copy);
    copy.remove();
    return offsetHeight;
  }

  #redraw() {
    const count = this.#area.value.split("\n").length;
    if (this.#numbers.dataset.count !== String(count)) {
      this.#numbers.dataset.count = String(count);
      this.#numbers.textContent = Array.from({ length: count }, (_, index) => index + 1).join("\n");
    }
    clearTimeout(this.#timer);
    if (this.#colouringIsSlow) {
      fill(this.#colours);
      this.#timer = setTimeout(() => this.#colour(), PAUSE_MILLISECONDS);
    } else this.#colour();
  }

  #colour() {
    const start = performance.now();
    fill(this.#colours, this.#highlight?.(this.#area.value));
    this.#colouringIsSlow = performance.now() - start > SMOOTH_MILLISECONDS;
  }

  #follow() {
    const { scrollLeft, scrollTop } = this.#area;
    this.#colours.style.translate = `${-scrollLeft}px ${-scrollTop}px`;
    this.#numbers.style.translate = `0 ${-scrollTop}px`;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, shiftKey } = event;
    const isShortcut = event.ctrlKey || event.metaKey;
    const takesTab = !(this.#tabLeaves || this.#area.readOnly || event.isComposing);
    if (key === "s" && isShortcut) this.emit("save");
    else if (key === "Escape") {
      // Unless it was just offered as the way out, it also closes a dialog.
      const wasOffered = this.#wayOut.hasChildNodes();
      this.#freeTab();
      if (!wasOffered) return;
    } else if (key === "Tab" && takesTab && !isShortcut && !event.altKey) {
      indent(this.#area, shiftKey);
      fill(this.#wayOut, WAY_OUT);
    } else {
      if (/^(Arrow|Home|End|Page)/.test(key)) this.#tabLeaves = false;
      return;
    }
    event.preventDefault();
  }

  #freeTab() {
    this.#tabLeaves = true;
    fill(this.#wayOut);
  }
}

/**
 * @param {string} path
 * @param {Uint8Array} data
 * @returns {Promise<ViewedFile>}
 */
export async function viewFile(path, data) {
  return { path, data, view: await call("editor.view", { data }) };
}

/**
 * @param {string} path
 * @param {Uint8Array} data
 * @param {string} reason
 */
function explainRefusal(path, data, reason) {
  const save = () => download(path.slice(path.lastIndexOf("/") + 1), data.slice());
  const label = `Download (${data.length.toLocaleString()} bytes)`;
  return h("div", { class: "empty grow" }, h("p", {}, reason), button(label, save, { icon: "download" }));
}

customElements.define("code-editor", CodeEditor);
